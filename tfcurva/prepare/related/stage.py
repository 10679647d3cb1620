"""Stages the tables of a folder or a database as their schema says, for the same joins as any other tables."""

import os
import tempfile
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError, without_password
from tfcurva.notices import notice
from tfcurva.prepare.database import Database, open_database
from tfcurva.prepare.databases.copying import copy_tables
from tfcurva.prepare.doubts import DoubtsError
from tfcurva.prepare.edge_order import Direction
from tfcurva.prepare.formats.table_file import COPIES, TableFile, open_shards
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.related.declared import declared_schema
from tfcurva.prepare.related.drafts import draft_settling
from tfcurva.prepare.related.finding_schema import complete_schema
from tfcurva.prepare.related.folder import columns_of, list_tables
from tfcurva.prepare.related.schema import TableSchema, read_schema_file, schema_text
from tfcurva.prepare.related.staging import stage_edges, stage_vertices
from tfcurva.prepare.tables.edge_tables import EdgeTable
from tfcurva.prepare.tables.references import Reference
from tfcurva.prepare.tables.stage import write_staged
from tfcurva.prepare.tables.vertex_tables import VertexTable
from tfcurva.store.manifest import EdgeType, VertexType
from tfcurva.store.schema import short_name
from tfcurva.store.writer import StoreWriter


class RelatedTables:
    def __init__(self, database: Database, source: str, schema_file: Path | None, options: ImportOptions) -> None:
        self._database, self._options = database, options
        given = read_schema_file(schema_file) if schema_file else {}
        skipped = {name: table for name, table in given.items() if table.skip}
        copies = {} if os.path.isdir(source) else copy_tables(database, source, database.scratch / COPIES, skipped)
        paths = {name: path for name, (path, _) in copies.items()} or list_tables(Path(source), list(given))
        if unknown := [name for name in given if name not in paths]:
            raise InputError(
                f"{schema_file} has a table [{unknown[0]}], but {without_password(source)} has only: "
                f"{', '.join(paths)}."
            )
        self._files: dict[str, list[TableFile]] = {}
        for number, name in enumerate(name for name in paths if name not in skipped):
            own = given.get(name, TableSchema()).options(name, options)
            with database.doubts.noting():
                self._files[name] = open_shards(database, paths[name], f"table{number}", own, least_columns=1)
                for file in self._files[name]:
                    file.name_in_schema = name
                    file.path = Path(f"table {name}") if copies else file.path  # Messages name no scratch file.
        database.doubts.refuse()
        declared = declared_schema({name: one for name, (_, one) in copies.items()}, self._files) if copies else {}
        for name in declared.keys() - given.keys():
            self._files[name][0].options = declared[name].options(name, options)
        self.schema = complete_schema(database, self._files, given, declared) | skipped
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
                        edges.append(stage_edges(self._database, name, table, file))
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
        parents = {parent for table in used.values() for parent in table.all_parents}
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
            pairs = ((columns, parent) for columns in table.references for parent in table.parents(columns))
            for columns, parent_name in pairs if not table.skip else ():
                parent = self.schema.get(parent_name)
                width = len(columns_of(self._files[name][0], columns))
                if parent is None and len(table.parents(columns)) > 1:
                    raise InputError(f"In the schema, {columns!r} of table {name} refers to {parent_name}, no table.")
                if parent and (parent.skip or len(parent.key) != width):
                    state = "is skipped" if parent.skip else f"has the key {parent.key}"
                    raise InputError(
                        f"In the schema, {columns!r} of table {name} refers to {parent_name}, which {state}. Give it "
                        "as many columns as that key has, or remove it."
                    )


def write_related(
    writer: StoreWriter,
    database: Database,
    source: str,
    schema_file: Path | None,
    options: ImportOptions,
    direction: Direction,
    out: Path,
) -> None:
    """A refusal comes with a schema file beside `out`, if that can settle any of its doubts."""
    tables = None
    try:
        with database.doubts.gathered():
            tables = RelatedTables(database, source, schema_file, options)
            tables.write(writer, direction)
    except DoubtsError as error:
        if tables is None or not any(doubt.entries for doubt in error.doubts):
            raise
        raise InputError(f"{error}\n{draft_settling(tables.schema, error.doubts, out)}") from None


def _check_columns(file: TableFile, table: TableSchema) -> None:
    for name in [*table.time, *table.roles, *table.fixed, *table.known_at]:
        if name not in table.references and not file.has_column(name):
            file.column_named(name)


def draft_schema(
    source: str, schema_file: Path | None, out: Path, options: ImportOptions, memory: int, overwrite: bool
) -> dict[str, Any]:
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists already. Pass --overwrite to replace it, or --schema={out} to follow it.")
    if not out.parent.is_dir() or out.is_dir():
        raise InputError(f"--write_schema takes the name of a file in a folder that exists, but is {out}.")
    with (
        tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as scratch,
        open_database(Path(scratch), memory) as database,
    ):
        tables = RelatedTables(database, source, schema_file, options)
    out.write_text(schema_text(tables.schema), encoding="utf-8")
    return {"schema": tables.describe()}
