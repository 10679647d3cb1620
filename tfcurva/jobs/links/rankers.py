"""What scores links: a trained model, and its two baselines. Vertices go by their positions."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import scipy.sparse
import tensorflow as tf

from tfcurva.batching.lookups import Adjacency, VertexRows
from tfcurva.errors import InputError
from tfcurva.jobs.layerwise import exact_outputs
from tfcurva.models.pair_model import LinkModel
from tfcurva.store.edge_reader import read_edges
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import EDGE_TIME
from tfcurva.store.views import ScratchColumn

# These bound the count of paths around hubs: the edges followed from one vertex, and the ends kept at each step.
_MOST_FOLLOWED, _MOST_STOPS, _MOST_ENDS = 1024, 2048, 1 << 14

ScoresBetween = Callable[[int, int], np.ndarray]  # Of some sources, with the candidates from one position to another.


class Ranker(Protocol):
    """`place` is that of a relation among those that are predicted."""

    values_per_score: int

    def paired(self, place: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray: ...

    def against(self, place: int, sources: np.ndarray) -> ScoresBetween: ...


class ModelRanker:
    """Making one computes every vertex's row exactly, from all of its edges in `graph`."""

    def __init__(self, graph: Graph, model: LinkModel, as_of: int | None = None) -> None:
        self.scorer, self.values_per_score = model.scorer, model.scorer.values_per_score
        self._graph, self._model = graph, model
        self.move_to(as_of)
        matrix = tf.TensorSpec([None, model.hidden])
        signature = [matrix, tf.TensorSpec([None], tf.int32), matrix]
        self._paired: Any = tf.function(self.scorer.paired, signature, autograph=False)
        self._against: Any = tf.function(self.scorer.against, signature, autograph=False)

    def move_to(self, as_of: int | None) -> None:
        graph, model = self._graph, self._model
        column = ScratchColumn(graph.scratch, "float32", model.hidden)
        for rows in exact_outputs(graph, model.vertex_model(), range(len(graph.vertex_types)), False, as_of):
            if not np.isfinite(rows).all():
                raise InputError(
                    "The model's output is not finite. Look for infinite features, or lower --learning_rate."
                )
            column.append(rows)
        self.rows = VertexRows(graph, column)
        self.source_rows: Any = self.rows  # Those of another time may take their place.

    def paired(self, place: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        places = np.full(len(sources), place, np.int32)
        return self._paired(self.source_rows[sources], places, self.rows[targets]).numpy()

    def against(self, place: int, sources: np.ndarray) -> ScoresBetween:
        rows, places = self.source_rows[sources], np.full(len(sources), place, np.int32)
        return lambda start, end: self._against(rows, places, self.rows.between(start, end)).numpy()


class Popularity:
    """A target's share of the relation's edges, or of those `before` a time."""

    values_per_score = 1

    def __init__(self, graph: Graph, relations: list[int], before: int | None = None) -> None:
        self._graph, self._relations, self._before = graph, relations, before
        self._place, self._shares = -1, np.empty(0, np.float32)

    def shares(self, place: int) -> np.ndarray:
        """By position. Only the latest relation's are kept."""
        if place != self._place:
            manifest = self._graph.manifest
            entry = manifest.edge_types[self._relations[place]]
            counts = np.zeros(manifest.num_vertices, np.uint32)
            for chunk in read_edges(
                self._graph.path, manifest, entry, only=() if self._before is None else [EDGE_TIME]
            ):
                counted = chunk if self._before is None else chunk.where(chunk.times < self._before)
                np.add.at(counts, counted.targets, np.uint32(1))
            self._place, self._shares = place, np.divide(counts, max(entry.count, 1), dtype=np.float32)
        return self._shares

    def paired(self, place: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.shares(place)[targets]

    def against(self, place: int, sources: np.ndarray) -> ScoresBetween:
        return lambda start, end: np.tile(self.shares(place)[start:end], (len(sources), 1))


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
