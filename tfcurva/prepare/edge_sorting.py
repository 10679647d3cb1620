"""Sorts a job's edges from either end, on disk where they do not fit."""

import contextlib
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from tfcurva.prepare.database import Database
from tfcurva.prepare.tables.listed_vertices import database_beside
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import EDGE_TIME


class StagedEdges:
    """Edges with `times`, in no order."""

    def __init__(self, database: Database, chunks: Iterable[EdgeChunk]) -> None:
        self._database = database
        database.run("CREATE TABLE edges (source BIGINT, target BIGINT, time BIGINT)")
        for chunk in chunks:
            columns = {"source": chunk.sources, "target": chunk.targets, "time": np.ascontiguousarray(chunk.times)}
            database.connection.from_arrow(pa.table(columns)).insert_into("edges")

    def ordered(self, is_turned: bool, by_time: bool) -> Iterator[EdgeChunk]:
        """By source, and within each list by target or by time. Turned, each edge's two ends change places."""
        ends = "target, source" if is_turned else "source, target"
        order = "1, 3, 2" if by_time else "1, 2, 3"
        for batch in self._database.batches(f"SELECT {ends}, time FROM edges ORDER BY {order}"):
            sources, targets, times = (column.to_numpy() for column in batch.columns)
            yield EdgeChunk(sources, targets, None, {EDGE_TIME: times[:, None]})


@contextlib.contextmanager
def staged_edges(graph: Graph, chunks: Iterable[EdgeChunk]) -> Iterator[StagedEdges]:
    with database_beside(graph) as database:
        yield StagedEdges(database, chunks)
