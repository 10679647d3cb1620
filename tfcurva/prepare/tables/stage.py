"""Joins staged vertex and edge tables, and streams the result into the writer."""

import dataclasses
from collections.abc import Iterator, Sequence

from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.database import Database, StoredField
from tfcurva.prepare.edge_order import Direction, EdgeRelation, write_edges
from tfcurva.prepare.formats.file_arguments import Files, as_list, split_prefix
from tfcurva.prepare.formats.table_file import TableFile, open_shards, remove_copies, staged_rows
from tfcurva.prepare.labels import write_labels
from tfcurva.prepare.options import COLUMN_FLAGS, ImportOptions
from tfcurva.prepare.tables.dangling import check_ends, vertices_at
from tfcurva.prepare.tables.dating import Dating
from tfcurva.prepare.tables.edge_tables import EdgeTable
from tfcurva.prepare.tables.edge_targets import SPLIT_CODE
from tfcurva.prepare.tables.fields import order_types, staged_splits
from tfcurva.prepare.tables.ids import IdColumns, restore_integers
from tfcurva.prepare.tables.labels import Labels
from tfcurva.prepare.tables.late_columns import LateColumns
from tfcurva.prepare.tables.layout import Layout
from tfcurva.prepare.tables.references import Reference, edges_of, part_shared
from tfcurva.prepare.tables.time_column import check_one_clock, coarsest, settle_times
from tfcurva.prepare.tables.vertex_numbering import number_vertices
from tfcurva.prepare.tables.vertex_tables import VertexTable
from tfcurva.prepare.tables.vertex_times import write_vertex_times
from tfcurva.store.manifest import EDGE_LABEL, EDGE_SPLIT, EDGE_TIME, NO_TIME, EdgeType, VertexType
from tfcurva.store.schema import short_name
from tfcurva.store.writer import StoreWriter

_ALWAYS_CHECKED = ("src_column", "dst_column", "id_column")  # When they are claimed, in every table.


def write_tables(
    writer: StoreWriter,
    database: Database,
    edge_files: Files,
    node_files: Files,
    options: ImportOptions,
    direction: Direction,
    *,
    follows_files: bool,
) -> None:
    """With `follows_files`, an edge that its file calls undirected gets its reverse."""
    with database.doubts.gathered():
        nodes = [VertexTable(database, *shard) for shard in _open(database, node_files, "nodes", options)]
        listed_types = {name for table in nodes for name in table.types}
        edges = [EdgeTable(database, *shard, listed_types) for shard in _open(database, edge_files, "edges", options)]
        write_staged(writer, database, nodes, edges, options, direction, follows_files=follows_files)


def write_staged(
    writer: StoreWriter,
    database: Database,
    nodes: list[VertexTable],
    edges: list[EdgeTable],
    options: ImportOptions,
    direction: Direction,
    *,
    follows_files: bool = False,
    references: Sequence[Reference] = (),
) -> None:
    """Once it has a doubt, it writes no more, and only looks for others."""
    _check_options_were_used(options, nodes, edges)
    times = [table.time for table in nodes] + [table.time for table in edges]
    settle_times(database, times)
    check_one_clock(times)
    remove_copies(database)
    with_ends: list[EdgeTable | Reference] = [*edges, *references]
    id_columns: list[IdColumns] = [(table.file, {"key": table.key}) for table in nodes]
    restore_integers(database, id_columns + [(table.file, table.ends) for table in with_ends])
    part_shared(references, lambda one: staged_rows((own.file for own in nodes if one.parent in own.types), "key"))
    types = number_vertices(writer, database, nodes, with_ends)
    if nodes or len(types) > 1:
        check_ends(database, with_ends, nodes)
    stage = writer.manifest.history[-1]  # By these, `update` knows the columns again.
    stage["id_columns"] = {name: [table.key.name] for table in nodes for name in table.types}
    stage["end_columns"] = {name: [one.name for one in table.ends.values()] for table in edges for name in table.types}
    write_vertex_times(writer, database, nodes, references)
    dating = Dating(database, writer.manifest, edges, references)
    if follows_files and _are_all_undirected(edges):
        direction = dataclasses.replace(direction, undirected=True)
        stage["undirected"] = True
    described: list[tuple[VertexType | EdgeType, ImportOptions]] = []
    for vertex_type in types:
        if tables := [table for table in nodes if vertex_type.name in table.types]:
            _write_vertex_data(writer, database, vertex_type, tables)
            described.append((vertex_type, tables[0].file.options))
    edge_labels = None
    with database.doubts.noting():
        if labelled := [table.labels for table in nodes if table.labels]:
            _write_vertex_labels(writer, database, Labels(database, labelled), nodes)
        if labelled := [table.targets.labels for table in edges if table.targets.labels]:
            writer.manifest.edge_label, edge_labels = Labels(database, labelled).encoded()
    for name in order_types([name for table in edges for name in table.types], "edge"):
        of_type = [table for table in edges if name in table.types]
        if _write_edge_type(writer, database, name, of_type, edge_labels, direction, follows_files):
            dating.judge_edges(writer.manifest.edge_types[-1], of_type[0])
            described.append((writer.manifest.edge_types[-1], of_type[0].file.options))
            database.run("DROP TABLE edges")
    database.doubts.refuse()
    by_relation: dict[str, list[Reference]] = {}
    for reference in references:
        by_relation.setdefault(reference.relation, []).append(reference)
    for name, shards in by_relation.items():
        database.run(f"CREATE TABLE edges AS {edges_of(shards)}", f"joining {name} edges")
        write_edges(writer, database, name, EdgeRelation("edges"), direction)
        dating.measure_reference(shards[0])
        database.run("DROP TABLE edges")
    if dating.has_times:
        late = LateColumns(writer)
        dating.judge_references({owner.name for owner, own in described if late.delay(owner, own)})


