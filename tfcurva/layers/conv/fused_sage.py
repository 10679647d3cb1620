"""A `SAGEConv` that averages, in few passes over its rows. It gives what the layer's `call` does.

Everything before the activation is linear, so the inputs' scaling, the bias and a residual all go into one kernel. One
op then takes the product, the relu and the next layer's dropout. Its gradient comes straight from that layer's means.

The scaling stays out of the kernel where the product would round raw numbers: a GPU's TensorFloat-32 keeps 10 bits of
each factor, and float32 itself loses the gradient of a column that lies far from zero.
"""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfcurva.batching.blocks import Block
from tfcurva.layers.conv.base import Convolution, drawn_counts, ends_in_relu
from tfcurva.layers.conv.sage import SAGEConv
from tfcurva.ops.dense import Pooling, dense_relu
from tfcurva.ops.placement import must_lower

_NO_KEY = (0, 0)
_MOST_FOLDED_SHIFT = 1024  # In a column's spreads. Such a shift takes 10 of a product's 24 bits.


class Scaling(NamedTuple):
    """Says that rows stand for `rows * scale + shift`. Both are constants."""

    scale: tf.Tensor
    shift: tf.Tensor


class Pooled(NamedTuple):
    """For each of `T` targets: its own row, the mean of its neighbours' rows, and `(T, 1)`, how many those are."""

    own: tf.Tensor
    means: tf.Tensor
    counts: tf.Tensor


def can_fuse(layer: Convolution) -> bool:
    """Not a subclass, which may compute something else, nor a residual that needs the rows from before dropout."""
    if type(layer) is not SAGEConv or layer.aggregator not in ("mean", "gcn") or layer.edge_kernel is not None:
        return False
    return layer.compute_dtype == "float32" and not (layer.residual and layer.dropout.rate)


def pool(layer: Convolution, block: Block, rows: tf.Tensor, training: bool) -> Pooled:
    return _pooled(block, _pooling(block)(layer.dropout(rows, training=training)))


def convolve(layer: Any, pooled: Pooled, scaling: Scaling | None, training: bool) -> tf.Tensor:
    parts, kernel = _as_one_product(layer, pooled, scaling)
    if ends_in_relu(layer):
        return dense_relu(parts, kernel, 0.0, _NO_KEY, None, training)
    kernels = tf.split(kernel, [part.shape[1] for part in parts])
    return layer.activate(tf.add_n([tf.matmul(*pair) for pair in zip(parts, kernels, strict=True)]))


def convolve_and_pool(
    layer: Any, pooled: Pooled, scaling: Scaling | None, following: Convolution, block: Block, training: bool
) -> Pooled:
    """`convolve`, and then `pool` for the following layer."""
    if not ends_in_relu(layer):
        return pool(following, block, convolve(layer, pooled, scaling, training), training)
    rate = following.dropout.rate if training else 0.0
    key = following.dropout.seed_generator.next() if rate else _NO_KEY
    return _pooled(block, dense_relu(*_as_one_product(layer, pooled, scaling), rate, key, _pooling(block), training))


def _pooling(block: Block) -> Pooling:
    """Pools each target's own row as a segment of one, and then its neighbours, so that the rows get one gradient."""
    num_targets = tf.size(block.offsets) - 1
    targets = tf.range(num_targets)
    indices = tf.concat([targets, tf.cast(block.neighbors, tf.int32)], 0)
    offsets = tf.concat([targets, num_targets + tf.cast(block.offsets, tf.int32)], 0)
    weights = None if block.shares is None else tf.concat([tf.ones([num_targets]), block.shares], 0)
    return Pooling(indices, offsets, weights)


def _pooled(block: Block, segments: tf.Tensor) -> Pooled:
    own, means = tf.split(segments, 2)
    return Pooled(own, means, drawn_counts(block, segments.dtype))


def _scaled(pooled: Pooled, scaling: Scaling) -> Pooled:
    means = pooled.means * scaling.scale + tf.minimum(pooled.counts, 1) * scaling.shift
    return Pooled(pooled.own * scaling.scale + scaling.shift, means, pooled.counts)


def _as_one_product(layer: Any, pooled: Pooled, scaling: Scaling | None) -> tuple[list[tf.Tensor], tf.Tensor]:
    """Matrices side by side, and the kernel that takes them to the layer's result before its activation."""
    if scaling is not None and (must_lower() or np.abs(tf.get_static_value(scaling.shift)).max() > _MOST_FOLDED_SHIFT):
        pooled, scaling = _scaled(pooled, scaling), None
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
