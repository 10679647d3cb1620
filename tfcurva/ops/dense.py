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
    return matmul_in_runs(x, None, [kernel], before_relu=True)


def matmul_in_runs(x: tf.Tensor, sizes: tf.Tensor | None, factors: list[tf.Tensor], before_relu: bool) -> tf.Tensor:
    """Multiplies each run of `sizes[i]` rows of `x` by `factors[i]`. It traces few ops for each run."""

    def runs_of(rows: tf.Tensor) -> list[tf.Tensor]:
        return [rows] if len(factors) == 1 else tf.split(rows, sizes, num=len(factors))

    def products(runs: list[tf.Tensor], factors: Sequence[tf.Tensor], **options: bool) -> tf.Tensor:
        parts = [tf.matmul(*pair, **options) for pair in zip(runs, factors, strict=True)]
        return parts[0] if len(parts) == 1 else tf.concat(parts, 0)

    def trained(x: tf.Tensor, *factors: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        runs = runs_of(x)

        def gradients(upstream: Any) -> list[tf.Tensor]:
            parts = runs_of(tf.convert_to_tensor(upstream))
            to_factors = map(kernels.tfcurva_weight_gradient, runs, parts)
            shapes = (factor.shape for factor in factors)
            return [products(parts, factors, transpose_b=True), *map(tf.ensure_shape, to_factors, shapes)]

        return products(runs, factors), gradients

    if before_relu and x.shape.rank == 2 and has_float32_kernel(x):
        return with_own_gradient(trained, x, *factors)
    return products(runs_of(x), factors)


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
