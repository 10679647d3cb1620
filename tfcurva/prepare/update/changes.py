"""Stages the tables of an update, and checks them against the store."""

import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from tfcurva.batching.inputs import stored_columns
from tfcurva.columns.sql import is_plain_integer, literal
from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.database import Database, chunk_rows
from tfcurva.prepare.formats.file_arguments import Files, as_list, shards, split_prefix
from tfcurva.prepare.formats.table_file import TableFile, open_shards
from tfcurva.prepare.related.folder import list_tables
from tfcurva.prepare.related.schema import TableSchema
from tfcurva.prepare.related.staging import stage_edges, stage_vertices
from tfcurva.prepare.tables.edge_tables import EdgeTable, PairTable
from tfcurva.prepare.tables.id_lists import stage_ids
from tfcurva.prepare.tables.ids import restore_integers
from tfcurva.prepare.tables.layout import Layout
from tfcurva.prepare.tables.references import Reference
from tfcurva.prepare.tables.time_column import TimeColumn, coarsest, settle_times
from tfcurva.prepare.tables.vertex_tables import VertexTable
from tfcurva.prepare.update.columns import FittedRows, check_names
from tfcurva.prepare.update.options import options_for
from tfcurva.prepare.update.unknown_ends import settle_unknown_ends
from tfcurva.store.graph import Graph
from tfcurva.store.keys import ABSENT
from tfcurva.store.manifest import NO_TIME, EdgeType, Findings, VertexType
from tfcurva.store.memory import format_bytes
from tfcurva.store.schema import short_name

_COPIES_HELD = 3
_BYTES_BESIDE_FIELDS = 48
_KEY_BYTES = 128  # As a Python object, with its copies.
MEMORY_SHARE = 0.6  # Of `memory`, for the changed rows. DuckDB's buffers fit into the rest.


