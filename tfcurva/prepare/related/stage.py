"""Stages the tables of a folder as their schema says, for the same joins as any other tables."""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, open_database
from tfcurva.prepare.edge_order import Direction
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile, open_shards
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.related.finding_keys import complete_schema
from tfcurva.prepare.related.folder import column_named, key_text, list_tables
from tfcurva.prepare.related.schema import TableSchema, read_schema_file, write_schema_file
from tfcurva.prepare.tables.edge_tables import EdgeTable
from tfcurva.prepare.tables.references import Reference
from tfcurva.prepare.tables.stage import write_staged
from tfcurva.prepare.tables.vertex_tables import VertexTable
from tfcurva.store.writer import StoreWriter

_ROW_NUMBER = "#row"


class RelatedTables:
    def __init__(self, database: Database, folder: Path, schema_file: Path | None, options: ImportOptions) -> None:
        self._database, self._options = database, options
        given = read_schema_file(schema_file) if schema_file else {}
        paths = list_tables(folder, list(given))
        if unknown := [name for name in given if name not in paths]:
            raise InputError(f"{schema_file} has a table [{unknown[0]}], but {folder} has only: {', '.join(paths)}.")
        skipped = {name: table for name, table in given.items() if table.skip}
        self._files: dict[str, list[TableFile]] = {}
        for number, name in enumerate(name for name in paths if name not in skipped):
            roles = {**options.roles, **given.get(name, TableSchema()).roles}
            own = dataclasses.replace(options, roles=roles, header=options.header is not False)
            self._files[name] = open_shards(database, paths[name], f"table{number}", own, least_columns=1)
            for file in self._files[name]:
                file.is_of_database = True
        self.schema = complete_schema(database, self._files, given) | skipped
        self._check_parents()

    def describe(self) -> dict[str, dict[str, Any]]:
        return {name: table.to_config() for name, table in self.schema.items()}

    def write(self, writer: StoreWriter, direction: Direction) -> None:
        writer.manifest.history[-1]["schema"] = self.describe()
        nodes: list[VertexTable] = []
        edges: list[EdgeTable] = []
        references: list[Reference] = []
        for name, table in self.schema.items():
            rows_before = 0
            for file in self._files[name] if not table.skip else ():
                for column in [*table.time, *table.roles]:
                    column_named(file, column)
                if table.edges:
                    edges.append(self._stage_edges(name, file))
                else:
                    nodes.append(stage_vertices(self._database, name, table, file, rows_before, references))
                    rows_before += file.count()
        if not edges and not references:
            raise InputError(
                "No table refers to another, so the graph would have no edges. Draft a schema with --write_schema, and "
                "give each table's `references` there."
            )
        write_staged(writer, self._database, nodes, edges, self._options, direction, references=references)

    def _check_parents(self) -> None:
        for name, table in self.schema.items():
            for columns, parent_name in table.references.items() if not table.skip else ():
                parent = self.schema.get(parent_name)
                width = len(_columns_of(self._files[name][0], columns))
                if parent and (parent.skip or len(parent.key) != width):
                    state = "is skipped" if parent.skip else f"has the key {parent.key}"
                    raise InputError(
                        f"In the schema, {columns!r} of table {name} refers to {parent_name}, which {state}. Give it "
                        "as many columns as that key has, or remove it."
                    )

    def _stage_edges(self, name: str, file: TableFile) -> EdgeTable:
        table = self.schema[name]
        (source, source_type), (target, target_type) = table.references.items()
        source, target = (_as_one_column(file, _columns_of(file, end), table).name for end in (source, target))
        time = ",".join(table.time) or None
        file.options = dataclasses.replace(file.options, src_column=source, dst_column=target, time_column=time)
        return EdgeTable(self._database, f"{source_type}:{name}:{target_type}", file, ())


def stage_vertices(
    database: Database, name: str, table: TableSchema, file: TableFile, rows_before: int, references: list[Reference]
) -> VertexTable:
    """Stages one shard of a table as vertices, and appends its foreign keys to `references`."""
    staged = {}
    if table.key:
        key = _as_one_column(file, [column_named(file, column) for column in table.key], table)
    else:
        key = file.add_column(_ROW_NUMBER, f"({rows_before} + row_number() OVER ())::VARCHAR")
    for place, (listed, parent) in enumerate(table.references.items()):
        columns = _columns_of(file, listed)
        _claim_parts(file, [column for column in columns if column != key], table)
        staged[f"reference{place}"] = key_text(file, columns)
        column = dataclasses.replace(columns[0], name=listed)
        references.append(Reference(file, f"reference{place}", column, name, parent, listed in table.time_from))
    time = ",".join(table.time) or None
    file.options = dataclasses.replace(file.options, id_column=key.name, vertex_time_column=time)
    return VertexTable(database, name, file, staged)


def draft_schema(
    folder: Path, schema_file: Path | None, out: Path, options: ImportOptions, memory: int, overwrite: bool
) -> dict[str, Any]:
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists already. Pass --overwrite to replace it, or --schema={out} to follow it.")
    if not out.parent.is_dir() or out.is_dir():
        raise InputError(f"--write_schema takes the name of a file in a folder that exists, but is {out}.")
    with (
        tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as scratch,
        open_database(Path(scratch), memory) as database,
    ):
        tables = RelatedTables(database, folder, schema_file, options)
    write_schema_file(out, tables.schema)
    return {"schema": tables.describe()}


def _columns_of(file: TableFile, listed: str) -> list[TableColumn]:
    is_one = any(column.name == listed for column in file.columns)
    return [column_named(file, name.strip()) for name in ([listed] if is_one else listed.split(","))]


def _as_one_column(file: TableFile, columns: list[TableColumn], table: TableSchema) -> TableColumn:
    if len(columns) == 1 and columns[0].name not in table.time:
        return columns[0]
    _claim_parts(file, columns, table)
    return file.add_column(f"({', '.join(column.name for column in columns)})", key_text(file, columns))


def _claim_parts(file: TableFile, columns: list[TableColumn], table: TableSchema) -> None:
    for column in columns:
        if column in file.unclaimed and column.name not in table.time:
            file.take(column, "key")
