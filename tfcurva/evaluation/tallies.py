"""Scores that are gathered batch by batch, in memory that does not grow with a split. Needs no TensorFlow."""

from typing import Any

import numpy as np
import scipy.special

Scores = dict[str, float | None]  # A score that the labels leave undefined is None.

# Past so many outputs, rankings keep them rounded up to a grid. Thresholds lie on that grid, so decisions stay exact.
_MOST_EXACT_VALUES = 1 << 20
_GRID, _LARGEST_LOGIT = 1 / 128, 32.0
_LARGEST_THRESHOLD, _THRESHOLD_STEP = 8.0, 1 / 16
_MOST_CONFUSION_CLASSES = 32
_KEPT_ERRORS, _LEAST_FOR_TENTHS = 20_000, 20
SAMPLED_MRR = "sampled_mrr"
LOWER_IS_BETTER = ("rmse", "loss")


class Tally:
    """Gathers labels and outputs, and counts the labelled rows alone. This base has no scores."""

    count = 0

    def add(self, labels: np.ndarray, outputs: np.ndarray) -> None:
        raise NotImplementedError

    def scores(self, threshold: float = 0.0) -> Scores:
        return {}

    def confusion(self, threshold: float = 0.0) -> np.ndarray | None:
        """Counts by true class and by guess, where that is of use."""
        return None

    def best_threshold(self) -> float:
        """The logit above which to say yes."""
        return 0.0

    def tenths(self) -> np.ndarray | None:
        """From the highest answers down, each tenth's number of rows, its mean answer and its mean outcome."""
        return None


class SampledRanks(Tally):
    """Ranks each link among its batch's negatives alone, which is cheap enough for every epoch."""

    def __init__(self) -> None:
        self._reciprocals, self._negatives, self._ahead = 0.0, 0, 0.0

    def add(self, labels: np.ndarray, outputs: np.ndarray) -> None:
        is_negative, own = labels == 0, outputs[:, :1]
        ahead = (np.sum(is_negative & (outputs > own), 1) + np.sum(is_negative & (outputs >= own), 1)) / 2
        self.count += len(labels)
        self._reciprocals += float(np.sum(1 / (1 + ahead)))
        self._negatives += int(is_negative.sum())
        self._ahead += float(ahead.sum())

    def scores(self, threshold: float = 0.0) -> Scores:
        return {
            SAMPLED_MRR: _ratio(self._reciprocals, self.count),
            "sampled_auc": _ratio(self._negatives - self._ahead, self._negatives),
        }


class Classes(Tally):
    def __init__(self, width: int) -> None:
        self._actual, self._guessed, self._hits = np.zeros((3, width), np.int64)
        self._confusion = np.zeros((width, width), np.int64) if width <= _MOST_CONFUSION_CLASSES else None
        self._guesses = _Ranking(_MOST_EXACT_VALUES)

    def add(self, labels: np.ndarray, outputs: np.ndarray) -> None:
        labelled = labels.any(axis=1)
        truth, guesses = labels.argmax(axis=1)[labelled], outputs.argmax(axis=1)[labelled]
        self.count += len(truth)
        for counts, classes in ((self._actual, truth), (self._guessed, guesses), (self._hits, truth[truth == guesses])):
            counts += np.bincount(classes, minlength=len(counts))
        if self._confusion is not None:
            np.add.at(self._confusion, (truth, guesses), 1)
        sureness = scipy.special.softmax(outputs[labelled], axis=1).max(axis=1, initial=0)
        self._guesses.add(truth == guesses, scipy.special.logit(sureness).clip(max=_LARGEST_LOGIT))

    def tenths(self) -> np.ndarray | None:
        """An answer is the probability of the likeliest class, and its outcome is whether that was right."""
        truth, logits, counts = self._guesses.table()
        return _tenths(scipy.special.expit(logits), truth, counts)

    def scores(self, threshold: float = 0.0) -> Scores:
        return {
            "accuracy": _ratio(self._hits.sum(), self.count),
            "f1": _macro_f1(self._hits, self._actual, self._guessed),
        }

    def confusion(self, threshold: float = 0.0) -> np.ndarray | None:
        return self._confusion


