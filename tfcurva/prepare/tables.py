"""Joins staged vertex and edge tables, and streams the result into the writer."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from absl import logging

from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, literal, to_matrix
from tfcurva.prepare.edge_order import Direction, EdgeRelation, write_edges
from tfcurva.prepare.edge_tables import EdgeTable
from tfcurva.prepare.labels import MAX_CLASSES, write_labels
from tfcurva.prepare.table_fields import TableOptions, order_types
from tfcurva.prepare.table_file import MISSING_WORDS, TableFile
from tfcurva.prepare.vertex_numbering import number_vertices
from tfcurva.prepare.vertex_tables import VertexTable
from tfcurva.store.manifest import DEFAULT_FEATURE, VertexType
from tfcurva.store.writer import StoreWriter

_MAX_SPLITS = 64


def write_tables(
    writer: StoreWriter,
    database: Database,
    edge_files: Sequence[object],
    node_files: Sequence[object],
    options: TableOptions,
    direction: Direction,
) -> None:
    nodes = [VertexTable(database, file, f"nodes{i}", options) for i, file in enumerate(node_files)]
    edges = [EdgeTable(database, file, f"edges{i}", options) for i, file in enumerate(edge_files)]
    _check_options_were_used(options, nodes, edges)
    types = number_vertices(writer, database, nodes, edges)
    listed = [(entry, tables) for entry in types if (tables := [t for t in nodes if entry.name in t.types])]
    for vertex_type, tables in listed:
        _write_vertex_data(writer, database, vertex_type, tables)
    _write_labels(writer, database, [(entry, tables) for entry, tables in listed if any(t.has_label for t in tables)])
    for table in edges:
        _check_ends(database, table)
    for name in order_types([name for table in edges for name in table.types], "edge"):
        joined = _join_edges(database, name, [table for table in edges if name in table.types])
        write_edges(writer, database, name, joined, direction)
        database.run("DROP TABLE edges")


def _check_options_were_used(options: TableOptions, nodes: list[VertexTable], edges: list[EdgeTable]) -> None:
    for option in ("label_column", "vertex_type_column", "vertex_weight_column", "weight_column"):
        name, files = getattr(options, option), [t.file for t in (edges if option == "weight_column" else nodes)]
        if name and not any(file.has(name) for file in files):
            raise InputError(f"No column {name!r} for --{option} in {_paths(files) or 'any --nodes table'}.")
    for name in (*options.features, *options.category_columns):
        if not any(name in table.widths for table in nodes):
            raise InputError(f"No --nodes table has the columns of feature {name!r}.")


def _paths(files: Sequence[TableFile]) -> str:
    return ", ".join(str(file.path) for file in files)


def _check_alike(files: Sequence[TableFile], features: Sequence[Any], name: str) -> None:
    if any(other != features[0] for other in features):
        raise InputError(
            f"{_paths(files)} all hold type {name!r}, so they need the same feature columns, in one order."
        )


def _in_order(vertex_type: VertexType, tables: list[VertexTable], field: str, condition: str = "true") -> str:
    """A query for one staged field of a type's vertices, in the order of the store."""
    rows = " UNION ALL ".join(
        f"""SELECT position, {field} AS value FROM {table.file.table} JOIN vertices USING (type, key)
            WHERE type = {literal(vertex_type.name)} AND {condition}"""
        for table in tables
    )
    return f"SELECT value FROM ({rows}) ORDER BY position"


def _write_vertex_data(
    writer: StoreWriter, database: Database, vertex_type: VertexType, tables: list[VertexTable]
) -> None:
    files = [table.file for table in tables]
    _check_alike(files, [(table.widths, table.feature_columns) for table in tables], vertex_type.name)
    for name, staged in tables[0].staged_features.items():
        batches = database.batches(_in_order(vertex_type, tables, staged), 8 * tables[0].widths[name])
        writer.add_vertex_feature(vertex_type, name, (to_matrix(batch.column(0)) for batch in batches))
    if any(table.has_weight for table in tables):
        writer.add_vertex_weights(vertex_type, database.values(_in_order(vertex_type, tables, "weight")))
    splits = _distinct(database, tables, "split", f"type = {literal(vertex_type.name)}", _MAX_SPLITS)
    for split in splits:
        ids = database.values(_in_order(vertex_type, tables, "id", f"split = {literal(split)}"))
        writer.add_split(vertex_type, split, ids)


def _distinct(database: Database, tables: list[VertexTable], field: str, condition: str, limit: int) -> list[str]:
    values = " UNION ALL ".join(f"SELECT {field} FROM {table.file.table} WHERE {condition}" for table in tables)
    rows = database.rows(f"SELECT DISTINCT * FROM ({values}) WHERE {field} IS NOT NULL ORDER BY ALL LIMIT {limit + 1}")
    if len(rows) > limit:
        raise InputError(
            f"The {field} column of {_paths([t.file for t in tables])} has more than {limit} distinct values."
        )
    return [value for (value,) in rows]


def _write_labels(
    writer: StoreWriter, database: Database, labelled: list[tuple[VertexType, list[VertexTable]]]
) -> None:
    if not labelled:
        return
    tables = list(dict.fromkeys(table for _, tables in labelled for table in tables))
    number, classes = "TRY_CAST(label AS DOUBLE)", None
    is_word = f"{number} IS NULL AND lower(label) NOT IN {MISSING_WORDS}"
    if any(database.first(f"SELECT 1 FROM {table.file.table} WHERE {is_word}") for table in tables):
        classes = _distinct(database, tables, "label", "true", MAX_CLASSES)
        _warn_of_near_twins(classes)
        database.run(f"CREATE TYPE class AS ENUM ({', '.join(map(literal, classes))})")
        number = "enum_code(label::class)::DOUBLE"

    def values(vertex_type: VertexType, tables: list[VertexTable]) -> Iterator[np.ndarray]:
        yield from database.values(_in_order(vertex_type, tables, f"coalesce({number}, 'NaN'::DOUBLE)"))

    write_labels(writer, [(entry, values(entry, tables)) for entry, tables in labelled], classes)


def _warn_of_near_twins(classes: list[str]) -> None:
    first_spelling: dict[str, str] = {}
    for name in classes:
        twin = first_spelling.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if twin != name:
            logging.warning("The labels %a and %a differ only in spelling, but are kept as two classes.", twin, name)


def _vertices_at(table: EdgeTable, end: str) -> str:
    return f"(FROM vertices WHERE type = {literal(table.end_types[end])})" if table.end_types else "vertices"


def _check_ends(database: Database, table: EdgeTable) -> None:
    for end in table.ends:
        table.file.refuse(
            f"NOT EXISTS (FROM {_vertices_at(table, end)} WHERE key = {end})",
            end,
            "vertex {} is not in the --nodes table. Add it there, or check --id_column and --header.",
        )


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
    database.run(f"CREATE TABLE edges AS {joined}")
    return edges
