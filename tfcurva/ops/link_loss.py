"""The softmax of each pair's own target among its negatives, in one pass each way."""

from typing import Any

import tensorflow as tf

from tfcurva.ops.library import kernels
from tfcurva.ops.placement import has_float32_kernel

_LEFT_OUT_SCORE = -1e9


def product_scores(own: tf.Tensor, queries: tf.Tensor, negatives: tf.Tensor) -> tf.Tensor:
    """`own`, and then each query's product with each negative. `link_entropies` computes those for itself."""
    scores = tf.concat([own[:, None], tf.matmul(queries, negatives, transpose_b=True)], 1)
    if tf.is_symbolic_tensor(scores):
        scores.link_operands = (own, queries, negatives)
    return scores


def link_entropies(scores: tf.Tensor, labels: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row's cross-entropy of column 0, and its log-sum-exp. A score whose label is NaN takes no part."""
    if hasattr(scores, "link_operands") and has_float32_kernel(scores):
        log_sums = kernels.tfcurva_link_log_sums(*scores.link_operands, tf.zeros([0]) if labels is None else labels)[0]
        return log_sums - scores.link_operands[0], log_sums
    labels = tf.zeros_like(scores) if labels is None else labels
    scores = tf.reshape(scores, tf.shape(labels))  # A replica's empty batch has no negatives either.
    if has_float32_kernel(scores):
        return kernels.tfcurva_link_entropies(scores, labels)
    log_sums = tf.reduce_logsumexp(tf.where(tf.math.is_nan(labels), _LEFT_OUT_SCORE, scores), 1)
    return log_sums - tf.reduce_sum(scores[:, :1], 1), log_sums


@tf.RegisterGradient("TfcurvaLinkEntropies")
def _gradient(op: tf.Operation, *upstream: Any) -> list[tf.Tensor | None]:
    given = [tf.zeros_like(op.outputs[1]) if gradient is None else gradient for gradient in upstream]
    return [kernels.tfcurva_link_entropies_gradient(*op.inputs, op.outputs[1], *given), None]


@tf.RegisterGradient("TfcurvaLinkLogSums")
def _gradient_of_products(op: tf.Operation, upstream: tf.Tensor, *_: Any) -> list[tf.Tensor | None]:
    (own, queries, negatives, _), (log_sums, shares, expected) = op.inputs, op.outputs
    of_negatives = kernels.tfcurva_sum_by_link_shares(shares, tf.transpose(upstream[:, None] * queries), negatives)
    return [upstream * tf.exp(own - log_sums), upstream[:, None] * expected, of_negatives, None]
