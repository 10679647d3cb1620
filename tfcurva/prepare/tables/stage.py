"""Joins staged vertex and edge tables, and streams the result into the writer."""

from collections.abc import Iterator

from tfcurva.errors import InputError
from tfcurva.prepare.columns.layout import Layout
from tfcurva.prepare.database import Database, literal
from tfcurva.prepare.edge_order import Direction, EdgeRelation, write_edges
from tfcurva.prepare.file_arguments import Files, as_list, shards
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.tables.edge_tables import EdgeTable
from tfcurva.prepare.tables.fields import order_types
from tfcurva.prepare.tables.labels import write_table_labels
from tfcurva.prepare.tables.table_file import TableFile
from tfcurva.prepare.tables.vertex_numbering import number_vertices
from tfcurva.prepare.tables.vertex_rows import distinct, in_order
from tfcurva.prepare.tables.vertex_tables import VertexTable
from tfcurva.store.manifest import VertexType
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
    nodes = [VertexTable(database, *shard) for shard in _open(database, node_files, "nodes", options)]
    edges = [EdgeTable(database, *shard) for shard in _open(database, edge_files, "edges", options)]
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
        _write_edge_type(writer, database, name, [table for table in edges if name in table.types], direction)


def _open(
    database: Database, files: Files, kind: str, options: ImportOptions
) -> Iterator[tuple[str | None, TableFile]]:
    """Each file with the prefix of its argument."""
    least_columns = 2 if kind == "edges" else 1
    for number, argument in enumerate(as_list(files)):
        opened = [
            (prefix, TableFile(database, path, f"{kind}{number}_{shard}", options, least_columns))
            for shard, (prefix, path) in enumerate(shards(argument))
        ]
        together = [file for _, file in opened]
        for file in together:
            file.shards = together
        yield from opened


def _check_options_were_used(options: ImportOptions, nodes: list[VertexTable], edges: list[EdgeTable]) -> None:
    for option in ("label_column", "vertex_type_column", "vertex_weight_column", "weight_column"):
        name, tables = getattr(options, option), edges if option == "weight_column" else nodes
        if name and not any(option in table.options_used for table in tables):
            raise InputError(
                f"No column {name!r} for --{option} in {tables[0].file.path if tables else 'any --nodes table'}."
            )
    for name in (*options.features, *options.category_columns):
        if not any(name.lower() == part.feature.lower() for table in nodes for part in table.inputs.parts):
            raise InputError(f"No --nodes table has the columns of feature {name!r}.")
    files = [table.file for table in nodes] + [table.file for table in edges]
    for pattern in options.given_roles:
        if not any(file.has_column(pattern) for file in files):
            flag = "--roles" if pattern in options.roles else "--ignore_columns"
            raise InputError(f"{flag} names {pattern!r}, but no table has such a column.")


def _write_vertex_data(
    writer: StoreWriter, database: Database, vertex_type: VertexType, tables: list[VertexTable]
) -> None:
    layout = Layout(database, vertex_type.name, [table.inputs for table in tables])
    vertex_type.columns = layout.columns
    writer.manifest.history[-1].setdefault("columns", {})[vertex_type.name] = tables[0].inputs.feature_columns
    for name, field in layout.fields.items():
        batches = database.batches(in_order(vertex_type, layout.sources, field.sql), field.row_bytes)
        writer.add_vertex_feature(vertex_type, name, (field.to_rows(batch.column(0)) for batch in batches))
    if any(table.has_weight for table in tables):
        writer.add_vertex_weights(vertex_type, database.values(in_order(vertex_type, layout.sources, "weight")))
    for split in distinct(database, tables, "split", "split", _MAX_SPLITS, f"type = {literal(vertex_type.name)}"):
        ids = database.values(in_order(vertex_type, layout.sources, "id", f"split = {literal(split)}"))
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


def _write_edge_type(
    writer: StoreWriter, database: Database, name: str, tables: list[EdgeTable], direction: Direction
) -> None:
    is_of_type = f"type = {literal(name)}"
    tables = [table for table in tables if database.first(f"SELECT 1 FROM {table.file.table} WHERE {is_of_type}")]
    if not tables:
        writer.add_edge_type(name, [])
        return
    layout = Layout(database, name, [table.inputs for table in tables])
    edges = EdgeRelation(
        "edges",
        weighted=any(table.has_weight for table in tables),
        feature_widths={feature: field.width for feature, field in layout.fields.items()},
        to_rows={feature: field.to_rows for feature, field in layout.fields.items()},
    )
    columns = ["head.position AS source", "tail.position AS target", *["weight"] * edges.weighted]
    columns += [f"{field.sql} AS feature{number}" for number, field in enumerate(layout.fields.values())]
    joined = " UNION ALL ".join(
        f"""SELECT {", ".join(columns)} FROM {source}
            JOIN {_vertices_at(table, "source_key")} AS head ON head.key = source_key
            JOIN {_vertices_at(table, "target_key")} AS tail ON tail.key = target_key"""
        for table, source in zip(tables, layout.sources, strict=True)
    )
    database.run(f"CREATE TABLE edges AS {joined}", f"joining {name} edges")
    write_edges(writer, database, name, edges, direction)
    writer.manifest.edge_types[-1].columns = layout.columns
    database.run("DROP TABLE edges")
