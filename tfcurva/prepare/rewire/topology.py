"""A store's edges as a simple undirected graph in memory, and its curvature."""

import os
from collections.abc import Sequence

import numpy as np

from tfcurva.errors import InputError
from tfcurva.kernels import _engine
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.memory import format_bytes, memory_bytes
from tfcurva.store.schema import TypeNames
from tfcurva.store.time_guard import refuse_held_out_edges

_MAX_VERTICES = (1 << 31) - 1
# Both ends' lists, the counts, the two queues, and the arrays that are compared and reported.
_BYTES_PER_EDGE, _BYTES_PER_VERTEX, _BYTES_PER_VERTEX_AND_THREAD = 96, 64, 8
_LOW_BITS, _HALF = np.uint64(0xFFFFFFFF), np.uint64(32)


def curvature(
    graph: Graph | str | os.PathLike | None = None,
    *,
    edge_types: TypeNames = (),
    memory: str | int | None = None,
    threads: int | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The exact Balanced Forman curvature of each undirected edge, as `(src, dst, value)` with the ends' ids.

    An arc either way makes an edge, repeats count once, and self-loops and weights not at all.

    Args:
        edge_types: Those that make up the graph. By default, all.
        memory: The most to use. By default, half of what is free.
        threads: By default, one for each core.
    """
    graph = resolve_graph(graph)
    chosen = graph.schema.relation_numbers(edge_types) or range(len(graph.edge_types))
    pairs, flow = load_flow(graph, chosen, memory_bytes(memory), threads)
    values = flow.curvature()
    del flow
    low, high = unpack(pairs)
    return graph.ids_at(low), graph.ids_at(high), values


def pack_pairs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.minimum(a, b).astype(np.uint64) << _HALF | np.maximum(a, b).astype(np.uint64)


def unpack(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (pairs >> _HALF).view(np.int64), (pairs & _LOW_BITS).view(np.int64)


def load_flow(
    graph: Graph, relations: Sequence[int], budget: int, threads: int | None, growth: int = 0
) -> tuple[np.ndarray, _engine.Flow]:
    """The ascending pairs, and the graph of them with its curvature. `growth` is how many edges may be added."""
    refuse_held_out_edges(graph)
    threads = threads or len(os.sched_getaffinity(0))
    if graph.num_vertices > _MAX_VERTICES:
        raise InputError(
            f"Curvature takes at most {_MAX_VERTICES} vertices, but {graph.path} has {graph.num_vertices}."
        )
    arcs = sum(graph.schema.relations[number].count for number in relations)

    def check_room(edges: int, remark: str) -> None:
        per_vertex = _BYTES_PER_VERTEX + _BYTES_PER_VERTEX_AND_THREAD * threads
        needed = (edges + min(growth, graph.num_vertices**2 // 2)) * _BYTES_PER_EDGE + graph.num_vertices * per_vertex
        if needed > budget:
            raise InputError(
                f"Curvature holds the whole topology, and that of {graph.path} needs --memory of "
                f"{format_bytes(needed * 1.01)}{remark}. It has {format_bytes(budget)}."
            )

    check_room(arcs // 2, ", or up to twice that if its edges are stored one way only")
    pairs, count = np.empty(arcs, np.uint64), 0
    for number in relations:
        for chunk in graph.edges(number, only=()):
            packed = pack_pairs(chunk.sources, chunk.targets)[chunk.sources != chunk.targets]
            pairs[count : (count := count + len(packed))] = packed
    pairs = pairs[:count]
    pairs.sort()
    pairs = pairs[np.concatenate([np.ones(min(count, 1), bool), pairs[1:] != pairs[:-1]])]
    check_room(len(pairs), "")
    return pairs, _engine.Flow(graph.num_vertices, pairs, threads)
