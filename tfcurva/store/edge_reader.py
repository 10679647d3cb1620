"""Streams one edge type of a store, in its order."""

import bisect
from collections.abc import Collection, Iterator

import numpy as np

from tfcurva.errors import StoreError
from tfcurva.store.columns import map_values, read_rows, stretches
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.held_files import Folder
from tfcurva.store.manifest import EdgeType, Manifest

WEIGHTS = "#weights"
_CHUNK_BYTES = 8 << 20


def read_edges(
    store: Folder, manifest: Manifest, edge_type: EdgeType, *, only: Collection[str] | None = None
) -> Iterator[EdgeChunk]:
    """Raw fields come among the features. With `only`, the chunks have just these, and no weights but as `WEIGHTS`."""
    offsets = map_values(store / edge_type.offsets, manifest.files[edge_type.offsets])
    is_corrupt = offsets[0] != 0 or offsets[-1] != edge_type.count or np.any(offsets[1:] < offsets[:-1])
    features = {name: one.values for name, one in edge_type.stored.items() if only is None or name in only}
    step = max(_CHUNK_BYTES // (16 + 4 * sum(manifest.files[file].width for file in features.values())), 1)

    def read(file: str, start: int, stop: int) -> np.ndarray:
        return read_rows(store / file, manifest.files[file], start, stop)

    for start, stop in stretches(0, edge_type.count, step):
        targets = read(edge_type.neighbors, start, stop)[:, 0]
        if is_corrupt or targets.max() >= manifest.num_vertices:
            raise StoreError(f"The edges of {store} are corrupt. Run `tfcurva verify` on it, and import it again.")
        first, last = np.searchsorted(offsets, np.array([start, stop - 1], np.uint64), "right") - 1
        counts = np.diff(offsets[first : last + 2].astype(np.int64).clip(start, stop))
        yield EdgeChunk(
            np.repeat(edge_type.first_source + np.arange(first, last + 1), counts),
            targets.astype(np.int64),
            read(edge_type.weights, start, stop)[:, 0]
            if (only is None or WEIGHTS in only) and edge_type.weights
            else None,
            {name: read(file, start, stop) for name, file in features.items()},
        )


def degrees_between(store: Folder, manifest: Manifest, start: int, stop: int) -> np.ndarray:
    """How many edges, of all relations, leave each of the vertices at these positions."""
    degrees = np.zeros(stop - start, np.int64)
    for relation in manifest.edge_types:
        first = relation.first_source
        low, high = max(start, first), min(stop, first + relation.num_sources)
        if low < high:
            column = manifest.files[relation.offsets]
            offsets = read_rows(store / relation.offsets, column, low - first, high - first + 1)
            bounds = offsets[:, 0].astype(np.int64)
            degrees[low - start : high - start] += bounds[1:] - bounds[:-1]
    return degrees


def find_edges(
    store: Folder, manifest: Manifest, edge_type: EdgeType, sources: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of positions, the row of its first edge, and how many edges it has."""
    offsets, neighbors = (
        map_values(store / file, manifest.files[file]) for file in (edge_type.offsets, edge_type.neighbors)
    )
    rows = sources - edge_type.first_source
    starts, ends = (offsets[(rows + side).clip(0, edge_type.num_sources)].tolist() for side in (0, 1))
    lists = list(zip(targets.tolist(), starts, ends, strict=True))
    firsts = np.array([bisect.bisect_left(neighbors, *one) for one in lists], np.int64)
    return firsts, np.array([bisect.bisect_right(neighbors, *one) for one in lists], np.int64) - firsts