class _Ranking:
    """One column's outputs, each with its truth and with how many vertices it stands for."""

    def __init__(self, most_exact: int) -> None:
        self._most_exact, self._is_rounded = most_exact, False
        self._parts: list[np.ndarray] = [np.empty((3, 0))]
        self._size = 0

    def add(self, truth: np.ndarray, values: np.ndarray) -> None:
        self._parts.append(np.stack([truth, values, np.ones(len(truth))]))
        self._size += len(truth)
        if self._size > self._most_exact:
            self._is_rounded = True
            self._parts, self._size = [self.table()], 0

    def table(self) -> np.ndarray:
        truth, values, counts = table = np.concatenate(self._parts, axis=1)
        if not self._is_rounded:
            return table
        steps = np.ceil(values.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT) / _GRID)
        codes, places = np.unique(2 * steps + truth, return_inverse=True)
        return np.stack([codes % 2, codes // 2 * _GRID, np.bincount(places, counts)])


class Decisions(Tally):
    """A yes or a no for each column. Two classes are one column, whose F1 is the mean of both classes'."""

    def __init__(self, width: int, is_binary: bool) -> None:
        self._is_binary = is_binary
        self._rankings = [_Ranking(_MOST_EXACT_VALUES // width) for _ in range(width)]

    def add(self, labels: np.ndarray, outputs: np.ndarray) -> None:
        if self._is_binary:
            labels = np.where(labels.any(axis=1), labels[:, 1], np.nan)[:, None]
            outputs = outputs[:, 1:] - outputs[:, :1]
        known = ~np.isnan(labels)
        self.count += int(known.any(axis=1).sum())
        for column, ranking in enumerate(self._rankings):
            ranking.add(labels[known[:, column], column] > 0, outputs[known[:, column], column])

    def scores(self, threshold: float = 0.0) -> Scores:
        from sklearn import metrics  # Slow to import.

        confusion = self.confusion(threshold)
        scores: Scores = {"accuracy": _ratio(np.trace(confusion), confusion.sum()), "f1": self._f1(confusion)}
        tables = [table for table in map(_Ranking.table, self._rankings) if len(np.unique(table[0])) == 2]
        for name, scorer in (("roc_auc", metrics.roc_auc_score), ("pr_auc", metrics.average_precision_score)):
            values = [scorer(truth, outputs, sample_weight=counts) for truth, outputs, counts in tables]
            scores[name] = _ratio(sum(values), len(values))
        return scores

    def confusion(self, threshold: float = 0.0) -> np.ndarray:
        return self._confusions(np.array([threshold]))[0]

    def tenths(self) -> np.ndarray | None:
        truth, logits, counts = np.concatenate([ranking.table() for ranking in self._rankings], axis=1)
        return _tenths(scipy.special.expit(logits), truth, counts)

    def best_threshold(self) -> float:
        """The logit with the best F1. Among equals, the middle one."""
        thresholds = np.arange(-_LARGEST_THRESHOLD, _LARGEST_THRESHOLD, _THRESHOLD_STEP)
        merits = np.array([self._f1(confusion) or 0 for confusion in self._confusions(thresholds)])
        best = thresholds[merits == merits.max()]
        return float(best[len(best) // 2])

    def _confusions(self, thresholds: np.ndarray) -> np.ndarray:
        confusions = np.zeros((len(thresholds), 2, 2))
        for truth, values, counts in map(_Ranking.table, self._rankings):
            passed = np.searchsorted(thresholds, values)  # The thresholds that lie below each value.
            for actual in (0, 1):
                at_most = np.bincount(passed, counts * (truth == actual), len(thresholds) + 1).cumsum()
                confusions[:, actual, 0] += at_most[:-1]
                confusions[:, actual, 1] += at_most[-1] - at_most[:-1]
        return confusions.round().astype(np.int64)

    def _f1(self, confusion: np.ndarray) -> float | None:
        hits, actual, guessed = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        if self._is_binary or not confusion.any():
            return _macro_f1(hits, actual, guessed)
        return _ratio(2 * hits[1], actual[1] + guessed[1]) or 0.0


class Errors(Tally):
    """Tallies regression. Scores are means over the targets. `kept` has a sample of values and their predictions."""

    def __init__(self) -> None:
        self._sums: Any = 0.0  # For each target: values, squared and absolute errors, and two moments about `_origin`.
        self._origin: np.ndarray | None = None
        self.kept = np.empty((0, 3))  # The last column is a random number, and the lowest stay.

    def add(self, labels: np.ndarray, outputs: np.ndarray) -> None:
        known, labels = ~np.isnan(labels), labels.astype(np.float64)
        if self._origin is None and known.any():
            self._origin = np.nansum(labels, axis=0) / known.sum(axis=0).clip(1)
        errors, distances = labels - outputs, labels - (0 if self._origin is None else self._origin)
        self._sums += np.nansum([known, errors**2, abs(errors), distances, distances**2], axis=1)
        self.count += int(known.any(axis=1).sum())
        draws = np.random.default_rng(self.count).random(int(known.sum()))
        self.kept = np.concatenate([self.kept, np.c_[labels[known], outputs[known], draws]])
        if len(self.kept) > _KEPT_ERRORS:
            self.kept = self.kept[np.argpartition(self.kept[:, 2], _KEPT_ERRORS)[:_KEPT_ERRORS]]

    def scores(self, threshold: float = 0.0) -> Scores:
        if not self.count:
            return dict.fromkeys(("rmse", "mae", "r2"))
        counts, *sums = self._sums[:, self._sums[0] > 0]
        squares, distances, means, second_moments = sums / counts
        varies = (variances := second_moments - means**2) > 0
        r2 = _ratio(np.sum(1 - squares[varies] / variances[varies]), varies.sum())
        return {"rmse": float(np.sqrt(squares).mean()), "mae": float(distances.mean()), "r2": r2}

    def tenths(self) -> np.ndarray | None:
        return _tenths(self.kept[:, 1], self.kept[:, 0], np.ones(len(self.kept)))


def _tenths(answers: np.ndarray, outcomes: np.ndarray, counts: np.ndarray) -> np.ndarray | None:
    """Equal answers share their outcomes, so that the order of the rows cannot show as skill."""
    if counts.sum() < _LEAST_FOR_TENTHS:
        return None
    levels, places = np.unique(-answers, return_inverse=True)
    sizes = np.bincount(places, counts)
    totals = [np.r_[0, np.cumsum(one)] for one in (sizes, -levels * sizes, np.bincount(places, counts * outcomes))]
    bounds = np.linspace(0, counts.sum(), 11).round()
    rows, *sums = (np.diff(np.interp(bounds, totals[0], total)) for total in totals)
    return np.c_[rows, sums[0] / rows, sums[1] / rows]


def _macro_f1(hits: np.ndarray, actual: np.ndarray, guessed: np.ndarray) -> float | None:
    seen = actual + guessed > 0
    return _ratio(np.sum(2 * hits[seen] / (actual + guessed)[seen]), seen.sum())


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
