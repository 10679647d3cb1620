"""Streams rows, with their vertices' own ids, to .npy files or to Parquet."""

import contextlib
import filecmp
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import scipy.special
from absl import logging

from tfcurva.batching.pairs import seed_table_of
from tfcurva.errors import InputError
from tfcurva.jobs.targets import class_names
from tfcurva.store.directory import atomic_file
from tfcurva.store.graph import Graph
from tfcurva.store.memory import format_bytes
from tfcurva.store.times import as_datetimes

_KINDS = ("predictions", "embeddings")
_CHUNK_IDS, _CHUNK_BYTES = 1 << 16, 4 << 20
_LONG_KEY = 200


@dataclass(frozen=True)
class Subjects:
    """The vertices that get a row, in order. `ids(start, end)` gives a run of them, and so may `times`."""

    count: int
    ids: Callable[[int, int], np.ndarray]
    times: Callable[[int, int], np.ndarray] | None = None

    @staticmethod
    def of_ids(ids: np.ndarray) -> "Subjects":
        return Subjects(len(ids), lambda start, end: ids[start:end])

    @staticmethod
    def of_types(graph: Graph, types: list[int]) -> "Subjects":
        owners = [graph.schema.vertex_types[number] for number in types]
        ends = np.cumsum([owner.count for owner in owners])
        shifts = np.array([owner.first + owner.count for owner in owners]) - ends

        def ids(start: int, end: int) -> np.ndarray:
            places = np.arange(start, end)
            return graph.ids_at(places + shifts[np.searchsorted(ends, places, "right")])

        return Subjects(int(ends[-1]), ids)

    @staticmethod
    def of_rows(view: Graph, split: str) -> "Subjects":
        seeds = seed_table_of(view)
        view.check_split(split)
        first, count = seeds.splits[split]

        def ids(start: int, end: int) -> np.ndarray:
            return view.ids_at(view.read_file(seeds.ends, first + start, first + end)[:, 0])

        def times(start: int, end: int) -> np.ndarray:
            return as_datetimes(view.read_file(str(seeds.times), first + start, first + end)[:, 0])

        return Subjects(count, ids, times if seeds.times else None)

    def chunks(self, size: int = _CHUNK_IDS) -> Iterator[np.ndarray]:
        return (self.ids(start, min(start + size, self.count)) for start in range(0, self.count, size))


