"""Measures the columns of related tables that may be keys or references, against all their values."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from tfcurva.prepare.database import Database
from tfcurva.prepare.formats.table_file import TableFile, staged_rows
from tfcurva.prepare.related.folder import columns_of, key_text


@dataclass(frozen=True)
class Values:
    """Those of one column, which has this `number` in the survey. `low` and `high` are None unless all are integers."""

    number: int
    present: int = 0
    distinct: int = 0
    low: int | None = None
    high: int | None = None

    @property
    def gaps(self) -> float:
        """The share of the integers in their range that they lack."""
        return 0 if self.low is None or self.high is None else 1 - self.distinct / (self.high - self.low + 1)


@dataclass(frozen=True)
class Match:
    """How a column's values are among a table's keys.

    Attributes:
        rows, distinct: The shares of its rows, and of its distinct values, that are keys there.
        covered: The share of the keys that it has.
        reach: For integers, how far into the range of the keys it goes. Small ones are among the keys of most tables.
    """

    rows: float = 0
    distinct: float = 0
    covered: float = 0
    reach: float = 0


class Survey:
    """It has a row for each distinct value of each column that was added.

    Attributes:
        rows, values: By table, its number of rows, and the `Values` of each of its columns here.
    """

    def __init__(self, database: Database) -> None:
        self._database, self._count = database, 0
        self.rows: dict[str, int] = {}
        self.values: dict[str, dict[str, Values]] = {}
        self._keys: dict[int, tuple[str, Values]] = {}
        database.run("CREATE TABLE survey (number INTEGER, value VARCHAR, times BIGINT)")

    def add(self, table: str, shards: list[TableFile], columns: Sequence[str]) -> None:
        database, first = self._database, self._count
        self._count += len(columns)
        for file in shards:
            file.stage(
                {"texts": f"[{', '.join(key_text(file, columns_of(file, name)) for name in columns)}]::VARCHAR[]"}
            )
        self.rows[table] = sum(file.count() for file in shards)
        listed = staged_rows(shards, f"unnest(range({first}, {self._count})) AS number, unnest(texts) AS value")
        database.run(f"INSERT INTO survey SELECT *, count(*) FROM {listed} WHERE value IS NOT NULL GROUP BY ALL")
        whole = "CASE WHEN count(whole) = count(*) THEN {}(whole) END"
        found = database.rows(f"""
            SELECT number, sum(times), count(*), {whole.format("min")}, {whole.format("max")}
            FROM (SELECT *, TRY_CAST(value AS BIGINT) AS whole FROM survey WHERE number >= {first}) GROUP BY number""")
        by_number = {row[0]: Values(*row) for row in found}
        own = {name: by_number.get(number, Values(number)) for number, name in enumerate(columns, first)}
        self.values[table] = self.values.get(table, {}) | own
        for file in shards:
            database.run(f"DROP TABLE {file.table}")

    def set_keys(self, keys: Mapping[str, Values]) -> None:
        """Each table's, for all that follows."""
        self._keys = {values.number: (table, values) for table, values in keys.items()}
        self._database.run(f"CREATE TABLE survey_keys AS FROM survey WHERE {_among(self._keys)} ORDER BY number")

    def matches(self, own: Values, keys: Collection[Values] | None = None) -> dict[str, Match]:
        """By table, for those of these keys, or of all, that have any of the column's values."""
        wanted = "true" if keys is None else _among([one.number for one in keys])
        found = self._database.rows(f"""
            SELECT theirs.number, sum(own.times), count(*) FROM (FROM survey WHERE number = {own.number}) AS own
            JOIN (FROM survey_keys WHERE {wanted}) AS theirs USING (value) GROUP BY 1 ORDER BY 1""")
        matches = {}
        for number, rows, distinct in found:
            (table, theirs), reach = self._keys[number], 1.0
            if own.high is not None and theirs.low is not None and theirs.high is not None:
                reach = (own.high - theirs.low + 1) / (theirs.high - theirs.low + 1)
            matches[table] = Match(rows / own.present, distinct / own.distinct, distinct / theirs.distinct, reach)
        return matches

    def are_shared(self, own: Values) -> bool:
        """Whether any of the column's values is a key of several tables."""
        keys = f"FROM survey_keys SEMI JOIN (FROM survey WHERE number = {own.number}) USING (value)"
        return self._database.first(f"SELECT value {keys} GROUP BY value HAVING count(*) > 1") is not None

    def mostly_keys(self, samples: Mapping[str, Sequence[str]], share: float) -> list[str]:
        """The names of those lists of texts of which this share are some table's keys."""
        if not samples:
            return []
        names = [name for name, texts in samples.items() for _ in texts]
        self._database.connection.register(
            "samples", pa.table({"name": names, "value": [*itertools.chain(*samples.values())]})
        )
        found = self._database.rows(
            "SELECT name FROM samples GROUP BY name HAVING avg((value IN (SELECT value FROM survey_keys))::INT) >= "
            f"{share}"
        )
        self._database.connection.unregister("samples")
        return [name for name in samples if (name,) in found]

    def drop(self) -> None:
        self._database.run("DROP TABLE survey; DROP TABLE survey_keys")


def _among(numbers: Collection[int]) -> str:
    return f"number IN ({', '.join(map(str, [-1, *numbers]))})"
