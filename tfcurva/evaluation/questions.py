"""Chooses which held-out edges of a split are ranked: a sample of those that `recommend` could have offered."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse

from tfcurva.batching.pairs import pairs_of
from tfcurva.inference.link_ends import Members, may_mix_kinds, two_kinds
from tfcurva.inference.stretches import Stretches
from tfcurva.store import hashing
from tfcurva.store.arrivals import arrival_times, edges_as_known
from tfcurva.store.edge_splits import are_among
from tfcurva.store.graph import Graph
from tfcurva.store.splits import END_OF_TIME

MOST_AUC_EDGES = 20_000
# Sources are sampled, so that a ranker gives about this many scores, unless that leaves too few of them or too many.
_MOST_SCORES, _LEAST_SOURCES, MOST_SOURCES = 1 << 30, 200, 20_000


class Questions:
    """An edge is a row of its source's position, its target's, and the place of its relation.

    Args:
        graph: One with split edges. What exists, and since when, is in the store that it is a view of.
        most_sources: Beyond about so many, a sample is ranked.
        repeats: Whether a source can be offered a target that it has.

    Attributes:
        ranked: The distinct held-out edges of the sampled sources that could have been offered, in ascending order.
        copies: How many held-out edges each of those stands for.
        num_left_out: How many others those sources have.
        num_sources, num_ranked: The sources that have a held-out edge, and those that have a ranked one.
        for_areas: A sample of all held-out edges but loops.
        start: The time of the split's first edge, if edges have times.
        kinds: Which vertices are sources and which are targets, if they are two kinds within one type.
    """

    def __init__(self, graph: Graph, split: str, most_sources: int = MOST_SOURCES, repeats: bool = False) -> None:
        self._graph, self._split, self._pairs = graph, split, pairs_of(graph)
        numbers, relations = self._pairs.relations, graph.schema.relations
        self.num_sources = sum(np.count_nonzero(is_first) for _, is_first in self._held_out())
        most_candidates = max(Stretches(graph, relations[number].targets).count for number in numbers)
        self._wanted = max(min(_MOST_SCORES // most_candidates, most_sources), _LEAST_SOURCES)
        edges, self.for_areas = self._sample(self._wanted / self.num_sources, MOST_AUC_EDGES / graph.splits[split])
        edges, copies = np.unique(edges, axis=0, return_counts=True)
        self._sources = np.unique(edges[:, 0])
        self._times, self.start = self._first_times()
        self._arrivals = arrival_times(graph.base) if self._pairs.times else None
        self.kinds = two_kinds(graph.base, numbers[0]) if may_mix_kinds(graph.base, numbers) else None
        can_be_offered = edges[:, 0] != edges[:, 1]
        if self._arrivals is not None:
            can_be_offered &= self._arrivals[edges[:, 1]] < self.times_of(edges[:, 0])
            can_be_offered &= repeats or ~self._are_repeats(edges)
        self.copies = copies[can_be_offered]
        self.ranked, self.num_left_out = edges[can_be_offered], np.count_nonzero(~can_be_offered)
        self.num_ranked = len(np.unique(self.ranked[:, [0, 2]], axis=0))

    def times_of(self, sources: np.ndarray) -> np.ndarray:
        """Each source is asked about as of its first edge in the split."""
        return self._times[np.searchsorted(self._sources, sources)]

    def candidates(self, place: int, time: int) -> Members:
        """The targets that a source could be offered at that time."""
        masks = [] if self.kinds is None else [self.kinds[0]]
        masks += [] if self._arrivals is None else [self._arrivals >= time]
        relation = self._graph.schema.relations[self._pairs.relations[place]]
        return Members(self._graph, relation.targets, np.logical_or.reduce(masks) if masks else None)

    def held_out(self, place: int, sources: np.ndarray) -> scipy.sparse.csr_array:
        """For each of these ascending sources, a row with the `copies` of its ranked edges."""
        is_asked = (self.ranked[:, 2] == place) & are_among(self.ranked[:, 0], sources)
        entries = np.searchsorted(sources, self.ranked[is_asked, 0]), self.ranked[is_asked, 1]
        return scipy.sparse.csr_array((self.copies[is_asked], entries), (len(sources), self._graph.num_vertices))

    def no_candidates(self, sources: np.ndarray, start: int, end: int) -> np.ndarray | None:
        """For each source, which positions from `start` to `end` are of its own kind, or do not exist yet."""
        masks = [] if self.kinds is None else [np.broadcast_to(self.kinds[0][start:end], (len(sources), end - start))]
        if self._arrivals is not None:
            masks.append(self._arrivals[start:end] >= self.times_of(sources)[:, None])
        return np.logical_or.reduce(masks) if masks else None

    def turned(self) -> np.ndarray:
        """The ranked edges with their targets first, or a sample of them if they have far more targets than sources."""
        edges = np.unique(self.ranked[:, [1, 0, 2]], axis=0)
        if len(np.unique(edges[:, [0, 2]], axis=0)) <= max(self._wanted, self.num_ranked):
            return edges
        return edges[np.sort(np.random.default_rng(0).choice(len(edges), self._wanted, replace=False))]

    def _held_out(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Chunks of edges, and whether each is its source's first."""
        chunks = self._graph.seed_chunks(self._split, self._pairs.ends)
        place_chunks = self._graph.seed_chunks(self._split, self._pairs.places) if self._pairs.places else None
        last_source, last_place = -1, -1
        for chunk in chunks:
            ends = chunk.astype(np.int64)
            places = next(place_chunks)[:, 0].astype(np.int64) if place_chunks else np.zeros(len(ends), np.int64)
            is_first = (np.diff(ends[:, 0], prepend=last_source) != 0) | (np.diff(places, prepend=last_place) != 0)
            last_source, last_place = ends[-1, 0], places[-1]
            yield np.c_[ends, places], is_first

    def _sample(self, share_of_sources: float, share_of_edges: float) -> tuple[np.ndarray, np.ndarray]:
        random, of_sources, sampled = np.random.default_rng(0), [], []
        for edges, _ in self._held_out():
            of_sources.append(edges[hashing.as_fractions(hashing.of_arcs(edges[:, 2], edges[:, 0])) < share_of_sources])
            sampled.append(edges[(random.random(len(edges)) < share_of_edges) & (edges[:, 0] != edges[:, 1])])
        return np.concatenate(of_sources), np.concatenate(sampled)

    def _first_times(self) -> tuple[np.ndarray, int]:
        firsts, start = np.full(len(self._sources), END_OF_TIME), END_OF_TIME
        if not self._pairs.times:
            return firsts, start
        columns = (self._graph.seed_chunks(self._split, file) for file in (self._pairs.ends, self._pairs.times))
        for ends, times in zip(*columns, strict=True):
            is_sampled = np.isin(ends[:, 0], self._sources)
            np.minimum.at(firsts, np.searchsorted(self._sources, ends[is_sampled, 0]), times[is_sampled, 0])
            start = min(start, int(times.min()))
        return firsts, start

    def _are_repeats(self, edges: np.ndarray) -> np.ndarray:
        """Whether each source has that target already when it is asked about."""
        are_repeats = np.zeros(len(edges), bool)
        for place, number in enumerate(self._pairs.relations):
            here = edges[:, 2] == place
            arcs = hashing.of_arcs(edges[here, 0], edges[here, 1])
            for chunk in edges_as_known(self._graph.base, number):
                chunk = chunk.where(are_among(chunk.sources, self._sources))
                chunk = chunk.where(chunk.times < self.times_of(chunk.sources))
                are_repeats[here] |= np.isin(arcs, hashing.of_arcs(chunk.sources, chunk.targets))
        return are_repeats
