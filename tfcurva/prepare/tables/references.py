"""Foreign keys: columns of a staged table whose values are the keys of vertices."""

from collections.abc import Sequence
from dataclasses import dataclass

from tfcurva.columns.sql import literal
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile


@dataclass
class Reference:
    """Each row of `file`, a vertex of the type `child`, has an edge to the `parent` that its `column` names, if any.

    Attributes:
        staged: The column's name in the staged table.
        passes_time: Whether a row without a time takes its parent's.
    """

    file: TableFile
    staged: str
    column: TableColumn
    child: str
    parent: str
    passes_time: bool = False

    @property
    def ends(self) -> dict[str, TableColumn]:
        return {self.staged: self.column}

    @property
    def end_types(self) -> dict[str, str]:
        return {self.staged: self.parent}

    @property
    def relation(self) -> str:
        return f"{self.child}:{self.column.name.replace(':', '_')}:{self.parent}"


def edges_of(shards: Sequence[Reference]) -> str:
    """A query for the `source` and `target` positions of the references of one relation."""
    listed = " UNION ALL ".join(f"SELECT key, {one.staged} AS parent FROM {one.file.table}" for one in shards)
    return f"""
        SELECT head.position AS source, tail.position AS target FROM ({listed}) AS listed
        JOIN vertices AS head ON head.type = {literal(shards[0].child)} AND head.key = listed.key
        JOIN vertices AS tail ON tail.type = {literal(shards[0].parent)} AND tail.key = listed.parent"""
