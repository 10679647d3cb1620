"""The order of one vertex type's feature rows: hot first, and never reached last."""

import numpy as np

from tfcurva.prepare.database import chunk_rows

_HOT, _COLD, _UNREACHED = (np.uint64(tier << 62) for tier in range(3))
_VERTEX_BITS, _RANK_BITS = 32, 30
MAX_VERTICES = 1 << _VERTEX_BITS


def rows_by_heat(visits: np.ndarray, signatures: np.ndarray | None, hot_visits: float) -> np.ndarray:
    """Returns each vertex's uint32 row. With `signatures`, those below `hot_visits` are grouped by signature."""
    # One integer per vertex holds its tier, its rank there and itself, so that the sort needs no second array.
    keys, step = np.empty(len(visits), np.uint64), chunk_rows(256)
    for start in range(0, len(visits), step):
        part = visits[start : start + step]
        coolness = ((~part.view(np.uint32) & 0x7FFFFFFF) >> 1).astype(np.uint64)  # A float's bits sort as it does.
        ranks = _HOT | coolness << np.uint64(_VERTEX_BITS)
        if signatures is not None:
            groups = (signatures[start : start + step] % (1 << _RANK_BITS)).astype(np.uint64)
            ranks = np.where(part >= hot_visits, ranks, _COLD | groups << np.uint64(_VERTEX_BITS))
        keys[start : start + step] = np.where(part > 0, ranks, _UNREACHED) | np.arange(
            start, start + len(part), dtype=np.uint64
        )
    keys.sort()
    rows = np.empty(len(visits), np.uint32)
    for start in range(0, len(keys), step):
        vertices = keys[start : start + step] % np.uint64(MAX_VERTICES)
        rows[vertices] = np.arange(start, start + len(vertices))
    return rows


def vertices_by_row(rows: np.ndarray) -> np.ndarray:
    vertices, step = np.empty_like(rows), chunk_rows(256)
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        vertices[part] = np.arange(start, start + len(part))
    return vertices
