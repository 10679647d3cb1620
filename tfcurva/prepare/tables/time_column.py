"""The column that says when each row of a table happened, and the fitting of a codec to any column of times."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from tfcurva.columns import dates
from tfcurva.columns.codec import Codec, without_zero_fraction
from tfcurva.errors import InputError
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats import names
from tfcurva.prepare.formats.conventions import NUMBER
from tfcurva.prepare.formats.first_values import MOST_MARKS
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile, staged_rows
from tfcurva.store.times import DAY, SECOND, parse_span

_STAGED, _OFFSET = "time_text", "time_offset"
_LARGEST_NUMBER = 9e18
_ROWS_FOR_PERIOD = 100_000
_NEARLY_ALL = 0.9
_MANY_MIDNIGHTS = 0.1  # Hourly times have 1 in 24.


class TimeColumn:
    """Claims a column, a date and a time of day as `A,B`, or a year, month and day. Stage it, then `settle_times`.

    Attributes:
        sql: A staged row's microseconds since 1970, or NULL.
    """

    def __init__(self, file: TableFile, chosen: str | None) -> None:
        self.file, self.sql = file, "NULL::BIGINT"
        self.columns: list[TableColumn] = []
        for parts in ([chosen], chosen.split(",")) if chosen else ():
            found = [column for name in parts if (column := file.find(name))]
            if len(set(found)) == len(parts):
                self.columns = [file.take(column, "time") for column in found]
                break
        self._offsets = [
            f"{file.column_named(name).numbers}::DOUBLE * {parse_span(f'1{unit}', 'time_plus')}"
            for name, unit in file.options.time_plus.items()
        ]

    def __bool__(self) -> bool:
        return bool(self.columns)

    @property
    def name(self) -> str:
        return ",".join(column.name for column in self.columns)

    @property
    def codec(self) -> Codec:
        return self.file.codec_of(self.columns[0].name)

    @property
    def staged_fields(self) -> dict[str, str]:
        if not self.columns:
            return {}
        first, *rest = (
            f"CASE WHEN NOT {one.codec.is_missing_date(one.text)} THEN {one.with_point} END" for one in self.columns
        )
        if rest and names.is_year(self.columns[0].name):
            parts = [without_zero_fraction(first), *(f"lpad({without_zero_fraction(text)}, 2, '0')" for text in rest)]
            text = " || '-' || ".join(parts)
        else:
            text = " || ".join([first, *(f"coalesce(' ' || {text}, '')" for text in rest)])
        return {_STAGED: text} | (
            {_OFFSET: f"TRY_CAST({' + '.join(self._offsets)} AS BIGINT)"} if self._offsets else {}
        )

    def settle(self) -> None:
        """Sets `sql`, and refuses a time that it cannot read. It uses the codec's first reading alone if it can."""
        file, codec = self.file, self.codec
        self.sql = codec.time_readings(_STAGED)[0]
        if file.count(f"{_STAGED} IS NOT NULL AND {self.sql} IS NULL"):
            self.sql = codec.time(_STAGED)
            check_times(file, _STAGED, self.name, codec)
            if not file.options.is_listing:
                with file.doubting():
                    complaint = f"{{}} in column {self.name!r} counts another unit than the others. Mend it."
                    file.refuse(f"NOT {codec.fits_unit(_STAGED)} AND {self.sql} IS NOT NULL", _STAGED, complaint)
        if self._offsets:
            self.sql = f"({self.sql} + {_OFFSET})"

    @cached_property
    def lie_near_1970(self) -> bool:
        return not self.file.first(f"abs({self.sql}) >= {dates.LEAST_UNIX_TIME * SECOND}", "1")

    @property
    def are_steps(self) -> bool:
        """Whether its times are small numbers, which have an order but no place in the calendar."""
        return self.codec.unit in dates.UNIT_BOUNDS and self.lie_near_1970

    def period(self, database: Database) -> str | None:
        """What a time stands for, as the manifest records it."""
        if not self or self._offsets or self.are_steps:
            return None
        form = self.codec.unit if self.codec.unit in dates.SPELLED.values() else self.codec.date_format
        if form and not re.search("%-?[dj]", form):
            return "M" if re.search("%-?[mbB]", form) else "Y"
        ((count, midnights, bare, months),) = database.rows(f"""
            SELECT count(moment), count(*) FILTER (moment % {DAY} = 0),
                count(*) FILTER (moment % {DAY} = 0 AND NOT contains(text, ':') AND {dates.magnitude("text")} IS NULL),
                count(*) FILTER (regexp_full_match(text, '\\d{{4}}-\\d\\d'))
            FROM (SELECT {_STAGED} AS text, {self.sql} AS moment FROM {self.file.table} LIMIT {_ROWS_FOR_PERIOD})""")
        return "M" if months else "D" if bare or midnights > _MANY_MIDNIGHTS * count else None

    def refuse_gaps(self, way_out: str) -> None:
        self.file.refuse(f"{_STAGED} IS NULL", _STAGED, f"the time in column {self.name!r} is empty. {way_out}")


def coarsest(periods: Iterable[str | None]) -> str | None:
    return max(filter(None, periods), key="DMY".index, default=None)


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


