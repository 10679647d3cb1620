"""`PairEvidence`: one relation's edges from either end, from which the engine makes the figures of pairs."""

import secrets
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from tfcurva.inference.link_ends import Members
from tfcurva.inference.search import most_popular
from tfcurva.kernels import _engine
from tfcurva.prepare.edge_sorting import StagedEdges, staged_edges
from tfcurva.store.edge_writer import CsrWriter, EdgeChunk
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import EDGE_TIME, NO_TIME, EdgeType, Feature, Manifest, Timeline, VertexType
from tfcurva.store.views import ScratchColumn, ScratchFiles, view_of

Lists = tuple[np.ndarray, np.ndarray]  # Offsets and values.
_MOST_MEMORY_SHARE, _BUFFER_BYTES = 0.5, 16 << 20
_RECENT_SHARE = 16  # The span over what counts as lately.


class History(NamedTuple):
    """The edges of a source that the store lacks, each as its time and its target, oldest first."""

    edges: Sequence[tuple[int, int]] = ()
    is_undirected: bool = False


class PairEvidence:
    """Vertices go by their positions. Any thread may call it.

    Args:
        edges: With the `times` from which they are known.
        span: The length of time by which ages are measured, or None to ignore all times.
        joins_equals: Whether a target can be a source too.
    """

    def __init__(self, graph: Graph, edges: Iterable[EdgeChunk], span: int | None, joins_equals: bool) -> None:
        self._span, self.joins_equals = span, joins_equals
        files, count = ScratchFiles(secrets.token_hex(16)), graph.num_vertices
        with staged_edges(graph, edges) as staged:
            entries = [self._written(graph, staged, is_turned, files) for is_turned in (False, True)]
        manifest = Manifest([VertexType("vertex", count, 0, count - 1)], entries, files=files.described)
        size = _BUFFER_BYTES + 1.25 * sum(column.size for column in files.described.values())
        self._graph = view_of(graph, manifest, files.columns, min(size / graph.memory, _MOST_MEMORY_SHARE))
        self._engine = _engine.Shortlister(self._graph.native, joins_equals, span or 0)

    def known(self, sources: np.ndarray, times: np.ndarray) -> scipy.sparse.csr_array:
        """For each source, a row that is above 0 for the targets that it has before its time."""
        offsets, targets = self._engine.known(sources, times)
        shape = (len(sources), self._graph.num_vertices)
        return scipy.sparse.csr_array((np.ones(len(targets), np.float32), targets, offsets), shape)

    def popular(self, time: int, candidates: Members, count: int) -> Lists:
        """Those with the most edges before a time and, if there are times, those with the most of late."""
        lists = []
        for since in (NO_TIME,) if self._span is None else (NO_TIME, time - self._span // _RECENT_SHARE):
            counts = np.zeros(self._graph.num_vertices, np.float32)
            for chunk in self._graph.edges(1):
                is_counted = np.s_[:] if self._span is None else (chunk.times >= since) & (chunk.times < time)
                np.add.at(counts, chunk.sources[is_counted], np.float32(1))
            lists.append(most_popular(counts, candidates, count))
        return np.cumsum([0, *map(len, lists)]), np.concatenate(lists)

    def figures(
        self,
        sources: np.ndarray,
        times: np.ndarray,
        given: Lists,
        nominating: tuple[Lists, Lists, np.ndarray, int] | None = None,
        history: History | None = None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The offsets, the ascending targets and the figures of each source's list, which has what is `given`.

        Args:
            nominating: To add the best targets by each figure: those to leave out, the `popular` lists, which
                positions are candidates, and how many each figure may add.
            history: That of a source of -1.
        """
        nothing = np.zeros(len(sources) + 1, np.int64), np.empty(0, np.int64)
        left_out, popular, mask, count = nominating or (nothing, nothing, np.zeros(self._graph.num_vertices, bool), 0)
        edges, is_undirected = history or History()
        edges = [(NO_TIME, target) for _, target in edges] if self._span is None else list(edges)
        return self._engine.run(
            sources, times, given, left_out, popular, mask, count, edges, edges if is_undirected else []
        )

    def _written(self, graph: Graph, staged: StagedEdges, is_turned: bool, files: ScratchFiles) -> EdgeType:
        is_timed = self._span is not None
        csr = CsrWriter(lambda _, dtype: ScratchColumn(graph.scratch, dtype, 1), graph.num_vertices, False, is_timed)
        entry, times = EdgeType(str(is_turned), 0, 0, 0, "", ""), ScratchColumn(graph.scratch, "int64", 1)
        for chunk in staged.ordered(is_turned, is_timed):
            csr.append(chunk)
            times.append(chunk.times[: None if is_timed else 0])
        csr.finish(entry, files.add)
        if is_timed:
            entry.timeline = Timeline(files.add(times), entry.neighbors, has_timeless=False, is_reference=False)
            entry.fields = {EDGE_TIME: Feature(entry.timeline.times)}
        return entry
