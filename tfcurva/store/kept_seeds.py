"""Views that lack some of another graph's seeds. Everything else in them is as it was."""

import copy
import dataclasses
from collections.abc import Mapping

import numpy as np

from tfcurva.store.columns import stretches
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import Manifest, Pairs, SeedTable
from tfcurva.store.variants import variant_of
from tfcurva.store.views import ScratchColumn, ScratchFiles

_ROWS_AT_ONCE = 1 << 16
Flags = Mapping[str, np.ndarray]


def without_seeds(view: Graph, is_left_out: Flags) -> Graph:
    """`is_left_out` has a flag for each seed of some splits, in their order. A split that loses all is gone."""
    manifest = copy.deepcopy(view.manifest)
    counts = {name: int(np.count_nonzero(flags)) for name, flags in is_left_out.items()}
    files = ScratchFiles(f"{manifest.graph_identity()} without {counts}")
    if manifest.seeds:
        _cut_table(view, manifest.seeds, is_left_out, files)
    else:
        _cut_splits(view, manifest, is_left_out, files)
    return variant_of(view, manifest, files)


def _cut_splits(view: Graph, manifest: Manifest, is_left_out: Flags, files: ScratchFiles) -> None:
    for name, flags in is_left_out.items():
        end = 0
        for entry in (one for one in manifest.vertex_types if name in one.splits):
            file, column = entry.splits.pop(name), ScratchColumn(view.scratch, "int64", 1)
            start, end = end, end + manifest.files[file].rows
            _copy_rows(view, file, 0, end - start, flags[start:end], column)
            if column.rows:
                entry.splits[name] = files.add(column)


def _cut_table(view: Graph, table: SeedTable, is_left_out: Flags, files: ScratchFiles) -> None:
    def cut(file: str) -> str:
        described = view.manifest.files[file]
        column = ScratchColumn(view.scratch, described.dtype, described.width)
        for name, (first, count) in table.splits.items():
            _copy_rows(view, file, first, count, is_left_out.get(name), column)
        return files.add(column)

    table.ends, table.times = cut(table.ends), table.times and cut(table.times)
    table.fields = {name: dataclasses.replace(one, values=cut(one.values)) for name, one in table.fields.items()}
    if isinstance(table, Pairs) and table.places:
        table.places = cut(table.places)
    splits, first = {}, 0
    for name, (_, count) in table.splits.items():
        if left := count - int(np.count_nonzero(is_left_out.get(name, 0))):
            splits[name], first = [first, left], first + left
    table.splits = splits


def _copy_rows(
    view: Graph, file: str, first: int, count: int, is_left_out: np.ndarray | None, column: ScratchColumn
) -> None:
    for start, stop in stretches(0, count, _ROWS_AT_ONCE):
        rows = view.read_file(file, first + start, first + stop)
        column.append(rows if is_left_out is None else rows[~is_left_out[start:stop]])
