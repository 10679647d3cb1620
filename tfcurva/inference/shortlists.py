"""Each source's shortlist: the targets that its history, its walks, popularity or the model's rows put forward."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse

from tfcurva.inference.link_ends import Members
from tfcurva.inference.pair_evidence import History, PairEvidence
from tfcurva.inference.rankers import ModelRanker
from tfcurva.inference.search import Best, Search, as_lists
from tfcurva.kernels import _engine
from tfcurva.store.columns import stretches

ROWS = "rows"
FIGURES = [*_engine.PAIR_FIGURES, ROWS]
LEAST_NOMINEES = 48  # Each figure puts forward so many, or `k` if that is more.
_NOMINEES_AT_ONCE = 256 * LEAST_NOMINEES
_SPARE_POPULAR = 1024  # In place of those that a source has.


class Asked(NamedTuple):
    """Sources that are to get lists.

    Attributes:
        sources: Their positions. -1 stands for one that the store lacks, and whose edges are the `history`.
        times: Each knows only the edges before its own.
        rows: The model's.
        left_out: A row for each, which is above 0 for the targets that it is not to get.
    """

    sources: np.ndarray
    times: np.ndarray
    rows: np.ndarray
    left_out: scipy.sparse.csr_array
    history: History | None = None


class Shortlists(NamedTuple):
    """Each source's targets ascend. `figures` has a row for each pair, and a column for each of `FIGURES`."""

    sources: np.ndarray
    offsets: np.ndarray
    targets: np.ndarray
    figures: np.ndarray

    @property
    def owners(self) -> np.ndarray:
        """For each pair, the place of its source."""
        return np.repeat(np.arange(len(self.sources)), np.diff(self.offsets))

    def column(self, name: str) -> np.ndarray:
        return self.figures[:, FIGURES.index(name)]

    def best(self, scores: np.ndarray, k: int) -> Best:
        """Among equal scores, the earlier vertex comes first."""
        owners, lengths = self.owners, np.diff(self.offsets)
        shape = (len(self.sources), max(lengths.max(initial=0), k))
        padded, targets = np.full(shape, -np.inf, np.float32), np.zeros(shape, np.int64)
        places = owners, np.arange(len(owners)) - self.offsets[owners]
        padded[places], targets[places] = scores, self.targets
        top = _engine.TopScores((np.zeros(shape[0] + 1, np.int64), np.empty(0, np.int64)), k)
        top.add_scores(padded, np.arange(shape[1]))
        best_scores, columns = top.best()
        return Best(best_scores, np.take_along_axis(targets, columns, 1))


class Shortlister:
    """For the relation at `place` among the model's. What is popular is as of `time`."""

    def __init__(
        self, evidence: PairEvidence, ranker: ModelRanker, place: int, candidates: Members, k: int, time: int
    ) -> None:
        self._evidence, self._ranker, self._place, self.count = evidence, ranker, place, nominees_for(k, candidates)
        self.is_candidate = candidates.mask()
        self._popular = evidence.popular(time, candidates, self.count + _SPARE_POPULAR)

    def __call__(self, asked: Asked, search: Search) -> Iterator[Shortlists]:
        """`search` must give `count` targets."""
        by_rows = search(asked.rows, asked.left_out)
        for start, end in stretches(0, len(asked.sources), max(_NOMINEES_AT_ONCE // self.count, 1)):
            sources, exists = asked.sources[start:end], np.isfinite(by_rows.scores[start:end])
            given = np.r_[0, np.cumsum(exists.sum(axis=1))], by_rows.targets[start:end][exists]
            nominating = as_lists(asked.left_out[start:end]), self._popular, self.is_candidate, self.count
            offsets, targets, figures = self._evidence.figures(
                sources, asked.times[start:end], given, nominating, asked.history
            )
            owners = np.repeat(np.arange(len(sources)), np.diff(offsets))
            scores = self._ranker.listed(self._place, asked.rows[start:end], owners, targets)
            yield Shortlists(sources, offsets, targets, np.c_[figures, scores])


def nominees_for(k: int, candidates: Members) -> int:
    return max(min(max(k, LEAST_NOMINEES), candidates.count), 1)
