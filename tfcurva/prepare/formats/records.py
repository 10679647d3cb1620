"""What the readers of all formats give: columns, SQL that scans them, and what the file says of its graph."""

from dataclasses import dataclass, field
from pathlib import Path

from tfcurva.prepare.database import Database, identifier, opened
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.options import ImportOptions


@dataclass
class GraphNotes:
    """What a format states beside its rows."""

    has_named_ends: bool = False  # The first two columns are the ends by the format's own rules.
    is_undirected: bool = False
    end_types: tuple[str, str] | None = None  # If the two ends count their ids apart.
    id_counts: tuple[int, int] | None = None  # Each end's ids run from 1 to this, with or without edges.


@dataclass
class Records:
    """The rows of a Parquet file. Other formats override what differs."""

    file: Path  # What DuckDB reads, which may be a copy.
    columns: list[TableColumn]
    notes: GraphNotes = field(default_factory=GraphNotes)
    first_row: int = 1
    # "guessed" or "weak" where the first row was taken for a header without being told, and "comment" for a comment.
    header: str | None = None
    row_name: str = "row"

    def scan(self, sql_path: str, *, keeps_rejects: bool = False) -> str:
        """SQL for its rows. With `keeps_rejects`, a format that can have bad lines records them for a report."""
        return f"read_parquet({sql_path}, hive_partitioning = false)"

    @property
    def is_empty(self) -> str:
        return " AND ".join(f"{column.sql} IS NULL" for column in self.columns)


def read_parquet(database: Database, file: Path, options: ImportOptions) -> Records:
    records = Records(file, [])
    with opened(file) as sql_path:
        described = database.rows(f"DESCRIBE FROM {records.scan(sql_path)}")
    records.columns = [TableColumn(name, identifier(name), kind, options.codec) for name, kind, *_ in described]
    return records
