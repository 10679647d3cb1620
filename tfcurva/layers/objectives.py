"""Losses and metrics by name, and those that Keras lacks."""

from typing import Any

import keras
import tensorflow as tf

from tfcurva.ops.link_loss import link_entropies

_register = keras.saving.register_keras_serializable(package="tfcurva")
_LEVEL_PENALTY = 0.1


@_register
class LabelledAccuracy(keras.metrics.CategoricalAccuracy):
    """Accuracy over the vertices that have a label. An unlabelled one's row is all zeros, which is not class 0."""

    def __init__(self, name: str = "accuracy", dtype: str | None = None) -> None:
        super().__init__(name, dtype)

    def update_state(self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None) -> None:
        labelled = tf.cast(tf.reduce_max(y_true, axis=-1) > 0, self.dtype)
        super().update_state(y_true, y_pred, labelled if sample_weight is None else labelled * sample_weight)


@_register
class TargetLoss(keras.losses.Loss):
    """The loss of `train`, which passes over unlabelled vertices and missing targets.

    Args:
        task: `multiclass` is softmax cross-entropy, `multilabel` a sigmoid for each label, `regression` squared error.
        weights: Of each class, of each label's positives, or of each target's error.
        label_smoothing: For `multiclass`.
    """

    def __init__(self, task: str, weights: list[float], label_smoothing: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.task, self.weights, self.label_smoothing = task, list(weights), label_smoothing

    def get_config(self) -> dict[str, Any]:
        own = {"task": self.task, "weights": self.weights, "label_smoothing": self.label_smoothing}
        return {**super().get_config(), **own}

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        weights = tf.constant(self.weights, y_pred.dtype)
        if self.task == "multiclass":
            smooth = y_true * (1 - self.label_smoothing) + self.label_smoothing / len(self.weights)
            return -tf.reduce_sum(y_true * weights, -1) * tf.reduce_sum(smooth * tf.nn.log_softmax(y_pred), -1)
        missing = tf.math.is_nan(y_true)
        y_true = tf.where(missing, 0.0, y_true)
        if self.task == "multilabel":
            losses = tf.nn.weighted_cross_entropy_with_logits(y_true, y_pred, weights)
        else:
            losses = weights * tf.square(y_true - y_pred)
        return tf.reduce_mean(tf.where(missing, 0.0, losses), -1)


@_register
class LinkLoss(keras.losses.Loss):
    """Softmax cross-entropy of each pair's own target among its negatives. A negative labelled NaN takes no part.

    A softmax leaves each source's level of scores free, so a small penalty holds the levels together. Without it, the
    scores of different sources could not be compared.
    """

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        y_pred = tf.reshape(y_pred, tf.shape(y_true))  # A replica's empty batch has no negatives either.
        entropies, log_sums = link_entropies(y_pred, y_true)
        return entropies + _LEVEL_PENALTY * tf.square(log_sums - tf.reduce_mean(log_sums))


@_register
class F1Score(keras.metrics.Metric):
    """Micro F1 of `(labels, logits)` over the whole pass. A logit above 0 is a positive."""

    def __init__(self, name: str = "f1_score", dtype: str | None = None) -> None:
        super().__init__(name=name, dtype=dtype)
        self.agreed = self.add_variable((), "zeros", "float64", name="agreed")
        self.positives = self.add_variable((), "zeros", "float64", name="positives")

    def update_state(self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None) -> None:
        actual, predicted = (tf.cast(tf.convert_to_tensor(y) > 0, tf.float64) for y in (y_true, y_pred))
        weights = 1 if sample_weight is None else tf.cast(sample_weight, tf.float64)
        self.agreed.assign_add(tf.reduce_sum(weights * tf.reduce_sum(2 * actual * predicted, axis=-1)))
        self.positives.assign_add(tf.reduce_sum(weights * tf.reduce_sum(actual + predicted, axis=-1)))

    def result(self) -> tf.Tensor:
        return tf.cast(tf.math.divide_no_nan(self.agreed, self.positives), self.dtype)


@_register
def neg_cross_entropy(logits: tf.Tensor, negative_logits: tf.Tensor) -> tf.Tensor:
    """The mean over rows of `softplus(-positive) + sum softplus(negatives)`, of `[..., 1]` and `[..., K]`."""
    return tf.reduce_mean(tf.reduce_sum(tf.nn.softplus(tf.concat([-logits, negative_logits], -1)), -1))


@_register
class NegCrossentropy(keras.losses.Loss):
    def call(self, logits: tf.Tensor, negative_logits: tf.Tensor) -> tf.Tensor:
        return neg_cross_entropy(logits, negative_logits)[None]


@_register
class Mrr(keras.metrics.Mean):
    """The mean of 1 / rank of the positive logit among itself and its negatives. A tie counts against it."""

    def __init__(self, name: str = "mrr", dtype: str | None = None) -> None:
        super().__init__(name, dtype)

    def update_state(self, logits: tf.Tensor, negative_logits: tf.Tensor, sample_weight: Any = None) -> None:
        beaten_by = ~(tf.convert_to_tensor(negative_logits) < logits)
        super().update_state(1 / (1 + tf.reduce_sum(tf.cast(beaten_by, self.dtype), -1)), sample_weight)


_LOSSES = {"nce": neg_cross_entropy, "neg_cross_entropy": neg_cross_entropy}
_METRICS = {"f1_score": F1Score, "F1Score": F1Score, "mrr": Mrr, "Mrr": Mrr}


def get_loss(name: Any) -> Any:
    """Resolves a Keras name, config dict or object. Keras's cross-entropy names expect probabilities, not logits.

    `nce` and `neg_cross_entropy`, or the classes `NCE` and `NegCrossentropy`, take positive and negative logits.
    """
    if isinstance(name, str) and name in (*_LOSSES, "NCE", "NegCrossentropy"):
        return _LOSSES.get(name) or NegCrossentropy()
    return keras.losses.get(name)


def get_metric(name: Any) -> Any:
    """Resolves a Keras name, config dict or object, or `mrr`. `f1_score` is the micro F1 of logits, not Keras's own."""
    return _METRICS[name]() if isinstance(name, str) and name in _METRICS else keras.metrics.get(name)
