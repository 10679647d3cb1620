"""Keras's dropout layer, on the faster op."""

import keras
import tensorflow as tf

from tfcurva.ops.deferred import Drop
from tfcurva.ops.dropout import dropout


class Dropout(keras.layers.Dropout):
    def call(self, inputs: tf.Tensor, training: bool | None = False) -> tf.Tensor:
        drop = self.draw(training)
        return dropout(tf.convert_to_tensor(inputs), *drop) if drop.rate else inputs

    def draw(self, training: bool | None) -> Drop:
        return Drop(self.rate, self.seed_generator.next()) if training and self.rate else Drop()