def _are_all_undirected(edges: list[EdgeTable]) -> bool:
    """Whether the files call every edge undirected. Tells of each table that has such edges."""
    counts = [table.file.count("is_undirected") for table in edges]
    for table, count in zip(edges, counts, strict=True):
        if count and not table.file.notes.id_counts:  # A symmetric matrix has both its halves in any case.
            notice(
                f"{table.file.path} calls {count} of its edges undirected, so they are stored in both directions, as "
                "with --undirected. --noundirected keeps them as listed."
            )
    return 0 < sum(counts) == sum(table.file.count() for table in edges)


def _open(
    database: Database, files: Files, kind: str, options: ImportOptions
) -> Iterator[tuple[str | None, TableFile]]:
    """Each file with the prefix of its argument."""
    least_columns = 2 if kind == "edges" else 1
    arguments = as_list(files)
    for number, argument in enumerate(arguments):
        own = options.for_table(kind, number, len(arguments))
        prefix, pattern = split_prefix(argument)
        shards = open_shards(database, pattern, f"{kind}{number}", own, least_columns)
        _tell_of_weak_header(shards[0])
        yield from ((prefix, file) for file in shards)


def _tell_of_weak_header(file: TableFile) -> None:
    """A flag that names one of its columns confirms a header."""
    named = {str(getattr(file.options, flag) or "").lower() for flag in COLUMN_FLAGS}
    if file.header in ("weak", "comment") and not any(column.name.lower() in named for column in file.columns):
        notice(
            f"{file.where(-1)} is taken for a header that names {file.names}. If it is a row, pass "
            f"{file.no_header_flag}."
        )


def _check_options_were_used(options: ImportOptions, nodes: list[VertexTable], edges: list[EdgeTable]) -> None:
    by_kind = {"nodes": [table.file for table in nodes], "edges": [table.file for table in edges]}
    for option, kind in COLUMN_FLAGS.items():
        if option in _ALWAYS_CHECKED:
            continue
        tables, role = by_kind[kind], option.split("_")[-2]  # `edge_type_column` gives the role `type`.
        lacking = [file for file in tables if getattr(file.options, option) and role not in file.roles.values()]
        if getattr(options, option) and not tables:
            raise InputError(f"No column {getattr(options, option)!r} for --{option} in any --nodes table.")
        # Tables of different types have different columns, so one name for all need only be in some.
        if lacking and (option in options.by_table or len(lacking) == len(tables)):
            name = getattr(lacking[0].options, option)
            raise InputError(f"No column {name!r} for --{option} in {lacking[0].path}. It has {lacking[0].names}.")
    for name in (*options.features, *options.category_columns):
        if not any(name.lower() == part.feature.lower() for table in nodes for part in table.inputs.parts):
            raise InputError(f"No --nodes table has the columns of feature {name!r}.")
    files = by_kind["nodes"] + by_kind["edges"]
    for flag in ("roles", "ignore_columns", "fixed", "known_at"):
        for pattern in getattr(options, flag):
            if not any(file.has_column(pattern) for file in files):
                raise InputError(f"--{flag} names {pattern!r}, but no table has such a column.")
    known = {str(file.name_in_schema) for file in files if file.is_of_database}
    known = known or {spelling for table in edges for name in table.types for spelling in (name, short_name(name))}
    for name in sorted(set(options.timeless) - known):
        raise InputError(f"--timeless names {name!r}, but there are only: {', '.join(sorted(known))}.")


def _write_vertex_data(
    writer: StoreWriter, database: Database, vertex_type: VertexType, tables: list[VertexTable]
) -> None:
    layout = Layout(database, vertex_type.name, [table.inputs for table in tables])
    vertex_type.columns, vertex_type.codecs = layout.columns, layout.findings
    if database.doubts:
        return
    for name, field in layout.fields.items():
        rows = database.field_rows(_in_order(vertex_type, layout.sources, field.sql), field)
        writer.add_vertex_feature(vertex_type, name, rows)
    if any(table.weight for table in tables):
        writer.add_vertex_weights(vertex_type, database.values(_in_order(vertex_type, layout.sources, "weight")))
    for split in staged_splits(database, [table.file for table in tables], vertex_type.name, known=()):
        ids = database.values(_in_order(vertex_type, layout.sources, "NULL", f"split = {literal(split)}", "id"))
        writer.add_split(vertex_type, split, ids)


