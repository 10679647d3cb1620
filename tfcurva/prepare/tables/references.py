"""Foreign keys: columns of a staged table whose values are the keys of vertices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tfcurva.columns.sql import literal
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.options import report_mended


@dataclass
class Reference:
    """Each row of `file`, a vertex of the type `child`, has an edge to the `parent` that its `column` names, if any.

    Attributes:
        staged: The column's name in the staged table.
        passes_time: Whether a row without a time takes its parent's.
        is_shared: Whether the column also has keys of other tables, which nothing but their values tells apart.
    """

    file: TableFile
    staged: str
    column: TableColumn
    child: str
    parent: str
    passes_time: bool = False
    is_shared: bool = False

    @property
    def ends(self) -> dict[str, TableColumn]:
        return {self.staged: self.column}

    @property
    def end_types(self) -> dict[str, str]:
        return {self.staged: self.parent}

    @property
    def relation(self) -> str:
        return f"{self.child}:{self.column.name.replace(':', '_')}:{self.parent}"


def part_shared(references: Sequence[Reference], keys_of: Callable[[Reference], str]) -> None:
    """Leaves each shared reference the values that are keys of its own parent. `keys_of` gives a query for those."""
    by_column: dict[tuple[TableFile, str], list[Reference]] = {}
    for reference in (one for one in references if one.is_shared):
        by_column.setdefault((reference.file, reference.column.name), []).append(reference)
    for (file, name), shared in by_column.items():
        given = file.count(f"{shared[0].staged} IS NOT NULL")
        for one in shared:
            file.update(one.staged, "NULL", f"{one.staged} NOT IN ({keys_of(one)})")
        found, tables = (
            f"coalesce({', '.join(one.staged for one in shared)})",
            " or ".join(one.parent for one in shared),
        )
        file.refuse(
            " + ".join(f"({one.staged} IS NOT NULL)::INT" for one in shared) + " > 1",
            found,
            f"column {name!r} refers to {{}}, which is a key of more than one of {tables}. In a schema, name the "
            "column that tells each row's table as `told_by`.",
        )
        lost = given - file.count(f"{found} IS NOT NULL")
        report_mended(file.path, lost, f"rows get no edge, since their {name!r} is no key of {tables}")


def edges_of(shards: Sequence[Reference]) -> str:
    """A query for the `source` and `target` positions of the references of one relation."""
    listed = " UNION ALL ".join(f"SELECT key, {one.staged} AS parent FROM {one.file.table}" for one in shards)
    return f"""
        SELECT head.position AS source, tail.position AS target FROM ({listed}) AS listed
        JOIN vertices AS head ON head.type = {literal(shards[0].child)} AND head.key = listed.key
        JOIN vertices AS tail ON tail.type = {literal(shards[0].parent)} AND tail.key = listed.parent"""
