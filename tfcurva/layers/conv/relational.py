"""The relational graph convolution of Schlichtkrull et al. (2018)."""

import keras
import tensorflow as tf

from tfcurva.batching.blocks import Block
from tfcurva.layers.conv.base import Convolution, neighbor_mean, target_rows
from tfcurva.ops.attention import edge_targets
from tfcurva.ops.scatter.reductions import gather_reduce


@keras.saving.register_keras_serializable(package="tfcurva")
class RelationalConv(Convolution):
    """`W x + sum(W_r mean(neighbours by r) + We mean(edge rows of r))`, over the relations `r` that a vertex has.

    It pools once for each target and relation that share an edge, so relations that a vertex lacks cost nothing.
    """

    def create_weights(self, width: int) -> None:
        self.kernel = self.add_weight((width, self.units), name="kernel")
        self.relation_kernels = [
            self.add_weight((width, self.units), name=f"relation_kernel_{number}")
            for number in range(self.num_relations)
        ]

    def convolve(self, block: Block, rows: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        own = self.multiply(target_rows(block, rows), self.kernel, training)
        if block.relations is None:
            pooled = self.multiply(neighbor_mean(block, rows), self.relation_kernels[0], training)
            return self.add_edges(own + pooled, block)
        groups, targets, relations = _by_target_and_relation(block)
        groups = groups._replace(shares=tf.cast(groups.shares, rows.dtype))
        pooled = neighbor_mean(groups, rows)
        members = tf.dynamic_partition(tf.range(tf.size(targets)), relations, self.num_relations)
        messages = [
            self.multiply(tf.gather(pooled, chosen), kernel, training)
            for chosen, kernel in zip(members, self.relation_kernels, strict=True)
        ]
        order, num_targets = tf.concat(members, 0), tf.shape(own)[0]
        outputs = own + tf.math.unsorted_segment_sum(tf.concat(messages, 0), tf.gather(targets, order), num_targets)
        return self.add_edges(outputs, block._replace(shares=groups.shares))


def _by_target_and_relation(block: Block) -> tuple[Block, tf.Tensor, tf.Tensor]:
    """A block with a list for each target and relation that share an edge, and each list's target and relation."""
    num_edges, num_drawn = tf.size(block.neighbors), block.offsets[-1]
    targets, relations = edge_targets(block.offsets, num_edges)[:num_drawn], block.relations[:num_drawn]
    is_first = (targets != _previous(targets)) | (relations != _previous(relations))
    starts = tf.cast(tf.where(is_first)[:, 0], tf.int32)
    offsets = tf.concat([starts, [num_drawn]], 0)
    shares = tf.ones([num_edges]) if block.shares is None else tf.cast(block.shares, tf.float32)
    totals = gather_reduce(shares[:, None], tf.range(num_edges), offsets=offsets)[:, 0]
    shares = tf.math.divide_no_nan(shares, tf.gather(tf.pad(totals, [[0, 1]]), edge_targets(offsets, num_edges)))
    return Block(offsets, block.neighbors, shares), tf.gather(targets, starts), tf.gather(relations, starts)


def _previous(values: tf.Tensor) -> tf.Tensor:
    return tf.pad(values, [[1, 0]], constant_values=-1)[:-1]
