"""Graph attention: GAT (Velickovic et al., 2018) and GATv2 (Brody, Alon and Yahav, 2022)."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfcurva.batching.blocks import Block
from tfcurva.errors import check_integer
from tfcurva.layers.conv.base import Convolution, Prepared, drawn_counts, target_rows
from tfcurva.layers.dropout import Dropout
from tfcurva.ops.attention import edge_softmax, edge_targets, pair_scores, pool_heads

_SLOPE = 0.2
# Pooling before the weights multiplies only the targets' rows, but keeps a row of the input's width for each head.
_WIDEST_POOLED_FIRST = 512
_register = keras.saving.register_keras_serializable(package="tfcurva")


class _Edges(NamedTuple):
    """A block's edges, and a loop from each target to itself, which comes first in its list."""

    offsets: tf.Tensor
    neighbors: tf.Tensor
    targets: tf.Tensor
    origins: tf.Tensor  # Each edge's place in the block, or the number of its edges for a loop.


@_register
class GATConv(Convolution):
    """For each head, `sum(softmax(leaky_relu(a W x_u + b W x_v)) W x_u)` over `v`'s neighbours `u` and `v` itself.

    An edge's row adds to its score and to its message, each through a matrix. Its share multiplies its attention.

    Args:
        heads: With an activation, the heads divide `units` among them if they can. Otherwise they are averaged.
        attention_dropout: The rate on the attention weights.
    """

    def __init__(self, units: int, *, heads: int = 4, attention_dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.heads = check_integer("heads", heads)
        self.joins_heads = units % heads == 0 and self.activation is not keras.activations.linear
        self.head_width = units // heads if self.joins_heads else units
        self.attention_dropout = Dropout(attention_dropout, dtype=self.dtype_policy)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "heads": self.heads, "attention_dropout": self.attention_dropout.rate}

    def create_weights(self, width: int) -> None:
        self.kernel = self.add_weight((width, self.heads * self.head_width), name="kernel")
        self.attention = self.add_weight((self.heads, self.head_width), name="attention")
        self._create_target_weights(width)
        if self.edge_width:
            self.edge_attention = self.add_weight((self.edge_width, self.heads), "zeros", name="edge_attention")

    def convolve(self, block: Block, rows: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        edges = _with_loops(block)
        if self.width > _WIDEST_POOLED_FIRST:
            return self._attend(block, edges, self.narrow(rows), training)
        kernels = self._by_head(self.kernel)
        source_scores = rows @ tf.reduce_sum(kernels * self.attention, -1)
        target_scores = target_rows(block, rows) @ tf.reduce_sum(kernels * self.target_attention, -1)
        weights = self._weights(block, edges, _sum_at_ends(edges, source_scores, target_scores), training)
        pooled = tf.unstack(pool_heads(edges.offsets, edges.neighbors, rows[:, None], weights))
        heads = [self.multiply(one, kernels[:, head], training) for head, one in enumerate(pooled)]
        return self._join(block, edges, heads, weights)

    def narrow(self, rows: tf.Tensor) -> Prepared:
        return Prepared(tf.matmul(rows, self.kernel))

    def convolve_narrowed(self, block: Block, prepared: Prepared) -> tf.Tensor:
        return self._attend(block, _with_loops(block), prepared, training=False)

    def _create_target_weights(self, width: int) -> None:
        self.target_attention = self.add_weight((self.heads, self.head_width), name="target_attention")

    def _scores(self, block: Block, edges: _Edges, prepared: Prepared) -> tf.Tensor:
        sources = self._by_head(prepared.sent)
        target_scores = tf.reduce_sum(target_rows(block, sources) * self.target_attention, -1)
        return _sum_at_ends(edges, tf.reduce_sum(sources * self.attention, -1), target_scores)

    def _attend(self, block: Block, edges: _Edges, prepared: Prepared, training: bool | None) -> tf.Tensor:
        weights = self._weights(block, edges, self._scores(block, edges, prepared), training)
        pooled = pool_heads(edges.offsets, edges.neighbors, self._by_head(prepared.sent), weights)
        return self._join(block, edges, tf.unstack(pooled), weights)

    def _weights(self, block: Block, edges: _Edges, scores: tf.Tensor, training: bool | None) -> tf.Tensor:
        if self.edge_width:
            scores += _of_edges(edges, tf.matmul(block.edge_rows, self.edge_attention))
        if block.shares is not None:
            counts = tf.gather(_with_zero_row(drawn_counts(block, scores.dtype)), edges.targets)
            # 1 for an edge of ordinary weight, as for a loop.
            relative_shares = _of_edges(edges, block.shares[:, None]) * counts
            scores += tf.math.log(tf.where(relative_shares > 0, relative_shares, 1))
        return self.attention_dropout(edge_softmax(edges.offsets, edges.neighbors, scores), training=training)

    def _join(self, block: Block, edges: _Edges, heads: list[tf.Tensor], weights: tf.Tensor) -> tf.Tensor:
        outputs = tf.concat(heads, 1) if self.joins_heads else tf.add_n(heads) / self.heads
        if not self.edge_width:
            return outputs
        mean_weights = tf.reduce_mean(weights, 1, keepdims=True)
        pooled = pool_heads(edges.offsets, edges.origins, _with_zero_row(block.edge_rows)[:, None], mean_weights)
        return outputs + tf.matmul(pooled[0], self.edge_kernel)

    def _by_head(self, rows: Any) -> tf.Tensor:
        return tf.reshape(rows, [-1, self.heads, self.head_width])


@_register
class GATv2Conv(GATConv):
    """`GATConv` with the score `a leaky_relu(W x_u + V x_v)`, so that each target can rank neighbours its own way."""

    def convolve(self, block: Block, rows: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        prepared = Prepared(tf.matmul(rows, self.kernel), tf.matmul(target_rows(block, rows), self.target_kernel))
        return self._attend(block, _with_loops(block), prepared, training)

    def narrow(self, rows: tf.Tensor) -> Prepared:
        return Prepared(tf.matmul(rows, self.kernel), tf.matmul(rows, self.target_kernel))

    def _create_target_weights(self, width: int) -> None:
        self.target_kernel = self.add_weight((width, self.heads * self.head_width), name="target_kernel")

    def _scores(self, block: Block, edges: _Edges, prepared: Prepared) -> tf.Tensor:
        sources, targets = self._by_head(prepared.sent), self._by_head(prepared.kept)
        attention = tf.convert_to_tensor(self.attention)
        return pair_scores(edges.offsets, edges.neighbors, sources, targets, attention, _SLOPE)


def _with_loops(block: Block) -> _Edges:
    num_targets, num_edges = tf.size(block.offsets) - 1, tf.size(block.neighbors)
    offsets = block.offsets + tf.range(num_targets + 1)
    places = tf.range(num_edges + num_targets)
    targets = edge_targets(offsets, tf.size(places))
    is_loop = (places == tf.gather(offsets, targets)) & (targets < num_targets)
    loops_before = tf.minimum(targets + 1, num_targets)
    origins = tf.where(is_loop, num_edges, places - loops_before)
    neighbors = tf.where(is_loop, targets, tf.gather(tf.pad(block.neighbors, [[0, 1]]), origins))
    return _Edges(offsets, neighbors, targets, origins)


def _with_zero_row(rows: tf.Tensor) -> tf.Tensor:
    return tf.pad(rows, [[0, 1], [0, 0]])


def _of_edges(edges: _Edges, rows: tf.Tensor) -> tf.Tensor:
    """The rows of a block's edges, with zeros for the loops."""
    return tf.gather(_with_zero_row(rows), edges.origins)


def _sum_at_ends(edges: _Edges, source_scores: tf.Tensor, target_scores: tf.Tensor) -> tf.Tensor:
    sums = tf.gather(source_scores, edges.neighbors) + tf.gather(_with_zero_row(target_scores), edges.targets)
    return tf.nn.leaky_relu(sums, _SLOPE)
