"""Asks DuckDB's sniffer how a text table is written, and decides which of its first lines are rows.

Left alone, the sniffer makes a ragged file fit by dropping its first rows or by not splitting it, and its comments
also cut a field such as `C#` short. So it only names the separator and the columns, for a strict read.
"""

import csv
import itertools
import re
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from tfcurva.columns.codec import is_missing_word
from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, opened
from tfcurva.prepare.formats.conventions import NUMBER, is_known_header
from tfcurva.prepare.formats.text_files import open_text
from tfcurva.prepare.options import ImportOptions

COMMENT_MARKS = ("#", "%")
KONECT_LINE = re.compile(r"% ?(sym|asym|bip)\s+\w+\s*")
BAD_QUOTE = "a quote is not closed, or stands inside a field. Write a quote in a quoted field as two."
_TOP_LINES = 1000
_MOST_TITLE_ROWS = 10
# A spreadsheet pads a title to the width of its table.
_PADDED_TITLE = re.compile(r'("[^"]*"|[^,;|\t]*[^\W\d][^,;|\t]*)([,;|\t](""|))+\s*')
_PADDED_VALUE = re.compile(r"[^,;|\t]*[,;|\t]+\s*")
_MARKED_WORD = re.compile(r"[#%][^\s#%]")
_ROW_OF_NUMBERS = re.compile(r"([-+.\de,;|\s]*\d)?\s*")


@dataclass
class Dialect:
    delimiter: str
    skip: int
    has_header: bool
    names: list[str]
    types: list[str]  # As the sniffer found them. They only serve to tell a header from a row.
    comment: str  # What ends a row early. Only a table of numbers has it.
    evidence: str | None = None  # See `Records.header`.
    is_first_unnamed: bool = False
    preamble: list[str] = field(default_factory=list)

    def split(self, line: str) -> list[str]:
        line = line.partition(self.comment)[0].rstrip() if self.comment else line
        is_simple = len(self.delimiter) == 1 and len(line) < csv.field_size_limit()
        fields = next(csv.reader([line], delimiter=self.delimiter)) if is_simple else line.split(self.delimiter)
        return [text.strip() for text in fields] or [""]


