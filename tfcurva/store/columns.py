"""One flat little-endian array of a store: where its rows lie, how it is written and how it is mapped."""

import hashlib
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import xxhash

from tfcurva.errors import StoreError
from tfcurva.store.syncing import sync_descriptor

SCALED8 = "scaled8"  # The `dtype` of a column that has a `rounding`.
PAGE_BYTES = 4096
_SECTOR_BYTES = 512
_LARGE_WRITE_BYTES = 8 << 20
_MOST_PADDING = 1 / 8
_Reader = Callable[[Path, int, int], np.ndarray]


def numpy_dtype(name: str) -> np.dtype:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def stretches(start: int, stop: int, step: int) -> Iterator[tuple[int, int]]:
    """Cuts a range of rows into `(start, stop)` pieces of at most `step` rows."""
    return ((first, min(first + step, stop)) for first in range(start, stop, step))


def _read_bytes(path: Path, offset: int, size: int) -> np.ndarray:
    data = np.empty(size, np.uint8)
    with path.open("rb") as file:
        file.seek(offset)
        if file.readinto(data.data) < size:
            raise StoreError(f"{path.resolve()} is truncated. Copy or import the store again.")
    return data


@dataclass
class Rounding:
    """A stored row has an int8 code for each place, which stands for `code * step + centre`.

    Attributes:
        spreads: How far each place's values typically lie from their median.
        wide: The places whose codes are unused, because their float32 values follow the codes.
        mean_error, largest_error: Over places, the root mean square error as a share of the spread.
        clipped: How many values lay beyond their scale. The errors leave them out.
    """

    steps: list[float]
    centres: list[float]
    spreads: list[float]
    wide: list[int]
    mean_error: float = 0.0
    largest_error: float = 0.0
    clipped: int = 0

    @property
    def row_bytes(self) -> int:
        return len(self.steps) + len(self.wide) * np.dtype(np.float32).itemsize

    def decode(self, stored: np.ndarray) -> np.ndarray:
        width = len(self.steps)
        values = stored[:, :width].view(np.int8) * np.array(self.steps, np.float32) + np.array(self.centres, np.float32)
        values[:, self.wide] = np.ascontiguousarray(stored[:, width:]).view(np.float32)
        return values


@dataclass
class Column:
    """Row `r` starts at byte `r // group_rows * group_bytes + r % group_rows * row_bytes`.

    Attributes:
        head, head_bytes: The column starts with so many bytes of that other file, and goes on with its own.
    """

    dtype: str
    width: int
    rows: int
    group_rows: int
    group_bytes: int
    size: int
    xxh3: str
    rounding: Rounding | None = None
    head: str | None = None
    head_bytes: int | None = None

    @property
    def holds_floats(self) -> bool:
        return "int" not in self.dtype

    @property
    def stored_dtype(self) -> np.dtype:
        return numpy_dtype("uint8" if self.rounding else self.dtype)

    @property
    def row_bytes(self) -> int:
        return self.rounding.row_bytes if self.rounding else self.width * self.stored_dtype.itemsize

    def rows_between(self, path: Path, start: int, stop: int, read: _Reader = _read_bytes) -> np.ndarray:
        """Reads rows without decoding them. `read(path, offset, size)` gives a file's bytes."""
        first_group, stop = start // self.group_rows, min(stop, self.rows)
        num_groups = math.ceil(stop / self.group_rows) - first_group
        groups = self._bytes(path, first_group * self.group_bytes, num_groups * self.group_bytes, read)
        groups = groups.reshape(-1, self.group_bytes)
        rows = np.ascontiguousarray(groups[:, : self.group_rows * self.row_bytes]).reshape(-1, self.row_bytes)
        return rows.view(self.stored_dtype)[start - first_group * self.group_rows :][: stop - start]

    def _bytes(self, path: Path, offset: int, size: int, read: _Reader) -> np.ndarray:
        border = self.head_bytes or 0
        if offset >= border:
            return read(path, offset - border, size)
        first = read(path.with_name(str(self.head)), offset, min(size, border - offset))
        return np.concatenate([first, read(path, 0, size - len(first))]) if len(first) < size else first

    def values_of(self, stored: np.ndarray) -> np.ndarray:
        return self.rounding.decode(stored) if self.rounding else stored


def group_layout(row_bytes: int) -> tuple[int, int]:
    """Returns `(group_rows, group_bytes)` such that no row crosses more blocks than its size demands.

    A block is a page, or a sector where that would take too much padding. Failing both, rows lie end to end.
    """
    for block in (PAGE_BYTES, _SECTOR_BYTES):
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
        self._file, self._advised_bytes = path.open("xb"), 0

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
        self._file.write(data)
        if self._file.tell() - self._advised_bytes >= _LARGE_WRITE_BYTES:
            # This starts new pages on their way to the disk, and frees those that have arrived for the next write.
            os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            self._advised_bytes = self._file.tell()


def map_values(path: Path, column: Column) -> np.ndarray:
    """Maps a column of single values, read-only."""
    if column.rows == 0:
        return np.empty(0, numpy_dtype(column.dtype))
    return np.memmap(path, numpy_dtype(column.dtype), "r", shape=(column.rows,))


def read_rows(path: Path, column: Column, start: int, stop: int) -> np.ndarray:
    """Reads `(stop - start, width)` rows. Unlike a map's, their memory goes when the array does."""
    return column.values_of(column.rows_between(path, start, stop))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
