"""To and from the graphs of other libraries. None of them is imported before it is needed.

Each `from_` function writes a store at `out`, takes the other keywords of `import_graph`, and returns its `info`.
"""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import scipy.sparse

from tfcurva.errors import InputError
from tfcurva.prepare.importing import import_graph
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.manifest import LABEL
from tfcurva.store.schema import TypeNames

Out = str | os.PathLike
_PYG_NAMES = {"edge_index": "edge_index", "x": "feat", "y": "label", "edge_weight": "weight", "edge_attr": "edge_feat"}
_PYG_NAMES |= {"train_mask": "train", "val_mask": "valid", "test_mask": "test", "num_nodes": "num_vertices"}


def from_scipy(out: Out, adjacency: Any, arrays: Mapping[str, Any] | None = None, **options: Any) -> dict[str, Any]:
    """Row v of the sparse matrix weighs the vertices that v draws from. `arrays` may add `feat`, `label` and splits."""
    return import_graph(out, arrays={**(arrays or {}), "adjacency": adjacency}, **options)


def from_pyg(out: Out, data: Any, **options: Any) -> dict[str, Any]:
    """Takes a PyG `Data`, or a mapping with its names. Edges are flipped, so that messages flow as they do in PyG."""
    found = {name: data.get(name) if isinstance(data, Mapping) else getattr(data, name, None) for name in _PYG_NAMES}
    arrays = {_PYG_NAMES[name]: np.asarray(value) for name, value in found.items() if value is not None}
    return import_graph(out, arrays=arrays, **{"reverse": True, **options})


def from_pandas(out: Out, edges: Any, nodes: Any = None, **options: Any) -> dict[str, Any]:
    """Takes DataFrames with the columns of `--edges` and `--nodes`. A named index counts as a column."""
    frames = {"edges": edges} | ({} if nodes is None else {"nodes": nodes})
    tables = {}
    for name, frame in frames.items():
        frame = frame.reset_index() if any(frame.index.names) else frame
        tables[name] = {str(column): frame[column] for column in frame.columns}
    return _from_columns(out, tables, options)


def from_networkx(out: Out, graph: Any, **options: Any) -> dict[str, Any]:
    """Attributes count as the columns of `--nodes` and `--edges`. An undirected graph gets both directions."""

    def columns(rows: list[Mapping], defaults: Mapping[str, Any]) -> dict[str, list]:
        names = dict.fromkeys(name for row in rows for name in row)
        return {str(name): [row.get(name, defaults.get(name)) for row in rows] for name in names}

    edges = list(graph.edges(data=True))
    ends = {name: [str(edge[end]) for edge in edges] for end, name in enumerate(("src", "dst"))}
    tables = {
        "nodes": {**columns([row for _, row in graph.nodes(data=True)], {}), "id": list(map(str, graph.nodes))},
        "edges": {**columns([row for *_, row in edges], {"weight": 1}), **ends},
    }
    return _from_columns(out, tables, {"undirected": not graph.is_directed(), **options})


def _from_columns(out: Out, tables: Mapping[str, Mapping[str, Any]], options: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="tfcurva-") as folder:
        files: dict[str, Any] = {name: Path(folder, name) for name in tables}
        for name, columns in tables.items():
            try:
                pyarrow.parquet.write_table(pa.table(columns), files[name])
            except (pa.ArrowException, TypeError) as error:
                raise InputError(f"Each column of the {name} must hold values of one kind: {error}.") from None
        return import_graph(out, **files, **options)


def _edges(graph: Graph, edge_types: TypeNames) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Positions of the sources and the targets, weights, and type numbers."""
    parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32), np.empty(0, np.uint8))]
    for number in graph.schema.relation_numbers(edge_types) or range(len(graph.edge_types)):
        for chunk in graph.edges(number):
            weights = np.ones(len(chunk.sources), np.float32) if chunk.weights is None else chunk.weights
            parts.append((chunk.sources, chunk.targets, weights, np.full(len(weights), number, np.uint8)))
    sources, targets, weights, numbers = map(np.concatenate, zip(*parts, strict=True))
    return sources, targets, weights, numbers


def to_scipy(graph: Graph | Out, edge_types: TypeNames = ()) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """The matrix of weights, in which parallel edges add up, and the id of each row and column."""
    graph = resolve_graph(graph)
    sources, targets, weights, _ = _edges(graph, edge_types)
    matrix = scipy.sparse.csr_array((weights, (sources, targets)), shape=(graph.num_vertices,) * 2)
    return matrix, graph.ids_at(np.arange(graph.num_vertices))


def to_networkx(graph: Graph | Out, edge_types: TypeNames = ()) -> Any:
    """A `MultiDiGraph` on your own ids, with features, `label` and `split`, and each edge's `weight` and `type`.

    With several vertex types, a node is the pair of its type and its id.
    """
    import networkx  # It is no dependency of tfcurva.

    graph, result = resolve_graph(graph), networkx.MultiDiGraph()
    ids, label = graph.ids_at(np.arange(graph.num_vertices)), graph.manifest.label
    nodes = graph.keys(ids).tolist()
    if len(graph.vertex_types) > 1:
        nodes = [(graph.vertex_types[number], key) for number, key in zip(graph.types_of(ids), nodes, strict=True)]
    result.add_nodes_from(nodes)
    for vertex_type, positions in zip(graph.manifest.vertex_types, graph.manifest.positions, strict=True):
        part = slice(positions.start, positions.stop)
        for name in vertex_type.features:
            values: Any = graph.read_field(ids[part], name)
            if name == LABEL and label and label.task == "multiclass":
                values = np.array([*(label.classes or range(label.width)), None], object)[values[:, 0]]
            networkx.set_node_attributes(result, dict(zip(nodes[part], values, strict=True)), name)
    node_of = dict(zip(ids.tolist(), nodes, strict=True))
    for split in graph.splits:
        networkx.set_node_attributes(result, {node_of[vertex]: split for vertex in graph.split(split)}, "split")
    for source, target, weight, number in zip(*(part.tolist() for part in _edges(graph, edge_types)), strict=True):
        result.add_edge(nodes[source], nodes[target], weight=weight, type=graph.edge_types[number])
    return result
