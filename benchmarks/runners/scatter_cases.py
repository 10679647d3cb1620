"""The inputs and the timing loop that every side of the scatter benchmark shares. It needs NumPy alone."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

JOB = json.loads(sys.argv[1])
# A call is repeated at least this often, unless that takes too long, and more often while it has taken little time.
_LEAST_RUNS, _MOST_RUNS, _LEAST_SECONDS, _MOST_SECONDS = 4, 30, 0.1, 1.2


def indices() -> dict[str, np.ndarray]:
    sources, targets = np.load(JOB["edges"]).astype(np.int64)
    order = np.argsort(targets, kind="stable")
    pointer = np.searchsorted(targets[order], np.arange(JOB["vertices"] + 1))
    return {"index": targets, "sorted": targets[order], "pointer": pointer, "neighbors": sources[order]}


def values(rows: int, width: int) -> np.ndarray:
    """Normal values. A block of prime length repeats, since drawing gigabytes would take longer than the benchmark."""
    return np.resize(np.random.default_rng(0).standard_normal(10_000_019, np.float32), (rows, width))


def measure(call: Callable[[], Any]) -> dict[str, float]:
    """The best time, and a summary of the result by which the sides check each other."""
    times: list[float] = []
    while len(times) < (_MOST_RUNS if sum(times[1:]) < _LEAST_SECONDS else _LEAST_RUNS) and sum(times) < _MOST_SECONDS:
        result = None  # Frees the last one first.
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return {"seconds": min(times), "sample": float(np.median(np.abs(np.asarray(result[:: len(result) // 1000]))))}


def fitting(cases: dict[str, Any], width: int) -> dict[str, Any]:
    """The softmax holds about nine tensors per edge at once, which at the widest is too much for the peers."""
    return {name: case for name, case in cases.items() if name != "scatter_softmax" or width <= 128}
