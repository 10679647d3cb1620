"""Foreign keys: columns of a staged table whose values are the keys of vertices."""

from dataclasses import dataclass

from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.options import report_mended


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

    @property
    def edges(self) -> str:
        """A query for their `source` and `target` positions."""
        return f"""
            SELECT head.position AS source, tail.position AS target FROM {self.file.table} AS listed
            JOIN vertices AS head ON head.type = {literal(self.child)} AND head.key = listed.key
            JOIN vertices AS tail ON tail.type = {literal(self.parent)} AND tail.key = listed.{self.staged}"""

    def check(self, database: Database) -> None:
        file, staged = self.file, self.staged
        parents = f"FROM vertices WHERE vertices.type = {literal(self.parent)} AND vertices.key = {staged}"
        dangles = f"{staged} IS NOT NULL AND NOT EXISTS ({parents})"
        if file.options.on_dangling == "drop":
            count = database.value(f"UPDATE {file.table} SET {staged} = NULL WHERE {dangles}")
            report_mended(file.path, count, f"dropped edges to rows that {self.parent} lacks")
        elif found := database.first(f"SELECT rowid, {staged} FROM {file.table} WHERE {dangles} ORDER BY rowid"):
            raise InputError(
                f"{file.where(found[0])}: column {self.column.name!r} of table {self.child} refers to {found[1]!r}, "
                f"which is no key of table {self.parent}. Such rows: {file.count(dangles)} of {file.count()}. Add the "
                "row there, or pass --on_dangling=add, or drop to leave out those edges. If the column refers to "
                "something else, say so in a file from --write_schema."
            )
