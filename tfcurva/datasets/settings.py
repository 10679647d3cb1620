"""Reads the settings of sources and pipelines from their keywords, which may also hold settings for others."""

import contextlib
import contextvars
import difflib
import numbers
import random
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tfcurva.datasets.nodes import DerivedDataset, KeyDataset
from tfcurva.errors import InputError, check_integer

# The keys whose misspelling would change the batches without a word.
_KNOWN_KEYS = (
    *("split", "vertex_type", "edge_types", "batch_size", "repeat", "shuffle", "seed", "graph", "start_epoch"),
    *("num_epochs", "reuse_samples", "num_workers", "task_id", "input_context", "data_service", "layout"),
)
# Keys that are meant for others, and come close to one of those.
_OTHERS_KEYS = ("edge_type", "vertex_types", "batch_num", "num_ps", "task_type", "input_file", "vertex_ids")
_NEAR_MISS_RATIO = 0.8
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


def warn_of_near_misses(config: Mapping[str, Any]) -> list[str]:
    """Returns the keys that it warned of. A config may hold keys for others, so only a near miss is suspect."""
    suspects = []
    for key in sorted(config.keys() - {*_KNOWN_KEYS, *_OTHERS_KEYS}):
        for known in difflib.get_close_matches(key.lower(), _KNOWN_KEYS, 1, _NEAR_MISS_RATIO):
            if config.get(known) is None:
                warnings.warn(f"The keyword {key!r} is ignored. Did you mean {known!r}?", stacklevel=3)
                suspects.append(key)
    return suspects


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