def _write_vertex_labels(writer: StoreWriter, database: Database, labels: Labels, nodes: list[VertexTable]) -> None:
    rows = []
    for vertex_type in writer.manifest.vertex_types:
        tables = [table for table in nodes if vertex_type.name in table.types]
        if any(table.labels for table in tables):
            query = _in_order(vertex_type, [table.file.table for table in tables], labels.numbers.sql)
            rows.append((vertex_type, database.field_rows(query, labels.numbers)))
        for table in tables:
            vertex_type.codecs |= table.file.findings
    write_labels(writer, rows, labels.classes, labels.task)


def _in_order(
    vertex_type: VertexType, sources: list[str], field: str, condition: str = "true", selected: str = "value"
) -> str:
    """A query for one field of a type's vertices in these staged tables, in the order of the store."""
    is_wanted = f"type = {literal(vertex_type.name)} AND {condition}"
    rows = " UNION ALL ".join(f"SELECT type, key, {field} AS value FROM {one} WHERE {is_wanted}" for one in sources)
    return f"SELECT {selected} FROM ({rows}) JOIN vertices USING (type, key) ORDER BY position"


def _write_edge_type(
    writer: StoreWriter,
    database: Database,
    name: str,
    tables: list[EdgeTable],
    labels: StoredField | None,
    direction: Direction,
    follows_files: bool,
) -> bool:
    """Returns whether it has left its edges in the table `edges`, with each one's `moment` if they have times."""
    is_of_type = f"type = {literal(name)}"
    tables = [table for table in tables if database.first(f"SELECT 1 FROM {table.file.table} WHERE {is_of_type}")]
    if not tables:
        writer.add_edge_type(name, [])
        return False
    layout = Layout(database, name, [table.inputs for table in tables])
    if database.doubts:
        return False
    is_timed = any(table.time or table.time_from for table in tables)
    fields = dict(layout.fields)
    if labels and any(table.targets.labels for table in tables):
        fields[EDGE_LABEL] = labels
    if any(table.targets.split for table in tables):
        fields[EDGE_SPLIT] = StoredField(f"[{SPLIT_CODE}]", 1)
    if is_timed:
        fields[EDGE_TIME] = StoredField(f"[coalesce(moment, ({NO_TIME})::BIGINT)]", 1)
    edges = EdgeRelation(
        "edges",
        weighted=any(table.weight for table in tables),
        feature_widths={feature: field.width for feature, field in fields.items()},
        marks_undirected=follows_files and any(table.file.count("is_undirected") for table in tables),
        to_rows={feature: field.to_rows for feature, field in fields.items()},
    )
    columns = ["source_key", "target_key", *["weight"] * edges.weighted]
    columns += ["is_undirected"] * edges.marks_undirected + ["moment"] * is_timed
    columns += [f"{field.sql} AS feature{number}" for number, field in enumerate(fields.values())]
    by_ends: dict[tuple[str, str], list[str]] = {}  # Each join hashes all vertices, so shards share one.
    for table, source in zip(tables, layout.sources, strict=True):
        rows = f"SELECT {', '.join(columns)} FROM (SELECT *, {_moment_of(table)} AS moment FROM {source})"
        by_ends.setdefault((vertices_at(table, "source_key"), vertices_at(table, "target_key")), []).append(rows)
    others = "listed.* EXCLUDE (source_key, target_key)" if columns[2:] else ""
    joined = " UNION ALL ".join(
        f"""SELECT head.position AS source, tail.position AS target, {others}
            FROM ({" UNION ALL ".join(rows)}) AS listed
            JOIN {heads} AS head ON head.key = source_key JOIN {tails} AS tail ON tail.key = target_key"""
        for (heads, tails), rows in by_ends.items()
    )
    database.run(f"CREATE TABLE edges AS {joined}", f"joining {name} edges")
    write_edges(writer, database, name, edges, direction)
    relation, parents = writer.manifest.edge_types[-1], {one.end_types[end] for one in tables for end in one.time_from}
    relation.columns, relation.codecs = layout.columns, layout.findings
    inherited = [entry.period for entry in writer.manifest.vertex_types if entry.name in parents]
    relation.period = coarsest([*inherited, *(table.time.period(database) for table in tables)])
    return True


def _moment_of(table: EdgeTable) -> str:
    """An edge's own time, or else the latest of the ends that pass theirs on."""
    of_ends = [
        f"(SELECT max(moment) FROM {vertices_at(table, end)} JOIN times USING (position) WHERE key = {end})"
        for end in table.time_from
    ]
    return f"coalesce({table.time.sql}, greatest({', '.join(of_ends)}))" if of_ends else table.time.sql
