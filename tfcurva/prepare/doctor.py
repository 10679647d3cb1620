"""`doctor`: what this machine gives the engine."""

import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from tfcurva.errors import InputError
from tfcurva.store.graph import open_for_job
from tfcurva.store.memory import memory_bytes
from tfcurva.store.writer import write_store

_ROW_BYTES, _ROWS_PER_CHUNK = 4096, 1024
_STRIDE = 4  # Rows this far apart never share a read.


def doctor(folder: str | os.PathLike = ".", *, size: str | int = "512MiB") -> dict[str, Any]:
    """Tells whether this machine gives io_uring and O_DIRECT, and how fast a directory's disk is.

    Args:
        folder: Where to write a store, which is read back through the engine and then removed.
        size: How much to write and read.
    """
    if not Path(folder).is_dir():
        raise InputError(f"{folder} is not a directory. Name one on the disk that is to hold your stores.")
    chunks = max(memory_bytes(size) // (_ROW_BYTES * _ROWS_PER_CHUNK), 1)
    rows = chunks * _ROWS_PER_CHUNK
    chunk = np.random.default_rng(0).random((_ROWS_PER_CHUNK, _ROW_BYTES // 4), np.float32)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".tfcurva-doctor-") as scratch:
        store, start = Path(scratch, "store"), time.perf_counter()
        with write_store(store, made_by={"stage": "doctor"}) as writer:
            vertices = writer.add_vertex_type("vertex", range(rows), keys_are_ids=True)
            writer.add_vertex_feature(vertices, "feature", [chunk] * chunks)
        write_seconds = time.perf_counter() - start
        graph = open_for_job(store, rows * _ROW_BYTES // 4)
        unpinned = np.arange(graph.stats()["pinned_bytes"] // _ROW_BYTES + 1, rows)

        def rows_per_second(ids: np.ndarray) -> float:
            start = time.perf_counter()
            graph.native.read_feature(ids, "feature", 1, False)  # One value of each: this times the disk.
            return len(ids) / (time.perf_counter() - start)

        rows_per_second(unpinned[:1])  # Loads the pinned rows.
        return {
            "io_uring": graph.reader == "io_uring",
            "o_direct": _takes_o_direct(store / vertices.features["feature"].values),
            "random_reads_per_second": round(rows_per_second(unpinned[::_STRIDE])),
            "read_megabytes_per_second": round(rows_per_second(unpinned) * _ROW_BYTES / 1e6),
            "write_megabytes_per_second": round(rows * _ROW_BYTES / write_seconds / 1e6),
            "cores": len(os.sched_getaffinity(0)),
            "default_memory_bytes": memory_bytes(None),
        }


def _takes_o_direct(file: Path) -> bool:
    try:
        os.close(os.open(file, os.O_RDONLY | os.O_DIRECT))
    except OSError:
        return False
    return True
