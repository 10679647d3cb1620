"""A matrix product whose gradient is expected to be mostly zeros."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfcurva.ops.library import kernels
from tfcurva.ops.placement import must_lower


def matmul_before_relu(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """`x @ kernel`. A zero in the gradient adds nothing to the kernel's, even where `x` is not finite."""
    if x.dtype != tf.float32 or x.shape.rank != 2 or must_lower():
        return tf.matmul(x, kernel)
    return _matmul(x, kernel)


@tf.custom_gradient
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
