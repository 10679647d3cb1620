"""Asks DuckDB's sniffer how a text table is written, and then has DuckDB read it strictly.

Left alone, the sniffer makes a ragged file fit by dropping its first rows or by not splitting it. A strict
read with the dialect fixed names the bad line instead.
"""

import io
import itertools
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, literal

_COMMENT_MARKS = ("#", "%")


@dataclass
class Dialect:
    delimiter: str
    comment: str
    skip: int
    has_header: bool
    names: list[str]

    def scan(self, path: str) -> str:
        """A table function that gives every field as text, in columns `c0`, `c1`, ..."""
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(self.names)))
        return f"""read_csv({path}, auto_detect = false, columns = {{{columns}}}, delim = {literal(self.delimiter)},
            quote = '"', escape = '"', comment = {literal(self.comment)}, skip = {self.skip},
            header = {self.has_header}, hive_partitioning = false)"""


def sniff(database: Database, path: Path, sql_path: str, header: bool | None, least_columns: int) -> Dialect:
    preamble = _preamble(path)

    def attempt(options: str) -> Dialect | None:
        options += "" if header is None else f", header = {header}"
        fields = "Delimiter, Comment, SkipRows, HasHeader, Columns"
        try:
            ((delimiter, comment, skip, has_header, columns),) = database.rows(
                f"SELECT {fields} FROM sniff_csv({sql_path}, quote = '\"', escape = '\"'{options})"
            )
        except duckdb.InvalidInputException:
            return None
        names = [column["name"] for column in columns]
        return Dialect(delimiter, comment.replace("(empty)", ""), skip, has_header, names)

    tolerant = f", ignore_errors = true, skip = {len(preamble)}"
    dialect = attempt(tolerant)
    # Rows above a header are a title. Above no header, they would be lost data.
    titled = attempt("")
    if titled and titled.has_header and titled.skip > len(preamble):
        dialect = titled
    if dialect and len(dialect.names) < least_columns:
        dialect = attempt(f"{tolerant}, delim = ' '")
    if dialect is None:
        raise InputError(f"{path} is neither Parquet nor CSV in UTF-8 with one kind of line end. Save it as one.")
    if preamble and not dialect.has_header:  # numpy.savetxt and SNAP write the header as a comment.
        names = preamble[-1].lstrip("#% ").rstrip().split(dialect.delimiter)
        dialect.names = names if len(names) == len(dialect.names) else dialect.names
    return dialect


def _preamble(path: Path) -> list[str]:
    """The comments and empty rows at the top."""
    with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig", errors="replace") as lines:
        return list(
            itertools.takewhile(lambda line: line.startswith(_COMMENT_MARKS) or not line.strip(",;| \t\n"), lines)
        )
