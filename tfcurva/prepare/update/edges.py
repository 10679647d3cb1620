"""Merges the changes of one relation into its stream of edges, in one pass."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from tfcurva.prepare.rewire.edits import is_among
from tfcurva.prepare.update.columns import Widening
from tfcurva.prepare.update.removals import Removals, RemovedRows
from tfcurva.prepare.update.resent import resent_edges
from tfcurva.store import hashing
from tfcurva.store.edge_writer import EdgeChunk, whole_lists
from tfcurva.store.keys import ABSENT
from tfcurva.store.manifest import EDGE_TIME, RawColumn

MAX_VERTICES = 1 << 31  # So that an edge's two ends make one int64.


@dataclass
class ChangedEdges:
    """The changes to one relation, by the vertices' new positions and in no order.

    Attributes:
        cleared_sources, cleared_targets: These lose all their old edges.
    """

    added: list[EdgeChunk] = field(default_factory=list)
    removed: list[RemovedRows] = field(default_factory=list)
    cleared_sources: list[np.ndarray] = field(default_factory=list)
    cleared_targets: list[np.ndarray] = field(default_factory=list)
    widenings: Mapping[str, Widening] = field(default_factory=dict)
    columns: list[RawColumn] | None = None

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.cleared_sources or self.cleared_targets)

    def join_turned(self, other: "ChangedEdges") -> None:
        """Takes the changes of its reverse."""
        self.added = self.added + list(map(turned, other.added))
        self.removed = self.removed + [rows.turned() for rows in other.removed]
        self.cleared_sources = self.cleared_sources + other.cleared_targets
        self.cleared_targets = self.cleared_targets + other.cleared_sources
        self.widenings, self.columns = other.widenings or self.widenings, other.columns or self.columns

    def make_undirected(self) -> None:
        """As import does: a new edge gets a reverse, unless one comes with it."""
        self.removed = self.removed + [rows.turned() for rows in self.removed]
        if self.added:
            given = EdgeChunk.joined(self.added)
            self.added.append(turned(given).where(~np.isin(_identities(turned(given)), _identities(given))))


def turned(chunk: EdgeChunk) -> EdgeChunk:
    return EdgeChunk(chunk.targets, chunk.sources, chunk.weights, chunk.features)


class EdgeMerger:
    """`new_positions` has one for each old vertex, or ABSENT. None if they all stay.

    Attributes:
        num_resent: How many of the added edges it has left out, because the store has them.
    """

    def __init__(
        self, changes: ChangedEdges, removals: Removals, new_positions: np.ndarray | None, is_undirected: bool
    ) -> None:
        self._is_undirected, self.num_resent = is_undirected, 0
        self._changes, self._removals, self._new_positions = changes, removals, new_positions
        cleared = (changes.cleared_sources, changes.cleared_targets)
        self._cleared = [np.sort(np.concatenate(ends)) if ends else None for ends in cleared]

    def merged(self, chunks: Iterable[EdgeChunk]) -> Iterator[EdgeChunk]:
        added = EdgeChunk.joined(self._changes.added) if self._changes.added else None
        if added:
            added = added.at(np.argsort(_arcs(added), kind="stable"))
        arcs, done = _arcs(added) if added else np.empty(0, np.int64), 0
        for chunk in whole_lists(filter(lambda chunk: len(chunk.sources), map(self._kept, chunks))):
            old_arcs = _arcs(chunk)
            due = int(np.searchsorted(arcs, old_arcs[-1], "right"))
            if added and due > done:
                new = added.at(np.arange(done, due))
                is_resent = resent_edges(chunk.where(is_among(old_arcs, arcs[done:due])), new)
                self.num_resent += int(np.sum(is_resent & ((new.sources <= new.targets) | (not self._is_undirected))))
                new, done = new.where(~is_resent), due
                chunk = chunk.with_inserted(np.searchsorted(old_arcs, _arcs(new), "right"), new)
            yield chunk
        if added:
            yield added.at(np.arange(done, len(arcs)))

    def _kept(self, chunk: EdgeChunk) -> EdgeChunk:
        if self._new_positions is not None:
            chunk.sources = self._new_positions[chunk.sources].astype(np.int64)
            chunk.targets = self._new_positions[chunk.targets].astype(np.int64)
        stays = (chunk.sources != ABSENT) & (chunk.targets != ABSENT)
        for ends, cleared in zip((chunk.sources, chunk.targets), self._cleared, strict=True):
            if cleared is not None:
                stays &= ~is_among(ends, cleared)
        for name, widening in self._changes.widenings.items():
            chunk.features[name] = widening(chunk.features.get(name, np.empty((len(stays), 0), np.uint8)))
        chunk = chunk if stays.all() else chunk.where(stays)
        goes = self._removals.take(chunk)
        return chunk.where(~goes) if goes.any() else chunk


def _arcs(chunk: EdgeChunk) -> np.ndarray:
    return chunk.sources << 32 | chunk.targets


def _identities(chunk: EdgeChunk) -> np.ndarray:
    """The same for edges with the same ends, and the same time if they have one."""
    arcs = _arcs(chunk).astype(np.uint64)
    return hashing.of_arcs(arcs, chunk.times) if EDGE_TIME in chunk.features else arcs
