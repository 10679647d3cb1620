"""The base of Galileo-style supervised models."""

import abc
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfcurva.errors import InputError
from tfcurva.galileo.layers.module import BaseModule, ModuleModel, as_prediction
from tfcurva.layers.loss_model import as_batch


class BaseSupervised(BaseModule):
    """The hooks of a supervised model."""

    @abc.abstractmethod
    def encoder(self, features: Any) -> tf.Tensor:
        """Maps a batch's features to one row per seed."""

    @abc.abstractmethod
    def loss_and_metrics(self, labels: tf.Tensor, logits: tf.Tensor) -> dict[str, tf.Tensor]: ...

    def dense_encoder(self, inputs: tf.Tensor) -> tf.Tensor:
        return inputs

    def convert_labels_tensor(self, inputs: Any) -> tf.Tensor:
        return tf.cast(inputs, tf.float32)

    def unpack_sample(self, inputs: Mapping[str, Any]) -> tuple[Any, tf.Tensor | None, tf.Tensor | None]:
        """Returns `(features, labels, target ids)`, of which the last two are never both given."""
        if not isinstance(inputs, Mapping) or "features" not in inputs or not {"labels", "target"} & set(inputs):
            found = ", ".join(inputs) if isinstance(inputs, Mapping) else type(inputs).__name__
            raise ValueError(
                f"A batch needs `features`, and `labels` to train or `target` to predict, but has {found}."
            )
        features = self.convert_features_tensor(inputs["features"])
        if "target" in inputs:
            return features, None, self.convert_ids_tensor(inputs["target"])
        return features, self.convert_labels_tensor(inputs["labels"]), None


class Supervised(ModuleModel, BaseSupervised):
    """A subclass writes `encoder(features)`. Plain `compile(optimizer=...)` and `fit(dataset)` train it.

    `{features, labels}`, or that pair, gives a dict of `loss` and each metric. `{features, target}` gives
    `{ids, embeddings}`, where the embeddings are the encoder's output. Unknown keywords are ignored.

    Args:
        loss_name: Anything that `get_loss` takes. By default, sigmoid cross-entropy on each class's logit.
        metric_names: Anything that `get_metric` takes, or a list of those.
        dense_input_dim: With `num_classes`, adds a `Dense` without bias from the encoder's output to the logits.
        label_dim: 1 if labels are class indices, and otherwise the number of classes.
        num_classes: By default, `label_dim`.
        is_add_metrics: Accepted, and changes nothing.
    """

    def __init__(
        self,
        loss_name: Any = None,
        metric_names: Any = "categorical_accuracy",
        dense_input_dim: int | None = None,
        label_dim: int | None = None,
        num_classes: int | None = None,
        is_add_metrics: bool = True,
        **kwargs: Any,
    ) -> None:
        loss = keras.losses.BinaryCrossentropy(from_logits=True) if loss_name is None else loss_name
        super().__init__(loss, metric_names, **kwargs)
        if label_dim == 1 and not num_classes:
            raise InputError("With `label_dim=1` the labels are class indices, so `num_classes` is needed.")
        if label_dim and num_classes and label_dim not in (1, num_classes):
            raise InputError(f"`label_dim` must be 1 or `num_classes`, but they are {label_dim} and {num_classes}.")
        self.dense_input_dim, self.label_dim, self.num_classes = dense_input_dim, label_dim, num_classes or label_dim
        self._classifier = None
        if dense_input_dim and self.num_classes:
            self._classifier = keras.layers.Dense(self.num_classes, use_bias=False)
            self._classifier.build((None, dense_input_dim))

    def call(self, inputs: Any, training: bool | None = None) -> dict[str, tf.Tensor]:
        batch = as_batch(inputs)
        features, labels, ids = self.unpack_sample(batch)
        encoded = self.encoder(features)
        if labels is None:
            return as_prediction(ids, encoded)
        logits = tf.reshape(self.dense_encoder(encoded), keras.ops.shape(labels))
        weights = {"sample_weight": batch["sample_weight"]} if "sample_weight" in batch else {}
        return self.loss_and_metrics(labels, logits, **weights)

    def dense_encoder(self, inputs: tf.Tensor) -> tf.Tensor:
        return inputs if self._classifier is None else self._classifier(tf.reshape(inputs, [-1, self.dense_input_dim]))

    def convert_labels_tensor(self, inputs: Any) -> tf.Tensor:
        if self.label_dim == 1 and self.num_classes != 1:
            return tf.one_hot(tf.reshape(tf.cast(inputs, tf.int64), [-1]), self.num_classes)
        return super().convert_labels_tensor(inputs)

    def loss_and_metrics(
        self, labels: tf.Tensor, logits: tf.Tensor, sample_weight: tf.Tensor | None = None
    ) -> dict[str, tf.Tensor]:
        """This batch's values. The metrics also count it towards the whole pass, which `fit` and `evaluate` report."""
        if isinstance(self._loss_function, keras.losses.Loss):
            losses = self._replica_loss(labels, logits, sample_weight)
        else:
            losses = self._loss_function(labels, logits) * (1 if sample_weight is None else sample_weight)
        return {"loss": tf.reduce_mean(losses), **self._update_own_metrics(labels, logits)}
