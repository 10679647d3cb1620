"""GraphSAGE on the fused ops, for both `SAGEConv` and Galileo's layers. A kernel's last row is its bias."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import tensorflow as tf

from tfcurva.ops.deferred import Drop, dropped, relu_product
from tfcurva.ops.dense_relu import dense_relu, largest_of_dense_relu
from tfcurva.ops.pooling import Pooling


class Pooled(NamedTuple):
    """For each of `T` targets: its own row, the pool of its neighbours' rows, and `(T, 1)`, how many those are."""

    own: tf.Tensor
    others: tf.Tensor
    counts: tf.Tensor

    def mean_of_all(self) -> tf.Tensor:
        """Of the target and its neighbours together, where `others` is their mean."""
        share = 1 / (self.counts + 1)
        return share * self.own + (self.counts * share) * self.others


def own_and_means(rows: tf.Tensor, targets: tf.Tensor, edges: Pooling, drop: Drop) -> Pooled:
    """One pooling takes both, so that the rows get one gradient."""
    own, means = tf.split(dropped(rows, drop, edges.after_single_rows(targets)), 2)
    return Pooled(own, means, edges.counts(means.dtype))


def pooled_messages(rows: tf.Tensor, kernel: tf.Tensor, edges: Pooling, reduction: str, training: bool) -> tf.Tensor:
    """Each target's `mean` or `max` of `relu(rows @ kernel)` over its edges."""
    if reduction == "max":
        return largest_of_dense_relu(_with_ones([rows]), kernel, edges, training)
    return dense_relu(_with_ones([rows]), kernel, *Drop(), edges, training)


def product(parts: Sequence[tf.Tensor], kernel: tf.Tensor, with_relu: bool, training: bool) -> tf.Tensor:
    """The parts, side by side, times the kernel."""
    if with_relu:
        return relu_product(_with_ones(parts), kernel, training)
    *kernels, bias = tf.split(kernel, [*(part.shape[1] for part in parts), 1])
    return tf.nn.bias_add(tf.add_n([tf.matmul(*pair) for pair in zip(parts, kernels, strict=True)]), bias[0])


def kernel_of(dense: keras.layers.Dense) -> tf.Tensor:
    kernel = tf.cast(dense.kernel, dense.compute_dtype)
    bias = tf.zeros([dense.units], kernel.dtype) if dense.bias is None else tf.cast(dense.bias, kernel.dtype)
    return tf.concat([kernel, bias[None]], 0)


def _with_ones(parts: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """As the weights of a column of ones, a bias needs no pass of its own, forward or back."""
    return [*parts, tf.ones([tf.shape(parts[0])[0], 1], parts[0].dtype)]
