"""A dense layer with its relu, dropout and pooling, in few passes forward and back."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tfcurva.ops.dropout import dropout
from tfcurva.ops.gradients import with_own_gradient
from tfcurva.ops.library import kernels
from tfcurva.ops.placement import has_float32_kernel
from tfcurva.ops.pooling import Pooling
from tfcurva.ops.scatter.reductions import gather_max, gather_reduce

NO_KEY = (0, 0)


def dense_relu(
    parts: Sequence[tf.Tensor], kernel: tf.Tensor, rate: float, key: Any, pooling: Pooling | None, training: bool
) -> tf.Tensor:
    """`pooling(dropout(relu(concat(parts, 1) @ kernel), rate, key))`. In `training` its gradient is faster."""
    if not (training and has_float32_kernel(kernel)):
        result = _forward(parts, kernel, rate, key)
        return pooling(result) if pooling else result
    ordered = pooling.in_order() if pooling else None
    indices, offsets, weights = ordered[:3] if ordered else ([], [], None)

    def trained(weights: tf.Tensor, kernel: tf.Tensor, *parts: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        result = _forward(parts, kernel, rate, key)

        def gradients(upstream: Any) -> list[tf.Tensor | None]:
            gated = (tf.convert_to_tensor(upstream), result, indices, offsets, weights)
            found = [kernels.tfcurva_dense_relu_kernel_gradient(parts, *gated, rate=rate)]
            found += [kernels.tfcurva_dense_relu_input_gradient(one, *gated, rate=rate) for one in _cut(kernel, parts)]
            found = [tf.ensure_shape(one, like.shape) for one, like in zip(found, (kernel, *parts), strict=True)]
            if ordered is None or ordered.weights is None:
                return [None, *found]
            return [*_pulled_back(lambda one: Pooling(indices, offsets, one)(result), [weights], gated[0]), *found]

        return ordered(result) if ordered else result, gradients

    return with_own_gradient(trained, tf.zeros([0]) if weights is None else weights, kernel, *parts)


def largest_of_dense_relu(parts: Sequence[tf.Tensor], kernel: tf.Tensor, pooling: Pooling, training: bool) -> tf.Tensor:
    """Each segment's largest `relu(concat(parts, 1) @ kernel)`, unit by unit. Weights play no part.

    In `training` its gradient touches only the rows that won.
    """

    def largest(kernel: tf.Tensor, *parts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        rows = _forward(parts, kernel, 0.0, NO_KEY)
        return gather_max(rows, pooling.indices, pooling.segments, pooling.offsets, pooling.num_segments)

    def trained(kernel: tf.Tensor, *parts: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        result, edges = largest(kernel, *parts)

        def gradients(upstream: Any) -> list[tf.Tensor]:
            gated = tf.raw_ops.ReluGrad(gradients=tf.convert_to_tensor(upstream), features=result)
            winners = (gated, edges, tf.cast(pooling.indices, tf.int32))
            to_kernel = tf.concat([kernels.tfcurva_winners_kernel_gradient(part, *winners) for part in parts], 0)
            to_parts = [
                kernels.tfcurva_winners_input_gradient(one, *winners, tf.shape(part)[0])
                for one, part in zip(_cut(kernel, parts), parts, strict=True)
            ]
            found = (to_kernel, *to_parts)
            return [tf.ensure_shape(one, like.shape) for one, like in zip(found, (kernel, *parts), strict=True)]

        return result, gradients

    if training and has_float32_kernel(kernel):
        return with_own_gradient(trained, kernel, *parts)
    return largest(kernel, *parts)[0]


def _forward(parts: Sequence[tf.Tensor], kernel: tf.Tensor, rate: float, key: Any) -> tf.Tensor:
    if has_float32_kernel(kernel):
        return kernels.tfcurva_dense_relu(parts, kernel, tf.cast(key, tf.int64), rate=rate)
    result = tf.nn.relu(tf.concat(parts, 1) @ kernel)
    return dropout(result, rate, key) if rate else result


def _cut(kernel: tf.Tensor, parts: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """The kernel's rows for each part."""
    return tf.split(kernel, [part.shape[1] for part in parts])


