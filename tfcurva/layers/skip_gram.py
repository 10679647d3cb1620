"""The models of `embed`: learned rows whose products tell vertices that are close from those that are not."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfcurva.layers.loss_model import LossModel
from tfcurva.layers.stored_embedding import StoredEmbedding

_SHARED_NEGATIVES = 64


class Node2Vec(LossModel):
    """On `walks [B, L]` of positions (Grover and Leskovec, 2016). The negatives are the ends of the batch's walks."""

    def __init__(self, count: int, width: int, window: int, negatives: int) -> None:
        super().__init__()
        self.rows, self._window, self._negatives = StoredEmbedding(count, width), window, negatives

    def call(self, inputs: Any, training: bool | None = None) -> dict[str, tf.Tensor]:
        walks = inputs["walks"]
        rows, steps = self.rows(walks), np.arange(walks.shape[1])
        is_near = np.abs(steps[:, None] - steps) <= self._window
        # A walk stays put at a dead end, and a vertex is no context of itself.
        counted = tf.cast(is_near & (walks[:, :, None] != walks[:, None]), tf.float32)
        pulls = tf.reduce_sum(counted * tf.nn.softplus(-tf.matmul(rows, rows, transpose_b=True)), 2)
        pushes = _mean_push(tf.reshape(rows, [-1, rows.shape[2]]), rows[:_SHARED_NEGATIVES, -1])
        losses = pulls + self._negatives * tf.reduce_sum(counted, 2) * tf.reshape(pushes, tf.shape(pulls))
        return {"loss": tf.reduce_sum(losses) / tf.maximum(tf.reduce_sum(counted), 1)}

    def embeddings(self, positions: np.ndarray) -> np.ndarray:
        return self.rows.read(positions)


class Line(LossModel):
    """On edges as `walks [B, 2]` (Tang et al., 2015). A result has a half for each order of proximity."""

    def __init__(self, count: int, width: int, negatives: int) -> None:
        super().__init__()
        self._widths, self._negatives = [width - width // 2, width // 2, width // 2], negatives
        self.rows = StoredEmbedding(count, sum(self._widths))  # One read gives a vertex's context too.

    def call(self, inputs: Any, training: bool | None = None) -> dict[str, tf.Tensor]:
        first, second, contexts = tf.split(self.rows(inputs["walks"]), self._widths, 2)
        return {"loss": self._loss(first[:, 0], first[:, 1]) + self._loss(second[:, 0], contexts[:, 1])}

    def embeddings(self, positions: np.ndarray) -> np.ndarray:
        """Each half has a length of 1, so that neither outweighs the other."""
        halves = np.split(self.rows.read(positions), np.cumsum(self._widths), 1)[:2]
        return np.concatenate([half / np.linalg.norm(half, axis=1, keepdims=True) for half in halves], 1)

    def _loss(self, sources: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        pulls = tf.nn.softplus(-tf.reduce_sum(sources * targets, 1))
        return tf.reduce_mean(pulls + self._negatives * _mean_push(sources, targets[:_SHARED_NEGATIVES]))


def _mean_push(rows: tf.Tensor, negatives: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.nn.softplus(tf.matmul(rows, negatives, transpose_b=True)), 1)
