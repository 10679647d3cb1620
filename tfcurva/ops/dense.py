"""Matrix products before a relu, whose gradient is mostly zeros."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfcurva.ops.dropout import dropout
from tfcurva.ops.gradients import with_own_gradient
from tfcurva.ops.library import kernels
from tfcurva.ops.placement import has_float32_kernel, must_lower
from tfcurva.ops.scatter.reductions import gather_reduce


def matmul_before_relu(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """`x @ kernel`. A zero in the gradient adds nothing to the kernel's, even where `x` is not finite."""
    if x.shape.rank != 2 or not has_float32_kernel(x):
        return tf.matmul(x, kernel)
    return with_own_gradient(_matmul, x, kernel)


def _matmul(x: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    def gradients(upstream: Any) -> tuple[tf.Tensor, tf.Tensor]:
        upstream = tf.convert_to_tensor(upstream)
        to_kernel = tf.ensure_shape(kernels.tfcurva_weight_gradient(x, upstream), kernel.shape)
        return tf.matmul(upstream, kernel, transpose_b=True), to_kernel

    return tf.matmul(x, kernel), gradients


@tf.RegisterGradient("TfcurvaWeightGradient")
def _second_gradient(op: tf.Operation, gradient: Any) -> list[tf.Tensor]:
    x, upstream = op.inputs
    return [tf.matmul(upstream, gradient, transpose_b=True), tf.matmul(x, gradient)]


class Pooling(NamedTuple):
    """Takes each segment's mean of `rows[indices]` or, with `weights`, its weighted sum. `dense_relu` needs int32."""

    indices: tf.Tensor
    offsets: tf.Tensor
    weights: tf.Tensor | None = None

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        reduce = "mean" if self.weights is None else "sum"
        return gather_reduce(rows, self.indices, offsets=self.offsets, weights=self.weights, reduce=reduce)


def dense_relu(
    parts: list[tf.Tensor], kernel: tf.Tensor, rate: float, key: Any, pooling: Pooling | None, training: bool
) -> tf.Tensor:
    """`pooling(dropout(relu(concat(parts, 1) @ kernel), rate, key))` of float32, in few passes.

    In `training` the gradient is faster, but has no gradient of its own.
    """

    def forward(kernel: tf.Tensor, *parts: tf.Tensor) -> tf.Tensor:
        if not must_lower():
            return kernels.tfcurva_dense_relu(parts, kernel, tf.cast(key, tf.int64), rate=rate)
        result = tf.nn.relu(tf.concat(parts, 1) @ kernel)
        return dropout(result, rate, key) if rate else result

    def trained(kernel: tf.Tensor, *parts: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        result = forward(kernel, *parts)

        def gradients(upstream: Any) -> list[tf.Tensor]:
            indices, offsets, weights = pooling or ([], [], None)
            gated = (tf.convert_to_tensor(upstream), result, indices, offsets, [] if weights is None else weights)
            found = [kernels.tfcurva_dense_relu_kernel_gradient(parts, *gated, rate=rate)]
            found += [
                kernels.tfcurva_dense_relu_input_gradient(one, *gated, rate=rate) for one in _split(kernel, parts)
            ]
            return [tf.ensure_shape(one, like.shape) for one, like in zip(found, (kernel, *parts), strict=True)]

        return pooling(result) if pooling else result, gradients

    if training and not must_lower():
        return with_own_gradient(trained, kernel, *parts)
    return pooling(forward(kernel, *parts)) if pooling else forward(kernel, *parts)


def _split(kernel: tf.Tensor, parts: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """The kernel's rows for each part."""
    return tf.split(kernel, [part.shape[1] for part in parts])


@tf.RegisterGradient("TfcurvaDenseRelu")
def _dense_relu_gradient(op: tf.Operation, gradient: Any) -> list[tf.Tensor | None]:
    *parts, kernel, _ = op.inputs
    gated = tf.raw_ops.ReluGrad(gradients=gradient, features=op.outputs[0]) / (1 - op.get_attr("rate"))
    to_parts = [tf.matmul(gated, one, transpose_b=True) for one in _split(kernel, parts)]
    return [*to_parts, tf.matmul(tf.concat(parts, 1), gated, transpose_a=True), None]
