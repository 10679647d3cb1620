"""One table: its columns, the roles claimed for them, its staged copy, and errors that name its rows."""

import contextlib
import csv
import dataclasses
import fnmatch
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from absl import logging

from tfcurva.columns.codec import BETWEEN_NUMBERS, WORDS_AMONG_NUMBERS, Codec
from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, is_disk_fault, opened
from tfcurva.prepare.formats import conventions
from tfcurva.prepare.formats.csv_records import ENCODING_WAY_OUT, CsvRecords
from tfcurva.prepare.formats.detection import read_records
from tfcurva.prepare.formats.file_arguments import shards
from tfcurva.prepare.formats.json_records import NODE_LINK_WAY_IN
from tfcurva.prepare.formats.table_column import TableColumn, list_of
from tfcurva.prepare.options import ImportOptions, report_mended

_SAMPLE_ROWS = 1000
_MOST_SAMPLED_FIELDS = 500_000
_MOST_NAMES_SHOWN = 20
_LONGEST_CAUSE = 500
_COPIES = "copies"
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
# One comma alone may be a decimal one, and several may group thousands.
_LIST = rf"[\[({{]\s*({_NUMBER}[,;|\s]*)*[\])}}]|{_NUMBER}([;|\s]+{_NUMBER})+|{_NUMBER}(,\s*{_NUMBER}){{2,}}"
_THOUSANDS = r"-?[1-9]\d{0,2}([, ]\d{3})+([.,]\d+)?"


