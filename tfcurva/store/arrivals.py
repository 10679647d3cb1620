"""From when on a store's edges and vertices are known, which says what a store that ended earlier would hold."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tfcurva.store.columns import stretches
from tfcurva.store.edge_reader import WEIGHTS
from tfcurva.store.edge_writer import CsrWriter, EdgeChunk
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import EDGE_TIME, NO_TIME, EdgeType, Manifest, VertexType
from tfcurva.store.open_store import OpenStore
from tfcurva.store.splits import END_OF_TIME
from tfcurva.store.timelines import times_of_edges, times_of_vertices
from tfcurva.store.views import ScratchColumn, ScratchFiles, view_of

_VERTICES_AT_ONCE = 1 << 18
_MEMORY_SHARE = 1 / 16  # Only single lists are read from such a view, and a `Predictor` keeps several.


def edges_as_known(store: OpenStore, relation: int) -> Iterator[EdgeChunk]:
    """A relation's edges with their weights, whose `times` say from when each is known."""
    return (as_known(store, relation, chunk) for chunk in store.edges(relation, only=[EDGE_TIME, WEIGHTS]))


def as_known(store: OpenStore, relation: int, chunk: EdgeChunk) -> EdgeChunk:
    """An edge that lacks the time which its relation has is never known."""
    entry, times = store.manifest.edge_types[relation], np.full(len(chunk.sources), NO_TIME)
    if entry.timeline is not None:
        times = times_of_edges(store.files, store.manifest, entry, chunk)
        times = np.where(times == NO_TIME, END_OF_TIME, times) if EDGE_TIME in entry.fields else times
    return dataclasses.replace(chunk, features={EDGE_TIME: times[:, None]})


def positive_edges(store: OpenStore, relation: int, before: int | None = None) -> Iterator[EdgeChunk]:
    """As they are known, and without those of weight 0."""
    for chunk in map(EdgeChunk.positives, edges_as_known(store, relation)):
        yield chunk if before is None else chunk.where(chunk.times < before)


def with_edges_before(graph: Graph, relations: Sequence[int], time: int) -> Graph:
    """Just these relations, in this order, with the edges that are known before a time. Its ids are positions."""
    files, entries, count = ScratchFiles(f"{graph.manifest.fingerprint()} {relations} {time}"), [], graph.num_vertices
    for number in relations:
        csr = CsrWriter(lambda _, dtype: ScratchColumn(graph.scratch, dtype, 1), count, weighted=False)
        for chunk in edges_as_known(graph, number):
            if len((chunk := chunk.where(chunk.times < time)).sources):
                csr.append(EdgeChunk(chunk.sources, chunk.targets))
        entries.append(EdgeType(graph.edge_types[number], 0, 0, 0, "", ""))
        csr.finish(entries[-1], files.add)
    manifest = Manifest([VertexType("vertex", count, 0, count - 1)], entries, files=files.described)
    return view_of(graph, manifest, files.columns, _MEMORY_SHARE)


def first_edge_times(store: OpenStore, relations: Iterable[int]) -> np.ndarray:
    """By position, the time from which an edge that leaves or reaches the vertex is known, or else `END_OF_TIME`."""
    firsts = np.full(store.manifest.num_vertices, END_OF_TIME)
    for number in relations:
        for chunk in edges_as_known(store, number):
            np.minimum.at(firsts, chunk.sources, chunk.times)
            np.minimum.at(firsts, chunk.targets, np.maximum(chunk.times, _own_times(store, chunk.sources)))
    return firsts


def arrival_times(store: OpenStore) -> np.ndarray:
    """By position, the time from which the vertex is known. One that no table lists arrives with its first edge."""
    manifest = store.manifest
    are_listed = [bool(entry.columns or entry.stored or entry.times) for entry in manifest.vertex_types]
    times = first_edge_times(store, () if all(are_listed) else range(len(manifest.edge_types)))
    for is_listed, own in zip(are_listed, manifest.positions, strict=True):
        for start, stop in stretches(own.start, own.stop, _VERTICES_AT_ONCE) if is_listed else ():
            times[start:stop] = _own_times(store, np.arange(start, stop))
    return times


def _own_times(store: OpenStore, positions: np.ndarray) -> np.ndarray:
    return times_of_vertices(store.files, store.manifest, positions, as_known=True)
