"""The order in which a store keeps its vertices' rows, so that a pass over all vertices can read them in sequence."""

import numpy as np

from tfcurva.store.columns import stretches
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import VertexType
from tfcurva.store.views import ScratchColumn

_SLICES_IN_MEMORY, _CHUNKS_IN_A_SLICE = 8, 8
_LEAST_SLICE = 1 << 16
_PLACE_BYTES = 4  # `pack` takes no more vertices than that can number.


class StoredOrder:
    """Gives each vertex a place. Each type's places are its own positions, permuted as its features are.

    Attributes:
        place_of_vertex: None if no type is packed, so that places are positions.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._slice = max(graph.memory // _SLICES_IN_MEMORY // _PLACE_BYTES, _LEAST_SLICE)
        self.place_of_vertex: ScratchColumn | None = None
        entries = self._graph.manifest.vertex_types
        if not any(map(_row_file, entries)):
            return
        self.place_of_vertex = ScratchColumn(graph.scratch, "uint32", 1)
        self._vertex_at_place = ScratchColumn(graph.scratch, "uint32", 1)
        for entry, owner in zip(entries, self._graph.schema.vertex_types, strict=True):
            for start, stop in stretches(0, entry.count, self._slice):
                self.place_of_vertex.append(owner.first + self._rows(entry, start, stop))
                self._vertex_at_place.append(owner.first + self._vertices_in_rows(entry, start, stop))

    def positions_between(self, start: int, end: int) -> np.ndarray:
        """The positions of the vertices at these places."""
        if self.place_of_vertex is None:
            return np.arange(start, end)
        return self._vertex_at_place.read(start, end)[:, 0].astype(np.int64)

    def _rows(self, entry: VertexType, start: int, stop: int) -> np.ndarray:
        if (file := _row_file(entry)) is None:
            return np.arange(start, stop)
        return self._graph.read_file(file, start, stop)[:, 0]

    def _vertices_in_rows(self, entry: VertexType, start: int, stop: int) -> np.ndarray:
        if _row_file(entry) is None:
            return np.arange(start, stop)
        vertices, step = np.zeros(stop - start, np.uint32), self._slice // _CHUNKS_IN_A_SLICE
        for first in range(0, entry.count, step):
            rows = self._rows(entry, first, first + step)
            inside = np.flatnonzero((rows >= start) & (rows < stop))
            vertices[rows[inside] - start] = first + inside
        return vertices


def _row_file(entry: VertexType) -> str | None:
    if entry.packed_rows is not None:  # Its rows have gaps, so it is read in the order of the vertices.
        return None
    return next(filter(None, (one.row_of_vertex for one in entry.stored.values())), None)
