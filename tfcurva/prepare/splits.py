"""Splits that come in files of their own, or that are drawn."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.arrays.files import load_archive
from tfcurva.prepare.arrays.source import is_mask
from tfcurva.prepare.database import chunk_rows
from tfcurva.prepare.formats.conventions import SPLIT_WORDS
from tfcurva.prepare.side_files import check_rows_follow_ids, parse_side_file
from tfcurva.prepare.spool import row_chunks
from tfcurva.prepare.tables.id_lists import read_keys
from tfcurva.store.columns import stretches
from tfcurva.store.keys import ABSENT, as_keys
from tfcurva.store.manifest import LABEL, NO_TIME, SPLIT_NAMES, VertexType
from tfcurva.store.splits import BY_TIME, Split
from tfcurva.store.statistics import is_labelled
from tfcurva.store.timelines import times_of_vertices
from tfcurva.store.writer import StoreWriter


def add_split_file(writer: StoreWriter, argument: object) -> None:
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
    return SPLIT_WORDS.get(name, name)


def _splits_in_archive(path: Path) -> dict[str, np.ndarray]:
    """Beside the graph itself, some archives hold several splits: `train_masks` has a row for each."""
    members = load_archive(path)
    stacked = [name for name in members if name.lower().endswith("_masks") and members[name].ndim == 2]
    if not stacked:
        return members
    notice(f"{path} holds {len(members[stacked[0]])} splits, and the first is taken.")
    return {name: members[name][0] for name in stacked}


def draw_splits(writer: StoreWriter, split: Split) -> None:
    """Splits the labelled vertices of each type by their keys or times, or all vertices if there are no labels."""
    if writer.manifest.split_sizes():
        raise InputError("The source has splits of its own, so leave out --split_fractions and --split_by_key.")
    types = [one for one in writer.manifest.vertex_types if any(map(len, _labelled_rows(writer, one)))]
    if types and all(one.times for one in types):
        times = [_times_at(writer, one, rows) for one in types for rows in _labelled_rows(writer, one)]
        split = split_of_vertex_times(split, np.concatenate(times))
    writer.manifest.split = split

    def members(vertex_type: VertexType, share: int) -> Iterator[np.ndarray]:
        key_map = writer.key_map(vertex_type)
        for rows in _labelled_rows(writer, vertex_type):
            by = _times_at(writer, vertex_type, rows) if split.how == BY_TIME else key_map.keys.at(rows)
            yield key_map.ids.at(rows[split.assign(by) == share])

    for vertex_type in types:
        for share, name in enumerate(SPLIT_NAMES):
            writer.add_split(vertex_type, name, members(vertex_type, share))


def split_of_vertex_times(by_key: Split, times: np.ndarray) -> Split:
    """The same shares by time, since a draw would train on the test's own future. Vertices of one time go by key."""
    known = times[times != NO_TIME]
    if not len(known) or known.min() == known.max():
        return by_key
    undated = f" {len(times) - len(known)} have no time, and are in no split." * (len(known) < len(times))
    notice(f"The labelled vertices have times, so the earliest are for training and the latest for the test.{undated}")
    return Split(BY_TIME, by_key.shares).fit(known)


def _times_at(writer: StoreWriter, vertex_type: VertexType, rows: np.ndarray) -> np.ndarray:
    first = writer.manifest.positions[writer.manifest.vertex_types.index(vertex_type)].start
    return times_of_vertices(writer.directory, writer.manifest, first + rows)


def _labelled_rows(writer: StoreWriter, vertex_type: VertexType) -> Iterator[np.ndarray]:
    label = writer.manifest.label
    if label and LABEL not in vertex_type.features:
        return
    for start, stop in stretches(0, vertex_type.count, chunk_rows(8 * (label.width if label else 1))):
        rows = np.arange(start, stop)
        if label:
            values = writer.read_back(vertex_type.features[LABEL].values, start, stop)
            rows = rows[is_labelled(label, values)]
        yield rows
