"""Times as the store keeps them: whole microseconds since 1970, in UTC."""

import datetime
import re
from collections.abc import Sequence

import numpy as np

from tfcurva.errors import InputError
from tfcurva.store.manifest import NO_TIME

SECOND = 1_000_000
DAY = 86_400 * SECOND
_SPANS = {"us": 1, "ms": 1000, "s": SECOND, "min": 60 * SECOND, "h": 3600 * SECOND, "d": DAY, "w": 7 * DAY}
_LONGEST_SPAN = 1 << 62


def as_text(time: int) -> str:
    """ISO 8601, no longer than it needs to be."""
    return np.datetime_as_string(np.datetime64(int(time), "us"), unit="auto").replace("T", " ")


def parse_span(span: str | float | datetime.timedelta, flag: str) -> int:
    """`30d` or `12h`. A bare number counts seconds."""
    if isinstance(span, datetime.timedelta):
        span = span.total_seconds()
    found = re.fullmatch(rf"(\d+(?:\.\d*)?) *({'|'.join(_SPANS)})?", str(span).strip())
    length = round(float(found[1]) * _SPANS[found[2] or "s"]) if found else 0
    if not 0 < length < _LONGEST_SPAN:
        raise InputError(f"{flag} takes a span above 0, such as 30d, in {', '.join(_SPANS)}, but is {span!r}.")
    return length


def widened(bounds: list[int] | None, times: np.ndarray) -> list[int] | None:
    """The first and the last of those bounds and these times."""
    known = times[times != NO_TIME]
    if not len(known):
        return bounds
    all_bounds = [*(bounds or ()), int(known.min()), int(known.max())]
    return [min(all_bounds), max(all_bounds)]


def cut_times(ascending: np.ndarray, shares: Sequence[float]) -> list[int]:
    """The time before which each share ends. No tie is cut, and each share above 0 gets a time if there are enough."""
    distinct = np.unique(ascending)
    ends = np.append(distinct, distinct[-1] + 1)
    cuts, taken = [], 0
    for number, total in enumerate(np.cumsum(shares).round(9)):
        row = int(np.floor(round(total * len(ascending), 6)))
        wanted = int(np.searchsorted(distinct, ascending[row])) if row < len(ascending) else len(distinct)
        left_for_later = np.count_nonzero(shares[number + 1 :])
        if shares[number]:
            taken = min(max(min(wanted, len(distinct) - left_for_later), taken + 1), len(distinct))
        cuts.append(int(ends[taken]))
    return cuts
