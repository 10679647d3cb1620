"""A graph whose vertices count from 0 within each type: what arrays, Planetoid and OGB all come down to."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfcurva.errors import InputError
from tfcurva.prepare.alongside import Guard, alongside
from tfcurva.prepare.arrays.roles import check_roles_name_arrays, record_array_roles, role_of_array
from tfcurva.prepare.database import Database, chunk_rows
from tfcurva.prepare.edge_order import Direction, sort_edges
from tfcurva.prepare.labels import write_labels
from tfcurva.prepare.options import ImportOptions, report_mended
from tfcurva.prepare.pack.on_import import HotFirst
from tfcurva.prepare.spool import row_chunks
from tfcurva.prepare.tables.number_roles import warning_of_rounding
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.manifest import VertexType
from tfcurva.store.writer import StoreWriter

_BYTES_PER_EDGE = 64  # With the copies that checking it makes.


@dataclass
class Rows:
    """Chunks of rows, and where they come from, for messages."""

    origin: str
    chunks: Iterable[np.ndarray]


@dataclass
class Whole:
    """An array that can be sliced, and where it comes from."""

    origin: str
    array: Any


@dataclass
class VertexArrays:
    name: str
    count: int
    features: dict[str, Rows] = field(default_factory=dict)
    label: Rows | None = None
    weights: Rows | None = None
    splits: dict[str, Whole] = field(default_factory=dict)


@dataclass
class EdgeArrays:
    name: str
    sources: Whole
    targets: Whole
    source_type: int = 0
    target_type: int = 0
    weights: Whole | None = None
    features: dict[str, Whole] = field(default_factory=dict)
    non_edges: dict[str, Whole] = field(default_factory=dict)  # By split, rows of two vertices.


@dataclass
class ArrayGraph:
    vertices: list[VertexArrays]
    edges: list[EdgeArrays]
    role_of_extras: str | None = None  # The role of every feature but the default one.

    def write(self, writer: StoreWriter, database: Database, direction: Direction, options: ImportOptions) -> None:
        """The vertices' features wait for the disk and the edges for the processor, so both are written at once."""
        self._add_vertices(writer, options)
        with alongside(lambda until_stopped: self._write_features(writer, options, until_stopped)):
            self._write_edges(writer, database, direction, options)
        self._write_labels_and_splits(writer, options)
        self._finish(writer, options)

    def write_all_but_features(
        self, writer: StoreWriter, database: Database, direction: Direction, options: ImportOptions
    ) -> None:
        self._add_vertices(writer, options)
        self._write_edges(writer, database, direction, options)
        self._write_labels_and_splits(writer, options)

    def write_packed_features(self, writer: StoreWriter, order: HotFirst, options: ImportOptions) -> None:
        for vertex_type, entry in zip(writer.manifest.vertex_types, self.vertices, strict=True):
            if features := {name: checked_features(rows, options) for name, rows in entry.features.items()}:
                order.add_features(vertex_type, features)
        self._finish(writer, options)

    def _add_vertices(self, writer: StoreWriter, options: ImportOptions) -> None:
        self._drop_ignored(options)
        for entry in self.vertices:
            writer.add_vertex_type(entry.name, range(entry.count), keys_are_ids=len(self.vertices) == 1)

    def _write_features(self, writer: StoreWriter, options: ImportOptions, until_stopped: Guard) -> None:
        for vertex_type, entry in zip(writer.manifest.vertex_types, self.vertices, strict=True):
            for name, rows in entry.features.items():
                writer.add_vertex_feature(vertex_type, name, until_stopped(checked_features(rows, options)))

    def _write_labels_and_splits(self, writer: StoreWriter, options: ImportOptions) -> None:
        entries = list(zip(writer.manifest.vertex_types, self.vertices, strict=True))
        for vertex_type, entry in entries:
            if entry.weights:
                writer.add_vertex_weights(vertex_type, _checked(entry.weights, _check_weights))
            for name, split in entry.splits.items():
                ids = _check_indices(split.origin, 0, np.asarray(split.array).reshape(-1), vertex_type)
                writer.add_split(vertex_type, name, row_chunks(ids))
        write_labels(writer, [(one, entry.label.chunks) for one, entry in entries if entry.label], task=options.task)

    def _write_edges(
        self, writer: StoreWriter, database: Database, direction: Direction, options: ImportOptions
    ) -> None:
        types = writer.manifest.vertex_types
        for edges in self.edges:
            if direction == Direction() and _need_no_sorting(edges, _edge_chunks(edges, types, options)):
                writer.add_edge_type(edges.name, _edge_chunks(edges, types, options))
            else:
                sort_edges(writer, database, edges.name, _edge_chunks(edges, types, options), direction)
            for split, pairs in edges.non_edges.items():
                chunks = (_check_indices(pairs.origin, 0, chunk, types[0]) for chunk in row_chunks(pairs.array))
                writer.add_non_edges(writer.manifest.edge_types[-1], split, chunks)
        for relation in writer.manifest.edge_types:
            record_array_roles(writer.manifest, relation, options, self.role_of_extras)

    def _finish(self, writer: StoreWriter, options: ImportOptions) -> None:
        for vertex_type in writer.manifest.vertex_types:
            record_array_roles(writer.manifest, vertex_type, options, self.role_of_extras)
        writer.manifest.files = dict(sorted(writer.manifest.files.items()))  # Not as the threads happened to end.

    def _drop_ignored(self, options: ImportOptions) -> None:
        features = [entry.features for entry in self.vertices] + [entry.features for entry in self.edges]
        check_roles_name_arrays((name for named in features for name in named), options)
        for named in features:
            for name in [name for name in named if role_of_array(name, options) == "ignored"]:
                del named[name]


