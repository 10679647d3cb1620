"""Each vertex's exact mean over its neighbours. It is one pooled hop of all neighbours, which the engine sweeps.

A summary would give the same means, but it holds its totals in memory. For all vertices that takes six times as long.
"""

import copy
from collections.abc import Iterator

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.runs import Runs
from tfcurva.batching.spec import POOLED, BatchSpec, BoundSpec, Draw, Hop, Part, Read
from tfcurva.errors import ALL_NEIGHBORS, InputError
from tfcurva.store.graph import DEFAULT_Q_DEPTH, Graph
from tfcurva.store.manifest import LABEL, Manifest, VertexType, is_mean_field, mean_field
from tfcurva.store.rounding import encoded
from tfcurva.store.writer import StoreWriter

_BATCHES_IN_MEMORY, _LARGEST_BATCH_BYTES = 32, 16 << 20
_INDEX_BYTES = 48  # For an edge or a vertex of a batch.
_VERTICES_CUT_AT_ONCE = 1 << 20


def averaged_fields(manifest: Manifest) -> list[str]:
    """The features and fields that get a mean. Raises if the store can have none."""
    if len(manifest.vertex_types) != 1:
        raise InputError(
            "--neighbor_mean needs one vertex type, since a model encodes each type's rows before it averages them. "
            "Pack without it."
        )
    (vertices,) = manifest.vertex_types
    owned = vertices.stored
    names = [name for name, feature in owned.items() if manifest.files[feature.values].holds_floats]
    names = [name for name in names if name != LABEL and not is_mean_field(name)]
    if not names or not manifest.num_edges:
        raise InputError("--neighbor_mean needs edges, and vertices with numbers to average. Pack without it.")
    return names


def add_means(
    writer: StoreWriter, vertex_type: VertexType, in_order: np.ndarray, degrees: np.ndarray, memory: int
) -> None:
    """Of what the writer has stored, in the same type and order. `in_order` has the vertex of each stored row."""
    for name in averaged_fields(writer.manifest):
        source = vertex_type.stored[name]
        column = writer.manifest.files[source.values]
        # A mean lies within the range of the values, so their scales suit it.
        rounding = copy.copy(column.rounding)
        means = encoded(_means_of(writer, name, in_order, degrees, memory), rounding)
        stored = (rows.astype(column.stored_dtype, copy=False) for rows in means)
        writer.add_stored_feature(vertex_type, mean_field(name), stored, rounding)
        vertex_type.fields[mean_field(name)].row_of_vertex = source.row_of_vertex


def _means_of(
    writer: StoreWriter, name: str, in_order: np.ndarray, degrees: np.ndarray, memory: int
) -> Iterator[np.ndarray]:
    manifest = copy.deepcopy(writer.manifest)
    graph = Graph(writer.directory, manifest, memory, "auto", writer.scratch, reader="auto", q_depth=DEFAULT_Q_DEPTH)
    (vertices,) = manifest.vertex_types
    column = manifest.files[vertices.stored[name].values]
    hop = Hop("by_weight", (Draw(ALL_NEIGHBORS),), is_pooled=True)
    read = Read(keys.POOLED, "float32", POOLED, (Part("values", column.width, name),))
    spec = BoundSpec(BatchSpec((hop,), (read,)), graph)

    def costs() -> Iterator[tuple[int, np.ndarray]]:
        vertex_bytes = column.width * np.dtype(np.float32).itemsize + _INDEX_BYTES
        for first in range(0, len(in_order), _VERTICES_CUT_AT_ONCE):
            edges = degrees[in_order[first : first + _VERTICES_CUT_AT_ONCE]].astype(np.float64)
            yield first, edges * (column.row_bytes + _INDEX_BYTES) + vertex_bytes

    runs = Runs(costs(), min(memory // _BATCHES_IN_MEMORY, _LARGEST_BATCH_BYTES))
    batches = runs.batches(spec, lambda start, end: graph.ids_at(in_order[start:end]))
    for (start, end), batch in zip(runs.bounds, batches, strict=True):
        if column.rounding:  # No model looks at the mean of no neighbours, and its zeros might count as clipped.
            batch[keys.POOLED][degrees[in_order[start:end]] == 0] = column.rounding.centres
        yield batch[keys.POOLED]
