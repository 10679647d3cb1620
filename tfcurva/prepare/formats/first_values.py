"""What a column's values in the first rows show, before its table is staged: numbers, amounts, lists or times."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tfcurva.columns import dates
from tfcurva.columns.codec import Codec, is_missing_word
from tfcurva.columns.sql import VALUE, evaluate
from tfcurva.prepare.formats import names

# Words that have this share of a column make it one of names, as sizes such as 38, 40, S and M are. A few marks among
# many numbers do not.
COMMON_WORDS, LEAST_WORDS, MOST_NUMBERS_AS_NAMES = 0.05, 5, 100
MOST_MARKS = 20
_MOST = 0.5
_ONE = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_NUMBER = re.compile(rf"{_ONE}|[-+]?\d*,\d+([eE][-+]?\d+)?|(?i:true|false|[-+]?inf(inity)?)")
# One comma alone may be a decimal one, and several may group thousands.
_LIST = re.compile(
    rf"[\[({{]\s*((?>{_ONE})[,;|\s]*)*+[\])}}]|(?>{_ONE})([;|\s]+(?>{_ONE}))++|(?>{_ONE})(,\s*(?>{_ONE})){{2,}}+"
)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?P<mark>[,.'\s])\d{3}((?P=mark)\d{3})*((?!(?P=mark))[.,]\d+)?")
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺]"
_UNITS = (
    r"%|[A-Z]{3}|°[CF]?|(?i:k?g|mg|lbs?|oz|[kcm]?m|mi|ft|m?l|[kmg]b|ms|sec|mins?|h|hrs?|days?|years?|kwh?|mph|km/h)"
)
_AMOUNT = re.compile(
    rf"\(?[-+]?(?P<before>{_CURRENCY})?\s?(?P<digits>-?\d[\d.,'\s]*?)\s?(?P<after>{_CURRENCY}|{_UNITS})?\)?"
)
_RECENT_SHEET_DAYS = range(32_874, 51_136)  # From 1990 to 2039.
_LONGEST_AMOUNT = 40
_LIKE_A_DATE = re.compile(r"\d+[-/. ]\w+[-/. ]\d+|\b(19|20)\d\d\b")
_DATE_LENGTHS, _DATES_TRIED = range(4, 46), 30


class Numbers(NamedTuple):
    are_lists: bool
    affix: str | None = None  # As a codec has it.


def numbers_among(values: Sequence[str], codec: Codec) -> Numbers | None:
    """None unless half are numbers. That is enough, so that a bad value is reported, and its column is not lost."""
    counts = Counter(value for value in values if not is_missing_word(value) and value not in codec.missing)
    plain = [value for value in counts if _NUMBER.fullmatch(value)]
    others = counts.keys() - plain
    affix = _affix(list(counts), codec) if others or any("," in value for value in plain) else None
    amounts = [value for value in others if _GROUPED.fullmatch(value) or (affix and _amount(value))]
    lists = [value for value in others.difference(amounts) if _LIST.fullmatch(value)]
    total, numbers = counts.total(), sum(counts[value] for value in (*plain, *amounts, *lists))
    words = total - numbers
    are_marks = len(others) - len(amounts) <= MOST_MARKS and len(plain) + len(amounts) > MOST_NUMBERS_AS_NAMES
    are_names = words >= max(COMMON_WORDS * total, LEAST_WORDS) and not are_marks
    if not total or numbers < _MOST * total or (are_names and not lists):
        return None
    are_lists = sum(map(counts.__getitem__, lists)) >= _MOST * numbers
    return Numbers(are_lists, None if are_lists else affix)


def are_times(name: str, values: Sequence[str]) -> bool:
    """Whether these numbers, under this name, are Unix times, dates without separators, or a spreadsheet's days."""
    numbers = [float(value) for value in values if re.fullmatch(_ONE, value) and float(value) > 0]
    if not numbers or not names.may_hold_time(name):
        return False
    words = set(names.words(name))
    low, high = min(numbers), max(numbers)
    # Under a name such as `time` or `joined`, such numbers could be seconds or amounts too.
    sheet_days = dates.SHEET_RANGE if words & {"date", "at", "on"} else _RECENT_SHEET_DAYS
    if (
        (len(words) == 1 or names.is_time_like(name) or "on" in words)
        and sheet_days.start <= low
        and high < sheet_days.stop
    ):
        return True
    if all(re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?", f"{number:.0f}") for number in numbers):
        return True
    # Under a name such as `last_price`, only what lies between 2001 and 2039 is a time.
    least, most = (dates.LEAST_UNIX_TIME, 1e10) if names.is_time_like(name) else (1e9, 2.2e9)
    fitting = max(sum(least <= number / scale < most for number in numbers) for scale in (1, 1e3, 1e6, 1e9))
    return fitting >= (_MOST if names.is_time_like(name) else 1) * len(numbers)


def are_whole_within(values: Sequence[str], span: range) -> bool:
    return bool(values) and all(re.fullmatch(r"\d+(\.0+)?", value) and int(float(value)) in span for value in values)


def are_dates(values: Sequence[str], codec: Codec) -> bool:
    """Whether most of some of them are. A few that are not are allowed, so that staging reports them."""
    some = tuple(values[:: len(values) // _DATES_TRIED + 1])
    if sum(len(value) in _DATE_LENGTHS and bool(re.search(r"\d", value)) for value in some) <= _MOST * len(some):
        return False
    return sum(map(bool, evaluate(codec.is_date(VALUE), some))) >= _MOST * len(some)


def look_like_dates(values: Sequence[str]) -> bool:
    """Whether most do, though no codec may read them."""
    return sum(len(one) in _DATE_LENGTHS and bool(_LIKE_A_DATE.search(one)) for one in values) > _MOST * len(values)


def _amount(value: str) -> re.Match[str] | None:
    return _AMOUNT.fullmatch(value) if len(value) < _LONGEST_AMOUNT else None


def _affix(values: list[str], codec: Codec) -> str | None:
    """The one unit that the amounts have, or an empty text if they are grouped by thousands beyond doubt."""
    amounts = [found for value in values if (found := _amount(value))]
    affixes = {(found["before"] or "") + (found["after"] or "") for found in amounts} - {""}
    if affixes:
        return affixes.pop() if len(affixes) == 1 else None
    grouped = [found for value in values if (found := _GROUPED.fullmatch(value))]
    point = "," if codec.decimal_comma else "."
    grouped = [found for found in grouped if found["mark"] != point]
    if any(not _NUMBER.fullmatch(found[0]) for found in grouped) or (grouped and codec.decimal_comma):
        return ""
    # `1,234` alone could be a fraction, but fractions would not all have three digits while others have none.
    with_comma = [value for value in values if "," in value]
    is_sure = len(grouped) == len(with_comma) >= LEAST_WORDS and any(map(str.isdecimal, values))
    return "" if is_sure else None
