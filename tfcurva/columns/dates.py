"""SQL for the ways in which a time is written. Each gives microseconds since 1970, or NULL. No zone means UTC."""

from tfcurva.columns.sql import as_number, literal

# A column counts the first unit whose bound its numbers stay below. Each bound falls in the year 5138.
UNIT_BOUNDS = {"s": 1e11, "ms": 1e14, "us": 1e17, "ns": 1e20}
# Numbers that spell a date, by their digits. As a codec's `unit`, a format stands for such numbers.
SPELLED = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
YEARS = range(1800, 2101)
SHEET_DAYS, SHEET_RANGE = "sheet", range(20_000, 80_000)  # A spreadsheet's days, from 1954 to 2118.
LEAST_UNIX_TIME = 1e8  # In 1973. A smaller number is a step, or a duration.
AMERICAN_ZONE = " [AECMP]DT$| [EMP]ST$"
PLACEHOLDER = r"^(0000-00-00|0001-01-01|9999-12-3[01]|-?infinity$)"  # What databases write for no date.
_SHEET_DAYS_BEFORE_1970 = 25_569
# Hours east of UTC. DuckDB would take some of these names for places, such as BST for Bangladesh.
_ZONES = {"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3}
_ZONES |= {"SAST": 2, "SGT": 8, "HKT": 8, "AWST": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_ZONES |= {"ADT": -3, "EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "AKDT": -8}
_ZONES |= {"AKST": -9, "HST": -10, "BRT": -3}
_ONLY_IN_AMERICA = {"AST": -4, "CST": -6}  # Elsewhere they are Arabia and China.
_ISO_START, _LAST_WORD = r"\d{4}[-/]\d\d?[-/]\d", " ([A-Za-z]{2,5})$"
ORDERED_START = r"\d\d?[-/]\d\d?[-/]\d{4}"  # Of a date whose day could be its month.
_TO_MICROSECONDS = {"s": "* 1000000", "ms": "* 1000", "us": "", "ns": "// 1000"}
_TIMES_OF_DAY = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_UNMISTAKABLE_DAYS = ("%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")


def formatted(text: str, date_format: str) -> str:
    return f"epoch_us(try_strptime({text}, {literal(date_format)}))"


def iso(text: str) -> str:
    is_plain = f"NOT regexp_matches({text}, '{PLACEHOLDER}|{_LAST_WORD}')"
    return _if_it_starts(text, _ISO_START, f"CASE WHEN {is_plain} THEN TRY_CAST({text} AS TIMESTAMPTZ) END")


def nearly_iso(text: str, in_america: bool) -> str:
    """`2024-07`, or an ISO date with `PM`, a blank before its offset, or the short name of its zone."""
    zones = _ZONES | (_ONLY_IN_AMERICA if in_america else {})
    hours = " ".join(f"WHEN '{name}' THEN {east}" for name, east in zones.items())
    east = f"CASE regexp_extract({text}, ' ([A-Z]{{3,5}})$', 1) WHEN '' THEN 0 {hours} END"
    bare = f"regexp_replace({text}, ' [A-Z]{{3,5}}$', '')"
    clocks = ", ".join(literal(f"%Y{mark}%m{mark}%d{time}") for mark in "-/" for time in _TIMES_OF_DAY[3:])
    offset = rf"TRY_CAST(regexp_replace({bare}, ' ([-+][\d:]+)$', '\1') AS TIMESTAMPTZ)"
    return rf"""CASE WHEN regexp_full_match({text}, '(1[89]|20)\d\d-\d\d') THEN {formatted(text, "%Y-%m")}
        WHEN regexp_matches({text}, '{PLACEHOLDER}') OR NOT regexp_matches({text}, '^{_ISO_START}') THEN NULL
        WHEN regexp_matches({text}, ' [-+][\d:]+( [A-Z]+)?$') THEN epoch_us({offset})
        WHEN regexp_matches({bare}, '{_LAST_WORD}') THEN epoch_us(try_strptime({bare}, [{clocks}]) - to_hours({east}))
        ELSE epoch_us(TRY_CAST({bare} AS TIMESTAMP) - to_hours({east})) END"""


def unmistakable(text: str) -> str:
    """`3 May 2024`, or `03.05.2024`, which nobody writes with the month first."""
    return _year_last(text, r"(\d\d?\.\d\d?\.|\d\d?[ -]\pL+[ -]|\pL+ \d\d?, )\d{4}", _UNMISTAKABLE_DAYS)


def ordered(text: str, day_first: bool) -> str:
    """`03/05/2024` or `03-05-2024`."""
    days = ("%d/%m/%Y", "%d-%m-%Y") if day_first else ("%m/%d/%Y", "%m-%d-%Y")
    return _year_last(text, ORDERED_START, days)


def ordered_format(example: str, day_first: bool) -> str:
    """That of an `ordered` date, with its time of day."""
    mark = "/" if "/" in example else "-"
    clock = (example.count(":") + 2 * example.upper().endswith("M")) if ":" in example else 0
    return mark.join(("%d", "%m", "%Y") if day_first else ("%m", "%d", "%Y")) + _TIMES_OF_DAY[clock]


def magnitude(text: str) -> str:
    return f"abs({as_number(text)})"


def counted(text: str, unit: str) -> str:
    """A number of this unit. It goes through decimals or integers, since a double loses the microseconds."""
    if unit == SHEET_DAYS:
        days = (
            f"CASE WHEN {magnitude(text)} < {10 * SHEET_RANGE.stop} THEN {text}::DOUBLE - {_SHEET_DAYS_BEFORE_1970} END"
        )
        return f"(round({days} * 86400)::BIGINT * 1000000)"
    if unit not in UNIT_BOUNDS:
        (length,) = (length for length, form in SPELLED.items() if form == unit)
        return formatted(rf"regexp_extract({text}, '^(\d{{{length}}})(\.0+)?$', 1)", unit)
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
