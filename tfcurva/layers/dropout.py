"""Keras's dropout layer, on the faster op."""

import keras
import tensorflow as tf

from tfcurva.ops.dropout import dropout


class Dropout(keras.layers.Dropout):
    def call(self, inputs: tf.Tensor, training: bool | None = False) -> tf.Tensor:
        if not training or self.rate == 0:
            return inputs
        return dropout(tf.convert_to_tensor(inputs), self.rate, self.seed_generator.next())
