"""One CSV or Parquet file: its columns, SQL that reads them, and errors that name its rows."""

import contextlib
import fnmatch
import glob
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa
from absl import logging

from tfcurva.errors import InputError
from tfcurva.prepare.csv_dialect import sniff
from tfcurva.prepare.database import Database, identifier, literal

_SAMPLE_ROWS = 1000
_NUMBER_TYPES = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "FLOAT", "DOUBLE", "DECIMAL", "BOOLEAN")
MISSING_WORDS = ("na", "n/a", "nan", "null", "none", "#n/a")


@dataclass(frozen=True)
class TableColumn:
    name: str
    sql: str
    type: str

    @property
    def is_list(self) -> bool:
        return self.type.endswith("]")

    @property
    def text(self) -> str:
        """Its value as trimmed text, NULL if empty."""
        return f"nullif(trim({self.sql}::VARCHAR), '')"

    @property
    def floats(self) -> str:
        """Its value as a FLOAT, or a list of them, and NULL where it is no number."""
        if self.type != "VARCHAR":
            return f"TRY_CAST({self.sql} AS FLOAT{'[]' if self.is_list else ''})"
        return f"coalesce(TRY_CAST({self.sql} AS FLOAT), TRY_CAST({self.sql} AS BOOLEAN)::FLOAT)"


class TableFile:
    """Columns are claimed one by one for their roles. Those left over become features."""

    def __init__(self, database: Database, path: Path, table: str, header: bool | None, least_columns: int) -> None:
        if not path.is_file():
            raise InputError(f"{path} is not a file.")
        if path.stat().st_size == 0:
            raise InputError(f"{path} is empty.")
        self.path, self.table = path, table
        self.guessed_header = False
        self._database, self._first_row = database, 1
        sql_path = literal(glob.escape(str(path.resolve())))
        with path.open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        with self._naming_errors():
            if is_parquet:
                self._scan = f"read_parquet({sql_path}, hive_partitioning = false)"
                described = database.rows(f"DESCRIBE FROM {self._scan}")
                self.columns = [TableColumn(name, identifier(name), sql_type) for name, sql_type, *_ in described]
            else:
                dialect = sniff(database, path, sql_path, header, least_columns)
                self._scan = dialect.scan(sql_path)
                self._first_row += dialect.skip + dialect.has_header
                self.guessed_header = dialect.has_header and header is None
                self.columns = [TableColumn(name.strip(), f"c{i}", "VARCHAR") for i, name in enumerate(dialect.names)]
        if len(self.columns) < least_columns:
            raise InputError(f"{path} needs {least_columns} columns, but has only {self._names()}.")
        self._unclaimed = list(self.columns)

    def claim(self, chosen: str | None, flag: str, usual: str | None = None) -> TableColumn | None:
        """The column that the user chose, which must exist, or else the one of the usual name, if there is one."""
        wanted = chosen or usual
        matches = [column for column in self._unclaimed if wanted and column.name.lower() == wanted.lower()]
        if not matches:
            if chosen:
                raise InputError(f"{self.path} has no column {chosen!r} for {flag}. It has {self._names()}.")
            return None
        column = next((column for column in matches if column.name == wanted), matches[0])
        self._unclaimed.remove(column)
        return column

    def has(self, name: str | None) -> bool:
        return any(name and column.name.lower() == name.lower() for column in self.columns)

    def claim_next(self, flag: str) -> TableColumn:
        if not self._unclaimed:
            raise InputError(f"{self.path} has no column left for {flag}. It has {self._names()}.")
        return self._unclaimed.pop(0)

    def claim_matching(self, patterns: Sequence[str]) -> list[TableColumn]:
        claimed: list[TableColumn] = []
        for pattern in patterns:
            matches = [c for c in self._unclaimed if c.name == pattern or fnmatch.fnmatchcase(c.name, pattern)]
            self._unclaimed = [column for column in self._unclaimed if column not in matches]
            claimed += matches
        return claimed

    def claim_numeric(self) -> list[TableColumn]:
        """Takes all remaining columns, and returns those of numbers."""
        columns, self._unclaimed = self._unclaimed, []
        texts = [column for column in columns if column.type == "VARCHAR"]
        numeric = {column for column in columns if column.type.removeprefix("U").startswith(_NUMBER_TYPES)}
        if texts:
            fields = ", ".join(column.sql for column in texts)
            # A column that is half numbers counts, so that its bad values are reported rather than it dropped.
            # So does one with decimal commas.
            with self._naming_errors():
                shares = self._database.rows(f"""
                    SELECT name, avg((TRY_CAST(replace(value, ',', '.') AS DOUBLE) IS NOT NULL
                                      OR lower(trim(value)) IN ('true', 'false'))::INT)
                    FROM (UNPIVOT (SELECT {fields} FROM {self._scan} LIMIT {_SAMPLE_ROWS}) ON COLUMNS(*))
                    WHERE lower(trim(value)) NOT IN {("", *MISSING_WORDS)} GROUP BY name""")
            names = {name for name, share in shares if share >= 0.5}
            numeric |= {column for column in texts if column.sql in names or column.sql[1:-1] in names}
        if skipped := [column.name for column in columns if column not in numeric]:
            logging.warning("%s: these columns hold no numbers and are left out: %s", self.path, ", ".join(skipped))
        return [column for column in columns if column in numeric]

    def stage(self, fields: dict[str, str]) -> None:
        """Copies these expressions into `self.table`, whose `rowid` follows the file. Empty rows are dropped."""
        selected = ", ".join(f"{sql} AS {name}" for name, sql in fields.items())
        empty = " AND ".join(f"{column.text} IS NULL" for column in self.columns if not column.is_list)
        with self._naming_errors():
            self._database.run(f"""
                CREATE TABLE {self.table} AS SELECT {selected}, {empty} AS is_empty FROM {self._scan};
                DELETE FROM {self.table} WHERE is_empty""")

    def refuse(self, condition: str, value: str, complaint: str) -> None:
        """Raises at the first staged row that meets `condition`. `complaint` gets its `value` in place of `{}`."""
        if found := self._database.first(f"SELECT rowid, {value} FROM {self.table} WHERE {condition} ORDER BY rowid"):
            raise InputError(f"{self.where(found[0])}: {complaint.replace('{}', repr(found[1]), 1)}")

    def where(self, rowid: int) -> str:
        return f"{self.path}, row {rowid + self._first_row}"

    def _names(self) -> str:
        return ", ".join(repr(column.name) for column in self.columns[:20]) + ", ..." * (len(self.columns) > 20)

    @contextlib.contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.OutOfMemoryException, duckdb.InterruptException):
            raise
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            # DuckDB goes on to advise options of its own, which are of no use here.
            cause = str(error).split("Possible")[0].split("\n\n")[0].strip().replace("\n", "; ")
            raise InputError(f"Cannot read {self.path}: {cause[:500]}. Mend that, or save the file again.") from None
