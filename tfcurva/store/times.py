"""Times as the store keeps them: whole microseconds since 1970, in UTC."""

import contextlib
import datetime
import decimal
import re

import numpy as np

from tfcurva.errors import InputError
from tfcurva.store.manifest import NO_TIME, Manifest

Moment = str | float | datetime.date | np.datetime64
Span = str | float | datetime.timedelta

SECOND = 1_000_000
DAY = 86_400 * SECOND
FARTHEST_TIME = 10_000 * 366 * DAY
# A number counts so many microseconds, by the first bound that it is below, or else nanoseconds.
MICROSECONDS_BELOW = ((1e11, SECOND), (1e14, 1000), (1e17, 1))
NANOSECONDS = 1000
NOW = "now"
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_SPANS = {"us": 1, "ms": 1000, "s": SECOND, "min": 60 * SECOND, "h": 3600 * SECOND, "d": DAY, "w": 7 * DAY}
_LONGEST_SPAN = 1 << 62


def as_text(time: int) -> str:
    """ISO 8601, no longer than it needs to be."""
    return np.datetime_as_string(np.datetime64(int(time), "us"), unit="auto").replace("T", " ")


def as_datetimes(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[us]")


def now_of(manifest: Manifest) -> int:
    """Just after all that the store holds, whatever the clock says."""
    return manifest.time_range[1] + 1 if manifest.time_range else 0


def parse_time(moment: Moment, flag: str, manifest: Manifest) -> int:
    """A Unix time, an ISO date or timestamp, or `now`."""
    if manifest.time_range is None:
        raise InputError(f"{flag} needs a store with times. Import it with --time_column or --vertex_time_column.")
    if (time := now_of(manifest) if str(moment) == NOW else iso_time(str(moment))) is None:
        raise InputError(f"{flag} takes a Unix time, a date such as 2025-03-31, or {NOW}, but is {moment!r}.")
    return time


def iso_time(text: str) -> int | None:
    """Of an ISO date or timestamp, or of a Unix time. None if it is neither."""
    time = FARTHEST_TIME
    with contextlib.suppress(ValueError):
        parsed = datetime.datetime.fromisoformat(text.strip())
        time = (parsed.replace(tzinfo=parsed.tzinfo or datetime.UTC) - _EPOCH) // datetime.timedelta(microseconds=1)
    with contextlib.suppress(ArithmeticError, ValueError):
        number = decimal.Decimal(text.strip())
        unit = next((unit for bound, unit in MICROSECONDS_BELOW if abs(number) < bound), None)
        time = round(number * unit) if unit else int(number // NANOSECONDS)
    return time if abs(time) < FARTHEST_TIME else None


def parse_span(span: Span, flag: str) -> int:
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
