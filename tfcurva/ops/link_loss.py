"""The softmax of each pair's own target among its negatives, in one pass each way."""

from typing import Any

import tensorflow as tf

from tfcurva.ops.library import kernels
from tfcurva.ops.placement import has_float32_kernel

_LEFT_OUT_SCORE = -1e9


def link_entropies(scores: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row's cross-entropy of column 0, and its log-sum-exp. A score whose label is NaN takes no part."""
    if has_float32_kernel(scores):
        return kernels.tfcurva_link_entropies(scores, labels)
    log_sums = tf.reduce_logsumexp(tf.where(tf.math.is_nan(labels), _LEFT_OUT_SCORE, scores), 1)
    return log_sums - tf.reduce_sum(scores[:, :1], 1), log_sums


@tf.RegisterGradient("TfcurvaLinkEntropies")
def _gradient(op: tf.Operation, *upstream: Any) -> list[tf.Tensor | None]:
    given = [tf.zeros_like(op.outputs[1]) if gradient is None else gradient for gradient in upstream]
    return [kernels.tfcurva_link_entropies_gradient(*op.inputs, op.outputs[1], *given), None]
