"""Turns one edge type's sorted stream of edges into its CSR columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from tfcurva.kernels import _engine
from tfcurva.store.columns import stretches
from tfcurva.store.manifest import EDGE_TIME, EdgeType

_OFFSETS_PER_WRITE = 1 << 20


@dataclass
class EdgeChunk:
    """Edges in ascending order of (source, target), both int64 positions in the store."""

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None
    features: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def times(self) -> np.ndarray:
        return self.features[EDGE_TIME][:, 0]

    @staticmethod
    def joined(chunks: Sequence["EdgeChunk"]) -> "EdgeChunk":
        weights = [chunk.weights for chunk in chunks if chunk.weights is not None]
        return EdgeChunk(
            np.concatenate([chunk.sources for chunk in chunks]),
            np.concatenate([chunk.targets for chunk in chunks]),
            np.concatenate(weights) if weights else None,
            {name: np.concatenate([chunk.features[name] for chunk in chunks]) for name in chunks[0].features},
        )

    def where(self, is_kept: np.ndarray) -> "EdgeChunk":
        return self.at(np.flatnonzero(is_kept))

    def positives(self) -> "EdgeChunk":
        """An edge of weight 0 says that two vertices met, and that no link came of it."""
        return self if self.weights is None else self.where(self.weights > 0)

    def with_inserted(self, places: np.ndarray, other: "EdgeChunk") -> "EdgeChunk":
        def merge(own: Any, others: Any) -> Any:
            return None if own is None else np.insert(own, places, others, axis=0)

        features = {name: merge(rows, other.features[name]) for name, rows in self.features.items()}
        sources, targets = merge(self.sources, other.sources), merge(self.targets, other.targets)
        return EdgeChunk(sources, targets, merge(self.weights, other.weights), features)

    def at(self, kept: np.ndarray) -> "EdgeChunk":
        weights = None if self.weights is None else self.weights[kept]
        features = {name: rows[kept] for name, rows in self.features.items()}
        return EdgeChunk(self.sources[kept], self.targets[kept], weights, features)

    def follows(self, edge: tuple[int, int]) -> bool:
        """Whether the edges ascend, and none comes before `edge`."""
        steps = np.diff(self.sources)
        falls = (steps < 0) | ((steps == 0) & (np.diff(self.targets) < 0))
        return (int(self.sources[0]), int(self.targets[0])) >= edge and not falls.any()


def whole_lists(chunks: Iterable[EdgeChunk]) -> Iterator[EdgeChunk]:
    """The same edges, with all those of one source in one chunk."""
    unfinished: list[EdgeChunk] = []
    for chunk in chunks:
        is_of_last_source = chunk.sources == chunk.sources[-1]
        if not is_of_last_source.all():
            yield EdgeChunk.joined([*unfinished, chunk.where(~is_of_last_source)])
            unfinished = []
        unfinished.append(chunk.where(is_of_last_source))
    if unfinished:
        yield EdgeChunk.joined(unfinished)


class Appendable(Protocol):
    rows: int

    def append(self, rows: np.ndarray) -> None: ...


AnyColumn = TypeVar("AnyColumn", bound=Appendable)  # That of a store, or a scratch column of a view.


class CsrWriter(Generic[AnyColumn]):
    """`new_column(role, dtype)` opens a column, whose role is the field of `EdgeType` that will name its file.

    With `by_time`, the lists are those of a timeline, and so need not ascend by neighbour.
    """

    def __init__(
        self, new_column: Callable[[str, str], AnyColumn], num_vertices: int, weighted: bool, by_time: bool = False
    ) -> None:
        self._by_time = by_time
        dtypes = {"offsets": "uint64", "neighbors": "uint32" if num_vertices <= 1 << 32 else "uint64"}
        if weighted:
            dtypes |= {"weights": "float32", "cumulative_weights": "float64", "weight_offsets": "float64"}
        self._columns = {role: new_column(role, dtype) for role, dtype in dtypes.items()}
        self._first_source = 0
        self.weight_range: list[float] = []
        self._num_vertices = num_vertices
        self._last_edge = (-1, -1)
        self._total_weight = self._last_source_weight = 0.0

    def append(self, chunk: EdgeChunk) -> None:
        sources, targets = chunk.sources, chunk.targets
        self._check_order(chunk)
        offsets, written = self._columns["offsets"], self._columns["neighbors"].rows
        if written == 0:
            self._first_source = int(sources[0])
        totals = None if chunk.weights is None else self._append_weights(sources, chunk.weights)
        for start, stop in stretches(self._first_source + offsets.rows, int(sources[-1]) + 1, _OFFSETS_PER_WRITE):
            firsts = np.searchsorted(sources, np.arange(start, stop))
            offsets.append(written + firsts)
            if totals is not None:
                self._columns["weight_offsets"].append(totals[firsts])
        self._columns["neighbors"].append(targets)
        self._last_edge = (int(sources[-1]), int(targets[-1]))

    def finish(self, relation: EdgeType, finish_column: Callable[[AnyColumn], str]) -> None:
        """Enters the sizes in `relation`, and the file that `finish_column` gives for each column."""
        relation.count, relation.num_sources = self._columns["neighbors"].rows, self._columns["offsets"].rows
        relation.first_source = self._first_source
        self._columns["offsets"].append(np.array([relation.count]))
        if "weight_offsets" in self._columns:
            self._columns["weight_offsets"].append(np.array([self._total_weight]))
        for role, column in self._columns.items():
            setattr(relation, role, finish_column(column))

    def _append_weights(self, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Returns the total weight of all edges before each of these."""
        weights = weights.astype(np.float32)
        sums = _engine.cumulate_groups(weights, sources, self._last_edge[0], self._last_source_weight)
        totals = np.cumsum(np.concatenate([[self._total_weight], weights]))
        self._columns["weights"].append(weights)
        self._columns["cumulative_weights"].append(sums)
        seen = [*self.weight_range, float(weights.min()), float(weights.max())]
        self.weight_range = [min(seen), max(seen)]
        self._last_source_weight, self._total_weight = sums[-1], totals[-1]
        return totals

    def _check_order(self, chunk: EdgeChunk) -> None:
        lowest, highest = min(chunk.sources[0], chunk.targets.min()), max(chunk.sources[-1], chunk.targets.max())
        if not (self._by_time or chunk.follows(self._last_edge)) or lowest < 0 or highest >= self._num_vertices:
            raise ValueError("Edges must reach the writer sorted, and between vertices that it has been given.")
