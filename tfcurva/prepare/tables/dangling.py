"""Edges whose end is no listed vertex. The advice depends on the likely cause, so that it drops no good edge."""

from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.prepare.database import Database
from tfcurva.prepare.options import is_rare
from tfcurva.prepare.tables.edge_tables import EdgeTable
from tfcurva.prepare.tables.references import Reference
from tfcurva.prepare.tables.vertex_tables import VertexTable


def vertices_at(table: EdgeTable, end: str) -> str:
    return f"(FROM vertices WHERE type = {literal(table.end_types[end])})" if table.end_types else "vertices"


def check_ends(database: Database, table: EdgeTable, nodes: list[VertexTable]) -> None:
    file = table.file
    for end in table.ends:
        dangles = f"NOT EXISTS (FROM {vertices_at(table, end)} WHERE key = {end})"
        if file.options.on_dangling == "drop":
            file.drop(dangles, "edges to unlisted vertices")
        elif file.is_of_database:
            Reference(file, end, table.ends[end], table.types[0].split(":")[1], table.end_types[end]).check(database)
        elif found := database.first(f"SELECT rowid, {end} FROM {file.table} WHERE {dangles} ORDER BY rowid"):
            row, key = found
            way_out = _slip(database, table, end, key, nodes) or _way_out(database, table, dangles, nodes)
            raise InputError(f"{file.where(row)}: vertex {key!r} is not in the --nodes table. {way_out}")


def _slip(database: Database, table: EdgeTable, end: str, key: str, nodes: list[VertexTable]) -> str | None:
    for listing in nodes:
        if listing.file.header and listing.key.name == key:
            where = listing.file.where(-1)
            return f"It is in {where}, which was taken for a header. Give that table a header, such as `id`."
    is_alike = f"{_loosely('key')} = {_loosely(literal(key))}"
    if twin := database.first(f"SELECT key FROM {vertices_at(table, end)} WHERE {is_alike} ORDER BY key"):
        return f"That has {twin[0]!a}, and this is {key!a}. If they are one vertex, write it one way in both."
    return None


def _loosely(text: str) -> str:
    """Without case, accents, leading zeros, and all but letters and digits."""
    return rf"ltrim(regexp_replace(lower(strip_accents({text})), '[^\pL\pN]', '', 'g'), '0')"


def _way_out(database: Database, table: EdgeTable, dangles: str, nodes: list[VertexTable]) -> str:
    rows = database.value(f"SELECT count(*) FROM {table.file.table}")
    count = database.value(f"SELECT count(*) FROM {table.file.table} WHERE {dangles}")
    is_sure_of_ids = not any(listing.file.is_saved_index(listing.key) for listing in nodes)
    if is_sure_of_ids and is_rare(count, rows):
        return f"Add it there, or pass --on_dangling=add, or drop to leave out such edges ({count} of {rows})."
    columns = ", ".join(dict.fromkeys(repr(listing.key.name) for listing in nodes))
    return (
        f"That goes for {count} of {rows} edges, so check that the ids are in column {columns}, or else pass "
        "--id_column. If the table lists only some vertices, pass --on_dangling=add."
    )
