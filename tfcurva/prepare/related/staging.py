"""Stages one shard of a related table as its schema says, for an import or an update."""

import dataclasses

from tfcurva.columns.sql import is_among
from tfcurva.notices import notice
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats import names
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.related.folder import columns_of, key_text
from tfcurva.prepare.related.schema import TableSchema
from tfcurva.prepare.tables.edge_tables import EdgeTable
from tfcurva.prepare.tables.references import Reference
from tfcurva.prepare.tables.vertex_tables import VertexTable
from tfcurva.store.manifest import MAX_TYPES

_ROW_NUMBER = "#row"


def stage_vertices(
    database: Database, name: str, table: TableSchema, file: TableFile, rows_before: int, references: list[Reference]
) -> VertexTable:
    """Appends the table's foreign keys to `references`."""
    staged: dict[str, str] = {}
    if table.key:
        key = _as_one_column(file, [file.column_named(column) for column in table.key], table)
    else:
        key = file.add_column(_ROW_NUMBER, f"({rows_before} + row_number() OVER ())::VARCHAR")
    for listed in table.references:
        columns, parents = columns_of(file, listed), table.parents(listed)
        _claim_parts(file, [column for column in columns if column != key], table)
        conditions = _conditions(file, table, listed) if listed in table.told_by else {}
        column, is_shared = dataclasses.replace(columns[0], name=listed), len(parents) > 1 and not conditions
        for parent in parents:
            field, text = f"reference{len(staged)}", key_text(file, columns)
            staged[field] = f"CASE WHEN {conditions[parent]} THEN {text} END" if conditions else text
            references.append(Reference(file, field, column, name, parent, listed in table.time_from, is_shared))
    time = ",".join(table.time) or None
    file.options = dataclasses.replace(file.options, id_column=key.name, vertex_time_column=time)
    return VertexTable(database, name, file, staged)


def stage_edges(database: Database, name: str, table: TableSchema, file: TableFile) -> EdgeTable:
    (source, source_type), (target, target_type) = table.references.items()
    source, target = (_as_one_column(file, columns_of(file, end), table).name for end in (source, target))
    time = ",".join(table.time) or None
    file.options = dataclasses.replace(file.options, src_column=source, dst_column=target, time_column=time)
    edges = EdgeTable(database, f"{source_type}:{name}:{target_type}", file, ())
    edges.time_from = [
        end for end, column in zip(edges.ends, table.references, strict=True) if column in table.time_from
    ]
    return edges


def _conditions(file: TableFile, table: TableSchema, listed: str) -> dict[str, str]:
    """For each parent of a reference, which rows refer to it."""
    teller, entries = file.column_named(table.told_by[listed]), table.references[listed]
    given = dict(entry.rsplit("=", 1) for entry in entries if "=" in entry)
    kinds: dict[str, list[str]] = {parent: [] for parent in table.parents(listed)}
    for kind in file.values_in(teller, f"NOT {teller.codec.is_missing('value')}", MAX_TYPES):
        if parent := given.get(kind) or next((one for one in kinds if names.is_kind_of(kind, one)), None):
            kinds[parent].append(kind)
        else:
            notice(
                f"{file.path}: rows whose {teller.name!r} is {kind!r} get no edge. If that stands for a table, list "
                f'it in a schema\'s reference {listed!r} as "{kind}=TABLE".'
            )
    return {parent: is_among(teller.text, own) for parent, own in kinds.items()}


def _as_one_column(file: TableFile, columns: list[TableColumn], table: TableSchema) -> TableColumn:
    if len(columns) == 1 and columns[0].name not in table.time:
        return columns[0]
    _claim_parts(file, columns, table)
    return file.add_column(f"({', '.join(column.name for column in columns)})", key_text(file, columns))


def _claim_parts(file: TableFile, columns: list[TableColumn], table: TableSchema) -> None:
    for column in columns:
        if column in file.unclaimed and column.name not in table.time:
            file.take(column, "key")
