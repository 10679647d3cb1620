"""`ListHead`: small networks that rank the targets of a source's shortlist, from the figures of each pair."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

MEMBERS = 3
_HIDDEN, _LEARNING_RATE, _WEIGHT_DECAY = 32, 0.02, 0.05
_LISTS_IN_BATCH, _EPOCHS, _LEAST_STEPS, _MOST_STEPS = 64, 20, 60, 500
_SAMPLED_PAIRS = 1 << 16


class ListHead(keras.Model):
    """Gives `[pairs, MEMBERS]`. Each member trains without one fold of the sources, so that those can judge it."""

    def __init__(self, width: int, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.scaling = self.add_weight((3, width), "ones", trainable=False, name="scaling")
        self.hidden_layer = keras.layers.Dense(
            MEMBERS * _HIDDEN, "relu", kernel_initializer=keras.initializers.GlorotUniform(seed), dtype="float32"
        )
        self.hidden_layer.build((None, width))
        self.output_kernel = self.add_weight((MEMBERS * _HIDDEN, 1), "zeros", name="output_kernel")
        self.linear_kernel = self.add_weight((width, MEMBERS), "zeros", name="linear_kernel")
        self.built = True

    def call(self, figures: tf.Tensor) -> tf.Tensor:
        return self._of_scaled(self._scaled(figures))

    def learn(self, figures: np.ndarray, offsets: np.ndarray, counts: np.ndarray, folds: np.ndarray, seed: int) -> None:
        """A softmax over each list. `counts` has each pair's held-out edges, and each list needs at least one."""
        random = np.random.default_rng(seed)
        self._fit_scaling(figures[random.integers(len(figures), size=_SAMPLED_PAIRS)])
        size = min(_LISTS_IN_BATCH, len(folds))
        steps = min(max(math.ceil(_EPOCHS * len(folds) / size), _LEAST_STEPS), _MOST_STEPS)
        order = np.concatenate([random.permutation(len(folds)) for _ in range(steps * size // len(folds) + 1)])
        rate = keras.optimizers.schedules.PolynomialDecay(_LEARNING_RATE, steps, 0.0)
        optimizer = keras.optimizers.AdamW(rate, _WEIGHT_DECAY)
        optimizer.build(self.trainable_weights)
        shares = (counts / np.repeat(np.add.reduceat(counts, offsets[:-1]), np.diff(offsets))).astype(np.float32)
        takes_part = (folds[:, None] != np.arange(MEMBERS)).astype(np.float32)

        def step(figures: tf.Tensor, shares: tf.Tensor, lists: tf.Tensor) -> None:
            pairs = tf.ragged.range(tf.gather(offsets, lists), tf.gather(offsets, lists + 1))
            scaled, owners = self._scaled(tf.gather(figures, pairs.values)), pairs.value_rowids()
            with tf.GradientTape() as tape:
                scores = self._of_scaled(scaled)
            # The gradient of a softmax's cross-entropy.
            powers = tf.exp(scores - tf.gather(tf.math.segment_max(scores, owners), owners))
            errors = powers / tf.gather(tf.math.segment_sum(powers, owners), owners)
            errors -= tf.gather(shares, pairs.values)[:, None]
            errors *= tf.gather(tf.gather(takes_part, lists), owners) / size
            optimizer.apply(tape.gradient(scores, self.trainable_weights, errors), self.trainable_weights)

        traced, held = tf.function(step, autograph=False), [tf.constant(figures), tf.constant(shares)]
        for lists in order[: steps * size].reshape(steps, size):
            traced(*held, lists)

    def _fit_scaling(self, figures: np.ndarray) -> None:
        """A figure counts in proportion up to its usual size, and by its logarithm beyond that."""
        sizes = [np.median(column[column > 0]) if column.any() else 1 for column in np.abs(figures.T)]
        self.scaling.assign([np.divide(1, sizes), np.zeros(len(sizes)), np.ones(len(sizes))])
        tamed = self._scaled(figures).numpy()
        spreads = np.where(np.ptp(tamed, axis=0) > 0, 1 / tamed.std(axis=0).clip(0.1), 0)
        self.scaling.assign([np.divide(1, sizes), tamed.mean(axis=0), spreads])

    def _scaled(self, figures: Any) -> tf.Tensor:
        by_size, centres, by_spread = tf.unstack(self.scaling.value)
        return (tf.sign(figures) * tf.math.log(1 + tf.abs(figures) * by_size) - centres) * by_spread

    def _of_scaled(self, scaled: tf.Tensor) -> tf.Tensor:
        of_member = np.repeat(np.eye(MEMBERS, dtype=np.float32), _HIDDEN, axis=0)
        return self.hidden_layer(scaled) @ (self.output_kernel.value * of_member) + scaled @ self.linear_kernel.value
