"""Keeps glibc from handing each step's large tensors back to the kernel.

By default a large block is mapped afresh and unmapped when freed, so each training step faults in all of its
pages again. That costs about a third of the step.
"""

import ctypes
import os

# The parameters of mallopt(3).
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8
# A thread's arena is made of heaps of this size. An empty one is unmapped unless the top pad covers it.
_HEAP_BYTES = 64 << 20


def keep_freed_memory() -> None:
    """Does nothing if the user has set any of malloc's own variables, or if the C library is not glibc."""
    is_tuned = any(name.startswith("MALLOC_") for name in os.environ) or "malloc" in os.getenv("GLIBC_TUNABLES", "")
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if is_tuned or mallopt is None:
        return
    if not mallopt(_MMAP_THRESHOLD, _HEAP_BYTES):
        mallopt(_MMAP_THRESHOLD, _HEAP_BYTES // 2)  # The most that glibc took before 2.35.
    mallopt(_TRIM_THRESHOLD, 4 * _HEAP_BYTES)
    mallopt(_TOP_PAD, _HEAP_BYTES)
    # Each arena now keeps the most that it ever held, and more of them than cores would spare few waits.
    mallopt(_ARENA_MAX, len(os.sched_getaffinity(0)))


def return_freed_memory() -> None:
    """For when one model is done with, since the next one seldom fits the holes that it leaves."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
