"""The users' own keys of vertices, as Arrow arrays."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tfcurva.store.graph import Graph


def have_text_keys(graph: Graph, types: Sequence[str]) -> bool:
    return any(entry.key_offsets for entry in graph.manifest.vertex_types if entry.name in types)


def key_array(graph: Graph, ids: np.ndarray, types: Sequence[str]) -> pa.Array:
    """Of vertices of these types: integers, unless one of those has text for keys."""
    distinct, places = np.unique(ids, return_inverse=True)
    keys = graph.keys(distinct)
    array = pa.array(map(str, keys), pa.string()) if have_text_keys(graph, types) else pa.array(keys, pa.int64())
    return array.take(places)
