"""A baseline for links, which ranks targets by the short paths that lead to them."""

import numpy as np
import scipy.sparse

from tfcurva.batching.lookups import Adjacency
from tfcurva.inference.rankers import ScoresBetween
from tfcurva.store.graph import Graph

# These bound the count of paths around hubs: the edges followed from one vertex, and the ends kept at each step.
_MOST_FOLLOWED, _MOST_STOPS, _MOST_ENDS = 1024, 2048, 1 << 14


class CommonNeighbors:
    """The number of paths of two edges, or of three where the two ends are of different types."""

    values_per_score = 1

    def __init__(self, graph: Graph, hidden_in: list[list[int]]) -> None:
        self._graph, self._hidden_in = graph, hidden_in

    def paired(self, place: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        steps, scores = self._steps(place), np.zeros(len(sources), np.float32)
        order = np.argsort(sources, kind="stable")
        for pairs in np.split(order, np.flatnonzero(np.diff(sources[order])) + 1) if len(order) else ():
            ends, counts = _count_paths(steps, sources[pairs[0]])
            found = pairs[np.isin(targets[pairs], ends)]
            scores[found] = counts[np.searchsorted(ends, targets[found])]
        return scores

    def against(self, place: int, sources: np.ndarray) -> ScoresBetween:
        steps = self._steps(place)
        ends, counts = zip(*(_count_paths(steps, source) for source in sources), strict=True)
        offsets = np.cumsum([0, *map(len, ends)])
        shape = (len(sources), self._graph.num_vertices)
        matrix = scipy.sparse.csr_array((np.concatenate(counts), np.concatenate(ends), offsets), shape)
        return lambda start, end: matrix[:, start:end].toarray()

    def _steps(self, place: int) -> list[Adjacency]:
        family = self._hidden_in[place]
        relation = self._graph.schema.relations[family[0]]
        length = 2 if relation.sources == relation.targets else 3
        return [Adjacency(self._graph, family, _MOST_FOLLOWED)] * length


def _count_paths(steps: list[Adjacency], source: int) -> tuple[np.ndarray, np.ndarray]:
    """The ends, ascending, and the paths to each."""
    ends, counts = np.array([source], np.int64), np.ones(1, np.float32)
    for number, step in enumerate(steps, 1):
        if not len(ends):
            break
        offsets, neighbors = step.lists(ends)
        ends, places = np.unique(neighbors, return_inverse=True)
        counts = np.bincount(places, np.repeat(counts, np.diff(offsets))).astype(np.float32)
        most = _MOST_ENDS if number == len(steps) else _MOST_STOPS
        if len(ends) > most:
            strongest = np.sort(np.argpartition(-counts, most)[:most])
            ends, counts = ends[strongest], counts[strongest]
    return ends, counts
