"""Single reads through the engine, by the vertices' positions. Unlike a mapped file, they hold nothing afterwards."""

import numpy as np
import scipy.sparse

from tfcurva.batching import keys
from tfcurva.batching.blocks import Blocks
from tfcurva.batching.requests import MetapathRequest
from tfcurva.batching.spec import SEEDS, BatchSpec, BoundSpec, Part, Read
from tfcurva.errors import ALL_NEIGHBORS
from tfcurva.store.graph import Graph
from tfcurva.store.views import ROWS_FIELD, ScratchColumn, with_rows

_KEY = (0, 0)


class Adjacency:
    """The rows of some relations' adjacency matrix, with up to `fanout` edges each."""

    def __init__(self, graph: Graph, relations: list[int], fanout: int = ALL_NEIGHBORS) -> None:
        self._graph = graph
        self._spec = MetapathRequest([relations], [fanout], "blocks").bind(graph)

    def lists(self, distinct_positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Offsets, and the neighbours' positions. Parallel edges stay apart."""
        batch = self._spec.maker.sample(self._graph.ids_at(distinct_positions), *_KEY)
        hop = Blocks(batch).hop(0)
        return hop.offsets, self._graph.positions_of(batch[keys.IDS])[hop.neighbors]

    def with_selves(self, positions: np.ndarray) -> scipy.sparse.csr_array:
        """A column for every position, which is above 0 for a vertex's neighbours and for that vertex itself."""
        distinct, rows = np.unique(positions, return_inverse=True)
        offsets, neighbors = self.lists(distinct)
        columns = np.insert(neighbors, offsets[:-1], distinct)
        entries = (np.ones(len(columns), np.float32), columns, offsets + np.arange(len(offsets)))
        return scipy.sparse.csr_array(entries, (len(distinct), self._graph.num_vertices))[rows]


def selves(positions: np.ndarray, num_vertices: int) -> scipy.sparse.csr_array:
    """For each position, a row that is above 0 in that column alone."""
    entries = (np.ones(len(positions), np.float32), positions, np.arange(len(positions) + 1))
    return scipy.sparse.csr_array(entries, (len(positions), num_vertices))


class VertexRows:
    """A scratch column with a row for each vertex."""

    def __init__(self, graph: Graph, column: ScratchColumn) -> None:
        self.width, self.between = column.width, column.read
        read = Read(keys.DENSE, "float32", SEEDS, (Part("values", column.width, ROWS_FIELD),))
        self._spec = BoundSpec(BatchSpec((), (read,)), with_rows(graph, column, memory_share=0.25))

    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        return self._spec.maker.sample(positions, *_KEY)[keys.DENSE]
