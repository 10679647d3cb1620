"""A store in terms of its user's own ids, so that two stores of one graph compare equal."""

from collections import Counter

import numpy as np

import tfcurva
from tfcurva.batching.inputs import stored_columns
from tfcurva.store.edge_reader import read_edges
from tfcurva.store.timelines import times_of_vertices


def by_keys(path):
    """All that a store says, without positions, places of columns or codes of classes."""
    graph = tfcurva.open_graph(path, "2MiB")
    positions = np.arange(graph.num_vertices)
    keys, ids = graph.keys(graph.ids_at(positions)).tolist(), graph.ids_at(positions)
    vertices = {(graph.vertex_types[kind], key): {} for kind, key in zip(graph.types_of(ids), keys, strict=True)}

    def values_of(owner, fields):
        for column in stored_columns(graph, owner):
            rows = fields[column.field][:, column.start : column.start + column.width].tolist()
            gaps = fields["#missing"][:, column.flag] if column.flag is not None else np.zeros(len(rows))
            yield (
                column.name,
                [None if gap else tuple(x for x in row if x > -(2**63)) for row, gap in zip(rows, gaps, strict=True)],
            )

    for owner in graph.schema.vertex_types:
        own = slice(owner.first, owner.first + owner.count)
        fields = {name: graph.read_field(ids[own], name) for name in owner.fields}
        columns = dict(values_of(owner, fields), time=times_of_vertices(graph.path, graph.manifest, positions[own]))
        if "label" in fields:
            columns["label"] = [_label_of(graph.manifest.label, row) for row in fields["label"]]
        for name, values in columns.items():
            for vertex, value in zip(list(vertices.values())[own], values, strict=True):
                vertex[name] = value
    edges = Counter()
    for entry, owner in zip(graph.manifest.edge_types, graph.schema.relations, strict=True):
        for chunk in read_edges(graph.path, graph.manifest, entry):
            columns = [values for _, values in values_of(owner, chunk.features)]
            columns += [
                rows.reshape(-1).tolist() for rows in (chunk.weights, chunk.features.get("#time")) if rows is not None
            ]
            edges.update(
                zip(
                    [entry.name] * len(chunk.sources),
                    *([keys[p] for p in ends] for ends in (chunk.sources, chunk.targets)),
                    *columns,
                    strict=True,
                )
            )
    return (
        vertices,
        edges,
        {name: set(graph.keys(graph.split(name)).tolist()) for name, size in graph.splits.items() if size},
    )


def _label_of(label, row):
    if label.task == "multiclass":
        return [*(label.classes or range(label.width)), None][row[0]]
    if np.isnan(row).all():
        return None
    return {label.classes[place] for place in np.flatnonzero(row)} if label.classes else tuple(row.tolist())
