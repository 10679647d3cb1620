"""Appends to tables without a key: leaves out the rows that the store has, and numbers the others after its last."""

import numpy as np
import pyarrow as pa

from tfcurva.notices import notice
from tfcurva.prepare.tables.listed_vertices import find_positions
from tfcurva.prepare.update.changes import Changes
from tfcurva.prepare.update.resent import resent_vertices
from tfcurva.store.graph import Graph
from tfcurva.store.keys import ABSENT


def number_keyless_rows(store: Graph, changes: Changes) -> None:
    for number, name in enumerate(store.vertex_types):
        if name in changes.schema and not changes.schema[name].key:
            _number_rows(store, changes, number)


def _number_rows(store: Graph, changes: Changes, number: int) -> None:
    entry = store.manifest.vertex_types[number]
    if not (tables := changes.of_type(changes.nodes, entry.name)):
        return
    files, parents = [table.file for table in tables], dict[int, np.ndarray]()
    for one in (one for one in changes.references if one.file in files):
        keys = changes.column([one.file], one.staged)
        positions = find_positions(store, [one.parent], keys.fill_null("").to_numpy(zero_copy_only=False))
        positions[(positions == ABSENT) & np.asarray(keys.is_valid())] = store.num_vertices  # No old row has it.
        (relation,) = store.schema.relation_numbers(one.relation)
        parents[relation] = np.r_[parents.get(relation, positions[:0]), positions]
    times = changes.times(tables, entry.name) if all(table.time for table in tables) else None
    inputs, sizes = changes.fitted(store.schema.vertex_types[number], entry, tables), [one.count() for one in files]
    is_resent = resent_vertices(store, number, times, parents, inputs, sum(sizes))
    numbers = store.key_maps[number].keys.at(np.array([entry.count - 1])) + np.cumsum(~is_resent)
    for file, rows in zip(files, np.split(np.arange(len(numbers)), np.cumsum(sizes)[:-1]), strict=True):
        new = pa.table(
            {"row": changes.column([file], "rowid"), "number": pa.array(numbers[rows], mask=is_resent[rows])}
        )
        changes.database.connection.register("numbers", new)
        changes.database.run(f"UPDATE {file.table} SET key = number FROM numbers WHERE row = {file.table}.rowid")
        changes.database.run(f"DELETE FROM {file.table} WHERE key IS NULL")
    if is_resent.any():
        notice(f"{entry.name} has {is_resent.sum():,} of the rows already, so they are not added again.")
