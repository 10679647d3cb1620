"""Each vertex's exact mean over its neighbours. It is a summary, which the store then keeps as a field."""

import copy
from collections.abc import Iterator

import numpy as np

from tfcurva.batching.summaries.figures import FAR_COLUMN, Summaries, Summary
from tfcurva.batching.summaries.summarizer import Summarizer
from tfcurva.errors import InputError
from tfcurva.store.graph import DEFAULT_Q_DEPTH, Graph
from tfcurva.store.manifest import LABEL, Manifest, RawColumn, VertexType, is_mean_field, mean_field
from tfcurva.store.rounding import encoded
from tfcurva.store.writer import StoreWriter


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


def add_means(writer: StoreWriter, vertex_type: VertexType, in_order: np.ndarray, memory: int) -> None:
    """Adds the means of the writer's features, in their type and order. `in_order` has each stored row's vertex."""
    for name in averaged_fields(writer.manifest):
        source = vertex_type.stored[name]
        column = writer.manifest.files[source.values]
        # A mean lies within the range of the values, so their scales suit it.
        rounding = copy.copy(column.rounding)
        means = encoded(_means_of(writer, name, in_order, memory), rounding)
        stored = (rows.astype(column.stored_dtype, copy=False) for rows in means)
        writer.add_stored_feature(vertex_type, mean_field(name), stored, rounding)
        vertex_type.fields[mean_field(name)].row_of_vertex = source.row_of_vertex


def _means_of(writer: StoreWriter, name: str, in_order: np.ndarray, memory: int) -> Iterator[np.ndarray]:
    """By weight, over the edges of all relations."""
    manifest = copy.deepcopy(writer.manifest)
    (vertices,) = manifest.vertex_types
    column = manifest.files[vertices.stored[name].values]
    whole = RawColumn(name, "number", name, 0, column.width)
    vertices.columns = [whole]
    graph = Graph(writer.directory, manifest, memory, "auto", writer.scratch, reader="auto", q_depth=DEFAULT_Q_DEPTH)
    of_each = [("known", 0), *(("mean", place) for place in range(column.width))]
    figures = [
        Summary(0, (relation,), figure, FAR_COLUMN, vertices.name, name, place)
        for relation in graph.edge_types
        for figure, place in of_each
    ]
    summarizer = Summarizer(graph, Summaries(figures, {vertices.name: {name: whole}}, by_weight=True), None, None)
    # No model looks at the mean of no neighbours, but its zeros might count as clipped.
    blank = column.rounding.centres if column.rounding else 0
    for rows in summarizer.chunks(
        lambda start, end: (in_order[start:end, None].astype(np.int64), None), len(in_order), False
    ):
        masses, means = np.split(np.nan_to_num(rows).reshape(len(rows), -1, len(of_each)), [1], axis=2)
        totals = masses.sum(axis=1)
        yield np.where(
            totals > 0, (masses / np.where(totals > 0, totals, 1)[:, None] * means).sum(axis=1), blank
        ).astype(np.float32)
