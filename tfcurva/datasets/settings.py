"""Reads the settings of sources and pipelines from their keywords, which may also hold settings for others."""

import contextlib
import contextvars
import numbers
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tfcurva.datasets.nodes import DerivedDataset, KeyDataset
from tfcurva.errors import InputError, check_integer

# The keys of a config that decide which batches a source or a pipeline gives.
ORDER_KEYS = ("seed", "start_epoch", "reuse_samples", "num_workers", "task_id", "input_context")
_seed_source: contextvars.ContextVar[random.Random | None] = contextvars.ContextVar("seed_source", default=None)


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
        return ShardedDataset(dataset.shard(self.count, self.index), self) if self.count > 1 else dataset


class ShardedDataset(DerivedDataset):
    """Tells `dataset_pipeline` that this is already one worker's share."""

    def __init__(self, source: tf.data.Dataset, share: Shard) -> None:
        super().__init__(source)
        self.share = share


@contextlib.contextmanager
def seeds_drawn_from(seed: int) -> Iterator[None]:
    """Meanwhile, pipelines that are given no seed get theirs from this one, so a run that goes on gets the same."""
    token = _seed_source.set(random.Random(seed))
    try:
        yield
    finally:
        _seed_source.reset(token)


def choose_seed(config: Mapping[str, Any]) -> int:
    """Workers must shuffle alike to get disjoint parts. Otherwise `keras.utils.set_random_seed` governs."""
    seed = config.get("seed")
    if seed is None:
        return 0 if Shard.from_config(config).count > 1 else (_seed_source.get() or random).getrandbits(63)
    if not isinstance(seed, numbers.Integral):
        raise InputError(f"A dataset's `seed` must be an integer, but is {seed!r}.")
    return int(seed)


def epoch_keys(config: Mapping[str, Any]) -> tf.data.Dataset:
    return KeyDataset(choose_seed(config), config.get("start_epoch") or 0, check_replays(config))


def check_replays(config: Mapping[str, Any]) -> int:
    return check_integer("reuse_samples", config.get("reuse_samples", 1))
