"""What the files that list a store's vertices, for a job, have in common: ids to look up, and times."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tfcurva.columns.moments import findings_on_times
from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, open_database
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.tables.finding_times import holds_times
from tfcurva.prepare.tables.time_column import TimeColumn, settle_times
from tfcurva.store.graph import Graph
from tfcurva.store.keys import ABSENT
from tfcurva.store.manifest import LABEL
from tfcurva.store.times import now_of

TIME_NAMES = ("time", "timestamp", "date", "datetime", "as_of")
BYTES_PER_ROW = 256
_DATABASE_SHARE = 4


@contextlib.contextmanager
def database_beside(graph: Graph) -> Iterator[Database]:
    with (
        tempfile.TemporaryDirectory(dir=graph.scratch) as scratch,
        open_database(Path(scratch), graph.memory // _DATABASE_SHARE) as database,
    ):
        yield database


def open_listing(database: Database, path: Path, graph: Graph, least_columns: int, **given: Any) -> TableFile:
    """Its values are read as the store's tables were, unless an option is `given`."""
    flags = graph.manifest.codec | {name: value for name, value in given.items() if value is not None}
    return TableFile(database, path, "listed", ImportOptions(**flags, findings={}, is_listing=True), least_columns)


def claim_time(file: TableFile, graph: Graph) -> TimeColumn:
    """The column of a usual name, or else the one column that holds times."""
    found = list(filter(file.find, TIME_NAMES))[:1]
    if not found and graph.manifest.time_range:
        found = [one.name for one in file.unclaimed if one.plain_name != LABEL and holds_times(file, one)]
    if len(found) > 1:
        raise InputError(
            f"{file.path} has times in {' and '.join(map(repr, found))}. Rename that of the question `time`."
        )
    time = TimeColumn(file, next(iter(found), None))
    for column in time.columns:
        file.note(column.name, **findings_on_times(graph.manifest))
    return time


def seed_times(database: Database, column: TimeColumn, graph: Graph, as_of: int | None) -> str:
    """SQL for each staged row's time. Without a column, that is `as_of`, or else now."""
    if not column:
        return f"({now_of(graph.manifest) if as_of is None else as_of})::BIGINT"
    if as_of is not None:
        raise InputError(f"{column.file.path} has times of its own, in column {column.name!r}. Leave out --as_of.")
    settle_times(database, [column])
    column.refuse_gaps("Fill it, or delete the row.")
    return column.sql


def positions_in(batch: pa.RecordBatch, staged: str, file: TableFile, graph: Graph, types: Sequence[str]) -> np.ndarray:
    """Of a staged column of ids. The batch also has the `rowid`."""
    keys = batch[staged].to_numpy(zero_copy_only=False)
    positions = find_positions(graph, types, keys)
    for row in np.flatnonzero(positions == ABSENT)[:1]:
        raise InputError(
            f"{file.where(batch['rowid'][row].as_py())}: {graph.path} has no {' or '.join(types)} with the "
            f"id {keys[row]!r}. Delete the row, or name a --store that has it."
        )
    return positions


def find_positions(graph: Graph, types: Sequence[str], keys: np.ndarray) -> np.ndarray:
    positions = np.full(len(keys), ABSENT)
    for number in graph.schema.vertex_type_numbers(types):
        rows = graph.key_maps[number].keys.find(keys)
        if len(twice := keys[(rows != ABSENT) & (positions != ABSENT)]):
            raise InputError(
                f"Several of the types {', '.join(types)} have the id {twice[0]!r}, so it names no vertex."
            )
        positions = np.where(rows == ABSENT, positions, graph.schema.vertex_types[number].first + rows)
    return positions
