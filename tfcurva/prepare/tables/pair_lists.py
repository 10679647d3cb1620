"""Reads a file that lists pairs of a store's vertices."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tfcurva.errors import InputError
from tfcurva.prepare.database import open_database
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.tables.ids import check_present, restore_integers
from tfcurva.prepare.tables.key_columns import EdgeEnds, edge_names_of
from tfcurva.prepare.tables.table_file import TableFile
from tfcurva.store.graph import Graph, store_of
from tfcurva.store.keys import ABSENT
from tfcurva.store.schema import Relation

_DATABASE_SHARE = 4
_BYTES_PER_ROW = 256
_ENDS = ("source_key", "target_key")


def read_pairs(path: Path, graph: Graph, relation: Relation) -> Iterator[np.ndarray]:
    """Chunks of `(rows, 2)` positions, in the file's order. The ends are found as `import` finds them."""
    with (
        tempfile.TemporaryDirectory(dir=graph.scratch) as scratch,
        open_database(Path(scratch), graph.memory // _DATABASE_SHARE) as database,
    ):
        file = TableFile(database, path, "listed", ImportOptions(), least_columns=2)
        if file.header == "weak" and _names_vertices(file, graph, relation):
            file = TableFile(database, path, "listed", ImportOptions(header=False), least_columns=2)
        ends = dict(zip(_ENDS, EdgeEnds(file, edge_names_of(file)).settle(), strict=True))
        file.stage({name: column.text for name, column in ends.items()})
        for name, column in ends.items():
            check_present(file, name, column)
        restore_integers(database, [(file, ends)])
        if not file.count():
            raise InputError(f"{path} lists no pair.")
        for batch in database.batches(f"SELECT rowid, {', '.join(_ENDS)} FROM listed ORDER BY rowid", _BYTES_PER_ROW):
            positions = []
            for name, types in zip(_ENDS, (relation.sources, relation.targets), strict=True):
                keys = batch[name].to_numpy(zero_copy_only=False)
                positions.append(_positions(graph, types, keys))
                for row in np.flatnonzero(positions[-1] == ABSENT)[:1]:
                    raise InputError(
                        f"{file.where(batch['rowid'][row].as_py())}: {graph.path} has no {' or '.join(types)} with the "
                        f"id {keys[row]!r}. Delete the row, or name a --store that has it."
                    )
            yield np.stack(positions, 1)


def _names_vertices(file: TableFile, graph: Graph, relation: Relation) -> bool:
    first = np.array([file.columns[0].name], object)
    return bool(_positions(graph, relation.sources, first)[0] != ABSENT)


def _positions(graph: Graph, types: tuple[str, ...], keys: np.ndarray) -> np.ndarray:
    store, positions = store_of(graph), np.full(len(keys), ABSENT)
    for number in store.schema.vertex_type_numbers(types):
        rows = store.key_maps[number].keys.find(keys)
        if len(twice := keys[(rows != ABSENT) & (positions != ABSENT)]):
            raise InputError(
                f"Several of the types {', '.join(types)} have the id {twice[0]!r}, so it names no vertex."
            )
        positions = np.where(rows == ABSENT, positions, store.schema.vertex_types[number].first + rows)
    return positions
