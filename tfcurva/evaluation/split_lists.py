"""`SplitLists`: the shortlists that a split's sources would have got, from the edges that were known then."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfcurva.batching.lookups import selves
from tfcurva.batching.pairs import pairs_of
from tfcurva.evaluation.questions import Questions
from tfcurva.inference.link_ends import joins_equals
from tfcurva.inference.pair_evidence import PairEvidence
from tfcurva.inference.rankers import ModelRanker
from tfcurva.inference.search import ExactSearch
from tfcurva.inference.shortlists import Asked, Shortlister, Shortlists
from tfcurva.store.arrivals import as_known, positive_edges
from tfcurva.store.columns import stretches
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import EDGE_TIME
from tfcurva.store.splits import BY_TIME

_SOURCES_AT_ONCE = 1024


class Group(NamedTuple):
    """Ascending sources that share the candidates' rows, which are as of `time`."""

    ranker: ModelRanker
    sources: np.ndarray
    time: int


class Block(NamedTuple):
    place: int
    lists: Shortlists
    is_candidate: np.ndarray


class SplitLists:
    """`view` has split edges. With `sees_valid`, those of `valid` are known too. `span` is as for `PairEvidence`."""

    def __init__(self, view: Graph, sees_valid: bool, span: int | None, repeats: bool) -> None:
        self._view, self._pairs, self._span, self._repeats = view, pairs_of(view), span, repeats
        self._sees_valid = sees_valid
        self._latest: dict[int, PairEvidence] = {}

    def edges(self, place: int, before: int | None = None) -> Iterator[EdgeChunk]:
        view, pairs = self._view, self._pairs
        yield from positive_edges(view, pairs.relations[place], before)
        if not self._sees_valid:
            return
        files = [pairs.ends, pairs.places or pairs.ends, pairs.times or pairs.ends]
        for ends, places, times in zip(*(view.seed_chunks("valid", file) for file in files), strict=True):
            sources, targets = ends.T.astype(np.int64)
            chunk = as_known(view, pairs.relations[place], EdgeChunk(sources, targets, None, {EDGE_TIME: times}))
            chunk = chunk.where(places[:, 0] == place) if pairs.places else chunk
            yield chunk if before is None else chunk.where(chunk.times < before)

    def blocks(self, questions: Questions, group: Group, k: int) -> Iterator[Block]:
        ranked = questions.ranked[np.isin(questions.ranked[:, 0], group.sources)]
        for place in np.unique(ranked[:, 2]).tolist():
            evidence, candidates = self._evidence(questions, place), questions.candidates(place, group.time)
            shortlister = Shortlister(evidence, group.ranker, place, candidates, k, group.time)
            search = ExactSearch(group.ranker, place, candidates, shortlister.count, self._view.memory)
            all_sources = np.unique(ranked[ranked[:, 2] == place, 0])
            for start, end in stretches(0, len(all_sources), _SOURCES_AT_ONCE):
                sources = all_sources[start:end]
                times, left_out = questions.times_of(sources), selves(sources, self._view.num_vertices)
                left_out = left_out if self._repeats else left_out + evidence.known(sources, times)
                for lists in shortlister(Asked(sources, times, group.ranker.source_rows[sources], left_out), search):
                    yield Block(place, lists, shortlister.is_candidate)

    def of_pairs(self, questions: Questions, place: int, sources: np.ndarray, targets: np.ndarray) -> Shortlists:
        """The figures of pairs without times, but for the rows' score. Each pair is a list of its own."""
        pairs, places = np.unique(np.c_[sources, targets], axis=0, return_inverse=True)
        asked, starts = np.unique(pairs[:, 0], return_index=True)
        given = np.r_[starts, len(pairs)], np.ascontiguousarray(pairs[:, 1])
        figures = self._evidence(questions, place).figures(asked, np.zeros_like(asked), given)[2]
        return Shortlists(sources, np.arange(len(sources) + 1), targets, figures[places.reshape(-1)])

    def joins_equals(self, questions: Questions, place: int) -> bool:
        return joins_equals(self._view.schema.relations[self._pairs.relations[place]], questions.kinds)

    def _evidence(self, questions: Questions, place: int) -> PairEvidence:
        """Only the latest relation's is kept."""
        if place not in self._latest:
            self._latest.clear()
            self._latest[place] = PairEvidence(
                self._view, self.edges(place), self._span, self.joins_equals(questions, place)
            )
        return self._latest[place]


def span_of(view: Graph) -> int | None:
    """From the first training edge to the last, if they have times."""
    if (file := pairs_of(view).times) is None:
        return None
    bounds = [int(bound) for times in view.seed_chunks("train", file) for bound in (times.min(), times.max())]
    return max(max(bounds) - min(bounds), 1)


def lacks_valid(view: Graph) -> bool:
    """Whether it has a `valid` whose edges it hides. A split by time leaves all edges in the graph."""
    return bool(view.splits.get("valid")) and not (view.manifest.split and view.manifest.split.how == BY_TIME)
