"""Settles the references of an update that name neither a vertex of the store nor one of its own rows."""

from collections.abc import Callable, Sequence

import pyarrow as pa

from tfcurva.columns.sql import is_plain_integer, literal
from tfcurva.prepare.database import Database
from tfcurva.prepare.options import report_mended
from tfcurva.prepare.tables.edge_tables import EdgeTable
from tfcurva.prepare.tables.references import Reference, part_shared
from tfcurva.prepare.tables.vertex_tables import VertexTable
from tfcurva.store.graph import Graph
from tfcurva.store.keys import ABSENT
from tfcurva.store.manifest import VertexType


def settle_unknown_ends(
    database: Database,
    store: Graph,
    nodes: list[VertexTable],
    tables: Sequence[EdgeTable | Reference],
    stage_blank: Callable[[VertexType], VertexTable],
) -> None:
    """Those that it leaves are refused later. It may append to `nodes` what `stage_blank` gives for a type."""

    def known_keys(table: EdgeTable | Reference, end: str, name: str) -> str:
        """A query that holds until the next call."""
        keys = database.connection.sql(f"SELECT DISTINCT {end} FROM {table.file.table} WHERE {end} IS NOT NULL")
        texts = keys.to_arrow_table()[0].combine_chunks()
        rows = store.key_maps[store.vertex_types.index(name)].keys.find(texts.to_numpy(zero_copy_only=False))
        database.connection.register("stored_keys", pa.table({"key": texts.filter(rows != ABSENT)}))
        listed = (f"SELECT key FROM {one.file.table} WHERE type = {literal(name)}" for one in nodes)
        return " UNION ALL ".join(["SELECT key FROM stored_keys", *listed])

    references = [table for table in tables if isinstance(table, Reference)]
    part_shared(references, lambda one: known_keys(one, one.staged, one.parent))
    for table, end in [(one, end) for one in tables for end in one.ends]:
        file, only_type = table.file, store.vertex_types[0] if len(store.vertex_types) == 1 else None
        action, name = file.options.on_dangling or ("add" * file.is_of_database), table.end_types.get(end, only_type)
        entry = next((one for one in store.manifest.vertex_types if one.name == name), None)
        if action not in ("add", "drop") or entry is None or not entry.columns:
            continue
        is_unknown = f"{end} IS NOT NULL AND {end} NOT IN ({known_keys(table, end, entry.name)})"
        if action == "add" and not entry.key_offsets:  # A text among integers is left to be refused with its own row.
            is_unknown += f" AND {is_plain_integer(end)}"
        if action == "drop" and isinstance(table, Reference):
            report_mended(file.path, file.update(end, "NULL", is_unknown), f"dropped edges to rows that {name} lacks")
        elif action == "drop":
            file.drop(is_unknown, "edges to unknown vertices")
        elif file.count(is_unknown):
            if not any(name in one.types for one in nodes):
                nodes.append(stage_blank(entry))
                nodes[-1].types = [entry.name]
            home = next(one for one in nodes if name in one.types)
            new = f"SELECT DISTINCT {literal(name)} AS type, {end} AS key, 1 AS weight FROM {file.table}"
            count = database.value(f"INSERT INTO {home.file.table} BY NAME {new} WHERE {is_unknown}")
            report_mended(file.path, count, f"added rows of {name} that only column {table.ends[end].name!r} names")
