"""The one way a store is made: every source streams its chunks through a `StoreWriter`."""

import contextlib
import copy
import dataclasses
import functools
import itertools
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from tfcurva import __version__
from tfcurva.errors import InputError
from tfcurva.kernels import _engine
from tfcurva.notices import keeping
from tfcurva.store.columns import SCALED8, ColumnWriter, Rounding, numpy_dtype, read_rows
from tfcurva.store.directory import atomic_directory
from tfcurva.store.edge_reader import read_edges
from tfcurva.store.edge_writer import CsrWriter, EdgeChunk
from tfcurva.store.held_files import Folder
from tfcurva.store.keys import KeyMap
from tfcurva.store.manifest import (
    ALL_TIME,
    LABEL,
    MANIFEST_NAME,
    MAX_TYPES,
    RAW_FIELDS,
    EdgeType,
    Feature,
    Manifest,
    VertexType,
    is_mean_field,
    read_manifest,
)
from tfcurva.store.open_store import OpenStore
from tfcurva.store.overwriting import files_to_replace
from tfcurva.store.rounding import encoded, surveyed
from tfcurva.store.syncing import sync
from tfcurva.store.timelines import write_timeline
from tfcurva.store.times import widened
from tfcurva.store.workspace import discard

ROUNDED = "int8"
FEATURE_DTYPES = ("float32", "float16", "bfloat16", ROUNDED)


@contextlib.contextmanager
def write_store(
    out: str | os.PathLike,
    *,
    made_by: dict[str, Any],
    overwrite: bool = False,
    dtype: str = "float32",
    source: OpenStore | None = None,
) -> Iterator["StoreWriter"]:
    """Yields a writer. The store appears at `out` when the block ends, and nothing does if it raises.

    Writers of one `out` take turns. A stage that opened its store before its turn passes that as `source`.
    """
    if dtype not in FEATURE_DTYPES:
        raise InputError(f"`dtype` must be one of {', '.join(FEATURE_DTYPES)}, but is {dtype!r}.")
    replaceable = functools.partial(files_to_replace, overwrite=overwrite)
    with atomic_directory(Path(out), MANIFEST_NAME, replaceable) as directory, contextlib.ExitStack() as open_files:
        if source and source.path == Path(out).resolve() and read_manifest(source.path) != source.manifest:
            raise InputError(f"{out} has changed since it was opened, and writing would undo that. Run this again.")
        writer = StoreWriter(directory, dtype, open_files)
        notices: list[str] = []
        writer.manifest.history.append({**made_by, "release": __version__, "notices": notices})
        with keeping(notices):
            yield writer
        writer.commit()


