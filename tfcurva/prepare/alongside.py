"""Runs a stream's work on a second thread, for as long as a block does other work."""

import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np

Guard = Callable[[Iterable[np.ndarray]], Iterator[np.ndarray]]


@contextlib.contextmanager
def alongside(work: Callable[[Guard], None]) -> Iterator[None]:
    """The block ends once `work` has. `work` passes its chunks through the guard, which ends it if the block fails."""
    stop = threading.Event()

    def until_stopped(chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for chunk in chunks:
            if stop.is_set():
                raise CancelledError
            yield chunk

    with ThreadPoolExecutor(1) as pool:
        try:
            result = pool.submit(contextvars.copy_context().run, work, until_stopped)
            yield
            result.result()
        finally:
            stop.set()
