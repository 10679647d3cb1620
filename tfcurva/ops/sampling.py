"""The ops that read a graph: one batch at a time, or as datasets."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from tfcurva.errors import InputError
from tfcurva.ops.keys import as_int64, resolve_key
from tfcurva.ops.library import kernels
from tfcurva.store.graph import Graph, as_ids, store_of
from tfcurva.store.request import BoundRequest

Tensors = dict[str, tf.Tensor]


def as_id_tensor(ids: Any) -> tf.Tensor:
    if not any(tf.is_tensor(part) for part in (ids if isinstance(ids, (list, tuple)) else [ids])):
        return tf.constant(as_ids(ids))
    ids = tf.convert_to_tensor(ids)
    if not ids.dtype.is_integer:
        raise InputError(f"Vertex ids must be integers, but are {ids.dtype.name}. `graph.ids(keys)` translates keys.")
    return tf.cast(ids, tf.int64)


def flat_ids(ids: Any) -> tf.Tensor:
    return tf.reshape(as_id_tensor(ids), [-1])


def sample_batch(request: BoundRequest, seeds: Any, seed: Any = None) -> Tensors:
    """Samples and reads one batch now, on the direct plan. Returns the core's outputs by name."""
    outputs = kernels.tfcurva_sample_batch(
        as_id_tensor(seeds),
        resolve_key(seed),
        graph=store_of(request.graph).description,
        request=request.text,
        names=list(request.output_types),
        output_types=[tf.as_dtype(name) for name in request.output_types.values()],
    )
    return dict(zip(request.output_types, outputs, strict=True))


def query(
    graph: Graph, text: bytes, inputs: Sequence[tf.Tensor], types: Sequence[tf.DType], key: Any = (0, 0)
) -> list[tf.Tensor]:
    """Runs one of kernels/core/queries/query.cc, whose results are flat. A `key` of None draws afresh."""
    return list(
        kernels.tfcurva_query(
            resolve_key(key), list(inputs), graph=store_of(graph).description, query=text, output_types=types
        )
    )


def key_dataset(seed: int, first_epoch: int, replays: int) -> tf.data.Dataset:
    """An endless dataset of each batch's key. Each iterator that is read takes the next epoch.

    Each `replays` epochs in a row have the same keys.
    """
    spec, counter = tf.TensorSpec([2], tf.int64), secrets.token_hex(16)
    handle = kernels.tfcurva_key_dataset(
        seed=as_int64(seed),
        first_epoch=first_epoch,
        replays=replays,
        counter=counter,
        **_element_attributes(spec),
    )
    dataset = tf.data.experimental.from_variant(handle, spec)
    dataset._tfcurva_epochs = (counter, seed)
    return dataset


def keep_epochs(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """The same dataset, whose checkpoints also hold the epoch of every key dataset behind it."""
    marks = dict(mark for source in lineage(dataset) if (mark := getattr(source, "_tfcurva_epochs", None)))
    handle = kernels.tfcurva_epoch_keeper_dataset(
        tf.data.experimental.to_variant(dataset),
        counters=list(marks),
        seeds=", ".join(map(str, dict.fromkeys(marks.values()))),
        **dataset._flat_structure,
    )
    return _DerivedDataset(handle, dataset.element_spec, dataset)


def lineage(dataset: tf.data.Dataset) -> Iterator[tf.data.Dataset]:
    """The dataset and all that it is made from."""
    yield dataset
    for source in dataset._inputs():
        yield from lineage(source)


def batch_dataset(
    keyed_seeds: tf.data.Dataset, request: BoundRequest, arrange: Callable[[dict], Any], options: bytes
) -> tf.data.Dataset:
    """Turns a dataset of `(int64 seeds, key)` into batches, made ahead within the graph's `memory`.

    `arrange` puts the core's outputs into the structure of a batch, and must do nothing else to them.
    """
    one_batch = tf.function(lambda seeds, key: sample_batch(request, seeds, key), autograph=False)
    outputs = one_batch.get_concrete_function(*keyed_seeds.element_spec).structured_outputs
    spec = arrange({name: tf.TensorSpec(tensor.shape, tensor.dtype) for name, tensor in outputs.items()})
    handle = kernels.tfcurva_batch_dataset(
        tf.data.experimental.to_variant(keyed_seeds),
        graph=store_of(request.graph).description,
        request=request.text,
        names=tf.nest.flatten(arrange({name: name for name in outputs})),
        options=options,
        planner=secrets.token_hex(16),
        **_element_attributes(spec),
    )
    return _DerivedDataset(handle, spec, keyed_seeds)


def _element_attributes(spec: Any) -> dict[str, list]:
    specs = tf.nest.flatten(spec)
    return {"output_types": [entry.dtype for entry in specs], "output_shapes": [entry.shape for entry in specs]}


class _DerivedDataset(tf.data.Dataset):
    """Unlike `from_variant`, this keeps its input alive, with the tables and generators that the input uses."""

    def __init__(self, handle: tf.Tensor, spec: Any, source: tf.data.Dataset) -> None:
        self._spec, self._source = spec, source
        super().__init__(handle)

    def _inputs(self) -> list[tf.data.Dataset]:
        return [self._source]

    @property
    def element_spec(self) -> Any:
        return self._spec
