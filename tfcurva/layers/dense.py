"""The dense layer of the aggregators."""

import keras
import tensorflow as tf

from tfcurva.ops.dense import matmul_before_relu


class AggregatorDense(keras.layers.Dense):
    """Trains faster if told that a relu follows it."""

    precedes_relu = False

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        if not (training and self.precedes_relu):
            return super().call(inputs)
        outputs = matmul_before_relu(inputs, tf.cast(self.kernel, inputs.dtype))
        return self.activation(outputs if self.bias is None else tf.nn.bias_add(outputs, self.bias))
