"""Finds the column that says when a table's rows came to be, and the parents that say it for other tables."""

import re

from absl import logging

from tfcurva.columns.codec import is_missing_word
from tfcurva.columns.sql import literal
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.related import names
from tfcurva.prepare.related.schema import TableSchema
from tfcurva.prepare.tables import text_roles

_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M|Z|[-+]\d\d(:?\d\d)?)?")
_LEAST_UNIX_TIME = 1e8  # In 1973. A smaller number under such a name is more likely a duration.
_MOST = 0.5


def find_time(database: Database, name: str, file: TableFile) -> list[str]:
    dates = [column for column in file.columns if _holds_times(database, file, column)]
    fitting = [column for column in dates if not names.is_of_other_day(column.name)]
    if not fitting:
        for column in file.columns if not dates else ():
            if names.is_time_like(column.name) and _present(file, column):
                logging.warning(
                    f"Table {name} gets no time from column {column.name!r}, whose values are neither dates nor Unix "
                    "times. If it is the row's time, save it as dates, or a forecast will see later rows."
                )
        for column in dates[:1]:
            logging.warning(
                f"Table {name} gets no time from column {column.name!r}, whose name suggests another day than the "
                "row's own. If it is the row's time, give it as `time` in a file from --write_schema."
            )
        return []
    chosen = min(fitting, key=lambda column: names.time_rank(column.name))
    partner = names.letters(chosen.name).replace("date", "time")
    for column in file.columns:
        if column != chosen and names.letters(column.name) == partner:
            values = _present(file, column)
            if all(map(_TIME_OF_DAY.fullmatch, values)) and not any(":" in day for day in _present(file, chosen)):
                return [chosen.name, column.name]
    return [chosen.name]


def pass_times_on(schema: dict[str, TableSchema], found: list[str]) -> None:
    """Lets each of the `found` tables take a time from the timed tables that it refers to, but never in a circle."""

    def takes_time_from(child: str, parent: str) -> bool:
        table = schema.get(child, TableSchema())
        return child == parent or any(takes_time_from(table.references[one], parent) for one in table.time_from)

    for _ in found:
        for name in found:
            table = schema[name]
            for column, parent_name in table.references.items() if not table.edges and not table.time else ():
                parent = schema.get(parent_name, TableSchema())
                is_mutual = name in parent.references.values()
                is_new = (parent.time or parent.time_from) and column not in table.time_from
                if is_new and not is_mutual and not takes_time_from(parent_name, name):
                    table.time_from.append(column)


def _present(file: TableFile, column: TableColumn) -> list[str]:
    return [text for text in file.sample(column) if not is_missing_word(text)]


def _holds_times(database: Database, file: TableFile, column: TableColumn) -> bool:
    """Judges by the first rows. A few values that are no times are allowed, so that staging reports them."""
    is_numeric = file.is_numeric(column)
    if column.is_list or column.is_opaque or (is_numeric and not names.is_time_like(column.name)):
        return False
    if not (values := _present(file, column)):
        return False
    tests = [text_roles.is_date("value", column.codec)]
    tests += [f"TRY_CAST(value AS DOUBLE) >= {_LEAST_UNIX_TIME}"] * is_numeric
    rows = f"SELECT unnest([{', '.join(map(literal, values))}]) AS value"
    return database.value(f"SELECT avg(coalesce({' OR '.join(tests)}, false)::INT) FROM ({rows})") >= _MOST
