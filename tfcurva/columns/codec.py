"""`Codec`: how the raw values of one column are read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from tfcurva.columns import dates
from tfcurva.columns.sql import as_number, is_among, literal

# Separators that are more than one mark: a list as Python prints it, and any of several marks.
BRACKETS, BETWEEN_NUMBERS, BETWEEN_NAMES = "[]", r",;|\s", ",;|"
# What databases, pandas and spreadsheets write, and nobody means as a name.
_MARKERS = ("\\N", "NULL", "NaN", "#N/A", "<NA>", "NaT")
# These may be names too, such as Namibia's code.
_ABBREVIATIONS = ("NA", "N/A", "n/a", "null", "nan")
# Among numbers there is no doubt, in any letter case. Among names, `none` is a name.
WORDS_AMONG_NUMBERS = ("na", "n/a", "nan", "null", "none", "#n/a", "n.a.", "unknown", "?", "-", "--", ".")
NON_BREAKING_SPACE = r"[\x{A0}\x{202F}\x{2007}]"
MOST_CHARACTERS = 4096  # Of one value. It bounds the memory of a chunk of rows.


@dataclass(frozen=True)
class Codec:
    """Import fits it, and the manifest records it. Each method gives SQL for a trimmed `text` that is NULL if empty.

    Attributes:
        missing, not_missing, decimal_comma, date_format: As the flags of `import` gave them.
        affix: What stands before or after each amount, such as `$` or `kg`. Empty if they only group their thousands.
        separator: What parts the items, if a value is a list.
        are_indices: Whether the items are the places of a row's ones.
        day_first: Whether `03/05/2024` is in May. None while no date has shown it.
        unit: What the column's times count, or the format that they spell, if they are numbers.
        in_america: Whether other names of zones have shown that CST and AST are America's.
        reaches_1970: Whether it has times so early that a small number is one of them, and not of another unit.
        plain_spaces: Whether a non-breaking space among words is a plain one. Older stores hashed it as it was.
        is_unknown: Whether the store failed to record what import found. Only unmistakable values are read then.
    """

    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    decimal_comma: bool = False
    date_format: str | None = None
    affix: str | None = None
    separator: str | None = None
    are_indices: bool = False
    day_first: bool | None = None
    unit: str | None = None
    in_america: bool = False
    reaches_1970: bool = False
    plain_spaces: bool = False
    is_unknown: bool = False

    def __post_init__(self) -> None:
        for name in ("missing", "not_missing"):  # JSON gives lists, which have no hash.
            object.__setattr__(self, name, tuple(getattr(self, name)))

    def is_marker(self, text: str) -> str:
        """Whether the text marks a missing id or type. `missing` leaves those alone: 0 may be a vertex too."""
        return self._is_among(text, _MARKERS)

    def is_abbreviation(self, text: str) -> str:
        return self._is_among(text, _ABBREVIATIONS)

    def is_missing(self, text: str) -> str:
        return f"({text} IS NULL OR {self._is_among(text, _MARKERS + _ABBREVIATIONS)} OR {self._is_excluded(text)})"

    def is_missing_number(self, text: str) -> str:
        words = [word for word in WORDS_AMONG_NUMBERS if word not in map(str.lower, self.not_missing)]
        return f"({self.is_missing(text)} OR {is_among(f'lower({text})', words)})"

    def is_missing_date(self, text: str) -> str:
        zero = "" if self.unit in (None, *dates.UNIT_BOUNDS) else "|^0+$"  # It spells no date.
        return f"({self.is_missing_number(text)} OR regexp_matches({text}, '{dates.PLACEHOLDER}{zero}'))"

    def or_null(self, text: str) -> str:
        return f"CASE WHEN NOT {self.is_missing(text)} THEN {text} END"

    def with_point(self, text: str) -> str:
        """The text as a plain number, where it is one with a decimal comma, an affix or groups of thousands."""
        if self.affix is not None:
            marks, point = (r"[.''\pZ]", ",") if self.decimal_comma else (r"[,''\pZ]", r"\.")
            bare = rf"regexp_replace(replace({text}, {literal(self.affix)}, ''), '^\((.*)\)$', '-\1')"
            pattern = rf"[-+]?\pZ*(\d*|\d{{1,3}}({marks}\d{{3}})+)({point}\d+)?\pZ*"
            plain = f"regexp_replace({bare}, '{marks}', '', 'g')"
            text = f"CASE WHEN regexp_full_match({bare}, '{pattern}') THEN {plain} ELSE {text} END"
        return rf"regexp_replace({text}, '^([-+]?\d*),(\d+)', '\1.\2')" if self.decimal_comma else text

    def number(self, text: str, typed: str | None = None) -> str:
        """A FLOAT: NULL or NaN if it is missing, and infinite if it is no number. `typed` saves parsing the text."""
        parsed = f"{as_number(self.with_point(text), 'FLOAT')}, {as_truth(text)}"
        value = f"TRY_CAST({typed} AS FLOAT)" if typed else parsed
        otherwise = f"CASE WHEN NOT {self.is_missing_number(text)} THEN 'inf'::FLOAT END"
        return f"CASE WHEN NOT {self._is_excluded(text)} THEN coalesce({value}, {otherwise}) END"

    def integer(self, text: str, if_missing: int) -> str:
        """NULL if it is no whole number. A plain cast would round 1.5."""
        whole, number = (as_number(self.with_point(text), kind) for kind in ("BIGINT", "DOUBLE"))
        return f"""CASE WHEN {self.is_missing_number(text)} THEN ({if_missing})::BIGINT
            WHEN {whole} = {number} THEN {whole} END"""

    def staged(self, text: str) -> str:
        """A value whose role is still open. It keeps its spaces, which a date's format or an affix may have too."""
        return f"nfc_normalize(left({self.or_null(text)}, {MOST_CHARACTERS}))"

    def respaced(self, staged: str) -> str:
        plain = self.or_null(f"regexp_replace({staged}, '{NON_BREAKING_SPACE}', ' ', 'g')")
        either = f"CASE WHEN regexp_matches({staged}, '{NON_BREAKING_SPACE}') THEN {plain} ELSE {staged} END"
        return either if self.plain_spaces else staged

    def words(self, text: str) -> str:
        """A category, a list of them or free text, as it is hashed."""
        return self.respaced(self.staged(text))

    def items(self, text: str) -> str:
        """A list of texts. Without a separator, the text is its one item."""
        listed = f"coalesce(TRY_CAST({text} AS VARCHAR[]), [{text}])"
        if self.separator in (BETWEEN_NUMBERS, BETWEEN_NAMES):
            items = f"regexp_split_to_array(trim({text}, ' []{{}}()'), '[{self.separator}]')"
            items = f"list_transform({items}, lambda item: trim(item, ' \"'''))"
        elif self.separator:
            items = listed if self.separator == BRACKETS else f"string_split({text}, {literal(self.separator)})"
        elif self.is_unknown:
            items = f"CASE WHEN {is_bracketed(text)} THEN {listed} ELSE string_split({text}, '|') END"
        else:
            return f"[{text}]"
        return f"list_filter(list_transform({items}, lambda item: trim(item)), lambda item: item <> '')"

    def is_doubtful_list(self, text: str) -> str:
        """Whether it has a mark that may or may not be the separator."""
        return f"(regexp_matches({text}, '[,;]') AND NOT {is_bracketed(text)})" if self.is_unknown else "false"

    def date(self, text: str) -> str:
        """Microseconds since 1970, if the text is a date beyond doubt."""
        return f"coalesce({', '.join(self._date_readings(text))})"

    def is_date(self, text: str) -> str:
        """Whether it is a date or stands for none, even one whose day could be its month or whose zone is in doubt."""
        month_first = "NULL" if self.date_format else dates.ordered(text, day_first=False)
        read = replace(self, day_first=True, in_america=True).date(text)
        return f"(coalesce({read}, {month_first}) IS NOT NULL OR regexp_matches({text}, '{dates.PLACEHOLDER}'))"

    def is_doubtful_date(self, text: str) -> str:
        if self.date_format or self.day_first is not None:
            return "false"
        return f"coalesce({dates.ordered(text, True)} <> {dates.ordered(text, False)}, false)"

    def time(self, text: str) -> str:
        """As `date`, but also for a number of the column's unit, and for a Unix time that tells its own."""
        return f"coalesce({', '.join(self.time_readings(text))})"

    def time_readings(self, text: str) -> list[str]:
        """The first that is not NULL applies."""
        readings = self._date_readings(text)
        if self.unit:
            counted = f"CASE WHEN {self.fits_unit(text)} THEN {dates.counted(text, self.unit)} END"
            readings.insert(bool(self.date_format), counted)  # It is the cheapest, but a format may spell numbers.
        return [*readings, dates.unix(text, self.reaches_1970 and not self.unit)]

    def fits_unit(self, text: str) -> str:
        """NULL if it is no number. Times of one unit that cross into the next one's range come near their bound."""
        if self.unit is None:
            return "NULL"
        if self.unit not in dates.UNIT_BOUNDS:
            return f"CASE WHEN {dates.magnitude(text)} >= 0 THEN {dates.counted(text, self.unit)} IS NOT NULL END"
        size, bound = dates.magnitude(text), dates.UNIT_BOUNDS[self.unit]
        least = 0 if self.reaches_1970 or self.unit == "s" else bound / 10_000
        return f"({size} < {bound} AND ({size} >= {least} OR {size} = 0))"

    def _date_readings(self, text: str) -> list[str]:
        """ISO is read in any column."""
        iso = [dates.iso(text), dates.nearly_iso(text, self.in_america)]
        if self.date_format:
            return [dates.formatted(text, self.date_format), *iso]
        orders = (True, False) if self.day_first is None else (self.day_first,)
        ordered = f"coalesce({', '.join(dates.ordered(text, order) for order in orders)})"
        settled = f"CASE WHEN NOT {self.is_doubtful_date(text)} THEN {ordered} END"
        return [*iso, settled, dates.unmistakable(text)]

    def _is_among(self, text: str, words: Iterable[str]) -> str:
        return is_among(text, [word for word in words if word not in self.not_missing])

    def _is_excluded(self, text: str) -> str:
        """Whether `missing` names the text, or its number in another spelling: `-999.0` for `-999`."""
        if not self.missing:
            return "false"
        number, *marks = (f"TRY_CAST({self.with_point(one)} AS DOUBLE)" for one in (text, *map(literal, self.missing)))
        return f"({is_among(text, self.missing)} OR coalesce({number} IN ({', '.join(marks)}), false))"


def as_truth(text: str) -> str:
    """1 or 0 for `true` or `false`. A cast would take the letters T, Y, F and N too."""
    return f"CASE lower({text}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"


def is_bracketed(text: str) -> str:
    return f"(prefix({text}, '[') AND suffix({text}, ']'))"


def is_missing_word(word: str) -> bool:
    """For the first rows of a file, from which its layout is found before any column has a codec."""
    return word in ("", *_MARKERS) or word.lower() in WORDS_AMONG_NUMBERS


def without_zero_fraction(text: str) -> str:
    """`11` for `11.0`, which is how pandas writes the integers of a column that has a gap."""
    return rf"CASE WHEN suffix({text}, '.0') THEN regexp_replace({text}, '^(-?[1-9]\d*|0)\.0$', '\1') ELSE {text} END"
