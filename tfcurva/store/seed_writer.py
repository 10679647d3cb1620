"""Gathers what is to be predicted into the scratch columns of a table of seeds."""

from collections.abc import Mapping, Sequence

import numpy as np

from tfcurva.store.columns import stretches
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import Feature, SeedTable
from tfcurva.store.views import ScratchColumn, ScratchFiles, append_by_name

_ENDS, _TIMES = "#ends", "#times"
_ROWS_AT_ONCE = 1 << 16


class SeedWriter:
    """Takes each split's rows in any interleaving. In the table, one split follows another."""

    def __init__(self, graph: Graph, files: ScratchFiles) -> None:
        self._files, self._scratch = files, graph.scratch
        self._position_dtype = np.uint32 if graph.num_vertices <= 1 << 32 else np.uint64
        self._columns: dict[str, dict[str, ScratchColumn]] = {}

    def add(
        self, split: str, ends: Sequence[np.ndarray], times: np.ndarray | None, fields: Mapping[str, np.ndarray]
    ) -> None:
        """`ends` are the positions of the rows' vertices, or of their sources and their targets."""
        arrays = {_ENDS: np.stack(ends, axis=1).astype(self._position_dtype), **fields}
        if times is not None:
            arrays[_TIMES] = times[:, None]
        append_by_name(self._columns.setdefault(split, {}), arrays, self._scratch)

    def count(self, split: str) -> int:
        return self._columns[split][_ENDS].rows if split in self._columns else 0

    def finish(self) -> SeedTable:
        """The first split's columns become the table's, so the largest should come first."""
        (first_name, table), *others = self._columns.items()
        splits = {first_name: [0, table[_ENDS].rows]}
        for split, columns in others:
            splits[split] = [table[_ENDS].rows, columns[_ENDS].rows]
            for name, column in columns.items():
                for start, stop in stretches(0, column.rows, _ROWS_AT_ONCE):
                    table[name].append(column.read(start, stop))
        paths = {name: self._files.add(column) for name, column in table.items()}
        ends, times = paths.pop(_ENDS), paths.pop(_TIMES, None)
        filled = {name: bounds for name, bounds in splits.items() if bounds[1]}
        return SeedTable(ends, filled, {name: Feature(path) for name, path in paths.items()}, times)
