"""Files that hold a table in a form that DuckDB does not read. Each is written again as Parquet, or refused by name."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from tfcurva.errors import InputError
from tfcurva.prepare.arrays.files import load_archive, load_array
from tfcurva.prepare.spool import row_chunks

_EDGE_MEMBERS = ("edges", "edge_index")
_ENDS = pa.schema({"src": pa.int64(), "dst": pa.int64()})


def as_parquet(path: Path, copy: Path) -> Path | None:
    """Writes `copy` and returns it, if the file needs that."""
    if path.suffix.lower() in (".npy", ".npz"):
        _write_pairs(path, copy)
        return copy
    return None


def _write_pairs(path: Path, copy: Path) -> None:
    if path.suffix.lower() == ".npy":
        pairs = load_array(path)
    else:
        pairs = next(iter(load_archive(path, _EDGE_MEMBERS).values()), None)
    if pairs is None or pairs.ndim != 2 or 2 not in pairs.shape or pairs.dtype.kind not in "iu":
        raise InputError(
            f"As a table, {path} must hold edges: integers of shape (edges, 2) or (2, edges), in an .npz under the "
            f"name {' or '.join(_EDGE_MEMBERS)}. Other arrays go to --arrays or --feature_file."
        )
    with pyarrow.parquet.ParquetWriter(copy, _ENDS) as writer:
        for chunk in row_chunks(pairs.T if len(pairs) == 2 else pairs):
            writer.write_table(pa.table(list(chunk.T), schema=_ENDS))
