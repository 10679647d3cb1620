"""Reads named features of vertices or edges."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfcurva.errors import InputError, check_integer
from tfcurva.ops.sampling import flat_ids, query
from tfcurva.ops.scatter.segments import length_of
from tfcurva.store.description import record
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.time_guard import refuse_held_out_edges

_VERTEX_TYPE = "vtype"


def get_pod_feature(
    ids: Sequence[Any], fnames: Sequence[str], dims: Sequence[int], ftypes: Sequence[Any], *, graph: Graph | None = None
) -> list[tf.Tensor]:
    """One `[N, width]` tensor for each name. A type that lacks a feature gives zeros.

    Args:
        ids: `[vertices]`, or `[src, dst, types]` for the features of edges. Of parallel edges, the heaviest is read.
        fnames: The features' names. `vtype` gives each vertex's type, unless a stored feature has that name.
        dims: The most values to keep of each. 0 keeps all.
        ftypes: Each result's dtype. Floats are not cast to integers.
    """
    graph = resolve_graph(graph)
    parts = [ids[i] for i in range(ids.shape[0])] if tf.is_tensor(ids) else list(ids)  # type: ignore[attr-defined]
    if len(parts) not in (1, 3) or not all(tf.is_tensor(part) or np.ndim(part) for part in parts):
        raise InputError("`ids` must be `[vertices]` or `[src, dst, types]`.")
    if not len(fnames) == len(dims) == len(ftypes):
        raise InputError(f"Each of the names {list(fnames)} needs one dim and one type, but got {dims} and {ftypes}.")
    inputs, dtypes = list(map(flat_ids, parts)), list(map(tf.as_dtype, ftypes))
    of_vertices = len(inputs) == 1
    if not of_vertices:
        refuse_held_out_edges(graph)
    stored = {
        place: _plan_read(graph, of_vertices, name, dims[place], dtypes[place])
        for place, name in enumerate(fnames)
        if not (of_vertices and _means_vertex_type(graph, name))
    }
    text = record("vertex_features" if of_vertices else "edge_features")
    for place, (width, read_type) in stored.items():
        text += record("feature", name=fnames[place], width=width, dtype=read_type.name)
    values = iter(query(graph, text, inputs, [read_type for _, read_type in stored.values()]) if stored else [])

    results = []
    for place, dtype in enumerate(dtypes):
        if place in stored:
            flat, width = next(values), stored[place][0]
        else:
            flat, width = query(graph, record("vertex_types"), inputs, [tf.int64])[0], 1
        results.append(tf.cast(tf.reshape(flat, [length_of(inputs[0], 0), width]), dtype))
    return results


def _means_vertex_type(graph: Graph, name: str) -> bool:
    return name == _VERTEX_TYPE and not any(name in entry.features for entry in graph.manifest.vertex_types)


def _plan_read(graph: Graph, of_vertices: bool, name: str, dim: int, dtype: tf.DType) -> tuple[int, tf.DType]:
    """The width and the type in which the core is to read a feature."""
    manifest = graph.manifest
    types = manifest.vertex_types if of_vertices else manifest.edge_types
    columns = [manifest.files[entry.features[name].values] for entry in types if name in entry.features]
    if not columns:
        known = ", ".join(map(repr, manifest.feature_widths(types))) or "none"
        kind = "vertex" if of_vertices else "edge"
        raise InputError(f"Unknown {kind} feature {name!r}. {graph.path} has: {known}.")
    stored = max(column.width for column in columns)
    width = min(check_integer("dims", dim, 0) or stored, stored)
    if dtype.is_floating:
        return width, tf.float64 if dtype == tf.float64 else tf.float32
    if any(column.holds_floats for column in columns):
        raise InputError(f"Feature {name!r} is stored as floats, so it cannot be read as {dtype.name}.")
    return width, tf.int64
