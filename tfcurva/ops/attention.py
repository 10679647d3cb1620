"""Multi-head attention over a CSR. The kernels give an edge a number for each head, but never a row.

`T` is the targets, `U` the sources, `E` the edges, `H` the heads and `D` the width. Edges past the last offset are
padding. Where the kernels cannot run, TensorFlow's own ops do the same with a row for each edge.
"""

from typing import Any

import tensorflow as tf

from tfcurva.ops.library import kernels
from tfcurva.ops.placement import has_float32_kernel


def edge_targets(offsets: tf.Tensor, num_edges: tf.Tensor) -> tf.Tensor:
    """`[E]`: each edge's target, which is `T` for padding."""
    ends = offsets[1:]
    lists_ending_here = tf.math.unsorted_segment_sum(tf.ones_like(ends), ends, num_edges + 1)
    return tf.cumsum(lists_ending_here)[:-1]


def edge_softmax(offsets: tf.Tensor, neighbors: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
    """`[E, H]`: the softmax of each target's `scores [E, H]`."""
    if has_float32_kernel(scores):
        return tf.ensure_shape(kernels.tfcurva_edge_softmax(offsets, neighbors, scores), scores.shape)
    targets, groups = edge_targets(offsets, tf.size(neighbors)), tf.size(offsets)
    largest = tf.stop_gradient(tf.math.unsorted_segment_max(scores, targets, groups))
    powers = tf.exp(scores - tf.gather(largest, targets))
    return powers / tf.gather(tf.math.unsorted_segment_sum(powers, targets, groups), targets)


def pool_heads(offsets: tf.Tensor, neighbors: tf.Tensor, rows: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """`[H, T, D]`: the sums of `rows [U, H, D]`, or of `[U, 1, D]` for all heads, by `weights [E, H]`."""
    shape = [weights.shape[1], None, rows.shape[2]]
    if has_float32_kernel(rows):
        return tf.ensure_shape(kernels.tfcurva_pool_heads(offsets, neighbors, rows, weights), shape)
    messages = tf.gather(rows, neighbors) * weights[..., None]
    sums = tf.math.unsorted_segment_sum(messages, edge_targets(offsets, tf.size(neighbors)), tf.size(offsets))
    return tf.ensure_shape(tf.transpose(sums[:-1], [1, 0, 2]), shape)


def pair_scores(
    offsets: tf.Tensor, neighbors: tf.Tensor, sources: tf.Tensor, targets: tf.Tensor, attention: tf.Tensor, slope: float
) -> tf.Tensor:
    """`[E, H]`: `attention [H, D]` times `leaky_relu(sources [U, H, D] + targets [T, H, D])` at each edge's ends."""
    if has_float32_kernel(sources):
        scores = kernels.tfcurva_pair_scores(offsets, neighbors, sources, targets, attention, slope)
        return tf.ensure_shape(scores, [None, attention.shape[0]])
    own = tf.gather(tf.pad(targets, [[0, 1], [0, 0], [0, 0]]), edge_targets(offsets, tf.size(neighbors)))
    return tf.reduce_sum(attention * tf.nn.leaky_relu(tf.gather(sources, neighbors) + own, slope), -1)


def _shaped_like(gradients: Any, inputs: Any) -> list[tf.Tensor | None]:
    """The offsets and the neighbours have no gradient."""
    shaped = [tf.ensure_shape(gradient, one.shape) for gradient, one in zip(gradients, inputs, strict=True)]
    return [None, None, *shaped]


@tf.RegisterGradient("TfcurvaEdgeSoftmax")
def _softmax_gradient(op: tf.Operation, upstream: Any) -> list[tf.Tensor | None]:
    offsets, neighbors, scores = op.inputs
    upstream = tf.convert_to_tensor(upstream)
    return _shaped_like([kernels.tfcurva_edge_softmax_gradient(offsets, neighbors, op.outputs[0], upstream)], [scores])


@tf.RegisterGradient("TfcurvaPoolHeads")
def _pool_gradient(op: tf.Operation, upstream: Any) -> list[tf.Tensor | None]:
    offsets, neighbors, rows, weights = op.inputs
    upstream = tf.convert_to_tensor(upstream)
    to_rows = kernels.tfcurva_pool_heads_gradient_to_rows(offsets, neighbors, rows, weights, upstream)
    to_weights = kernels.tfcurva_pool_heads_gradient_to_weights(offsets, neighbors, rows, upstream)
    return _shaped_like([to_rows, to_weights], [rows, weights])


@tf.RegisterGradient("TfcurvaPairScores")
def _pair_gradient(op: tf.Operation, upstream: Any) -> list[tf.Tensor | None]:
    to_sources, to_targets, by_target = kernels.tfcurva_pair_scores_gradient(*op.inputs, tf.convert_to_tensor(upstream))
    return [*_shaped_like([to_sources, to_targets, tf.reduce_sum(by_target, 0)], op.inputs[2:5]), None]
