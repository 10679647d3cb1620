"""Applies added and removed pairs to an edge type's stream of arcs."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tfcurva.prepare.rewire.topology import pack_pairs, unpack
from tfcurva.store.edge_splits import NO_SPLIT
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.manifest import CATEGORIES, EDGE_LABEL, EDGE_SPLIT, MISSING_FLAGS, NO_CATEGORY

ADDED = "added"
_OF_ADDED_EDGES = {ADDED: 1, CATEGORIES: NO_CATEGORY, MISSING_FLAGS: 1, EDGE_LABEL: np.nan, EDGE_SPLIT: NO_SPLIT}


def is_among(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    if len(ascending) == 0:
        return np.zeros(len(values), bool)
    return ascending[np.searchsorted(ascending, values).clip(max=len(ascending) - 1)] == values


def edited(chunks: Iterable[EdgeChunk], added: np.ndarray, removed: np.ndarray, weight: float) -> Iterator[EdgeChunk]:
    """A removed pair loses all its arcs. An added one gets an arc each way, with no values and `added` set."""
    low, high = unpack(added)
    arcs = np.sort(np.concatenate([low << 32 | high, high << 32 | low]))
    chunk = None
    for chunk in chunks:
        chunk.features.setdefault(ADDED, np.zeros((len(chunk.sources), 1), np.uint8))
        due = np.searchsorted(arcs, chunk.sources[-1] << 32 | chunk.targets[-1])
        yield _merged(chunk, ~is_among(pack_pairs(chunk.sources, chunk.targets), removed), arcs[:due], weight)
        arcs = arcs[due:]
    if chunk is not None:
        yield _merged(chunk, np.zeros(len(chunk.sources), bool), arcs, weight)


def _merged(chunk: EdgeChunk, kept: np.ndarray, arcs: np.ndarray, weight: Any) -> EdgeChunk:
    values: dict[str, Any] = {name: _OF_ADDED_EDGES.get(name, 0) for name in chunk.features}
    places = np.searchsorted((chunk.sources << 32 | chunk.targets)[kept], arcs)
    return chunk.where(kept).with_inserted(places, EdgeChunk(arcs >> 32, arcs & 0xFFFFFFFF, weight, values))
