"""Draws of vertices and edges from whole types: independent, and in proportion to weight."""

from typing import Any

import tensorflow as tf

from tfcurva.errors import check_integer
from tfcurva.ops.sampling import query
from tfcurva.store.description import record
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.schema import TypeNames
from tfcurva.store.time_guard import refuse_held_out_edges


def sample_vertices(types: TypeNames, count: Any, *, graph: Graph | None = None, seed: Any = None) -> list[tf.Tensor]:
    """`[ids]` of shape `[len(types), count]`, a row for each type. No types means one row from all."""
    graph = resolve_graph(graph)
    return draw_items(graph, "vertex", graph.schema.vertex_type_numbers(types) or [[]], count, seed)


def sample_edges(types: TypeNames, count: Any, *, graph: Graph | None = None, seed: Any = None) -> list[tf.Tensor]:
    """`[src, dst, type]` of int64, int64 and uint8, each shaped as for `sample_vertices`."""
    refuse_held_out_edges(graph := resolve_graph(graph))
    src, dst, numbers = draw_items(graph, "edge", graph.schema.relation_numbers(types) or [[]], count, seed)
    return [src, dst, tf.cast(numbers, tf.uint8)]


def draw_items(graph: Graph, kind: str, rows: list[Any], count: Any, seed: Any) -> list[tf.Tensor]:
    """Each of `rows` is a type's number, or a list of them to draw from together."""
    count = tf.reshape(tf.cast(count, tf.int64), []) if tf.is_tensor(count) else check_integer("count", count, 0)
    text = record("sample_vertices" if kind == "vertex" else "sample_edges")
    text += b"".join(record("row", **{f"{kind}_type": types}) for types in rows)
    types = [tf.int64] * (1 if kind == "vertex" else 3)
    results = query(graph, text, [tf.convert_to_tensor(count, tf.int64)], types, seed)
    return [tf.reshape(result, [len(rows), count]) for result in results]
