"""Gives each key in the staged tables its position in the store and its id, in the table `vertices`."""

import re
from collections.abc import Sequence

from tfcurva.columns.sql import is_plain_integer, literal
from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.database import Database
from tfcurva.prepare.options import is_rare, report_mended
from tfcurva.prepare.tables.dangling import check_spelling
from tfcurva.prepare.tables.edge_tables import EdgeTable
from tfcurva.prepare.tables.fields import order_types
from tfcurva.prepare.tables.references import Reference
from tfcurva.prepare.tables.vertex_tables import DEFAULT_VERTEX_TYPE, VertexTable
from tfcurva.store.manifest import VertexType
from tfcurva.store.writer import StoreWriter

_Ends = EdgeTable | Reference
_NUMBERS_WITH_SEPARATORS = re.compile(r"\d+([,;\s]+\d+)+")
_ROW_BITS = 40  # A place is a table's number, and then a row in it.
# Only a number in its plain form is an integer, so `007` and `7` stay apart.
_IS_INTEGER = is_plain_integer("key")


def number_vertices(
    writer: StoreWriter, database: Database, nodes: list[VertexTable], edges: Sequence[_Ends]
) -> list[VertexType]:
    """Adds the vertex types to the store, and creates `vertices (type, key, position, id)`."""
    listed = [name for table in nodes for name in table.types]
    names = order_types([*listed, *(name for table in edges for name in table.end_types.values())], "vertex")
    names = names or [DEFAULT_VERTEX_TYPE]
    _list_keys(database, nodes)
    only_type = names[0] if len(names) == 1 else None
    if nodes:
        _add_dangling_ends(database, nodes, [table for table in edges if _adds_ends(table)], only_type)
    _add_unlisted_types(database, edges, set(names) - set(listed), None if nodes else only_type)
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
    for table in edges:
        if table.file.notes.id_counts and database.first("SELECT 1 FROM vertices WHERE key = '0'"):
            raise InputError(
                f"{table.file.path} counts its vertices from 1, but another table has a vertex 0, so their ids are off "
                "by one. Count from 1 there too."
            )
    return types


def _list_keys(database: Database, nodes: list[VertexTable]) -> None:
    database.run("CREATE TABLE keys (type VARCHAR, key VARCHAR, place BIGINT)")
    for number, table in enumerate(nodes):
        database.run(f"INSERT INTO keys SELECT type, key, {number << _ROW_BITS} + rowid FROM {table.file.table}")
    keep_last = [str(number) for number, table in enumerate(nodes) if table.file.options.on_repeated == "last"]
    choice = (
        f"CASE WHEN max(place) >> {_ROW_BITS} IN ({', '.join(['-1', *keep_last])}) THEN max(place) ELSE min(place) END"
    )
    kept = f"SELECT type, key, {choice} AS kept FROM keys GROUP BY type, key HAVING count(*) > 1"
    database.run(
        f"CREATE TABLE repeats AS SELECT place, key, kept FROM keys JOIN ({kept}) USING (type, key) WHERE place <> kept"
    )
    firsts = database.rows(f"SELECT min((place, key, kept)) FROM repeats GROUP BY place >> {_ROW_BITS} ORDER BY 1")
    for ((place, key, kept_place),) in firsts:
        number = place >> _ROW_BITS
        table, is_repeat = nodes[number], f"{number << _ROW_BITS} + rowid IN (SELECT place FROM repeats)"
        if table.file.options.on_repeated == "error" and not (
            table.file.is_of_database and _are_copies(database, table)
        ):
            again, first = (nodes[one >> _ROW_BITS].file.where(one % (1 << _ROW_BITS)) for one in (place, kept_place))
            with table.file.doubting(on_repeated="last"):
                way_out = _way_out_of_repeats(database, table, table.file.count(is_repeat))
                raise InputError(f"{again}: vertex {key!r} is listed again, after {first}. {way_out}")
            database.run(f"DELETE FROM {table.file.table} WHERE {is_repeat}")
        table.file.drop(is_repeat, "repeated vertices")
    database.run("DELETE FROM keys WHERE place IN (SELECT place FROM repeats)")


def _are_copies(database: Database, table: VertexTable) -> bool:
    """Whether the rows of each repeated key agree in every column, so that keeping one loses nothing."""
    rows = f"SELECT DISTINCT * FROM {table.file.table} WHERE key IN (SELECT key FROM repeats)"
    return len(table.file.shards) == 1 and database.value(f"SELECT count(*) = count(DISTINCT key) FROM ({rows})")


def _way_out_of_repeats(database: Database, table: VertexTable, count: int) -> str:
    rows = database.value("SELECT count(*) FROM keys")
    if table.file.is_of_database:
        return (
            f"Such rows: {count}. If {table.key.name!r} alone is not the key of table {table.types[0]}, give its `key` "
            "in a schema. Only if they are versions of one row, pass --on_repeated=first or last."
        )
    if is_rare(count, rows):
        return "Keep one row, or pass --on_repeated=first or last."
    return (
        f"That goes for {count} of {rows} rows. If the ids are not in column {table.key.name!r}, pass --id_column. If "
        "the rows are of several types, pass --nodes=TYPE=FILE or --vertex_type_column. Only if they are versions of "
        "one vertex, pass --on_repeated=first or last."
    )


