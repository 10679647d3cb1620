"""One CSV, JSON or Parquet file: its columns, SQL that reads them, and errors that name its rows."""

import contextlib
import dataclasses
import fnmatch
import glob
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import duckdb
import pyarrow as pa
from absl import logging

from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, identifier, is_disk_fault, literal
from tfcurva.prepare.options import ImportOptions, report_mended
from tfcurva.prepare.tables.csv_dialect import COMMENT_MARKS, sniff

_SAMPLE_ROWS = 1000
_NUMBER_TYPES = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "FLOAT", "DOUBLE", "DECIMAL", "BOOLEAN")
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
MISSING_WORDS = ("na", "n/a", "nan", "null", "none", "#n/a")
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
# One comma alone may be a decimal one, and several may group thousands.
_LIST = rf"[\[({{]\s*({_NUMBER}[,;|\s]*)*[\])}}]|{_NUMBER}([;|\s]+{_NUMBER})+|{_NUMBER}(,\s*{_NUMBER}){{2,}}"
_THOUSANDS = r"-?[1-9]\d{0,2}([, ]\d{3})+([.,]\d+)?"


@dataclass(frozen=True)
class TableColumn:
    name: str
    sql: str
    type: str
    decimal_comma: bool = False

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
        return f"coalesce(TRY_CAST({self.with_point} AS FLOAT), TRY_CAST({self.text} AS BOOLEAN)::FLOAT)"

    @property
    def with_point(self) -> str:
        """`text`, with a decimal point where that is a number with a decimal comma."""
        return rf"regexp_replace({self.text}, '^([-+]?\d*),(\d+)', '\1.\2')" if self.decimal_comma else self.text

    def as_list(self, separators: str = r",;|\s") -> "TableColumn":
        """A field such as `1,2,3` or `[1. 2. 3.]`, as a list of texts."""
        if self.is_list:
            return self
        items = f"regexp_split_to_array(trim({self.sql}::VARCHAR, ' []{{}}()'), '[{separators}]')"
        items = f"list_filter(list_transform({items}, lambda x: trim(x, ' \"''')), lambda x: x <> '')"
        return dataclasses.replace(self, sql=items, type="VARCHAR[]")


