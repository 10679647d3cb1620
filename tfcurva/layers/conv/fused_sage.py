"""A `SAGEConv` that averages, in few passes over its rows. It gives what the layer's `call` does.

Everything before the activation is linear, so the inputs' scaling, the bias and a residual all go into one kernel. One
op then takes the product, the relu and the next layer's dropout.
"""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfcurva.batching.blocks import Block
from tfcurva.layers.conv.base import Convolution, drawn_counts
from tfcurva.layers.conv.sage import SAGEConv
from tfcurva.layers.dropout import Dropout
from tfcurva.ops.dense import dense_relu
from tfcurva.ops.scatter.reductions import gather_reduce


class Scaling(NamedTuple):
    """Says that rows stand for `rows * scale + shift`."""

    scale: tf.Tensor
    shift: tf.Tensor


class Pooled(NamedTuple):
    """For each of `T` targets: its own row, the mean of its neighbours' rows, and `(T, 1)`, how many those are."""

    own: tf.Tensor
    means: tf.Tensor
    counts: tf.Tensor


def can_fuse(layer: Convolution) -> bool:
    """A subclass may compute something else. A residual takes the rows from before dropout, which are not at hand."""
    if type(layer) is not SAGEConv or layer.aggregator not in ("mean", "gcn") or layer.edge_kernel is not None:
        return False
    return layer.compute_dtype == "float32" and not (layer.residual and layer.dropout.rate)


def pool(block: Block, rows: tf.Tensor) -> Pooled:
    """Each own row is a segment too, so the gradient reaches `rows` in one pass."""
    num_targets = tf.size(block.offsets) - 1
    targets = tf.range(num_targets)
    indices = tf.concat([targets, tf.cast(block.neighbors, tf.int32)], 0)
    offsets = tf.concat([targets, num_targets + tf.cast(block.offsets, tf.int32)], 0)
    if block.shares is None:
        both = gather_reduce(rows, indices, offsets=offsets, reduce="mean")
    else:
        both = gather_reduce(
            rows, indices, offsets=offsets, weights=tf.concat([tf.ones([num_targets]), block.shares], 0)
        )
    own, means = tf.split(both, 2)
    return Pooled(own, means, drawn_counts(block, rows.dtype))


def convolve(layer: Any, pooled: Pooled, scaling: Scaling | None, then: Dropout | None) -> tf.Tensor:
    """The layer's result, from rows that have had its dropout. The dropout `then` is applied to it."""
    parts, kernel = _as_one_product(layer, pooled, scaling)
    if layer.activation is keras.activations.relu and layer.normalization is None:
        if then is None or then.rate == 0:
            return dense_relu(parts, kernel)
        return dense_relu(parts, kernel, then.rate, then.seed_generator.next())
    kernels = tf.split(kernel, [part.shape[1] for part in parts])
    outputs = layer.activate(tf.add_n([tf.matmul(*pair) for pair in zip(parts, kernels, strict=True)]))
    return outputs if then is None else then(outputs, training=True)


def _as_one_product(layer: Any, pooled: Pooled, scaling: Scaling | None) -> tuple[list[tf.Tensor], tf.Tensor]:
    """Matrices side by side, and the kernel that takes them to the layer's result before its activation."""
    ones, kernel = tf.ones_like(pooled.counts), tf.convert_to_tensor(layer.kernel)
    # A term's rows, its weights, and which targets have it. Without neighbours, a mean is zeros that no shift moves.
    if layer.aggregator == "gcn":
        terms = [((pooled.own + pooled.counts * pooled.means) / (pooled.counts + 1), kernel, None)]
    else:
        own, others = tf.split(kernel, 2)
        terms = [(pooled.own, own, None), (pooled.means, others, tf.minimum(pooled.counts, 1))]
    if layer.residual:
        skip = tf.eye(layer.units) if layer.residual_kernel is None else tf.convert_to_tensor(layer.residual_kernel)
        terms.append((pooled.own, skip, None))

    parts, kernels, bias = [], [], tf.convert_to_tensor(layer.bias)[None]
    for rows, weights, is_present in terms:
        parts.append(rows)
        kernels.append(weights if scaling is None else scaling.scale[:, None] * weights)
        if scaling is not None and is_present is None:
            bias += scaling.shift[None] @ weights
        elif scaling is not None:
            parts.append(is_present)
            kernels.append(scaling.shift[None] @ weights)
    # As the weights of a column of ones, the bias needs no pass of its own, forward or back.
    return [*parts, ones], tf.concat([*kernels, bias], 0)