class StoreWriter:
    """Takes all vertex types first, and then the rest in any order. It holds one chunk at a time."""

    def __init__(self, directory: Path, dtype: str, open_files: contextlib.ExitStack) -> None:
        self.manifest = Manifest()
        self.scratch = directory / "scratch"  # For the source's own files, on the disk that is to hold the store.
        self.scratch.mkdir()
        self.exact_features = {LABEL}  # Stored as they come, whatever `dtype` says.
        self.directory, self.dtype, self._open_files = directory, dtype, open_files

    def carry_over(self, store: Folder, manifest: Manifest, leave_out: Collection[str]) -> None:
        """Starts from another store, sharing its files by hard link. The caller replaces those left out."""
        self.manifest = dataclasses.replace(copy.deepcopy(manifest), history=manifest.history + self.manifest.history)
        self.manifest.files = {}
        self.share(store, manifest, [name for name in manifest.files if name not in leave_out])

    def share(self, store: Folder, manifest: Manifest, names: Iterable[str | None]) -> None:
        """Links these files of another store into this one, with the heads that they start with."""
        listed = list(filter(None, names))
        for name in dict.fromkeys([*listed, *filter(None, (manifest.files[name].head for name in listed))]):
            self._link(store, manifest, name, name)

    def share_as_head(self, store: Folder, manifest: Manifest, name: str, of_file: str) -> str:
        """Links a file of another store as the head of `of_file`, and returns its name here."""
        head = of_file.replace(".bin", "_head.bin")
        self._link(store, manifest, name, head)
        return head

    def add_row_column(self, vertex_type: VertexType, chunks: Iterable[np.ndarray]) -> str:
        """Writes each vertex's row in the features that are to refer to this file, and returns its name."""
        column = self._new_column(vertex_type, "rows", "uint32" if vertex_type.count <= 1 << 32 else "uint64")
        return self._finish(column, chunks)

    def add_vertex_type(self, name: str, keys: range | Iterable[pa.Array], *, keys_are_ids: bool) -> VertexType:
        """Adds the vertices with these ascending keys. Unless `keys_are_ids`, their positions become their ids."""
        first = self.manifest.num_vertices
        vertex_type = VertexType(name, count=0, first_id=first, last_id=first - 1)
        _append_type(self.manifest.vertex_types, vertex_type, "vertex")
        if isinstance(keys, range):
            vertex_type.count, vertex_type.first_key, last_key = len(keys), keys.start, keys.stop - 1
        else:
            last_key = self._write_keys(vertex_type, iter(keys))
        if self.manifest.num_vertices > _engine.MAX_ROWS:
            raise InputError(f"A store holds at most {_engine.MAX_ROWS} vertices.")
        vertex_type.last_id = first + vertex_type.count - 1
        if keys_are_ids and vertex_type.first_key is not None:
            vertex_type.first_id, vertex_type.last_id = vertex_type.first_key, last_key
            vertex_type.ids = vertex_type.keys
            vertex_type.first_key = vertex_type.keys = None
        return vertex_type

    def add_vertex_feature(
        self,
        vertex_type: VertexType,
        name: str,
        chunks: Iterable[np.ndarray],
        in_order: Callable[[Iterable[np.ndarray]], Iterable[np.ndarray]] = iter,
    ) -> None:
        """Takes `(rows, width)` chunks in the order of the vertices, which `in_order` may change.

        Integers keep their type. Here and for edges, a name among `RAW_FIELDS` makes a field, and any other a feature.
        """
        chunks = (self.narrow(name, chunk) for chunk in chunks)
        head = list(itertools.islice(chunks, 1))
        chunks, rounding = itertools.chain(head, chunks), None
        if head and head[0].dtype == np.float32 and head[0].shape[1] and self.rounds(name):
            rounding, chunks = surveyed(name, chunks, vertex_type.count, self.scratch)
        self.add_stored_feature(vertex_type, name, in_order(encoded(chunks, rounding)), rounding)

    def add_stored_feature(
        self, vertex_type: VertexType, name: str, chunks: Iterable[np.ndarray], rounding: Rounding | None
    ) -> None:
        """Takes rows as they are to be stored: one for each vertex or, after an update, any number."""
        column = None
        with _progress_bar(f"{vertex_type.name} {name}", vertex_type.count) as progress:
            for chunk in chunks:
                column = column or self._new_feature(vertex_type, name, chunk)
                column.append(chunk)
                progress.update(len(chunk))
        if column is None:
            return
        is_loose = vertex_type.packed_rows is not None and name != LABEL
        file = self._finish(column) if is_loose else self._finish_per_vertex(vertex_type, name, column)
        stored = self.manifest.files[file]
        if rounding:
            stored.dtype, stored.width, stored.rounding = SCALED8, len(rounding.steps), rounding

    def rounds(self, name: str) -> bool:
        """Whether this vertex feature is to have 8 bits, if it holds floats."""
        return self.dtype == ROUNDED and name not in RAW_FIELDS and name not in self.exact_features

    def add_vertex_weights(self, vertex_type: VertexType, chunks: Iterable[np.ndarray]) -> None:
        weights = self._new_column(vertex_type, "weights", "float32")
        sums = self._new_column(vertex_type, "cumulative_weights", "float64")
        total, lightest, heaviest = 0.0, np.inf, 0.0
        for chunk in filter(len, chunks):
            chunk = chunk.astype(np.float32).reshape(-1)
            running = np.cumsum(np.concatenate([[total], chunk]))[1:]
            weights.append(chunk)
            sums.append(running)
            total, lightest, heaviest = (
                running[-1],
                min(lightest, float(chunk.min())),
                max(heaviest, float(chunk.max())),
            )
        vertex_type.weights = self._finish_per_vertex(vertex_type, "weights", weights)
        vertex_type.cumulative_weights = self._finish(sums)
        vertex_type.weight_range = [float(min(lightest, heaviest)), float(heaviest)]

    def add_vertex_times(self, vertex_type: VertexType, chunks: Iterable[np.ndarray]) -> None:
        column = self._new_column(vertex_type, "times", "int64")
        for chunk in chunks:
            column.append(chunk)
            vertex_type.time_range = widened(vertex_type.time_range, chunk)
        vertex_type.times = self._finish_per_vertex(vertex_type, "times", column)

    def add_timelines(self) -> None:
        """Gives each relation that lacks one its timeline. Call it once all times and edges are written."""
        for relation in (one for one in self.manifest.edge_types if one.timeline is None):
            new_column = functools.partial(self._new_column, relation)
            relation.timeline = write_timeline(self.directory, self.manifest, relation, new_column, self._finish)

    def add_split(self, vertex_type: VertexType, name: str, ids: Iterable[np.ndarray]) -> None:
        column = self._new_column(vertex_type, f"split{len(vertex_type.splits)}", "int64")
        vertex_type.splits[name] = self._finish(column, ids)

    def add_edge_type(self, name: str, chunks: Iterable[EdgeChunk], *, weighted: bool = False) -> None:
        edge_type = EdgeType(name, count=0, first_source=0, num_sources=0, offsets="", neighbors="")
        _append_type(self.manifest.edge_types, edge_type, "edge")
        self.write_edges(edge_type, chunks, weighted=weighted)

    def write_edges(self, edge_type: EdgeType, chunks: Iterable[EdgeChunk], *, weighted: bool) -> None:
        """Fills a type of the manifest: a new one, or one that was carried over without its files."""
        edge_type.features, edge_type.fields = {}, {}
        csr = CsrWriter(functools.partial(self._new_column, edge_type), self.manifest.num_vertices, weighted)
        features: dict[str, ColumnWriter] = {}
        source_types: set[str] = set()
        target_types: set[str] = set()
        with _progress_bar(f"{edge_type.name} edges") as progress:
            for chunk in (chunk for chunk in chunks if len(chunk.sources)):
                csr.append(chunk)
                source_types |= self._types_at(chunk.sources)
                target_types |= self._types_at(chunk.targets)
                for feature, rows in chunk.features.items():
                    rows = self.narrow(feature, rows)
                    if feature not in features:
                        features[feature] = self._new_feature(edge_type, feature, rows)
                    features[feature].append(rows)
                progress.update(len(chunk.sources))
        csr.finish(edge_type, self._finish)
        edge_type.source_types, edge_type.target_types = sorted(source_types), sorted(target_types)
        edge_type.weight_range = csr.weight_range or [1.0, 1.0]
        for column in features.values():
            self._finish(column)

    def add_non_edges(self, edge_type: EdgeType, split: str, chunks: Iterable[np.ndarray]) -> None:
        column = self._new_column(edge_type, f"non_edges{len(edge_type.non_edges or {})}", "int64", 2)
        edge_type.non_edges = {**(edge_type.non_edges or {}), split: self._finish(column, chunks)}

    def key_map(self, vertex_type: VertexType) -> KeyMap:
        return KeyMap(self.directory, self.manifest, vertex_type)

    def read_back(self, file: str, start: int, stop: int) -> np.ndarray:
        return read_rows(self.directory / file, self.manifest.files[file], start, stop)

    def read_edges_back(self, edge_type: EdgeType) -> Iterator[EdgeChunk]:
        return read_edges(self.directory, self.manifest, edge_type)

    def commit(self) -> None:
        discard(self.scratch, self.directory)
        (self.directory / MANIFEST_NAME).write_text(self.manifest.to_json())
        sync(self.directory / MANIFEST_NAME)

    def _link(self, store: Folder, manifest: Manifest, name: str, new_name: str) -> None:
        self.manifest.files[new_name] = copy.deepcopy(manifest.files[name])
        directory = os.open(self.directory, os.O_RDONLY)
        try:
            # Only with a descriptor does Python follow a symbolic link, such as a held file's, to the file itself.
            os.link(store / name, new_name, dst_dir_fd=directory, follow_symlinks=True)
        except OSError:  # Another file system, one without links, or a held file that has been deleted.
            shutil.copyfile(store / name, self.directory / new_name)
            sync(self.directory / new_name)
        finally:
            os.close(directory)

    def _types_at(self, positions: np.ndarray) -> set[str]:
        types = self.manifest.vertex_types
        if len(types) == 1:
            return {types[0].name}
        numbers = np.searchsorted(np.cumsum([entry.count for entry in types]), positions, "right")
        return {types[number].name for number in np.flatnonzero(np.bincount(numbers))}

    def _write_keys(self, vertex_type: VertexType, chunks: Iterator[pa.Array]) -> int:
        """Returns the last key, if they are integers."""
        if (head := next(chunks, None)) is None:
            return -1
        chunks = itertools.chain([head], chunks)
        if not pa.types.is_integer(head.type):
            self._write_text_keys(vertex_type, chunks)
            return -1
        column = self._new_column(vertex_type, "keys", "int64")
        for chunk in chunks:
            column.append(chunk.to_numpy())
        vertex_type.count, vertex_type.first_key, last_key = column.rows, head[0].as_py(), chunk[-1].as_py()
        if last_key - head[0].as_py() + 1 == column.rows:
            column.close()
            (self.directory / column.name).unlink()
        else:
            vertex_type.keys = self._finish(column)
        return last_key

    def _write_text_keys(self, vertex_type: VertexType, chunks: Iterator[pa.Array]) -> None:
        text = self._new_column(vertex_type, "keys", "uint8")
        offsets = self._new_column(vertex_type, "key_offsets", "uint64")
        offsets.append(np.zeros(1))
        for chunk in chunks:
            chunk = chunk.cast(pa.large_binary())
            _, bounds_buffer, data = chunk.buffers()
            bounds = np.frombuffer(bounds_buffer, np.int64)[chunk.offset : chunk.offset + len(chunk) + 1]
            offsets.append(bounds[1:] - bounds[0] + text.rows)
            text.append(np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]])
        vertex_type.count = offsets.rows - 1
        vertex_type.keys, vertex_type.key_offsets = self._finish(text), self._finish(offsets)

    def _new_column(self, owner: VertexType | EdgeType, role: str, dtype: str, width: int = 1) -> ColumnWriter:
        # Files go by number, so that no name of the user's becomes part of a path.
        if isinstance(owner, VertexType):
            prefix = f"vertices{self.manifest.vertex_types.index(owner)}"
        else:
            prefix = f"edges{self.manifest.edge_types.index(owner)}"
        column = ColumnWriter(self.directory / f"{prefix}.{role}.bin", dtype, width)
        self._open_files.callback(column.close)
        return column

    def _new_feature(self, owner: VertexType | EdgeType, name: str, rows: np.ndarray) -> ColumnWriter:
        is_field = name in RAW_FIELDS or is_mean_field(name)
        entries, kind = (owner.fields, "field") if is_field else (owner.features, "feature")
        if name in entries or rows.shape[1] == 0:
            raise InputError(f"Feature {name!r} of {owner.name!r} is given twice, or has no columns.")
        taken = {feature.values.split(".")[1] for feature in entries.values()}
        role = next(role for number in itertools.count() if (role := f"{kind}{number}") not in taken)
        column = self._new_column(owner, role, rows.dtype.name, rows.shape[1])
        entries[name] = Feature(column.name, knows=ALL_TIME if is_mean_field(name) else None)
        return column

    def narrow(self, name: str, rows: np.ndarray) -> np.ndarray:
        """A feature's rows in the type in which they will be stored, or as float32 if they are yet to be rounded."""
        if is_mean_field(name):
            raise InputError(f"The name {name!r} is kept for `pack --neighbor_mean`. Rename that feature.")
        if name in RAW_FIELDS:
            return rows.astype(RAW_FIELDS[name], copy=False)
        if rows.dtype.kind in "iu" or name in self.exact_features:
            return rows
        with np.errstate(over="ignore"):
            stored = rows.astype(numpy_dtype("float32" if self.dtype == ROUNDED else self.dtype), copy=False)
        if stored is not rows and not np.isfinite(stored).all():
            raise InputError(
                f"Feature {name!r} holds {np.abs(rows).max():g}, which is too large for {self.dtype}. "
                "Scale it, or choose a wider --dtype."
            )
        return stored

    def _finish(self, column: ColumnWriter, last_chunks: Iterable[np.ndarray] = ()) -> str:
        for chunk in last_chunks:
            column.append(chunk)
        self.manifest.files[column.name] = column.finish()
        return column.name

    def _finish_per_vertex(self, vertex_type: VertexType, name: str, column: ColumnWriter) -> str:
        if column.rows != vertex_type.count:
            raise InputError(
                f"There are {vertex_type.count} vertices of type {vertex_type.name!r}, "
                f"but {column.rows} rows of {name!r}. Give one row per vertex."
            )
        return self._finish(column)


def _append_type(types: list, entry: VertexType | EdgeType, kind: str) -> None:
    if len(types) == MAX_TYPES:
        raise InputError(f"A store holds at most {MAX_TYPES} {kind} types.")
    types.append(entry)


def _progress_bar(title: str, total: int | None = None) -> tqdm:
    return tqdm(desc=title, total=total, unit=" rows", unit_scale=True, delay=2, leave=False, disable=None)
