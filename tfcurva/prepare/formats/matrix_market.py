"""Matrix Market's files, through SciPy. Rows and columns keep the numbers that the file gives them, from 1."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import scipy.io
import scipy.sparse

from tfcurva.errors import InputError
from tfcurva.prepare.formats.records import GraphNotes
from tfcurva.store.memory import format_bytes

BANNER = b"%%matrixmarket"
_BYTES_PER_ENTRY = 64  # Two indices and a value, in SciPy's arrays and again in Arrow's.


def write_entries(path: Path, text: Path, copy: Path, memory: int) -> GraphNotes:
    """Writes the entries of `text`, the plain copy of `path`, as Parquet. A symmetric matrix gives both halves."""
    try:
        rows, columns, entries, _, kind, symmetry = scipy.io.mminfo(text)
        needed = entries * _BYTES_PER_ENTRY * (1 if symmetry == "general" else 2)
        if kind == "complex":
            raise ValueError("its values are complex, and so no weights")
        if needed > memory:
            raise InputError(
                f"{path} is Matrix Market, which is read in memory and needs about {format_bytes(needed)}. "
                "Raise --memory, or save the entries as CSV."
            )
        matrix = scipy.sparse.coo_array(scipy.io.mmread(text, spmatrix=False))
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise InputError(f"Cannot read {path} as Matrix Market: {str(error).rstrip('.')}. Mend that.") from None
    table = {"src": matrix.row + 1, "dst": matrix.col + 1}
    if kind != "pattern":
        table["weight"] = matrix.data
    pyarrow.parquet.write_table(pa.table(table), copy)
    return GraphNotes(
        is_undirected=symmetry == "symmetric",
        end_types=None if rows == columns else ("row", "column"),
        id_counts=(rows, columns),
    )
