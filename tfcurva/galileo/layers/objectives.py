"""Galileo's losses and metrics, and the names by which a model asks for one."""

from typing import Any

import keras
import tensorflow as tf

_register = keras.saving.register_keras_serializable(package="tfcurva")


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


def softmax_cross_entropy(logits: tf.Tensor, negative_logits: tf.Tensor) -> tf.Tensor:
    """The mean over rows of `-log softmax(positive, negatives)[0]`, of `[..., 1]` and `[..., K]`."""
    return -tf.reduce_mean(tf.nn.log_softmax(tf.concat([logits, negative_logits], -1))[..., 0])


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
