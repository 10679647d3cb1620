"""Finds the columns that hold times, and among them the one that says when a table's rows came to be."""

import math
import re

from tfcurva.columns import dates
from tfcurva.columns.codec import is_missing_word
from tfcurva.columns.sql import VALUE, evaluate
from tfcurva.prepare.formats import first_values, names
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile

_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M|Z|[-+]\d\d(:?\d\d)?)?")
_PARTS_OF_YEAR = {"month": range(1, 13), "day": range(1, 32)}


def find_time(file: TableFile, columns: list[TableColumn], may_be_later: bool) -> list[str]:
    """The names of one of these columns, or of the parts of a time.

    With `may_be_later`, a date such as `updated_at` serves where there is no other, since by then the row was known.
    """
    timed = [column for column in columns if holds_times(file, column)]
    if own := [column for column in timed if not names.is_of_other_day(column.name)]:
        return _with_time_of_day(file, columns, min(own, key=lambda column: names.time_rank(column.name)))
    later = [column for column in timed if may_be_later and names.is_of_later_day(column.name)]
    return _year_and_parts(file, columns) or [column.name for column in later[:1]]


def holds_times(file: TableFile, column: TableColumn) -> bool:
    """Judges by the first rows. What is named and looks like a date counts though it cannot be read, to be refused."""
    if column.is_list or column.is_opaque:
        return False
    if column.type.startswith(("DATE", "TIMESTAMP")):
        return True
    if not file.is_numeric(column):
        values = _present(file, column)
        is_named_so = names.is_time_like(column.name) or names.words(column.name)[-1:] == ["on"]
        return first_values.are_dates(values, column.codec) or (is_named_so and first_values.look_like_dates(values))
    if not names.may_hold_time(column.name):
        return False
    values = _present(file, column)
    is_formatted = bool(column.codec.date_format) and first_values.are_dates(values, column.codec)
    return is_formatted or first_values.are_times(column.name, values)


def earliest_time(file: TableFile, time: list[str]) -> float:
    """Among its first rows, as far as they can be read before a codec is fitted. Infinite if it has none."""
    texts = tuple(_present(file, file.column_named(time[0]))) if time else ()
    return min(filter(None, evaluate(file.options.codec.time(VALUE), texts)), default=math.inf) if texts else math.inf


def _with_time_of_day(file: TableFile, columns: list[TableColumn], day: TableColumn) -> list[str]:
    partner = names.letters(day.name).replace("date", "time")
    for column in (one for one in columns if one != day and names.letters(one.name) == partner):
        is_bare = not file.is_numeric(day) and not any(":" in text for text in _present(file, day))
        if is_bare and all(map(_TIME_OF_DAY.fullmatch, _present(file, column))):
            return [day.name, column.name]
    return [day.name]


def _year_and_parts(file: TableFile, columns: list[TableColumn]) -> list[str]:
    def named(column: TableColumn | None, span: range) -> list[str]:
        return [column.name] if column and first_values.are_whole_within(_present(file, column), span) else []

    parts = [name for column in columns if names.is_year(column.name) for name in named(column, dates.YEARS)][:1]
    by_name = {names.letters(column.name): column for column in columns}
    for count, (name, span) in enumerate(_PARTS_OF_YEAR.items(), 1):
        parts += named(by_name.get(name), span) if len(parts) == count else []
    return parts


def _present(file: TableFile, column: TableColumn) -> list[str]:
    return [text for text in file.sample(column) if not is_missing_word(text) and text not in column.codec.missing]
