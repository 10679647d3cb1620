"""Measures the columns of a table that may be keys, against all their values."""

from dataclasses import dataclass

from tfcurva.prepare.database import Database
from tfcurva.prepare.formats.table_file import TableFile, staged_rows
from tfcurva.prepare.related.folder import column_named, key_text


@dataclass(frozen=True)
class KeyValues:
    """`counts` is a table of each distinct `value`, with its number of `times`."""

    counts: str
    present: int
    distinct: int
    are_integers: bool


class Survey:
    def __init__(self, database: Database, shards: list[TableFile], candidates: list[str]) -> None:
        self._database = database
        for file in shards:
            columns = [column_named(file, name) for name in candidates]
            file.stage({f"value{place}": key_text(file, [column]) for place, column in enumerate(columns)})
        self.rows = sum(file.count() for file in shards)
        self.values = {name: self._count(shards, place) for place, name in enumerate(candidates)}
        for file in shards:
            database.run(f"DROP TABLE {file.table}")

    def share_among(self, column: str, keys: KeyValues) -> float:
        """The share of the column's values that are among these keys."""
        own = self.values[column]
        found = self._database.value(f"SELECT sum(times) FROM {own.counts} SEMI JOIN {keys.counts} USING (value)")
        return (found or 0) / max(own.present, 1)

    def reach_among(self, column: str, keys: KeyValues) -> float:
        """The share of those integers that are no larger than this column's largest."""
        largest = f"SELECT max(TRY_CAST(value AS BIGINT)) FROM {self.values[column].counts}"
        return self._database.value(f"SELECT avg((value::BIGINT <= ({largest}))::INT) FROM {keys.counts}") or 0

    def drop(self) -> None:
        for values in self.values.values():
            self._database.run(f"DROP TABLE {values.counts}")

    def _count(self, shards: list[TableFile], place: int) -> KeyValues:
        counts = f"{shards[0].table}_counts{place}"
        rows = staged_rows(shards, f"value{place} AS value")
        self._database.run(f"""
            CREATE TABLE {counts} AS
            SELECT value, count(*) AS times FROM {rows} WHERE value IS NOT NULL GROUP BY ALL""")
        ((present, distinct, are_integers),) = self._database.rows(
            f"SELECT sum(times), count(*), bool_and(TRY_CAST(value AS BIGINT) IS NOT NULL) FROM {counts}"
        )
        return KeyValues(counts, present or 0, distinct, bool(are_integers))
