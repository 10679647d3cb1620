"""Where each vertex lies once some have come and some have gone. Those that stay keep their order."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tfcurva.store.keys import ABSENT, KeyMap

_KEYS_AT_ONCE = 1 << 18


class Numbering:
    """Maps the old rows of one vertex type to the new ones, and back.

    Attributes:
        new_of_old, old_of_new: Rows within the type, or ABSENT.
        first: The type's first new position.
    """

    def __init__(self, key_map: KeyMap, is_removed: np.ndarray, listed_keys: np.ndarray, first: int) -> None:
        self._keys, self.first, count = key_map.keys, first, len(is_removed)
        stays = np.append(~is_removed, False)  # The last is for ABSENT.
        listed_keys = np.unique(listed_keys)
        self.added_keys = listed_keys[~stays[self._keys.find(listed_keys)]]
        self.old_of_new = np.insert(np.arange(count), self._keys.places(self.added_keys), ABSENT)
        self.old_of_new = self.old_of_new[stays[self.old_of_new] | (self.old_of_new == ABSENT)]
        self._added_rows = np.flatnonzero(self.old_of_new == ABSENT)
        kept_rows = np.flatnonzero(self.old_of_new != ABSENT)
        self.new_of_old = np.full(count + 1, ABSENT)
        self.new_of_old[self.old_of_new[kept_rows]] = kept_rows
        self.count = len(self.old_of_new)
        self.is_same = len(kept_rows) == count == self.count

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The new rows of the vertices with these keys, or ABSENT."""
        distinct, places = np.unique(keys, return_inverse=True)
        rows = self.new_of_old[self._keys.find(distinct)]
        if len(self.added_keys) and distinct.dtype != self.added_keys.dtype:
            # Where an end may be of any type, integers come as text.
            added = dict(zip(map(str, self.added_keys.tolist()), self._added_rows.tolist(), strict=True))
            rows = np.array(list(map(added.get, distinct, rows)), np.int64)
        elif len(self.added_keys):
            found = np.searchsorted(self.added_keys, distinct).clip(max=len(self.added_keys) - 1)
            rows = np.where(self.added_keys[found] == distinct, self._added_rows[found], rows)
        return rows[places]

    def key_chunks(self) -> Iterator[pa.Array]:
        for start in range(0, self.count, _KEYS_AT_ONCE):
            old_rows = self.old_of_new[start : start + _KEYS_AT_ONCE]
            keys, is_new = np.empty(len(old_rows), self.added_keys.dtype), old_rows == ABSENT
            keys[~is_new] = self._keys.at(old_rows[~is_new])
            keys[is_new] = self.added_keys[np.searchsorted(self._added_rows, start + np.flatnonzero(is_new))]
            yield pa.array(keys)
