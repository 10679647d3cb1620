"""Reads a column and puts its rows in a new order, past the page cache. core/packing/row_shuffle.h has the method."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tfcurva.kernels import _engine
from tfcurva.store.columns import Column

_CHUNKS_IN_PLACE = 5  # A column of up to so many chunks is put in order in memory, so each row moves once.
_CHUNKS_FOR_BUCKETS = 2
_LARGEST_READ_BYTES = 8 << 20  # Such a piece is still in the processor's cache for its next step.


class RowMover:
    """It holds at most about eight times `chunk_bytes`."""

    def __init__(self, chunk_bytes: int, scratch: Path) -> None:
        self._chunk_bytes, self._scratch = chunk_bytes, scratch
        self._read_bytes = min(chunk_bytes, _LARGEST_READ_BYTES)
        self._disk = _engine.Disk(self._read_bytes)

    def read(self, path: Path, column: Column) -> Iterator[np.ndarray]:
        """Chunks of the rows as they are stored."""
        step = max(self._read_bytes // column.row_bytes, 1)

        def read_bytes(file: Path, offset: int, size: int) -> np.ndarray:
            return self._disk.read(os.fsencode(file), offset, size)

        starts = range(0, column.rows, step)
        return _one_ahead(lambda start: column.rows_between(path, start, start + step, read_bytes), starts)

    def permute(self, chunks: Iterable[np.ndarray], destinations: np.ndarray) -> Iterator[np.ndarray]:
        """Yields all rows in their new order, in which row `r` has the place `destinations[r]`."""
        shuffle, start = None, 0
        for chunk in chunks:
            rows = np.ascontiguousarray(chunk).view(np.uint8)
            shuffle = shuffle or self._new_shuffle(len(destinations), rows.shape[1])
            shuffle.add(rows, destinations[start : start + len(rows)])
            start += len(rows)
        if shuffle:
            for rows in _one_ahead(shuffle.ordered, range(shuffle.num_buckets())):
                yield rows.view(chunk.dtype)

    def _new_shuffle(self, count: int, row_bytes: int) -> _engine.Shuffle:
        fits = count * row_bytes <= _CHUNKS_IN_PLACE * self._chunk_bytes
        bucket_rows = count if fits else self._chunk_bytes // row_bytes
        buffer_bytes = _CHUNKS_FOR_BUCKETS * self._chunk_bytes
        return _engine.Shuffle(self._disk, os.fsencode(self._scratch), count, row_bytes, bucket_rows, buffer_bytes)


def _one_ahead(make: Callable[[int], np.ndarray], arguments: range) -> Iterator[np.ndarray]:
    """`map`, which makes the next result on another thread while this one is used."""
    with ThreadPoolExecutor(1) as pool:
        ready = None
        for argument in arguments:
            coming = pool.submit(make, argument)
            if ready:
                yield ready.result()
            ready = coming
        if ready:
            yield ready.result()
