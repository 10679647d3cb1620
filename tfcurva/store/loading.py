"""Loads a store that fits in memory ahead of its first use."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tfcurva.store.graph import Graph

_LEAST_BYTES = 256 << 20  # A smaller store loads at once.
_MOST_SHARE_OF_MEMORY = 0.75  # Above this, batches may take the room of rows that were loaded.


def start_loading(graph: Graph) -> None:
    """Returns at once. A fault is left for the first real read, which meets it too."""
    size = sum(column.size for column in graph.manifest.files.values())
    if _LEAST_BYTES <= size <= _MOST_SHARE_OF_MEMORY * graph.memory:
        pool = ThreadPoolExecutor(1)
        pool.submit(_read_a_few_vertices, graph)
        pool.shutdown(wait=False)


def _read_a_few_vertices(graph: Graph) -> None:
    """Each file is loaded by its first read."""
    ids = graph.ids_at(np.arange(0, graph.num_vertices, graph.num_vertices // 64 + 1))
    for name in graph.features:
        graph.read_field(ids, name)
    graph.native.sample_ids(ids, [1], 0)
