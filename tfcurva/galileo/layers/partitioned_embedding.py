"""Galileo's `PartitionedEmbedding`: a table whose rows are spread over parameter servers."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf


@keras.saving.register_keras_serializable(package="tfcurva")
class PartitionedEmbedding(keras.layers.Embedding):
    """Under parameter servers, its rows lie in `num_of_ps` shards, which go to the servers in turn.

    Otherwise it is a plain `Embedding`. It is saved as one table either way.
    """

    built: bool

    def __init__(self, input_dim: int, output_dim: int, num_of_ps: int = 1, **kwargs: Any) -> None:
        super().__init__(input_dim, output_dim, **kwargs)
        self.num_of_ps = num_of_ps
        self.shards: list[keras.Variable] = []

    def build(self, input_shape: Any = None) -> None:
        if self.built:
            return
        if self.num_of_ps < 2 or not isinstance(tf.distribute.get_strategy(), tf.distribute.ParameterServerStrategy):
            super().build(input_shape)
            return
        count = min(self.num_of_ps, self.input_dim)
        options = {"regularizer": self.embeddings_regularizer, "constraint": self.embeddings_constraint}
        for number in range(count):
            shape = ((self.input_dim + count - 1 - number) // count, self.output_dim)
            # An initializer gives the same values at each call, so each shard gets one of its own.
            initializer = keras.initializers.get(keras.initializers.serialize(self.embeddings_initializer))
            # Checkpoints know shards by this name, and save them as one table.
            self.shards.append(self.add_weight(shape, initializer, name=f"embeddings_shard{number}", **options))
        self.built = True

    @property
    def embeddings(self) -> Any:
        return tf.concat([shard.value for shard in self.shards], 0) if self.shards else super().embeddings

    def call(self, inputs: Any) -> tf.Tensor:
        if not self.shards:
            return super().call(inputs)
        shards = [shard.value for shard in self.shards]
        return tf.cast(tf.nn.embedding_lookup(shards, tf.cast(inputs, tf.int64)), self.compute_dtype)

    def save_own_variables(self, store: Any) -> None:
        if self.shards:
            store["0"] = np.concatenate([shard.numpy() for shard in self.shards])
        else:
            super().save_own_variables(store)

    def load_own_variables(self, store: Any) -> None:
        if not self.shards:
            super().load_own_variables(store)
            return
        for shard, rows in zip(self.shards, np.array_split(store["0"], len(self.shards)), strict=True):
            shard.assign(rows)
