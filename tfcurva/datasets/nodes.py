"""The dataset ops, as classes, so that a pipeline can look for them among what a dataset is made from."""

import secrets
from collections.abc import Iterator
from typing import Any, TypeVar

import tensorflow as tf

from tfcurva.batching.seeds import PipelineOptions
from tfcurva.datasets.read_plan import ReadPlan
from tfcurva.ops.keys import as_int64
from tfcurva.ops.library import kernels
from tfcurva.ops.sampling import sample_batch

_Node = TypeVar("_Node")


class DerivedDataset(tf.data.Dataset):
    """`source` itself, or an op on it. Unlike `from_variant`, it keeps alive the tables that `source` uses."""

    def __init__(self, source: tf.data.Dataset, handle: tf.Tensor | None = None, element_spec: Any = None) -> None:
        self._source = source
        self._spec = source.element_spec if element_spec is None else element_spec
        super().__init__(tf.data.experimental.to_variant(source) if handle is None else handle)

    def _inputs(self) -> list[tf.data.Dataset]:
        return [self._source]

    @property
    def element_spec(self) -> Any:
        return self._spec


class KeyDataset(tf.data.Dataset):
    """Gives each batch's key, without end. Each iterator that is read takes the next epoch.

    Each `replays` epochs in a row have the same keys.
    """

    def __init__(self, seed: int, first_epoch: int, replays: int) -> None:
        self.seed, self.counter_name = seed, secrets.token_hex(16)
        handle = kernels.tfcurva_key_dataset(
            seed=as_int64(seed),
            first_epoch=first_epoch,
            replays=replays,
            counter=self.counter_name,
            **_element_attributes(self.element_spec),
        )
        super().__init__(handle)

    def _inputs(self) -> list[tf.data.Dataset]:
        return []

    @property
    def element_spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([2], tf.int64)


def find_behind(dataset: tf.data.Dataset, kind: type[_Node]) -> Iterator[_Node]:
    """Finds the datasets of this class among `dataset` and its inputs, nearest first."""
    if isinstance(dataset, kind):
        yield dataset
    for source in dataset._inputs():
        yield from find_behind(source, kind)


def keep_epochs(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Makes the dataset's checkpoints also hold the epoch of every key dataset behind it."""
    seeds = {keys.counter_name: keys.seed for keys in find_behind(dataset, KeyDataset)}
    handle = kernels.tfcurva_epoch_keeper_dataset(
        tf.data.experimental.to_variant(dataset),
        counters=list(seeds),
        seeds=", ".join(map(str, dict.fromkeys(seeds.values()))),
        **dataset._flat_structure,
    )
    return DerivedDataset(dataset, handle)


def batch_dataset(keyed_seeds: tf.data.Dataset, plan: ReadPlan, options: PipelineOptions) -> tf.data.Dataset:
    """Turns a dataset of `(int64 seeds, key)` into batches, made ahead within the graph's `memory`."""
    spec, arrange = plan.spec, plan.arrange
    one_batch = tf.function(lambda seeds, key: sample_batch(spec, seeds, key), autograph=False)
    outputs = one_batch.get_concrete_function(*keyed_seeds.element_spec).structured_outputs
    element_spec = arrange({name: tf.TensorSpec(tensor.shape, tensor.dtype) for name, tensor in outputs.items()})
    handle = kernels.tfcurva_batch_dataset(
        tf.data.experimental.to_variant(keyed_seeds),
        graph=spec.graph.description,
        request=spec.text,
        names=tf.nest.flatten(arrange({name: name for name in outputs})),
        options=options.text(spec.graph),
        planner=secrets.token_hex(16),
        **_element_attributes(element_spec),
    )
    batches = DerivedDataset(keyed_seeds, handle, element_spec)
    return batches.map(plan.finish) if plan.finish else batches


def _element_attributes(spec: Any) -> dict[str, list]:
    specs = tf.nest.flatten(spec)
    return {"output_types": [entry.dtype for entry in specs], "output_shapes": [entry.shape for entry in specs]}
