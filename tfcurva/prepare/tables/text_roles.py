"""Measures the columns that were staged as text, and finds the role of each from all its values."""

from dataclasses import dataclass, field

from tfcurva.columns.codec import BRACKETS, MOST_CHARACTERS, NON_BREAKING_SPACE, Codec, is_bracketed
from tfcurva.columns.sql import literal
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats.conventions import GROUPED_NUMBER
from tfcurva.prepare.formats.first_values import COMMON_WORDS, LEAST_WORDS, MOST_NUMBERS_AS_NAMES
from tfcurva.prepare.formats.names import says_text

# Such as `1.234,5`, `$12.50` or `7 %`.
_DRESSED_NUMBER = rf"[-+]?\p{{Sc}}\pZ?\d[\d.,]*|[-+]?\d[\d.,\pZ]*[%\p{{Sc}}]|{GROUPED_NUMBER}"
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
    dates: int = 0
    cut: int = 0
    non_breaking: int = 0
    lists: dict[str, int] = field(default_factory=dict)  # By separator.

    @property
    def holds_dressed_numbers(self) -> bool:
        return self.dressed_numbers > 0 and self.dressed_numbers + self.numbers >= _NEARLY_ALL * self.present

    @property
    def separator(self) -> str:
        if self.lists.get(BRACKETS, 0) > _MOST * self.present:
            return BRACKETS
        common = (name for name in _SEPARATORS if self.lists.get(name, 0) >= _SOME * self.present)
        return next(common, _SEPARATORS[0])


def profile_texts(database: Database, rows: str, count: int, codec: Codec) -> list[TextProfile]:
    """`rows` has a list `texts` of `count` values. Each distinct value is looked at once."""
    is_number = f"isfinite({codec.number('value')})"
    conditions = [
        f"regexp_matches(value, {literal(_PHRASE)})",
        f"{is_number} OR {codec.is_missing_number('value')}",
        f"regexp_full_match(value, {literal(_DRESSED_NUMBER)})",
        codec.is_date("value"),
        f"len(value) >= {MOST_CHARACTERS}",
        f"regexp_matches(value, {literal(NON_BREAKING_SPACE)})",
        is_bracketed("value"),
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
    marks = (BRACKETS, *_SEPARATORS)
    for place, *counted in found:
        profiles[place] = TextProfile(*counted[: -len(marks)])
        profiles[place].lists = dict(zip(marks, counted[-len(marks) :], strict=True))
    return profiles


def profile_items(database: Database, rows: str, items: str) -> tuple[int, float, int]:
    """The greatest and the mean length of a list, and the number of distinct items."""
    ((longest, mean),) = database.rows(f"SELECT max(len({items})), avg(len({items})) FROM {rows}")
    distinct = database.value(f"SELECT count(DISTINCT hash(item)) FROM (SELECT unnest({items}) AS item FROM {rows})")
    return longest or 0, mean or 0, distinct


def role_of_texts(database: Database, rows: str, name: str, text: str, profile: TextProfile) -> str:
    present = profile.present
    if present == 0:
        return "ignored"
    if profile.dates >= _NEARLY_ALL * present:
        return "date"
    words = present - profile.numbers
    has_rare_words = words < max(COMMON_WORDS * present, LEAST_WORDS) or profile.distinct > MOST_NUMBERS_AS_NAMES
    if profile.numbers >= _NEARLY_ALL * present and has_rare_words and not says_text(name):
        return "number"
    if _holds_lists(database, rows, text, profile):
        return "list"
    is_prose = profile.words >= _LEAST_WORDS_OF_PROSE * present and profile.distinct > _MOST_SET_PHRASES
    if is_prose or (profile.phrases >= _SOME * present and profile.distinct > _MOST * present):
        return "text"
    if present >= _LEAST_ROWS_OF_KEYS and profile.distinct >= _NEARLY_ALL * present:
        return "text" if profile.holds_dressed_numbers else "key"
    return "category"


def _holds_lists(database: Database, rows: str, text: str, profile: TextProfile) -> bool:
    separator = profile.separator
    if profile.lists[separator] < _SOME * profile.present:
        return False
    if separator in (BRACKETS, "|"):
        return True
    # Prose and addresses have commas too, but only in lists do a few items make many combinations.
    *_, distinct_items = profile_items(database, rows, Codec(separator=separator).items(text))
    is_terse = profile.words < _LEAST_WORDS_OF_PROSE * profile.present + profile.lists[separator]
    return distinct_items < profile.distinct * (1 if is_terse else _SOME)
