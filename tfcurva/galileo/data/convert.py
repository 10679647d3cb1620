"""`convert`: from Galileo's schema and text files to a store."""

import os
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.galileo.data.schema import read_schema
from tfcurva.galileo.data.text_lines import ParsedType, TextLines
from tfcurva.notices import notice, warn_once
from tfcurva.prepare.database import Database, open_database, to_matrix
from tfcurva.prepare.edge_order import Direction, EdgeRelation, write_edges
from tfcurva.store.inspection import info
from tfcurva.store.memory import memory_bytes
from tfcurva.store.writer import StoreWriter, write_store


def convert(
    vertex_source_path: str | os.PathLike,
    edge_source_path: str | os.PathLike,
    schema_path: str | os.PathLike,
    output_binary_path: str | os.PathLike,
    partition_num: int = 1,
    parallel: int = 1,
    hdfs_addr: str = "",
    hdfs_port: int = 0,
    field_separator: str = "\t",
    array_separator: str = ",",
    worker_index: int = 0,
    worker_num: int = 1,
    *,
    memory: str | int | None = None,
    overwrite: bool = False,
    **kwargs: Any,
) -> dict[str, Any]:
    """Writes a store at `output_binary_path` from two directories of text files, and returns its `info`.

    Ids and type numbers are kept. Arrays are padded with zeros to the longest of their type.
    """
    if hdfs_addr or worker_num > 1:
        raise InputError("`convert` runs on one machine and reads local files: leave out `hdfs_addr` and `worker_num`.")
    if (partition_num, parallel) != (1, 1):
        warn_once("A store is not partitioned: `partition_num` and `parallel` are not used.")
    vertex_types, edge_types = read_schema(Path(schema_path))
    with (
        write_store(output_binary_path, made_by={"stage": "convert"}, overwrite=overwrite) as writer,
        open_database(writer.scratch, memory_bytes(memory)) as database,
    ):
        attributes = [entry for entries in vertex_types + edge_types for entry in entries]
        if texts := [entry.name for entry in attributes if entry.is_text]:
            notice(f"No op reads string attributes, so these are left out: {', '.join(texts)}")
        writer.exact_features |= {entry.name for entry in attributes}
        lines = TextLines(database, Path(vertex_source_path), "vertex_lines", field_separator, array_separator)
        _write_vertices(writer, database, lines, lines.parse(vertex_types, ["id"]))
        lines = TextLines(database, Path(edge_source_path), "edge_lines", field_separator, array_separator)
        for number, parsed in enumerate(lines.parse(edge_types, ["src", "dst"])):
            write_edges(writer, database, str(number), _join_edges(database, lines, parsed), Direction())
    return info(output_binary_path)


def _padded(parsed: ParsedType) -> list[str]:
    return [f"list_resize(feature{i}, {width}, 0) AS feature{i}" for i, width in enumerate(parsed.widths.values())]


def _write_vertices(writer: StoreWriter, database: Database, lines: TextLines, types: list[ParsedType]) -> None:
    database.run("CREATE TABLE vertices (id BIGINT, position BIGINT, file INTEGER, line BIGINT)")
    for parsed in types:
        database.run(f"""
            INSERT INTO vertices SELECT id, (SELECT count(*) FROM vertices) + row_number() OVER (ORDER BY id) - 1,
                file, line FROM {parsed.table}""")
    numbered = "(SELECT *, row_number() OVER (PARTITION BY id ORDER BY file, line) AS turn FROM vertices)"
    lines.refuse(numbered, "turn > 1", "id", "vertex {} is listed again. Ids must be unique across types.")
    for number, parsed in enumerate(types):
        in_order = f"FROM {parsed.table} ORDER BY id"
        ids = (batch.column(0) for batch in database.batches(f"SELECT id {in_order}"))
        vertex_type = writer.add_vertex_type(str(number), ids, keys_are_ids=True)
        for (name, width), column in zip(parsed.widths.items(), _padded(parsed), strict=True):
            batches = database.batches(f"SELECT {column} {in_order}", 8 * width)
            writer.add_vertex_feature(vertex_type, name, (to_matrix(batch.column(0)) for batch in batches))
        if parsed.is_weighted:
            writer.add_vertex_weights(vertex_type, database.values(f"SELECT weight {in_order}"))


def _join_edges(database: Database, lines: TextLines, parsed: ParsedType) -> EdgeRelation:
    for end in ("src", "dst"):
        lines.refuse(parsed.table, f"{end} NOT IN (SELECT id FROM vertices)", end, "vertex {} is in no vertex file.")
    columns = ", ".join(["head.position AS source", "tail.position AS target", "weight", *_padded(parsed)])
    joins = "JOIN vertices AS head ON head.id = src JOIN vertices AS tail ON tail.id = dst"
    return EdgeRelation(f"(SELECT {columns} FROM {parsed.table} {joins})", parsed.is_weighted, parsed.widths)
