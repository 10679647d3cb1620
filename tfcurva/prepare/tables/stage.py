"""Joins staged vertex and edge tables, and streams the result into the writer."""

from collections.abc import Sequence
from typing import Any

from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, literal, to_matrix
from tfcurva.prepare.edge_order import Direction, EdgeRelation, write_edges
from tfcurva.prepare.file_arguments import Files, shards
from tfcurva.prepare.index_lists import multi_hot
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.tables.edge_tables import EdgeTable
from tfcurva.prepare.tables.fields import order_types
from tfcurva.prepare.tables.labels import write_table_labels
from tfcurva.prepare.tables.table_file import TableFile
from tfcurva.prepare.tables.vertex_numbering import number_vertices
from tfcurva.prepare.tables.vertex_rows import distinct, in_order
from tfcurva.prepare.tables.vertex_tables import VertexTable
from tfcurva.store.manifest import DEFAULT_FEATURE, VertexType
from tfcurva.store.writer import StoreWriter

_MAX_SPLITS = 64


def write_tables(
    writer: StoreWriter,
    database: Database,
    edge_files: Files,
    node_files: Files,
    options: ImportOptions,
    direction: Direction,
) -> None:
    nodes = [VertexTable(database, *shard, f"nodes{i}", options) for i, shard in enumerate(shards(node_files))]
    edges = [EdgeTable(database, *shard, f"edges{i}", options) for i, shard in enumerate(shards(edge_files))]
    _check_options_were_used(options, nodes, edges)
    types = number_vertices(writer, database, nodes, edges, options)
    for table in edges if nodes or len(types) > 1 else ():
        _check_ends(table)
    listed = [(entry, tables) for entry in types if (tables := [t for t in nodes if entry.name in t.types])]
    for vertex_type, tables in listed:
        _write_vertex_data(writer, database, vertex_type, tables)
    labelled = [(entry, tables) for entry, tables in listed if any(table.has_label for table in tables)]
    write_table_labels(writer, database, labelled, options.task)
    for name in order_types([name for table in edges for name in table.types], "edge"):
        joined = _join_edges(database, name, [table for table in edges if name in table.types and not table.is_empty])
        write_edges(writer, database, name, joined, direction)
        database.run("DROP TABLE edges")


def _check_options_were_used(options: ImportOptions, nodes: list[VertexTable], edges: list[EdgeTable]) -> None:
    for option in ("label_column", "vertex_type_column", "vertex_weight_column", "weight_column"):
        name, tables = getattr(options, option), edges if option == "weight_column" else nodes
        if name and not any(option in table.options_used for table in tables):
            raise InputError(
                f"No column {name!r} for --{option} in {tables[0].file.path if tables else 'any --nodes table'}."
            )
    for name in (*options.features, *options.category_columns):
        if not any(name.lower() in map(str.lower, table.widths) for table in nodes):
            raise InputError(f"No --nodes table has the columns of feature {name!r}.")


def _check_alike(files: Sequence[TableFile], features: Sequence[Any], name: str) -> None:
    for file, other in zip(files, features, strict=True):
        if other != features[0]:
            raise InputError(
                f"{files[0].path} and {file.path} both hold type {name!r}, so they need the same feature columns, "
                "in one order. --feature names them."
            )


def _write_vertex_data(
    writer: StoreWriter, database: Database, vertex_type: VertexType, tables: list[VertexTable]
) -> None:
    files = [table.file for table in tables]
    _check_alike(files, [(table.widths, table.feature_columns) for table in tables], vertex_type.name)
    writer.manifest.history[-1].setdefault("columns", {})[vertex_type.name] = tables[0].feature_columns
    for name, staged in tables[0].staged_features.items():
        width, are_indices = tables[0].widths[name], name in tables[0].index_lists
        if are_indices:
            width += int(
                max(database.value(f"SELECT greatest(max(list_max({staged})), 0) FROM {f.table}") for f in files)
            )
        lists = (batch.column(0) for batch in database.batches(in_order(vertex_type, tables, staged), 8 * width))
        writer.add_vertex_feature(
            vertex_type, name, (multi_hot(one, width) if are_indices else to_matrix(one) for one in lists)
        )
    if any(table.has_weight for table in tables):
        writer.add_vertex_weights(vertex_type, database.values(in_order(vertex_type, tables, "weight")))
    for split in distinct(database, tables, "split", "split", _MAX_SPLITS, f"type = {literal(vertex_type.name)}"):
        ids = database.values(in_order(vertex_type, tables, "id", f"split = {literal(split)}"))
        writer.add_split(vertex_type, split, ids)


def _vertices_at(table: EdgeTable, end: str) -> str:
    return f"(FROM vertices WHERE type = {literal(table.end_types[end])})" if table.end_types else "vertices"


def _check_ends(table: EdgeTable) -> None:
    for end in table.ends:
        dangles = f"NOT EXISTS (FROM {_vertices_at(table, end)} WHERE key = {end})"
        if table.file.options.on_dangling == "drop":
            table.file.drop(dangles, "edges to unlisted vertices")
        else:
            way_out = "Add it there, pass --on_dangling=drop or add, or check --id_column and --header."
            table.file.refuse(dangles, end, f"vertex {{}} is not in the --nodes table. {way_out}")


def _join_edges(database: Database, name: str, tables: list[EdgeTable]) -> EdgeRelation:
    if not tables:
        database.run("CREATE TABLE edges (source BIGINT, target BIGINT)")
        return EdgeRelation("edges")
    _check_alike([table.file for table in tables], [(t.feature_width, t.feature_columns) for t in tables], name)
    width = tables[0].feature_width
    edges = EdgeRelation("edges", any(t.has_weight for t in tables), {DEFAULT_FEATURE: width} if width else {})
    joined = " UNION ALL ".join(
        f"""SELECT {", ".join(["head.position AS source", "tail.position AS target", *edges.payload])}
            FROM {table.file.table} AS edge
            JOIN {_vertices_at(table, "source_key")} AS head ON head.key = source_key
            JOIN {_vertices_at(table, "target_key")} AS tail ON tail.key = target_key
            WHERE edge.type = {literal(name)}"""
        for table in tables
    )
    database.run(f"CREATE TABLE edges AS {joined}", f"joining {name} edges")
    return edges
