"""`Target`: the kind of answer that a model gives, and what that means for its loss, its scores and its files."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import scipy.special

from tfcurva.errors import InputError
from tfcurva.evaluation import mixtures, tallies
from tfcurva.evaluation.comparison import Comparison
from tfcurva.inference.files import list_column
from tfcurva.prepare.spool import row_chunks
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import LABEL, LINKS, Label

ClassWeights = str | Sequence[float] | None
_UNEVEN = 3  # Classes are uneven if the largest has this many times the vertices of the median one, or of the other.
_LEAST_SHARE = 1e-6
_MOST_SMOOTHING, _SMOOTHED_LABELS = 0.2, 200  # Smoothing is a prior, so it fades as labels become plentiful.


@dataclass(frozen=True)
class Target:
    """What the training labels imply. A run records it. This base is for rows that are not scored.

    Attributes:
        width, classes: The number of outputs, and their names if they have any.
        main_score: The score that chooses the best epoch.
        loss_weights: Those of each class, of each label's positives, or of each target's error.
        constant: The best output that is the same for every subject.
        wants_threshold: Whether `valid` is to decide where a yes begins.
        threshold: The logit above which the finished model says yes.
    """

    kind: ClassVar[str] = "rows"

    width: int = 1
    classes: list[str] | None = None
    main_score: str = "loss"
    loss_weights: list[float] | None = None
    smoothing: float = 0.0
    constant: list[float] = field(default_factory=list)
    wants_threshold: bool = False
    threshold: float = 0.0

    @staticmethod
    def from_config(config: Mapping[str, Any]) -> "Target":
        return _KINDS[config["kind"]](**{name: value for name, value in config.items() if name != "kind"})

    def to_config(self) -> dict[str, Any]:
        return {"kind": self.kind, **dataclasses.asdict(self)}

    def with_threshold(self, threshold: float) -> "Target":
        return dataclasses.replace(self, threshold=threshold)

    @property
    def label(self) -> Label:
        return Label(self.kind, self.width, self.classes)

    @property
    def class_names(self) -> list[Any]:
        return list(self.classes or range(self.width))

    @property
    def num_losses(self) -> int:
        """How many a subject's loss is the mean of."""
        return self.width

    @property
    def output_range(self) -> dict[str, Any]:
        """What the model needs to give values in the labels' own units, and to start from the `constant`."""
        return {}

    def loss(self) -> Any:
        from tfcurva.layers.objectives import TargetLoss

        return TargetLoss(self.kind, self.loss_weights or [1.0] * self.width, self.smoothing)

    def unsmoothed_loss(self) -> Any:
        """For judging a model. Smoothing would count a calibrated one's certainty against it."""
        return dataclasses.replace(self, smoothing=0.0).loss()

    def metrics(self) -> list[Any] | None:
        """The Keras metrics that training shows beside its loss."""
        return None

    def tally(self) -> tallies.Tally:
        return tallies.Tally()

    def row_losses(self, labels: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Without smoothing."""
        return np.asarray(self.unsmoothed_loss().call(labels, outputs), np.float64)

    def calibration(self, labels: np.ndarray, outputs: np.ndarray) -> mixtures.Calibration:
        """What makes its probabilities true to these labels. Class weights tilt them on purpose, and then they stay."""
        if self.kind not in (Classes.kind, Flags.kind) or set(self.loss_weights or [1]) != {1}:
            return 1.0, np.zeros(self.width)
        return mixtures.calibration(labels, outputs, are_classes=self.kind == Classes.kind)

    def comparison(self, labels: np.ndarray, vertices: np.ndarray) -> Comparison:
        """Of models' outputs for these labels, by the score that a verdict is about."""
        return Comparison("f1" if self.main_score == "loss" else self.main_score, labels, vertices)

    def expected(self, sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The outputs for subjects that had so many labels with these sums. The `constant` stands in for none."""
        raise NotImplementedError

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        """Probabilities, values or scores, from a model's outputs."""
        return outputs

    def explained(self, outputs: np.ndarray) -> np.ndarray:
        """The one number of each row that reasons are about. The first row says which, if there are several."""
        predictions = self.predictions(outputs).reshape(len(outputs), -1)
        return predictions[:, self.explained_place(predictions[0])]

    def explained_place(self, prediction: np.ndarray) -> int:
        return 0

    def columns(self, predictions: np.ndarray) -> dict[str, pa.Array]:
        return list_column("prediction", predictions)

    def description(self) -> dict[str, Any]:
        """What the columns of predictions stand for."""
        return {}


class Classes(Target):
    """One of several classes."""

    kind = "multiclass"

    @classmethod
    def fit(cls, view: Graph, label: Label, class_weights: ClassWeights) -> Target:
        sizes = np.zeros(label.width)
        for rows in _training_labels(view):
            sizes += np.bincount(rows[rows >= 0], minlength=label.width)
        _check_any(view, sizes)
        is_binary = label.width == 2
        is_uneven = sizes.max() > _UNEVEN * (sizes.min() if is_binary else np.median(sizes[sizes > 0]))
        return cls(
            label.width,
            label.classes,
            main_score="f1" if class_weights else "roc_auc" if is_binary else "loss" if is_uneven else "accuracy",
            loss_weights=_class_weights(class_weights, sizes, sizes.sum() / np.count_nonzero(sizes)),
            smoothing=min(_SMOOTHED_LABELS / view.splits["train"], _MOST_SMOOTHING),
            constant=np.log((sizes / sizes.sum()).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)).tolist(),
            wants_threshold=bool(is_binary and is_uneven and not class_weights),
        )

    @property
    def num_losses(self) -> int:
        return 1

    def metrics(self) -> list[Any]:
        from tfcurva.layers.objectives import LabelledAccuracy

        return [LabelledAccuracy()]

    def tally(self) -> tallies.Tally:
        return tallies.Decisions(1, is_binary=True) if self.width == 2 else tallies.Classes(self.width)

    def expected(self, sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.log((sums + np.exp(self.constant)) / (counts + 1))

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return scipy.special.softmax(outputs, axis=1)

    def explained_place(self, prediction: np.ndarray) -> int:
        return 1 if self.width == 2 else int(prediction.argmax())

    def columns(self, predictions: np.ndarray) -> dict[str, pa.Array]:
        says_yes = predictions[:, 1] > scipy.special.expit(self.threshold)
        guesses = says_yes.astype(np.int64) if self.width == 2 else predictions.argmax(axis=1)
        plain = {"probability": pa.array(predictions[:, 1])} if self.width == 2 else {}
        return {"class": pa.array(self.class_names).take(guesses), **super().columns(predictions), **plain}

    def description(self) -> dict[str, Any]:
        threshold = {"threshold": float(scipy.special.expit(self.threshold))} if self.width == 2 else {}
        return {"classes": self.class_names, **threshold}


class Flags(Target):
    """A yes or a no for each of several labels."""

    kind = "multilabel"

    @classmethod
    def fit(cls, view: Graph, label: Label, class_weights: ClassWeights) -> Target:
        counts, positives = _moments(view, label.width)
        shares = (positives / counts.clip(1)).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
        return cls(
            label.width,
            label.classes,
            main_score="roc_auc",
            loss_weights=_class_weights(class_weights, positives, counts - positives),
            constant=scipy.special.logit(shares).tolist(),
            wants_threshold=not class_weights,
        )

    @property
    def output_range(self) -> dict[str, Any]:
        return {"output_shift": self.constant}

    def tally(self) -> tallies.Tally:
        return tallies.Decisions(self.width, is_binary=False)

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return scipy.special.expit(outputs)

    def explained_place(self, prediction: np.ndarray) -> int:
        return int(prediction.argmax())

    def columns(self, predictions: np.ndarray) -> dict[str, pa.Array]:
        says_yes = predictions > scipy.special.expit(self.threshold)
        offsets = np.r_[0, np.cumsum(says_yes.sum(axis=1))].astype(np.int32)
        names = pa.array(self.class_names).take(np.nonzero(says_yes)[1])
        return {"classes": pa.ListArray.from_arrays(offsets, names), **super().columns(predictions)}

    def description(self) -> dict[str, Any]:
        return {"classes": self.class_names, "threshold": float(scipy.special.expit(self.threshold))}


class Numbers(Target):
    """Regression targets. Each weighs by the inverse of its variance."""

    kind = "regression"

    @classmethod
    def fit(cls, view: Graph, label: Label, class_weights: ClassWeights) -> Target:
        if class_weights:
            raise InputError(f"The labels of {view.path} are regression targets, which have no class weights.")
        counts, sums = _moments(view, label.width)
        means = sums / counts.clip(1)
        variances = _moments(view, label.width, means, power=2)[1] / counts.clip(1)
        weights = 1 / np.where(variances == 0, 1, variances)
        return cls(label.width, label.classes, "rmse", loss_weights=weights.tolist(), constant=means.tolist())

    @property
    def output_range(self) -> dict[str, Any]:
        return {"output_scale": [weight**-0.5 for weight in self.loss_weights or ()], "output_shift": self.constant}

    def tally(self) -> tallies.Tally:
        return tallies.Errors()

    def expected(self, sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.where(counts > 0, sums / counts.clip(1), self.constant)


class Ranks(Target):
    """A score for each link, which ranks it among others."""

    kind = LINKS

    def loss(self) -> Any:
        from tfcurva.layers.objectives import LinkLoss

        return LinkLoss()

    def tally(self) -> tallies.Tally:
        return tallies.SampledRanks()

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 0]

    def columns(self, predictions: np.ndarray) -> dict[str, pa.Array]:
        return {"score": pa.array(predictions)}


_KINDS: dict[str, Any] = {kind.kind: kind for kind in (Classes, Flags, Numbers, Ranks)}


def label_of(graph: Graph) -> Label:
    label = graph.manifest.label
    if label is None:
        raise InputError(
            f"{graph.path} has no labels. Import it from vertices with a `label`, give them in a file as "
            "--labels, or pass --links to predict edges."
        )
    if label.task == Classes.kind and label.width < 2:
        raise InputError(f"The labels of {graph.path} are all of one class, so there is nothing to learn.")
    return label


def fit_target(view: Graph, class_weights: ClassWeights) -> Target:
    """From the labels of the view's `train` split."""
    label = label_of(view)
    return _KINDS[label.task].fit(view, label, class_weights)


def _class_weights(given: ClassWeights, sizes: np.ndarray, balanced_size: Any) -> list[float]:
    if isinstance(given, str) and given == "balanced":
        return (np.maximum(balanced_size, 1) / sizes.clip(1)).tolist()
    try:
        listed = given.split(",") if isinstance(given, str) else given
        weights = np.ones(len(sizes)) if listed is None else np.array(listed, np.float64)
    except ValueError:
        weights = np.empty(0)
    if weights.shape != sizes.shape or not np.all((weights >= 0) & np.isfinite(weights)):
        raise InputError(f"`class_weights` must be balanced, or {len(sizes)} numbers from 0 up, but is {given}.")
    return weights.tolist()


def _moments(view: Graph, width: int, centres: Any = 0.0, power: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """For each output: how many training labels it has, and the sum of that power of their distance from a centre."""
    counts, sums = np.zeros(width), np.zeros(width)
    for rows in _training_labels(view):
        counts += np.count_nonzero(~np.isnan(rows), axis=0)
        sums += np.nansum((rows.astype(np.float64) - centres) ** power, axis=0)
    _check_any(view, counts)
    return counts, sums


def _check_any(view: Graph, counts: np.ndarray) -> None:
    if not np.any(counts):
        raise InputError(f"No vertex in the `train` split of {view.path} has a label.")


def _training_labels(view: Graph) -> Iterator[np.ndarray]:
    if view.manifest.seeds:
        yield from view.seed_chunks("train", view.manifest.seeds.fields[LABEL].values)
        return
    for members in view.split_parts("train"):
        if len(members) and view.types_of(members[:1])[0] in view.schema.labelled_types():
            yield from (view.read_field(ids, LABEL) for ids in row_chunks(members))
