"""node2vec's walks (Grover and Leskovec, 2016), along a metapath."""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfcurva.errors import InputError, check_integer
from tfcurva.ops.sampling import flat_ids, query
from tfcurva.ops.scatter.segments import length_of
from tfcurva.store.description import record
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.schema import TypeNames
from tfcurva.store.time_guard import refuse_timed_seeds


def sample_seq_by_random_walk(
    vertices: Any,
    metapath: Sequence[TypeNames],
    repetition: int,
    p: float = 1.0,
    q: float = 1.0,
    *,
    graph: Graph | None = None,
    seed: Any = None,
) -> tf.Tensor:
    """`[N * repetition, len(metapath) + 1]` ids. Row `r * N + i` starts at `vertices[i]`.

    Steps follow edge weight. After the first, that is divided by `p` for going back, and by `q` for a vertex that is
    no neighbour of the one before. At a dead end a walk stays put for that step.
    """
    graph, vertices, repetition = resolve_graph(graph), flat_ids(vertices), check_integer("repetition", repetition)
    refuse_timed_seeds(graph, learns_edges=True)
    if not (0 < p < math.inf and 0 < q < math.inf):
        raise InputError(f"`p` and `q` must be positive and finite, but are {p} and {q}.")
    text = record("walks", repetition=repetition, p=float(p), q=float(q))
    text += b"".join(record("step", edge_type=graph.schema.relation_numbers(types)) for types in metapath)
    (walks,) = query(graph, text, [vertices], [tf.int64], seed)
    return tf.reshape(walks, [length_of(vertices, 0) * repetition, len(metapath) + 1])


def sample_pairs_by_random_walk(
    vertices: Any,
    metapath: Sequence[TypeNames],
    repetition: int,
    context_size: int,
    p: float = 1.0,
    q: float = 1.0,
    *,
    graph: Graph | None = None,
    seed: Any = None,
) -> tf.Tensor:
    """`[P, 2]` of (centre, context): for each place in each walk, those to its right and then to its left."""
    last = len(metapath)
    distances = range(1, min(check_integer("context_size", context_size), last) + 1)
    columns = [
        column
        for centre in range(last + 1)
        for side in (1, -1)
        for distance in distances
        if 0 <= centre + side * distance <= last
        for column in (centre, centre + side * distance)
    ]
    walks = sample_seq_by_random_walk(vertices, metapath, repetition, p, q, graph=graph, seed=seed)
    return tf.reshape(tf.gather(walks, tf.constant(columns, tf.int32), axis=1), [-1, 2])
