"""Dropout in one pass, with no stored mask."""

from typing import Any

import tensorflow as tf

from tfcurva.ops.library import kernels
from tfcurva.ops.placement import has_float32_kernel


def dropout(values: tf.Tensor, rate: float, key: tf.Tensor) -> tf.Tensor:
    """`key` is two integers. Where the kernel cannot run, TensorFlow's dropout draws another mask from it."""
    if not has_float32_kernel(values):
        return tf.nn.experimental.stateless_dropout(values, rate, tf.cast(key, tf.int32))
    return kernels.tfcurva_dropout(values, tf.cast(key, tf.int64), rate=rate)


@tf.RegisterGradient("TfcurvaDropout")
def _dropout_gradient(op: tf.Operation, gradient: Any) -> list[tf.Tensor | None]:
    return [kernels.tfcurva_dropout(tf.convert_to_tensor(gradient), op.inputs[1], rate=op.get_attr("rate")), None]
