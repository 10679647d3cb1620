"""`Recommender`: each source's best targets, for `recommend` and the `Predictor` alike."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from tfcurva.batching.lookups import Adjacency, selves
from tfcurva.errors import InputError
from tfcurva.inference.answerer import Answerer
from tfcurva.inference.link_ends import Members, first_evidence, joins_equals, may_mix_kinds, two_kinds
from tfcurva.inference.new_summaries import ListedEdge
from tfcurva.inference.pair_evidence import History, PairEvidence
from tfcurva.inference.rankers import ModelRanker, Popularity
from tfcurva.inference.search import Best, ExactSearch, IndexSearch, Search, check_index, most_popular, share_found
from tfcurva.inference.shortlists import Asked, Shortlister, Shortlists, nominees_for
from tfcurva.ops.allocator import return_freed_memory
from tfcurva.prepare.tables.id_lists import read_keys, read_positions
from tfcurva.store.arrivals import arrival_times, positive_edges, with_edges_before
from tfcurva.store.graph import Graph
from tfcurva.store.keys import as_keys
from tfcurva.store.splits import END_OF_TIME
from tfcurva.store.times import as_text, now_of

_BLOCKS_IN_MEMORY, _MOST_BLOCK_SOURCES = 8, 1 << 14
_BYTES_PER_RESULT, _BYTES_PER_KNOWN_EDGE, _BYTES_PER_VALUE = 128, 96, 8
_MEASURED_SOURCES = 500


class Wanted(NamedTuple):
    """What lists are to be made.

    Attributes:
        relations, place: The numbers of those that the model predicts, and the place among them of the one to offer.
        repeats: Whether a source may be offered a target that it has.
        as_of: Makes it know only the edges and the vertices that a store which ended then would have.
    """

    relations: tuple[int, ...]
    place: int
    k: int
    repeats: bool
    as_of: int | None


def find_candidates(graph: Graph, wanted: Wanted, listed: Any) -> np.ndarray | None:
    """The positions of the targets that a file or a list names, if there is one."""
    if listed is None:
        return None
    types = graph.schema.relations[wanted.relations[wanted.place]].targets
    if isinstance(listed, (str, os.PathLike)) and Path(listed).suffix.lower() != ".npy":
        return read_positions(Path(listed), graph, types)
    keys = read_keys(Path(listed)) if isinstance(listed, (str, os.PathLike)) else as_keys(listed)
    return graph.positions_of(graph.ids(keys, list(types)).reshape(-1))


class Recommender:
    """Vertices go by their positions. Call `prepare` before asking for lists.

    Args:
        among: The only targets to offer.
    """

    def __init__(self, graph: Graph, answerer: Answerer, wanted: Wanted, among: np.ndarray | None = None) -> None:
        relations, self._place, k, self._repeats, as_of = wanted
        self._graph, self._answerer, self._number = graph, answerer, relations[self._place]
        self.relation = graph.schema.relations[self._number]
        self._time = now_of(graph.manifest) if as_of is None else as_of
        past, number = (graph, self._number) if as_of is None else (with_edges_before(graph, [self._number], as_of), 0)
        if not past.schema.relations[number].count:
            when = "" if as_of is None else f" before {as_text(as_of)}"
            raise InputError(f"{graph.path} has no edge of {self.relation.name}{when} to go by.")
        self._known = Adjacency(past, [number])
        is_absent = None if as_of is None else arrival_times(graph) >= as_of
        no_sources, no_candidates = is_absent, is_absent
        kinds = two_kinds(past, number) if may_mix_kinds(graph, relations) else None
        if kinds:
            no_candidates, no_sources = kinds if is_absent is None else (kind | is_absent for kind in kinds)
        if among is not None:
            is_unlisted = np.ones(graph.num_vertices, bool)
            is_unlisted[among] = False
            no_candidates = is_unlisted if no_candidates is None else is_unlisted | no_candidates
        self._joins_equals = joins_equals(self.relation, kinds)
        self._sources = Members(graph, self.relation.sources, no_sources)
        self._candidates = Members(graph, self.relation.targets, no_candidates)
        if not self._candidates.count:
            raise InputError(f"None of the candidates is a target that {self.relation.name} can reach.")
        self._k = min(k, self._candidates.count)
        self._searched = self._k if answerer.list_ranker is None else nominees_for(self._k, self._candidates)
        firsts = first_evidence(graph, answerer.model, relations)
        self._is_unknown = None if firsts is None else firsts >= (END_OF_TIME if as_of is None else as_of)
        del firsts
        self._shares = Popularity(graph, lambda _: positive_edges(graph, self._number, as_of)).shares(0)
        self._popular = most_popular(self._shares, self._candidates, self._k + 1)

    def find_sources(self, keys: Any, vertex_type: int | str | None = None) -> np.ndarray:
        types = self._graph.schema.vertex_type_numbers(self.relation.sources)
        ids = self._graph.ids(keys, types if vertex_type is None else vertex_type).reshape(-1)
        if not np.isin(self._graph.types_of(ids), types).all():
            raise InputError(f"The sources of {self.relation.name} are of the type {', '.join(self.relation.sources)}.")
        return self._graph.positions_of(ids)

    def check_index(self) -> None:
        model = self._answerer.model
        check_index(model.scorer.is_inner_product, model.hidden, self._candidates.count, self._graph.memory)

    def prepare(self, ranker: ModelRanker) -> None:
        """`ranker` has the rows of the wanted time."""
        graph, self._ranker = self._graph, ranker
        self._search: Search = ExactSearch(ranker, self._place, self._candidates, self._searched, graph.memory)
        if lists := self._answerer.list_ranker:
            return_freed_memory()  # Sorting the edges cannot reuse what computing the rows has left, nor the reverse.
            evidence = PairEvidence(graph, positive_edges(graph, self._number), lists.span, self._joins_equals)
            return_freed_memory()
            self._shortlister = Shortlister(evidence, ranker, self._place, self._candidates, self._k, self._time)

    def use_index(self, chosen: np.ndarray | None) -> float:
        """Tunes one on some of the sources, and returns its recall of the exact lists for some others."""
        index = IndexSearch(self._ranker, self._place, self._candidates, self._searched, self._graph.memory)
        random, count = np.random.default_rng(0), self._sources.count if chosen is None else len(chosen)

        def recall_of_some() -> Callable[[], float]:
            numbers = random.choice(count, min(count, _MEASURED_SOURCES), replace=False)
            asked = self._asked(self._sources.at(numbers) if chosen is None else chosen[numbers])
            exact = self._lists(asked, self._search)
            return lambda: share_found(self._lists(asked, index), exact)

        index.tune(recall_of_some())
        recall, self._search = recall_of_some()(), index
        return recall

    def best(self, chosen: np.ndarray | None) -> Iterator[tuple[np.ndarray, Best, int]]:
        """Blocks of the chosen sources or of all, their best targets, and how many of them are unknown.

        The model knows nothing of a source that has neither a column nor an edge, so that gets the popular targets.
        """
        for sources in self.blocks(chosen):
            lonely = np.flatnonzero([] if self._is_unknown is None else self._is_unknown[sources])
            best = self._lists(self._asked(sources), self._search)
            best.scores[lonely], best.targets[lonely] = self._popular_for(sources[lonely])
            yield sources, best, len(lonely)

    def best_for_new(self, row: np.ndarray, edges: list[ListedEdge]) -> Best:
        """For a source that the store lacks, from the model's row of it."""
        if not edges and self._is_unknown is not None:
            return self._popular_for(np.array([-1]))
        own = [edge for edge in edges if edge.relation == self._number]
        targets = self._graph.positions_of(np.array([edge.neighbor_id for edge in own], np.int64))
        known = targets[: 0 if self._repeats else None]
        left_out = scipy.sparse.csr_array((np.ones(len(known)), known, [0, len(known)]), (1, self._graph.num_vertices))
        past = sorted((edge.time, target) for edge, target in zip(own, targets.tolist(), strict=True) if edge.weight)
        history = History(past, self.relation.reverse == self.relation.name)
        return self._lists(Asked(np.array([-1]), np.array([self._time]), row, left_out, history), self._search)

    def shortlist(self, source: int) -> Shortlists:
        """For a model that has a `list_ranker`."""
        return next(self._shortlister(self._asked(np.array([source])), self._search))

    def _asked(self, sources: np.ndarray) -> Asked:
        left_out = selves(sources, self._graph.num_vertices) if self._repeats else self._known.with_selves(sources)
        return Asked(sources, np.full(len(sources), self._time), self._ranker.rows[sources], left_out)

    def _lists(self, asked: Asked, search: Search) -> Best:
        if (ranker := self._answerer.list_ranker) is None:
            return search(asked.rows, asked.left_out)
        parts = [lists.best(ranker.scores(lists), self._k) for lists in self._shortlister(asked, search)]
        return Best(*map(np.concatenate, zip(*parts, strict=True)))

    def blocks(self, chosen: np.ndarray | None) -> Iterator[np.ndarray]:
        degree, width = self.relation.count / self._sources.count, self._ranker.rows.width
        source_bytes = self._searched * _BYTES_PER_RESULT + degree * _BYTES_PER_KNOWN_EDGE + width * _BYTES_PER_VALUE
        size = int(np.clip(self._graph.memory / _BLOCKS_IN_MEMORY / source_bytes, 1, _MOST_BLOCK_SOURCES))
        if chosen is None:
            return self._sources.chunks(size)
        return (chosen[start : start + size] for start in range(0, len(chosen), size))

    def _popular_for(self, sources: np.ndarray) -> Best:
        """A source may be among the popular ones itself."""
        scores = np.where(self._popular == sources[:, None], -np.inf, self._shares[self._popular])
        order = np.argsort(-scores, axis=1, kind="stable")[:, : self._k]
        return Best(np.take_along_axis(scores, order, 1), self._popular[order])
