"""Edges whose end is no listed vertex. The advice depends on the likely cause, so that it drops no good edge."""

from collections.abc import Sequence

from tfcurva.columns.sql import is_plain_integer, literal
from tfcurva.errors import InputError
from tfcurva.prepare.database import Database
from tfcurva.prepare.options import is_rare, report_mended
from tfcurva.prepare.tables.edge_tables import EdgeTable
from tfcurva.prepare.tables.references import Reference
from tfcurva.prepare.tables.vertex_tables import VertexTable


def vertices_at(table: EdgeTable | Reference, end: str) -> str:
    return f"(FROM vertices WHERE type = {literal(table.end_types[end])})" if table.end_types else "vertices"


def check_ends(database: Database, tables: Sequence[EdgeTable | Reference], nodes: list[VertexTable]) -> None:
    """Each lookup hashes all vertices, so the tables are asked one by one only once some end is known to dangle."""
    keys_by_vertices: dict[str, list[str]] = {}
    for table in tables:
        for end in table.ends:
            keys_by_vertices.setdefault(vertices_at(table, end), []).append(
                f"SELECT {end} AS key FROM {table.file.table}"
            )
    if any(
        database.first(f"SELECT 1 FROM ({' UNION ALL '.join(keys)}) ANTI JOIN {vertices} USING (key) WHERE key NOTNULL")
        for vertices, keys in keys_by_vertices.items()
    ):
        for table in tables:
            _check_table(database, table, nodes)


def _check_table(database: Database, table: EdgeTable | Reference, nodes: list[VertexTable]) -> None:
    file, may_drop = table.file, table.file.options.on_dangling == "drop"
    for end, column in table.ends.items():
        dangles = f"{end} IS NOT NULL AND NOT EXISTS (FROM {vertices_at(table, end)} WHERE key = {end})"
        if may_drop and isinstance(table, Reference):  # Its row is a vertex, and stays.
            count = file.update(end, "NULL", dangles)
            report_mended(file.path, count, f"dropped edges to rows that {table.parent} lacks")
        elif may_drop:
            file.drop(dangles, "edges to unlisted vertices")
        elif found := file.first(dangles, end):
            row, key = found
            count, rows = file.count(dangles), file.count()
            with file.doubting(on_dangling="add"):
                if file.is_of_database:
                    raise InputError(
                        f"{file.where(row)}: column {column.name!r} of table {file.name_in_schema} refers to {key!r}, "
                        f"which is no key of table {table.end_types[end]}. Such rows: {count} of {rows}. Add the row "
                        "there, or pass --on_dangling=add. If the column refers to something else, say so in a schema."
                    )
                way_out = _slip(database, vertices_at(table, end), key, nodes) or _way_out(count, rows, nodes)
                raise InputError(f"{file.where(row)}: vertex {key!r} is not in the --nodes table. {way_out}")


def check_spelling(database: Database, table: EdgeTable | Reference, end: str, parent: str, is_new: str) -> None:
    """Refuses to add a vertex for a reference that is an existing key, written another way."""
    file = table.file
    if not file.first(is_new, end):
        return
    keys = f"SELECT key AS twin, {_loosely('key')} AS loose FROM keys WHERE type = {literal(parent)}"
    new = f"SELECT rowid AS row, {end} AS written, {_loosely(end)} AS loose FROM {file.table} WHERE {is_new}"
    are_integers = f"{is_plain_integer('written')} AND {is_plain_integer('twin')}"
    twins = f"SELECT row, written, twin FROM ({new}) JOIN ({keys}) USING (loose) WHERE ({are_integers}) IS NOT TRUE"
    if found := database.first(f"{twins} ORDER BY ALL"):
        with file.doubting(on_dangling="add"):
            raise InputError(
                f"{file.where(found[0])}: column {table.ends[end].name!r} refers to {found[1]!a}, but table {parent} "
                f"has {found[2]!a}. If they are one row, write it one way in both. Otherwise pass --on_dangling=add."
            )


def _slip(database: Database, vertices: str, key: str, nodes: list[VertexTable]) -> str | None:
    """The likely mistake, if the key was taken for a header or is spelled otherwise among the `vertices`."""
    for listing in nodes:
        if listing.file.header and listing.key.name == key:
            where = listing.file.where(-1)
            return f"It is in {where}, which was taken for a header. Give that table a header, such as `id`."
    is_alike = f"{_loosely('key')} = {_loosely(literal(key))}"
    if twin := database.first(f"SELECT key FROM {vertices} WHERE {is_alike} ORDER BY key"):
        return f"That has {twin[0]!a}, and this is {key!a}. If they are one vertex, write it one way in both."
    return None


def _loosely(text: str) -> str:
    """Without case, accents, leading zeros, and all but letters and digits."""
    return rf"ltrim(regexp_replace(lower(strip_accents({text})), '[^\pL\pN]', '', 'g'), '0')"


def _way_out(count: int, rows: int, nodes: list[VertexTable]) -> str:
    is_sure_of_ids = not any(listing.file.is_saved_index(listing.key) for listing in nodes)
    if is_sure_of_ids and is_rare(count, rows):
        return f"Add it there, or pass --on_dangling=add, or drop to leave out such edges ({count} of {rows})."
    columns = ", ".join(dict.fromkeys(repr(listing.key.name) for listing in nodes))
    return (
        f"That goes for {count} of {rows} edges, so check that the ids are in column {columns}, or else pass "
        "--id_column. If the table lists only some vertices, pass --on_dangling=add."
    )
