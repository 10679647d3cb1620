"""Queries over the staged tables that hold one type's vertices."""

from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, literal
from tfcurva.prepare.tables.vertex_tables import VertexTable
from tfcurva.store.manifest import VertexType


def in_order(vertex_type: VertexType, sources: list[str], field: str, condition: str = "true") -> str:
    """A query for one field of a type's vertices in these staged tables, in the order of the store."""
    rows = " UNION ALL ".join(
        f"""SELECT position, {field} AS value FROM {source} JOIN vertices USING (type, key)
            WHERE type = {literal(vertex_type.name)} AND {condition}"""
        for source in sources
    )
    return f"SELECT value FROM ({rows}) ORDER BY position"


def distinct(
    database: Database, tables: list[VertexTable], field: str, name: str, limit: int, condition: str = "true"
) -> list[str]:
    values = " UNION ALL ".join(
        f"SELECT {field} AS value FROM {table.file.table} WHERE {condition}" for table in tables
    )
    rows = database.rows(f"SELECT DISTINCT * FROM ({values}) WHERE value IS NOT NULL ORDER BY ALL LIMIT {limit + 1}")
    if len(rows) > limit:
        raise InputError(f"The {name} column of {tables[0].file.path} has more than {limit} distinct values.")
    return [value for (value,) in rows]
