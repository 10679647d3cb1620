"""SQL for the ways in which a time is written. Each gives microseconds since 1970, or NULL. No zone means UTC."""

from tfcurva.columns.sql import literal

# A column counts the first unit whose bound its numbers stay below. Each bound falls in the year 5138.
UNIT_BOUNDS = {"s": 1e11, "ms": 1e14, "us": 1e17, "ns": 1e20}
ORDERED_START = r"\d\d?[-/]\d\d?[-/]\d{4}"  # Of a date whose day could be its month.
_TO_MICROSECONDS = {"s": "* 1000000", "ms": "* 1000", "us": "", "ns": "// 1000"}
_TIMES_OF_DAY = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_UNMISTAKABLE_DAYS = ("%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")


def formatted(text: str, date_format: str) -> str:
    return f"epoch_us(try_strptime({text}, {literal(date_format)}))"


def iso(text: str) -> str:
    return _if_it_starts(text, r"\d{4}[-/]\d\d?[-/]\d", f"TRY_CAST({text} AS TIMESTAMPTZ)")


def unmistakable(text: str) -> str:
    """`3 May 2024`, or `03.05.2024`, which nobody writes with the month first."""
    return _year_last(text, r"(\d\d?\.\d\d?\.|\d\d?[ -]\pL+[ -]|\pL+ \d\d?, )\d{4}", _UNMISTAKABLE_DAYS)


def ordered(text: str, day_first: bool) -> str:
    """`03/05/2024` or `03-05-2024`."""
    days = ("%d/%m/%Y", "%d-%m-%Y") if day_first else ("%m/%d/%Y", "%m-%d-%Y")
    return _year_last(text, ORDERED_START, days)


def magnitude(text: str) -> str:
    return f"abs(TRY_CAST({text} AS DOUBLE))"


def counted(text: str, unit: str) -> str:
    """A number of this unit. It goes through decimals or integers, since a double loses the microseconds."""
    fraction, whole = (f"TRY_CAST({text} AS {kind})" for kind in ("DECIMAL(30, 9)", "BIGINT"))
    fraction, whole = (f"TRY(({number} {_TO_MICROSECONDS[unit]})::BIGINT)" for number in (fraction, whole))
    return f"CASE WHEN regexp_matches({text}, '[.eE]') THEN {fraction} ELSE {whole} END"


def unix(text: str, from_1970: bool) -> str:
    """A number that tells its own unit, because only one puts it between 1973 and 2286."""
    cases = ""
    for unit, bound in UNIT_BOUNDS.items():
        least = 0 if from_1970 and unit == "s" else bound / 1000
        cases += f" WHEN {magnitude(text)} BETWEEN {least} AND {bound / 10} THEN {counted(text, unit)}"
    return f"CASE{cases} END"


def _year_last(text: str, start: str, days: tuple[str, ...]) -> str:
    formats = ", ".join(literal(day + time) for day in days for time in _TIMES_OF_DAY)
    return _if_it_starts(text, start, f"try_strptime({text}, [{formats}])")


def _if_it_starts(text: str, pattern: str, timestamp: str) -> str:
    return f"CASE WHEN regexp_matches({text}, '^{pattern}') THEN epoch_us({timestamp}) END"
