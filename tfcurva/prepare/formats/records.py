"""What the readers of all formats give: columns, SQL that scans them, and what the file says of its graph."""

from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from tfcurva.prepare.database import Database, identifier, opened
from tfcurva.prepare.formats.table_column import TableColumn, without_last_zeros
from tfcurva.prepare.options import ImportOptions

_MOST_DIGITS = 38  # Of DuckDB's decimals.
_COUNT_OF_NON_TEXTS = "SELECT count(x) - count(TRY(decode(x))) FROM (SELECT {} AS x FROM {} LIMIT 1000)"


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


def read_parquet(database: Database, file: Path, copy: Path, options: ImportOptions) -> Records:
    """`copy` is a free name, for a file with decimals that DuckDB would round."""
    wide = _wide_decimals(file)
    records = Records(_with_texts(file, wide, copy) if wide else file, [])
    with opened(records.file) as sql_path:
        rows = records.scan(sql_path)
        for name, kind, *_ in database.rows(f"DESCRIBE FROM {rows}"):
            sql = identifier(name)
            if name in wide:
                sql = without_last_zeros(sql)
            elif kind == "BLOB" and not database.value(_COUNT_OF_NON_TEXTS.format(sql, rows)):
                sql, kind = f"coalesce(TRY(decode({sql})), hex({sql}))", "VARCHAR"  # Hive writes strings as bytes.
            records.columns.append(TableColumn(name, sql, kind, options.codec))
    return records


def _wide_decimals(file: Path) -> list[str]:
    with file.open("rb") as stream:
        fields = pyarrow.parquet.read_schema(stream)
    return [one.name for one in fields if pa.types.is_decimal(one.type) and one.type.precision > _MOST_DIGITS]


def _with_texts(file: Path, names: list[str], copy: Path) -> Path:
    with file.open("rb") as stream:
        source = pyarrow.parquet.ParquetFile(stream)
        schema = pa.schema(one.with_type(pa.string()) if one.name in names else one for one in source.schema_arrow)
        with pyarrow.parquet.ParquetWriter(copy, schema) as writer:
            for batch in source.iter_batches():
                writer.write_batch(batch.cast(schema))
    return copy
