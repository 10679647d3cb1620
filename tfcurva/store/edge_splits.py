"""Which split each edge belongs to: by its `split` column, or by a hash of its two ends' keys."""

from collections.abc import Iterator, Sequence

import numpy as np
import xxhash

from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.store import hashing
from tfcurva.store.columns import stretches
from tfcurva.store.edge_writer import EdgeChunk, whole_lists
from tfcurva.store.keys import as_integer
from tfcurva.store.manifest import EDGE_LABEL, EDGE_SPLIT, EDGE_TIME, NO_TIME, SPLIT_NAMES
from tfcurva.store.open_store import OpenStore
from tfcurva.store.splits import AT_RANDOM, BY_COLUMN, BY_LATEST, BY_TIME, DEFAULT_SHARES, Split, checked_shares
from tfcurva.store.times import now_of

TRAIN, VALID, NO_SPLIT = 0, 1, len(SPLIT_NAMES)  # An edge's split is its place in SPLIT_NAMES.
_KEYS_AT_ONCE = 1 << 16
_SPARED, _LEAST_TO_SPARE = 0.1, 2000
_SHARES_OF_TWO_TIMES = (0.9, 0.0, 0.1)


def parse_edge_split(text: str | None, store: OpenStore, relations: Sequence[int], of_labels: bool) -> Split:
    """Reads `--split_edges`. The default is the edges' own column, or else their times, or else a random split."""
    owners = [store.schema.relations[number] for number in relations]
    lacking = [owner.name for owner in owners if EDGE_SPLIT not in owner.fields]
    timeless = [owner.name for owner in owners if not owner.has_own_times]
    if text is None and timeless:
        _check_no_times_are_ignored(store, relations, timeless[0])
    how, _, listed = str(text or (AT_RANDOM if timeless else BY_TIME)).partition(":")
    if how == BY_COLUMN or (text is None and len(lacking) < len(owners)):
        if lacking:
            raise InputError(
                f"The edges {lacking[0]} of {store.path} have no `split` column. Import them with one, or pass "
                "--split_edges=random."
            )
        return Split(BY_COLUMN, checked_shares(listed.split(","), "--split_edges") if listed else ())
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


def with_valid(text: str) -> str:
    """The same split, with a tenth of its `train` as `valid`. `test` stays as it is."""
    how, _, listed = text.partition(":")
    train, _, test = map(float, listed.split(",")) if listed else (1.0, 0.0, 0.0)
    return str(Split(how, (round(train * (1 - _SPARED), 9), round(train * _SPARED, 9), test)))


def can_spare_valid(store: OpenStore, relations: Sequence[int], split: Split) -> bool:
    """Whether the split has no `valid`, and enough training edges to give it some."""
    entries = [store.manifest.edge_types[number] for number in relations]
    if not split.shares:
        chunks = (chunk for number in relations for chunk in store.edges(number, only=[EDGE_SPLIT]))
        counts = sum(np.bincount(chunk.features[EDGE_SPLIT][:, 0], minlength=NO_SPLIT + 1) for chunk in chunks)
        return bool(np.ndim(counts) and not np.take(counts, VALID) and np.take(counts, TRAIN) >= _LEAST_TO_SPARE)
    num_train = split.shares[TRAIN] * sum(entry.count for entry in entries)
    if split.shares[VALID] or num_train < _LEAST_TO_SPARE:
        return False
    if split.how == BY_LATEST and num_train * _SPARED < sum(entry.num_sources for entry in entries):
        return False
    return split.how not in (BY_TIME, BY_LATEST) or _count_times(store, relations, False) == len(SPLIT_NAMES)


def share_of_repeats(store: OpenStore, relations: Sequence[int]) -> float:
    """Of all edges, those that join the same source and target as another before them."""
    chunks = (chunk for number in relations for chunk in store.edges(number, only=()))
    repeats = sum(np.count_nonzero(_copies_before(chunk)) for chunk in chunks)
    return repeats / max(sum(store.schema.relations[number].count for number in relations), 1)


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
    """An edge, its reverse and its parallel copies fall together, and stay there when the graph grows.

    With `repeats`, each copy falls by itself, or with those of its time. Then a chunk must hold whole lists.
    """

    def __init__(self, store: OpenStore, split: Split, repeats: bool = False) -> None:
        self._split, self._repeats = split, repeats
        self._key_hashes = np.empty(store.manifest.num_vertices, np.uint32)
        for owner, key_map in zip(store.schema.vertex_types, store.key_maps, strict=True):
            salt = xxhash.xxh32_intdigest(owner.name.encode())
            for start, stop in stretches(0, owner.count, _KEYS_AT_ONCE):
                rows = np.arange(start, stop)
                self._key_hashes[owner.first + rows] = hashing.mixed(_as_numbers(key_map.keys.at(rows)) ^ salt)

    def __call__(self, chunk: EdgeChunk, relation: int) -> tuple[np.ndarray, np.ndarray]:
        """Each edge's split, and whether it may carry messages."""
        hashes = hashing.of_unordered_pairs(self._key_hashes[chunk.sources], self._key_hashes[chunk.targets])
        if self._repeats:
            hashes = hashing.of_arcs(hashes, chunk.times if EDGE_TIME in chunk.features else _copies_before(chunk))
        splits = self._split.assign(hashing.as_fractions(hashes))
        return splits, ~is_held_out(splits)


