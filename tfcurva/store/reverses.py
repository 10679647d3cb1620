"""Finds the relations that hold another's edges turned round, whether or not the store says so."""

import numpy as np

from tfcurva.store import hashing
from tfcurva.store.open_store import OpenStore


def with_reverses(store: OpenStore, number: int) -> list[int]:
    """The relation, and then its reverses. Users often import one as a table of its own."""
    relations = store.schema.relations
    own, found = relations[number], [number]
    for other_number, other in enumerate(relations):
        is_alike = other.count == own.count > 0 and set(other.sources) & set(own.targets)
        if other_number == number or not is_alike:
            continue
        if other.name == own.reverse or _checksum(store, other_number) == _checksum(store, number, turned=True):
            found.append(other_number)
    return found


def _checksum(store: OpenStore, number: int, turned: bool = False) -> int:
    """A sum of the edges' hashes, which does not depend on their order."""
    sums = []
    for chunk in store.edges(number, only=()):
        ends = (chunk.targets, chunk.sources) if turned else (chunk.sources, chunk.targets)
        sums.append(hashing.of_arcs(*ends).sum())
    return int(np.sum(sums, dtype=np.uint64))
