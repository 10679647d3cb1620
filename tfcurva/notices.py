"""Notices: what a command chose or left out for the user. Each is shown, and kept with the store or the run.

A notice follows a safe reading. Where a wrong answer, a leak or a loss could follow, raise an `InputError` instead.
"""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar

from absl import logging

_MOST_KEPT = 1000  # Each of a table's many shards may bring one.
_kept: ContextVar[list[str] | None] = ContextVar("kept", default=None)


def warn(text: str) -> None:
    """Only shows it. `logging.warning` would first give Python's logs a format with a prefix."""
    logging.get_absl_logger().warning("%s", text)


@functools.cache
def warn_once(text: str) -> None:
    warn(text)


def notice(text: str) -> None:
    kept = _kept.get()
    if kept is not None and text in kept:
        return
    warn(text)
    if kept is not None and len(kept) < _MOST_KEPT:
        kept.append(text)


@contextlib.contextmanager
def keeping(notices: list[str]) -> Iterator[list[str]]:
    """Appends the block's notices to the list. One that the list has already is not shown again."""
    token = _kept.set(notices)
    try:
        yield notices
    finally:
        _kept.reset(token)
