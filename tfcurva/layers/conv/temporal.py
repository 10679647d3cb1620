"""A convolution for histories, in which what a neighbour says depends on how long ago it was said."""

import keras
import tensorflow as tf

from tfcurva.batching.blocks import Block
from tfcurva.layers.conv.base import target_rows
from tfcurva.layers.conv.relational import RelationalConv
from tfcurva.ops.attention import edge_softmax
from tfcurva.ops.dense import matmul_before_relu
from tfcurva.ops.scatter.reductions import take_rows

_ATTENTION_GAIN = 4  # It starts even, and must be able to single out one edge of many within a few hundred steps.
_LEAST_MESSAGE_WIDTH = 32  # A last layer may have a single output.


@keras.saving.register_keras_serializable(package="tfcurva")
class TemporalConv(RelationalConv):
    """`RelationalConv` on a message for each edge: `relu(A neighbour + B edge row + b)`.

    A mean of plain rows could not tell a bad rating yesterday and a good one last year from the reverse. A
    relation's messages are weighed by a softmax of their edges' rows, so it learns how fast the past fades.
    """

    def create_weights(self, width: int) -> None:
        message_width = max(self.units, _LEAST_MESSAGE_WIDTH)
        self.kernel = self.add_weight((width, self.units), name="kernel")
        self.neighbor_kernel = self.add_weight((width, message_width), name="neighbor_kernel")
        self.message_bias = self.add_weight((message_width,), "zeros", name="message_bias")
        self.message_kernel = self.attention_kernel = None
        if self.edge_width:
            self.message_kernel = self.add_weight((self.edge_width, message_width), name="message_kernel")
            self.attention_kernel = self.add_weight((self.edge_width, 1), "zeros", name="attention_kernel")
        self.create_relation_kernels(message_width)

    def convolve(self, block: Block, rows: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        messages = take_rows(tf.nn.bias_add(tf.matmul(rows, self.neighbor_kernel), self.message_bias), block.neighbors)
        if self.message_kernel is not None:
            messages += matmul_before_relu(block.edge_rows, tf.convert_to_tensor(self.message_kernel))
            logits = _ATTENTION_GAIN * tf.cast(tf.matmul(block.edge_rows, self.attention_kernel), tf.float32)
            block = block._replace(
                shares=tf.cast(edge_softmax(block.offsets, block.neighbors, logits)[:, 0], rows.dtype)
            )
        own = self.multiply(target_rows(block, rows), self.kernel, training)
        each_edge = block._replace(neighbors=tf.range(tf.size(block.neighbors)))
        return self.add_relations(own, each_edge, tf.nn.relu(messages), training)
