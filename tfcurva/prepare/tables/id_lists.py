"""Reads a file that lists vertices."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfcurva.prepare.arrays.files import load_array
from tfcurva.prepare.database import Database, open_database
from tfcurva.prepare.formats.conventions import LIKELY_VERTEX_IDS, VERTEX_IDS
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.tables.ids import restore_integers
from tfcurva.prepare.tables.listed_vertices import BYTES_PER_ROW, database_beside, positions_in
from tfcurva.store.graph import Graph


def read_keys(path: Path) -> np.ndarray:
    """The array in a .npy file, or the ids in a table as text."""
    if path.suffix.lower() == ".npy":
        return np.asarray(load_array(path))
    with tempfile.TemporaryDirectory() as scratch, open_database(Path(scratch), 1 << 28) as database:
        stage_ids(database, path, "listed")
        keys = database.connection.sql("SELECT key FROM listed ORDER BY rowid").to_arrow_table()["key"]
        return keys.to_numpy()


def read_positions(path: Path, graph: Graph, types: Sequence[str]) -> np.ndarray:
    """Those of the vertices that a table lists. An id that none of the types has is an error with its row."""
    with database_beside(graph) as database:
        file = stage_ids(database, path, "listed")
        batches = database.batches("SELECT rowid, key FROM listed ORDER BY rowid", BYTES_PER_ROW)
        return np.concatenate(
            [np.empty(0, np.int64), *(positions_in(one, "key", file, graph, types) for one in batches)]
        )


def stage_ids(database: Database, path: Path, table: str, id_column: str | None = None) -> TableFile:
    """Stages the ids as `key`. They are in the column of a usual name, or else in the first after a saved index."""
    file = TableFile(database, path, table, ImportOptions(header=True, is_listing=True), least_columns=1)
    names = [column.name for column in file.columns if column.name == id_column]
    if (column := file.claim("key", None, [*names, *VERTEX_IDS, *LIKELY_VERTEX_IDS])) is None:
        has_index = len(file.columns) > 1 and file.is_saved_index(file.columns[0])
        if not has_index:
            file = TableFile(database, path, table, ImportOptions(header=False, is_listing=True), least_columns=1)
        column = file.columns[has_index]
    file.stage({"key": column.text})
    file.refuse("key IS NULL", "key", "the id is empty.")
    restore_integers(database, [(file, {"key": column})])
    return file
