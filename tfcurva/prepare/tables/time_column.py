"""The column that says when each row of a table happened, read exactly, to the microsecond."""

from collections.abc import Sequence

from tfcurva.prepare.database import Database
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.tables import missing
from tfcurva.prepare.tables import text_roles as texts
from tfcurva.store.times import FARTHEST_TIME, MICROSECONDS_BELOW, NANOSECONDS

_STAGED = "time_text"
_NUMBER = f"TRY_CAST({_STAGED} AS DOUBLE)"
_IS_NUMBER = f"coalesce(isfinite({_NUMBER}), false)"
_LARGEST_NUMBER = 9e18
_MOST_STEP = 10  # Times of one unit that cross a bound come at least this near to it.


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
        day, *time_of_day = (missing.or_null(column.with_point, self.file.options) for column in self.columns)
        return {_STAGED: " || ".join([day, *(f"coalesce(' ' || {text}, '')" for text in time_of_day)])}

    def refuse_gaps(self, way_out: str) -> None:
        self.file.refuse(f"{_STAGED} IS NULL", _STAGED, f"the time in column {self.name!r} is empty. {way_out}")

    def warn_of_gaps(self) -> None:
        complaint = f"the time in column {self.name!r} is empty, so the row can be seen at all times."
        self.file.warn(f"{_STAGED} IS NULL", _STAGED, complaint)


def settle_times(database: Database, columns: Sequence[TimeColumn]) -> None:
    """Finds one format or unit for the shards of each table, and refuses a time that it does not read."""
    by_table: dict[int, list[TimeColumn]] = {}
    for column in filter(None, columns):
        by_table.setdefault(id(column.file.shards), []).append(column)
    for shards in by_table.values():
        sql = _reading(database, shards)
        for shard in shards:
            shard.sql = sql
            shard.file.refuse(
                f"{_STAGED} IS NOT NULL AND NOT coalesce(abs({sql}) < {FARTHEST_TIME}, false)",
                _STAGED,
                f"{{}} in column {shard.name!r} cannot be read as a time like the others. Mend it, name it in "
                "--missing, or give its form in --date_format, such as --date_format='%d/%m/%y %H:%M'.",
            )


def _reading(database: Database, shards: list[TimeColumn]) -> str:
    rows = " UNION ALL ".join(f"SELECT {_STAGED} FROM {shard.file.table}" for shard in shards)
    options = shards[0].file.options
    ((present, numbers, largest, has_fractions),) = database.rows(f"""
        SELECT count({_STAGED}), count(*) FILTER ({_IS_NUMBER}),
            max(abs({_NUMBER})) FILTER (abs({_NUMBER}) < {_LARGEST_NUMBER}), bool_or(regexp_matches({_STAGED}, '[.eE]'))
        FROM ({rows})""")
    counts: dict[str, int] = {}
    for date_format in texts.date_formats(options) if options.date_format or numbers < present else ():
        counts[date_format] = database.value(f"SELECT count({texts.moment_sql(_STAGED, date_format)}) FROM ({rows})")
        if counts[date_format] == present and date_format in (options.date_format, texts.ISO_DATE):
            break
    most = max(counts.values(), default=0)
    if most == 0 or numbers > most:
        if largest:
            _refuse_mixed_units(database, shards, rows, largest)
        return _number_sql(largest or 0, bool(has_fractions))
    best, *rivals = (name for name, count in counts.items() if count == most)
    for rival in rivals if not options.date_format else ():
        _refuse_doubt(shards, best, rival)
    return f"epoch_us({texts.moment_sql(_STAGED, best)})"


def _number_sql(largest: float, has_fractions: bool) -> str:
    """Through decimals or integers, since a double cannot hold a time to the microsecond."""
    number = f"TRY_CAST({_STAGED} AS {'DECIMAL(30, 9)' if has_fractions else 'BIGINT'})"
    unit = next((unit for bound, unit in MICROSECONDS_BELOW if largest < bound), None)
    if unit is None:
        return f"(TRY_CAST({number} AS BIGINT) // {NANOSECONDS})"
    return f"TRY(({number} * {unit})::BIGINT)"


def _refuse_mixed_units(database: Database, shards: list[TimeColumn], rows: str, largest: float) -> None:
    """One time in milliseconds among seconds would put all the others in January 1970."""
    bound = max((bound for bound, _ in MICROSECONDS_BELOW if bound <= largest), default=None)
    if bound is None:
        return
    is_large = f"abs({_NUMBER}) >= {bound}"
    ((large, small, highest_small),) = database.rows(f"""
        SELECT count(*) FILTER ({is_large}), count(*) FILTER (NOT {is_large} AND {_NUMBER} <> 0),
            max(abs({_NUMBER})) FILTER (NOT {is_large}) FROM ({rows})""")
    if not small or highest_small * _MOST_STEP > bound:
        return
    is_odd = is_large if large < small else f"NOT {is_large} AND {_NUMBER} <> 0"
    for shard in shards:
        complaint = f"{{}} in column {shard.name!r} counts another unit than the other times. Mend it, or name it in"
        shard.file.refuse(is_odd, _STAGED, f"{complaint} --missing.")


def _refuse_doubt(shards: list[TimeColumn], one: str, other: str) -> None:
    for shard in shards:
        shard.file.refuse(
            f"{texts.moment_sql(_STAGED, one)} <> {texts.moment_sql(_STAGED, other)}",
            _STAGED,
            f"{{}} in column {shard.name!r} could be day-first or month-first, and so could all the others. Pass "
            f"--date_format={one} or --date_format={other}.",
        )