class ColumnSplit:
    """The predicted relations and their reverses are split as marked, but no edge stays whose copy is held out.

    In their other mirrors, a held-out edge withdraws every edge between its ends.

    Args:
        split: If it has shares, they divide the edges that are marked `train` again, at random.
        keeps_copies: Whether a copy is another event, and so stays.

    Attributes:
        share_turned: Of the held-out edges, about how many have met a training edge that runs the other way.
    """

    def __init__(
        self, store: OpenStore, relations: Sequence[int], split: Split, keeps_copies: bool, is_timed: bool
    ) -> None:
        described = store.schema.relations
        reverses = {described[number].reverse: number for number in relations}
        self._origins = {number: reverses[one.name] for number, one in enumerate(described) if one.name in reverses}
        self._origins |= {number: number for number in relations}
        self._undirected = {number for number in relations if described[number].reverse == described[number].name}
        self._again = RandomSplit(store, split, keeps_copies) if split.shares else None
        self._keeps_copies, self._is_timed, self.share_turned = keeps_copies, is_timed, 0.0
        pairs, arcs = [np.empty(0, np.uint64)], [np.empty(0, np.uint64)]
        for number in relations:
            for chunk in whole_lists(store.edges(number, only=[EDGE_SPLIT, EDGE_TIME])):
                held = chunk.where(is_held_out(self._marks(chunk, number)))
                pairs.append(self._pairs(held))
                arcs.append(self._arcs(held, number, is_turned=False))
        self._held_pairs, self._held_arcs = np.sort(np.concatenate(pairs)), np.sort(np.concatenate(arcs))

    def __call__(self, chunk: EdgeChunk, relation: int) -> tuple[np.ndarray, np.ndarray]:
        splits, origin = self._marks(chunk, relation), self._origins.get(relation)
        is_visible = ~is_held_out(splits)
        if origin is None or (origin in self._undirected and not self._keeps_copies):
            is_visible &= ~are_among(self._pairs(chunk), self._held_pairs)
        elif not self._keeps_copies:
            is_visible &= ~are_among(self._arcs(chunk, origin, origin != relation), self._held_arcs)
            if origin == relation:
                is_turned = is_visible & are_among(self._arcs(chunk, origin, is_turned=True), self._held_arcs)
                self.share_turned += np.count_nonzero(is_turned) / max(len(self._held_arcs), 1)
        return np.where((splits == TRAIN) & ~is_visible, NO_SPLIT, splits), is_visible

    def _marks(self, chunk: EdgeChunk, relation: int) -> np.ndarray:
        if EDGE_SPLIT not in chunk.features:
            return np.full(len(chunk.sources), NO_SPLIT)
        marks = chunk.features[EDGE_SPLIT][:, 0]
        if self._again is None or relation not in self._origins:
            return marks
        return np.where(marks == TRAIN, self._again(chunk, relation)[0], marks)

    def _pairs(self, chunk: EdgeChunk) -> np.ndarray:
        return self._with_times(hashing.of_unordered_pairs(chunk.sources, chunk.targets), chunk)

    def _arcs(self, chunk: EdgeChunk, relation: int, is_turned: bool) -> np.ndarray:
        ends = (chunk.targets, chunk.sources) if is_turned else (chunk.sources, chunk.targets)
        return self._with_times(hashing.of_arcs(*ends) + np.uint64(relation), chunk)

    def _with_times(self, hashes: np.ndarray, chunk: EdgeChunk) -> np.ndarray:
        """An edge between the same ends at another time is another event."""
        return hashes ^ hashing.mixed(chunk.times) if self._is_timed else hashes


def _copies_before(chunk: EdgeChunk) -> np.ndarray:
    """For each edge, how many of the chunk's earlier ones have the same two ends."""
    is_first = (np.diff(chunk.sources, prepend=-1) != 0) | (np.diff(chunk.targets, prepend=-1) != 0)
    places = np.arange(len(is_first))
    return places - np.maximum.accumulate(places * is_first)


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