class TableFile:
    """Columns are claimed one by one for their roles. Those left over become features."""

    def __init__(self, database: Database, path: Path, table: str, options: ImportOptions, least_columns: int) -> None:
        if not path.is_file():
            raise InputError(f"{path} is not a file.")
        if path.stat().st_size == 0:
            raise InputError(f"{path} is empty.")
        self.path, self.table, self.options = path, table, options
        self.guessed_header = self._is_csv = False
        self._database, self._first_row = database, 1
        sql_path = literal(glob.escape(str(path.resolve())))
        with path.open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        kind = "parquet" if is_parquet else "json" if _JSON_SUFFIXES & set(map(str.lower, path.suffixes)) else None
        with self._naming_errors():
            if kind:
                self._scan = self._sample = f"read_{kind}({sql_path}, hive_partitioning = false)"
                described = database.rows(f"DESCRIBE FROM {self._scan}")
                self.columns = [TableColumn(name, identifier(name), sql_type) for name, sql_type, *_ in described]
            else:
                dialect, self._is_csv = sniff(database, path, sql_path, options, least_columns), True
                self._scan = dialect.scan(sql_path, "store_rejects = true")
                self._sample = dialect.scan(sql_path, "ignore_errors = true")
                self._first_row += dialect.skip + dialect.has_header
                self.guessed_header = dialect.has_header and options.header is None
                names = enumerate(dialect.names)
                self.columns = [
                    TableColumn(name.strip(), f"c{i}", "VARCHAR", options.decimal_comma) for i, name in names
                ]
        if len(self.columns) < least_columns:
            raise InputError(f"{path} needs {least_columns} columns, but has only {self._names()}.")
        self._unclaimed = list(self.columns)

    def claim(self, chosen: str | None, flag: str, usual: str | None = None) -> TableColumn | None:
        """The column that the user chose, which must exist, or else the one of the usual name, if there is one."""
        wanted = chosen or usual
        matches = [column for column in self._unclaimed if wanted and column.name.lower() == wanted.lower()]
        if not matches and chosen and chosen.removeprefix("-").isdecimal():  # A place, as Python counts.
            matches = [column for column in self.columns[int(chosen) :][:1] if column in self._unclaimed]
        if not matches:
            if chosen and flag:
                raise InputError(f"{self.path} has no column {chosen!r} for {flag}. It has {self._names()}.")
            return None
        column = next((column for column in matches if column.name == wanted), matches[0])
        self._unclaimed.remove(column)
        return column

    def claim_next(self, flag: str) -> TableColumn:
        if not self._unclaimed:
            raise InputError(f"{self.path} has no column left for {flag}. It has {self._names()}.")
        return self._unclaimed.pop(0)

    def claim_matching(self, patterns: Sequence[str]) -> list[TableColumn]:
        claimed: list[TableColumn] = []
        for pattern in patterns:
            if column := self.claim(pattern, ""):
                claimed.append(column)
                continue
            matches = [
                column for column in self._unclaimed if fnmatch.fnmatchcase(column.name.lower(), pattern.lower())
            ]
            self._unclaimed = [column for column in self._unclaimed if column not in matches]
            claimed += matches
        return claimed

    def claim_numeric(self) -> list[TableColumn]:
        """Takes all remaining columns, and returns those of numbers and of lists of them."""
        columns, self._unclaimed = self._unclaimed, []
        numeric = {
            c: None for c in columns if c.type.removeprefix("U").startswith(_NUMBER_TYPES) or c.sql in self._sampled
        }
        if skipped := [column.name for column in columns if column not in numeric]:
            logging.warning("%s: these columns hold no numbers and are left out: %s", self.path, ", ".join(skipped))
        return list(map(self.typed, numeric))

    def typed(self, column: TableColumn) -> TableColumn:
        """A text column that holds lists of numbers, as those."""
        return column.as_list() if column.type == "VARCHAR" and self._sampled.get(column.sql) else column

    def stage(self, fields: dict[str, str]) -> None:
        """Copies these expressions into `self.table`, whose `rowid` follows the file. Empty rows are dropped."""
        selected = ", ".join(f"{sql} AS {name}" for name, sql in fields.items())
        names = [column.sql for column in self.columns]
        empty = (
            f"trim(concat({', '.join(names)})) = ''"
            if self._is_csv
            else " AND ".join(f"{name} IS NULL" for name in names)
        )
        with self._naming_errors():
            create = f"CREATE TABLE {self.table} AS SELECT {selected}, {empty} AS is_empty FROM {self._scan}"
            self._database.run(create, f"reading {self.path.name}")
            self._database.run(f"DELETE FROM {self.table} WHERE is_empty")
        if self._is_csv:
            self._check_rejected_lines()

    def refuse(self, condition: str, value: str, complaint: str) -> None:
        """Raises at the first staged row that meets `condition`. `complaint` gets its `value` in place of `{}`."""
        if found := self._database.first(f"SELECT rowid, {value} FROM {self.table} WHERE {condition} ORDER BY rowid"):
            raise InputError(f"{self.where(found[0])}: {complaint.replace('{}', repr(found[1]), 1)}")

    def drop(self, condition: str, what: str) -> None:
        report_mended(self.path, self._database.value(f"DELETE FROM {self.table} WHERE {condition}"), f"dropped {what}")

    def where(self, rowid: int) -> str:
        return f"{self.path}, row {rowid + self._first_row}"

    @cached_property
    def _sampled(self) -> dict[str, bool]:
        """The text columns whose first rows are mostly numbers, each with whether they are lists.

        Half is enough, so that bad values are reported rather than their column dropped. Decimal commas count too.
        """
        texts = [column.sql for column in self.columns if column.type == "VARCHAR"]
        if not texts:
            return {}
        with self._naming_errors():
            shares = self._database.rows(f"""
                SELECT place, avg(is_list::INT), avg((is_list OR lower(value) IN ('true', 'false')
                    OR regexp_full_match(value, '{_THOUSANDS}')
                    OR TRY_CAST(replace(value, ',', '.') AS DOUBLE) IS NOT NULL)::INT)
                FROM (SELECT place, trim(raw) AS value, regexp_full_match(value, '{_LIST}')
                        AND NOT regexp_full_match(value, '{_THOUSANDS}') AS is_list
                    FROM (SELECT unnest(fields) AS raw, unnest(range(len(fields))) AS place
                        FROM (SELECT [{", ".join(texts)}] AS fields FROM {self._sample} LIMIT {_SAMPLE_ROWS})))
                WHERE lower(value) NOT IN {("", *MISSING_WORDS)} GROUP BY place""")
        return {texts[place]: lists >= numbers / 2 for place, lists, numbers in shares if numbers >= 0.5}

    def _check_rejected_lines(self) -> None:
        is_row = rf"NOT regexp_matches(csv_line, '^\s*([{''.join(COMMENT_MARKS)}]|[,;|\s]*$)')"
        rejected = f"FROM reject_errors WHERE {is_row}"
        drops = self.options.on_ragged == "drop"
        is_fatal = "error_type NOT IN ('MISSING COLUMNS', 'TOO MANY COLUMNS')" if drops else "true"
        if found := self._database.first(
            f"SELECT line, error_type, error_message {rejected} AND {is_fatal} ORDER BY 1"
        ):
            line, kind, message = found
            if kind.endswith("COLUMNS"):
                cause = f"too {'few' if 'MISSING' in kind else 'many'} fields for the {len(self.columns)} columns"
                raise InputError(f"{self.path}, row {line}: {cause}. Mend it, or pass --on_ragged=drop or --delimiter.")
            way_out = (
                "Pass --encoding, or save it as UTF-8" if "ENCODING" in kind else "Mend that, or save the file again"
            )
            raise InputError(f"{self.path}, row {line}: {message.splitlines()[0]} {way_out}.")
        report_mended(self.path, self._database.value(f"SELECT count(DISTINCT line) {rejected}"), "dropped ragged rows")
        self._database.run("DROP TABLE reject_errors; DROP TABLE reject_scans")

    def _names(self) -> str:
        return ", ".join(repr(column.name) for column in self.columns[:20]) + ", ..." * (len(self.columns) > 20)

    @contextlib.contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, pa.ArrowException, OSError, UnicodeError) as error:
            if isinstance(error, (duckdb.OutOfMemoryException, duckdb.InterruptException)) or is_disk_fault(error):
                raise
            # DuckDB goes on to advise options of its own, which are of no use here.
            cause = str(error).split("Possible")[0].split("\n\n")[0].strip().replace("\n", "; ")
            raise InputError(f"Cannot read {self.path}: {cause[:500]}. Mend that, or save the file again.") from None
