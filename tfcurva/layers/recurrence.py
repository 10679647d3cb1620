"""Scores a link by the recent edges between its two ends, which their rows alone cannot show."""

from typing import Any

import keras
import tensorflow as tf

from tfcurva.batching.blocks import Block

_HIDDEN = 16
_GAIN = 4  # A repeat must outweigh the rows' own score early, or they would learn each pair by heart.


class Recurrence(keras.layers.Layer):
    """A score for each source and candidate, from the drawn edges between the two. Without any, it is 0."""

    def __init__(self, edge_width: int, num_relations: int, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.edge_kernel = self.add_weight((edge_width, _HIDDEN), name="edge_kernel")
        self.relation_biases = self.add_weight((num_relations, _HIDDEN), "zeros", name="relation_biases")
        self.output_kernel = self.add_weight((_HIDDEN,), name="output_kernel")
        self.gain = self.add_weight((), "ones", name="gain")
        self.supports_jit = False  # Its shapes follow from a batch's values.
        self.built = True

    def scores(self, block: Block, ids: tf.Tensor, sources: tf.Tensor, candidates: tf.Tensor) -> tf.Tensor:
        """`[B, N]`, for the rows `sources [B]` of the seeds' hop and the ids `candidates [B, N]`."""
        starts, ends = tf.gather(block.offsets, sources), tf.gather(block.offsets, sources + 1)
        edges = starts[:, None] + tf.range(tf.maximum(tf.reduce_max(ends - starts), 0))
        is_drawn = edges < ends[:, None]
        edges = tf.where(is_drawn, edges, 0)
        hidden = tf.matmul(tf.gather(tf.cast(block.edge_rows, tf.float32), edges), self.edge_kernel)
        biases = tf.convert_to_tensor(self.relation_biases)
        hidden += biases[0] if block.relations is None else tf.gather(biases, tf.gather(block.relations, edges))
        strengths = tf.nn.softplus(tf.reduce_sum(tf.nn.relu(hidden) * self.output_kernel, -1))
        neighbors = tf.gather(ids, tf.gather(block.neighbors, edges))
        matches = tf.cast(neighbors[:, :, None] == candidates[:, None, :], tf.float32)
        sums = tf.matmul(tf.where(is_drawn, strengths, 0.0)[:, None], matches)[:, 0]
        return _GAIN * self.gain * tf.math.log1p(sums)
