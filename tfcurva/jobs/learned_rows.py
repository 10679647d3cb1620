"""Learned rows follow their vertices to another store, by the users' own keys, which `train` saves beside them."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from tfcurva.batching.inputs import Inputs
from tfcurva.errors import InputError
from tfcurva.store.directory import atomic_file
from tfcurva.store.graph import Graph, store_of
from tfcurva.store.keys import ABSENT

KEYS_PATTERN = "learned_keys_*.parquet"
_CHUNK_ROWS = 1 << 16


def write_keys(folder: Path, graph: Graph, inputs: Inputs) -> None:
    for number, table in enumerate(inputs.vertex_types):
        if not table.learned_rows:
            continue
        keys = store_of(graph).key_maps[number].keys
        schema = pa.table({"key": keys.at(np.arange(1))}).schema
        with atomic_file(_file(folder, number)) as partial, pyarrow.parquet.ParquetWriter(partial, schema) as writer:
            for start in range(0, table.learned_rows, _CHUNK_ROWS):
                rows = np.arange(start, min(start + _CHUNK_ROWS, table.learned_rows))
                writer.write_table(pa.table({"key": keys.at(rows)}))


def moved_rows(folder: Path, number: int, rows: np.ndarray, graph: Graph, stored_type: int) -> np.ndarray:
    """The rows of the run's type `number`, for that store's vertices. A vertex that is new gets zeros."""
    file, store = _file(folder, number), store_of(graph)
    if not file.is_file():
        raise InputError(f"{file} is missing, so the learned rows cannot be matched with {graph.path}. Put it back.")
    moved, start = np.zeros((store.schema.vertex_types[stored_type].count, rows.shape[1]), rows.dtype), 0
    with file.open("rb") as stream:
        for chunk in pyarrow.parquet.ParquetFile(stream).iter_batches(_CHUNK_ROWS):
            places = store.key_maps[stored_type].keys.find(chunk["key"].to_numpy(zero_copy_only=False))
            moved[places[places != ABSENT]] = rows[start : start + len(places)][places != ABSENT]
            start += len(places)
    return moved


def _file(folder: Path, number: int) -> Path:
    return folder / KEYS_PATTERN.replace("*", str(number))
