"""Parks a stream of rows in a scratch file, for when it must be read twice or beside another."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from tfcurva.prepare.database import chunk_rows


def spool(chunks: Iterable[np.ndarray], scratch: Path) -> np.ndarray:
    """Returns all rows as one mapped array. The file has no name, and goes when the array does."""
    rows, chunk = 0, np.empty((0, 1))
    with tempfile.TemporaryFile(dir=scratch) as file:
        for chunk in chunks:
            file.write(np.ascontiguousarray(chunk).tobytes())
            rows += len(chunk)
        file.flush()
        shape = (rows, *chunk.shape[1:])
        return np.memmap(file, chunk.dtype, "r", shape=shape) if file.tell() else np.empty(shape, chunk.dtype)


def row_chunks(array: Any) -> Iterator[np.ndarray]:
    """Cuts a NumPy array or a SciPy CSR matrix into dense chunks of rows."""
    step = chunk_rows(8 * int(np.prod(array.shape[1:])))
    for start in range(0, array.shape[0], step):
        chunk = array[start : start + step]
        yield chunk.toarray() if scipy.sparse.issparse(chunk) else np.asarray(chunk)
