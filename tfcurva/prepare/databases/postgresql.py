"""Reads the tables on a PostgreSQL connection's search path, through ADBC."""

import re
import urllib.parse
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from tfcurva.errors import InputError
from tfcurva.prepare.database import identifier
from tfcurva.prepare.databases.snapshot import Declared, ForeignKey, Snapshot

_ADDRESS = re.compile(r"postgres(?:ql)?(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)
# libpq would take pieces of any other password for a host or a port, and show them in its errors.
_PLAIN_ADDRESS = re.compile(r"(([^@/?%]|%[0-9A-Fa-f]{2})*@)?([^@%]|%[0-9A-Fa-f]{2})*")
_SECONDS_TO_CONNECT = 10
_NUMBERS = ("bool", "int2", "int4", "int8", "float4", "float8")
_READINGS = dict.fromkeys([*_NUMBERS, "bytea"], "{}") | {
    **{f"_{kind}": "{}" for kind in (*_NUMBERS, "text", "varchar")},
    **dict.fromkeys(("date", "timestamp", "timestamptz"), "CASE WHEN isfinite({0}) THEN {0} END"),
    "numeric": "trim_scale({})::text",  # No other type holds all of its values.
    "money": "{}::numeric::text",
}
_TEXTS = ("text", "varchar", "bpchar", "citext")
# A partitioned table stands for its partitions, and a domain for its base type.
_TABLES = """
    SELECT oid, relname::text AS name FROM pg_class
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND pg_table_is_visible(oid)
        AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)"""
_COLUMNS = f"""
    SELECT name, attname::text, coalesce(base.typname, own.typname)::text
    FROM ({_TABLES}) AS listed JOIN pg_attribute ON attrelid = listed.oid
    JOIN pg_type AS own ON own.oid = atttypid LEFT JOIN pg_type AS base ON base.oid = own.typbasetype
    WHERE attnum > 0 AND NOT attisdropped ORDER BY attnum"""
_NAMES = """ARRAY(SELECT attname::text FROM unnest({}) WITH ORDINALITY AS part (number, place)
    JOIN pg_attribute ON attrelid = {} AND attnum = number ORDER BY place)"""
_CONSTRAINTS = f"""
    SELECT name, {_NAMES.format("conkey", "conrelid")}, nullif(confrelid, 0)::regclass::text,
        (SELECT name FROM ({_TABLES}) AS parent WHERE parent.oid = confrelid), {_NAMES.format("confkey", "confrelid")}
    FROM ({_TABLES}) AS listed JOIN pg_constraint ON conrelid = listed.oid
    WHERE contype IN ('p', 'f') AND conparentid = 0 ORDER BY conname"""


def is_postgresql(source: str) -> bool:
    return _ADDRESS.fullmatch(source) is not None


class PostgresqlSnapshot(Snapshot):
    def __init__(self, address: str) -> None:
        try:
            import adbc_driver_postgresql.dbapi
        except ImportError:
            raise InputError("Reading PostgreSQL needs its driver. Install the extra `postgresql`.") from None
        self._driver: Any = adbc_driver_postgresql.dbapi
        self.errors = (self._driver.Error, OSError, pa.ArrowException)
        rest = address.partition("://")[2]
        if not _PLAIN_ADDRESS.fullmatch(rest):
            raise InputError(
                "The address of PostgreSQL has a @, /, ? or % in its user's name or password. Write those as %40, "
                "%2F, %3F and %25, or give the password in the variable PGPASSWORD."
            )
        place, _, query = rest.partition("?")
        limit = [f"connect_timeout={_SECONDS_TO_CONNECT}"] * ("connect_timeout" not in urllib.parse.parse_qs(query))
        self._address = f"postgresql://{place}?{'&'.join(filter(None, [query, *limit]))}"

    def connect(self) -> None:
        self._connection = self._driver.connect(self._address, autocommit=True)
        with self._connection.cursor() as cursor:
            cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            cursor.execute("SET synchronize_seqscans = off")  # Rows without a key are numbered in the order read.

    def tables(self) -> dict[str, Declared]:
        tables: dict[str, Declared] = {}
        for name, column, kind in self._rows(_COLUMNS):
            tables.setdefault(name, Declared()).types[column] = kind
            tables[name].texts += [column] * (kind in _TEXTS)
        for name, own, qualified_parent, parent, theirs in self._rows(_CONSTRAINTS):
            if qualified_parent is None:
                tables[name].key = own
            else:
                tables[name].foreign_keys.append(ForeignKey(own, parent or qualified_parent, theirs))
        return tables

    def batches(self, name: str, table: Declared) -> Iterator[pa.RecordBatch]:
        selected = ", ".join(
            f"{_READINGS.get(kind, '{}::text').format(identifier(column))} AS {identifier(column)}"
            for column, kind in table.types.items()
        )
        with self._connection.cursor() as cursor:
            cursor.execute(f"SELECT {selected} FROM {identifier(name)}")
            yield from cursor.fetch_record_batch()

    def close(self) -> None:
        self._connection.close()

    def _rows(self, query: str) -> list[tuple]:
        with self._connection.cursor() as cursor:
            cursor.execute(query)
            return cursor.fetchall()
