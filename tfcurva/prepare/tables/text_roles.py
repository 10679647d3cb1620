"""Measures the columns that were staged as text, and finds the role of each from all its values."""

from dataclasses import dataclass, field

from tfcurva.prepare.database import Database, literal
from tfcurva.prepare.formats.table_column import GROUPED_NUMBER, with_point
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.tables import missing

ISO_DATE = "ISO"
UNIX_TIME = "Unix"
BRACKETS = "[]"
_LOCAL_DAYS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y")
NAMED_MONTH = "named month"
_DAYS_WITH_NAMED_MONTH = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
# Such as `1.234,5`, `$12.50` or `7 %`.
_DRESSED_NUMBER = rf"[-+]?\p{{Sc}}\pZ?\d[\d.,]*|[-+]?\d[\d.,\pZ]*[%\p{{Sc}}]|{GROUPED_NUMBER}"
_TIMES_OF_DAY = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_SEPARATORS = ("|", ";", ",")
# Some scripts put no spaces between words.
_PHRASE = r"\s|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{6}"
_NEARLY_ALL = 0.9
_MOST = 0.5
_SOME = 0.1
_LEAST_WORDS_OF_PROSE = 4
_MOST_SET_PHRASES = 20
_LEAST_ROWS_OF_KEYS = 50  # In fewer rows, a category may well have no value twice.


@dataclass
class TextProfile:
    """Each count is of the rows whose value is of that kind."""

    present: int = 0
    distinct: int = 0
    words: int = 0
    phrases: int = 0
    numbers: int = 0
    dressed_numbers: int = 0
    dates: dict[str, int] = field(default_factory=dict)  # By format.
    lists: dict[str, int] = field(default_factory=dict)  # By separator.

    @property
    def holds_dressed_numbers(self) -> bool:
        return self.dressed_numbers > 0 and self.dressed_numbers + self.numbers >= _NEARLY_ALL * self.present

    @property
    def date_formats(self) -> list[str]:
        """Those that read the most values. There are several if a day could be a month."""
        most = max(self.dates.values(), default=0)
        return [name for name, count in self.dates.items() if count == most > 0]

    @property
    def separator(self) -> str:
        if self.lists.get(BRACKETS, 0) > _MOST * self.present:
            return BRACKETS
        common = (name for name in _SEPARATORS if self.lists.get(name, 0) >= _SOME * self.present)
        return next(common, _SEPARATORS[0])


def number_sql(text: str, options: ImportOptions) -> str:
    truth = f"CASE lower({text}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"
    number = f"coalesce(TRY_CAST({with_point(text, options)} AS FLOAT), {truth})"
    return f"CASE WHEN isfinite({number}) THEN {number} END"


def seconds_sql(text: str, date_format: str) -> str:
    """Seconds since 1970, or NULL."""
    return f"epoch({moment_sql(text, date_format)})"


def date_formats(options: ImportOptions) -> list[str]:
    """Those to try."""
    return [options.date_format, ISO_DATE] if options.date_format else [ISO_DATE, NAMED_MONTH, *_LOCAL_DAYS]


def moment_sql(text: str, date_format: str) -> str:
    """A timestamp, or NULL. A time with no zone is in UTC."""
    if date_format == UNIX_TIME:
        return f"TRY(to_timestamp(TRY_CAST({text} AS DOUBLE)))"
    if date_format == ISO_DATE:
        is_date = rf"regexp_matches({text}, '^\d{{4}}[-/]\d\d?[-/]\d')"
        return f"CASE WHEN {is_date} THEN TRY_CAST({text} AS TIMESTAMPTZ) END"
    if date_format == NAMED_MONTH:
        days, start = list(_DAYS_WITH_NAMED_MONTH), r"^(\d\d?[ -]\pL+[ -]|\pL+ \d\d?, )\d{4}"
    elif date_format in _LOCAL_DAYS:
        days, start = [date_format], r"^\d\d?[-/.]\d\d?[-/.]\d{4}"
    else:
        return f"try_strptime({text}, {literal(date_format)})"
    is_date = f"regexp_matches({text}, '{start}')"
    formats = ", ".join(literal(day + time) for day in days for time in _TIMES_OF_DAY)
    return f"CASE WHEN {is_date} THEN try_strptime({text}, [{formats}]) END"