def _pulled_back(function: Callable[..., tf.Tensor], inputs: Sequence[tf.Tensor], gradient: Any) -> list[Any]:
    """The gradients of the inputs of `function`, given that of its result."""
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        result = function(*inputs)
    return tape.gradient(result, list(inputs), tf.convert_to_tensor(gradient))


@tf.RegisterGradient("TfcurvaDenseRelu")
def _dense_relu_gradient(op: tf.Operation, gradient: Any) -> list[tf.Tensor | None]:
    *parts, kernel, _ = op.inputs
    gated = tf.raw_ops.ReluGrad(gradients=gradient, features=op.outputs[0]) / (1 - op.get_attr("rate"))
    to_parts = [tf.matmul(gated, one, transpose_b=True) for one in _cut(kernel, parts)]
    return [*to_parts, tf.matmul(tf.concat(parts, 1), gated, transpose_a=True), None]


# Second gradients are seldom wanted, so they are those of the same products in plain ops.


def _second_gradients(op: tf.Operation, gradient: Any, product: Callable[..., tf.Tensor]) -> list[Any]:
    *factors, upstream, result, indices, offsets, weights = op.inputs

    def plain(upstream: tf.Tensor, weights: tf.Tensor, *factors: tf.Tensor) -> tf.Tensor:
        if offsets.shape != [0]:
            pooling = Pooling(indices, offsets, None if weights.shape == [0] else weights)
            (upstream,) = _pulled_back(pooling.__call__, [result], upstream)
        return product(tf.raw_ops.ReluGrad(gradients=upstream, features=result) / (1 - op.get_attr("rate")), *factors)

    to_upstream, to_weights, *to_factors = _pulled_back(plain, [upstream, weights, *factors], gradient)
    return [*to_factors, to_upstream, None, None, None, to_weights]


@tf.RegisterGradient("TfcurvaDenseReluKernelGradient")
def _kernel_second_gradient(op: tf.Operation, gradient: Any) -> list[Any]:
    return _second_gradients(op, gradient, lambda gated, *parts: tf.transpose(tf.concat(parts, 1)) @ gated)


@tf.RegisterGradient("TfcurvaDenseReluInputGradient")
def _input_second_gradient(op: tf.Operation, gradient: Any) -> list[Any]:
    return _second_gradients(op, gradient, lambda gated, kernel: gated @ tf.transpose(kernel))


def _winners(op: tf.Operation) -> tuple[tf.Tensor, tf.Tensor]:
    """The segment and the unit of each value that some edge won, and that edge's row."""
    edges, indices = op.inputs[2:4]
    places = tf.where(edges < tf.size(indices))
    return places, tf.gather(indices, tf.gather_nd(edges, places))


@tf.RegisterGradient("TfcurvaWinnersKernelGradient")
def _winners_kernel_second_gradient(op: tf.Operation, gradient: Any) -> list[Any]:
    places, rows = _winners(op)

    def plain(x: tf.Tensor, gated: tf.Tensor) -> tf.Tensor:
        weights = tf.gather_nd(gated, places)
        return tf.transpose(gather_reduce(x, rows, places[:, 1], dim_size=tf.shape(gated)[1], weights=weights))

    return [*_pulled_back(plain, op.inputs[:2], gradient), None, None]


@tf.RegisterGradient("TfcurvaWinnersInputGradient")
def _winners_input_second_gradient(op: tf.Operation, gradient: Any) -> list[Any]:
    places, rows = _winners(op)

    def plain(kernel: tf.Tensor, gated: tf.Tensor) -> tf.Tensor:
        weights = tf.gather_nd(gated, places)
        return gather_reduce(tf.transpose(kernel), places[:, 1], rows, dim_size=op.inputs[4], weights=weights)

    return [*_pulled_back(plain, op.inputs[:2], gradient), None, None, None]
