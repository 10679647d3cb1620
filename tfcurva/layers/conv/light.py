"""The propagation of LightGCN (He et al., 2020), on blocks."""

from typing import Any

import keras
import tensorflow as tf

from tfcurva.batching.blocks import Block
from tfcurva.layers.conv.base import Convolution, Prepared, neighbor_mean, scaled_mean, target_rows


@keras.saving.register_keras_serializable(package="tfcurva")
class LightConv(Convolution):
    """`(x + sum(x_u / sqrt(d_u d_v))) / 2`, over `v`'s neighbours `u`, with the degrees of the whole graph.

    It has no activation, and no weights but the bias unless the width changes. Without `block.degrees`, the sum is the
    neighbours' mean.
    """

    needs_degrees = True

    def __init__(self, units: int, **kwargs: Any) -> None:
        kwargs["activation"] = None
        super().__init__(units, **kwargs)

    def create_weights(self, width: int) -> None:
        self.kernel = None if width == self.units else self.add_weight((width, self.units), name="kernel")

    def convolve(self, block: Block, rows: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        return self.convolve_narrowed(block, self.narrow(rows))

    def narrow(self, rows: tf.Tensor) -> Prepared:
        return Prepared(rows if self.kernel is None else tf.matmul(rows, self.kernel))

    def convolve_narrowed(self, block: Block, prepared: Prepared) -> tf.Tensor:
        rows = prepared.sent
        return self.add_edges((target_rows(block, rows) + self._neighbor_sum(block, rows)) / 2, block)

    def _neighbor_sum(self, block: Block, rows: tf.Tensor) -> tf.Tensor:
        if block.degrees is None:
            return neighbor_mean(block, rows)
        degrees = tf.clip_by_value(block.degrees, 1, rows.dtype.max)  # In float16, a hub's arrives as infinity.
        return scaled_mean(block, rows, tf.math.rsqrt(degrees), tf.sqrt(target_rows(block, degrees))[:, None])
