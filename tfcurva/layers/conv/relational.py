"""The relational graph convolution of Schlichtkrull et al. (2018)."""

import keras
import tensorflow as tf

from tfcurva.batching.blocks import Block
from tfcurva.layers.conv.base import Convolution, ends_in_relu, neighbor_mean, target_rows
from tfcurva.ops.attention import edge_targets
from tfcurva.ops.dense import matmul_in_runs
from tfcurva.ops.placement import is_for_xla
from tfcurva.ops.scatter.reductions import scatter_sum, take_rows


@keras.saving.register_keras_serializable(package="tfcurva")
class RelationalConv(Convolution):
    """`W x + sum(W_r mean(neighbours by r) + We mean(edge rows of r))`, over the relations `r` that a vertex has.

    It pools once for each target and relation that share an edge, so relations that a vertex lacks cost nothing.
    """

    def create_weights(self, width: int) -> None:
        self.kernel = self.add_weight((width, self.units), name="kernel")
        self.create_relation_kernels(width)

    def create_relation_kernels(self, width: int) -> None:
        self.relation_kernels = [
            self.add_weight((width, self.units), name=f"relation_kernel_{number}")
            for number in range(self.num_relations)
        ]

    def convolve(self, block: Block, rows: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        return self.add_relations(self.multiply(target_rows(block, rows), self.kernel, training), block, rows, training)

    def add_relations(self, own: tf.Tensor, block: Block, rows: tf.Tensor, training: bool | None) -> tf.Tensor:
        if block.relations is None:
            pooled = self.multiply(neighbor_mean(block, rows), self.relation_kernels[0], training)
            return self.add_edges(own + pooled, block)
        targets = edge_targets(block.offsets, tf.size(block.neighbors))
        starts_group = (targets != _previous(targets)) | (block.relations != _previous(block.relations))
        block = block._replace(shares=tf.cast(_shares_within_groups(block, starts_group), rows.dtype))
        if is_for_xla():
            return self.add_edges(own + self._sum_by_relation(block, rows), block)
        return self.add_edges(own + self._sum_by_group(block, rows, targets, starts_group, training), block)

    def _sum_by_group(
        self, block: Block, rows: tf.Tensor, targets: tf.Tensor, starts_group: tf.Tensor, training: bool | None
    ) -> tf.Tensor:
        num_drawn = block.offsets[-1]  # The rest is padding.
        starts = tf.cast(tf.where(starts_group[:num_drawn])[:, 0], tf.int32)
        pooled = neighbor_mean(block._replace(offsets=tf.concat([starts, [num_drawn]], 0)), rows)
        relations = tf.gather(block.relations, starts)
        order = tf.concat(tf.dynamic_partition(tf.range(tf.size(starts)), relations, self.num_relations), 0)
        sizes = tf.math.unsorted_segment_sum(tf.ones_like(relations), relations, self.num_relations)
        factors = list(map(tf.convert_to_tensor, self.relation_kernels))
        messages = matmul_in_runs(take_rows(pooled, order), sizes, factors, bool(training) and ends_in_relu(self))
        receivers = tf.gather(targets, tf.gather(starts, order))
        return scatter_sum(messages, receivers, 0, dim_size=tf.size(block.offsets) - 1)

    def _sum_by_relation(self, block: Block, rows: tf.Tensor) -> tf.Tensor:
        """The same sum with a pass for each relation, since XLA takes no shape that depends on the data."""
        messages = []
        for number, kernel in enumerate(self.relation_kernels):
            shares = block.shares * tf.cast(block.relations == number, rows.dtype)
            messages.append(tf.matmul(neighbor_mean(block._replace(shares=shares), rows), kernel))
        return tf.add_n(messages)


def _shares_within_groups(block: Block, starts_group: tf.Tensor) -> tf.Tensor:
    """They sum to 1 in each group, which is one target's edges of one relation."""
    num_edges = tf.size(block.neighbors)
    shares = tf.ones([num_edges]) if block.shares is None else tf.cast(block.shares, tf.float32)
    groups = tf.cumsum(tf.cast(starts_group, tf.int32)) - 1
    totals = tf.math.unsorted_segment_sum(shares, groups, num_edges)
    return tf.math.divide_no_nan(shares, tf.gather(totals, groups))


def _previous(values: tf.Tensor) -> tf.Tensor:
    return tf.pad(values, [[1, 0]], constant_values=-1)[:-1]
