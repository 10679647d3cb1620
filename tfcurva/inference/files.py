"""Streams answers, with their subjects' own ids, to .npy files or to Parquet."""

import contextlib
import filecmp
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from tfcurva.errors import InputError
from tfcurva.inference.subjects import ListedPairs, Subjects
from tfcurva.notices import notice
from tfcurva.store.directory import atomic_file
from tfcurva.store.key_arrays import have_text_keys
from tfcurva.store.memory import format_bytes
from tfcurva.store.syncing import sync

_KINDS = ("predictions", "embeddings")
_CHUNK_IDS, _CHUNK_BYTES = 1 << 16, 4 << 20
_LONG_KEY = 200


Columns = Callable[[np.ndarray], dict[str, pa.Array]]  # Of a chunk of rows.


class AnswerFiles:
    """`kind` is `predictions` or `embeddings`. Making one raises if it would replace a file without `overwrite`."""

    def __init__(self, out: Path, kind: str, overwrite: bool) -> None:
        self._out, self._kind, self._overwrite = out, kind, overwrite
        _check_overwrite(self._path(kind), overwrite)

    def write(
        self, subjects: Subjects, chunks: Iterable[np.ndarray], columns: Columns, description: dict[str, Any]
    ) -> list[str]:
        """Returns the files. Only Parquet has the `columns`, and the `description` as its metadata."""
        if self._out.suffix != ".parquet" and not isinstance(subjects, ListedPairs):
            return self._write_npy(subjects, chunks)
        check_parquet_out(self._out, self._overwrite)
        write_tables(self._out, _tables(subjects, chunks, columns), description)
        return [str(self._out)]

    def _path(self, name: str) -> Path:
        if self._out.suffix not in (".parquet", ".npy"):
            return self._out / f"{name}.npy"
        return self._out if name == self._kind else self._out.with_suffix(f".{name}.npy")

    def _write_npy(self, subjects: Subjects, chunks: Iterable[np.ndarray]) -> list[str]:
        graph, beside = subjects.graph, {"ids": _key_chunks(subjects)}
        if len(graph.vertex_types) > 1:
            beside["types"] = map(graph.types_of, itertools.starmap(subjects.ids, subjects.stretches(_CHUNK_IDS)))
        if subjects.has_times:
            beside["times"] = itertools.starmap(subjects.times, subjects.stretches(_CHUNK_IDS))
        with contextlib.ExitStack() as cleanup:
            partial = {name: cleanup.enter_context(atomic_file(self._path(name))) for name in (self._kind, *beside)}
            _check_overwrite(self._path(self._kind), self._overwrite)  # Another job may have written it meanwhile.
            are_other_subjects = False
            for name, values in beside.items():
                _stream_npy(partial[name], values, subjects.count)
                if self._path(name).exists() and not filecmp.cmp(self._path(name), partial[name], shallow=False):
                    self._check_may_replace(self._path(name))
                    are_other_subjects = True
            _stream_npy(partial[self._kind], chunks, subjects.count)
            if are_other_subjects:  # The answers come last, and the old ones must never lie beside the new ids.
                sync(partial[self._kind])
                with contextlib.suppress(OSError):  # A file that is mounted into a container stays.
                    self._path(self._kind).unlink()
        return [str(self._path(name)) for name in partial]

    def _check_may_replace(self, path: Path) -> None:
        """Predictions and embeddings in one directory share their ids."""
        others = [path.with_name(f"{kind}.npy") for kind in _KINDS if kind != self._kind]
        if self._out.suffix != ".npy" and others[0].exists():
            raise InputError(f"{path} belongs to {others[0]}, which is of other vertices. Choose another --out.")
        _check_overwrite(path, self._overwrite)


def list_column(name: str, rows: np.ndarray) -> dict[str, pa.Array]:
    return {name: pa.FixedSizeListArray.from_arrays(rows.reshape(-1), rows.shape[1])}


def check_parquet_out(out: Path, overwrite: bool) -> None:
    if out.suffix != ".parquet":
        raise InputError(f"This is written as Parquet, so --out must end in .parquet, but is {out}.")
    _check_overwrite(out, overwrite)


def _check_overwrite(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Pass --overwrite to replace it.")


def write_tables(out: Path, tables: Iterable[pa.Table], description: dict[str, Any]) -> None:
    """The `description` becomes the file's metadata. What is added to it while the tables come is written last."""
    metadata = {name: json.dumps(value) for name, value in description.items()}
    with atomic_file(out) as partial, contextlib.ExitStack() as cleanup:
        writer = None
        for table in tables:
            table = table.replace_schema_metadata(metadata)
            if writer is None:
                stream = cleanup.enter_context(partial.open("wb"))
                writer = pyarrow.parquet.ParquetWriter(stream, table.schema, use_dictionary=["type", "class"])
                cleanup.enter_context(writer)
            writer.write_table(table)
        if writer and (later := description.keys() - metadata.keys()):
            writer.add_key_value_metadata({name: json.dumps(description[name]) for name in later})


def _tables(subjects: Subjects, chunks: Iterable[np.ndarray], columns: Columns) -> Iterator[pa.Table]:
    end = 0
    for rows in chunks:
        start, end = end, end + len(rows)
        yield pa.table(subjects.columns(start, end) | columns(rows))


def _key_chunks(subjects: Subjects) -> Iterator[np.ndarray]:
    def keys_by(size: int) -> Iterator[np.ndarray]:
        return (subjects.graph.keys(subjects.ids(*stretch)) for stretch in subjects.stretches(size))

    if not have_text_keys(subjects.graph, subjects.types):
        return (keys.astype(np.int64) for keys in keys_by(_CHUNK_IDS))
    dtype = np.dtype(f"U{max(max(len(str(key)) for keys in keys_by(_CHUNK_IDS) for key in keys), 1)}")
    if dtype.itemsize > _LONG_KEY * np.dtype("U1").itemsize:
        size = format_bytes(dtype.itemsize * subjects.count)
        notice(f"In .npy every id is as long as the longest, which takes {size}. Parquet takes far less.")
    return (keys.astype(dtype) for keys in keys_by(max(_CHUNK_BYTES // dtype.itemsize, 1)))


def _stream_npy(path: Path, chunks: Iterable[np.ndarray], count: int) -> None:
    with path.open("wb") as file:
        for chunk in chunks:
            if file.tell() == 0:
                header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(chunk))
                np.lib.format.write_array_header_1_0(file, {**header, "shape": (count, *chunk.shape[1:])})
            file.write(chunk.tobytes())
