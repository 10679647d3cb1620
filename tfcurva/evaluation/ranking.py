"""Scores a ranker on the held-out edges of one split. docs/guides/links.md defines each score."""

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse

from tfcurva.batching.lookups import Adjacency, selves
from tfcurva.batching.pairs import pairs_of
from tfcurva.evaluation.questions import MOST_SOURCES, Questions
from tfcurva.evaluation.tallies import Scores
from tfcurva.inference.link_ends import Members
from tfcurva.inference.rankers import Ranker
from tfcurva.inference.shortlists import Shortlists
from tfcurva.inference.stretches import Stretches
from tfcurva.store.edge_splits import are_among
from tfcurva.store.graph import Graph

HITS_AT = 10
_DRAWS_PER_NON_EDGE = 3
_SOURCES_AT_ONCE, _VALUES_AT_ONCE = 256, 1 << 22
_TIE_TOLERANCE = 1e-6  # Products of matrices and of single rows round differently.

# Given some vertices' scores with the candidates from one position to another, it drops those that are no rivals.
_Filter = Callable[[np.ndarray, int, int], None]


class Ranking:
    """Every ranker gets the same questions.

    Args:
        graph: One with split edges. What counts as a known edge is in the store that it is a view of.
    """

    def __init__(
        self, graph: Graph, split: str, k: int, most_sources: int = MOST_SOURCES, repeats: bool = False
    ) -> None:
        self._graph, self._k, self._repeats = graph, k, repeats
        self.split, self.questions = split, Questions(graph, split, most_sources, repeats)
        numbers = pairs_of(graph).relations
        self._relations = [graph.schema.relations[number] for number in numbers]
        self._known = [Adjacency(graph.base, [number]) for number in numbers]

    def areas(self, paired: Callable[[int, np.ndarray, np.ndarray], np.ndarray]) -> Scores:
        """`paired` is that of a `Ranker`."""
        of_edges, of_non_edges = [], []
        for place, non_edges in enumerate(self._non_edges):
            edges = _of_relation(self.questions.for_areas, place)
            scores = paired(place, *np.concatenate([edges, non_edges]).T)
            of_edges.append(scores[: len(edges)])
            of_non_edges.append(scores[len(edges) :])
        return areas(np.concatenate(of_edges), np.concatenate(of_non_edges))

    def scores(self, ranks: list[np.ndarray], of_sources: Ranker | None = None) -> Scores:
        """With a ranker `of_sources`, which is asked from the targets' end, `mrr` and the hits cover both ends."""
        scores = scores_of_ranks(ranks, self._k)
        if of_sources is not None and len(turned := self.questions.turned()):
            others = np.concatenate(list(self._filtered_ranks(of_sources, turned, is_turned=True)))
            scores |= {name: (value + (scores[name] or 0)) / 2 for name, value in _scores_of_edges(others).items()}
        return scores

    def ranks_in(self, place: int, lists: Shortlists, scores: np.ndarray, is_candidate: np.ndarray) -> list[np.ndarray]:
        """As `ranks`, by the scores of some sources' shortlists. All other candidates tie for the last place."""
        held_out, no_rivals = self.questions.held_out(place, lists.sources), self._no_rivals(place, lists.sources)
        no_rivals.sum_duplicates()
        pairs = lists.owners, lists.targets
        is_own, is_rival = values_at(held_out, *pairs) > 0, values_at(no_rivals, *pairs) == 0
        rows, columns = no_rivals.nonzero()
        num_rivals = np.count_nonzero(is_candidate) - np.bincount(rows, is_candidate[columns], len(lists.sources))
        ranks = []
        for row, (start, end) in enumerate(itertools.pairwise(lists.offsets)):
            own, rivals = scores[start:end][is_own[start:end]], scores[start:end][is_rival[start:end]]
            _add_those_ahead([listed := np.ones(len(own))], [own], rivals[None])
            num_missed = held_out.indptr[row + 1] - held_out.indptr[row] - len(own)
            ranks.append(np.r_[listed, np.full(num_missed, 1 + (len(rivals) + max(num_rivals[row], len(rivals))) / 2)])
        return ranks

    def ranks(self, ranker: Ranker, among: np.ndarray | None = None) -> list[np.ndarray]:
        """For each source that is ranked, or each of those `among` them."""
        edges = self.questions.ranked
        return list(self._filtered_ranks(ranker, edges if among is None else edges[np.isin(edges[:, 0], among)]))

    @functools.cached_property
    def _non_edges(self) -> list[np.ndarray]:
        random = np.random.default_rng(0)
        counts = np.bincount(self.questions.for_areas[:, 2], minlength=len(self._relations))
        return [self._draw_non_edges(place, count, random) for place, count in enumerate(counts.tolist())]

    def _draw_non_edges(self, place: int, count: int, random: np.random.Generator) -> np.ndarray:
        relation, kept = self._relations[place], [np.empty((0, 2), np.int64)]
        is_source, is_target = self.questions.kinds or (None, None)
        ends = [Members(self._graph, relation.sources, is_target), Members(self._graph, relation.targets, is_source)]
        for _ in range(0, count * _DRAWS_PER_NON_EDGE, _SOURCES_AT_ONCE):
            if sum(map(len, kept)) >= count:
                break
            sources, targets = (end.at(random.integers(end.count, size=_SOURCES_AT_ONCE)) for end in ends)
            is_known = self._known[place].with_selves(sources)[np.arange(len(sources)), targets] > 0
            kept.append(np.c_[sources, targets][~is_known])
        return np.concatenate(kept)[:count]

    def _filtered_ranks(self, ranker: Ranker, edges: np.ndarray, is_turned: bool = False) -> Iterator[np.ndarray]:
        """For each relation and first end, the ranks of its edges' other ends among the candidates that are no edge."""
        width = max(_VALUES_AT_ONCE // (_SOURCES_AT_ONCE * ranker.values_per_score), 1)
        for place in np.unique(edges[:, 2]).tolist():
            relation, pairs = self._relations[place], _of_relation(edges, place)
            asked, starts = np.unique(pairs[:, 0], return_index=True)
            own_scores = np.split(ranker.paired(place, *pairs.T), starts[1:])
            candidates = Stretches(self._graph, relation.sources if is_turned else relation.targets)
            for first in range(0, len(asked), _SOURCES_AT_ONCE):
                block = slice(first, first + _SOURCES_AT_ONCE)
                drop = (self._filter_of_sources if is_turned else self._filter_of_targets)(place, asked[block])
                scores_between = ranker.against(place, asked[block])
                ranks = [np.ones(len(scores)) for scores in own_scores[block]]
                for start, end in candidates.cut(width):
                    drop(scores := scores_between(start, end), start, end)
                    _add_those_ahead(ranks, own_scores[block], scores)
                yield from ranks

    def _no_rivals(self, place: int, sources: np.ndarray) -> scipy.sparse.csr_array:
        """With repeats, a target that a source has is a rival like any other."""
        if self._repeats:
            return self.questions.held_out(place, sources) + selves(sources, self._graph.num_vertices)
        return self._known[place].with_selves(sources)

    def _filter_of_targets(self, place: int, sources: np.ndarray) -> _Filter:
        known = self._no_rivals(place, sources)

        def drop(scores: np.ndarray, start: int, end: int) -> None:
            scores[known[:, start:end].nonzero()] = -np.inf
            if (is_no_candidate := self.questions.no_candidates(sources, start, end)) is not None:
                scores[is_no_candidate] = -np.inf

        return drop

    def _filter_of_sources(self, place: int, ascending_targets: np.ndarray) -> _Filter:
        """The store has no lists of a target's sources, so it reads those of the candidates."""

        def drop(scores: np.ndarray, start: int, end: int) -> None:
            candidates, reached = self._known[place].with_selves(np.arange(start, end)).nonzero()
            is_asked = are_among(reached, ascending_targets)
            scores[np.searchsorted(ascending_targets, reached[is_asked]), candidates[is_asked]] = -np.inf

        return drop


def values_at(matrix: scipy.sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """SciPy gives no array where there is nothing to look up."""
    return matrix[rows, columns] if len(rows) else np.empty(0, matrix.dtype)


def _of_relation(edges: np.ndarray, place: int) -> np.ndarray:
    return edges[edges[:, 2] == place, :2]


def _add_those_ahead(ranks: list[np.ndarray], own_scores: list[np.ndarray], scores: np.ndarray) -> None:
    """A tie counts as half."""
    scores.sort(axis=1)
    for source_ranks, own, others in zip(ranks, own_scores, scores, strict=True):
        margins = _TIE_TOLERANCE * np.abs(own)
        num_below, num_not_above = others.searchsorted(own - margins), others.searchsorted(own + margins, "right")
        source_ranks += len(others) - (num_below + num_not_above) / 2


def scores_of_ranks(ranks: list[np.ndarray], k: int) -> Scores:
    """From each source's filtered ranks. In its list, the better ones of its own edges come before an edge too."""
    if not ranks:
        return dict.fromkeys(["mrr", f"hits_{HITS_AT}", f"recall_{k}", f"ndcg_{k}"])
    recalls, gains = [], []
    for source_ranks in ranks:
        places = np.sort(source_ranks) + np.arange(len(source_ranks))
        best_places = np.arange(1, min(len(places), k) + 1)
        recalls.append(np.mean(places <= k))
        gains.append(np.sum(1 / np.log2(1 + places[places <= k])) / np.sum(1 / np.log2(1 + best_places)))
    of_lists = {f"recall_{k}": float(np.mean(recalls)), f"ndcg_{k}": float(np.mean(gains))}
    return {**_scores_of_edges(np.concatenate(ranks)), **of_lists}


def _scores_of_edges(ranks: np.ndarray) -> dict[str, float]:
    return {"mrr": float(np.mean(1 / ranks)), f"hits_{HITS_AT}": float(np.mean(ranks <= HITS_AT))}


def areas(of_edges: np.ndarray, of_non_edges: np.ndarray) -> Scores:
    from sklearn import metrics  # Slow to import.

    if not len(of_non_edges):
        return {"roc_auc": None, "pr_auc": None}
    scores = np.concatenate([of_edges, of_non_edges])
    truth = np.arange(len(scores)) < len(of_edges)
    return {
        "roc_auc": float(metrics.roc_auc_score(truth, scores)),
        "pr_auc": float(metrics.average_precision_score(truth, scores)),
    }
