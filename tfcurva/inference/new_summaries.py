"""The summaries of a vertex that the store lacks. The core takes its edges, both ways, beside the stored ones."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.inputs import CATEGORY_ROLES, Table
from tfcurva.batching.summaries.steps import Input
from tfcurva.batching.summaries.summarizer import Summarizer
from tfcurva.inference.raw_values import RawValues
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import NO_CATEGORY, NO_TIME
from tfcurva.store.timelines import times_of_vertices


class ListedEdge(NamedTuple):
    """From the new vertex. `time` is when it became known, or `NO_TIME` if its relation has no times of its own."""

    relation: int
    neighbor_id: int
    time: int
    weight: float
    values: Mapping[str, Any]


def summaries_of_new(
    summarizer: Summarizer,
    graph: Graph,
    type_name: str,
    columns: Mapping[str, Any],
    edges: Sequence[ListedEdge],
    as_of: int | None,
) -> np.ndarray:
    """One row. `as_of` is the vertex's time as a seed."""
    raw, own, relations = RawValues(graph, as_of), graph.num_vertices, graph.schema.relations
    own_type = graph.vertex_types.index(type_name)
    neighbors = graph.positions_of(np.array([edge.neighbor_id for edge in edges], np.int64))
    known_from = times_of_vertices(graph.files, graph.manifest, neighbors, as_known=True)
    # A vertex that has a time comes at its seed's, so no neighbour can see it yet.
    own_time = as_of if as_of is not None and graph.schema.vertex_types[own_type].has_times else NO_TIME

    def values(one: Input, edge: ListedEdge, leads_back: bool) -> list[float]:
        if one.of == "weight":
            return [edge.weight]
        if one.of == "edge":
            return _places(raw, relations[edge.relation].name, one, edge.values)
        is_of_own = leads_back and one.of == "target" and one.vertex_type == own_type
        return _places(raw, type_name, one, columns) if is_of_own else []

    def given() -> Iterator[tuple]:
        for number, (_, step) in enumerate(summarizer.steps[0].listed):
            if step.way.of_labels:
                continue
            for edge, neighbor, arrival in zip(edges, neighbors.tolist(), known_from.tolist(), strict=True):
                ways = [(own, neighbor, arrival)] * (step.way.relation == edge.relation)
                ways += [(neighbor, own, own_time)] * (
                    relations[step.way.relation].reverse == relations[edge.relation].name
                )
                for source, target, since in ways:
                    rows = [values(one, edge, target == own) for one in step.inputs.values()]
                    yield number, source, target, max(edge.time, since), rows

    return summarizer.of_few((np.array([[own]]), None if as_of is None else np.array([as_of])), list(given()))


def _places(raw: RawValues, owner: str, one: Input, values: Mapping[str, Any]) -> list[float]:
    """A number, a vector, or a flag for each value of a category. It is empty if the value is missing."""
    assert one.wanted is not None
    if one.wanted.role in CATEGORY_ROLES:
        slots = raw.rows(Table(owner, categories=[one.wanted]), values)[keys.SPARSE][0]
        is_missing = slots[0] == NO_CATEGORY
    else:
        rows = raw.rows(Table(owner, [one.wanted]), values)
        slots, is_missing = rows[keys.DENSE][0], rows[keys.MISSING].any()
    numbers = np.isin(sorted(one.values), slots) if one.kind == "category" else slots
    return [] if is_missing else list(map(float, numbers))
