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
from tfcurva.layers.conv.base import Convolution, ends_in_relu, pooling_of
from tfcurva.layers.conv.sage import SAGEConv
from tfcurva.layers.conv.sage_maths import Pooled, own_and_means, product
from tfcurva.ops.placement import must_lower

_MOST_FOLDED_SHIFT = 1024  # In a column's spreads. Such a shift takes 10 of a product's 24 bits.


class Scaling(NamedTuple):
    """Says that rows stand for `rows * scale + shift`. Both are constants."""

    scale: tf.Tensor
    shift: tf.Tensor


def can_fuse(layer: Convolution) -> bool:
    """Not a subclass, which may compute something else, nor a residual that needs the rows from before dropout."""
    if type(layer) is not SAGEConv or layer.aggregator not in ("mean", "gcn") or layer.edge_kernel is not None:
        return False
    return layer.compute_dtype == "float32" and not (layer.residual and layer.dropout.rate)


def pool(layer: Convolution, block: Block, rows: tf.Tensor, training: bool) -> Pooled:
    targets = tf.range(tf.size(block.offsets) - 1)
    return own_and_means(rows, targets, pooling_of(block), layer.dropout.draw(training))


def convolve(layer: Any, pooled: Pooled, scaling: Scaling | None, training: bool) -> tf.Tensor:
    rows = product(*_as_one_product(layer, pooled, scaling), ends_in_relu(layer), training)
    return rows if ends_in_relu(layer) else layer.activate(rows)


def _scaled(pooled: Pooled, scaling: Scaling) -> Pooled:
    means = pooled.others * scaling.scale + tf.minimum(pooled.counts, 1) * scaling.shift
    return Pooled(pooled.own * scaling.scale + scaling.shift, means, pooled.counts)


def _as_one_product(layer: Any, pooled: Pooled, scaling: Scaling | None) -> tuple[list[tf.Tensor], tf.Tensor]:
    """Matrices side by side, and the kernel that takes them to the layer's result before its activation."""
    if scaling is not None and (must_lower() or np.abs(tf.get_static_value(scaling.shift)).max() > _MOST_FOLDED_SHIFT):
        pooled, scaling = _scaled(pooled, scaling), None
    kernel = tf.convert_to_tensor(layer.kernel)
    # A term's rows, its weights, and which targets have it. Without neighbours, a mean is zeros that no shift moves.
    if layer.aggregator == "gcn":
        terms = [(pooled.mean_of_all(), kernel, None)]
    else:
        own, others = tf.split(kernel, 2)
        terms = [(pooled.own, own, None), (pooled.others, others, tf.minimum(pooled.counts, 1))]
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
    return parts, tf.concat([*kernels, bias], 0)
