"""Splits that come in files of their own, or that are drawn."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from absl import logging

from tfcurva.errors import InputError
from tfcurva.prepare.arrays.files import load_archive
from tfcurva.prepare.arrays.source import is_mask
from tfcurva.prepare.database import chunk_rows
from tfcurva.prepare.formats.conventions import SPLIT_WORDS
from tfcurva.prepare.side_files import check_rows_follow_ids, parse_side_file
from tfcurva.prepare.spool import row_chunks
from tfcurva.prepare.tables.id_lists import read_keys
from tfcurva.store.columns import stretches
from tfcurva.store.keys import ABSENT, as_keys
from tfcurva.store.manifest import LABEL, SPLIT_NAMES, VertexType
from tfcurva.store.splits import Split
from tfcurva.store.statistics import is_labelled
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
    logging.warning("%s holds %d splits, and the first is taken.", path, len(members[stacked[0]]))
    return {name: members[name][0] for name in stacked}


def draw_splits(writer: StoreWriter, split: Split) -> None:
    """Splits the labelled vertices of each type by their keys, or all vertices if there are no labels."""
    if writer.manifest.split_sizes():
        raise InputError("The source has splits of its own, so leave out --split_fractions and --split_by_key.")
    writer.manifest.split = split

    def members(vertex_type: VertexType, share: int) -> Iterator[np.ndarray]:
        key_map = writer.key_map(vertex_type)
        for rows in _labelled_rows(writer, vertex_type):
            yield key_map.ids.at(rows[split.assign(key_map.keys.at(rows)) == share])

    for vertex_type in writer.manifest.vertex_types:
        if any(map(len, _labelled_rows(writer, vertex_type))):
            for share, name in enumerate(SPLIT_NAMES):
                writer.add_split(vertex_type, name, members(vertex_type, share))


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
