"""Gives vertices their times: from a column of their own, or else from the rows that they refer to."""

import graphlib
from collections.abc import Sequence

from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.prepare.database import Database
from tfcurva.prepare.tables.references import Reference, edges_of
from tfcurva.prepare.tables.time_column import coarsest
from tfcurva.prepare.tables.vertex_tables import VertexTable
from tfcurva.store.manifest import NO_TIME
from tfcurva.store.writer import StoreWriter


def write_vertex_times(
    writer: StoreWriter, database: Database, nodes: Sequence[VertexTable], references: Sequence[Reference]
) -> None:
    """Leaves them in the table `times (position, moment)` too."""
    database.run("CREATE TABLE times (position BIGINT, moment BIGINT)")
    entries = {entry.name: entry for entry in writer.manifest.vertex_types}
    passing = [reference for reference in references if reference.passes_time]
    for table in filter(lambda table: table.time, nodes):
        database.run(f"""
            INSERT INTO times SELECT position, {table.time.sql} AS moment
            FROM {table.file.table} JOIN vertices USING (type, key) WHERE moment IS NOT NULL""")
        for name in table.types:
            entries[name].period = coarsest([entries[name].period, table.time.period(database)])
    for name in _parents_first(passing):
        own = [reference for reference in passing if reference.child == name]
        if edges := " UNION ALL ".join(edges_of([reference]) for reference in own):
            entries[name].period = coarsest(entries[one].period for one in (name, *(one.parent for one in own)))
            database.run(f"""
                INSERT INTO times SELECT source, max(moment) FROM ({edges}) JOIN times ON position = target
                WHERE source NOT IN (SELECT position FROM times) GROUP BY source""")
    for entry in entries.values() if any(table.time for table in nodes) else ():
        rows = f"FROM vertices LEFT JOIN times USING (position) WHERE type = {literal(entry.name)}"
        if database.value(f"SELECT count(moment) {rows}"):
            times = database.values(f"SELECT coalesce(moment, ({NO_TIME})::BIGINT) {rows} ORDER BY position")
            writer.add_vertex_times(entry, times)


def _parents_first(references: Sequence[Reference]) -> list[str]:
    order: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for reference in references:
        order.add(reference.child, reference.parent)
    try:
        return list(order.static_order())
    except graphlib.CycleError as error:
        circle = ", ".join(error.args[1])
        raise InputError(f"These tables take their times from each other: {circle}. Remove one `time_from`.") from None
