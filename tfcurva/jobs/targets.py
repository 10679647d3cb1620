"""What each kind of label means for the model's output, its loss and the choice of its best epoch."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import scipy.special

from tfcurva.errors import InputError
from tfcurva.prepare.spool import row_chunks
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import LABEL, Label
from tfcurva.store.open_store import OpenStore

ClassWeights = str | Sequence[float] | None
LOWER_IS_BETTER = ("rmse", "loss")
_UNEVEN = 3  # Classes are uneven if the largest has this many times the vertices of the median one, or of the other.
_LEAST_SHARE = 1e-6


def label_of(graph: Graph) -> Label:
    label = graph.manifest.label
    if label is None:
        raise InputError(
            f"{graph.path} has no labels. Import it from vertices with a `label`, give them in a file as "
            "--labels, or pass --links to predict edges."
        )
    if label.task == "multiclass" and label.width < 2:
        raise InputError(f"The labels of {graph.path} are all of one class, so there is nothing to learn.")
    return label


class Targets:
    """What the training labels imply.

    Attributes:
        loss_weights: For `TargetLoss`.
        output_range: What the model needs to give values in the targets' own units.
        constant: The best output that is the same for every vertex.
        main_score: The score that chooses the best weights.
        wants_threshold: Whether to choose on validation where a yes begins.
    """

    def __init__(self, graph: Graph, class_weights: ClassWeights) -> None:
        self._graph, self.label = graph, label_of(graph)
        counts, sums = self._sums(lambda rows: rows)
        if not counts.any():
            raise InputError(f"No vertex in the `train` split of {graph.path} has a label.")
        means = sums / counts.clip(1)
        self.output_range: dict[str, Any] = {}
        self.wants_threshold = False
        if self.label.task == "regression":
            self._fit_regression(class_weights, counts, means)
            return
        self.loss_weights = self._class_weights(class_weights, counts, sums)
        shares = means.clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
        if self.label.task == "multilabel":
            self.constant, self.main_score = scipy.special.logit(shares), "roc_auc"
            self.wants_threshold = not class_weights
            return
        is_binary = self.label.width == 2
        is_uneven = sums.max() > _UNEVEN * (sums.min() if is_binary else np.median(sums[sums > 0]))
        self.constant = np.log(shares)
        self.main_score = "f1" if class_weights else "roc_auc" if is_binary else "loss" if is_uneven else "accuracy"
        self.wants_threshold = bool(is_binary and is_uneven and not class_weights)

    def _fit_regression(self, class_weights: ClassWeights, counts: np.ndarray, means: np.ndarray) -> None:
        if class_weights:
            raise InputError(f"The labels of {self._graph.path} are regression targets, which have no class weights.")
        variances = self._sums(lambda rows: (rows - means) ** 2)[1] / counts.clip(1)
        variances[variances == 0] = 1
        self.loss_weights = (1 / variances).tolist()
        self.output_range = {"output_scale": np.sqrt(variances).tolist(), "output_shift": means.tolist()}
        self.constant, self.main_score = means, "rmse"

    def _class_weights(self, class_weights: ClassWeights, counts: np.ndarray, positives: np.ndarray) -> list[float]:
        width = self.label.width
        if isinstance(class_weights, str) and class_weights == "balanced":
            is_multiclass = self.label.task == "multiclass"
            others = positives.sum() / np.count_nonzero(positives) if is_multiclass else counts - positives
            return (np.maximum(others, 1) / positives.clip(1)).tolist()
        try:
            given = class_weights.split(",") if isinstance(class_weights, str) else class_weights
            weights = np.ones(width) if given is None else np.array(given, np.float64)
        except ValueError:
            weights = np.empty(0)
        if weights.shape != (width,) or not np.all((weights >= 0) & np.isfinite(weights)):
            raise InputError(f"`class_weights` must be balanced, or {width} numbers from 0 up, but is {class_weights}.")
        return weights.tolist()

    def _sums(self, function: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """For each output: the training vertices that have a value, and the sum of a function of those values."""
        width = self.label.width
        counts, sums = np.zeros(width), np.zeros(width)
        for rows in _training_labels(self._graph):
            if self.label.task == "multiclass":
                counts += np.count_nonzero(rows >= 0)
                sums += np.bincount(rows[rows >= 0], minlength=width)
            else:
                counts += np.count_nonzero(~np.isnan(rows), axis=0)
                sums += np.nansum(function(rows.astype(np.float64)), axis=0)
        return counts, sums


def _training_labels(store: OpenStore) -> Iterator[np.ndarray]:
    if store.manifest.seeds:
        yield from store.seed_chunks("train", store.manifest.seeds.fields[LABEL].values)
        return
    for members in store.split_parts("train"):
        if len(members) and store.types_of(members[:1])[0] in store.schema.labelled_types():
            yield from (store.read_field(ids, LABEL) for ids in row_chunks(members))


def to_predictions(task: str, outputs: np.ndarray) -> np.ndarray:
    """Probabilities, or regression values."""
    if task == "multiclass":
        return scipy.special.softmax(outputs, axis=1)
    return scipy.special.expit(outputs) if task == "multilabel" else outputs


def class_names(label: dict[str, Any]) -> list[Any]:
    return list(label["classes"] or range(label["width"]))
