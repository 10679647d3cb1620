"""Asks DuckDB's sniffer how a text table is written, and then has DuckDB read it strictly.

Left alone, the sniffer makes a ragged file fit by dropping its first rows or by not splitting it. A strict
read with the dialect fixed names the bad line instead.
"""

import io
import itertools
import re
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, literal
from tfcurva.prepare.options import ImportOptions

COMMENT_MARKS = ("#", "%")
_TOP_LINES = 1000
# A spreadsheet pads a title to the width of its table.
_PADDED_TITLE = re.compile(r'("[^"]*"|[^,;|\t]*[^\W\d][^,;|\t]*)([,;|\t](""|))+\s*')


@dataclass
class Dialect:
    delimiter: str
    comment: str
    skip: int
    has_header: bool
    names: list[str]
    encoding: str

    def scan(self, path: str, on_bad_lines: str) -> str:
        """A table function that gives every field as text, in columns `c0`, `c1`, ..."""
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(self.names)))
        return f"""read_csv({path}, auto_detect = false, columns = {{{columns}}}, delim = {literal(self.delimiter)},
            quote = '"', escape = '"', comment = {literal(self.comment)}, skip = {self.skip}, {on_bad_lines},
            header = {self.has_header}, encoding = {literal(self.encoding)}, hive_partitioning = false)"""


def sniff(database: Database, path: Path, sql_path: str, options: ImportOptions, least_columns: int) -> Dialect:
    top = _top_lines(path, options.encoding)
    preamble = list(itertools.takewhile(_is_no_row, top))
    titles = list(itertools.takewhile(lambda line: _is_no_row(line) or _PADDED_TITLE.fullmatch(line), top))
    # Commas are also found inside fields, as lists and decimals, so they would outvote the real separator.
    first_row = next(iter(top[len(titles) :]), "")
    delimiter = (options.delimiter or "").replace("\\t", "\t") or ("\t" if "\t" in first_row.strip() else None)

    def attempt(settings: str, delimiter: str | None = delimiter) -> Dialect | None:
        settings += "" if options.header is None else f", header = {options.header}"
        settings += f", encoding = {literal(options.encoding)}" + (
            f", delim = {literal(delimiter)}" if delimiter else ""
        )
        fields = "Delimiter, Comment, SkipRows, HasHeader, Columns"
        try:
            ((found, comment, skip, has_header, columns),) = database.rows(
                f"SELECT {fields} FROM sniff_csv({sql_path}, quote = '\"', escape = '\"'{settings})"
            )
        except duckdb.InvalidInputException:
            return None
        names = [column["name"] for column in columns]
        return Dialect(found, comment.replace("(empty)", ""), skip, has_header, names, options.encoding)

    tolerant = ", ignore_errors = true, skip = {}"
    dialect = attempt(tolerant.format(len(preamble)))
    # Rows above a header are a title. Above no header, they would be lost data.
    titled = attempt(tolerant.format(len(titles)) if titles != preamble else "")
    if titled and titled.has_header and titled.skip > len(preamble):
        dialect = titled
    if dialect and not delimiter and len(dialect.names) == 1:
        spaced = attempt(tolerant.format(len(preamble)), " ")
        is_numbers = spaced and re.fullmatch(r"\S+( [-+.\de]+)+\s*", top[-1])
        dialect = spaced if least_columns > 1 or is_numbers else dialect
    if dialect is None:
        raise InputError(
            f"{path} is neither Parquet nor CSV in {options.encoding} with one kind of line end. Save it as one, or "
            "pass --encoding or --delimiter."
        )
    if preamble and not dialect.has_header:  # numpy.savetxt and SNAP write the header as a comment.
        names = preamble[-1].lstrip("#% ").rstrip().split(dialect.delimiter)
        dialect.names = names if len(names) == len(dialect.names) else dialect.names
    return dialect


def _is_no_row(line: str) -> bool:
    return line.startswith(COMMENT_MARKS) or not line.strip(',;|" \t\n')


def _top_lines(path: Path, encoding: str) -> list[str]:
    with io.TextIOWrapper(pa.input_stream(path), encoding.replace("utf-8", "utf-8-sig"), errors="replace") as lines:
        top = list(itertools.islice(lines, _TOP_LINES))
    if top and "\0" in top[0]:
        raise InputError(f"{path} is not text in {encoding}. For a spreadsheet's Unicode text, pass --encoding=utf-16.")
    return top
