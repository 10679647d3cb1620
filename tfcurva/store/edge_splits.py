"""Which split each edge belongs to: by its `split` column, or by a hash of its two ends' keys."""

from collections.abc import Sequence

import numpy as np
import xxhash

from tfcurva.errors import InputError
from tfcurva.store import hashing
from tfcurva.store.columns import stretches
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.keys import as_integer
from tfcurva.store.manifest import EDGE_SPLIT, SPLIT_NAMES
from tfcurva.store.open_store import OpenStore
from tfcurva.store.reverses import with_reverses
from tfcurva.store.splits import AT_RANDOM, BY_COLUMN, BY_LATEST, BY_TIME, Split, checked_shares

TRAIN, NO_SPLIT = 0, len(SPLIT_NAMES)  # An edge's split is its place in SPLIT_NAMES.
_KEYS_AT_ONCE = 1 << 16


def parse_edge_split(text: str | None, store: OpenStore, relations: Sequence[int]) -> Split:
    """Reads `--split_edges`. The default is the edges' own column, or else their times, or else a random split."""
    owners = [store.schema.relations[number] for number in relations]
    lacking = [owner.name for owner in owners if EDGE_SPLIT not in owner.fields]
    if text == BY_COLUMN or (text is None and len(lacking) < len(owners)):
        if lacking:
            raise InputError(
                f"The edges {lacking[0]} of {store.path} have no `split` column. Import them with one, or pass "
                "--split_edges=random."
            )
        return Split(BY_COLUMN, ())
    timeless = without_times(store, relations)
    how, _, listed = str(text or (AT_RANDOM if timeless else BY_TIME)).partition(":")
    if how not in (AT_RANDOM, BY_TIME, BY_LATEST):
        raise InputError(
            f"--split_edges takes column, or else random, time or latest with three shares, as in random:0.8,0.1,0.1, "
            f"but is {text!r}."
        )
    if how != AT_RANDOM and timeless:
        raise InputError(
            f"--split_edges={how} needs times, which the edges {timeless[0]} of {store.path} lack. Import them with "
            "--time_column."
        )
    return Split(how, checked_shares(listed.split(","), "--split_edges")) if listed else Split(how)


def without_times(store: OpenStore, relations: Sequence[int]) -> list[str]:
    """Names the relations whose edges have no times of their own or, if all have some, such reverses of them."""
    described = store.schema.relations
    if not all(described[number].has_own_times for number in relations):
        return [described[number].name for number in relations if not described[number].has_own_times]
    family = [described[other] for number in relations for other in with_reverses(store, number)]
    return [relation.name for relation in family if not relation.has_own_times]


class RandomSplit:
    """An edge, its reverse and its parallel copies fall together, and stay there when the graph grows."""

    def __init__(self, store: OpenStore, split: Split) -> None:
        self._split = split
        self._key_hashes = np.empty(store.manifest.num_vertices, np.uint32)
        for owner, key_map in zip(store.schema.vertex_types, store.key_maps, strict=True):
            salt = xxhash.xxh32_intdigest(owner.name.encode())
            for start, stop in stretches(0, owner.count, _KEYS_AT_ONCE):
                rows = np.arange(start, stop)
                self._key_hashes[owner.first + rows] = hashing.mixed(_as_numbers(key_map.keys.at(rows)) ^ salt)

    def __call__(self, chunk: EdgeChunk, relation: int) -> tuple[np.ndarray, np.ndarray]:
        """Each edge's split, and whether it may carry messages."""
        hashes = hashing.of_unordered_pairs(self._key_hashes[chunk.sources], self._key_hashes[chunk.targets])
        splits = self._split.assign(hashing.as_fractions(hashes))
        return splits, ~is_held_out(splits)


class ColumnSplit:
    """With `by_pair`, a held-out edge also withdraws every other edge between its ends, whatever that one's split."""

    def __init__(self, store: OpenStore, relations: Sequence[int], by_pair: bool) -> None:
        self._by_pair, self._is_timed = by_pair, not without_times(store, relations)
        hashes = [np.empty(0, np.uint64)]
        for number in relations:
            for chunk in store.edges(number):
                held = is_held_out(chunk.features[EDGE_SPLIT][:, 0])
                hashes.append(self._hashes(chunk)[held])
        self._held_out = np.concatenate(hashes)
        self._held_out.sort()

    def __call__(self, chunk: EdgeChunk, relation: int) -> tuple[np.ndarray, np.ndarray]:
        has_column = EDGE_SPLIT in chunk.features
        splits = chunk.features[EDGE_SPLIT][:, 0] if has_column else np.full(len(chunk.sources), NO_SPLIT)
        is_visible = ~is_held_out(splits)
        if len(self._held_out) and (self._by_pair or not has_column):
            hashes = self._hashes(chunk)
            is_visible &= self._held_out.take(np.searchsorted(self._held_out, hashes), mode="clip") != hashes
        return np.where((splits == TRAIN) & ~is_visible, NO_SPLIT, splits), is_visible

    def _hashes(self, chunk: EdgeChunk) -> np.ndarray:
        """An edge between the same ends at another time is another event."""
        hashes = hashing.of_unordered_pairs(chunk.sources, chunk.targets)
        return hashes ^ hashing.mixed(chunk.times) if self._is_timed else hashes


def is_held_out(splits: np.ndarray) -> np.ndarray:
    return (splits != TRAIN) & (splits != NO_SPLIT)


def _as_numbers(keys: np.ndarray) -> np.ndarray:
    """`11` and `"11"` are one key, since one new name makes text of all the others."""
    if keys.dtype != object:
        return keys
    numbers = [xxhash.xxh32_intdigest(key.encode()) if (n := as_integer(key)) is None else n for key in keys]
    return np.array(numbers, np.int64)
