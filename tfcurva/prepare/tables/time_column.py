"""The column that says when each row of a table happened, and the fitting of a codec to any column of times."""

from collections.abc import Sequence
from typing import Any

from tfcurva.columns import dates
from tfcurva.columns.codec import Codec
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile, staged_rows

_STAGED = "time_text"
_LARGEST_NUMBER = 9e18


class TimeColumn:
    """Claims a column, or a date and a time of day as `A,B`. Stage its fields, and then call `settle_times`.

    Attributes:
        sql: A staged row's microseconds since 1970, or NULL.
    """

    def __init__(self, file: TableFile, chosen: str | None) -> None:
        self.file, self.sql = file, "NULL::BIGINT"
        self.columns: list[TableColumn] = []
        for names in ([chosen], chosen.split(",")) if chosen else ():
            found = [column for name in names if (column := file.find(name))]
            if len(set(found)) == len(names):
                self.columns = [file.take(column, "time") for column in found]
                break

    def __bool__(self) -> bool:
        return bool(self.columns)

    @property
    def name(self) -> str:
        return ",".join(column.name for column in self.columns)

    @property
    def staged_fields(self) -> dict[str, str]:
        if not self.columns:
            return {}
        day, *time_of_day = (column.codec.or_null(column.with_point) for column in self.columns)
        return {_STAGED: " || ".join([day, *(f"coalesce(' ' || {text}, '')" for text in time_of_day)])}

    def settle(self) -> None:
        """Sets `sql`, and refuses a time that it cannot read. It uses the codec's first reading alone if it can."""
        file, codec, value = self.file, self.file.codec_of(self.columns[0].name), f"{{}} in column {self.name!r}"
        self.sql = codec.time_readings(_STAGED)[0]
        if not file.count(f"{_STAGED} IS NOT NULL AND {self.sql} IS NULL"):
            return
        self.sql = codec.time(_STAGED)
        refuse_doubtful_dates(file, _STAGED, self.name, codec)
        way_out = file.options.advice(
            "Mend it, name it in --missing, or give its form in --date_format, such as '%d/%m/%y %H:%M'.",
            "Write it as the store's tables do, or as 2025-03-31.",
        )
        is_unread = f"{_STAGED} IS NOT NULL AND {self.sql} IS NULL"
        file.refuse(is_unread, _STAGED, f"{value} cannot be read as a time like the others. {way_out}")
        if not file.options.is_listing:
            file.refuse(
                f"NOT {codec.fits_unit(_STAGED)}", _STAGED, f"{value} counts another unit than the others. Mend it."
            )

    def refuse_gaps(self, way_out: str) -> None:
        self.file.refuse(f"{_STAGED} IS NULL", _STAGED, f"the time in column {self.name!r} is empty. {way_out}")

    def warn_of_gaps(self) -> None:
        complaint = f"the time in column {self.name!r} is empty, so the row can be seen at all times."
        self.file.warn(f"{_STAGED} IS NULL", _STAGED, complaint)


def settle_times(database: Database, columns: Sequence[TimeColumn]) -> None:
    """Fits one codec to the shards of each table, and refuses a time that it does not read."""
    by_table: dict[int, list[TimeColumn]] = {}
    for column in filter(None, columns):
        by_table.setdefault(id(column.file.shards), []).append(column)
    for shards in by_table.values():
        rows = staged_rows((shard.file for shard in shards), f"{_STAGED} AS x")
        found = fit_times(database, rows, shards[0].file, shards[0].columns[0].name)
        for shard in shards:
            shard.file.note(shard.columns[0].name, **found)
            shard.settle()


def refuse_doubtful_dates(file: TableFile, text: str, name: str, codec: Codec) -> None:
    way_out = file.options.advice("Pass --date_format=%d/%m/%Y or --date_format=%m/%d/%Y.", "Write it as 2025-03-31.")
    complaint = f"{{}} in column {name!r} could be day-first or month-first, and the others do not settle it. {way_out}"
    file.refuse(codec.is_doubtful_date(text), text, complaint)


def fit_times(database: Database, rows: str, file: TableFile, name: str) -> dict[str, Any]:
    """Finds the unit or the order of day and month in the texts `x` of a subquery, unless a store has settled it."""
    codec, size = file.codec_of(name), dates.magnitude("x")
    if codec.is_unknown:
        return {}
    is_number, has_order = f"{size} < {_LARGEST_NUMBER}", f"regexp_matches(x, '^{dates.ORDERED_START}')"
    ((numbers, present, ordered),) = database.rows(
        f"SELECT count(*) FILTER ({is_number}), count(x), count(*) FILTER ({has_order}) FROM {rows}"
    )
    if numbers and file.options.findings is None:
        may_be_dates = codec.date_format or numbers < present
        if not may_be_dates or numbers > database.value(f"SELECT count({codec.date('x')}) FROM {rows}"):
            return _fit_unit(database, f"(SELECT {size} AS size FROM {rows} WHERE {is_number})")
    if not ordered or codec.date_format or codec.day_first is not None:
        return {}
    lead = database.value(f"SELECT count({dates.ordered('x', True)}) - count({dates.ordered('x', False)}) FROM {rows}")
    return {"day_first": lead > 0} if lead else {}


def _fit_unit(database: Database, sizes: str) -> dict[str, Any]:
    """The largest number decides, unless it is one of a few that lie far above the rest, which are then refused."""
    unit = _unit_of(database.value(f"SELECT max(size) FROM {sizes}"))
    if unit == "s":
        return {"unit": unit}
    least = dates.UNIT_BOUNDS[unit] / 1000
    ((large, small, highest_small),) = database.rows(f"""
        SELECT count(*) FILTER (size >= {least}), count(*) FILTER (size < {least} AND size > 0),
            coalesce(max(size) FILTER (size < {least}), 0) FROM {sizes}""")
    if highest_small > least / 10:
        return {"unit": unit, "reaches_1970": True}
    return {"unit": _unit_of(highest_small) if large < small else unit}


def _unit_of(size: float) -> str:
    return next(unit for unit, bound in dates.UNIT_BOUNDS.items() if size < bound)
