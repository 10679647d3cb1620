"""Lists of indices, which stand for rows of zeros with ones at those places."""

import numpy as np
import pyarrow as pa
import pyarrow.compute

MAX_WIDTH = 1 << 16
RULE = f"indices must be whole numbers from 0 to {MAX_WIDTH - 1}"


def multi_hot(lists: pa.Array, width: int, if_null: float = 0.0) -> np.ndarray:
    rows = np.zeros((len(lists), width), np.float32)
    rows[pyarrow.compute.list_parent_indices(lists).to_numpy(), lists.flatten().to_numpy().astype(np.int64)] = 1
    rows[lists.is_null().to_numpy(zero_copy_only=False)] = if_null
    return rows
