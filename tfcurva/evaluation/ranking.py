"""Scores a ranker on the held-out edges of one split. docs/links.md defines each score."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from tfcurva.batching.lookups import Adjacency
from tfcurva.batching.pairs import pairs_of
from tfcurva.evaluation.tallies import Scores
from tfcurva.inference.rankers import Ranker
from tfcurva.inference.stretches import Stretches
from tfcurva.store import hashing
from tfcurva.store.graph import Graph

HITS_AT = 10
# Sources are sampled, so that a ranker gives about this many scores, unless that leaves too few of them or too many.
_MOST_SCORES, _LEAST_SOURCES, _MOST_SOURCES = 1 << 30, 200, 20_000
MOST_AUC_EDGES, _DRAWS_PER_NON_EDGE = 20_000, 3
_SOURCES_AT_ONCE, _VALUES_AT_ONCE = 256, 1 << 22
_TIE_TOLERANCE = 1e-6  # Products of matrices and of single rows round differently.


@dataclass
class _Questions:
    """One relation's. Each array has a row of two positions for a pair."""

    ranked: np.ndarray  # All held-out edges of the sources that are ranked, by source.
    edges: np.ndarray
    non_edges: np.ndarray


class Ranking:
    """Every ranker gets the same questions.

    Args:
        graph: One with split edges. What counts as a known edge is in the store that it is a view of.

    Attributes:
        num_sources, num_ranked: The sources that have a held-out edge, and those among them that are ranked.
    """

    def __init__(self, graph: Graph, split: str, k: int) -> None:
        self._graph, self._split, self._k = graph, split, k
        self._pairs = pairs_of(graph)
        self._relations = [self._graph.schema.relations[number] for number in self._pairs.relations]
        self._known = [Adjacency(self._graph.base, [number]) for number in self._pairs.relations]
        self.num_sources = sum(np.count_nonzero(is_first) for _, _, is_first in self._held_out())
        most_candidates = max(Stretches(graph, relation.targets).count for relation in self._relations)
        wanted = np.clip(_MOST_SCORES // most_candidates, _LEAST_SOURCES, _MOST_SOURCES)
        self._questions = self._choose_questions(wanted / self.num_sources, MOST_AUC_EDGES / graph.splits[split])
        self.num_ranked = sum(len(np.unique(questions.ranked[:, 0])) for questions in self._questions)

    def scores(self, ranker: Ranker) -> Scores:
        of_edges, of_non_edges = [], []
        for place, questions in enumerate(self._questions):
            of_edges.append(ranker.paired(place, *questions.edges.T))
            of_non_edges.append(ranker.paired(place, *questions.non_edges.T))
        return areas(np.concatenate(of_edges), np.concatenate(of_non_edges)) | scores_of_ranks(
            self.ranks(ranker), self._k
        )

    def ranks(self, ranker: Ranker, among: np.ndarray | None = None) -> list[np.ndarray]:
        """For each source that is ranked, or each of those `among` them."""
        ranks: list[np.ndarray] = []
        for place, questions in enumerate(self._questions):
            edges = questions.ranked if among is None else questions.ranked[np.isin(questions.ranked[:, 0], among)]
            ranks += self._filtered_ranks(ranker, place, edges)
        return ranks

    def ranked_sources(self) -> np.ndarray:
        return np.unique(np.concatenate([questions.ranked[:, 0] for questions in self._questions]))

    def _held_out(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Chunks of pairs, with the places of their relations, and whether each is its source's first."""
        chunks = self._graph.seed_chunks(self._split, self._pairs.ends)
        place_chunks = self._graph.seed_chunks(self._split, self._pairs.places) if self._pairs.places else None
        last_source, last_place = -1, -1
        for chunk in chunks:
            ends = chunk.astype(np.int64)
            places = next(place_chunks)[:, 0].astype(np.int64) if place_chunks else np.zeros(len(ends), np.int64)
            is_first = (np.diff(ends[:, 0], prepend=last_source) != 0) | (np.diff(places, prepend=last_place) != 0)
            last_source, last_place = ends[-1, 0], places[-1]
            yield ends, places, is_first

    def _choose_questions(self, share_of_sources: float, share_of_edges: float) -> list[_Questions]:
        random, ranked, sampled = np.random.default_rng(0), [], []
        for ends, places, _ in self._held_out():
            rows = np.c_[ends, places]
            ranked.append(rows[hashing.as_fractions(hashing.of_arcs(places, ends[:, 0])) < share_of_sources])
            sampled.append(rows[random.random(len(rows)) < share_of_edges])
        all_ranked, all_sampled = np.unique(np.concatenate(ranked), axis=0), np.concatenate(sampled)
        questions = []
        for place in range(len(self._relations)):
            edges = all_sampled[all_sampled[:, 2] == place, :2]
            non_edges = self._draw_non_edges(place, len(edges), random)
            questions.append(_Questions(all_ranked[all_ranked[:, 2] == place, :2], edges, non_edges))
        return questions

    def _draw_non_edges(self, place: int, count: int, random: np.random.Generator) -> np.ndarray:
        relation, kept = self._relations[place], [np.empty((0, 2), np.int64)]
        ends = [Stretches(self._graph, types) for types in (relation.sources, relation.targets)]
        for _ in range(0, count * _DRAWS_PER_NON_EDGE, _SOURCES_AT_ONCE):
            if sum(map(len, kept)) >= count:
                break
            sources, targets = (end.at(random.integers(end.count, size=_SOURCES_AT_ONCE)) for end in ends)
            is_known = self._known[place].with_selves(sources)[np.arange(len(sources)), targets] > 0
            kept.append(np.c_[sources, targets][~is_known])
        return np.concatenate(kept)[:count]

    def _filtered_ranks(self, ranker: Ranker, place: int, edges: np.ndarray) -> Iterator[np.ndarray]:
        """For each source, its edges' ranks among the candidates that are no edge of it."""
        sources, starts = np.unique(edges[:, 0], return_index=True)
        own_scores = np.split(ranker.paired(place, *edges.T), starts[1:])
        candidates = Stretches(self._graph, self._relations[place].targets)
        width = max(_VALUES_AT_ONCE // (_SOURCES_AT_ONCE * ranker.values_per_score), 1)
        for first in range(0, len(sources), _SOURCES_AT_ONCE):
            block = slice(first, first + _SOURCES_AT_ONCE)
            known, scores_between = (
                self._known[place].with_selves(sources[block]),
                ranker.against(place, sources[block]),
            )
            ranks = [np.ones(len(scores)) for scores in own_scores[block]]
            for start, end in candidates.cut(width):
                _add_those_ahead(ranks, own_scores[block], scores_between(start, end), known[:, start:end])
            yield from ranks


def _add_those_ahead(
    ranks: list[np.ndarray], own_scores: list[np.ndarray], scores: np.ndarray, known: scipy.sparse.csr_array
) -> None:
    """A tie counts as half."""
    scores[known.nonzero()] = -np.inf
    scores.sort(axis=1)
    for source_ranks, own, others in zip(ranks, own_scores, scores, strict=True):
        margins = _TIE_TOLERANCE * np.abs(own)
        num_below, num_not_above = others.searchsorted(own - margins), others.searchsorted(own + margins, "right")
        source_ranks += len(others) - (num_below + num_not_above) / 2


def scores_of_ranks(ranks: list[np.ndarray], k: int) -> Scores:
    """From each source's filtered ranks. In its list, the better ones of its own edges come before an edge too."""
    recalls, gains = [], []
    for source_ranks in ranks:
        places = np.sort(source_ranks) + np.arange(len(source_ranks))
        best_places = np.arange(1, min(len(places), k) + 1)
        recalls.append(np.mean(places <= k))
        gains.append(np.sum(1 / np.log2(1 + places[places <= k])) / np.sum(1 / np.log2(1 + best_places)))
    every_rank = np.concatenate(ranks)
    return {
        "mrr": float(np.mean(1 / every_rank)),
        f"hits_{HITS_AT}": float(np.mean(every_rank <= HITS_AT)),
        f"recall_{k}": float(np.mean(recalls)),
        f"ndcg_{k}": float(np.mean(gains)),
    }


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
