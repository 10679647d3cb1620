"""Reads a SQLite file. Any column there may hold any kind of value, so the values decide its type."""

import itertools
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from tfcurva.prepare.database import chunk_rows, identifier
from tfcurva.prepare.databases.snapshot import Declared, ForeignKey, Snapshot

# Each can hold the values of those before it. Blobs come first, so that a stray one leaves a column its type.
_KINDS = {"blob": pa.binary(), "integer": pa.int64(), "real": pa.float64(), "text": pa.string()}
_RANK = "CASE typeof({}) " + " ".join(f"WHEN '{kind}' THEN {rank}" for rank, kind in enumerate(_KINDS)) + " END"
_WORDS_FOR_TEXT = ("CHAR", "CLOB", "TEXT")
_BYTES_PER_OBJECT, _COLUMNS_AT_ONCE = 32, 500


class SqliteSnapshot(Snapshot):
    errors = (sqlite3.Error,)

    def __init__(self, path: Path) -> None:
        self._path = path

    def connect(self) -> None:
        self._connection = sqlite3.connect(f"{self._path.resolve().as_uri()}?mode=ro", uri=True)
        self._connection.execute("BEGIN")

    def tables(self) -> dict[str, Declared]:
        run = self._connection.execute
        listed = "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        tables = {name: Declared() for (name,) in run(listed).fetchall()}
        for name, table in tables.items():
            columns = run("SELECT name, upper(type), pk FROM pragma_table_xinfo(?)", [name]).fetchall()
            table.types = {column: kind for column, kind, _ in columns}
            table.texts = [column for column, kind, _ in columns if any(word in kind for word in _WORDS_FOR_TEXT)]
            table.key = [column for column, _, place in sorted(columns, key=lambda one: one[2]) if place]
            parts = run('SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq', [name])
            for (_, parent), rows in itertools.groupby(parts.fetchall(), lambda row: row[:2]):
                own, theirs = zip(*(row[2:] for row in rows), strict=True)
                table.foreign_keys.append(ForeignKey(list(own), parent, list(filter(None, theirs))))
        return tables

    def batches(self, name: str, table: Declared) -> Iterator[pa.RecordBatch]:
        columns, measures = list(map(identifier, table.types)), []
        for start in range(0, len(columns), _COLUMNS_AT_ONCE):
            asked = (f"max({_RANK.format(one)}), avg(length({one}))" for one in columns[start:][:_COLUMNS_AT_ONCE])
            measures += self._connection.execute(f"SELECT {', '.join(asked)} FROM {identifier(name)}").fetchone()
        kinds = ["text" if rank is None else list(_KINDS)[rank] for rank in measures[::2]]
        selected = ", ".join(map(_as_kind, columns, kinds))
        rows = self._connection.execute(f"SELECT {selected} FROM {identifier(name)}")
        size = chunk_rows(sum(_BYTES_PER_OBJECT + int(length or 0) for length in measures[1::2]))
        row_type = pa.struct(list(zip(table.types, map(_KINDS.get, kinds), strict=True)))
        while some := rows.fetchmany(size):
            yield pa.RecordBatch.from_struct_array(pa.array(some, row_type))

    def close(self) -> None:
        self._connection.close()


def _as_kind(column: str, kind: str) -> str:
    return (
        f"CASE typeof({column}) WHEN 'blob' THEN NULL ELSE CAST({column} AS {kind}) END" if kind != "blob" else column
    )
