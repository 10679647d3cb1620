"""Grows the trees of a `TreeModel`, by scikit-learn's gradient boosting."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

MOST_OUTPUTS = 64  # Each has trees of its own.
# These bound the time: an iteration's trees look at so many values in all, and there are only so many trees.
_MOST_COLUMNS, _LEAST_COLUMNS, _MOST_VALUES = 256, 32, 1 << 24
_MOST_TREES, _MOST_ITERATIONS, _PATIENCE = 1600, 400, 20
_LEARNING_RATE, _LEAVES, _DEPTH, _SHARE_OF_COLUMNS, _BINS = 0.08, 10, 6, 0.15, 63
_ROWS_IN_LEAF, _LEAST_ROWS_IN_LEAF, _LEAST_LEAVES = 30, 3, 40
_UNSEEN_LOGIT = -20.0


class Examples(NamedTuple):
    """`labels` are as a batch has them."""

    columns: np.ndarray
    labels: np.ndarray


class Forest(NamedTuple):
    """The weights of a `TreeModel`, and what to add to its outputs. It `is_cut_short` if it was still gaining."""

    nodes: np.ndarray
    trees: np.ndarray
    shift: list[float]
    depth: int
    is_cut_short: bool


def grow_forest(kind: str, train: Examples, valid: Examples | None, weights: list[float] | None, seed: int) -> Forest:
    """`kind` and `weights` are those of the target. `valid` decides when to stop."""
    num_columns, width = train.columns.shape[1], train.labels.shape[1]
    num_outputs = 1 if kind == "multiclass" and width == 2 else width
    most_columns = int(np.clip(_MOST_VALUES // (len(train.labels) * num_outputs), _LEAST_COLUMNS, _MOST_COLUMNS))
    chosen = _most_telling(train, most_columns)
    iterations = min(_MOST_ITERATIONS, _MOST_TREES // num_outputs)
    shift = np.full(width, 0.0 if kind == "regression" else _UNSEEN_LOGIT)
    nodes, trees, depth, is_cut_short = [np.zeros((5, 1))], [(0, 0)], 0, False  # A first tree, which adds nothing.

    def answers(examples: Examples, output: int) -> tuple[np.ndarray, np.ndarray]:
        values = examples.labels.argmax(axis=1) if kind == "multiclass" else examples.labels[:, output]
        rows = np.flatnonzero(~np.isnan(values))
        return examples.columns[np.ix_(rows, chosen)], values[rows]

    for output in range(1 if kind == "multiclass" else width):
        columns, values = answers(train, output)
        if len(distinct := np.unique(values)) < 2 or not len(chosen):
            only = distinct.mean() if len(distinct) else 0
            shift[int(only) if kind == "multiclass" else output] = only if kind == "regression" else 0
            continue
        by_value = (
            np.array(weights or [1.0] * width)
            if kind == "multiclass"
            else np.array([1, (weights or [1] * width)[output]])
        )
        model = _fitted(kind, columns, values, valid and answers(valid, output), by_value, iterations, seed)
        # Of two classes, the trees give the logit of the second.
        seen = distinct.tolist() if kind == "multiclass" else [output]
        outputs, shift[seen] = seen[1:] if len(seen) == 2 else seen, 0
        shift[outputs] = model._baseline_prediction[0]
        best = int(np.argmax(model.validation_score_)) if len(model.validation_score_) else model.n_iter_
        is_cut_short |= best == iterations
        for place, tree in _trees(model, best):
            trees.append((first := sum(part.shape[1] for part in nodes), outputs[place]))
            nodes.append(_as_rows(tree, first, chosen, num_columns))
            depth = max(depth, int(tree["depth"].max()))
    return Forest(
        np.hstack(nodes).astype(np.float32), np.array(trees, np.float32).T, shift.tolist(), depth, is_cut_short
    )


def _fitted(
    kind: str, columns: np.ndarray, values: np.ndarray, valid: Any, weights: np.ndarray, iterations: int, seed: int
) -> Any:
    from sklearn import ensemble  # Slow to import.

    is_regression, extras = kind == "regression", {}
    if valid is not None:
        known = np.ones(len(valid[1]), bool) if is_regression else np.isin(valid[1], values)
        extras = {"X_val": valid[0][known], "y_val": valid[1][known]} if known.any() else {}
    stops_early = bool(extras)
    if not is_regression and np.ptp(weights):
        extras["sample_weight"] = weights[values.astype(int)]
        extras |= {"sample_weight_val": weights[extras["y_val"].astype(int)]} if stops_early else {}
    model = (ensemble.HistGradientBoostingRegressor if is_regression else ensemble.HistGradientBoostingClassifier)(
        learning_rate=_LEARNING_RATE * max(_MOST_ITERATIONS / iterations / 4, 1),
        max_iter=iterations if stops_early else iterations // 4,
        max_leaf_nodes=_LEAVES,
        max_depth=_DEPTH,
        min_samples_leaf=int(np.clip(len(values) // _LEAST_LEAVES, _LEAST_ROWS_IN_LEAF, _ROWS_IN_LEAF)),
        l2_regularization=1.0,
        max_features=max(_SHARE_OF_COLUMNS, min(_LEAST_COLUMNS / 4 / columns.shape[1], 1.0)),
        max_bins=_BINS,
        early_stopping=stops_early,
        n_iter_no_change=_PATIENCE,
        random_state=seed % (1 << 32),
    )
    with threadpool_limits(1):  # On so few rows, more threads mostly wait for each other.
        return model.fit(columns, values, **extras)


def _most_telling(train: Examples, most: int) -> np.ndarray:
    """The columns that vary or, of too many, those that correlate most with some label."""
    labels = np.nan_to_num(train.labels - np.nanmean(train.labels, axis=0))
    labels /= labels.std(axis=0).clip(np.finfo(np.float32).tiny)
    strengths = np.full(train.columns.shape[1], -1.0)
    for place, column in enumerate(train.columns.T):
        values = np.array(column, np.float64)
        is_known = ~np.isnan(values)
        if is_known.any() and (np.ptp(values[is_known]) or not is_known.all()):
            centred = np.where(is_known, values - values[is_known].mean(), 0)
            strengths[place] = np.abs(centred @ labels).max() / (centred.std() or 1)
    order = np.argsort(-strengths, kind="stable")[:most]
    return np.sort(order[strengths[order] >= 0])


def _trees(model: Any, iterations: int) -> Iterator[tuple[int, np.ndarray]]:
    """scikit-learn has no public way to its trees. A test compares ours with its predictions."""
    return ((place, tree.nodes) for trees in model._predictors[:iterations] for place, tree in enumerate(trees))


def _as_rows(tree: np.ndarray, first: int, chosen: np.ndarray, num_columns: int) -> np.ndarray:
    own, is_leaf = np.arange(len(tree)), tree["is_leaf"] > 0
    exact = tree["num_threshold"].clip(max=np.finfo(np.float32).max)
    rounded = exact.astype(np.float32)
    thresholds = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)  # As float32 decides.
    places = chosen[tree["feature_idx"]] + num_columns * (tree["missing_go_to_left"] == 0)
    children = [first + np.where(is_leaf, own, tree[side]) for side in ("left", "right")]
    return np.stack([places, thresholds, *children, tree["value"]])
