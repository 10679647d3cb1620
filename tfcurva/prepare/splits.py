"""Splits that come in files of their own, or that are drawn."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import xxhash
from absl import logging

from tfcurva.errors import InputError, check_integer
from tfcurva.kernels import _engine
from tfcurva.prepare.arrays.files import load_archive
from tfcurva.prepare.arrays.source import SPLIT_SYNONYMS, is_mask
from tfcurva.prepare.database import chunk_rows
from tfcurva.prepare.side_files import check_rows_follow_ids, parse_side_file
from tfcurva.prepare.spool import row_chunks
from tfcurva.store.keys import ABSENT, as_keys
from tfcurva.store.manifest import LABEL, SPLIT_NAMES, VertexType
from tfcurva.store.statistics import is_labelled
from tfcurva.store.writer import StoreWriter

_HASH_RANGE = 1 << 64


def add_split_file(writer: StoreWriter, argument: object) -> None:
    from tfcurva.prepare.tables.id_lists import read_keys  # It brings DuckDB, which training can do without.

    vertex_type, name, path = parse_side_file(writer, argument)
    members = _splits_in_archive(path) if path.suffix.lower() == ".npz" else {name or path.stem: read_keys(path)}
    key_map = writer.key_map(vertex_type)
    for member, values in members.items():
        split, origin = _split_name(member), f"{path}[{member}]" if path.suffix.lower() == ".npz" else path
        if split in vertex_type.splits or values.ndim != 1:
            raise InputError(f"{origin} must be one list of ids or one mask, for a split that is not given elsewhere.")
        if is_mask(values, vertex_type.count):
            check_rows_follow_ids(writer, vertex_type, origin, len(values))
            rows = np.flatnonzero(values.astype(np.float64))
        else:
            rows = key_map.keys.find(as_keys(values))
            if len(unknown := np.flatnonzero(rows == ABSENT)):
                key = values[unknown[:1]].tolist()[0]
                raise InputError(
                    f"{origin}, entry {unknown[0] + 1}: there is no {vertex_type.name} with the id {key!r}."
                )
        writer.add_split(vertex_type, split, map(key_map.ids.at, row_chunks(np.unique(rows))))


def _split_name(member: str) -> str:
    name = re.sub("_(masks?|idx)$", "", member.lower())
    return SPLIT_SYNONYMS.get(name, name)


def _splits_in_archive(path: Path) -> dict[str, np.ndarray]:
    """Beside the graph itself, some archives hold several splits: `train_masks` has a row for each."""
    members = load_archive(path)
    stacked = [name for name in members if name.lower().endswith("_masks") and members[name].ndim == 2]
    if not stacked:
        return members
    logging.warning("%s holds %d splits, and the first is taken.", path, len(members[stacked[0]]))
    return {name: members[name][0] for name in stacked}


def check_fractions(fractions: Sequence[float]) -> np.ndarray:
    try:
        shares = np.array(fractions, np.float64)
    except ValueError:
        shares = np.empty(0)
    if shares.shape != (3,) or not (np.all(shares >= 0) and shares.sum() <= 1 + 1e-9):
        raise InputError(
            f"--split_fractions takes three shares that sum to at most 1, such as 0.8,0.1,0.1, not {fractions}."
        )
    return shares


def draw_splits(writer: StoreWriter, shares: np.ndarray, seed: int) -> None:
    """Deals out the labelled vertices of each type, or all vertices if there are no labels."""
    _check_has_no_splits(writer)
    seed = check_integer("seed", seed, 0) % _HASH_RANGE

    def members(vertex_type: VertexType, count: int, low: int, high: int) -> Iterator[np.ndarray]:
        first, ids = 0, writer.key_map(vertex_type).ids
        for rows in _labelled_rows(writer, vertex_type):
            places = _engine.permute(np.arange(first, first := first + len(rows)), count, seed, False)
            yield ids.at(rows[(low <= places) & (places < high)])

    for vertex_type in writer.manifest.vertex_types:
        if count := sum(map(len, _labelled_rows(writer, vertex_type))):
            bounds = np.rint(np.cumsum([0, *shares]) * count).astype(np.int64)
            for name, low, high in zip(SPLIT_NAMES, bounds, bounds[1:], strict=False):
                writer.add_split(vertex_type, name, members(vertex_type, count, low, high))


def split_of_keys(
    keys: Sequence[int | str] | np.ndarray, shares: Sequence[float] | np.ndarray, seed: int
) -> np.ndarray:
    """The index of the share that each key falls in, which depends on that key and the seed alone.

    `11` and `"11"` are one key. Where the shares sum to less than 1, the rest get the index `len(shares)`.
    """
    seed = check_integer("seed", seed, 0) % _HASH_RANGE
    # Hashing a key's text is what makes integers and their spellings agree.
    texts = (key if isinstance(key, bytes) else str(key).encode() for key in as_keys(keys).tolist())
    hashes = np.fromiter((xxhash.xxh3_64_intdigest(text, seed) for text in texts), np.uint64, len(keys))
    bounds = np.cumsum(shares, dtype=np.float64)
    bounds[np.isclose(bounds, 1)] = np.inf  # Rounding must leave no key out of shares that sum to 1.
    return np.searchsorted(bounds, hashes / float(_HASH_RANGE), "right")


def draw_splits_by_key(writer: StoreWriter, shares: np.ndarray, seed: int) -> None:
    """As `draw_splits`, but a new vertex moves no other. The sizes are only near the shares."""
    _check_has_no_splits(writer)

    def members(vertex_type: VertexType, share: int) -> Iterator[np.ndarray]:
        key_map = writer.key_map(vertex_type)
        for rows in _labelled_rows(writer, vertex_type):
            yield key_map.ids.at(rows[split_of_keys(key_map.keys.at(rows), shares, seed) == share])

    for vertex_type in writer.manifest.vertex_types:
        if any(map(len, _labelled_rows(writer, vertex_type))):
            for share, name in enumerate(SPLIT_NAMES):
                writer.add_split(vertex_type, name, members(vertex_type, share))


def _check_has_no_splits(writer: StoreWriter) -> None:
    if writer.manifest.split_sizes():
        raise InputError("The source has splits of its own, so leave out --split_fractions and --split_by_key.")


def _labelled_rows(writer: StoreWriter, vertex_type: VertexType) -> Iterator[np.ndarray]:
    label = writer.manifest.label
    if label and LABEL not in vertex_type.features:
        return
    for start in range(0, vertex_type.count, step := chunk_rows(8 * (label.width if label else 1))):
        rows = np.arange(start, min(start + step, vertex_type.count))
        if label:
            values = writer.read_back(vertex_type.features[LABEL].values, start, start + len(rows))
            rows = rows[is_labelled(label, values)]
        yield rows