class Sniffer:
    """`text` is the UTF-8 copy of the user's `path`."""

    def __init__(self, database: Database, path: Path, text: Path, options: ImportOptions) -> None:
        self._database, self._path, self._text, self._options = database, path, text, options
        with open_text(text) as lines:
            self._top = list(itertools.islice(lines, _TOP_LINES))
        has_remarks = options.comments is not False and _are_numbers_with_remarks(self._top)
        self._comment = "#" if has_remarks else ""

    def sniff(self, least_columns: int) -> Dialect:
        preamble = list(itertools.takewhile(self._is_no_row, self._top))
        dialect = self._find_separator(len(preamble), least_columns)
        dialect.preamble = preamble
        if rows := self._top[dialect.skip :]:
            self._add_row_names(dialect, rows)
            self._settle_header(dialect, dialect.split(rows[0]))
            self._read_preamble(dialect, dialect.split(rows[0]))
            self._check_has_one_header(dialect, rows)
        return dialect

    def _find_separator(self, preamble: int, least_columns: int) -> Dialect:
        top = self._top
        titles = len(
            list(itertools.takewhile(lambda line: self._is_no_row(line) or _PADDED_TITLE.fullmatch(line), top))
        )
        if all(_PADDED_VALUE.fullmatch(line) for line in top[preamble:]):  # One column, and a separator after it.
            titles = preamble
        # Commas are also found inside fields, as lists and decimals, so they would outvote the real separator.
        first_row = next(iter(top[titles:]), "")
        given = (self._options.delimiter or "").replace("\\t", "\t")
        delimiter = given or ("\t" if "\t" in first_row.strip() else None)
        dialect = self._attempt(preamble, delimiter)
        # Rows above a header are a title. Above no header, they would be lost data.
        titled = self._attempt(titles if titles != preamble else None, delimiter)
        if titled and titled.has_header and titled.skip > preamble:
            dialect = titled
        if top and not delimiter and (dialect is None or len(dialect.names) == 1):
            is_numbers = re.fullmatch(r"\S+( [-+.\de]+)+\s*", top[-1])
            if least_columns > 1 or is_numbers or dialect is None:
                dialect = self._attempt(preamble, " ") or dialect
        if dialect is None:
            for number, line in enumerate(top, 1):
                if line.count('"') % 2:
                    raise InputError(f"{self._path}, row {number}: {BAD_QUOTE}")
            raise InputError(f"{self._path} is not Parquet or JSON, and cannot be read as CSV. Save the table again.")
        return dialect

    def _attempt(self, skip: int | None, delimiter: str | None, header: bool | None = None) -> Dialect | None:
        """Without `skip`, the sniffer may skip what does not fit."""
        header = self._options.header if header is None else header
        settings = ["quote = '\"'", "escape = '\"'", f"comment = '{self._comment}'"]
        if skip is not None:
            settings += ["ignore_errors = true", f"skip = {skip}"]
        if header is not None:
            settings.append(f"header = {header}")
        if delimiter:
            settings.append(f"delim = {literal(delimiter)}")
        try:
            with opened(self._text) as sql_path:
                ((found, skipped, has_header, columns),) = self._database.rows(
                    f"SELECT Delimiter, SkipRows, HasHeader, Columns FROM sniff_csv({sql_path}, {', '.join(settings)})"
                )
        except duckdb.InvalidInputException:
            return None
        names, types = ([column[key] for column in columns] for key in ("name", "type"))
        return Dialect(found, skipped, has_header, names, types, self._comment)

    def _add_row_names(self, dialect: Dialect, rows: list[str]) -> None:
        """R's `write.table` starts each row with its quoted name, and has nothing for that in the header."""
        if len(rows) < 2 or self._options.header is False or not all(row.startswith('"') for row in rows):
            return
        header = dialect.split(rows[0])
        body = [dialect.split(row) for row in rows[1:]]
        if all(len(fields) == len(header) + 1 for fields in body) and any(fields[-1] for fields in body):
            dialect.names, dialect.is_first_unnamed = ["column0", *header], True
            dialect.skip, dialect.has_header = dialect.skip + 1, False

    def _settle_header(self, dialect: Dialect, first: list[str]) -> None:
        """The sniffer misses a header with numbers in it, and takes a row with a missing number for one."""
        if dialect.is_first_unnamed:
            return
        if self._options.header is None:
            words = list(map(_is_word, first))
            tops_numbers = any(word and kind != "VARCHAR" for word, kind in zip(words, dialect.types, strict=False))
            is_known = is_known_header(first)
            # To the sniffer, a fraction above integers is a name.
            is_like_a_row = not tops_numbers and any(map(NUMBER.fullmatch, first))
            is_header = is_known or (dialect.has_header and any(words) and not is_like_a_row)
            if is_header and not is_known and not tops_numbers and is_known_header(_names_in_comment(dialect)):
                is_header = False
            if is_header != dialect.has_header and (again := self._attempt(dialect.skip, dialect.delimiter, is_header)):
                dialect.has_header, dialect.names = is_header, again.names
            if dialect.has_header:
                dialect.evidence = "guessed" if is_known or (tops_numbers and all(words[1:])) else "weak"
        dialect.is_first_unnamed = dialect.has_header and not first[0]

    def _read_preamble(self, dialect: Dialect, first: list[str]) -> None:
        """numpy.savetxt and SNAP write the header as a comment. But ids may start with `#` too."""
        if dialect.evidence == "guessed" or self._options.header or dialect.is_first_unnamed:
            return
        names = [] if dialect.has_header else _names_in_comment(dialect)
        if names:
            dialect.names, dialect.is_first_unnamed = [names[0] or "column0", *names[1:]], not names[0]
        if self._options.comments or NUMBER.fullmatch(first[0]) or is_known_header(names):
            return
        doubtful = [
            number
            for number, line in enumerate(dialect.preamble, 1)
            if _MARKED_WORD.match(line) and len(dialect.split(line)) == len(dialect.names)
        ]
        if names and doubtful == [len(dialect.preamble)]:
            dialect.evidence = "comment"
        elif doubtful:
            line = dialect.preamble[doubtful[0] - 1].strip()
            raise InputError(
                f"{self._path}, row {doubtful[0]}: {line[:80]!r} could be a comment or a row. Pass --nocomments if "
                f"ids may start with {line[0]}, or --comments if such lines are comments."
            )

    def _check_has_one_header(self, dialect: Dialect, rows: list[str]) -> None:
        """A row of usual names, with numbers below them, is the header whatever stands above it."""
        fields = [dialect.split(row) for row in rows[:_MOST_TITLE_ROWS]]
        if is_known_header(fields[0]) and self._options.header is not False:
            return
        for number, (row, below) in enumerate(itertools.pairwise(fields), dialect.skip + 1):
            is_words = all(map(_is_word, filter(None, row)))
            tops_numbers = any(name and NUMBER.fullmatch(text) for name, text in zip(row, below, strict=False))
            if is_words and tops_numbers and len(row) > 1 and is_known_header(row):
                raise InputError(f"{self._path}, row {number}: {second_header_complaint(self._options)}")

    def _is_no_row(self, line: str) -> bool:
        is_comment = line.startswith(COMMENT_MARKS) and self._options.comments is not False
        return is_comment or not line.strip(',;|" \t\n')


def _is_word(text: str) -> bool:
    return not NUMBER.fullmatch(text) and not is_missing_word(text)


def _are_numbers_with_remarks(lines: list[str]) -> bool:
    """As in `1 2  # checked`. Only there can a `#` inside a line be no part of a value."""
    parts = [line.partition("#") for line in lines if not line.startswith(COMMENT_MARKS)]
    has_remark = any(mark and row[-1].isspace() for row, mark, _ in parts)
    return has_remark and all(_ROW_OF_NUMBERS.fullmatch(row) for row, *_ in parts[1:])


def second_header_complaint(options: ImportOptions) -> str:
    if options.header is False:
        return "this is a header. Leave out --noheader, which applies to every table, and give each table a header."
    return "this is a header. Keep one, and delete the rows above it."


def _names_in_comment(dialect: Dialect) -> list[str]:
    """The names in the last comment above the rows, if it could be their header."""
    line = next(reversed(dialect.preamble), "")
    if not line.startswith(COMMENT_MARKS) or KONECT_LINE.fullmatch(line):
        return []
    names = dialect.split(line.lstrip("#% ").rstrip())
    return names if len(names) == len(dialect.names) and not any(map(NUMBER.fullmatch, names)) else []
