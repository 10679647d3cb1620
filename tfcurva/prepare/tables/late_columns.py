"""Finds the tables whose rows were written again after their time, and delays their columns for forecasts.

All rows of a table wait equally long. If only the rewritten ones waited, their being hidden would tell the future.
"""

import fnmatch
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.database import chunk_rows
from tfcurva.prepare.formats import names
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.tables.totals import find_total
from tfcurva.store.columns import stretches
from tfcurva.store.manifest import DATES, EDGE_TIME, NEVER, NO_TIME, EdgeType, RawColumn, VertexType
from tfcurva.store.times import DAY, SECOND, known_from, parse_span, span_as_text, widened
from tfcurva.store.writer import StoreWriter

# A date this near to its row's time is of the same write. Stored dates are themselves rounded to three minutes.
SAME_WRITE = 600 * SECOND
# Columns that wait for more than this share of the store's span would reach only its oldest rows, at its end.
_LONGEST_SHARE = 0.25
_MOST_NAMES_SHOWN = 8


class _Sign(NamedTuple):
    delay: int
    cause: str


def is_fixed(options: ImportOptions, column: str) -> bool:
    return any(_matches(column, pattern) for pattern in options.fixed)


def declared_delay(options: ImportOptions, column: str) -> str | None:
    """What `known_at` says of it. A later entry wins."""
    return next((text for pattern, text in reversed(list(options.known_at.items())) if _matches(column, pattern)), None)


def lateness_of(column: RawColumn, dates: np.ndarray, times: np.ndarray, period: str | None) -> int:
    """The longest that its date came after its row, in these rows of the field. A bare one counts to its end."""
    moments = np.round(dates[:, column.start].astype(np.float64) * DAY).astype(np.int64)
    is_there = (times != NO_TIME) & dates[:, column.start : column.start + column.width].any(axis=1)
    is_later = is_there & (moments - SAME_WRITE > known_from(times, period))
    return int((known_from(moments[is_later], "D") - times[is_later] + SAME_WRITE).max(initial=0))


class LateColumns:
    """Reads what a store has so far."""

    def __init__(self, writer: StoreWriter) -> None:
        self._writer = writer
        bounds = None
        for owner in writer.manifest.owners:
            for times, _ in self._rows(owner, with_dates=False):
                bounds = widened(bounds, times)
        self._longest = _LONGEST_SHARE * (bounds[1] - bounds[0]) if bounds else 0

    def delay(self, owner: VertexType | EdgeType, options: ImportOptions) -> bool:
        """Sets each column's `delay`. Returns whether the values show that rows were written again."""
        inputs = [column for column in owner.columns if column.field]
        lateness = self._lateness(owner)
        undeclared = []
        for column in inputs:
            if (declared := declared_delay(options, column.name)) is not None:
                column.delay = self._read_declared(owner, column.name, declared, lateness)
            elif is_fixed(options, column.name):
                column.delay = 0
            else:
                undeclared.append(column)
        if not (sign := max(self._signs(owner, undeclared, lateness), default=None)):
            return False
        delay = NEVER if sign.delay > self._longest else sign.delay
        delayed = [column for column in undeclared if not names.is_plan(column.name)]
        for column in delayed:
            column.delay = delay
        shown = ", ".join(column.name for column in delayed[:_MOST_NAMES_SHOWN]) + ", ..." * (
            len(delayed) > _MOST_NAMES_SHOWN
        )
        when = "never sees" if delay == NEVER else f"waits {span_as_text(delay)} for"
        notice(
            f"The rows of {owner.name} were written again after their time, since {sign.cause}. So a forecast {when} "
            f"their columns {shown}. Name those that never change in --fixed, or say when each is --known_at."
        )
        return True

    def _signs(
        self, owner: VertexType | EdgeType, columns: list[RawColumn], lateness: dict[str, int]
    ) -> Iterator[_Sign]:
        is_timed = _times_file(owner) is not None
        planned = {names.what_is_planned(column.name): column.name for column in owner.columns}
        for column in (one for one in columns if not names.is_plan(one.name)):
            if column.role == "date" and not is_timed and names.is_of_later_day(column.name):
                yield _Sign(NEVER, f"{column.name!r} dates a change, and nothing dates the row")
            elif lateness.get(column.name):
                yield _Sign(lateness[column.name], f"{column.name!r} lies after it")
            elif (
                is_timed
                and column.role != "date"
                and names.is_time_like(column.name)
                and (plan := planned.get(names.letters(column.name)))
            ):
                yield _Sign(NEVER, f"{column.name!r} is the outcome of the plan {plan!r}")
        if isinstance(owner, VertexType) and (total := find_total(self._writer, owner, columns, SAME_WRITE)):
            yield _Sign(total.delay, f"{total.column!r} is a total over all of {total.relation}")

    def _lateness(self, owner: VertexType | EdgeType) -> dict[str, int]:
        """That of each column of dates."""
        columns = [column for column in owner.columns if column.field == DATES]
        longest = {column.name: 0 for column in columns}
        for times, dates in self._rows(owner, with_dates=True) if columns else ():
            for column in columns:
                longest[column.name] = max(longest[column.name], lateness_of(column, dates, times, owner.period))
        return longest

    def _read_declared(self, owner: VertexType | EdgeType, column: str, text: str, lateness: dict[str, int]) -> int:
        if text == "never":
            return NEVER
        if _times_file(owner) is None:
            raise InputError(
                f"--known_at gives {column!r} a time, but the rows of {owner.name} have none. Say `never`."
            )
        if text in lateness:
            return lateness[text]
        try:
            return (-1 if text.startswith("-") else 1) * parse_span(text.lstrip("+-"), "--known_at")
        except InputError:
            raise InputError(
                f"--known_at gives {column!r} the time {text!r}, but takes a span such as 2d or -30d, a column of "
                f"dates of {owner.name}, or never."
            ) from None

    def _rows(self, owner: VertexType | EdgeType, with_dates: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Chunks of each row's time, and of its field of dates."""
        times = _times_file(owner)
        dates = owner.fields[DATES].values if with_dates else times
        if times and dates:
            for start, stop in stretches(0, owner.count, chunk_rows(8 * self._writer.manifest.files[dates].width + 32)):
                yield self._writer.read_back(times, start, stop)[:, 0], self._writer.read_back(dates, start, stop)


def _times_file(owner: VertexType | EdgeType) -> str | None:
    if isinstance(owner, VertexType):
        return owner.times
    return owner.fields[EDGE_TIME].values if EDGE_TIME in owner.fields else None


def _matches(column: str, pattern: str) -> bool:
    return column.lower() == pattern.lower() or fnmatch.fnmatchcase(column.lower(), pattern.lower())
