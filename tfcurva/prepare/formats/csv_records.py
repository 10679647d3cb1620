"""Reads CSV strictly, with every field as text, and sorts the lines that are no rows from those that are bad."""

import csv
import itertools
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.database import Database, chunk_rows, opened
from tfcurva.prepare.formats.csv_dialect import BAD_QUOTE, KONECT_LINE, Dialect, Sniffer
from tfcurva.prepare.formats.records import GraphNotes, Records
from tfcurva.prepare.formats.table_column import FIELDS, TableColumn
from tfcurva.prepare.formats.text_files import KEEP_BAD_BYTES, open_text
from tfcurva.prepare.options import ImportOptions, is_rare, report_mended

# DuckDB holds 32 KiB for each text column in each step of a query, however few the rows.
_MOST_SEPARATE_COLUMNS = 500
_BYTES_PER_FIELD = 64
_WIDE_ROWS = pa.schema({"line": pa.int64(), FIELDS: pa.list_(pa.string())})
_RAGGED = "('MISSING COLUMNS', 'TOO MANY COLUMNS')"
_NO_ROW = r"^\s*([#%]|[,;|\s]*$)"
_IS_SHORT = f"error_type = 'MISSING COLUMNS' AND NOT regexp_matches(csv_line, '{_NO_ROW}')"
_FORGET_REJECTS = "DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans"
_HEADER_FIELDS_COMPARED = 3
_AROUND_NAMES = '\ufeff "'
ENCODING_WAY_OUT = "Save it as UTF-8, or pass its --encoding, such as cp1252 for Western European Windows"


@dataclass(kw_only=True)
class CsvRecords(Records):
    dialect: Dialect
    pads_short_rows: bool = False

    def scan(self, sql_path: str, *, keeps_rejects: bool = False) -> str:
        dialect = self.dialect
        columns = ", ".join(f"{column.sql}: 'VARCHAR'" for column in self.columns)
        on_bad_lines = "store_rejects = true" if keeps_rejects else "ignore_errors = true"
        padding = "null_padding = true, parallel = false," * self.pads_short_rows
        return f"""read_csv({sql_path}, auto_detect = false, {padding} columns = {{{columns}}},
            delim = {literal(dialect.delimiter)}, quote = '"', escape = '"', comment = '{dialect.comment}',
            skip = {dialect.skip}, {on_bad_lines}, header = {dialect.has_header}, hive_partitioning = false)"""

    @property
    def is_empty(self) -> str:
        return f"trim(concat({', '.join(column.sql for column in self.columns)})) = ''"

    @property
    def is_header_again(self) -> str:
        """Whether a row repeats the header, as it does where files were joined, each with its byte-order mark."""
        if not self.dialect.has_header or self.header == "weak":
            return "false"
        named = self.columns[self.dialect.is_first_unnamed :][:_HEADER_FIELDS_COMPARED]
        # The first test is cheap, and spares nearly all rows the others.
        tests = [f"contains({column.sql}, {literal(column.name)})" for column in named[:1]]
        tests += [f"trim({column.sql}, {literal(_AROUND_NAMES)}) = {literal(column.name)}" for column in named]
        return f"CASE WHEN {' AND '.join(tests)} THEN true END" if tests else "false"

    def lacking_columns(self, database: Database) -> tuple[list[TableColumn], bool]:
        """After a scan, those that its shortest row lacks, and whether several rows are short and all end alike."""
        ((count, fewest, most),) = database.rows(f"""
            SELECT count(*), min(lacking), max(lacking)
            FROM (SELECT count(*) AS lacking FROM reject_errors WHERE {_IS_SHORT} GROUP BY line)""")
        return self.columns[-most:] if count else [], count > 1 and fewest == most

    def start_padding(self, database: Database, path: Path, first_lacking: TableColumn) -> None:
        """The next scan takes the fields that short rows lack as empty."""
        ((count, first),) = database.rows(
            f"SELECT count(DISTINCT line), min(line) FROM reject_errors WHERE {_IS_SHORT}"
        )
        notice(
            f"{path}, row {first} ends early, and what it lacks from {first_lacking.name!r} on is empty. Such rows: "
            f"{count}."
        )
        database.run(_FORGET_REJECTS)
        self.pads_short_rows = True

    def check_rejected_lines(self, database: Database, path: Path, good_rows: int, options: ImportOptions) -> None:
        """Reports the bad lines that the last scan kept. Comments and empty lines do not count."""
        no_row = r"^\s*[,;|\s]*$" if options.comments is False else _NO_ROW
        is_fatal = f"error_type NOT IN {_RAGGED}" if options.on_ragged == "drop" else "true"
        with opened(self.file) as sql_path:
            ((count, first),) = database.rows(f"""
                SELECT count(DISTINCT line), arg_min((line, error_type, error_message), line) FILTER ({is_fatal})
                FROM ({self._rejected(sql_path)}) WHERE regexp_matches(csv_line, '{no_row}') IS NOT TRUE""")
        database.run(_FORGET_REJECTS)
        if first:
            line, kind, message = first
            raise InputError(f"{path}, row {line}: {self._complaint(kind, message, count, count + good_rows, options)}")
        report_mended(path, count, "dropped ragged rows")

    def _rejected(self, sql_path: str) -> str:
        return "SELECT line, error_type::VARCHAR AS error_type, error_message, csv_line FROM reject_errors"

    def _complaint(self, kind: str, message: str, bad_rows: int, rows: int, options: ImportOptions) -> str:
        if "ENCODING" in kind:
            return f"it holds bytes that are not in the file's encoding. {ENCODING_WAY_OUT}."
        if "QUOTE" in kind:
            return BAD_QUOTE
        if not kind.endswith("COLUMNS"):
            return f"{message.splitlines()[0]} Mend that, or save the file again."
        separator = self.dialect.delimiter
        if "MISSING" in kind:
            amount, cure = "few", "An empty field needs its separator too"
        else:
            amount, cure = "many", f"A field that holds {separator!r} needs quotes"
        cause = f"too {amount} fields for the {len(self.columns)} columns. {cure}."
        if is_rare(bad_rows, rows):
            pad = "--on_ragged=pad to take the rest as empty or " * ("MISSING" in kind)
            drop = f", or pass {pad}--on_ragged=drop to leave out such rows" * (
                options.findings is None
            )  # Only import can.
            return f"{cause} Mend it{drop} ({bad_rows} of {rows})."
        return f"{cause} {bad_rows} of {rows} rows do not fit, so check the header and the separator {separator!r}."


