"""What Galileo's supervised and unsupervised models share."""

import abc
from collections.abc import Mapping
from typing import Any

import tensorflow as tf


class BaseModule(abc.ABC):
    """The hooks that turn a batch's entries into tensors."""

    @abc.abstractmethod
    def unpack_sample(self, inputs: Mapping[str, Any]) -> tuple: ...

    def convert_ids_tensor(self, inputs: Any) -> tf.Tensor:
        return tf.reshape(tf.cast(inputs, tf.int64), [-1])

    def convert_features_tensor(self, inputs: Any) -> Any:
        return inputs if isinstance(inputs, Mapping) else tf.convert_to_tensor(inputs)


def as_prediction(ids: tf.Tensor, encoded: tf.Tensor) -> dict[str, tf.Tensor]:
    """One row for each id. An encoder that ends in `tf.squeeze` has no known rank, and no batch axis for one seed."""
    count = tf.size(ids)
    width = encoded.shape[-1] if (encoded.shape.rank or 0) > 1 else None
    return {"ids": ids, "embeddings": tf.reshape(encoded, [count, width or tf.size(encoded) // tf.maximum(count, 1)])}
