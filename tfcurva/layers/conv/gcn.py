"""The graph convolution of Kipf and Welling (2017), on blocks."""

import keras
import tensorflow as tf

from tfcurva.batching.blocks import Block
from tfcurva.layers.conv.base import Convolution, Prepared, drawn_counts, neighbor_mean, scaled_mean, target_rows


@keras.saving.register_keras_serializable(package="tfcurva")
class GCNConv(Convolution):
    """`W sum(x_u / sqrt((d_u + 1) (d_v + 1))) + We mean(edge rows)`, over `v`'s neighbours `u` and `v` itself.

    The degrees `d` are those of the whole graph, so a sample estimates the full sum. Without `block.degrees`, a
    target's degree is its number of edges in the block, and a neighbour's is taken to be the same.
    """

    needs_degrees = True

    def create_weights(self, width: int) -> None:
        self.kernel = self.add_weight((width, self.units), name="kernel")

    def convolve(self, block: Block, rows: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        return self.add_edges(self.multiply(self._propagate(block, rows), self.kernel, training), block)

    def narrow(self, rows: tf.Tensor) -> Prepared:
        return Prepared(tf.matmul(rows, self.kernel))

    def convolve_narrowed(self, block: Block, prepared: Prepared) -> tf.Tensor:
        return self.add_edges(self._propagate(block, prepared.sent), block)

    def _propagate(self, block: Block, rows: tf.Tensor) -> tf.Tensor:
        own = target_rows(block, rows)
        if block.degrees is None:
            counts = drawn_counts(block, rows.dtype)
            return (own + counts * neighbor_mean(block, rows)) / (counts + 1)
        all_degrees = tf.minimum(block.degrees, rows.dtype.max)  # In float16, a hub's degree arrives as infinity.
        scales = tf.math.rsqrt(all_degrees + 1)
        degrees, own_scales = target_rows(block, all_degrees)[:, None], target_rows(block, scales)[:, None]
        return own_scales**2 * own + scaled_mean(block, rows, scales, own_scales * degrees)
