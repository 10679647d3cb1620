"""Streams rows, with their vertices' own ids, to .npy files or to Parquet."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from tfcurva.store.directory import atomic_file
from tfcurva.store.graph import Graph, store_of

Chunks = Iterable[tuple[np.ndarray, np.ndarray]]  # Vertex ids, and a row for each.


def files_at(out: Path, graph: Graph, kind: str) -> dict[str, Path]:
    """By what each holds."""
    if out.suffix == ".parquet":
        return {kind: out}
    names = [kind, "ids"] + ["types"] * (len(graph.vertex_types) > 1)
    if out.suffix == ".npy":
        return {name: out if name == kind else out.with_suffix(f".{name}.npy") for name in names}
    return {name: out / f"{name}.npy" for name in names}


def write_parquet(path: Path, graph: Graph, chunks: Chunks, kind: str, label: dict[str, Any]) -> None:
    with atomic_file(path) as partial, contextlib.ExitStack() as cleanup:
        writer = None
        for ids, rows in chunks:
            columns = {"id": _keys(graph, ids)}
            if len(graph.vertex_types) > 1:
                columns["type"] = np.array(graph.vertex_types)[store_of(graph).types_of(ids)]
            if kind == "predictions" and label["task"] == "multiclass":
                columns["class"] = np.array(label["classes"] or range(label["width"]))[rows.argmax(axis=1)]
            columns[kind.removesuffix("s")] = pa.FixedSizeListArray.from_arrays(rows.reshape(-1), rows.shape[1])
            table = pa.table(columns)
            writer = writer or cleanup.enter_context(
                pyarrow.parquet.ParquetWriter(partial, table.schema, use_dictionary=["type", "class"])
            )
            writer.write_table(table)


def write_npy(files: dict[str, Path], graph: Graph, chunks: Chunks, kind: str, count: int) -> None:
    with contextlib.ExitStack() as cleanup:
        partial = {name: cleanup.enter_context(atomic_file(path)) for name, path in files.items()}
        spooled = cleanup.enter_context(tempfile.TemporaryFile(dir=files[kind].parent))

        def rows_alone() -> Iterator[np.ndarray]:
            for ids, rows in chunks:
                spooled.write(ids.tobytes())
                yield rows

        def id_chunks() -> Iterator[np.ndarray]:
            spooled.seek(0)
            return (np.frombuffer(data, np.int64) for data in iter(lambda: spooled.read(1 << 19), b""))

        _stream_npy(partial[kind], rows_alone(), count)
        widest = max((_keys(graph, ids).dtype for ids in id_chunks()), key=lambda dtype: dtype.itemsize)
        _stream_npy(partial["ids"], (_keys(graph, ids).astype(widest) for ids in id_chunks()), count)
        if "types" in files:
            _stream_npy(partial["types"], map(store_of(graph).types_of, id_chunks()), count)


def _keys(graph: Graph, ids: np.ndarray) -> np.ndarray:
    keys = graph.keys(ids)
    return keys.astype(str) if keys.dtype == object else keys


def _stream_npy(path: Path, chunks: Iterable[np.ndarray], count: int) -> None:
    with path.open("wb") as file:
        for chunk in chunks:
            if file.tell() == 0:
                header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(chunk))
                np.lib.format.write_array_header_1_0(file, {**header, "shape": (count, *chunk.shape[1:])})
            file.write(chunk.tobytes())
