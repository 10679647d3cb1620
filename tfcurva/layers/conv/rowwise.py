"""A dense layer in the shape of a convolution, for heads and for models that leave the graph out."""

import keras
import tensorflow as tf

from tfcurva.batching.blocks import Block
from tfcurva.layers.conv.base import Convolution


@keras.saving.register_keras_serializable(package="tfcurva")
class RowwiseConv(Convolution):
    """`W x`"""

    uses_neighbors = False

    def create_weights(self, width: int) -> None:
        self.kernel = self.add_weight((width, self.units), name="kernel")

    def convolve(self, block: Block, rows: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        return self.multiply(rows, self.kernel, training)
