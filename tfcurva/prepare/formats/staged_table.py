"""Questions about a table's staged rows, and errors and notices that name those rows in its file."""

import contextlib
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.database import Database
from tfcurva.prepare.options import report_mended


class StagedTable:
    """The rows of the file at `path`, in the database's `table`."""

    path: Path
    table: str
    name_in_schema: str | None
    _database: Database

    def where(self, rowid: int) -> str:
        raise NotImplementedError

    def count(self, condition: str = "true") -> int:
        return self._database.value(f"SELECT count(*) FROM {self.table} WHERE {condition}")

    def measure(self, aggregate: str) -> Any:
        return self._database.value(f"SELECT {aggregate} FROM {self.table}")

    def first(self, condition: str, value: str) -> tuple | None:
        """The `rowid` and the `value` of the first staged row that meets `condition`."""
        return self._database.first(f"SELECT rowid, {value} FROM {self.table} WHERE {condition} ORDER BY rowid")

    def distinct(self, condition: str, value: str, most: int) -> list[str]:
        """The `value`s of the rows that meet `condition`. More than `most` of them means that some were left out."""
        rows = self._database.rows(
            f"SELECT DISTINCT {value} FROM {self.table} WHERE {condition} ORDER BY 1 LIMIT {most + 1}"
        )
        return [text for (text,) in rows]

    def refuse(self, condition: str, value: str, complaint: str) -> None:
        """Raises at the first staged row that meets `condition`. `complaint` gets its `value` in place of `{}`."""
        if found := self.first(condition, value):
            raise InputError(f"{self.where(found[0])}: {complaint.replace('{}', repr(found[1]), 1)}")

    def doubting(self, **entries: Any) -> contextlib.AbstractContextManager[None]:
        """A refusal in this block is listed with the import's others. `entries` settle it in a schema file."""
        return self._database.doubts.noting(self.name_in_schema, **entries)

    def tell(self, condition: str, value: str, complaint: str) -> None:
        """As `refuse`, but only gives notice of the first such row, and of how many there are."""
        ((count, row, found),) = self._database.rows(
            f"SELECT count(*), min(rowid), arg_min({value}, rowid) FROM {self.table} WHERE {condition}"
        )
        if count:
            notice(f"{self.where(row)}: {complaint.replace('{}', repr(found), 1)} Such rows: {count}.")

    def update(self, staged: str, value: str, condition: str) -> int:
        """Sets a staged field in the rows that meet `condition`, and returns their number."""
        return self._database.value(f"UPDATE {self.table} SET {staged} = {value} WHERE {condition}")

    def drop(self, condition: str, what: str) -> None:
        report_mended(self.path, self._database.value(f"DELETE FROM {self.table} WHERE {condition}"), f"dropped {what}")