def _need_no_sorting(edges: EdgeArrays, chunks: Iterator[EdgeChunk]) -> bool:
    """Whether the edges lie in the store's order, as in a CSR matrix. Weights or features would decide ties."""
    if edges.weights or edges.features:
        return False
    last = (-1, -1)
    for chunk in chunks:
        if not chunk.follows(last):
            return False
        last = (int(chunk.sources[-1]), int(chunk.targets[-1]))
    return True


def _edge_chunks(edges: EdgeArrays, types: list[VertexType], options: ImportOptions) -> Iterator[EdgeChunk]:
    count, features = len(edges.sources.array), edges.features
    for whole in filter(None, [edges.targets, edges.weights, *features.values()]):
        if len(whole.array) != count:
            raise InputError(f"{whole.origin} has {len(whole.array)} rows, but there are {count} edges.")
    step = chunk_rows(_BYTES_PER_EDGE + 8 * sum(int(np.prod(whole.array.shape[1:])) for whole in features.values()))
    for start in range(0, count, step):
        part = slice(start, start + step)
        yield EdgeChunk(
            _check_indices(edges.sources.origin, start, edges.sources.array[part], types[edges.source_type]),
            _check_indices(edges.targets.origin, start, edges.targets.array[part], types[edges.target_type]),
            _check_weights(edges.weights.origin, start, edges.weights.array[part]) if edges.weights else None,
            {name: _check_feature(one.origin, start, one.array[part], options) for name, one in features.items()},
        )


def as_floats(rows: Rows) -> Rows:
    chunks = warning_of_rounding(rows.origin, rows.chunks)
    return Rows(rows.origin, (chunk if chunk.dtype.kind == "f" else chunk.astype(np.float32) for chunk in chunks))


def checked_features(rows: Rows, options: ImportOptions) -> Iterator[np.ndarray]:
    return _checked(rows, lambda origin, start, chunk: _check_feature(origin, start, chunk, options))


def _checked(rows: Rows, check: Any) -> Iterator[np.ndarray]:
    start = 0
    for chunk in rows.chunks:
        yield check(rows.origin, start, chunk)
        start += len(chunk)


def _refuse(origin: str, start: int, chunk: np.ndarray, bad: np.ndarray, rule: str) -> None:
    if bad.any():
        position = tuple(np.argwhere(bad)[0])
        raise InputError(f"{origin}, row {start + position[0]} (counting from 0) holds {chunk[position]}, but {rule}.")


def _check_feature(origin: str, start: int, chunk: np.ndarray, options: ImportOptions) -> np.ndarray:
    chunk = chunk.reshape(len(chunk), int(np.prod(chunk.shape[1:])))
    if chunk.dtype.kind in "iu":
        return chunk.astype(np.int64)
    if (bad := ~np.isfinite(chunk)).any() and options.on_nan == "zero":
        report_mended(f"{origin}, from row {start}", np.count_nonzero(bad), "missing values that became 0")
        chunk = np.where(bad, 0, chunk)
    else:
        _refuse(origin, start, chunk, bad, "features must be finite. Mend that, or pass --on_nan=zero")
    return chunk if chunk.dtype == np.float64 else chunk.astype(np.float32, copy=False)


def _check_weights(origin: str, start: int, chunk: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        weights = chunk.astype(np.float32).reshape(-1)
    if len(weights) != len(chunk):
        raise InputError(f"{origin} must hold one weight per row.")
    _refuse(origin, start, weights, ~(np.isfinite(weights) & (weights >= 0)), "weights must be finite and not negative")
    return weights


def _check_indices(origin: str, start: int, chunk: np.ndarray, vertex_type: VertexType) -> np.ndarray:
    """Returns the vertices' ids, which here are their positions too."""
    if len(chunk) and chunk.dtype.kind not in "iu":
        raise InputError(f"{origin} must hold integer vertex ids, but holds {chunk.dtype}.")
    rule = f"the {vertex_type.name} ids run from 0 to {vertex_type.count - 1}"
    _refuse(origin, start, chunk, (chunk < 0) | (chunk >= vertex_type.count), rule)
    return chunk.astype(np.int64) + vertex_type.first_id
