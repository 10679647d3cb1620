"""What each kind of label means for the model's output, its loss and its scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.special

from tfcurva.errors import InputError
from tfcurva.prepare.spool import row_chunks
from tfcurva.store.graph import Graph, store_of
from tfcurva.store.manifest import LABEL, Label
from tfcurva.store.ring_engine import RingEngine

ClassWeights = str | Sequence[float] | None
LOWER_IS_BETTER = ("rmse",)


def label_of(graph: Graph) -> Label:
    label = store_of(graph).manifest.label
    if label is None:
        raise InputError(f"{graph.path} has no labels. Import it from vertices with a `label`.")
    if label.task == "multiclass" and label.width < 2:
        raise InputError(f"The labels of {graph.path} are all of one class, so there is nothing to learn.")
    return label


def main_score(label: Label, class_weights: ClassWeights) -> str:
    """The score that chooses the best weights."""
    return {"multilabel": "roc_auc", "regression": "rmse"}.get(label.task, "f1" if class_weights else "accuracy")


def fit_targets(graph: Graph, class_weights: ClassWeights) -> tuple[list[float], dict[str, Any]]:
    """From the training labels: the weights for `TargetLoss`, and what `GraphSAGE` needs to output such values."""
    label = label_of(graph)
    if label.task == "regression":
        if class_weights:
            raise InputError(f"The labels of {graph.path} are regression targets, which have no class weights.")
        counts, sums = _sums(graph, label, lambda rows: rows)
        mean = sums / counts.clip(1)
        variance = _sums(graph, label, lambda rows: (rows - mean) ** 2)[1] / counts.clip(1)
        variance[variance == 0] = 1
        return (1 / variance).tolist(), {"output_scale": np.sqrt(variance).tolist(), "output_shift": mean.tolist()}
    if class_weights == "balanced":
        counts, positives = _sums(graph, label, lambda rows: rows)
        others = positives.sum() / np.count_nonzero(positives) if label.task == "multiclass" else counts - positives
        return (np.maximum(others, 1) / positives.clip(1)).tolist(), {}
    try:
        given = class_weights.split(",") if isinstance(class_weights, str) else class_weights
        weights = np.ones(label.width) if given is None else np.array(given, np.float64)
    except ValueError:
        weights = np.empty(0)
    if weights.shape != (label.width,) or not np.all((weights >= 0) & np.isfinite(weights)):
        raise InputError(
            f"`class_weights` must be balanced, or {label.width} numbers from 0 up, but is {class_weights}."
        )
    return weights.tolist(), {}


def _sums(graph: Graph, label: Label, function: Any) -> tuple[np.ndarray, np.ndarray]:
    """For each output: the training vertices that have a value, and the sum of a function of those values."""
    engine, counts, sums = RingEngine(graph), np.zeros(label.width), np.zeros(label.width)
    for ids in row_chunks(graph.split("train")):
        rows = engine.read_features(ids, LABEL)
        if label.task == "multiclass":
            sums += np.bincount(rows[rows >= 0], minlength=label.width)
        else:
            counts += np.count_nonzero(~np.isnan(rows), axis=0)
            sums += np.nansum(function(rows.astype(np.float64)), axis=0)
    return counts, sums


def to_predictions(task: str, outputs: np.ndarray) -> np.ndarray:
    """Probabilities, or regression values."""
    if task == "multiclass":
        return scipy.special.softmax(outputs, axis=1)
    return scipy.special.expit(outputs) if task == "multilabel" else outputs


def score(task: str, labels: np.ndarray, outputs: np.ndarray) -> dict[str, float | None]:
    """Over the labelled rows. A score that they leave undefined is None."""
    from sklearn import metrics  # Slow to import.

    def ranking(columns: list[tuple[np.ndarray, np.ndarray]]) -> dict[str, float | None]:
        columns = [(truth, values) for truth, values in columns if 0 < truth.sum() < len(truth)]
        scorers = {"roc_auc": metrics.roc_auc_score, "pr_auc": metrics.average_precision_score}
        return {name: _mean([scorer(*column) for column in columns]) for name, scorer in scorers.items()}

    if task == "multiclass":
        labelled = labels.any(axis=1)
        truth, outputs = labels[labelled].argmax(axis=1), outputs[labelled]
        guesses = outputs.argmax(axis=1)
        f1 = float(metrics.f1_score(truth, guesses, average="macro", zero_division=0)) if len(truth) else None
        binary = ranking([(truth, outputs[:, 1] - outputs[:, 0])]) if outputs.shape[1] == 2 else {}
        return {"accuracy": _mean(truth == guesses), "f1": f1, **binary}
    known = ~np.isnan(labels)
    if task == "regression":
        errors = (labels - outputs)[known].astype(np.float64)
        return {
            "accuracy": None,
            "rmse": _mean(errors**2) and float(np.sqrt(np.mean(errors**2))),
            "mae": _mean(abs(errors)),
        }
    truth, guesses = labels[known] > 0, outputs[known] > 0
    f1 = float(metrics.f1_score(truth, guesses, zero_division=0)) if len(truth) else None
    columns = [(labels[rows, i], outputs[rows, i]) for i, rows in enumerate(known.T)]
    return {"accuracy": _mean(truth == guesses), "f1": f1, **ranking(columns)}


def _mean(values: Any) -> float | None:
    return float(np.mean(values)) if len(values) else None
