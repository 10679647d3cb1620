"""Gives each key in the staged tables its position in the store and its id, in the table `vertices`."""

from absl import logging

from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, literal
from tfcurva.prepare.edge_tables import EdgeTable
from tfcurva.prepare.table_fields import order_types
from tfcurva.prepare.vertex_tables import DEFAULT_VERTEX_TYPE, VertexTable
from tfcurva.store.manifest import VertexType
from tfcurva.store.writer import StoreWriter

# Only a number in its plain form is an integer, so `007` and `7` stay apart.
_IS_INTEGER = "coalesce(TRY_CAST(key AS BIGINT)::VARCHAR = key, false)"


def number_vertices(
    writer: StoreWriter, database: Database, nodes: list[VertexTable], edges: list[EdgeTable]
) -> list[VertexType]:
    """Adds the vertex types to the store, and creates `vertices (type, key, position, id)`."""
    listed = [name for table in nodes for name in table.types]
    names = order_types([*listed, *(name for table in edges for name in table.end_types.values())], "vertex")
    names = names or [DEFAULT_VERTEX_TYPE]
    _collect_keys(database, nodes, edges, unlisted=[name for name in names if name not in listed], names=names)
    has_text = _types_with_text_keys(database)
    shared_key = len(names) > 1 and database.first("SELECT key FROM keys GROUP BY key HAVING count(*) > 1")
    for table in edges:
        if shared_key and not table.end_types:
            raise InputError(
                f"Several vertex types have the id {shared_key[0]!r}, so the edges must name their ends' types: "
                f"--edges=SOURCE_TYPE:TYPE:TARGET_TYPE={table.file.path}"
            )
    keys_are_ids = not has_text and not shared_key

    database.run("CREATE TABLE vertices (type VARCHAR, key VARCHAR, position BIGINT, id BIGINT)")
    types = []
    for name in names:
        order, first = "key" if name in has_text else "key::BIGINT", writer.manifest.num_vertices
        database.run(f"""
            INSERT INTO vertices SELECT type, key, {first - 1} + row_number() OVER (ORDER BY {order}) AS position,
                {"key::BIGINT" if keys_are_ids else "position"} FROM keys WHERE type = {literal(name)}""")
        batches = database.batches(f"SELECT {order} FROM vertices WHERE type = {literal(name)} ORDER BY position")
        types.append(writer.add_vertex_type(name, (batch.column(0) for batch in batches), keys_are_ids=keys_are_ids))
    database.run("DROP TABLE keys")
    _check_headers(database, edges)
    return types


def _collect_keys(
    database: Database, nodes: list[VertexTable], edges: list[EdgeTable], unlisted: list[str], names: list[str]
) -> None:
    """A type with no table of its own consists of the ends of its edges."""
    database.run("CREATE TABLE keys (type VARCHAR, key VARCHAR)")
    for table in nodes:
        database.run(f"INSERT INTO keys SELECT type, key FROM {table.file.table}")
    if repeated := database.first("SELECT type, key FROM keys GROUP BY ALL HAVING count(*) > 1 ORDER BY ALL"):
        where = f"type = {literal(repeated[0])} AND key = {literal(repeated[1])} ORDER BY rowid LIMIT 2"
        places = [
            t.file.where(row)
            for t in nodes
            for (row,) in database.rows(f"SELECT rowid FROM {t.file.table} WHERE {where}")
        ]
        raise InputError(f"{places[1]}: vertex {repeated[1]!r} is listed again, after {places[0]}. Keep one row.")
    ends = [
        f"SELECT {literal(name)}, {end} FROM {table.file.table}"
        for table in edges
        for end in table.ends
        if (name := table.end_types.get(end, names[0] if len(names) == 1 and not nodes else None)) in unlisted
    ]
    if ends:
        database.run(f"INSERT INTO keys SELECT DISTINCT * FROM ({' UNION ALL '.join(ends)})")


def _types_with_text_keys(database: Database) -> set[str]:
    rows = database.rows(f"""
        SELECT type, min(key) FILTER (NOT {_IS_INTEGER}) AS example, avg({_IS_INTEGER}::INT)
        FROM keys GROUP BY type HAVING example IS NOT NULL""")
    for name, example, share_of_integers in rows:
        if share_of_integers > 0.5:  # A row of totals, or a second header, looks like this.
            logging.warning("Most %s ids are integers, but %r is not, so all are kept as text.", name, example)
    return {name for name, _, _ in rows}


def _check_headers(database: Database, edges: list[EdgeTable]) -> None:
    """The sniffer takes any first row of text for a header. If it names a vertex, it was an edge."""
    for table in edges:
        for column in table.ends.values() if table.file.guessed_header else ():
            if database.first(f"SELECT 1 FROM vertices WHERE key = {literal(column.name)}"):
                raise InputError(
                    f"{table.file.where(-1)} looks like a header, but {column.name!r} is also a vertex. "
                    "Pass --noheader if the tables have no header, or --header if they have."
                )
