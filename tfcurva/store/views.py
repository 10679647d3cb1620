"""Graphs that are a store and a few columns more, which lie in scratch files for as long as the graph is open."""

import dataclasses
import os
import secrets
import tempfile
from pathlib import Path

import numpy as np
import xxhash

from tfcurva.store.columns import Column, numpy_dtype, stretches
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import Feature, Manifest, VertexType
from tfcurva.store.memory import warn_if_in_memory
from tfcurva.store.splits import Split

ROWS_FIELD = "rows"
# A view takes this much of its graph's `memory`. The rest stays with the rows that the graph has pinned.
_VIEW_SHARE = 0.75
NEARLY_ALL_MEMORY = 0.95  # For a view that leaves the graph itself with little to do.
_LARGE_WRITE_BYTES = 32 << 20


class ScratchColumn:
    """Rows that are appended, and then read back. The file has no name, so it is gone after a crash."""

    def __init__(self, folder: Path, dtype: str, width: int) -> None:
        warn_if_in_memory(folder)
        self._dtype, self.width, self.rows = dtype, width, 0
        self._row_bytes = numpy_dtype(dtype).itemsize * width
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115  It closes with this object.
        self._advised_bytes = 0
        self.path = f"/proc/self/fd/{self._file.fileno()}"

    def append(self, rows: np.ndarray) -> None:
        self._file.write(np.ascontiguousarray(rows, numpy_dtype(self._dtype)).reshape(-1).view(np.uint8).data)
        self.rows += len(rows)
        if self._file.tell() - self._advised_bytes >= _LARGE_WRITE_BYTES:  # The core reads past the page cache.
            os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            self._advised_bytes = self._file.tell()

    def skip_to(self, row: int) -> None:
        """The rows in between are zeros that take no room."""
        self._file.seek(row * self._row_bytes)
        self.rows = row

    def put(self, positions: np.ndarray, rows: np.ndarray) -> None:
        """Appends rows at these ascending places."""
        starts = np.flatnonzero(np.diff(positions, prepend=-2) != 1)
        for start, run in zip(starts, np.split(rows, starts[1:]), strict=False):
            self.skip_to(int(positions[start]))
            self.append(run)

    def finish(self, checksum: str | None = None) -> Column:
        """Without a `checksum`, it is unlike any other column."""
        size = self._file.tell()
        self._file.flush()
        xxh3 = checksum or secrets.token_hex(16)
        return Column(self._dtype, self.width, self.rows, 1, self._row_bytes, size=size, xxh3=xxh3)

    def read(self, start: int, end: int) -> np.ndarray:
        self._file.flush()
        data = os.pread(self._file.fileno(), (end - start) * self._row_bytes, start * self._row_bytes)
        return np.frombuffer(data, numpy_dtype(self._dtype)).reshape(end - start, self.width)

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()


def append_by_name(columns: dict[str, ScratchColumn], arrays: dict[str, np.ndarray], folder: Path) -> None:
    for name, rows in arrays.items():
        if name not in columns:
            columns[name] = ScratchColumn(folder, rows.dtype.name, rows.shape[1])
        columns[name].append(rows)


class ScratchFiles:
    """The finished columns of a view. Those that are made alike, from the same `origin`, get the same checksums."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self.columns: list[ScratchColumn] = []
        self.described: dict[str, Column] = {}

    def add(self, column: ScratchColumn) -> str:
        checksum = xxhash.xxh3_128_hexdigest(f"{len(self.columns)} {column.rows} {self._origin}".encode())
        self.columns.append(column)
        self.described[column.path] = column.finish(checksum)
        return column.path


def row_numbers(folder: Path, vertices: range, positions: np.ndarray) -> ScratchColumn:
    """For each of the `vertices`, its place among `positions`, from 1, or else 0."""
    column, order = ScratchColumn(folder, "uint32", 1), np.argsort(positions)
    ascending = positions[order]
    for start, stop in stretches(vertices.start, vertices.stop, _LARGE_WRITE_BYTES // 32):
        numbers, here = np.zeros(stop - start, np.uint32), slice(*np.searchsorted(ascending, [start, stop]))
        numbers[ascending[here] - start] = 1 + order[here]
        column.append(numbers)
    return column


def with_splits(graph: Graph, splits: list[dict[str, np.ndarray]], rule: Split | None = None) -> Graph:
    """The graph with other splits: for each vertex type, each split's ids."""
    manifest = graph.manifest
    files, vertex_types, columns = dict(manifest.files), [], []
    for entry, ids_by_name in zip(manifest.vertex_types, splits, strict=True):
        paths = {}
        for name, ids in ids_by_name.items():
            column = ScratchColumn(graph.scratch, "int64", 1)
            column.append(ids)
            files[column.path], paths[name] = column.finish(xxhash.xxh3_128_hexdigest(ids.tobytes())), column.path
            columns.append(column)
        vertex_types.append(dataclasses.replace(entry, splits=paths))
    return view_of(graph, dataclasses.replace(manifest, vertex_types=vertex_types, files=files, split=rule), columns)


def with_rows(
    graph: Graph, column: ScratchColumn, row_of_vertex: ScratchColumn | None = None, memory_share: float = _VIEW_SHARE
) -> Graph:
    """The graph's edges between vertices of one type, whose ids are their positions and whose one field is `column`."""
    manifest, count = graph.manifest, graph.num_vertices
    columns = [column] if row_of_vertex is None else [column, row_of_vertex]
    vertices = VertexType("vertex", count, 0, count - 1, features={ROWS_FIELD: Feature(*(one.path for one in columns))})
    files = manifest.files | {one.path: one.finish() for one in columns}
    manifest = dataclasses.replace(manifest, vertex_types=[vertices], label=None, files=files)
    return view_of(graph, manifest, columns, memory_share)


def by_position(graph: Graph) -> Graph:
    """The graph's edges between vertices of one type, whose ids are their positions."""
    vertices = VertexType("vertex", graph.num_vertices, 0, graph.num_vertices - 1)
    return view_of(graph, dataclasses.replace(graph.manifest, vertex_types=[vertices], label=None), [], 1)


def with_spare_memory(graph: Graph, spare: int) -> Graph:
    """The same graph, which leaves so many bytes of its `memory` to others."""
    view = view_of(graph, graph.manifest, [], 1 - spare / graph.memory)
    view.kept_alive += [graph.native.reserve(spare), graph]
    view.base, view.spare_memory = graph.base or graph, spare
    return view


def view_of(graph: Graph, manifest: Manifest, columns: list[ScratchColumn], memory_share: float = _VIEW_SHARE) -> Graph:
    memory = max(int(graph.memory * memory_share), 1)
    reservation = graph.native.reserve(memory)
    view = graph.opened_with(manifest, memory)
    view.kept_alive += [reservation, *columns]
    view.base, view.spare_memory = graph, graph.spare_memory
    return view
