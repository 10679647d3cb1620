"""Compares models on the same labelled rows, by a paired bootstrap over their vertices. Needs no TensorFlow."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfcurva.evaluation.tallies import LOWER_IS_BETTER

_RESAMPLES, _CONFIDENCE = 400, 0.95

Scorer = Callable[[np.ndarray], float]  # Takes how often each row counts.


class Gain(NamedTuple):
    """How much better one model scores than another, and the bounds of that."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:+.3g}, with a {_CONFIDENCE:.0%} interval from {self.low:+.3g} to {self.high:+.3g}"


class Comparison:
    """`vertices` has each row's. Rows of one vertex are alike, so they are drawn together."""

    def __init__(self, score: str, labels: np.ndarray, vertices: np.ndarray) -> None:
        self.score, self._labels = score, labels
        distinct, self._groups = np.unique(vertices, return_inverse=True)
        draws = np.random.default_rng(0).integers(len(distinct), size=(_RESAMPLES, len(distinct)), dtype=np.int32)
        self._counts = [np.bincount(drawn, minlength=len(distinct)).astype(np.uint8) for drawn in draws]

    def resampled(self, outputs: np.ndarray) -> np.ndarray:
        """The score on the rows as they are, and then on each resample. It is NaN where it is undefined."""
        scorer = _SCORERS[self.score](self._labels, outputs)
        with np.errstate(invalid="ignore", divide="ignore"):
            counts = (own[self._groups].astype(np.float64) for own in self._counts)
            return np.array([scorer(np.ones(len(outputs))), *map(scorer, counts)])

    def gain(self, resampled: np.ndarray, other: np.ndarray) -> Gain | None:
        gains = other - resampled if self.score in LOWER_IS_BETTER else resampled - other
        if np.isnan(gains[0]) or np.isnan(gains[1:]).all():
            return None
        return Gain(gains[0], *np.nanquantile(gains[1:], [(1 - _CONFIDENCE) / 2, (1 + _CONFIDENCE) / 2]))


def _accuracy(labels: np.ndarray, outputs: np.ndarray) -> Scorer:
    hits = (labels.argmax(axis=1) == outputs.argmax(axis=1)).astype(np.float64)
    return lambda counts: counts @ hits / counts.sum()


def _macro_f1(labels: np.ndarray, outputs: np.ndarray) -> Scorer:
    truth, guesses = labels.argmax(axis=1), outputs.argmax(axis=1)

    def score(counts: np.ndarray) -> float:
        hits, actual, guessed = (
            np.bincount(classes, weights, labels.shape[1])
            for classes, weights in ((truth, counts * (truth == guesses)), (truth, counts), (guesses, counts))
        )
        return _mean_of_defined(2 * hits / (actual + guessed))

    return score


def _rmse(labels: np.ndarray, outputs: np.ndarray) -> Scorer:
    squares, is_known = np.nan_to_num(np.square(labels.astype(np.float64) - outputs)), ~np.isnan(labels)
    return lambda counts: _mean_of_defined(np.sqrt(counts @ squares / (counts @ is_known)))


def _roc_auc(labels: np.ndarray, outputs: np.ndarray) -> Scorer:
    """Of each column, where ties count half."""
    if labels.shape[1] == 2 and (labels.sum(axis=1) == 1).all():  # Two classes are one column.
        labels, outputs = labels[:, 1:], outputs[:, 1:] - outputs[:, :1]
    levels = [np.unique(column, return_inverse=True)[1] for column in outputs.T]
    columns = list(zip(levels, (labels == 1).T.copy(), (labels == 0).T.copy(), strict=True))

    def area(counts: np.ndarray, level: np.ndarray, is_yes: np.ndarray, is_no: np.ndarray) -> float:
        yes, no = np.bincount(level, counts * is_yes), np.bincount(level, counts * is_no)
        return yes @ (np.cumsum(no) - no / 2) / (yes.sum() * no.sum())

    return lambda counts: _mean_of_defined(np.array([area(counts, *column) for column in columns]))


def _mean_of_defined(values: np.ndarray) -> float:
    return np.nansum(values) / np.float64(np.count_nonzero(~np.isnan(values)))


_SCORERS = {"accuracy": _accuracy, "f1": _macro_f1, "rmse": _rmse, "roc_auc": _roc_auc}