class TableFile:
    """Columns are claimed one by one for their roles. Those left over become a model's inputs.

    Attributes:
        roles: Of the columns that were claimed for something else than an input.
        notes, header: As `Records` has them.
        findings: What the store's import, or else this one, has found of each column's codec.
        shards: The files that one argument names, this one among them.
        is_of_database: Whether it is one of related tables. There, a column such as `label` or `weight` gets no
            role by that name alone, and an empty reference is no mistake.
    """

    def __init__(
        self,
        database: Database,
        path: Path,
        table: str,
        options: ImportOptions,
        least_columns: int,
        partitions: Mapping[str, str | None] | None = None,
    ) -> None:
        """`partitions` are further columns, with the one value that the file's folders give each."""
        if not path.is_file():
            raise InputError(f"{path} is not a file.")
        if path.stat().st_size == 0:
            raise InputError(f"{path} is empty.")
        self.path, self.table, self.options, self._database = path, table, options, database
        (database.scratch / _COPIES).mkdir(exist_ok=True)
        with self._naming_errors():
            self._records = read_records(database, path, database.scratch / _COPIES / table, options, least_columns)
        self.notes, self.header = self._records.notes, self._records.header
        self.columns = list(self._records.columns)
        self._unclaimed = dict.fromkeys(self.columns)
        own_names = {column.name.lower() for column in self.columns}
        for name, value in (partitions or {}).items():
            if name.lower() not in own_names:
                self.add_column(name, f"{literal(value or '')}::VARCHAR")
        if len(self.columns) < least_columns:
            raise InputError(f"{path} needs {least_columns} columns, but has only {self.names}.")
        self.roles: dict[TableColumn, str] = {}
        self.findings = dict(options.findings or {})
        self.shards = [self]
        self.is_of_database = False

    @property
    def names(self) -> str:
        """The names of its columns, for a message."""
        shown = ", ".join(repr(column.name) for column in self.columns[:_MOST_NAMES_SHOWN])
        return shown + ", ..." * (len(self.columns) > _MOST_NAMES_SHOWN)

    @property
    def no_header_flag(self) -> str:
        """The flags with which the line that was taken for its header is read as a row."""
        return "--nocomments --noheader" if self.header == "comment" else "--noheader"

    @property
    def unclaimed(self) -> list[TableColumn]:
        return list(self._unclaimed)

    def add_column(self, name: str, text: str) -> TableColumn:
        """Adds a column that the SQL `text` computes from the others."""
        column = TableColumn(name, text, "VARCHAR", self.options.codec)
        self.columns.append(column)
        self._unclaimed[column] = None
        return column

    def codec_of(self, name: str) -> Codec:
        return dataclasses.replace(self.options.codec, **self.findings.get(name.lower(), {}))

    def note(self, name: str, **found: Any) -> None:
        """Adds to a column's codec. What is known already stays."""
        if found:
            self.findings[name.lower()] = found | self.findings.get(name.lower(), {})

    def take(self, column: TableColumn, role: str | None = None) -> TableColumn:
        del self._unclaimed[column]
        if role:
            self.roles[column] = role
        return column

    def set_aside(self, column: TableColumn, role: str) -> None:
        """Keeps it from being an input, unless a flag names it as one."""
        options = self.options
        patterns = [*options.category_columns, *(name for names in options.features.values() for name in names)]
        if not self.has_given_role(column) and column.name.lower() not in map(str.lower, patterns):
            self.take(column, role)

    def find(self, wanted: str) -> TableColumn | None:
        """The unclaimed column of that name in any letter case, or else at that place, as Python counts."""
        matches = [column for column in self._unclaimed if column.name.lower() == wanted.lower()]
        matches = matches or [column for column in self._unclaimed if column.plain_name == wanted.lower()]
        if not matches and wanted.removeprefix("-").isdecimal():
            columns, place = self._records.columns, int(wanted)
            matches = [columns[place]] if -len(columns) <= place < len(columns) else []
            matches = [column for column in matches if column in self._unclaimed]
        return next((column for column in matches if column.name == wanted), next(iter(matches), None))

    def find_matching(self, pattern: str) -> list[TableColumn]:
        if column := self.find(pattern):
            return [column]
        return [column for column in self._unclaimed if fnmatch.fnmatchcase(column.name.lower(), pattern.lower())]

    def claim(self, role: str, chosen: str | None, usual: Sequence[str] = (), flag: str = "") -> TableColumn | None:
        """Takes the column that the user chose, or else the first that has one of the `usual` names.

        With a `flag`, it is an error if the chosen column does not exist.
        """
        if chosen:
            column = self.find(chosen)
            if column is None and flag:
                raise InputError(f"{self.path} has no column {chosen!r} for {flag}. It has {self.names}.")
        else:
            named = filter(None, map(self.find, () if self.is_of_database else usual))
            column = next((one for one in named if not self.has_given_role(one)), None)
        return self.take(column, role) if column else None

    def claim_matching(self, patterns: Sequence[str], role: str | None = None) -> list[TableColumn]:
        return [self.take(column, role) for pattern in patterns for column in self.find_matching(pattern)]

    def given_roles(self) -> dict[TableColumn, str]:
        """What `--roles` and `--ignore_columns` say of the unclaimed columns. A later entry wins."""
        given = self.options.given_roles
        return {column: role for pattern, role in given.items() for column in self.find_matching(pattern)}

    def has_column(self, pattern: str) -> bool:
        if pattern.removeprefix("-").isdecimal() and -len(self.columns) <= int(pattern) < len(self.columns):
            return True
        names = [name for column in self.columns for name in (column.name.lower(), column.plain_name)]
        return pattern.lower() in names or bool(fnmatch.filter(names, pattern.lower()))

    def has_given_role(self, column: TableColumn) -> bool:
        """Only a whole name keeps a column from being the id or the label. A pattern takes what is left."""
        given = self.options.given_roles.items()
        return any(name.lower() in (column.name.lower(), column.plain_name) and role != "key" for name, role in given)

    def is_saved_index(self, column: TableColumn) -> bool:
        place = 0 if column == self.columns[0] else 1
        return conventions.is_saved_index("" if column.is_unnamed else column.name, place)

    def sample(self, column: TableColumn) -> list[str]:
        """The column's texts in the first rows, without the empty ones."""
        rows = self._peek(f"SELECT {column.text} FROM records LIMIT {_SAMPLE_ROWS}")
        return [text for (text,) in rows if text is not None]

    def is_numeric(self, column: TableColumn) -> bool:
        """Whether it holds numbers or lists of them. One shard may have nothing but gaps where the others do."""
        return any(column.name in shard._numeric for shard in self.shards)

    def typed(self, column: TableColumn) -> TableColumn:
        """The column as a list, if it is text that holds lists of numbers."""
        holds_lists = any(shard._numeric.get(column.name) for shard in self.shards)
        return column.as_list() if column.type == "VARCHAR" and holds_lists else column

    def stage(self, fields: dict[str, str]) -> None:
        """Copies these expressions into `self.table`, whose `rowid` follows the file. Empty rows are dropped."""
        records = self._records
        if not isinstance(records, CsvRecords):
            self._copy(fields)
            return
        first = records.columns[0].sql
        marked = f"CASE WHEN prefix({first}, '#') OR prefix({first}, '%') THEN {first} END"
        fields = fields | {"marked": marked, "is_header": records.is_header_again}
        self._copy(fields)
        if self.is_of_database and records.start_padding(self._database, self.path):
            self._copy(fields)
        records.check_rejected_lines(self._database, self.path, self.count(), self.options)
        self.drop("is_header", "repeats of the header")
        self._drop_comments()

    def count(self, condition: str = "true") -> int:
        return self._database.value(f"SELECT count(*) FROM {self.table} WHERE {condition}")

    def first(self, condition: str, value: str) -> tuple | None:
        """The `rowid` and the `value` of the first staged row that meets `condition`."""
        return self._database.first(f"SELECT rowid, {value} FROM {self.table} WHERE {condition} ORDER BY rowid")

    def refuse(self, condition: str, value: str, complaint: str) -> None:
        """Raises at the first staged row that meets `condition`. `complaint` gets its `value` in place of `{}`."""
        if found := self.first(condition, value):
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
        return str(self._peek(f"SELECT {sql}::VARCHAR FROM records LIMIT 1 OFFSET {rowid}")[0][0]).strip()

    def update(self, staged: str, value: str, condition: str) -> int:
        """Sets a staged field in the rows that meet `condition`, and returns their number."""
        return self._database.value(f"UPDATE {self.table} SET {staged} = {value} WHERE {condition}")

    def drop(self, condition: str, what: str) -> None:
        report_mended(self.path, self._database.value(f"DELETE FROM {self.table} WHERE {condition}"), f"dropped {what}")

    def where(self, rowid: int) -> str:
        return f"{self.path}, {self._records.row_name} {rowid + self._records.first_row}"

    def _copy(self, fields: dict[str, str]) -> None:
        fields = fields | {"is_empty": self._records.is_empty}
        selected = ", ".join(f"{sql} AS {name}" for name, sql in fields.items())
        with self._naming_errors(), opened(self._records.file) as sql_path:
            rows = self._records.scan(sql_path, keeps_rejects=True)
            create = f"CREATE OR REPLACE TABLE {self.table} AS SELECT {selected} FROM {rows}"
            self._database.run(create, f"reading {self.path.name}")
            self._database.run(f"DELETE FROM {self.table} WHERE is_empty")

    def _peek(self, query: str) -> list[tuple]:
        """Runs a query on the file itself, whose rows it calls `records`."""
        with self._naming_errors(), opened(self._records.file) as sql_path:
            records = self._records.scan(sql_path)
            return self._database.rows(f"WITH records AS NOT MATERIALIZED (FROM {records}) {query}")

    def _drop_comments(self) -> None:
        """Drops the comments that were staged because they have a row's number of fields."""
        if self.options.comments is False or not self.count("marked IS NOT NULL"):
            return
        is_marked = f"NOT regexp_full_match(marked, '{conventions.SPREADSHEET_ERROR}')"
        is_comment = is_marked
        if not self.options.comments:
            if not self.is_numeric(self.columns[0]):  # Among names, `#python` is one more.
                is_comment = r"regexp_matches(marked, '^[#%]+(\s|$)')"
            self.warn(
                is_comment, "marked", "{} starts a comment, which is left out. If it is a row, pass --nocomments."
            )
        self._database.run(f"DELETE FROM {self.table} WHERE {is_comment}")
        self.warn(is_marked, "marked", "{} starts a row, which is kept. If it is a comment, pass --comments.")

    @cached_property
    def _numeric(self) -> dict[str, bool]:
        """The names of the columns of numbers, each with whether they are lists."""
        typed = {column.name: column.is_list for column in self.columns if column.has_number_type}
        vectors = {name for name, found in self.findings.items() if found.get("separator") == BETWEEN_NUMBERS}
        return typed | self._sample_texts() | {one.name: True for one in self.columns if one.name.lower() in vectors}

    def _sample_texts(self) -> dict[str, bool]:
        """The text columns whose first rows are mostly numbers, each with whether they are lists.

        Half is enough, so that bad values are reported rather than their column dropped. Decimal commas count too.
        The columns of folders never count, so that the default feature is as wide as the files make it.
        """
        texts = [column for column in self._records.columns if column.type == "VARCHAR"]
        if not texts:
            return {}
        rows = max(min(_SAMPLE_ROWS, _MOST_SAMPLED_FIELDS // len(texts)), 1)
        shares = self._peek(f"""
            SELECT place, avg(is_list::INT), avg((is_list OR lower(value) IN ('true', 'false')
                OR regexp_full_match(value, '{_THOUSANDS}')
                OR TRY_CAST(replace(value, ',', '.') AS DOUBLE) IS NOT NULL)::INT)
            FROM (SELECT place, trim(raw) AS value, regexp_full_match(value, '{_LIST}')
                    AND NOT regexp_full_match(value, '{_THOUSANDS}') AS is_list
                FROM (SELECT unnest(fields) AS raw, unnest(range(len(fields))) AS place
                    FROM (SELECT {list_of(texts)} AS fields FROM records LIMIT {rows})))
            WHERE lower(value) NOT IN {("", *WORDS_AMONG_NUMBERS)} GROUP BY place""")
        return {texts[place].name: lists >= numbers / 2 for place, lists, numbers in shares if numbers >= 0.5}

    @contextlib.contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise InputError(f"{self.path} is not text in {self.options.encoding}. {ENCODING_WAY_OUT}.") from None
        except (duckdb.Error, pa.ArrowException, OSError, csv.Error) as error:
            if isinstance(error, (duckdb.OutOfMemoryException, duckdb.InterruptException)) or is_disk_fault(error):
                raise
            raise InputError(f"Cannot read {self.path}: {_explain(error)}.") from None


def open_shards(
    database: Database, pattern: Path, table: str, options: ImportOptions, least_columns: int
) -> list[TableFile]:
    files = [
        TableFile(database, path, f"{table}_{shard}", options, least_columns, partitions)
        for shard, (path, partitions) in enumerate(shards(pattern))
    ]
    for file in files:
        file.shards = files
    return files


def staged_rows(files: Iterable[TableFile], selected: str) -> str:
    """A subquery for these expressions in the staged rows of all the files."""
    return "(" + " UNION ALL ".join(f"SELECT {selected} FROM {file.table}" for file in files) + ")"


def remove_copies(database: Database) -> None:
    """Call it once all tables are staged, so that the joins and sorts get the disk."""
    shutil.rmtree(database.scratch / _COPIES)


def _explain(error: Exception) -> str:
    # DuckDB names the file as it was opened, and goes on to advise options of its own.
    cause = re.split(r"Possible|Try |\n\n", str(error))[0]
    cause = re.sub(r"""( in)?( file)? ?["']?/proc/self/fd/\d+["']?""", "", cause).removeprefix("Invalid Input Error: ")
    cause = cause.strip().rstrip(".").replace("\n", "; ")[:_LONGEST_CAUSE]
    if "UTF-8" in cause:
        return f"{cause}. {ENCODING_WAY_OUT}"
    if "duplicate key" in cause:
        return f"{cause}. The keys of a record must differ in more than their letter case, so rename one"
    if "maximum_object_size" in cause:
        return f"one JSON value is too long for a row. Save a record a line, or for a graph use {NODE_LINK_WAY_IN}"
    return f"{cause}. Mend that, or save the file again"
