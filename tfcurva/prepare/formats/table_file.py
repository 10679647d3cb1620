"""One table: its columns, the roles claimed for them, and the staging of its rows."""

import contextlib
import csv
import dataclasses
import fnmatch
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from tfcurva.columns.codec import BETWEEN_NUMBERS, Codec
from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, is_disk_fault, opened
from tfcurva.prepare.formats import conventions
from tfcurva.prepare.formats.csv_records import ENCODING_WAY_OUT, CsvRecords
from tfcurva.prepare.formats.detection import read_records
from tfcurva.prepare.formats.file_arguments import shards
from tfcurva.prepare.formats.first_values import numbers_among
from tfcurva.prepare.formats.json_records import NODE_LINK_WAY_IN
from tfcurva.prepare.formats.names import says_text
from tfcurva.prepare.formats.staged_table import StagedTable
from tfcurva.prepare.formats.table_column import TableColumn, list_of
from tfcurva.prepare.options import ImportOptions

_SAMPLE_ROWS = 1000
_MOST_SAMPLED_FIELDS = 500_000
_MOST_NAMES_SHOWN = 20
_LONGEST_CAUSE = 500
_SPARSE = 0.5
COPIES = "copies"  # The folder in the scratch directory for files that are needed until they are staged.


class TableFile(StagedTable):
    """Columns are claimed one by one for their roles. Those left over become a model's inputs.

    Attributes:
        roles: Of the columns that were claimed for something else than an input.
        notes, header: As `Records` has them.
        findings: What the store's import, or else this one, has found of each column's codec.
        shards: The files that one argument names, this one among them.
        listed_rows: How many rows it staged.
        name_in_schema: Its name, if it is one of related tables. There, a column such as `label` or `weight` gets no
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
        (database.scratch / COPIES).mkdir(exist_ok=True)
        with self._naming_errors():
            self._records = read_records(database, path, database.scratch / COPIES / table, options, least_columns)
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
        self.shards, self.listed_rows = [self], 0
        self.name_in_schema: str | None = None

    @property
    def is_of_database(self) -> bool:
        return self.name_in_schema is not None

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

    def column_named(self, name: str) -> TableColumn:
        """The column that a schema names, claimed or not."""
        for is_same in (str.__eq__, lambda one, other: one.lower() == other.lower()):
            for column in self.columns:
                if is_same(column.name, name):
                    return column
        raise InputError(f"{self.path} has no column {name!r}, which the schema names. It has {self.names}.")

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
        if column.type == "VARCHAR" and column.name in self._first_values:
            return self._first_values[column.name]
        rows = self._peek(f"SELECT {column.text} FROM records LIMIT {_SAMPLE_ROWS}")
        return [text for (text,) in rows if text is not None]

    def is_numeric(self, column: TableColumn) -> bool:
        """Whether it holds numbers or lists of them. One shard may have nothing but gaps where the others do."""
        return any(column.name in shard._numeric for shard in self.shards)

    def typed(self, column: TableColumn) -> TableColumn:
        """The column with its own codec, and as a list if it is text that holds lists of numbers."""
        holds_lists = any(shard._numeric.get(column.name) for shard in self.shards)
        column = self.with_codec(column)
        return column.as_list() if column.type == "VARCHAR" and holds_lists else column

    def with_codec(self, column: TableColumn) -> TableColumn:
        """The column, with the affix that the first rows of any shard have shown."""
        for shard in self.shards:
            if column.name in shard._numeric and "affix" in (found := shard.findings.get(column.name.lower(), {})):
                self.note(column.name, affix=found["affix"])
                break
        affix = self.findings.get(column.name.lower(), {}).get("affix")
        return (
            column
            if affix is None
            else dataclasses.replace(column, codec=dataclasses.replace(column.codec, affix=affix))
        )

    def stage(self, fields: dict[str, str]) -> None:
        """Copies these expressions into `self.table`, whose `rowid` follows the file. Empty rows are dropped."""
        records = self._records
        if not isinstance(records, CsvRecords):
            self._copy(fields)
            self.listed_rows = self.count()
            return
        first = records.columns[0].sql
        marked = f"CASE WHEN prefix({first}, '#') OR prefix({first}, '%') THEN {first} END"
        fields = fields | {"marked": marked, "is_header": records.is_header_again}
        self._copy(fields)
        lacking, end_alike = records.lacking_columns(self._database)
        is_explained = self.is_of_database and end_alike and all(map(self._is_sparse, lacking))
        if is_explained or (lacking and self.options.on_ragged == "pad"):
            records.start_padding(self._database, self.path, lacking[0])
            self._copy(fields)
        with self.doubting(on_ragged="pad" if lacking else "drop"):
            records.check_rejected_lines(self._database, self.path, self.count(), self.options)
        self.drop("is_header", "repeats of the header")
        self._drop_comments()
        self.listed_rows = self.count()

    def values_in(self, column: TableColumn, condition: str, most: int) -> list[str]:
        """As `distinct`, for a column of the file itself, whose text `condition` calls `value`."""
        values = f"(SELECT {column.text} AS value FROM records)"
        rows = self._peek(f"SELECT DISTINCT value FROM {values} WHERE {condition} ORDER BY 1 LIMIT {most + 1}")
        return [text for (text,) in rows]

    def value_at(self, rowid: int, sql: str) -> str:
        """What the file holds in a staged row, for a message."""
        return str(self._peek(f"SELECT {sql}::VARCHAR FROM records LIMIT 1 OFFSET {rowid}")[0][0]).strip()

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

    def _is_sparse(self, column: TableColumn) -> bool:
        """A row that lacks only such columns comes from an export without them. One that lacks others was cut off."""
        ((share,),) = self._peek(f"SELECT avg({column.codec.is_missing(column.text)}::INT) FROM records")
        return (share or 0) > _SPARSE

    def _drop_comments(self) -> None:
        """Drops the comments that were staged because they have a row's number of fields."""
        if self.options.comments is False or not self.count("marked IS NOT NULL"):
            return
        is_marked = f"NOT regexp_full_match(marked, '{conventions.SPREADSHEET_ERROR}')"
        is_comment = is_marked
        if not self.options.comments:
            if not self.is_numeric(self.columns[0]):  # Among names, `#python` is one more.
                is_comment = r"regexp_matches(marked, '^[#%]+(\s|$)')"
            self.tell(
                is_comment, "marked", "{} starts a comment, which is left out. If it is a row, pass --nocomments."
            )
        self._database.run(f"DELETE FROM {self.table} WHERE {is_comment}")
        self.tell(is_marked, "marked", "{} starts a row, which is kept. If it is a comment, pass --comments.")

    @cached_property
    def _first_values(self) -> dict[str, list[str]]:
        """By name, for all columns of text at once."""
        texts = [column for column in self._records.columns if column.type == "VARCHAR"]
        if not texts:
            return {}
        count = max(min(_SAMPLE_ROWS, _MOST_SAMPLED_FIELDS // len(texts)), 1)
        rows = [fields for (fields,) in self._peek(f"SELECT {list_of(texts)} FROM records LIMIT {count}")]
        return {
            column.name: [text for row in rows if (text := (row[place] or "").strip(" "))]
            for place, column in enumerate(texts)
        }

    @cached_property
    def _numeric(self) -> dict[str, bool]:
        """The names of the columns of numbers, each with whether they are lists.

        The columns of folders never count, so that the default feature is as wide as the files make it.
        """
        numeric = {column.name: column.is_list for column in self.columns if column.has_number_type}
        for name, values in self._first_values.items():
            if not says_text(name) and (numbers := numbers_among(values, self.options.codec)):
                numeric[name] = numbers.are_lists
                if numbers.affix is not None and (self.options.findings is None or self.options.is_listing):
                    self.note(name, affix=numbers.affix)
        vectors = {name for name, found in self.findings.items() if found.get("separator") == BETWEEN_NUMBERS}
        return numeric | {one.name: True for one in self.columns if one.name.lower() in vectors}

    @contextlib.contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise InputError(f"{self.path} is not text in {self.options.encoding}. {ENCODING_WAY_OUT}.") from None
        except (duckdb.Error, pa.ArrowException, OSError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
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
    shutil.rmtree(database.scratch / COPIES)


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
