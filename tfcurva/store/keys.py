"""Between one vertex type's ids and its users' own keys, by search in mapped files: no map is held in memory."""

import bisect
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfcurva.store.columns import map_values
from tfcurva.store.held_files import Folder
from tfcurva.store.manifest import Manifest, VertexType

ABSENT = -1


class _Integers:
    """Ascending integers: those of `values`, or `count` of them from `first`."""

    def __init__(self, first: int, count: int, values: np.ndarray | None) -> None:
        self._first, self._count, self._values = first, count, values

    def at(self, rows: np.ndarray) -> np.ndarray:
        return self._first + rows if self._values is None else np.asarray(self._values[rows])

    def find(self, wanted: np.ndarray) -> np.ndarray:
        if wanted.dtype.kind not in "iu":
            numbers = [as_integer(key) for key in wanted]
            rows = self.find(np.array([number or 0 for number in numbers], np.int64))
            return np.where([number is None for number in numbers], ABSENT, rows)
        if self._count == 0:
            return np.full(len(wanted), ABSENT)
        wanted = wanted.astype(np.int64)
        rows = wanted - self._first if self._values is None else np.searchsorted(self._values, wanted)
        rows = np.clip(rows, 0, self._count - 1)
        return np.where(self.at(rows) == wanted, rows, ABSENT)

    def places(self, wanted: np.ndarray) -> np.ndarray:
        if self._values is None:
            return (wanted - self._first).clip(0, self._count)
        return np.searchsorted(self._values, wanted)


class _Texts:
    """UTF-8 strings in bytewise order."""

    def __init__(self, text: np.ndarray, offsets: np.ndarray) -> None:
        self._text, self._offsets = text.data, offsets.data
        self._rows = range(len(offsets) - 1)

    def at(self, rows: np.ndarray) -> np.ndarray:
        return np.array([self._bytes(row).decode() for row in rows.tolist()], object)

    def find(self, wanted: np.ndarray) -> np.ndarray:
        return np.array([self._find(key if isinstance(key, bytes) else str(key).encode()) for key in wanted], np.int64)

    def places(self, wanted: np.ndarray) -> np.ndarray:
        return np.array([bisect.bisect_left(self._rows, key.encode(), key=self._bytes) for key in wanted], np.int64)

    def _bytes(self, row: int) -> bytes:
        return bytes(self._text[self._offsets[row] : self._offsets[row + 1]])

    def _find(self, key: bytes) -> int:
        row = bisect.bisect_left(self._rows, key, key=self._bytes)
        return row if row in self._rows and self._bytes(row) == key else ABSENT


class KeyMap:
    """`ids` and `keys` both ascend with the vertices' rows.

    Each has `at(rows)`, `find(values)`, and `places(values)`, which is how many of them are below each value.
    """

    def __init__(self, store: Folder, manifest: Manifest, vertex_type: VertexType) -> None:
        def mapped(file: str) -> np.ndarray:
            return map_values(store / file, manifest.files[file])

        def integers(first: int, file: str | None) -> _Integers:
            return _Integers(first, vertex_type.count, mapped(file) if file else None)

        self.ids = integers(vertex_type.first_id, vertex_type.ids)
        self.keys: _Integers | _Texts = self.ids
        if vertex_type.keys and vertex_type.key_offsets:
            self.keys = _Texts(mapped(vertex_type.keys), mapped(vertex_type.key_offsets))
        elif vertex_type.first_key is not None:
            self.keys = integers(vertex_type.first_key, vertex_type.keys)


def as_keys(keys: Sequence[Any] | np.ndarray) -> np.ndarray:
    array = np.asarray(keys)
    return array if array.dtype.kind in "iu" else np.asarray(keys, object)


def as_integer(key: Any) -> int | None:
    """`7` and `"7"` are the same key; `"007"` is another."""
    text = str(key)
    if not isinstance(key, (str, numbers.Integral)) or not text.removeprefix("-").isdecimal():
        return None
    return int(text) if str(int(text)) == text and -(1 << 63) <= int(text) < 1 << 63 else None
