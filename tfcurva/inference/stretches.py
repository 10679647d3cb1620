"""All vertices of some types, such as those that a relation may reach, as stretches of positions."""

from collections.abc import Iterator, Sequence

import numpy as np

from tfcurva.store.columns import stretches
from tfcurva.store.graph import Graph


class Stretches:
    """All vertices of some types."""

    def __init__(self, graph: Graph, type_names: Sequence[str]) -> None:
        owners = [owner for owner in graph.schema.vertex_types if owner.name in type_names]
        self._bounds = [(owner.first, owner.first + owner.count) for owner in owners]
        self.count = sum(owner.count for owner in owners)

    def cut(self, size: int) -> Iterator[tuple[int, int]]:
        for first, end in self._bounds:
            yield from stretches(first, end, size)

    def at(self, numbers: np.ndarray) -> np.ndarray:
        """The positions of those with these numbers, which count from 0 to `count`."""
        firsts, ends = np.array(self._bounds).T
        passed = np.cumsum(ends - firsts)
        stretches = np.searchsorted(passed, numbers, "right")
        return numbers + (ends - passed)[stretches]