def check_one_clock(columns: Sequence[TimeColumn]) -> None:
    """Steps would all lie in 1970, before every date."""
    timed = [column for column in columns if column]
    if len(timed) < 2:
        return
    steps = next((column for column in timed if column.are_steps), None)
    if steps and (dated := next((column for column in timed if not column.lie_near_1970), None)):
        with steps.file.doubting():
            raise InputError(
                f"{steps.file.path}: column {steps.name!r} counts steps, but {dated.name!r} of {dated.file.path} has "
                "dates, so their rows cannot be put in one order. Write both alike, or pass --date_format."
            )


def check_times(file: TableFile, text: str, name: str, codec: Codec) -> None:
    """Refuses a staged text that could be two dates, or that is none."""
    advice, value, is_doubtful = file.options.advice, f"{{}} in column {name!r}", codec.is_doubtful_date(text)
    if found := file.first(is_doubtful, text):
        # Dates that all fall on one day of the month are likelier than a few days of one month in many years.
        count = "count(DISTINCT regexp_extract({}, '^(\\d+)\\D(\\d+)', {}))"
        is_day_first = file.measure(f"{count.format(text, 1)} <= {count.format(text, 2)}")
        with file.doubting(date_format=dates.ordered_format(found[1], is_day_first)):
            way_out = advice("Pass --date_format=%d/%m/%Y or --date_format=%m/%d/%Y.", "Write it as 2025-03-31.")
            complaint = f"{value} could be day-first or month-first, and the others do not settle it. {way_out}"
            file.refuse(is_doubtful, text, complaint)
    is_unread = f"NOT {codec.is_missing_date(text)} AND {codec.time(text)} IS NULL AND NOT {is_doubtful}"
    if not (marks := file.distinct(is_unread, text, MOST_MARKS)):
        return
    # A schema's marks hold for its whole table, whose other columns may have the same numbers.
    is_rare = (
        len(marks) <= MOST_MARKS
        and not any(map(NUMBER.fullmatch, marks))
        and file.count(is_unread) < file.count(f"{text} IS NOT NULL") / 2
    )
    with file.doubting(**{"missing": marks} if is_rare else {}):
        complaint = f"{value} has a zone whose name is unknown, or is used for several. Write its offset, as in +05:30."
        file.refuse(f"{is_unread} AND regexp_matches({text}, ':\\d\\d( [AP]M)? [A-Z]{{3,5}}$')", text, complaint)
        way_out = advice(
            "Mend it, name it in --missing, or give its form in --date_format, such as '%d/%m/%y %H:%M'.",
            "Write it as the store's tables do, or as 2025-03-31.",
        )
        file.refuse(is_unread, text, f"{value} cannot be read as a time like the others. {way_out}")


def fit_times(database: Database, rows: str, file: TableFile, name: str) -> dict[str, Any]:
    """Finds the unit or the order of day and month in the texts `x` of a subquery, unless a store has settled it."""
    codec, size = file.codec_of(name), dates.magnitude("x")
    if codec.is_unknown:
        return {}
    is_number, has_order = f"{size} < {_LARGEST_NUMBER}", f"regexp_matches(x, '^{dates.ORDERED_START}')"
    ((numbers, present, ordered, in_america),) = database.rows(f"""
        SELECT count(*) FILTER ({is_number}), count(x), count(*) FILTER ({has_order}),
            bool_or(suffix(x, 'T') AND regexp_matches(x, '{dates.AMERICAN_ZONE}')) FROM {rows}""")
    if numbers and file.options.findings is None:
        may_be_dates = codec.date_format or numbers < present
        if not may_be_dates or numbers > database.value(f"SELECT count({codec.date('x')}) FROM {rows}"):
            sizes = f"(SELECT x, {size} AS size FROM {rows} WHERE {is_number})"
            return _fit_calendar(database, sizes) or _fit_unit(database, sizes)
    found = {"in_america": True} if in_america else {}
    if not ordered or codec.date_format or codec.day_first is not None:
        return found
    lead = database.value(f"SELECT count({dates.ordered('x', True)}) - count({dates.ordered('x', False)}) FROM {rows}")
    return found | ({"day_first": lead > 0} if lead else {})


def _fit_calendar(database: Database, sizes: str) -> dict[str, Any]:
    """Numbers that spell a date, such as 20250131 and 2015, or that count a spreadsheet's days."""
    ((low, high, count),) = database.rows(f"SELECT min(size), max(size), count(*) FROM {sizes} WHERE size > 0")
    if count and dates.SHEET_RANGE.start <= low and high < dates.SHEET_RANGE.stop:
        return {"unit": dates.SHEET_DAYS}
    spelled = [f"{number:.0f}" for number in (low, high) if count]
    form = dates.SPELLED.get(len(spelled[0])) if count and len(spelled[0]) == len(spelled[1]) else None
    if form is None or not all(int(text[:4]) in dates.YEARS for text in spelled):
        return {}
    read = database.value(f"SELECT count({dates.counted('x', form)}) FROM {sizes}")
    return {"unit": form} if read >= _NEARLY_ALL * count else {}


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
