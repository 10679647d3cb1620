"""The settings that sources and pipelines read from the one config that Galileo programs pass to everything."""

import numbers
import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tfcurva.errors import InputError, check_integer
from tfcurva.ops.sampling import key_dataset


@dataclass(frozen=True)
class Shard:
    count: int = 1
    index: int = 0

    @staticmethod
    def from_config(config: Mapping[str, Any]) -> "Shard":
        if context := config.get("input_context"):
            return Shard(context.num_input_pipelines, context.input_pipeline_id)
        count, index = config.get("num_workers") or 1, config.get("task_id") or 0
        if not 0 <= index < count:
            raise InputError(f"`task_id` must be below `num_workers`, but they are {index} and {count}.")
        return Shard(count, index)

    def apply(self, dataset: tf.data.Dataset) -> tf.data.Dataset:
        return self.mark(dataset.shard(self.count, self.index)) if self.count > 1 else dataset

    def mark(self, dataset: tf.data.Dataset) -> tf.data.Dataset:
        """Tells `dataset_pipeline` that this is already one worker's share."""
        dataset._tfcurva_shard = self
        return dataset


def choose_seed(config: Mapping[str, Any]) -> int:
    """Workers must shuffle alike to get disjoint parts. Otherwise `keras.utils.set_random_seed` governs."""
    seed = config.get("seed")
    if seed is None:
        return 0 if Shard.from_config(config).count > 1 else random.getrandbits(63)
    if not isinstance(seed, numbers.Integral):
        raise InputError(f"A dataset's `seed` must be an integer, but is {seed!r}.")
    return int(seed)


def epoch_keys(config: Mapping[str, Any]) -> tf.data.Dataset:
    return key_dataset(choose_seed(config), config.get("start_epoch") or 0, check_replays(config))


def check_replays(config: Mapping[str, Any]) -> int:
    return check_integer("reuse_samples", config.get("reuse_samples", 1))


def check_batch_size(batch_size: Any) -> int:
    return check_integer("batch_size", batch_size)
