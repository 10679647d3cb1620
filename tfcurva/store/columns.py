"""One flat little-endian array of a store: where its rows lie, how it is written and how it is mapped."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import xxhash

from tfcurva.errors import StoreError
from tfcurva.store.syncing import sync_descriptor

_PAGE_BYTES = 4096
_SECTOR_BYTES = 512
_LARGE_WRITE_BYTES = 1 << 20
_MOST_PADDING = 1 / 8


def numpy_dtype(name: str) -> np.dtype:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


@dataclass
class Column:
    """Row `r` starts at byte `r // group_rows * group_bytes + r % group_rows * row_bytes`."""

    dtype: str
    width: int
    rows: int
    group_rows: int
    group_bytes: int
    size: int
    xxh3: str


def group_layout(row_bytes: int) -> tuple[int, int]:
    """Returns `(group_rows, group_bytes)` such that no row crosses more blocks than its size demands.

    A block is a page, or a sector where that would take too much padding. Failing both, rows lie end to end.
    """
    for block in (_PAGE_BYTES, _SECTOR_BYTES):
        if block % row_bytes == 0 or row_bytes % block == 0:
            break
        room = math.ceil(row_bytes / block) * block
        rows = 1
        while (start := rows * row_bytes % block) and start + row_bytes <= room:
            rows += 1
        padded = math.ceil(rows * row_bytes / block) * block
        if padded <= rows * row_bytes * (1 + _MOST_PADDING):
            return rows, padded
    return 1, row_bytes


class ColumnWriter:
    """Appends rows to a new file, and keeps its checksum on the way."""

    def __init__(self, path: Path, dtype: str, width: int = 1) -> None:
        self.name = path.name
        self.rows = 0
        self._dtype, self._width = dtype, width
        self._row_bytes = numpy_dtype(dtype).itemsize * width
        self._group_rows, self._group_bytes = group_layout(self._row_bytes)
        self._unwritten = np.empty((0, self._row_bytes), np.uint8)  # The rows of a group that is not yet full.
        self._hash = xxhash.xxh3_128()
        self._file = path.open("xb")

    def append(self, rows: np.ndarray) -> None:
        rows = np.ascontiguousarray(rows, numpy_dtype(self._dtype)).reshape(len(rows), self._width).view(np.uint8)
        self.rows += len(rows)
        if len(self._unwritten):
            rows = np.concatenate([self._unwritten, rows])
        whole = len(rows) - len(rows) % self._group_rows
        self._unwritten = rows[whole:].copy()
        self._write(rows[:whole].reshape(-1, self._group_rows * self._row_bytes))

    def finish(self) -> Column:
        if len(self._unwritten):
            self._write(self._unwritten.reshape(1, -1))
        self._file.flush()
        sync_descriptor(self._file.fileno())
        # Readers bypass the page cache, so the copy there would only crowd out other programs.
        os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        size = self._file.tell()
        self.close()
        return Column(
            self._dtype, self._width, self.rows, self._group_rows, self._group_bytes, size, self._hash.hexdigest()
        )

    def close(self) -> None:
        self._file.close()

    def _write(self, groups: np.ndarray) -> None:
        if padding := self._group_bytes - groups.shape[1]:
            groups = np.pad(groups, ((0, 0), (0, padding)))
        data = groups.reshape(-1).data
        self._hash.update(data)
        start = self._file.tell()
        self._file.write(data)
        if len(data) >= _LARGE_WRITE_BYTES:  # This starts it on its way to the disk, so that `finish` need not wait.
            os.posix_fadvise(self._file.fileno(), start, len(data), os.POSIX_FADV_DONTNEED)


def map_values(path: Path, column: Column) -> np.ndarray:
    """Maps a column of single values, read-only."""
    if column.rows == 0:
        return np.empty(0, numpy_dtype(column.dtype))
    return np.memmap(path, numpy_dtype(column.dtype), "r", shape=(column.rows,))


def read_rows(path: Path, column: Column, start: int, stop: int) -> np.ndarray:
    """Reads `(stop - start, width)` rows. Unlike a map's, their memory goes when the array does."""
    dtype, first_group, stop = numpy_dtype(column.dtype), start // column.group_rows, min(stop, column.rows)
    size = (math.ceil(stop / column.group_rows) - first_group) * column.group_bytes
    groups = np.empty((size // column.group_bytes, column.group_bytes), np.uint8)
    with path.open("rb") as file:
        file.seek(first_group * column.group_bytes)
        if file.readinto(groups.reshape(-1).data) < size:
            raise StoreError(f"{path} is truncated. Copy or import the store again.")
    rows = np.ascontiguousarray(groups[:, : column.group_rows * column.width * dtype.itemsize]).view(dtype)
    return rows.reshape(-1, column.width)[start - first_group * column.group_rows :][: stop - start]


def checksum(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            digest.update(block)
    return digest.hexdigest()