class WideCsvRecords(CsvRecords):
    """Its `file` is Parquet, in which each line's fields are one list, and row groups are small."""

    @property
    def is_empty(self) -> str:
        return f"trim(array_to_string({FIELDS}, '')) = ''"

    def lacking_columns(self, database: Database) -> tuple[list[TableColumn], bool]:
        return [], False

    def scan(self, sql_path: str, *, keeps_rejects: bool = False) -> str:
        return f"(FROM read_parquet({sql_path}) WHERE len({FIELDS}) = {len(self.columns)})"

    def _rejected(self, sql_path: str) -> str:
        width = len(self.columns)
        return f"""
            SELECT line, CASE WHEN len({FIELDS}) < {width} THEN 'MISSING COLUMNS' ELSE 'TOO MANY COLUMNS' END
                AS error_type, '' AS error_message, array_to_string({FIELDS}, ',') AS csv_line
            FROM read_parquet({sql_path}) WHERE len({FIELDS}) <> {width}"""


def read_csv(database: Database, path: Path, text: Path, options: ImportOptions, least_columns: int) -> CsvRecords:
    """`text` is the UTF-8 copy of the user's `path`."""
    notes = _read_konect(text)
    dialect = Sniffer(database, path, text, options).sniff(least_columns)
    is_wide = len(dialect.names) > _MOST_SEPARATE_COLUMNS and len(dialect.delimiter) == 1
    columns = [
        TableColumn(
            name.strip(),
            f"{FIELDS}[{place + 1}]" if is_wide else f"c{place}",
            "VARCHAR",
            options.codec,
            is_unnamed=place == 0 and dialect.is_first_unnamed,
            place_in_fields=place + 1 if is_wide else None,
        )
        for place, name in enumerate(dialect.names)
    ]
    first_row = 1 + dialect.skip + dialect.has_header
    kind, file = (WideCsvRecords, _as_lists(text, dialect, first_row)) if is_wide else (CsvRecords, text)
    return kind(file, columns, notes, first_row, dialect.evidence, dialect=dialect)


def _read_konect(text: Path) -> GraphNotes:
    """KONECT's first line says what kind of graph follows. Any run of blanks parts its fields, and becomes one."""
    tidy = text.with_suffix(".tidy")
    with open_text(text) as lines:
        if not (line := KONECT_LINE.fullmatch(lines.readline())):
            return GraphNotes()
        with tidy.open("w", encoding="utf-8", errors=KEEP_BAD_BYTES) as out:
            out.write(line[0])
            out.writelines(" ".join(row.split()) + "\n" for row in lines)
    tidy.replace(text)
    end_types = ("left", "right") if line[1] == "bip" else None
    return GraphNotes(has_named_ends=True, is_undirected=line[1] == "sym", end_types=end_types)


def _as_lists(text: Path, dialect: Dialect, first_row: int) -> Path:
    copy, width = text.with_suffix(".parquet"), len(dialect.names)
    with text.open(encoding="utf-8") as lines, pyarrow.parquet.ParquetWriter(copy, _WIDE_ROWS) as writer:
        body = itertools.islice(lines, first_row - 1, None)
        reader = csv.reader(body, delimiter=dialect.delimiter, skipinitialspace=dialect.delimiter != " ")
        rows = (
            # DuckDB, too, allows empty fields after the last column.
            {"line": first_row - 1 + reader.line_num, FIELDS: fields if any(fields[width:]) else fields[:width]}
            for fields in reader
        )
        while group := list(itertools.islice(rows, chunk_rows(_BYTES_PER_FIELD * width))):
            writer.write_table(pa.Table.from_pylist(group, _WIDE_ROWS))
    text.unlink()
    return copy
