"""Measures columns of numbers in one pass, and tells quantities from codes and keys."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tfcurva.notices import notice

LARGEST_EXACT_INTEGER = 1 << 24  # In float32.
_MOST_CODES = 1000
_LEAST_CODES = 3  # With two values, the magnitude says it all.
_LEAST_ROWS_PER_CODE = 5
_MOST_COLUMNS_WITH_CODES = 64  # More than that are counts of words, or pixels.
_LEAST_ROWS_OF_A_NUMBERING = 100
# `id`, `user_id`, `userId` and `index`, but not `paid`, `grid` or `price_index`.
_KEY_NAME = re.compile(r"(?i:(.*[\W_])?(id|key|uid|uuid|guid)|id[\W_].*|index|idx|row|rowid)|.*[a-z](Id|ID|Key)")


@dataclass
class NumberProfile:
    rows: int
    missing: int
    low: float | None
    high: float | None
    mean: float = 0.0
    is_whole: bool = False
    distinct: int | None = None  # Only for a few whole numbers.


def profile_numbers(chunks: Iterable[np.ndarray], width: int, *, as_vector: bool) -> list[NumberProfile]:
    """Takes rows with NaN where a value is missing. Gives a profile for each column, or one for them all."""
    rows = incomplete_rows = 0
    missing, total = np.zeros(width, np.int64), np.zeros(width)
    low, high = np.full(width, np.nan), np.full(width, np.nan)
    is_whole = np.ones(width, bool)
    may_have_codes = not as_vector and width <= _MOST_COLUMNS_WITH_CODES
    codes = {place: np.empty(0, np.float32) for place in range(width if may_have_codes else 0)}
    for chunk in chunks:
        is_missing = np.isnan(chunk)
        rows += len(chunk)
        incomplete_rows += int(is_missing.any(axis=1).sum())
        missing += is_missing.sum(axis=0)
        total += np.nansum(chunk, axis=0, dtype=np.float64)
        low, high = np.fmin(low, np.fmin.reduce(chunk)), np.fmax(high, np.fmax.reduce(chunk))
        is_whole &= (is_missing | (chunk == np.rint(chunk))).all(axis=0)
        for place in list(codes):
            if is_whole[place]:
                codes[place] = np.union1d(codes[place], chunk[~is_missing[:, place], place])
            if not is_whole[place] or len(codes[place]) > _MOST_CODES:
                del codes[place]
    if as_vector:
        return [NumberProfile(rows, incomplete_rows, _or_none(np.fmin.reduce(low)), _or_none(np.fmax.reduce(high)))]
    return [
        NumberProfile(
            rows,
            int(missing[place]),
            _or_none(low[place]),
            _or_none(high[place]),
            mean=total[place] / max(rows - int(missing[place]), 1),
            is_whole=bool(is_whole[place]),
            distinct=len(codes[place]) if place in codes else None,
        )
        for place in range(width)
    ]


def role_of_numbers(name: str, profile: NumberProfile) -> str:
    """Amounts in cents and Unix times are unique integers too, so a key must be named as one or count the rows."""
    if not profile.is_whole or profile.low is None:
        return "number"
    distinct, present = profile.distinct, profile.rows - profile.missing
    if distinct is not None and distinct * _LEAST_ROWS_PER_CODE <= present and not is_rounded(profile):
        return "code" if distinct >= _LEAST_CODES else "number"
    is_flag = profile.low >= 0 and (profile.high or 0) <= 1
    return "key" if (is_key_name(name) and not is_flag) or _counts_the_rows(profile) else "number"


def is_key_name(name: str) -> bool:
    return _KEY_NAME.fullmatch(name) is not None


def is_rounded(profile: NumberProfile) -> bool:
    """Whether the column has whole numbers that float32 cannot tell from their neighbours."""
    return profile.is_whole and max(abs(profile.low or 0), abs(profile.high or 0)) >= LARGEST_EXACT_INTEGER


def warning_of_rounding(origin: str, chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Passes the chunks on, and names the first whole number that float32 will change."""
    has_warned = False
    for chunk in chunks:
        if not has_warned and chunk.dtype != np.float32:
            large = chunk[np.abs(chunk, dtype=np.float64) > LARGEST_EXACT_INTEGER]
            with np.errstate(over="ignore"):
                changed = large[(large == np.rint(large)) & (large.astype(np.float32) != large)]
            if has_warned := len(changed) > 0:
                notice(
                    f"{origin}: whole numbers beyond {LARGEST_EXACT_INTEGER:,}, such as {changed[0]:.0f}, are stored "
                    "to 7 digits. Subtract a common offset if their last digits matter."
                )
        yield chunk


def _counts_the_rows(profile: NumberProfile) -> bool:
    if profile.rows < _LEAST_ROWS_OF_A_NUMBERING or profile.missing or profile.low not in (0, 1):
        return False
    last = (profile.low or 0) + profile.rows - 1
    return profile.high == last and profile.mean == ((profile.low or 0) + last) / 2


def _or_none(value: np.floating) -> float | None:
    # By way of its shortest text, so that a float32's 0.1 is listed as 0.1.
    return None if np.isnan(value) else float(str(np.float32(value)))
