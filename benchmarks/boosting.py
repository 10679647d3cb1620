"""Gradient boosting, the usual rival of a GNN. Validation chooses its columns and the size of its trees."""

import statistics
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

_TREE_SIZES = ((8, 3), (31, 20), (4, 20))  # The most leaves, and the fewest rows in a leaf.
_MOST_TREES, _PATIENCE, _BINS = 600, 20, 63
_WIDE = 200  # With more columns than this, each split looks at a random tenth, and otherwise at three tenths.
_RESAMPLES = 200
_SCORES: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "accuracy": lambda labels, guesses: np.mean(labels == guesses),
    "f1": lambda labels, guesses: metrics.f1_score(labels, guesses, average="micro"),
    "roc_auc": metrics.roc_auc_score,
    "r2": metrics.r2_score,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
}
_LOSSES = {"r2": "squared_error", "rmse": "squared_error", "mae": "absolute_error"}
_LOWER_IS_BETTER = ("rmse", "mae")
HEADINGS = ("Boosting", "Standard error")


class Problem(NamedTuple):
    views: list[np.ndarray]  # The `(rows, columns)` matrices to choose from.
    labels: np.ndarray  # `(rows, outputs)` numbers or classes. Each output gets a model.
    splits: dict[str, np.ndarray]  # The rows of `train`, `valid` and `test`.


class _Run(NamedTuple):
    merit: float  # The score on `valid`, negated where lower is better.
    guesses: np.ndarray  # For `test`.


def boosted_cells(problem: Problem, score: str, seeds: int) -> list[str]:
    """The mean test score, and its standard error over resampled test rows. The first seed makes all choices."""
    by_view = [(_run(problem, view, _TREE_SIZES[0], score, 0), view) for view in problem.views]
    first, view = max(by_view, key=lambda pair: pair[0].merit)
    by_size = {_TREE_SIZES[0]: first} | {size: _run(problem, view, size, score, 0) for size in _TREE_SIZES[1:]}
    size = max(by_size, key=lambda size: by_size[size].merit)
    runs = [by_size[size], *(_run(problem, view, size, score, seed) for seed in range(1, seeds))]
    labels, measure = problem.labels[problem.splits["test"]], _SCORES[score]
    resamples = np.random.default_rng(0).integers(len(labels), size=(_RESAMPLES, len(labels)))
    error = np.std([measure(labels[rows], runs[0].guesses[rows]) for rows in resamples], ddof=1)
    return [f"{statistics.mean(measure(labels, run.guesses) for run in runs):.3f}", f"{error:.3f}"]


def _run(problem: Problem, view: np.ndarray, size: tuple[int, int], score: str, seed: int) -> _Run:
    train, valid, test = (problem.splits[name] for name in ("train", "valid", "test"))
    view = view[:, ~np.isnan(view[train]).all(axis=0)]
    options = {
        "learning_rate": 0.05 if score in _LOSSES or score == "roc_auc" else 0.1,  # Many classes take many trees.
        "max_iter": _MOST_TREES,
        "max_leaf_nodes": size[0],
        "min_samples_leaf": size[1],
        "max_features": 0.1 if view.shape[1] > _WIDE else 0.3,
        "max_bins": _BINS,
        "l2_regularization": 1.0,
        "early_stopping": True,
        "n_iter_no_change": _PATIENCE,
        "random_state": seed,
    }
    guesses = np.zeros(problem.labels.shape)
    for output, labels in enumerate(problem.labels.T):
        if score in _LOSSES:
            model, watched = HistGradientBoostingRegressor(_LOSSES[score], **options), valid
        else:  # The loss is undefined for a class that training lacks.
            model, watched = HistGradientBoostingClassifier(**options), valid[np.isin(labels[valid], labels[train])]
        model.fit(view[train], labels[train], X_val=view[watched], y_val=labels[watched])
        for rows in (valid, test):
            inputs = view[rows]
            guesses[rows, output] = model.predict_proba(inputs)[:, 1] if score == "roc_auc" else model.predict(inputs)
    merit = _SCORES[score](problem.labels[valid], guesses[valid])
    return _Run(-merit if score in _LOWER_IS_BETTER else merit, guesses[test])
