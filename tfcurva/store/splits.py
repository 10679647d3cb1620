"""`Split`: the one rule by which `import`, `update` and `train` put rows into train, valid and test."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash

from tfcurva.errors import InputError, check_integer

BY_COLUMN, BY_KEY, AT_RANDOM, BY_TIME, BY_LATEST = "column", "key", "random", "time", "latest"
DEFAULT_SHARES = (0.8, 0.1, 0.1)
END_OF_TIME = np.iinfo(np.int64).max
_HASH_RANGE = 1 << 64


@dataclass(frozen=True)
class Split:
    """A row's split is the number of its share. Where the shares sum to less than 1, the rest get `len(shares)`.

    Attributes:
        how: By the rows' own `column`, by a vertex's `key`, at `random` by the keys of an edge's ends, by `time`, or
            by time within each source, whose `latest` edges are held out.
        seed: Decides the hash of a key.
        cuts: The time before which each share ends, once `fit` has seen the rows.
    """

    how: str
    shares: Sequence[float] = DEFAULT_SHARES
    seed: int = 0
    cuts: Sequence[int] = ()

    def __post_init__(self) -> None:
        # JSON gives lists, and a rule that was read back must equal the one that was written.
        object.__setattr__(self, "shares", tuple(self.shares))
        object.__setattr__(self, "cuts", tuple(self.cuts))
        object.__setattr__(self, "seed", check_integer("seed", self.seed, 0))

    def __str__(self) -> str:
        return self.how if not self.shares else f"{self.how}:{','.join(map(str, self.shares))}"

    @property
    def bounds(self) -> np.ndarray:
        """The fraction of all rows at which each share ends."""
        return np.cumsum(self.shares).round(9)

    def fit(self, times: np.ndarray) -> "Split":
        """Places the cuts among these times, which may be a sample of the rows'.

        No tie is cut, and each share above 0 gets a time of its own if there are enough.
        """
        ascending = np.sort(times)
        distinct = np.unique(ascending)
        cuts, taken = [], 0
        for number, bound in enumerate(self.bounds):
            row = int(np.floor(round(bound * len(ascending), 6)))
            wanted = int(np.searchsorted(distinct, ascending[row])) if row < len(ascending) else len(distinct)
            left_for_later = int(np.count_nonzero(self.shares[number + 1 :]))
            if self.shares[number]:
                taken = min(max(min(wanted, len(distinct) - left_for_later), taken + 1), len(distinct))
            cuts.append(int(distinct[taken]) if taken < len(distinct) else END_OF_TIME)
        return dataclasses.replace(self, cuts=cuts)

    def assign(self, rows: np.ndarray) -> np.ndarray:
        """Each row's split. Give their keys, their times, or for `random` a hash of each as a fraction of 1."""
        if self.how == BY_TIME:
            is_undated = rows == np.iinfo(np.int64).min
            return np.where(is_undated, len(self.shares), np.searchsorted(self.cuts, rows, "right"))
        if self.how == BY_KEY:
            # Hashing a key's text makes `11` and `"11"` one key.
            texts = (key if isinstance(key, bytes) else str(key).encode() for key in rows.tolist())
            hashes = (xxhash.xxh3_64_intdigest(text, self.seed % _HASH_RANGE) for text in texts)
            rows = np.fromiter(hashes, np.uint64, len(rows)) / float(_HASH_RANGE)
        return np.searchsorted(np.where(self.bounds == 1, np.inf, self.bounds), rows, "right")


def checked_shares(given: Iterable[Any], flag: str) -> tuple[float, ...]:
    try:
        shares = tuple(map(float, given))
    except (TypeError, ValueError):
        shares = ()
    if len(shares) != len(DEFAULT_SHARES) or not (min(shares) >= 0 and round(sum(shares), 9) <= 1):
        raise InputError(f"{flag} takes three shares that sum to at most 1, such as 0.8,0.1,0.1, not {given}.")
    return shares
