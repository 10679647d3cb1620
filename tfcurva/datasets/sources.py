"""Sources of seeds. Each ignores keywords that it does not know, since programs pass one config to all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tfcurva.datasets.settings import Shard, check_batch_size, epoch_keys
from tfcurva.errors import InputError
from tfcurva.kernels import _engine
from tfcurva.ops.sampling import keep_epochs, lineage, query
from tfcurva.store.description import record
from tfcurva.store.graph import Graph, resolve_graph, store_of
from tfcurva.store.schema import TypeNames


@dataclass(frozen=True)
class BatchedSource:
    """Marks a source that has made its own batches. It also keeps the graph open."""

    graph: Graph
    description: bytes | None  # Of vertices, from which the engine can tell the next epoch's seeds.

    @staticmethod
    def behind(dataset: tf.data.Dataset) -> "BatchedSource | None":
        return next((mark for source in lineage(dataset) if (mark := getattr(source, "_tfcurva_source", None))), None)


def VertexDataset(
    vertex_type: TypeNames | None = None,
    batch_size: int | None = None,
    *,
    graph: Graph | None = None,
    split: str | None = None,
    repeat: bool = True,
    shuffle: bool = True,
    **config: Any,
) -> tf.data.Dataset:
    """A dataset of int64 vertex ids, already in batches of shape `[1, batch_size]`.

    It is one fresh permutation after another. Where vertices differ in weight, an endless dataset over whole types
    draws by weight instead. Each new iterator shuffles anew.

    Args:
        vertex_type: The types to draw from, by number or name. By default, all.
        batch_size: Ids in a batch.
        graph: By default, the graph of `start_service`.
        split: Draws from this named split alone.
        repeat: If False, gives each vertex exactly once, and the last batch may be short.
        shuffle: If False, keeps the store's order.
        **config: `seed`, `start_epoch`, `reuse_samples` and the keys for sharding, as `dataset_pipeline` takes them.
    """
    graph, batch_size = resolve_graph(graph), check_batch_size(batch_size)
    types = store_of(graph).schema.vertex_type_numbers([] if vertex_type is None else vertex_type)
    if split is not None:
        store_of(graph).check_split(split)
    by_weight = split is None and _differ_in_weight(store_of(graph).manifest.vertex_types, types)
    source = record("vertex_batch", vertex_type=types, split=split, **_order(batch_size, repeat, shuffle, by_weight))
    shape = [1, batch_size if repeat else None]
    dataset = _batch_keys(_engine.count_vertices(store_of(graph).native, source), batch_size, repeat, config).map(
        lambda key: tf.ensure_shape(query(graph, source, [], [tf.int64], key)[0][None], shape)
    )
    dataset._tfcurva_source = BatchedSource(graph, source)
    return dataset


def EdgeDataset(
    edge_types: TypeNames | None = None,
    batch_size: int | None = None,
    *,
    graph: Graph | None = None,
    repeat: bool = True,
    shuffle: bool = True,
    **config: Any,
) -> tf.data.Dataset:
    """`VertexDataset` for edges: `(src, dst, type)` of int64, int64 and uint8, each `[1, batch_size]`."""
    graph, batch_size = resolve_graph(graph), check_batch_size(batch_size)
    types, stored = (
        store_of(graph).schema.relation_numbers([] if edge_types is None else edge_types),
        store_of(graph).manifest.edge_types,
    )
    count = sum(stored[number].count for number in set(types) or range(len(stored)))
    if repeat and count == 0:
        raise InputError(f"{graph.path} has no edge of the types {types or graph.edge_types}.")
    source = record(
        "edge_batch", edge_type=types, **_order(batch_size, repeat, shuffle, _differ_in_weight(stored, types))
    )

    def read(key: tf.Tensor) -> tuple[tf.Tensor, ...]:
        columns = query(graph, source, [], [tf.int64] * 3, key)
        src, dst, numbers = (tf.ensure_shape(column[None], [1, batch_size if repeat else None]) for column in columns)
        return src, dst, tf.cast(numbers, tf.uint8)

    dataset = _batch_keys(count, batch_size, repeat, config).map(read)
    dataset._tfcurva_source = BatchedSource(graph, None)
    return dataset


def _differ_in_weight(stored: Sequence[Any], numbers: list[int]) -> bool:
    chosen = [stored[number] for number in numbers] or stored
    return len({weight for entry in chosen if entry.count for weight in entry.weight_range}) > 1


def _order(batch_size: int, repeat: bool, shuffle: bool, by_weight: bool) -> dict[str, Any]:
    flags = {"repeat": repeat, "shuffle": shuffle, "by_weight": by_weight and repeat and shuffle}
    return {"batch_size": batch_size, **{name: bool(value) for name, value in flags.items()}}


def _batch_keys(count: int, batch_size: int, repeat: bool, config: dict[str, Any]) -> tf.data.Dataset:
    keys = epoch_keys(config)
    return keep_epochs(Shard.from_config(config).apply(keys if repeat else keys.take(math.ceil(count / batch_size))))


def RangeDataset(start: int, end: int, step: int = 1, **config: Any) -> tf.data.Dataset:
    """The int64 numbers from `start` up to, and without, `end`."""
    return tf.data.Dataset.range(start, end, step)


def TensorDataset(tensor: Any, **config: Any) -> tf.data.Dataset:
    """The slices of `tensor` along its first axis, in order."""
    is_empty_list = isinstance(tensor, list) and not tensor  # TensorFlow would take it for floats.
    return tf.data.Dataset.from_tensor_slices(tf.zeros([0], tf.int64) if is_empty_list else tensor)
