"""Ends a process that waits too long for another."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator

import tensorflow as tf

_WAY_OUT = "Start every task again: training goes on from the last checkpoint."
_LOST_PEER = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.DeadlineExceededError)


class Watchdog:
    """TensorFlow's waits for a peer cannot be interrupted, so past the limit nothing is left but to exit."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._waiting: tuple[str, float] | None = None
        self._thread: threading.Thread | None = None

    @contextlib.contextmanager
    def waiting_for(self, whom: str) -> Iterator[None]:
        self._waiting = (whom, time.monotonic() + self._seconds)
        if self._thread is None:
            self._thread = threading.Thread(target=self._watch, daemon=True)
            self._thread.start()
        try:
            yield
        except _LOST_PEER as error:
            cause = " ".join(error.message.split())[:300]
            raise ConnectionError(f"Lost contact with {whom}. {_WAY_OUT} ({cause})") from None
        finally:
            self._waiting = None

    def _watch(self) -> None:
        while not (waiting := self._waiting) or time.monotonic() < waiting[1]:
            time.sleep(0.5)
        message = f"Lost contact with {waiting[0]}: no answer within `worker_timeout`, {self._seconds:g} s."
        print(f"\ntfcurva: {message} {_WAY_OUT}", file=sys.stderr, flush=True)
        os._exit(1)
