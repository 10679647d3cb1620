"""The dense layer of the aggregators and the encoders."""

import keras
import tensorflow as tf

from tfcurva.ops.dense import matmul_before_relu


class RowDense(keras.layers.Dense):
    """Takes any rank as one matrix, and trains faster if told that a relu follows it."""

    precedes_relu = False

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        if inputs.shape.rank == 2:
            return self._apply(inputs, training)
        # oneDNN's batched product is slower, and in TensorFlow 2.21 it can corrupt memory from rank 4 on.
        shape = keras.ops.shape(inputs)
        return tf.reshape(self._apply(tf.reshape(inputs, [-1, shape[-1]]), training), [*shape[:-1], self.units])

    def _apply(self, inputs: tf.Tensor, training: bool | None) -> tf.Tensor:
        if not (training and self.precedes_relu):
            return super().call(inputs)
        outputs = matmul_before_relu(inputs, tf.cast(self.kernel, inputs.dtype))
        return self.activation(outputs if self.bias is None else tf.nn.bias_add(outputs, self.bias))