def _adds_ends(table: _Ends) -> bool:
    """A database's references may name rows that were deleted or not exported. Adding those loses nothing."""
    return table.file.options.on_dangling == "add" or (
        table.file.options.on_dangling is None and table.file.is_of_database
    )


def _add_dangling_ends(
    database: Database, nodes: list[VertexTable], edges: Sequence[_Ends], only_type: str | None
) -> None:
    """Adds a vertex for each end that no table lists. All its values are missing, and it has no label or split."""
    for table, end in [(one, end) for one in edges for end in one.ends]:
        name = table.end_types.get(end, only_type)
        if name is None:
            raise InputError(
                f"--on_dangling=add must know the ends' types: --edges=SOURCE_TYPE:TYPE:TARGET_TYPE={table.file.path}"
            )
        if (home := next((one for one in nodes if name in one.types), None)) is None:
            continue
        is_new = f"{end} IS NOT NULL AND NOT EXISTS (FROM keys WHERE keys.type = {literal(name)} AND keys.key = {end})"
        if table.file.options.on_dangling is None:
            check_spelling(database, table, end, name, is_new)
        new = f"SELECT DISTINCT {literal(name)} AS type, {end} AS key FROM {table.file.table} WHERE {is_new}"
        count = database.value(f"INSERT INTO {home.file.table} BY NAME SELECT *, 1 AS weight FROM ({new})")
        database.run(f"INSERT INTO keys BY NAME {new}")
        report_mended(table.file.path, count, f"added vertices that only column {table.ends[end].name!r} names")


def _add_unlisted_types(database: Database, edges: Sequence[_Ends], unlisted: set[str], only_type: str | None) -> None:
    """A type with no table of its own consists of the ends of its edges."""
    ends = [
        f"SELECT {literal(name)}, * FROM ({_keys_at(table, end)})"
        for table in edges
        for end in table.ends
        if (name := table.end_types.get(end, only_type)) in unlisted
    ]
    if ends:
        database.run(
            f"INSERT INTO keys (type, key) SELECT DISTINCT * FROM ({' UNION ALL '.join(ends)})", "listing vertices"
        )


def _keys_at(table: _Ends, end: str) -> str:
    if counts := table.file.notes.id_counts:
        return f"SELECT (range + 1)::VARCHAR FROM range({counts[list(table.ends).index(end)]})"
    return f"SELECT {end} FROM {table.file.table} WHERE {end} IS NOT NULL"


def _types_with_text_keys(database: Database) -> set[str]:
    rows = database.rows(f"""
        SELECT type, min(key) FILTER (NOT {_IS_INTEGER}) AS example, avg({_IS_INTEGER}::INT)
        FROM keys GROUP BY type HAVING example IS NOT NULL""")
    for name, example, share_of_integers in rows:
        if share_of_integers > 0.5:  # A row of totals, or a second header, looks like this.
            notice(f"Most {name} ids are integers, but {example!r} is not, so all are kept as text.")
        elif _NUMBERS_WITH_SEPARATORS.fullmatch(example):
            notice(f"The {name} id {example!r} has separators between its digits, so all are kept as text.")
    if rows:
        _refuse_like_ids(database)
    return {name for name, _, _ in rows}


def _refuse_like_ids(database: Database) -> None:
    """macOS stores an accent as a character of its own, and web pages leave invisible ones in what is copied."""
    plain = r"regexp_replace(nfc_normalize(keys.key), '\p{Cf}|^\s+|\s+$', '', 'g')"
    odd = f"SELECT type, key AS odd, {plain} AS key FROM keys WHERE {plain} <> keys.key"
    if twins := database.first(f"SELECT odd, key FROM ({odd}) JOIN keys USING (type, key) ORDER BY ALL"):
        with database.doubts.noting():
            raise InputError(
                f"The ids {twins[0]!a} and {twins[1]!a} look alike, but differ. Write them one way in all tables."
            )


def _check_headers(database: Database, edges: Sequence[_Ends]) -> None:
    """The sniffer takes any first row of text for a header. If it names a vertex, it was an edge."""
    for table in edges:
        for column in table.ends.values() if table.file.header and not table.file.is_of_database else ():
            is_name = f"key = {literal(column.name)} AND NOT {_IS_INTEGER}"  # pandas names columns 0 and 1.
            if database.first(f"SELECT 1 FROM vertices WHERE {is_name}"):
                header_flag = "--comments" if table.file.header == "comment" else "--header"
                raise InputError(
                    f"{table.file.where(-1)} looks like a header, but {column.name!r} is also a vertex. "
                    f"Pass {table.file.no_header_flag} if no table has a header, or {header_flag} if all "
                    "have. Where only this one has none, give it the line `src,dst`."
                )
