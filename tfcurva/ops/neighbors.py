"""The ops on vertices' neighbours. An empty list of edge types means all."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.batching.requests import MetapathRequest
from tfcurva.errors import InputError, check_integer
from tfcurva.ops.sampling import flat_ids, query, sample_batch
from tfcurva.ops.scatter.segments import length_of
from tfcurva.store.description import record
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.schema import TypeNames
from tfcurva.store.time_guard import refuse_timed_seeds


def sample_seq_by_multi_hop(
    vertices: Any,
    metapath: Sequence[TypeNames],
    fanouts: Sequence[int] | None = None,
    has_weight: bool = False,
    *,
    counts: Sequence[int] | None = None,
    graph: Graph | None = None,
    seed: Any = None,
) -> list[tf.Tensor]:
    """`[ids]` or `[ids, weights]`: each vertex's tree, breadth first. `counts` is another name for `fanouts`."""
    if (fanouts := counts if fanouts is None else fanouts) is None:
        raise InputError("`sample_seq_by_multi_hop` needs `fanouts`.")
    refuse_timed_seeds(graph := resolve_graph(graph))
    spec = MetapathRequest(metapath, fanouts, "dense", has_weight).bind(graph)
    batch = sample_batch(spec, vertices, seed)
    return [batch[keys.IDS], batch[keys.TREE_WEIGHTS]] if has_weight else [batch[keys.IDS]]


def sample_neighbors(
    vertices: Any,
    edge_types: TypeNames,
    count: int,
    has_weight: bool = False,
    *,
    graph: Graph | None = None,
    seed: Any = None,
) -> list[tf.Tensor]:
    """`[ids]` or `[ids, weights]`, each `[N, count]`, drawn by weight and with replacement.

    A vertex with no such edge stands in as its own neighbour, with weight 0.
    """
    count = check_integer("count", count, 0)
    trees = sample_seq_by_multi_hop(vertices, [edge_types], [max(count, 1)], has_weight, graph=graph, seed=seed)
    return [tree[:, 1 : count + 1] for tree in trees]


def get_topk_neighbors(
    vertices: Any, edge_types: TypeNames, k: int, has_weight: bool = False, *, graph: Graph | None = None
) -> list[tf.Tensor]:
    """`[ids]` or `[ids, weights]`, each `[N, k]`: the heaviest edges, lightest first.

    Between equal weights the smaller id wins. A short row is padded at the front with the vertex, at weight 0.
    """
    graph, vertices, k = resolve_graph(graph), flat_ids(vertices), check_integer("k", k, 0)
    refuse_timed_seeds(graph)
    text = record("heaviest_neighbors", edge_type=graph.schema.relation_numbers(edge_types), k=k)
    results = query(graph, text, [vertices], [tf.int64, tf.float32])
    return [tf.reshape(result, [length_of(vertices, 0), k]) for result in results[: 2 if has_weight else 1]]


def get_full_neighbors(
    vertices: Any, edge_types: TypeNames, has_weight: bool = False, *, graph: Graph | None = None
) -> list[tf.Tensor]:
    """`[ids, index]` or `[ids, weights, index]`: all edges, flat, and each vertex's int32 (start, count) in them."""
    graph, vertices = resolve_graph(graph), flat_ids(vertices)
    refuse_timed_seeds(graph)
    text = record("full_neighbors", edge_type=graph.schema.relation_numbers(edge_types))
    ids, weights, offsets = query(graph, text, [vertices], [tf.int64, tf.float32, tf.int64])
    index = tf.cast(tf.stack([offsets[:-1], offsets[1:] - offsets[:-1]], 1), tf.int32)
    index = tf.ensure_shape(index, [vertices.shape[0], 2])
    return [ids, weights, index] if has_weight else [ids, index]
