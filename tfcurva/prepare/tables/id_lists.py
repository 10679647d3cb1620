"""Reads a file that lists vertices."""

import dataclasses
import tempfile
from pathlib import Path

import numpy as np

from tfcurva.prepare.arrays.files import load_array
from tfcurva.prepare.database import open_database
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.tables.table_file import TableFile


def read_keys(path: Path) -> np.ndarray:
    """A .npy array as it is, or as text a table's column `id`, or else its first."""
    if path.suffix.lower() == ".npy":
        return np.asarray(load_array(path))
    with tempfile.TemporaryDirectory() as scratch, open_database(Path(scratch), 1 << 28) as database:
        options = ImportOptions(header=True)
        file = TableFile(database, path, "listed", options, least_columns=1)
        if (column := file.claim("key", None, usual="id")) is None:
            file = TableFile(database, path, "listed", dataclasses.replace(options, header=False), least_columns=1)
            column = file.claim_next("the ids")
        file.stage({"key": column.text})
        file.refuse("key IS NULL", "key", "the id is empty.")
        keys = database.connection.sql("SELECT key FROM listed ORDER BY rowid").to_arrow_table()["key"]
        return keys.to_numpy()
