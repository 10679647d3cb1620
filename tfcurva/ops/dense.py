"""Matrix products before a relu, whose gradient is mostly zeros."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tfcurva.ops.gradients import with_own_gradient
from tfcurva.ops.library import kernels
from tfcurva.ops.placement import has_float32_kernel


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
