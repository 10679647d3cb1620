"""`Recommender`: each source's best targets that it does not have yet, for `recommend` and the `Predictor` alike."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tfcurva.batching.lookups import Adjacency
from tfcurva.errors import InputError
from tfcurva.inference.answerer import Answerer
from tfcurva.inference.rankers import ModelRanker, Popularity
from tfcurva.inference.search import Best, ExactSearch, IndexSearch, Search, check_index, most_popular
from tfcurva.inference.stretches import Stretches
from tfcurva.store.graph import Graph

_BLOCKS_IN_MEMORY, _MOST_BLOCK_SOURCES = 8, 1 << 14
_BYTES_PER_RESULT, _BYTES_PER_KNOWN_EDGE, _BYTES_PER_VALUE = 128, 96, 8
_MEASURED_SOURCES = 500


class Recommender:
    """For the relation at `place` among the `relations` that a model predicts. Vertices go by their positions."""

    def __init__(self, graph: Graph, relations: list[int], place: int, k: int) -> None:
        self._graph, self._relations, self._place = graph, relations, place
        self.relation = graph.schema.relations[relations[place]]
        if not self.relation.count:
            raise InputError(f"{graph.path} has no edge of {self.relation.name} to go by.")
        self._known = Adjacency(graph, [relations[place]])
        self._sources, self._candidates = (
            Stretches(graph, ends) for ends in (self.relation.sources, self.relation.targets)
        )
        self._k = min(k, self._candidates.count)
        self._shares = Popularity(graph, relations).shares(place)
        self._popular = most_popular(self._shares, self._candidates, self._k + 1)

    def find_sources(self, keys: Any, vertex_type: int | str | None = None) -> np.ndarray:
        types = self._graph.schema.vertex_type_numbers(self.relation.sources)
        ids = self._graph.ids(keys, types if vertex_type is None else vertex_type).reshape(-1)
        if not np.isin(self._graph.types_of(ids), types).all():
            raise InputError(f"The sources of {self.relation.name} are of the type {', '.join(self.relation.sources)}.")
        return self._graph.positions_of(ids)

    def exact_search(self, ranker: ModelRanker) -> Search:
        return ExactSearch(ranker, self._place, self._candidates, self._k, self._graph.memory)

    def index_search(self, answerer: Answerer, as_of: int | None, chosen: np.ndarray | None) -> tuple[Search, float]:
        """An index that is tuned on some of the sources, and its recall of the exact targets for some others."""
        model, memory = answerer.model, self._graph.memory
        check_index(model.scorer.is_inner_product, model.hidden, self._candidates.count, memory)
        search = IndexSearch(ModelRanker(answerer, self._graph, as_of), self._place, self._candidates, self._k, memory)
        random = np.random.default_rng(0)
        tuned, measured = (self._some_sources(chosen, random) for _ in range(2))
        search.tune(tuned, self._known.with_selves(tuned))
        return search, search.recall(measured, self._known.with_selves(measured))

    def best(self, search: Search, chosen: np.ndarray | None, width: int) -> Iterator[tuple[np.ndarray, Best, int]]:
        """Blocks of the chosen sources or of all, their best targets, and how many of them have no edge.

        Nothing is known of a source without an edge, so it gets the most popular targets.
        """
        for sources in self._blocks(chosen, width):
            known = self._known.with_selves(sources)
            lonely = np.flatnonzero(known.sum(axis=1) == 1)
            best = search(sources, known)
            best.scores[lonely], best.targets[lonely] = self._popular_for(sources[lonely])
            yield sources, best, len(lonely)

    def _some_sources(self, chosen: np.ndarray | None, random: np.random.Generator) -> np.ndarray:
        count = self._sources.count if chosen is None else len(chosen)
        numbers = random.choice(count, min(count, _MEASURED_SOURCES), replace=False)
        return self._sources.at(numbers) if chosen is None else chosen[numbers]

    def _blocks(self, chosen: np.ndarray | None, width: int) -> Iterator[np.ndarray]:
        degree = self.relation.count / self._sources.count
        source_bytes = self._k * _BYTES_PER_RESULT + degree * _BYTES_PER_KNOWN_EDGE + width * _BYTES_PER_VALUE
        size = int(np.clip(self._graph.memory / _BLOCKS_IN_MEMORY / source_bytes, 1, _MOST_BLOCK_SOURCES))
        if chosen is None:
            return (np.arange(start, end) for start, end in self._sources.cut(size))
        return (chosen[start : start + size] for start in range(0, len(chosen), size))

    def _popular_for(self, sources: np.ndarray) -> Best:
        """A source may be among the popular ones itself."""
        scores = np.where(self._popular == sources[:, None], -np.inf, self._shares[self._popular])
        order = np.argsort(-scores, axis=1, kind="stable")[:, : self._k]
        return Best(np.take_along_axis(scores, order, 1), self._popular[order])
