"""Which vertices `recommend` serves, and which it can offer. The ranking scores go by the same rules."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tfcurva.inference.stretches import Stretches
from tfcurva.store.arrivals import first_edge_times
from tfcurva.store.graph import Graph
from tfcurva.store.schema import Relation

if TYPE_CHECKING:
    from tfcurva.models.job_model import JobModel

_VERTICES_AT_ONCE = 1 << 18


class Members:
    """The vertices of some types, less those whose positions `is_left_out` marks."""

    def __init__(self, graph: Graph, type_names: Sequence[str], is_left_out: np.ndarray | None = None) -> None:
        self._all, self._is_left_out = Stretches(graph, type_names), is_left_out
        self._num_vertices = graph.num_vertices
        self.count = self._all.count if is_left_out is None else sum(map(len, self.chunks(_VERTICES_AT_ONCE)))

    def chunks(self, size: int) -> Iterator[np.ndarray]:
        """Their ascending positions. No chunk is empty, and each lies within `size` consecutive positions."""
        for start, end in self._all.cut(size):
            positions = np.arange(start, end)
            if len(kept := positions if self._is_left_out is None else positions[~self._is_left_out[start:end]]):
                yield kept

    def mask(self) -> np.ndarray:
        """By position, whether a vertex is one of them."""
        mask = np.zeros(self._num_vertices, bool)
        for positions in self.chunks(_VERTICES_AT_ONCE):
            mask[positions] = True
        return mask

    def at(self, numbers: np.ndarray) -> np.ndarray:
        """The positions of those with these numbers, which count from 0 to `count`."""
        if self._is_left_out is None:
            return self._all.at(numbers)
        positions, passed = np.empty(len(numbers), np.int64), 0
        for chunk in self.chunks(_VERTICES_AT_ONCE):
            is_here = (numbers >= passed) & (numbers < passed + len(chunk))
            positions[is_here] = chunk[numbers[is_here] - passed]
            passed += len(chunk)
        return positions


def may_mix_kinds(graph: Graph, relations: Sequence[int]) -> bool:
    """Whether one relation is predicted, within one type. Among many, as in a knowledge graph, types are not wanted."""
    relation = graph.schema.relations[relations[0]]
    return len(relations) == 1 and relation.count > 0 and relation.sources == relation.targets


def joins_equals(relation: Relation, kinds: object) -> bool:
    """Whether a target can be a source too. `kinds` is what `two_kinds` found."""
    return kinds is None and not set(relation.sources).isdisjoint(relation.targets)


def two_kinds(graph: Graph, relation: int) -> tuple[np.ndarray, np.ndarray] | None:
    """By position, which vertices are sources and which are targets, if none is both, as with readers and books."""
    is_source, is_target = np.zeros((2, graph.num_vertices), bool)
    for chunk in graph.edges(relation, only=()):
        is_source[chunk.sources] = is_target[chunk.targets] = True
        if is_source[chunk.targets].any() or is_target[chunk.sources].any():
            return None
    return is_source, is_target


def first_evidence(graph: Graph, model: "JobModel", predicted: Sequence[int]) -> np.ndarray | None:
    """By position, the time from which a model knows anything of a source. None if it takes the sources' columns."""
    inputs = model.batch_inputs
    types = {name for number in predicted for name in graph.schema.relations[number].sources}
    tables = [table for table in inputs.vertex_types if table.name in types] or inputs.vertex_types
    if all(table.has_columns for table in tables):
        return None
    drawn = {table.name for table in inputs.relations} if model.fanouts else set()
    others = [number for number, name in enumerate(graph.edge_types) if name in drawn]
    return first_edge_times(graph, {*predicted, *others})
