"""The base of models that learn to tell a vertex's context from random vertices."""

import abc
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfcurva.galileo.layers.gcn import GCNLayer
from tfcurva.galileo.layers.module import BaseModule, ModuleModel, as_prediction
from tfcurva.galileo.layers.objectives import NegCrossentropy, neg_cross_entropy, softmax_cross_entropy
from tfcurva.galileo.layers.sage import SAGELayer
from tfcurva.notices import notice


class BaseUnsupervised(BaseModule):
    """The hooks of an unsupervised model."""

    @abc.abstractmethod
    def target_encoder(self, inputs: Any) -> tf.Tensor:
        """Maps a batch's `target` to `[B, 1, H]`."""

    @abc.abstractmethod
    def context_encoder(self, inputs: Any) -> tf.Tensor:
        """Maps `context` to `[B, 1, H]`, and `negative` to `[B, K, H]`."""

    @abc.abstractmethod
    def loss_and_metrics(self, logits: tf.Tensor, negative_logits: tf.Tensor) -> dict[str, tf.Tensor]: ...

    def compute_logits(self, target: tf.Tensor, context: tf.Tensor) -> tf.Tensor:
        """`[B, 1, K]` dot products."""
        # As a batch of matrix products, rows this few take several times as long.
        return tf.reduce_sum(tf.expand_dims(target, -2) * tf.expand_dims(context, -3), -1)

    def unpack_sample(self, inputs: Mapping[str, Any]) -> tuple[Any, Any, Any, tf.Tensor | None]:
        """Returns `(target, context, negative, None)` to train, or `(target, None, None, ids)` to predict."""
        keys = set(inputs) if isinstance(inputs, Mapping) else set()
        predicts = "target_ids" in keys or not keys & {"context", "negative"}
        if not keys >= ({"target"} if predicts else {"target", "context", "negative"}):
            raise ValueError(
                f"A batch needs `target`, and `context` and `negative` to train, but has {', '.join(sorted(keys))}."
            )
        target = self.convert_features_tensor(inputs["target"])
        if not predicts:
            context, negative = (self.convert_features_tensor(inputs[key]) for key in ("context", "negative"))
            return target, context, negative, None
        if "target_ids" not in keys and isinstance(target, Mapping):
            raise ValueError("To predict from features, a batch needs their vertices' ids as `target_ids`.")
        return target, None, None, self.convert_ids_tensor(inputs.get("target_ids", target))


class Unsupervised(ModuleModel, BaseUnsupervised):
    """A subclass writes `target_encoder` and `context_encoder`. Plain `compile(optimizer=...)` and `fit` train it.

    `{target, context, negative}` gives a dict of `loss` and each metric. `{target}` gives `{ids, embeddings}`, and
    so does `{target_ids, target}`, where `target` holds the ids' features. Unknown keywords are ignored.

    If a SAGE or GCN layer has an activation, a softmax over the logits takes the place of negative cross-entropy.

    Args:
        loss_name, metric_names: As for `Supervised`. They take the positive and the negative logits.
        is_add_metrics: Accepted, and changes nothing.
    """

    def __init__(
        self,
        loss_name: Any = "neg_cross_entropy",
        metric_names: Any = "mrr",
        is_add_metrics: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(loss_name, metric_names, **kwargs)
        self._has_told_of_softmax = False

    def call(self, inputs: Any, training: bool | None = None) -> dict[str, tf.Tensor]:
        target, context, negative, ids = self.unpack_sample(inputs)
        encoded = self.target_encoder(target)
        if ids is not None:
            return as_prediction(ids, encoded)
        logits = (self.compute_logits(encoded, self.context_encoder(others)) for others in (context, negative))
        return self.loss_and_metrics(*logits)

    def loss_and_metrics(self, logits: tf.Tensor, negative_logits: tf.Tensor) -> dict[str, tf.Tensor]:
        if self._takes_softmax():
            loss = softmax_cross_entropy(logits, negative_logits)
        else:
            loss = tf.reduce_mean(self._replica_loss(logits, negative_logits))
        return {"loss": loss, **self._update_own_metrics(logits, negative_logits)}

    def _takes_softmax(self) -> bool:
        """Negative cross-entropy wants a random pair's logit below 0, but one encoder's products average 0 or more.

        So its first steps shrink every output. A linear encoder, which is what Galileo makes of a named activation,
        recovers, but relu units are switched off for good. A softmax cares only how the logits differ.
        """
        if self._loss_function is not neg_cross_entropy and not isinstance(self._loss_function, NegCrossentropy):
            return False
        layers = [layer for layer in self._flatten_layers() if isinstance(layer, (SAGELayer, GCNLayer))]
        if all(layer.activation is keras.activations.linear for layer in layers):
            return False
        if not self._has_told_of_softmax:
            self._has_told_of_softmax = True
            notice(
                f"A SAGE or GCN layer of {type(self).__name__} has an activation, which negative cross-entropy would "
                "switch off. So the loss is the softmax cross-entropy of each context among its negatives."
            )
        return True


@keras.saving.register_keras_serializable(package="tfcurva")
class VertexEmbedding(Unsupervised):
    """A table of `embedding_size` rows, indexed by vertex id. Unless they are shared, contexts have a second."""

    def __init__(self, embedding_size: int, embedding_dim: int, shared_embeddings: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        num_tables = 1 if shared_embeddings else 2
        self.tables = [keras.layers.Embedding(embedding_size, embedding_dim) for _ in range(num_tables)]
        for table in self.tables:
            table.build()

    def target_encoder(self, inputs: tf.Tensor) -> tf.Tensor:
        return _look_up(self.tables[0], inputs)

    def context_encoder(self, inputs: tf.Tensor) -> tf.Tensor:
        return _look_up(self.tables[-1], inputs)


def _look_up(table: keras.layers.Embedding, ids: tf.Tensor) -> tf.Tensor:
    return tf.gather(table.embeddings.value, ids)  # Keras would count a negative id from the end.
