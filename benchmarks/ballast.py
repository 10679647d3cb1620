"""A memory cap that counts the page cache: a process that holds all other memory until its stdin closes."""

import contextlib
import mmap
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

_PIECE_BYTES = 128 << 20


@contextlib.contextmanager
def leave_only(available_bytes: int) -> Iterator[None]:
    """The cap is machine-wide and approximate, so run nothing else meanwhile."""
    command = [sys.executable, __file__, str(available_bytes)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as ballast:
        ballast.stdout.readline()
        yield
        if ballast.poll() is not None:
            raise SystemExit("The ballast was killed, so the memory cap did not hold.")


def _hold(available_bytes: int) -> None:
    Path("/proc/self/oom_score_adj").write_text("1000")  # If memory does run out, this goes first.
    pieces = []
    while psutil.virtual_memory().available - _PIECE_BYTES >= available_bytes:
        pieces.append(mmap.mmap(-1, _PIECE_BYTES, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS))
        pieces[-1].madvise(mmap.MADV_HUGEPAGE)
        pieces[-1][:: mmap.PAGESIZE] = bytes(_PIECE_BYTES // mmap.PAGESIZE)
    print(flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _hold(int(sys.argv[1]))
