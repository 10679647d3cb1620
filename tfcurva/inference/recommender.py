"""`Recommender`: each source's best targets that it does not have yet, for `recommend` and the `Predictor` alike."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tfcurva.batching.lookups import Adjacency
from tfcurva.errors import InputError
from tfcurva.inference.answerer import Answerer
from tfcurva.inference.link_ends import Members, first_evidence, may_mix_kinds, two_kinds
from tfcurva.inference.rankers import ModelRanker, Popularity
from tfcurva.inference.search import Best, ExactSearch, IndexSearch, Search, check_index, most_popular
from tfcurva.models.job_model import JobModel
from tfcurva.store.arrivals import arrival_times, with_edges_before
from tfcurva.store.graph import Graph
from tfcurva.store.splits import END_OF_TIME
from tfcurva.store.times import as_text

_BLOCKS_IN_MEMORY, _MOST_BLOCK_SOURCES = 8, 1 << 14
_BYTES_PER_RESULT, _BYTES_PER_KNOWN_EDGE, _BYTES_PER_VALUE = 128, 96, 8
_MEASURED_SOURCES = 500


class Recommender:
    """For the relation at `place` among the `relations` that a model predicts. Vertices go by their positions.

    As of a time, it knows only the edges and the vertices that a store which ended then would have.
    """

    def __init__(
        self, graph: Graph, model: JobModel, relations: list[int], place: int, k: int, as_of: int | None
    ) -> None:
        self._graph, self._place, self._as_of = graph, place, as_of
        self.relation = graph.schema.relations[relations[place]]
        past, number = graph, relations[place]
        if as_of is not None:
            past, number = with_edges_before(graph, [number], as_of), 0
        if not past.schema.relations[number].count:
            when = "" if as_of is None else f" before {as_text(as_of)}"
            raise InputError(f"{graph.path} has no edge of {self.relation.name}{when} to go by.")
        self._known = Adjacency(past, [number])
        is_absent = None if as_of is None else arrival_times(graph) >= as_of
        no_sources, no_candidates = is_absent, is_absent
        if may_mix_kinds(graph, relations) and (kinds := two_kinds(past, number)):
            no_candidates, no_sources = kinds if is_absent is None else (kind | is_absent for kind in kinds)
        self._sources = Members(graph, self.relation.sources, no_sources)
        self._candidates = Members(graph, self.relation.targets, no_candidates)
        self._k = min(k, self._candidates.count)
        firsts = first_evidence(graph, model, relations)
        self._is_unknown = None if firsts is None else firsts >= (END_OF_TIME if as_of is None else as_of)
        del firsts
        self._shares = Popularity(past, [number]).shares(0)
        self._popular = most_popular(self._shares, self._candidates, self._k + 1)

    def find_sources(self, keys: Any, vertex_type: int | str | None = None) -> np.ndarray:
        types = self._graph.schema.vertex_type_numbers(self.relation.sources)
        ids = self._graph.ids(keys, types if vertex_type is None else vertex_type).reshape(-1)
        if not np.isin(self._graph.types_of(ids), types).all():
            raise InputError(f"The sources of {self.relation.name} are of the type {', '.join(self.relation.sources)}.")
        return self._graph.positions_of(ids)

    def exact_search(self, ranker: ModelRanker) -> Search:
        return ExactSearch(ranker, self._place, self._candidates, self._k, self._graph.memory)

    def index_search(self, answerer: Answerer, chosen: np.ndarray | None) -> tuple[Search, float]:
        """An index that is tuned on some of the sources, and its recall of the exact targets for some others."""
        model, memory = answerer.model, self._graph.memory
        check_index(model.scorer.is_inner_product, model.hidden, self._candidates.count, memory)
        ranker = ModelRanker(answerer, self._graph, self._as_of)
        search = IndexSearch(ranker, self._place, self._candidates, self._k, memory)
        random = np.random.default_rng(0)
        tuned, measured = (self._some_sources(chosen, random) for _ in range(2))
        search.tune(tuned, self._known.with_selves(tuned))
        return search, search.recall(measured, self._known.with_selves(measured))

    def best(self, search: Search, chosen: np.ndarray | None, width: int) -> Iterator[tuple[np.ndarray, Best, int]]:
        """Blocks of the chosen sources or of all, their best targets, and how many of them are unknown.

        The model knows nothing of a source that has neither a column nor an edge, so that gets the popular targets.
        """
        for sources in self._blocks(chosen, width):
            lonely = np.flatnonzero([] if self._is_unknown is None else self._is_unknown[sources])
            best = search(sources, self._known.with_selves(sources))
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
            return self._sources.chunks(size)
        return (chosen[start : start + size] for start in range(0, len(chosen), size))

    def _popular_for(self, sources: np.ndarray) -> Best:
        """A source may be among the popular ones itself."""
        scores = np.where(self._popular == sources[:, None], -np.inf, self._shares[self._popular])
        order = np.argsort(-scores, axis=1, kind="stable")[:, : self._k]
        return Best(np.take_along_axis(scores, order, 1), self._popular[order])
