"""Permutes rows that do not fit in memory: deals them into buckets on disk, and then orders each bucket."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np

_Result = TypeVar("_Result")


def permute_rows(
    read: Callable[[int, int], np.ndarray], destinations: np.ndarray, chunk_rows: int, scratch: Path
) -> Iterator[np.ndarray]:
    """Yields all rows in their new order. `read(start, stop)` gives old rows, and row `r` goes to `destinations[r]`."""
    count = len(destinations)
    empty = read(0, 0)
    record = np.dtype([("place", np.uint32), ("row", np.void, empty.shape[1] * empty.itemsize)])
    # A bucket holds one chunk of new rows, so its size and its place in the file are known ahead.
    filled = np.arange(0, count, chunk_rows)

    def sort_by_bucket(start: int) -> tuple[np.ndarray, np.ndarray]:
        buckets, places = np.divmod(destinations[start : start + chunk_rows], chunk_rows)
        order = np.argsort(buckets.astype(np.min_scalar_type(len(filled))), kind="stable")
        records = np.empty(len(order), record)
        records["place"] = places[order]
        records["row"] = read(start, start + len(order)).view(record["row"])[order, 0]
        return records, np.bincount(buckets, minlength=len(filled))

    def read_bucket(start: int) -> np.ndarray:
        records = np.empty(min(chunk_rows, count - start), record)
        file.readinto(records.view(np.uint8).data)
        rows = np.empty(len(records), record["row"])
        rows[records["place"]] = records["row"]
        return rows.view(empty.dtype).reshape(len(rows), -1)

    with tempfile.TemporaryFile(dir=scratch) as file:
        for records, sizes in _one_ahead(sort_by_bucket, range(0, count, chunk_rows)):
            for bucket, part in enumerate(np.split(records, np.cumsum(sizes)[:-1])):
                file.seek(int(filled[bucket]) * record.itemsize)
                file.write(part.view(np.uint8).data)
            filled += sizes
        file.seek(0)
        yield from _one_ahead(read_bucket, range(0, count, chunk_rows))


def _one_ahead(make: Callable[[int], _Result], arguments: range) -> Iterator[_Result]:
    """`map`, which makes the next result on another thread while this one is used."""
    with ThreadPoolExecutor(1) as pool:
        ready = None
        for argument in arguments:
            coming = pool.submit(make, argument)
            if ready:
                yield ready.result()
            ready = coming
        if ready:
            yield ready.result()
