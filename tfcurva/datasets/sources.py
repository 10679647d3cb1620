"""Sources of seeds. Each ignores keywords that it does not know, since programs pass one config to all."""

import math
from typing import Any

import tensorflow as tf

from tfcurva.batching.seeds import PairNumbers, VertexSeeds, differ_in_weight, order_fields
from tfcurva.datasets.nodes import DerivedDataset, find_behind, keep_epochs
from tfcurva.datasets.settings import Shard, check_batch_size, epoch_keys, warn_of_near_misses
from tfcurva.errors import InputError, check_integer
from tfcurva.ops.sampling import query
from tfcurva.store.description import record
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.schema import TypeNames


class BatchedSource(DerivedDataset):
    """A source that has made its own batches. It also keeps the graph open."""

    def __init__(self, source: tf.data.Dataset, graph: Graph, description: bytes | None) -> None:
        super().__init__(source)
        self.open_graph = graph
        self.description = description  # Of vertices, from which the engine can tell the next epoch's seeds.

    @staticmethod
    def behind(dataset: tf.data.Dataset) -> "BatchedSource | None":
        return next(find_behind(dataset, BatchedSource), None)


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
    warn_of_near_misses({**config, "split": split, "vertex_type": vertex_type, "batch_size": batch_size})
    graph = resolve_graph(graph)
    seeds = VertexSeeds(graph, vertex_type, split, batch_size, repeat, shuffle)
    return _batched(graph, seeds, seeds.count, repeat, config)


def PairDataset(
    batch_size: int | None = None,
    *,
    graph: Graph | None = None,
    split: str | None = None,
    repeat: bool = True,
    shuffle: bool = True,
    most_batches: int | None = None,
    **config: Any,
) -> tf.data.Dataset:
    """`VertexDataset` for the seeds that `split_edges` or `with_labels` gave, by number. `PairTransform` takes it.

    Without `repeat`, a pass ends after `most_batches`, and the next one starts on another permutation.
    """
    warn_of_near_misses({**config, "split": split, "batch_size": batch_size})
    graph = resolve_graph(graph)
    seeds = PairNumbers(graph, split, batch_size, repeat, shuffle)
    count = seeds.count
    if most_batches is not None:
        count = min(count, check_integer("most_batches", most_batches) * seeds.batch_size)
    return _batched(graph, seeds, count, repeat, config)


def _batched(
    graph: Graph, seeds: VertexSeeds | PairNumbers, count: int, repeat: bool, config: dict[str, Any]
) -> tf.data.Dataset:
    source, shape = seeds.description, [1, seeds.batch_size if repeat else None]

    def read(key: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(query(graph, source, [], [tf.int64], key)[0][None], shape)

    return BatchedSource(_batch_keys(count, seeds.batch_size, repeat, config).map(read), graph, source)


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
    warn_of_near_misses({**config, "edge_types": edge_types, "batch_size": batch_size})
    graph, batch_size = resolve_graph(graph), check_batch_size(batch_size)
    types = graph.schema.relation_numbers([] if edge_types is None else edge_types)
    stored = graph.manifest.edge_types
    count = sum(stored[number].count for number in set(types) or range(len(stored)))
    if repeat and count == 0:
        raise InputError(f"{graph.path} has no edge of the types {types or graph.edge_types}.")
    order = order_fields(batch_size, repeat, shuffle, differ_in_weight(stored, types))
    source = record("edge_batch", edge_type=types, **order)

    def read(key: tf.Tensor) -> tuple[tf.Tensor, ...]:
        columns = query(graph, source, [], [tf.int64] * 3, key)
        src, dst, numbers = (tf.ensure_shape(column[None], [1, batch_size if repeat else None]) for column in columns)
        return src, dst, tf.cast(numbers, tf.uint8)

    return BatchedSource(_batch_keys(count, batch_size, repeat, config).map(read), graph, None)


def _batch_keys(count: int, batch_size: int, repeat: bool, config: dict[str, Any]) -> tf.data.Dataset:
    keys = epoch_keys(config)
    return keep_epochs(Shard.from_config(config).apply(keys if repeat else keys.take(math.ceil(count / batch_size))))
