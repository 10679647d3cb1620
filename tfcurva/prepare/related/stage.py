"""Stages the tables of a folder as their schema says, for the same joins as any other tables."""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.database import Database, open_database
from tfcurva.prepare.doubts import DoubtsError
from tfcurva.prepare.edge_order import Direction
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile, open_shards
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.related.drafts import draft_settling
from tfcurva.prepare.related.finding_schema import complete_schema
from tfcurva.prepare.related.folder import key_text, list_tables
from tfcurva.prepare.related.schema import TableSchema, read_schema_file, schema_text
from tfcurva.prepare.tables.edge_tables import EdgeTable
from tfcurva.prepare.tables.references import Reference
from tfcurva.prepare.tables.stage import write_staged
from tfcurva.prepare.tables.vertex_tables import VertexTable
from tfcurva.store.manifest import EdgeType, VertexType
from tfcurva.store.schema import short_name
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
            own = given.get(name, TableSchema()).options(name, options)
            with database.doubts.noting():
                self._files[name] = open_shards(database, paths[name], f"table{number}", own, least_columns=1)
                for file in self._files[name]:
                    file.name_in_schema = name
        database.doubts.refuse()
        self.schema = complete_schema(database, self._files, given) | skipped
        self._check_parents()

    def describe(self) -> dict[str, dict[str, Any]]:
        return {name: table.to_config() for name, table in self.schema.items()}

    def write(self, writer: StoreWriter, direction: Direction) -> None:
        writer.manifest.history[-1]["schema"] = self.describe()
        nodes: list[VertexTable] = []
        edges: list[EdgeTable] = []
        references: list[Reference] = []
        used = {name: table for name, table in self.schema.items() if not table.skip}
        staged = []
        for name, table in used.items():
            with self._database.doubts.noting():
                rows_before = 0
                for file in self._files[name]:
                    _check_columns(file, table)
                    if table.edges:
                        edges.append(self._stage_edges(name, file))
                    else:
                        nodes.append(stage_vertices(self._database, name, table, file, rows_before, references))
                        rows_before = 0 if table.key else file.measure("max(key::BIGINT)") or rows_before
                staged.append(name)
        if len(staged) < len(used):
            self._database.doubts.refuse()
        if not edges and not references:
            raise InputError(
                "No table refers to another, so the graph would have no edges. Draft a schema with --write_schema, and "
                "give each table's `references` there."
            )
        parents = {parent for table in used.values() for parent in table.references.values()}
        if alone := [name for name, table in used.items() if not table.references and name not in parents]:
            notice(
                f"No reference joins these tables to another: {', '.join(alone)}. A schema can give their `references`."
            )
        write_staged(writer, self._database, nodes, edges, self._options, direction, references=references)
        for owner in writer.manifest.owners:
            self._record_own_flags(owner, owner.name if owner.name in used else short_name(owner.name))

    def _record_own_flags(self, owner: VertexType | EdgeType, name: str) -> None:
        """What the schema says of how a table is written holds for each of its columns, wherever it is read again."""
        flags = self._files[name][0].options.codec_flags if name in self._files else {}
        own = {flag: value for flag, value in flags.items() if value != self._options.codec_flags.get(flag)}
        for column in owner.columns if own else ():
            owner.codecs[column.name.lower()] = own | owner.codecs.get(column.name.lower(), {})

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
        edges = EdgeTable(self._database, f"{source_type}:{name}:{target_type}", file, ())
        edges.time_from = [
            end for end, column in zip(edges.ends, table.references, strict=True) if column in table.time_from
        ]
        return edges


def write_related(
    writer: StoreWriter,
    database: Database,
    folder: Path,
    schema_file: Path | None,
    options: ImportOptions,
    direction: Direction,
    out: Path,
) -> None:
    """A refusal comes with a schema file beside `out`, if that can settle any of its doubts."""
    tables = None
    try:
        with database.doubts.gathered():
            tables = RelatedTables(database, folder, schema_file, options)
            tables.write(writer, direction)
    except DoubtsError as error:
        if tables is None or not any(doubt.entries for doubt in error.doubts):
            raise
        raise InputError(f"{error}\n{draft_settling(tables.schema, error.doubts, out)}") from None


def _check_columns(file: TableFile, table: TableSchema) -> None:
    for name in [*table.time, *table.roles, *table.fixed, *table.known_at]:
        if name not in table.references and not file.has_column(name):
            file.column_named(name)


def stage_vertices(
    database: Database, name: str, table: TableSchema, file: TableFile, rows_before: int, references: list[Reference]
) -> VertexTable:
    """Stages one shard of a table as vertices, and appends its foreign keys to `references`."""
    staged = {}
    if table.key:
        key = _as_one_column(file, [file.column_named(column) for column in table.key], table)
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
    out.write_text(schema_text(tables.schema), encoding="utf-8")
    return {"schema": tables.describe()}


def _columns_of(file: TableFile, listed: str) -> list[TableColumn]:
    is_one = any(column.name == listed for column in file.columns)
    return [file.column_named(name.strip()) for name in ([listed] if is_one else listed.split(","))]


def _as_one_column(file: TableFile, columns: list[TableColumn], table: TableSchema) -> TableColumn:
    if len(columns) == 1 and columns[0].name not in table.time:
        return columns[0]
    _claim_parts(file, columns, table)
    return file.add_column(f"({', '.join(column.name for column in columns)})", key_text(file, columns))


def _claim_parts(file: TableFile, columns: list[TableColumn], table: TableSchema) -> None:
    for column in columns:
        if column in file.unclaimed and column.name not in table.time:
            file.take(column, "key")
