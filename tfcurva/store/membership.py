"""Which of many 64-bit hashes are among many others, in linear time and within a share of a graph's `memory`."""

import itertools
import math
import tempfile
from collections.abc import Iterable

import numpy as np

from tfcurva.store.graph import Graph
from tfcurva.store.views import ScratchColumn

_MEMORY_SHARE, _LEAST_BYTES, _BYTES_PER_HASH = 0.125, 8 << 20, 48
_RANGE_BITS = 10
_RANGE_STARTS = np.arange(1 << _RANGE_BITS, dtype=np.uint64) << np.uint64(64 - _RANGE_BITS)


def are_among(asked: Iterable[np.ndarray], known: Iterable[np.ndarray], graph: Graph) -> np.ndarray:
    """For each row of the `asked` chunks, whether one of its hashes is in a `known` chunk. Those must each ascend."""
    questions, answers, count = _Runs(graph, 2), _Runs(graph, 1), 0
    for chunk in asked:
        order = np.argsort(chunk, axis=None)
        questions.add(chunk.reshape(-1)[order], (count + order // chunk.shape[1]).astype(np.uint64))
        count += len(chunk)
    if not count:
        return np.zeros(0, bool)
    for chunk in known:
        answers.add(chunk)
    with tempfile.TemporaryFile(dir=graph.scratch) as file:
        flags = np.memmap(file, bool, "w+", shape=count)
    # Hashes are spread evenly, so equal ranges of them hold equal shares.
    room = max(graph.memory * _MEMORY_SHARE, _LEAST_BYTES)
    passes = math.ceil((questions.count + answers.count) * _BYTES_PER_HASH / room)
    for first, end in itertools.pairwise(np.unique(np.linspace(0, len(_RANGE_STARTS), passes + 1).astype(int))):
        (hashes, rows), found = questions.between(first, end).T, np.sort(answers.between(first, end)[:, 0])
        if len(found):
            flags[rows[found.take(np.searchsorted(found, hashes), mode="clip") == hashes]] = True
    return flags


class _Runs:
    """Ascending chunks of hashes in a scratch file, each hash with the values that came beside it."""

    def __init__(self, graph: Graph, width: int) -> None:
        self._column = ScratchColumn(graph.scratch, "uint64", width)
        self._bounds: list[np.ndarray] = []

    @property
    def count(self) -> int:
        return self._column.rows

    def add(self, hashes: np.ndarray, *beside: np.ndarray) -> None:
        self._bounds.append(self.count + np.r_[np.searchsorted(hashes, _RANGE_STARTS), len(hashes)])
        self._column.append(np.stack([hashes, *beside], axis=1))

    def between(self, first_range: int, end_range: int) -> np.ndarray:
        parts = [self._column.read(int(bounds[first_range]), int(bounds[end_range])) for bounds in self._bounds]
        return np.concatenate(parts or [self._column.read(0, 0)])
