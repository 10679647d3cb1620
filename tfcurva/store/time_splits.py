"""Which split each edge belongs to, by its time. Edges of one time stay together, and one without is in no split."""

from collections.abc import Sequence

import numpy as np

from tfcurva.store.edge_splits import NO_SPLIT, TRAIN, dated_edges, is_held_out
from tfcurva.store.edge_writer import EdgeChunk, whole_lists
from tfcurva.store.manifest import EDGE_TIME, NO_TIME
from tfcurva.store.mirrors import mirrors_itself
from tfcurva.store.open_store import OpenStore
from tfcurva.store.splits import END_OF_TIME, Split

_MOST_TIMES_TO_CUT = 1 << 22  # Of more edges, an even sample places the cuts.


def fitted_to_edges(split: Split, store: OpenStore, relations: Sequence[int], of_labels: bool) -> Split:
    """Places the cuts among the times of these relations' edges, or of those that have labels."""
    count = sum(store.schema.relations[number].count for number in relations)
    share_kept = _MOST_TIMES_TO_CUT / max(count, 1)
    random, samples = np.random.default_rng(0), [np.empty(0, np.int64)]
    for number in relations:
        for chunk in dated_edges(store, number, of_labels):
            samples.append(chunk.times[random.random(len(chunk.times)) < share_kept])
    return split.fit(np.concatenate(samples))


def split_by_time(split: Split, chunk: EdgeChunk, relation: int) -> tuple[np.ndarray, np.ndarray]:
    """The earliest edges are for training. All stay in the graph, since a pair sees none but those before it."""
    return np.where(chunk.times == NO_TIME, NO_SPLIT, split.assign(chunk.times)), np.ones(len(chunk.times), bool)


class LatestSplit:
    """Each source's latest edges are held out. All that its reverses and mirrors have of it from then on goes too."""

    def __init__(self, store: OpenStore, families: Sequence[Sequence[int]], split: Split) -> None:
        """A family is a relation, and then its mirrors."""
        self._store, self._bounds, self._families = store, split.bounds, families
        self._cuts = {family[0]: self._find_cuts(family[0]) for family in families}
        self._both_ways = [family[0] for family in families if mirrors_itself(store, family[0])]

    def __call__(self, chunk: EdgeChunk, relation: int) -> tuple[np.ndarray, np.ndarray]:
        is_visible, described = np.ones(len(chunk.sources), bool), self._store.schema.relations
        for origin in (family[0] for family in self._families if relation in family):
            ends = [chunk.sources, chunk.targets]
            if origin not in self._both_ways and relation == origin:
                ends = [chunk.sources]
            elif origin not in self._both_ways and described[relation].name == described[origin].reverse:
                ends = [chunk.targets]
            for end in ends:
                is_visible &= ~is_held_out(self._splits(origin, end, chunk.times))
        if relation not in self._cuts:
            return np.full(len(is_visible), NO_SPLIT), is_visible
        splits = self._splits(relation, chunk.sources, chunk.times)
        return np.where((splits == TRAIN) & ~is_visible, NO_SPLIT, splits), is_visible

    def _splits(self, relation: int, sources: np.ndarray, times: np.ndarray) -> np.ndarray:
        cuts, rows = self._cuts[relation], sources - self._store.manifest.edge_types[relation].first_source
        splits, is_cut = np.full(len(rows), NO_SPLIT), (times != NO_TIME) & (rows >= 0) & (rows < len(cuts))
        splits[is_cut] = (times[is_cut, None] >= cuts[rows[is_cut]]).sum(axis=1)
        return splits

    def _find_cuts(self, relation: int) -> np.ndarray:
        """For each source, the time before which each share ends."""
        entry = self._store.manifest.edge_types[relation]
        cuts = np.full((entry.num_sources, len(self._bounds)), END_OF_TIME)
        for chunk in whole_lists(self._store.edges(relation, only=[EDGE_TIME])):
            chunk = chunk.where(chunk.times != NO_TIME)
            times = chunk.times[np.lexsort((chunk.times, chunk.sources))]
            sources, starts, counts = np.unique(chunk.sources, return_index=True, return_counts=True)
            for place, bound in enumerate(self._bounds):
                before = np.floor((bound * counts).round(6)).astype(np.int64)
                is_cut = before < counts
                cuts[sources[is_cut] - entry.first_source, place] = times[(starts + before)[is_cut]]
        return cuts
