"""Tells a database from a folder, and copies its tables to the scratch directory."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from tfcurva.errors import InputError, without_password
from tfcurva.prepare.database import Database, is_disk_fault
from tfcurva.prepare.databases.duckdb_file import DuckdbSnapshot
from tfcurva.prepare.databases.postgresql import PostgresqlSnapshot, is_postgresql
from tfcurva.prepare.databases.snapshot import Declared, Snapshot
from tfcurva.prepare.databases.sqlite import SqliteSnapshot

_SQLITE_MARK, _DUCKDB_MARK = b"SQLite format 3\0", b"DUCK"


def copy_tables(
    database: Database, source: str, folder: Path, skipped: Collection[str]
) -> dict[str, tuple[Path, Declared]]:
    """Gives each table's file in `folder`. The tables that are `skipped` are listed, but never read."""
    snapshot, shown = _snapshot_of(source, database), without_password(source)
    folder.mkdir(exist_ok=True)
    with _naming_errors(snapshot, f"Cannot open {shown}"):
        snapshot.connect()
    with contextlib.closing(snapshot):
        with _naming_errors(snapshot, f"Cannot list the tables of {shown}"):
            tables = snapshot.tables()
        if not tables:
            raise InputError(f"{shown} has no table. Views, and tables of other schemas, are not read.")
        copies = {}
        for number, (name, table) in enumerate(sorted(tables.items())):
            own_name, path = name.replace(":", "_"), folder / f"database{number}.parquet"
            copies[own_name] = path, table
            if own_name not in skipped:
                way_out = "To leave it out, give it `skip = true` in a schema"
                with _naming_errors(snapshot, f"Cannot read table {name} of {shown}", way_out):
                    _write(snapshot.batches(name, table), table, path)
    return copies


def _snapshot_of(source: str, database: Database) -> Snapshot:
    if is_postgresql(source):
        return PostgresqlSnapshot(source)
    path, head = Path(source), b""
    if path.is_file():
        with path.open("rb") as stream:
            head = stream.read(len(_SQLITE_MARK))
    if head == _SQLITE_MARK:
        return SqliteSnapshot(path)
    if head[8:].startswith(_DUCKDB_MARK):
        return DuckdbSnapshot(path, database)
    raise InputError(
        "--tables takes a folder with a file for each table, a SQLite or DuckDB file, or an address that starts with "
        f"postgresql://, but {without_password(source)} is none."
    )


def _write(batches: Iterator[pa.RecordBatch], table: Declared, path: Path) -> None:
    batch = next(batches, None)
    schema = pa.schema(dict.fromkeys(table.types, pa.string())) if batch is None else batch.schema
    with path.open("wb") as stream, pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        while batch is not None:
            writer.write_batch(batch)
            batch = next(batches, None)


@contextlib.contextmanager
def _naming_errors(snapshot: Snapshot, what: str, way_out: str = "") -> Iterator[None]:
    try:
        yield
    except snapshot.errors as error:
        if is_disk_fault(error):
            raise
        cause = without_password(" ".join(str(error).partition("Query was")[0].split())).rstrip(".")
        raise InputError(f"{what}: {cause}. {way_out}{'.' * bool(way_out)}".strip()) from None