class PredictionFiles:
    """Making one raises if it would replace a file without `overwrite`.

    Attributes:
        paths: By what each holds.
        description: After `write`, what the columns of predictions stand for.
    """

    def __init__(self, out: Path, graph: Graph, kind: str, overwrite: bool) -> None:
        self._out, self._graph, self._kind, self._overwrite = out, graph, kind, overwrite
        self.description: dict[str, Any] = {}
        names = [kind, "ids", "types"] if len(graph.vertex_types) > 1 else [kind, "ids"]
        if out.suffix == ".parquet":
            self.paths = {kind: out}
        elif out.suffix == ".npy":
            self.paths = {name: out if name == kind else out.with_suffix(f".{name}.npy") for name in names}
        else:
            self.paths = {name: out / f"{name}.npy" for name in names}
        if not overwrite and self.paths[kind].exists():
            raise InputError(f"{self.paths[kind]} exists. Pass --overwrite to replace it.")

    def write(self, subjects: Subjects, chunks: Iterable[np.ndarray], label: dict[str, Any], threshold: float) -> None:
        if self._kind == "predictions":
            self.description = described(label, threshold)
        if self._out.suffix == ".parquet":
            write_tables(self._out, self._tables(subjects, chunks, label["task"]), self.description)
        else:
            self._write_npy(subjects, chunks)

    def _tables(self, subjects: Subjects, chunks: Iterable[np.ndarray], task: str) -> Iterator[pa.Table]:
        start = 0
        for rows in chunks:
            ids = subjects.ids(start, start + len(rows))
            keys = self._graph.keys(ids)
            columns = {"id": pa.array(map(str, keys), pa.string()) if keys.dtype == object else keys}
            if len(self._graph.vertex_types) > 1:
                columns["type"] = pa.array(self._graph.vertex_types).take(self._graph.types_of(ids))
            if subjects.times:
                columns["time"] = subjects.times(start, start + len(rows))
            start += len(rows)
            yield pa.table(columns | prediction_columns(rows, task, self.description, self._kind.removesuffix("s")))

    def _write_npy(self, subjects: Subjects, chunks: Iterable[np.ndarray]) -> None:
        if subjects.times:
            self.paths["times"] = self.paths["ids"].with_name(
                self.paths["ids"].name.removesuffix("ids.npy") + "times.npy"
            )
        with contextlib.ExitStack() as cleanup:
            partial = {name: cleanup.enter_context(atomic_file(path)) for name, path in self.paths.items()}
            _stream_npy(partial["ids"], self._key_chunks(subjects), subjects.count)
            if "types" in partial:
                _stream_npy(partial["types"], map(self._graph.types_of, subjects.chunks()), subjects.count)
            if times := subjects.times:
                bounds = itertools.pairwise([*range(0, subjects.count, _CHUNK_IDS), subjects.count])
                _stream_npy(partial["times"], itertools.starmap(times, bounds), subjects.count)
            for name in partial.keys() - {self._kind}:
                self._check_may_replace(self.paths[name], partial[name])
            _stream_npy(partial[self._kind], chunks, subjects.count)

    def _key_chunks(self, subjects: Subjects) -> Iterator[np.ndarray]:
        if self._graph.keys(subjects.ids(0, 1)).dtype != object:
            return map(self._graph.keys, subjects.chunks())
        keys = itertools.chain.from_iterable(map(self._graph.keys, subjects.chunks()))
        dtype = np.dtype(f"U{max(max(len(str(key)) for key in keys), 1)}")
        if dtype.itemsize > _LONG_KEY * np.dtype("U1").itemsize:
            size = format_bytes(dtype.itemsize * subjects.count)
            logging.warning("In .npy every id is as long as the longest, which takes %s. Parquet takes far less.", size)
        chunks = subjects.chunks(max(_CHUNK_BYTES // dtype.itemsize, 1))
        return (self._graph.keys(ids).astype(dtype) for ids in chunks)

    def _check_may_replace(self, path: Path, new: Path) -> None:
        """Predictions and embeddings in one directory share their ids."""
        if not path.exists() or filecmp.cmp(path, new, shallow=False):
            return
        others = [path.with_name(f"{kind}.npy") for kind in _KINDS if kind != self._kind]
        if self._out.suffix != ".npy" and others[0].exists():
            raise InputError(f"{path} belongs to {others[0]}, which is of other vertices. Choose another --out.")
        if not self._overwrite:
            raise InputError(f"{path} exists. Pass --overwrite to replace it.")


def described(label: dict[str, Any], threshold: float) -> dict[str, Any]:
    """What the columns of predictions stand for."""
    if label["task"] == "regression":
        return {}
    description: dict[str, Any] = {"classes": class_names(label)}
    if label["task"] == "multilabel" or label["width"] == 2:
        description["threshold"] = float(scipy.special.expit(threshold))
    return description


def prediction_columns(
    rows: np.ndarray, task: str, description: dict[str, Any], name: str = "prediction"
) -> dict[str, pa.Array]:
    columns, classes, threshold = {}, description.get("classes"), description.get("threshold")
    if classes and task == "multiclass":
        guesses = rows.argmax(axis=1) if threshold is None else (rows[:, 1] > threshold).astype(np.int64)
        columns["class"] = pa.array(classes).take(guesses)
    elif classes:
        offsets = np.r_[0, np.cumsum((rows > threshold).sum(axis=1))].astype(np.int32)
        columns["classes"] = pa.ListArray.from_arrays(offsets, pa.array(classes).take(np.nonzero(rows > threshold)[1]))
    return {**columns, name: pa.FixedSizeListArray.from_arrays(rows.reshape(-1), rows.shape[1])}


def key_column(graph: Graph, name: str, type_names: Sequence[str], positions: np.ndarray) -> dict[str, pa.Array]:
    """The users' own ids of vertices of these types. If those are several, `NAME_type` tells them apart."""
    distinct, places = np.unique(positions, return_inverse=True)
    ids = graph.ids_at(distinct)
    keys = graph.keys(ids).tolist()
    has_text = any(entry.key_offsets for entry in graph.manifest.vertex_types if entry.name in type_names)
    columns = {name: pa.array(map(str, keys), pa.string()) if has_text else pa.array(keys, pa.int64())}
    if len(type_names) > 1:
        columns[f"{name}_type"] = pa.array(graph.vertex_types).take(graph.types_of(ids))
    return {title: column.take(places) for title, column in columns.items()}


def check_parquet_out(out: Path, overwrite: bool) -> None:
    if out.suffix != ".parquet":
        raise InputError(f"Pairs are written as Parquet, so --out must end in .parquet, but is {out}.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Pass --overwrite to replace it.")


def write_tables(out: Path, tables: Iterable[pa.Table], description: dict[str, Any]) -> None:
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


def _stream_npy(path: Path, chunks: Iterable[np.ndarray], count: int) -> None:
    with path.open("wb") as file:
        for chunk in chunks:
            if file.tell() == 0:
                header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(chunk))
                np.lib.format.write_array_header_1_0(file, {**header, "shape": (count, *chunk.shape[1:])})
            file.write(chunk.tobytes())
