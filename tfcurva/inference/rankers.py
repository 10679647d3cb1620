"""What scores links: a trained model, or popularity. Vertices go by their positions."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
import tensorflow as tf

from tfcurva.inference.answerer import Answerer
from tfcurva.inference.forward import Traced
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.graph import Graph

ScoresBetween = Callable[[int, int], np.ndarray]  # Of some sources, with the candidates from one position to another.


class Ranker(Protocol):
    """`place` is that of a relation among those that are predicted."""

    values_per_score: int

    def paired(self, place: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray: ...

    def against(self, place: int, sources: np.ndarray) -> ScoresBetween: ...


class ModelRanker:
    """Making one computes the row of every vertex that could be an end of these `relations`.

    Attributes:
        source_rows: The same as `rows`, unless the caller puts those of another time here.
    """

    def __init__(self, answerer: Answerer, graph: Graph, relations: Sequence[int], as_of: int | None = None) -> None:
        self._answerer, self._graph, self.scorer = answerer, graph, answerer.model.scorer
        self._types, self._first_place = graph.schema.end_types(relations), 0
        self.values_per_score = self.scorer.values_per_score
        self._paired, self._against = Traced(self.scorer.paired), Traced(self.scorer.against)
        self._queries, self._listed = Traced(self.scorer.queries), Traced(self._score_listed)
        self.move_to(as_of)

    def move_to(self, as_of: int | None) -> None:
        self.rows = self._answerer.rows_of_all(self._graph, as_of, types=self._types)
        self.source_rows: Any = self.rows

    def turned(self) -> "ModelRanker":
        """The same for asking from the targets' end."""
        turned = copy.copy(self)
        turned._first_place = self._answerer.model.head.first_turned_place
        return turned

    def paired(self, place: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self._paired(self.source_rows[sources], self._places(place, sources), self.rows[targets])

    def against(self, place: int, sources: np.ndarray) -> ScoresBetween:
        rows = self.source_rows[sources]
        return lambda start, end: self.of_rows(place, rows, self.rows.between(start, end))

    def of_rows(self, place: int, source_rows: np.ndarray, target_rows: np.ndarray) -> np.ndarray:
        return self._against(source_rows, self._places(place, source_rows), target_rows)

    def queries(self, place: int, source_rows: np.ndarray) -> np.ndarray:
        return self._queries(source_rows, self._places(place, source_rows))

    def listed(self, place: int, source_rows: np.ndarray, owners: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The score of each target with the source that `owners` names for it."""
        return self._listed(source_rows, self._places(place, owners), owners, self.rows[targets])

    def _score_listed(self, sources: tf.Tensor, places: tf.Tensor, owners: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return self.scorer.paired(tf.gather(sources, owners), places, targets)

    def _places(self, place: int, rows: np.ndarray) -> np.ndarray:
        return np.full(len(rows), self._first_place + place, np.int32)


class Popularity:
    """A target's share of the `edges` of a place. With `of_sources`, a source's, for ranking from the other end."""

    values_per_score = 1

    def __init__(self, graph: Graph, edges: Callable[[int], Iterable[EdgeChunk]], of_sources: bool = False) -> None:
        self._num_vertices, self._edges, self._of_sources = graph.num_vertices, edges, of_sources
        self._place, self._shares = -1, np.empty(0, np.float32)

    def shares(self, place: int) -> np.ndarray:
        """By position. Only the latest relation's are kept."""
        if place != self._place:
            counts = np.zeros(self._num_vertices, np.uint32)
            for chunk in self._edges(place):
                np.add.at(counts, chunk.sources if self._of_sources else chunk.targets, np.uint32(1))
            self._place, self._shares = place, np.divide(counts, max(int(counts.sum()), 1), dtype=np.float32)
        return self._shares

    def paired(self, place: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.shares(place)[targets]

    def against(self, place: int, sources: np.ndarray) -> ScoresBetween:
        return lambda start, end: np.tile(self.shares(place)[start:end], (len(sources), 1))
