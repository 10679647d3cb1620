"""Permutes rows that do not fit in memory: deals them into buckets on disk, and then orders each bucket."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np


def permute_rows(
    read: Callable[[int, int], np.ndarray], destinations: np.ndarray, chunk_rows: int, scratch: Path
) -> Iterator[np.ndarray]:
    """Yields all rows in their new order. `read(start, stop)` gives old rows, and row `r` goes to `destinations[r]`."""
    count = len(destinations)
    empty = read(0, 0)
    record = np.dtype([("place", np.uint32), ("row", np.void, empty.shape[1] * empty.itemsize)])
    # A bucket holds one chunk of new rows, so its size and its place in the file are known ahead.
    filled = np.arange(0, count, chunk_rows)
    with tempfile.TemporaryFile(dir=scratch) as file:
        for start in range(0, count, chunk_rows):
            buckets, places = np.divmod(destinations[start : start + chunk_rows], chunk_rows)
            order = np.argsort(buckets.astype(np.min_scalar_type(len(filled))), kind="stable")
            records = np.empty(len(order), record)
            records["place"] = places[order]
            records["row"] = read(start, start + len(order)).view(record["row"])[order, 0]
            sizes = np.bincount(buckets, minlength=len(filled))
            for bucket, part in enumerate(np.split(records, np.cumsum(sizes)[:-1])):
                file.seek(int(filled[bucket]) * record.itemsize)
                file.write(part.view(np.uint8).data)
            filled += sizes
        file.seek(0)
        for start in range(0, count, chunk_rows):
            records = np.frombuffer(file.read(min(chunk_rows, count - start) * record.itemsize), record)
            rows = np.empty(len(records), record["row"])
            rows[records["place"]] = records["row"]
            yield rows.view(empty.dtype).reshape(len(rows), -1)
