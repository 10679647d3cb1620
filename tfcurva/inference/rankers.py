"""What scores links: a trained model, or popularity. Vertices go by their positions."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from tfcurva.inference.answerer import Answerer
from tfcurva.inference.forward import Traced
from tfcurva.store.graph import Graph

ScoresBetween = Callable[[int, int], np.ndarray]  # Of some sources, with the candidates from one position to another.


class Ranker(Protocol):
    """`place` is that of a relation among those that are predicted."""

    values_per_score: int

    def paired(self, place: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray: ...

    def against(self, place: int, sources: np.ndarray) -> ScoresBetween: ...


class ModelRanker:
    """Making one computes every vertex's row.

    Attributes:
        source_rows: The same as `rows`, unless the caller puts those of another time here.
    """

    def __init__(self, answerer: Answerer, graph: Graph, as_of: int | None = None) -> None:
        self._answerer, self._graph, self.scorer = answerer, graph, answerer.model.scorer
        self.values_per_score = self.scorer.values_per_score
        self._paired, self._against = Traced(self.scorer.paired), Traced(self.scorer.against)
        self.move_to(as_of)

    def move_to(self, as_of: int | None) -> None:
        self.rows = self._answerer.rows_of_all(self._graph, as_of)
        self.source_rows: Any = self.rows

    def paired(self, place: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        places = np.full(len(sources), place, np.int32)
        return self._paired(self.source_rows[sources], places, self.rows[targets])

    def against(self, place: int, sources: np.ndarray) -> ScoresBetween:
        rows, places = self.source_rows[sources], np.full(len(sources), place, np.int32)
        return lambda start, end: self._against(rows, places, self.rows.between(start, end))


class Popularity:
    """A target's share of the relation's edges. With `of_sources`, a source's, for ranking from the other end."""

    values_per_score = 1

    def __init__(self, graph: Graph, relations: Sequence[int], of_sources: bool = False) -> None:
        self._graph, self._relations, self._of_sources = graph, relations, of_sources
        self._place, self._shares = -1, np.empty(0, np.float32)

    def shares(self, place: int) -> np.ndarray:
        """By position. Only the latest relation's are kept."""
        if place != self._place:
            manifest = self._graph.manifest
            entry = manifest.edge_types[self._relations[place]]
            counts = np.zeros(manifest.num_vertices, np.uint32)
            for chunk in self._graph.edges(self._relations[place], only=()):
                np.add.at(counts, chunk.sources if self._of_sources else chunk.targets, np.uint32(1))
            self._place, self._shares = place, np.divide(counts, max(entry.count, 1), dtype=np.float32)
        return self._shares

    def paired(self, place: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.shares(place)[targets]

    def against(self, place: int, sources: np.ndarray) -> ScoresBetween:
        return lambda start, end: np.tile(self.shares(place)[start:end], (len(sources), 1))
