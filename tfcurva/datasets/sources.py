"""Sources of seeds. Programs pass one config to all, so each ignores other keywords, but for near misses of its own."""

import math
from typing import Any

import tensorflow as tf

from tfcurva.batching.seeds import PairNumbers, VertexSeeds, differ_in_weight, order_fields
from tfcurva.datasets.keywords import checks_spelling
from tfcurva.datasets.nodes import DerivedDataset, find_behind, keep_epochs
from tfcurva.datasets.settings import ORDER_KEYS, Shard, epoch_keys
from tfcurva.errors import InputError, check_integer
from tfcurva.ops.sampling import query
from tfcurva.store.description import record
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.schema import TypeNames
from tfcurva.store.time_guard import refuse_held_out_edges


class BatchedSource(DerivedDataset):
    """A source that has made its own batches. It also keeps the graph open."""

    def __init__(self, source: tf.data.Dataset, graph: Graph, description: bytes | None) -> None:
        super().__init__(source)
        self.open_graph = graph
        self.description = description  # Of vertices, from which the engine can tell the next epoch's seeds.

    @staticmethod
    def behind(dataset: tf.data.Dataset) -> "BatchedSource | None":
        return next(find_behind(dataset, BatchedSource), None)


@checks_spelling(*ORDER_KEYS)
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
    graph = resolve_graph(graph)
    seeds = VertexSeeds(graph, vertex_type, split, batch_size, repeat, shuffle)
    items = _read_items(graph, seeds.description, 1, seeds.count, seeds.batch_size, repeat, config)
    return BatchedSource(items, graph, seeds.description)


@checks_spelling(*ORDER_KEYS)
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
    graph = resolve_graph(graph)
    seeds = PairNumbers(graph, split, batch_size, repeat, shuffle)
    count = seeds.count
    if most_batches is not None:
        count = min(count, check_integer("most_batches", most_batches) * seeds.batch_size)
    items = _read_items(graph, seeds.description, 1, count, seeds.batch_size, repeat, config)
    return BatchedSource(items, graph, seeds.description)


@checks_spelling(*ORDER_KEYS)
def EdgeDataset(
    edge_types: TypeNames | None = None,
    batch_size: int | None = None,
    *,
    graph: Graph | None = None,
    split: str | None = None,
    repeat: bool = True,
    shuffle: bool = True,
    **config: Any,
) -> tf.data.Dataset:
    """`VertexDataset` for edges: `(src, dst, type)` of int64, int64 and uint8, each `[1, batch_size]`.

    It gives all edges of its graph. So the only `split` that it takes is `train`, of a graph that `split_edges` gave.
    """
    graph, batch_size = resolve_graph(graph), check_integer("batch_size", batch_size)
    refuse_held_out_edges(graph)
    if split is not None and not (split == "train" and graph.manifest.pairs):
        raise InputError(
            f"`EdgeDataset` gives all edges of its graph, so it cannot keep to split={split!r}. For the training "
            "edges, pass it `graph=split_edges(graph, links=...)`. `PairDataset` and `batches` give that graph's other "
            "splits."
        )
    types = graph.schema.relation_numbers([] if edge_types is None else edge_types)
    stored = graph.manifest.edge_types
    count = sum(stored[number].count for number in set(types) or range(len(stored)))
    if repeat and count == 0:
        raise InputError(f"{graph.path} has no edge of the types {types or graph.edge_types}.")
    order = order_fields(batch_size, repeat, shuffle, differ_in_weight(stored, types))
    edges = _read_items(graph, record("edge_batch", edge_type=types, **order), 3, count, batch_size, repeat, config)
    return BatchedSource(edges, graph, None)


def _read_items(
    graph: Graph, source: bytes, columns: int, count: int, batch_size: int, repeat: bool, config: dict[str, Any]
) -> tf.data.Dataset:
    """This worker's batches of the `count` items of `source`: one column of ids, or the three of edges."""

    def read(key: tf.Tensor) -> Any:
        flat = query(graph, source, [], [tf.int64] * columns, key)
        rows = [tf.ensure_shape(column[None], [1, batch_size if repeat else None]) for column in flat]
        return rows[0] if columns == 1 else (*rows[:2], tf.cast(rows[2], tf.uint8))

    keys = epoch_keys(config) if repeat else epoch_keys(config).take(math.ceil(count / batch_size))
    return keep_epochs(Shard.from_config(config).apply(keys)).map(read)
