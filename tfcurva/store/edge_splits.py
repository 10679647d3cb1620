"""Which split each edge belongs to: by its `split` column, or by a hash of its two ends' keys."""

from collections.abc import Iterator, Sequence

import numpy as np
import xxhash

from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.store import hashing
from tfcurva.store.columns import stretches
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.keys import as_integer
from tfcurva.store.manifest import EDGE_LABEL, EDGE_SPLIT, EDGE_TIME, NO_TIME, SPLIT_NAMES
from tfcurva.store.open_store import OpenStore
from tfcurva.store.splits import AT_RANDOM, BY_COLUMN, BY_LATEST, BY_TIME, DEFAULT_SHARES, Split, checked_shares
from tfcurva.store.times import now_of

TRAIN, NO_SPLIT = 0, len(SPLIT_NAMES)  # An edge's split is its place in SPLIT_NAMES.
_KEYS_AT_ONCE = 1 << 16
_SHARES_OF_TWO_TIMES = (0.9, 0.0, 0.1)


def parse_edge_split(text: str | None, store: OpenStore, relations: Sequence[int], of_labels: bool) -> Split:
    """Reads `--split_edges`. The default is the edges' own column, or else their times, or else a random split."""
    owners = [store.schema.relations[number] for number in relations]
    lacking = [owner.name for owner in owners if EDGE_SPLIT not in owner.fields]
    timeless = [owner.name for owner in owners if not owner.has_own_times]
    if text is None and timeless:
        _check_no_times_are_ignored(store, relations, timeless[0])
    if text == BY_COLUMN or (text is None and len(lacking) < len(owners)):
        if lacking:
            raise InputError(
                f"The edges {lacking[0]} of {store.path} have no `split` column. Import them with one, or pass "
                "--split_edges=random."
            )
        return Split(BY_COLUMN, ())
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
    shares = checked_shares(listed.split(","), "--split_edges") if listed else DEFAULT_SHARES
    if how == AT_RANDOM:
        return Split(how, shares)
    count, names = _count_times(store, relations, of_labels), ", ".join(owner.name for owner in owners)
    if count < 2:
        notice(f"The edges {names} that are to be predicted all have one time or none, so they are split at random.")
        return Split(AT_RANDOM, shares)
    if count == 2 and not listed:
        notice(f"The edges {names} have only two times, so there is `train` and `test`, but no `valid`.")
        return Split(how, _SHARES_OF_TWO_TIMES)
    return Split(how, shares)


def have_times(store: OpenStore, relations: Sequence[int]) -> bool:
    return all(store.schema.relations[number].has_own_times for number in relations)


def is_snapshot(store: OpenStore, relations: Sequence[int]) -> bool:
    """Whether the edges have one time, and the store has nothing later. Then times could only hide the whole graph."""
    timelines = [store.manifest.edge_types[number].timeline for number in relations]
    starts = [timeline.time_range[0] for timeline in timelines if timeline and timeline.time_range]
    return all(start + 1 >= now_of(store.manifest) for start in starts) and _count_times(store, relations, False) < 2


def _count_times(store: OpenStore, relations: Sequence[int], of_labels: bool) -> int:
    """How many different times the edges have, or those of them that have labels. It stops at one for each split."""
    times = np.empty(0, np.int64)
    for number in relations:
        for chunk in dated_edges(store, number, of_labels):
            if len(times := np.union1d(times, chunk.times)) >= len(SPLIT_NAMES):
                return len(SPLIT_NAMES)
    return len(times)


def dated_edges(store: OpenStore, relation: int, of_labels: bool) -> Iterator[EdgeChunk]:
    """Those that a split by time divides."""
    for chunk in store.edges(relation, only=[EDGE_TIME, EDGE_LABEL]):
        is_labelled = ~np.isnan(chunk.features[EDGE_LABEL][:, 0]) if of_labels else True
        yield chunk.where((chunk.times != NO_TIME) & is_labelled)


def _check_no_times_are_ignored(store: OpenStore, relations: Sequence[int], timeless: str) -> None:
    """Pairs without times see the whole store. If it says when some of them came to be, they would see their future."""
    described, way_out = store.schema.relations, "To ignore all times, pass --split_edges=random."
    if timed := [described[number].name for number in relations if described[number].has_own_times]:
        raise InputError(
            f"The edges {timed[0]} of {store.path} have times, but {timeless} have none, so together they would see "
            f"their future. Predict them in two runs. {way_out}"
        )
    names = {name for number in relations for name in (described[number].name, described[number].reverse)}
    for number, relation in enumerate(described):
        if relation.name in names and _is_reference_of_dated_rows(store, number):
            raise InputError(
                f"Each edge {relation.name} of {store.path} belongs to a row that has a time, but has none of its own, "
                f"so it would see its future. Import them as a table of edges with a column of times. {way_out}"
            )


def _is_reference_of_dated_rows(store: OpenStore, number: int) -> bool:
    relation = store.schema.relations[number]
    is_dated = any(owner.has_times and owner.name in relation.sources for owner in store.schema.vertex_types)
    return is_dated and all(np.diff(chunk.sources).all() for chunk in store.edges(number, only=()))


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
    """A held-out edge withdraws the other edges between its ends from the mirrors of its relation.

    With `by_pair`, it withdraws those of the predicted relations and their reverses too, whatever their split.
    """

    def __init__(self, store: OpenStore, relations: Sequence[int], by_pair: bool, is_timed: bool) -> None:
        described = store.schema.relations
        names = {name for number in relations for name in (described[number].name, described[number].reverse)}
        self._as_marked = [] if by_pair else [number for number, one in enumerate(described) if one.name in names]
        self._is_timed = is_timed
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
        if relation not in self._as_marked:
            is_visible &= ~are_among(self._hashes(chunk), self._held_out)
        return np.where((splits == TRAIN) & ~is_visible, NO_SPLIT, splits), is_visible

    def _hashes(self, chunk: EdgeChunk) -> np.ndarray:
        """An edge between the same ends at another time is another event."""
        hashes = hashing.of_unordered_pairs(chunk.sources, chunk.targets)
        return hashes ^ hashing.mixed(chunk.times) if self._is_timed else hashes


def is_held_out(splits: np.ndarray) -> np.ndarray:
    return (splits != TRAIN) & (splits != NO_SPLIT)


def are_among(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """`np.isin`, which sorts nothing again."""
    if not len(ascending):
        return np.zeros(len(values), bool)
    return ascending.take(np.searchsorted(ascending, values), mode="clip") == values


def _as_numbers(keys: np.ndarray) -> np.ndarray:
    """`11` and `"11"` are one key, since one new name makes text of all the others."""
    if keys.dtype != object:
        return keys
    numbers = [xxhash.xxh32_intdigest(key.encode()) if (n := as_integer(key)) is None else n for key in keys]
    return np.array(numbers, np.int64)
