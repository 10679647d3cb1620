"""Trains a head on the shortlists of `valid`, and chooses what is to order a run's lists."""

from collections.abc import Callable, Sequence

import numpy as np

from tfcurva.evaluation.ranking import Ranking, values_at
from tfcurva.evaluation.tallies import Scores
from tfcurva.inference.list_ranker import HEAD, ListRanker, fold_of, has_edges
from tfcurva.inference.shortlists import ROWS, Shortlists

_LEAST_LISTS = 30


def trained_head(
    ranking: Ranking, blocks: Sequence[tuple[int, Shortlists]], span: int | None, seed: int
) -> ListRanker | None:
    """Each block comes with the place of its relation. None if too few lists have a held-out edge to learn from."""
    figures, counts, lengths, sources = [], [], [], []
    for place, lists in blocks:
        owners = lists.owners
        copies = values_at(ranking.questions.held_out(place, lists.sources), owners, lists.targets) * has_edges(lists)
        is_kept = np.bincount(owners, copies, len(lists.sources)) > 0
        figures.append(lists.figures[is_kept[owners]])
        counts.append(copies[is_kept[owners]])
        lengths.append(np.diff(lists.offsets)[is_kept])
        sources.append(lists.sources[is_kept])
    if sum(map(len, sources)) < _LEAST_LISTS:
        return None
    ranker, offsets = ListRanker(HEAD, span, seed), np.r_[0, np.cumsum(np.concatenate(lengths))]
    joined = np.concatenate(figures)
    del figures
    ranker.head.learn(joined, offsets, np.concatenate(counts), fold_of(np.concatenate(sources)), seed)
    return ranker


def best_of(rankers: Sequence[ListRanker], scores_of: Callable[[ListRanker], Scores], k: int) -> ListRanker | None:
    """Among equals the first wins. None if that is the one by the rows, which needs no shortlists."""
    best = max(rankers, key=lambda ranker: merit(scores_of(ranker), k))
    return None if best.by == ROWS else best


def merit(scores: Scores, k: int) -> float:
    return (scores[f"recall_{k}"] or 0) + (scores[f"ndcg_{k}"] or 0)
