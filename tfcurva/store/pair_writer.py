"""Gathers the edges that are to be predicted into the scratch columns of a table of pairs."""

from collections.abc import Mapping

import numpy as np

from tfcurva.store.graph import Graph
from tfcurva.store.manifest import Feature, Pairs
from tfcurva.store.views import ScratchColumn, ScratchFiles

_ENDS, _RELATIONS = ("ends",), ("relations",)  # Unlike any name of a field.
_ROWS_AT_ONCE = 1 << 16


class PairWriter:
    """Takes each split's pairs in any interleaving. In the table, one split follows another."""

    def __init__(self, graph: Graph, files: ScratchFiles, has_several_relations: bool) -> None:
        self._files, self._has_several = files, has_several_relations
        self._scratch = graph.scratch
        self._position_dtype = np.uint32 if graph.num_vertices <= 1 << 32 else np.uint64
        self._columns: dict[str, dict[object, ScratchColumn]] = {}

    def add(
        self, split: str, relation: int, sources: np.ndarray, targets: np.ndarray, fields: Mapping[str, np.ndarray]
    ) -> None:
        """`relation` is a place among those of the pairs. The ends are positions."""
        ends = np.empty((len(sources), 2), self._position_dtype)
        ends[:, 0], ends[:, 1] = sources, targets
        arrays: dict[object, np.ndarray] = {_ENDS: ends, **fields}  # type: ignore[dict-item]
        if self._has_several:
            arrays[_RELATIONS] = np.full((len(sources), 1), relation, np.uint8)
        columns = self._columns.setdefault(split, {})
        for name, rows in arrays.items():
            if name not in columns:
                columns[name] = ScratchColumn(self._scratch, rows.dtype.name, rows.shape[1])
            columns[name].append(rows)

    def count(self, split: str) -> int:
        return self._columns[split][_ENDS].rows if split in self._columns else 0

    def finish(self, relations: list[int], hidden_in: list[list[int]]) -> Pairs:
        """The first split's columns become the table's, so the largest should come first."""
        (first_name, table), *others = self._columns.items()
        splits = {first_name: [0, table[_ENDS].rows]}
        for split, columns in others:
            splits[split] = [table[_ENDS].rows, columns[_ENDS].rows]
            for name, column in columns.items():
                for start in range(0, column.rows, _ROWS_AT_ONCE):
                    table[name].append(column.read(start, min(start + _ROWS_AT_ONCE, column.rows)))
        paths = {name: self._files.add(column) for name, column in table.items()}
        fields = {name: Feature(path) for name, path in paths.items() if isinstance(name, str)}
        filled = {name: bounds for name, bounds in splits.items() if bounds[1]}
        return Pairs(relations, hidden_in, paths[_ENDS], paths.get(_RELATIONS), filled, fields)
