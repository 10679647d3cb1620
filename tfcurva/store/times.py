"""Times as the store keeps them: whole microseconds since 1970, in UTC."""

import datetime
import re

import numpy as np

from tfcurva.errors import InputError
from tfcurva.store.manifest import NO_TIME, Manifest

Moment = str | float | datetime.date | np.datetime64
Span = str | float | datetime.timedelta

SECOND = 1_000_000
DAY = 86_400 * SECOND
NOW = "now"
_SPANS = {"us": 1, "ms": 1000, "s": SECOND, "min": 60 * SECOND, "h": 3600 * SECOND, "d": DAY, "w": 7 * DAY}
_LONGEST_SPAN = 1 << 62


def as_text(time: int) -> str:
    """ISO 8601, no longer than it needs to be."""
    return np.datetime_as_string(np.datetime64(int(time), "us"), unit="auto").replace("T", " ")


def known_from(times: np.ndarray, period: str | None) -> np.ndarray:
    """A time at the start of its `period` is known in that period's last microsecond. Any other stays."""
    if period is None:
        return times
    starts = as_datetimes(times).astype(f"datetime64[{period}]")
    ends = as_datetimes(starts + np.timedelta64(1, period)).astype(np.int64) - 1  # type: ignore[call-overload]
    return np.where(starts == as_datetimes(times), ends, times)  # NO_TIME is NaT, which equals nothing.


def as_written(time: int, period: str | None) -> str:
    """The text of a time that may be the first or the last microsecond of its `period`."""
    moment = np.datetime64(int(time), "us")
    start = moment.astype(f"datetime64[{period or 'us'}]")
    bounds = np.array([as_datetimes(np.array(start)).astype(np.int64)])
    return str(start) if period and time in (bounds[0], known_from(bounds, period)[0]) else as_text(time)


def as_datetimes(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[us]")


def now_of(manifest: Manifest) -> int:
    """Just after all that the store holds, whatever the clock says."""
    return manifest.time_range[1] + 1 if manifest.time_range else 0


def parse_span(span: Span, flag: str) -> int:
    """`30d` or `12h`. A bare number counts seconds."""
    if isinstance(span, datetime.timedelta):
        span = span.total_seconds()
    found = re.fullmatch(rf"(\d+(?:\.\d*)?) *({'|'.join(_SPANS)})?", str(span).strip())
    length = round(float(found[1]) * _SPANS[found[2] or "s"]) if found else 0
    if not 0 < length < _LONGEST_SPAN:
        raise InputError(f"{flag} takes a span above 0, such as 30d, in {', '.join(_SPANS)}, but is {span!r}.")
    return length


def span_as_text(span: int) -> str:
    """Rounded up, in the largest unit up to days that it fills twice."""
    unit = next((unit for unit in ("d", "h", "min") if span >= 2 * _SPANS[unit]), "s")
    return f"{-(-span // _SPANS[unit])}{unit}"


def span_in_words(span: float) -> str:
    """`28 days`, or `1.5 hours`."""
    units = {"day": DAY, "hour": _SPANS["h"], "minute": _SPANS["min"], "second": SECOND}
    unit = next((unit for unit, length in units.items() if span >= length), "second")
    count = f"{span / units[unit]:,.{0 if span >= 10 * units[unit] else 1}f}".removesuffix(".0")
    return f"{count} {unit}{'s' * (count != '1')}"


def widened(bounds: list[int] | None, times: np.ndarray) -> list[int] | None:
    """The first and the last of those bounds and these times."""
    known = times[times != NO_TIME]
    if not len(known):
        return bounds
    all_bounds = [*(bounds or ()), int(known.min()), int(known.max())]
    return [min(all_bounds), max(all_bounds)]