class Changes:
    """The staged tables of one update."""

    def __init__(
        self,
        database: Database,
        store: Graph,
        options: Mapping[str, Any],
        files: Mapping[str, Files],
        folder: str | os.PathLike | None,
    ) -> None:
        self.database, self._store, self._manifest, self._options = database, store, store.manifest, options
        self.schema = {
            name: TableSchema(**table) for name, table in self._manifest.history[0].get("schema", {}).items()
        }
        self.references: list[Reference] = []
        self._of_folder = {} if folder is None else self._list(Path(folder))
        self.nodes = [self._stage_nodes(*entry) for entry in self._open(files, "nodes")]
        self.edges = [self._stage_edges(*entry) for entry in self._open(files, "edges")]
        self.removed_edges = [self._stage_removed_edges(*entry) for entry in self._open(files, "remove_edges")]
        self.removed_nodes = list(self._stage_removed_nodes(files["remove_nodes"]))
        with_ends: list[Any] = [*self.edges, *self.removed_edges, *self.references]
        ids = [(table.file, {"key": table.key}) for table in self.nodes]
        restore_integers(database, [*ids, *((table.file, table.ends) for table in with_ends)])
        timed: list[Any] = [*self.nodes, *self.edges, *self.removed_edges]
        settle_times(database, [table.time for table in timed])
        for tables, owners in ((self.nodes, self._manifest.vertex_types), (self.edges, self._manifest.edge_types)):
            names = [owner.name for owner in owners]
            for table in tables:
                complaint = (
                    f"the store has no type {{}}, but only: {', '.join(names)}. Import everything again to add one."
                )
                table.file.refuse(f"type NOT IN ({', '.join(map(literal, names))})", "type", complaint)
        settle_unknown_ends(database, store, self.nodes, [*self.edges, *self.references], self._stage_blank)
        self._layouts: dict[int, Layout] = {}
        self._check_memory()

    def of_type(self, tables: Sequence[Any], name: str) -> list[Any]:
        return [table for table in tables if name in table.types and table.file.count(f"type = {literal(name)}")]

    def column(self, files: Sequence[TableFile], sql: str, type_name: str | None = None) -> pa.Array:
        """The values of an expression for these tables' rows of one type, in order."""
        condition = "true" if type_name is None else f"type = {literal(type_name)}"
        queries = (f"SELECT {sql} FROM {file.table} WHERE {condition} ORDER BY rowid" for file in files)
        return pa.chunked_array(
            [self.database.connection.sql(query).to_arrow_table()[0].combine_chunks() for query in queries]
        ).combine_chunks()

    def keys(self, files: Sequence[TableFile], staged: str, types: Sequence[int], type_name: str | None) -> np.ndarray:
        """The non-empty keys in a staged column: integers, unless one of these vertex types has text for keys."""
        are_texts = self._check_keys(files, staged, types, type_name)
        if not files:
            return np.empty(0, object if are_texts else np.int64)
        keys = self.column(files, staged if are_texts else f"{staged}::BIGINT", type_name)
        return keys.drop_null().to_numpy(zero_copy_only=False)

    def distinct_keys(
        self, file: TableFile, staged: str, types: Sequence[int]
    ) -> Iterator[tuple[pa.Array, np.ndarray]]:
        """Streams each key once, in the order of the rows: as it is staged, and as `keys` gives it."""
        are_texts = self._check_keys([file], staged, types, None)
        query = f"SELECT {staged} FROM staged.{file.table} GROUP BY {staged} ORDER BY min(rowid)"
        with self.database.connection.cursor() as cursor:  # The caller needs the connection to name a wrong key's row.
            for batch in cursor.sql(query).to_arrow_reader(chunk_rows(_KEY_BYTES)):
                texts = batch.column(0)
                yield texts, (texts if are_texts else texts.cast(pa.int64())).to_numpy(zero_copy_only=False)

    def times(self, tables: Sequence[Any], type_name: str) -> np.ndarray:
        sqls = [f"coalesce({table.time.sql}, ({NO_TIME})::BIGINT)" for table in tables]
        return np.concatenate(
            [self.column([table.file], sql, type_name).to_numpy() for table, sql in zip(tables, sqls, strict=True)]
        )

    def findings_of(self, owner: VertexType | EdgeType) -> Findings:
        """New rows may settle what the import could not, such as whether days come first."""
        tables: Sequence[Any] = self.nodes if isinstance(owner, VertexType) else self.edges
        return {name: found for one in tables if owner.name in one.types for name, found in one.file.findings.items()}

    def period_of(self, owner: VertexType | EdgeType) -> str | None:
        """What the times of its new rows stand for. A reverse has those of its relation."""
        tables: Sequence[Any] = self.nodes if isinstance(owner, VertexType) else self.edges
        own = {owner.name, getattr(owner, "reverse", None)}
        return coarsest(table.time.period(self.database) for table in tables if own.intersection(table.types))

    def is_removed(self, number: int) -> np.ndarray:
        """For each old vertex of a type."""
        entry = self._manifest.vertex_types[number]
        is_removed = np.zeros(entry.count, bool)
        for file in (file for type_name, file in self.removed_nodes if type_name == entry.name):
            for _, keys in self.distinct_keys(file, "key", [number]):
                rows = self._store.key_maps[number].keys.find(keys)
                for key in keys[rows == ABSENT][:1]:
                    refuse_value([file], "key", key, f"the store has no {entry.name} with the id {{}}. Delete the row.")
                is_removed[rows] = True
        return is_removed

    def fitted(self, owner: Any, described: VertexType | EdgeType, tables: Sequence[Any]) -> FittedRows:
        """The values of the input columns. `owner` is the schema's entry, and `described` the manifest's."""
        layout, count = self._layouts[id(described)], _count(tables, owner.name)
        fields = {}
        for name, field in layout.fields.items():
            queries = (f"SELECT {field.sql} FROM {source}" for source in layout.sources)
            batches = (batch for query in queries for batch in self.database.batches(query, field.row_bytes))
            fields[name] = np.concatenate([field.to_rows(batch.column(0)) for batch in batches])
        stored = stored_columns(self._store, owner)
        for table in tables:
            check_names(table.file, described.columns, stored, layout.columns)
        widths = {name: field.width for name, field in owner.fields.items()}
        columns = (described.columns, stored, widths, layout.columns)
        return FittedRows(tables[0].file.where(-1), *columns, fields, count)

    def _check_keys(self, files: Sequence[TableFile], staged: str, types: Sequence[int], type_name: str | None) -> bool:
        """Returns whether the keys are texts."""
        are_texts = any(self._manifest.vertex_types[number].key_offsets for number in types)
        is_here = "true" if type_name is None else f"type = {literal(type_name)}"
        for file in files if not are_texts else ():
            complaint = "the store's ids are integers, but this one is {}. Mend it, or import everything again."
            file.refuse(f"{is_here} AND {staged} IS NOT NULL AND NOT {is_plain_integer(staged)}", staged, complaint)
        return are_texts

    def _check_memory(self) -> None:
        """The new and changed rows of all types are held together. Removals are not held."""
        count = needed = 0
        for owner in self._manifest.owners:
            if tables := self.of_type(self.nodes if isinstance(owner, VertexType) else self.edges, owner.name):
                layout = self._layouts[id(owner)] = Layout(self.database, owner.name, [one.inputs for one in tables])
                # A list of indices may end early, but its rows are as wide as the store's.
                widths = {name: field.width for name, field in layout.fields.items()}
                for name, feature in owner.stored.items():
                    widths[name] = max(widths.get(name, 0), self._manifest.files[feature.values].width)
                count += (rows := _count(tables, owner.name))
                needed += _COPIES_HELD * rows * (_BYTES_BESIDE_FIELDS + 4 * sum(widths.values()))
        if needed > self.database.memory:
            raise InputError(
                f"The {count:,} new and changed rows need --memory of {format_bytes(1.01 * needed / MEMORY_SHARE)} or "
                "more. Give that, make several smaller updates, or import everything again."
            )

    def _open(self, files: Mapping[str, Files], kind: str) -> Iterator[tuple[str | None, TableFile]]:
        """Each file with the full name of its type, unless a column is to tell that."""
        of_vertices, schema = kind == "nodes", self._store.schema
        for number, (prefix, pattern) in enumerate(
            [*map(split_prefix, as_list(files[kind])), *self._of_folder.get(kind, ())]
        ):
            owners: list[Any] = self._manifest.vertex_types if of_vertices else self._given_relations()
            if prefix and of_vertices:
                owners = [owners[schema.vertex_type_numbers(prefix)[0]]]
            elif prefix:
                owners = [self._manifest.edge_types[schema.relation_numbers(prefix)[0]]]
            options = options_for(self._manifest, owners, self._options)
            name = owners[0].name if len(owners) == 1 else None
            has_type_column = options.vertex_type_column if of_vertices else options.edge_type_column
            if name is None and not has_type_column:
                names = ", ".join(owner.name for owner in owners)
                raise InputError(f"Say whose rows {pattern} has, as in --{kind}=TYPE=FILE. The store has: {names}.")
            table = name if of_vertices or name is None else short_name(name)
            if self.schema:
                options = self.schema.get(str(table), TableSchema()).options(str(table), options)
                options = dataclasses.replace(options, on_dangling=self._options["on_dangling"] or options.on_dangling)
            for file in open_shards(self.database, pattern, f"{kind}{number}", options, 1 if of_vertices else 2):
                file.name_in_schema = str(table) if self.schema else None
                yield name, file

    def _given_relations(self) -> list[EdgeType]:
        """The relations without the reverses that import made, each of which comes after its own relation."""
        relations = self._manifest.edge_types
        return [
            one for place, one in enumerate(relations) if one.reverse not in [other.name for other in relations[:place]]
        ]

    def _one(self, name: str | None, file: TableFile, kind: str) -> str:
        if name is None:
            raise InputError(f"Say of which type the {kind} in {file.path} are, as in --remove_{kind}=TYPE=FILE.")
        return name

    def _stage_nodes(self, name: str | None, file: TableFile) -> VertexTable:
        if name not in self.schema:
            return VertexTable(self.database, name, file)
        return stage_vertices(self.database, str(name), self.schema[str(name)], file, 0, self.references)

    def _stage_edges(self, name: str | None, file: TableFile) -> EdgeTable:
        table = self.schema.get(str(file.name_in_schema))
        if table is None or not table.edges:
            return EdgeTable(self.database, name, file, ())
        return stage_edges(self.database, str(file.name_in_schema), table, file)

    def _stage_blank(self, entry: VertexType) -> VertexTable:
        """A table of that type with no rows."""
        path = self.database.scratch / f"blank{len(self.nodes)}.parquet"
        columns = pa.schema([(column.name, pa.string()) for column in entry.columns if column.role != "label"])
        with path.open("wb") as stream:
            pyarrow.parquet.write_table(columns.empty_table(), stream)
        options = options_for(self._manifest, [entry], {"id_column": None} if not entry.columns else {})
        return VertexTable(self.database, entry.name, TableFile(self.database, path, path.stem, options, 1))

    def _list(self, folder: Path) -> dict[str, list[tuple[str, Path]]]:
        """The files of a folder of related tables, as `nodes` and `edges`."""
        if not self.schema:
            raise InputError(f"{self._store.path} was not imported with --tables. Pass --nodes and --edges instead.")
        if not folder.is_dir():
            raise InputError(f"--tables takes a folder with a file for each table, but {folder} is none.")
        listed: dict[str, list[tuple[str, Path]]] = {"nodes": [], "edges": []}
        for name, path in list_tables(folder, list(self.schema)).items():
            if (table := self.schema.get(name)) is None:
                raise InputError(
                    f"{path} would be the table {name}, but the store has only: {', '.join(self.schema)}. Rename it, "
                    "or import everything again to add a table."
                )
            if table.skip:
                notice(f"{path} is left out, as its table was at import.")
            elif table.edges:
                listed["edges"].append((f":{name}:".join(table.references.values()), path))
            else:
                listed["nodes"].append((name, path))
        return listed

    def _stage_removed_edges(self, name: str | None, file: TableFile) -> PairTable:
        table = PairTable(file, self._one(name, file, "edges"), TimeColumn(file, file.options.time_column))
        if table.time:
            table.time.refuse_gaps("Fill it, or leave out the column to remove these edges at all times.")
        return table

    def _stage_removed_nodes(self, files: Files) -> Iterator[tuple[str, TableFile]]:
        types = self._manifest.vertex_types
        for number, argument in enumerate(as_list(files)):
            prefix, pattern = split_prefix(argument)
            owner = types[self._store.schema.vertex_type_numbers(prefix or 0)[0]]
            named = options_for(self._manifest, [owner], self._options).id_column
            for shard, (path, _) in enumerate(shards(pattern)):
                file = stage_ids(self.database, path, f"removed{number}_{shard}", named)
                yield self._one(owner.name if prefix or len(types) == 1 else None, file, "nodes"), file


def _count(tables: Sequence[Any], type_name: str) -> int:
    return sum(table.file.count(f"type = {literal(type_name)}") for table in tables)


def refuse_value(files: Sequence[TableFile], staged: str, value: object, complaint: str) -> NoReturn:
    """Raises an error that names the first row with this value."""
    for file in files:
        file.refuse(f"{staged} = {literal(value)}", staged, complaint)
    raise InputError(f"{files[0].path}: {complaint.replace('{}', repr(value), 1)}")
