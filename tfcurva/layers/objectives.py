"""The losses and the metric of `train`'s models."""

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

    def call(self, y_true: tf.Tensor | None, y_pred: tf.Tensor) -> tf.Tensor:
        entropies, log_sums = link_entropies(y_pred, y_true)
        return entropies + _LEVEL_PENALTY * tf.square(log_sums - tf.reduce_mean(log_sums))