def items_sql(text: str, separator: str) -> str:
    items = f"string_split({text}, {literal(separator)})"
    if separator == BRACKETS:
        items = f"coalesce(TRY_CAST({text} AS VARCHAR[]), [{text}])"
    return f"list_filter(list_transform({items}, lambda item: trim(item)), lambda item: item <> '')"


def profile_texts(database: Database, rows: str, count: int, options: ImportOptions) -> list[TextProfile]:
    """`rows` has a list `texts` of `count` values. Each distinct value is looked at once."""
    formats = date_formats(options)
    is_number = f"{number_sql('value', options)} IS NOT NULL"
    conditions = [
        f"regexp_matches(value, {literal(_PHRASE)})",
        f"{is_number} OR {missing.is_missing_number('value', options)}",
        f"regexp_full_match(value, {literal(_DRESSED_NUMBER)})",
        *(f"{seconds_sql('value', name)} IS NOT NULL" for name in formats),
        "prefix(value, '[') AND suffix(value, ']')",
        *(f"contains(value, {literal(separator)})" for separator in _SEPARATORS),
    ]
    counts = ", ".join(f"sum(CASE WHEN {condition} THEN times ELSE 0 END)" for condition in conditions)
    found = database.rows(f"""
        SELECT place, sum(times), count(*), sum(times * len(string_split(value, ' '))), {counts}
        FROM (SELECT place, value, count(*) AS times
            FROM (SELECT unnest(texts) AS value, unnest(range(len(texts))) AS place FROM {rows})
            WHERE value IS NOT NULL GROUP BY ALL)
        GROUP BY place""")
    profiles = [TextProfile() for _ in range(count)]
    for place, present, distinct, words, phrases, numbers, dressed, *rest in found:
        dates = dict(zip(formats, rest[: len(formats)], strict=True))
        lists = dict(zip((BRACKETS, *_SEPARATORS), rest[len(formats) :], strict=True))
        profiles[place] = TextProfile(present, distinct, words, phrases, numbers, dressed, dates, lists)
    return profiles


def profile_items(database: Database, rows: str, items: str) -> tuple[int, int]:
    """The length of the longest list, and the number of distinct items."""
    longest = database.value(f"SELECT coalesce(max(len({items})), 0) FROM {rows}")
    return longest, database.value(
        f"SELECT count(DISTINCT hash(item)) FROM (SELECT unnest({items}) AS item FROM {rows})"
    )


def role_of_texts(database: Database, rows: str, text: str, profile: TextProfile) -> str:
    present = profile.present
    if present == 0:
        return "ignored"
    if max(profile.dates.values()) >= _NEARLY_ALL * present:
        return "date"
    if profile.numbers >= _NEARLY_ALL * present:
        return "number"
    if _holds_lists(database, rows, text, profile):
        return "list"
    is_prose = profile.words >= _LEAST_WORDS_OF_PROSE * present and profile.distinct > _MOST_SET_PHRASES
    if is_prose or (profile.phrases >= _SOME * present and profile.distinct > _MOST * present):
        return "text"
    if present >= _LEAST_ROWS_OF_KEYS and profile.distinct >= _NEARLY_ALL * present:
        return "key"
    return "category"


def _holds_lists(database: Database, rows: str, text: str, profile: TextProfile) -> bool:
    separator = profile.separator
    if profile.lists[separator] < _SOME * profile.present:
        return False
    if separator in (BRACKETS, "|"):
        return True
    # Prose and addresses have commas too, but only in lists do a few items make many combinations.
    _, distinct_items = profile_items(database, rows, items_sql(text, separator))
    is_terse = profile.words < _LEAST_WORDS_OF_PROSE * profile.present + profile.lists[separator]
    return distinct_items < profile.distinct * (1 if is_terse else _SOME)
