"""One CSV, JSON or Parquet file: its columns, SQL that reads them, and errors that name its rows."""

import contextlib
import fnmatch
import glob
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import duckdb
import pyarrow as pa
from absl import logging

from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, identifier, is_disk_fault, literal
from tfcurva.prepare.options import ImportOptions, report_mended
from tfcurva.prepare.tables.csv_dialect import COMMENT_MARKS, sniff
from tfcurva.prepare.tables.formats import as_parquet
from tfcurva.prepare.tables.missing import WORDS_AMONG_NUMBERS
from tfcurva.prepare.tables.table_column import TableColumn

_SAMPLE_ROWS = 1000
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
# One comma alone may be a decimal one, and several may group thousands.
_LIST = rf"[\[({{]\s*({_NUMBER}[,;|\s]*)*[\])}}]|{_NUMBER}([;|\s]+{_NUMBER})+|{_NUMBER}(,\s*{_NUMBER}){{2,}}"
_THOUSANDS = r"-?[1-9]\d{0,2}([, ]\d{3})+([.,]\d+)?"


class TableFile:
    """Columns are claimed one by one for their roles. Those left over become a model's inputs.

    Attributes:
        roles: Of the columns that were claimed for something else than an input.
        shards: The files that one argument names, this one among them.
    """

    def __init__(self, database: Database, path: Path, table: str, options: ImportOptions, least_columns: int) -> None:
        if not path.is_file():
            raise InputError(f"{path} is not a file.")
        if path.stat().st_size == 0:
            raise InputError(f"{path} is empty.")
        self.path, self.table, self.options = path, table, options
        self.guessed_header = self._is_csv = False
        self._database, self._first_row = database, 1
        readable = as_parquet(path, database.scratch / f"{table}.parquet") or path
        sql_path = literal(glob.escape(str(readable.resolve())))
        with readable.open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        kind = "parquet" if is_parquet else "json" if _JSON_SUFFIXES & set(map(str.lower, path.suffixes)) else None
        with self._naming_errors():
            if kind:
                self._scan = self._sample = f"read_{kind}({sql_path}, hive_partitioning = false)"
                described = database.rows(f"DESCRIBE FROM {self._scan}")
                self.columns = [
                    TableColumn(name, identifier(name), sql_type, options) for name, sql_type, *_ in described
                ]
            else:
                dialect, self._is_csv = sniff(database, path, sql_path, options, least_columns), True
                self._scan = dialect.scan(sql_path, "store_rejects = true")
                self._sample = dialect.scan(sql_path, "ignore_errors = true")
                self._first_row += dialect.skip + dialect.has_header
                self.guessed_header = dialect.has_header and options.header is None
                names = enumerate(dialect.names)
                self.columns = [TableColumn(name.strip(), f"c{i}", "VARCHAR", options) for i, name in names]
        if len(self.columns) < least_columns:
            raise InputError(f"{path} needs {least_columns} columns, but has only {self._names()}.")
        self._unclaimed = dict.fromkeys(self.columns)
        self.roles: dict[TableColumn, str] = {}
        self.shards = [self]

    @property
    def unclaimed(self) -> list[TableColumn]:
        return list(self._unclaimed)

    def take(self, column: TableColumn, role: str | None = None) -> TableColumn:
        del self._unclaimed[column]
        if role:
            self.roles[column] = role
        return column

    def find(self, wanted: str) -> TableColumn | None:
        """The unclaimed column of that name in any letter case, or else at that place, as Python counts."""
        matches = [column for column in self._unclaimed if column.name.lower() == wanted.lower()]
        if not matches and wanted.removeprefix("-").isdecimal():
            matches = [column for column in self.columns[int(wanted) :][:1] if column in self._unclaimed]
        return next((column for column in matches if column.name == wanted), next(iter(matches), None))

    def find_matching(self, pattern: str) -> list[TableColumn]:
        if column := self.find(pattern):
            return [column]
        return [column for column in self._unclaimed if fnmatch.fnmatchcase(column.name.lower(), pattern.lower())]

    def claim(self, role: str, chosen: str | None, flag: str = "", usual: str | None = None) -> TableColumn | None:
        """The column that the user chose, or else the one of the usual name. With a `flag`, a chosen one must exist."""
        column = self.find(chosen) if chosen else self.find(usual) if usual else None
        if column is None and chosen and flag:
            raise InputError(f"{self.path} has no column {chosen!r} for {flag}. It has {self._names()}.")
        if column is None or (not chosen and self._has_given_role(column)):
            return None
        return self.take(column, role)

    def claim_next(self, flag: str) -> TableColumn:
        for column in self._unclaimed:
            if not self._has_given_role(column):
                return self.take(column, "key")
        raise InputError(f"{self.path} has no column left for {flag}. It has {self._names()}.")

    def claim_matching(self, patterns: Sequence[str], role: str | None = None) -> list[TableColumn]:
        return [self.take(column, role) for pattern in patterns for column in self.find_matching(pattern)]

    def given_roles(self) -> dict[TableColumn, str]:
        """What `--roles` and `--ignore_columns` say of the unclaimed columns. A later entry wins."""
        given = self.options.given_roles
        return {column: role for pattern, role in given.items() for column in self.find_matching(pattern)}

    def has_column(self, pattern: str) -> bool:
        if pattern.removeprefix("-").isdecimal() and -len(self.columns) <= int(pattern) < len(self.columns):
            return True
        names = [column.name.lower() for column in self.columns]
        return pattern.lower() in names or bool(fnmatch.filter(names, pattern.lower()))

    def is_numeric(self, column: TableColumn) -> bool:
        """Whether it holds numbers or lists of them. One shard may have nothing but gaps where the others do."""
        return any(column.name in shard._numeric for shard in self.shards)

    def typed(self, column: TableColumn) -> TableColumn:
        """A text column that holds lists of numbers, as those."""
        holds_lists = any(shard._numeric.get(column.name) for shard in self.shards)
        return column.as_list() if column.type == "VARCHAR" and holds_lists else column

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

    def warn(self, condition: str, value: str, complaint: str) -> None:
        """As `refuse`, but only logs the first such row, and how many there are."""
        ((count, row, found),) = self._database.rows(
            f"SELECT count(*), min(rowid), arg_min({value}, rowid) FROM {self.table} WHERE {condition}"
        )
        if count:
            logging.warning(f"{self.where(row)}: {complaint.replace('{}', repr(found), 1)} Such rows: {count}.")

    def value_at(self, rowid: int, sql: str) -> str:
        """What the file holds in a staged row, for a message."""
        return str(self._database.value(f"SELECT {sql}::VARCHAR FROM {self._sample} LIMIT 1 OFFSET {rowid}")).strip()

    def drop(self, condition: str, what: str) -> None:
        report_mended(self.path, self._database.value(f"DELETE FROM {self.table} WHERE {condition}"), f"dropped {what}")

    def where(self, rowid: int) -> str:
        return f"{self.path}, row {rowid + self._first_row}"

    def _has_given_role(self, column: TableColumn) -> bool:
        """Only a whole name keeps a column from being the id or the label. A pattern takes what is left."""
        return any(
            name.lower() == column.name.lower() and role != "key" for name, role in self.options.given_roles.items()
        )

    @cached_property
    def _numeric(self) -> dict[str, bool]:
        """The names of the columns of numbers, each with whether they are lists."""
        typed = {column.name: column.is_list for column in self.columns if column.has_number_type}
        sampled = self._sample_texts()
        return typed | {column.name: sampled[column.sql] for column in self.columns if column.sql in sampled}

    def _sample_texts(self) -> dict[str, bool]:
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
                WHERE lower(value) NOT IN {("", *WORDS_AMONG_NUMBERS)} GROUP BY place""")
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
