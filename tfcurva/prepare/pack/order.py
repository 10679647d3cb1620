"""The order of one vertex type's feature rows: hot first, and never reached last."""

import numpy as np

from tfcurva.errors import InputError
from tfcurva.prepare.database import chunk_rows
from tfcurva.store.columns import stretches
from tfcurva.store.memory import format_bytes

_HOT, _COLD, _UNREACHED = (np.uint64(tier << 62) for tier in range(3))
_VERTEX_BITS, _RANK_BITS = 32, 30
_MAX_VERTICES = 1 << _VERTEX_BITS
# A vertex's visits, its sort key and its row, and its signature if there is one. Chunks share the rest of `memory`.
_BYTES_PER_VERTEX, _SIGNATURE_BYTES, _LEAST_CHUNK_BYTES = 16, 4, 1 << 16
_CHUNKS_IN_MEMORY, _LARGEST_CHUNK_BYTES = 10, 128 << 20


def chunk_bytes_for(num_vertices: int, budget: int, minhash: bool) -> int:
    """The size of the chunks that the order of so many vertices leaves room for."""
    if num_vertices > _MAX_VERTICES:
        raise InputError(f"`pack` takes at most {_MAX_VERTICES} vertices, but the store has {num_vertices}.")
    arrays = num_vertices * (_BYTES_PER_VERTEX + _SIGNATURE_BYTES * minhash)
    if budget < (needed := arrays + _CHUNKS_IN_MEMORY * _LEAST_CHUNK_BYTES):
        raise InputError(f"Packing {num_vertices} vertices needs --memory of {format_bytes(needed * 1.01)} or more.")
    # The sort keys are gone by the time that rows move.
    return min(max(budget - arrays, arrays // 4) // _CHUNKS_IN_MEMORY, _LARGEST_CHUNK_BYTES)


def rows_by_heat(visits: np.ndarray, signatures: np.ndarray | None, hot_visits: float) -> np.ndarray:
    """Returns each vertex's uint32 row. With `signatures`, those below `hot_visits` are grouped by signature."""
    # One integer per vertex holds its tier, its rank there and itself, so that the sort needs no second array.
    keys = np.empty(len(visits), np.uint64)
    for start, stop in stretches(0, len(visits), chunk_rows(256)):
        part = visits[start:stop]
        coolness = ((~part.view(np.uint32) & 0x7FFFFFFF) >> 1).astype(np.uint64)  # A float's bits sort as it does.
        ranks = _HOT | coolness << np.uint64(_VERTEX_BITS)
        if signatures is not None:
            groups = (signatures[start:stop] % (1 << _RANK_BITS)).astype(np.uint64)
            ranks = np.where(part >= hot_visits, ranks, _COLD | groups << np.uint64(_VERTEX_BITS))
        keys[start:stop] = np.where(part > 0, ranks, _UNREACHED) | np.arange(start, stop, dtype=np.uint64)
    keys.sort()
    keys %= np.uint64(_MAX_VERTICES)
    return inverse(keys)


def inverse(permutation: np.ndarray) -> np.ndarray:
    """Turns each row's vertex into each vertex's uint32 row, or the other way round."""
    places = np.empty(len(permutation), np.uint32)
    for start, stop in stretches(0, len(places), chunk_rows(256)):
        places[permutation[start:stop]] = np.arange(start, stop)
    return places
