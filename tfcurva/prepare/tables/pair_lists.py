"""Reads a file that lists pairs of a store's vertices."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tfcurva.errors import InputError
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.tables import listed_vertices
from tfcurva.prepare.tables.edge_tables import PairTable
from tfcurva.prepare.tables.ids import restore_integers
from tfcurva.prepare.tables.key_columns import ENDS
from tfcurva.prepare.tables.time_column import TimeColumn
from tfcurva.store.graph import Graph
from tfcurva.store.keys import ABSENT
from tfcurva.store.schema import Relation


def read_pairs(
    path: Path, graph: Graph, relation: Relation, with_times: bool = False, as_of: int | None = None
) -> Iterator[np.ndarray]:
    """Chunks of rows of two positions, and then a time if asked, in the file's order.

    The ends are found as `import` finds them.
    """
    with listed_vertices.database_beside(graph) as database:
        file = listed_vertices.open_listing(database, path, graph, least_columns=2)
        if file.header == "weak" and _names_vertices(file, graph, relation):
            file = listed_vertices.open_listing(database, path, graph, least_columns=2, header=False)
        time = listed_vertices.claim_time(file, graph) if with_times else TimeColumn(file, None)
        restore_integers(database, [(file, PairTable(file, relation.name, time).ends)])
        if not file.count():
            raise InputError(f"{path} lists no pair.")
        moment = listed_vertices.seed_times(database, time, graph, as_of)
        query = f"SELECT rowid, {', '.join(ENDS)}, {moment} AS moment FROM listed ORDER BY rowid"
        for batch in database.batches(query, listed_vertices.BYTES_PER_ROW):
            columns = [
                listed_vertices.positions_in(batch, name, file, graph, types)
                for name, types in zip(ENDS, (relation.sources, relation.targets), strict=True)
            ]
            yield np.stack(columns + [batch["moment"].to_numpy()] * with_times, 1)


def _names_vertices(file: TableFile, graph: Graph, relation: Relation) -> bool:
    first = np.array([file.columns[0].name], object)
    return bool(listed_vertices.find_positions(graph, relation.sources, first)[0] != ABSENT)
