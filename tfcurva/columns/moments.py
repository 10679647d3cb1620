"""Reads a moment that a user asks about, as the store's own times were read."""

import datetime
from typing import Any

import numpy as np

from tfcurva.columns.codec import Codec
from tfcurva.columns.sql import VALUE, evaluate
from tfcurva.errors import InputError
from tfcurva.store.manifest import Manifest
from tfcurva.store.times import NOW, Moment, now_of


def parse_time(moment: Moment, flag: str, manifest: Manifest) -> int:
    """A time as the store's tables write it, an ISO date, a `datetime`, an unmistakable Unix time, or `now`."""
    if manifest.time_range is None:
        raise InputError(f"{flag} needs a store with times. Import it with --time_column or --vertex_time_column.")
    if str(moment) == NOW:
        return now_of(manifest)
    if (time := read_time(moment, Codec(**manifest.codec | findings_on_times(manifest)))) is None:
        raise InputError(
            f"{flag} is {moment!r}, which is not written like the store's times, or could mean two. Give a date such "
            f"as 2025-03-31, a timestamp such as 2025-03-31T12:00:00, or {NOW}."
        )
    return time


def read_time(value: Any, codec: Codec) -> int | None:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    if isinstance(value, (datetime.date, np.datetime64)):
        codec = Codec()  # Its text is ISO, whatever the column's format would make of that.
    # One reading at a time is quicker for one value, since a query sets up all its formats before it runs.
    times = (evaluate(reading, (str(value),))[0] for reading in codec.time_readings(codec.with_point(VALUE)))
    return next((time for time in times if time is not None), None)


def findings_on_times(manifest: Manifest) -> dict[str, Any]:
    """The fields of a codec on which the store's columns of times do not disagree."""
    found = [
        owner.codecs.get(column.name.lower(), {})
        for owner in manifest.owners
        for column in owner.columns
        if column.role == "time"
    ]
    names = ("day_first", "unit", "reaches_1970", "in_america", "date_format")
    values = {name: {one[name] for one in found if name in one} for name in names}
    return {name: seen.pop() for name, seen in values.items() if len(seen) == 1}
