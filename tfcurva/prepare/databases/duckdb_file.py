"""Reads the tables of a DuckDB file's schema `main`."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa

from tfcurva.columns.sql import literal
from tfcurva.prepare.database import Database, identifier
from tfcurva.prepare.databases.snapshot import Declared, ForeignKey, Snapshot

_IS_WANTED = "database_name = 'source' AND schema_name = 'main'"
_AS_TEXT = ("ENUM", "UUID", "INTERVAL", "HUGEINT", "UHUGEINT", "BIGNUM", "BIT", "TIME WITH")
_SAMPLED_ROWS = 1000


class DuckdbSnapshot(Snapshot):
    """No one can write to the file while it is attached."""

    errors = (duckdb.Error,)

    def __init__(self, path: Path, database: Database) -> None:
        self._path, self._database = path, database

    def connect(self) -> None:
        # Its log of recent changes lies beside it, under its own name.
        self._database.run(f"ATTACH {literal(self._path.resolve())} AS source (TYPE duckdb, READ_ONLY)")

    def tables(self) -> dict[str, Declared]:
        rows = self._database.rows
        tables = {name: Declared() for (name,) in rows(f"SELECT table_name FROM duckdb_tables() WHERE {_IS_WANTED}")}
        columns = f"SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE {_IS_WANTED}"
        for name, column, kind in (row for row in rows(f"{columns} ORDER BY column_index") if row[0] in tables):
            tables[name].types[column] = kind
            tables[name].texts += [column] * kind.startswith(("VARCHAR", "ENUM"))
        for name, kind, own, parent, theirs in rows(f"""
            SELECT table_name, constraint_type, constraint_column_names, referenced_table, referenced_column_names
            FROM duckdb_constraints() WHERE {_IS_WANTED} ORDER BY constraint_index"""):
            if kind == "PRIMARY KEY":
                tables[name].key = own
            elif kind == "FOREIGN KEY":
                tables[name].foreign_keys.append(ForeignKey(own, parent, theirs))
        return tables

    def batches(self, name: str, table: Declared) -> Iterator[pa.RecordBatch]:
        selected = ", ".join(
            f"{identifier(column)}{'::VARCHAR' * kind.startswith(_AS_TEXT)} AS {identifier(column)}"
            for column, kind in table.types.items()
        )
        query = f"SELECT {selected} FROM source.main.{identifier(name)}"
        first = self._database.connection.sql(f"{query} LIMIT {_SAMPLED_ROWS}").to_arrow_table()
        return self._database.batches(query, first.nbytes // max(len(first), 1))

    def close(self) -> None:
        self._database.run("DETACH source")
