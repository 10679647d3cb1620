"""Keras's steps for a model whose `call` returns a dict with its own `loss`."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.layers.graph_model import GraphModel


class _Averages:
    """Holds metrics that appear only at the first step, when Keras no longer lets a model take on state."""

    def __init__(self) -> None:
        self.by_name: dict[str, keras.metrics.Metric] = {}


class LossModel(GraphModel):
    """Minimises `loss`, sets `logits` aside, and averages every other entry over examples.

    An entry that has a metric in `self._own_metrics` is reported from that metric instead.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._own_metrics: dict[str, keras.metrics.Metric] = {}
        self._averages = _Averages()

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return [*self._averages.by_name.values(), *self._own_metrics.values()]

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        replicas = tf.distribute.get_strategy().num_replicas_in_sync
        with tf.GradientTape() as tape:
            loss, logs = self._score(data, training=True)
            scaled = self.optimizer.scale_loss(loss / replicas)  # The optimizer sums the replicas' gradients.
        self.optimizer.apply(tape.gradient(scaled, self.trainable_weights), self.trainable_weights)
        return logs

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        return self._score(data, training=False)[1]

    def predict_step(self, data: Any) -> Any:
        return self(as_batch(data), training=False)

    def _score(self, data: Any, training: bool) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        batch = as_batch(data)
        outputs = self(batch, training=training)
        if not isinstance(outputs, Mapping) or "loss" not in outputs:
            raise ValueError(
                "To train or evaluate, the model must return a dict with `loss`, or be compiled with a loss. "
                "A batch with `target` asks a Supervised model for predictions instead."
            )
        # A model may pass the loss that it returns to `add_loss` as well.
        others = [extra for extra in self.losses if extra is not outputs["loss"]]
        loss = tf.add_n([tf.cast(tf.reduce_mean(outputs["loss"]), "float32"), *map(tf.reduce_sum, others)])
        examples = _count_examples(batch)
        loss = tf.where(examples > 0, loss, 0.0)  # The mean of no rows is NaN.
        for name, value in {"loss": loss, **{k: v for k, v in outputs.items() if k not in ("loss", "logits")}}.items():
            if name not in self._own_metrics:
                if name not in self._averages.by_name:
                    self._averages.by_name[name] = keras.metrics.Mean(name)
                mean = tf.reduce_mean(tf.cast(value, "float32"))
                self._averages.by_name[name].update_state(tf.where(examples > 0, mean, 0.0), examples)
        return loss, self.get_metrics_result()


def as_batch(data: Any) -> Any:
    """Turns the tuple `(features, labels)` into a dict with those keys."""
    return dict(zip(("features", "labels", "sample_weight"), data, strict=False)) if isinstance(data, tuple) else data


def _count_examples(batch: Any) -> tf.Tensor:
    if isinstance(batch, Mapping):
        for key in ("labels", keys.SEED_IDS, keys.SEED_ROWS, keys.TREE_ROWS, "target", "features"):
            if key in batch:
                return _count_examples(batch[key])
    return tf.shape(tf.experimental.numpy.atleast_1d(keras.tree.flatten(batch)[0]))[0]
