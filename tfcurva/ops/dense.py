"""Matrix products before a relu, whose gradient is mostly zeros."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfcurva.ops.dropout import dropout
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


def dense_relu(parts: list[tf.Tensor], kernel: tf.Tensor, rate: float = 0.0, key: Any = (0, 0)) -> tf.Tensor:
    """`dropout(relu(concat(parts, 1) @ kernel), rate, key)` of float32, in one pass over the result."""
    if must_lower():
        result = tf.nn.relu(tf.concat(parts, 1) @ kernel)
        return dropout(result, rate, key) if rate else result
    return kernels.tfcurva_dense_relu(parts, kernel, tf.cast(key, tf.int64), rate=rate)


def _gated(gradient: tf.Tensor, result: tf.Tensor, rate: float) -> tf.Tensor:
    return tf.raw_ops.ReluGrad(gradients=gradient, features=result) / (1 - rate)


def _to_parts(gated: tf.Tensor, kernel: tf.Tensor, parts: list[tf.Tensor]) -> list[tf.Tensor]:
    kernels_of_parts = tf.split(kernel, tf.stack([tf.shape(part)[1] for part in parts]), num=len(parts))
    return [tf.matmul(gated, of_part, transpose_b=True) for of_part in kernels_of_parts]


@tf.RegisterGradient("TfcurvaDenseRelu")
def _dense_relu_gradient(op: tf.Operation, gradient: Any) -> list[tf.Tensor | None]:
    *parts, kernel, _ = op.inputs
    gradient, result, rate = tf.convert_to_tensor(gradient), op.outputs[0], op.get_attr("rate")
    to_kernel = kernels.tfcurva_dense_relu_gradient(parts, gradient, result, rate=rate)
    return [*_to_parts(_gated(gradient, result, rate), kernel, parts), tf.ensure_shape(to_kernel, kernel.shape), None]


@tf.RegisterGradient("TfcurvaDenseReluGradient")
def _second_dense_relu_gradient(op: tf.Operation, gradient: Any) -> list[tf.Tensor | None]:
    *parts, upstream, result = op.inputs
    rate = op.get_attr("rate")
    to_upstream = _gated(tf.concat(parts, 1) @ gradient, result, rate)
    return [*_to_parts(_gated(upstream, result, rate), gradient, parts), to_upstream, None]
