"""Sources of seed vertices. Each ignores keywords that it does not know, since programs pass one config to all."""

import math
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tfcurva.datasets.settings import Shard, check_batch_size, epoch_keys
from tfcurva.kernels import _engine
from tfcurva.ops.sampling import keep_epochs, lineage, vertex_batch
from tfcurva.store.description import record
from tfcurva.store.graph import Graph, TypeNames, resolve_graph


@dataclass(frozen=True)
class BatchedSource:
    """Marks a source that has made its own batches. It also keeps the graph open."""

    graph: Graph
    shard: Shard
    description: bytes  # From which the engine can tell the next epoch's seeds.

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
    graph, batch_size, shard = resolve_graph(graph), check_batch_size(batch_size), Shard.from_config(config)
    types = graph._type_numbers("vertex", [] if vertex_type is None else vertex_type)
    if split is not None:
        graph._check_split(split)
    chosen = [graph._manifest.vertex_types[number] for number in types] or graph._manifest.vertex_types
    weights = {weight for entry in chosen if entry.count for weight in entry.weight_range}
    source = record(
        "vertices",
        vertex_type=types,
        split=split,
        batch_size=batch_size,
        repeat=bool(repeat),
        shuffle=bool(shuffle),
        by_weight=bool(repeat and shuffle and len(weights) > 1),
    )
    count = _engine.count_vertices(graph._native, source)
    keys = epoch_keys(config)
    if not repeat:
        keys = keys.take(math.ceil(count / batch_size))
    shape = [1, batch_size if repeat else None]
    dataset = keep_epochs(shard.apply(keys)).map(lambda key: tf.ensure_shape(vertex_batch(graph, source, key), shape))
    dataset._tfcurva_source = BatchedSource(graph, shard, source)
    return dataset


def TensorDataset(tensor: Any, **config: Any) -> tf.data.Dataset:
    """The slices of `tensor` along its first axis, in order."""
    is_empty_list = isinstance(tensor, list) and not tensor  # TensorFlow would take it for floats.
    return tf.data.Dataset.from_tensor_slices(tf.zeros([0], tf.int64) if is_empty_list else tensor)
