"""Reads what a caller says of a vertex that the store lacks, and makes the batch that it would have there."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs
from tfcurva.batching.spec import SEEDS, VERTICES, Array, Draw, Read
from tfcurva.columns.moments import parse_time
from tfcurva.errors import InputError
from tfcurva.inference.new_summaries import ListedEdge
from tfcurva.inference.raw_values import RawValues
from tfcurva.inference.splicing import Batch, NewEdge, Splicer
from tfcurva.models.job_model import JobModel
from tfcurva.models.learned_rows import learned_tables, rows_in
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import NO_TIME, EdgeType
from tfcurva.store.times import known_from


class NewVertices:
    """`as_of` is their time as seeds, if the model has times."""

    def __init__(self, model: JobModel, graph: Graph, as_of: int | None) -> None:
        self._model, self._inputs, self._graph, self._as_of = model, model.batch_inputs, graph, as_of
        self._raw = RawValues(graph, as_of)
        specs, further = BlockSpecs(graph, self._inputs, as_of, is_even=True), model.neighborhood[1:]
        self._whole = specs.bind(model.neighborhood)
        self._is_forecast = self._whole.spec.time is not None and self._whole.spec.time.is_forecast
        self._draws = [self._by_place(hop.draws) for hop in self._whole.spec.hops]
        extras: list[Array | Read] = [specs.degree_read(keys.SEED_DEGREES, SEEDS)]
        if self._inputs.full_degrees and not further:
            extras.append(specs.degree_read(keys.FULL_DEGREES, VERTICES))
        self._follows_weights = self._inputs.by_weight and any(one.is_weighted for one in graph.schema.relations)
        if self._follows_weights:
            extras += [Array(keys.of_hop(keys.WEIGHTS, hop), keys.WEIGHTS, hop) for hop in range(len(further))]
        self._around = specs.bind(further, extras)

    def listed(self, type_name: str, edges: Mapping[str, Any]) -> list[ListedEdge]:
        """Those of a caller's edges that the vertex may see."""
        return [
            self._listed(type_name, name, entry)
            for name, given in edges.items()
            if not self._is_left_out(name)
            for entry in _as_list(name, given)
        ]

    def batch(self, type_name: str, columns: Mapping[str, Any], edges: list[ListedEdge]) -> Batch:
        tables = self._inputs.vertex_types
        number = 0 if len(tables) == 1 else [table.name for table in tables].index(type_name)
        # A vertex that has a time comes at its seed's, so no neighbour can see it yet.
        is_seen = not tables[number].has_ages
        listed = [self._edge(edge, is_seen) for edge in edges if self._draws]
        around = self._around.maker.sample(np.array([edge.neighbor_id for edge in listed], np.int64), 0, 0)
        batch = Splicer(self._inputs, around, listed).batch(
            number, self._raw.rows(tables[number], columns, 0 if self._is_forecast else None), self._draws
        )
        if tables[number].learned_rows:
            batch[keys.of_vertices(keys.NEW_ROW, number if len(tables) > 1 else None)] = self._mean_row(edges)
        # A hop may have no edge of some relation.
        absent: dict[str, Any] = {name: form for name, form in self._whole.outputs.items() if name not in batch}
        return batch | {name: np.zeros((0, *shape[1:]), dtype) for name, (dtype, shape) in absent.items()}

    def _mean_row(self, edges: list[ListedEdge]) -> np.ndarray:
        """That of the neighbours' learned rows, which the vertex would get on a store that has it."""
        graph, rows = self._graph, [np.zeros((0, self._model.hidden), np.float32)]
        positions = graph.positions_of(np.array([edge.neighbor_id for edge in edges if edge.weight > 0], np.int64))
        for number, table in learned_tables(self._model).items():
            owner = graph.schema.vertex_types[self._inputs.stored_number(graph, number)]
            rows.append(
                rows_in(
                    table, positions[(positions >= owner.first) & (positions < owner.first + owner.count)] - owner.first
                )
            )
        found = np.concatenate(rows)
        return found.sum(axis=0, keepdims=True) / np.float32(max(len(found), 1))

    def _listed(self, type_name: str, name: str, entry: Any) -> ListedEdge:
        (number,) = self._graph.schema.relation_numbers(name)
        relation = self._graph.schema.relations[number]
        values = dict(entry) if isinstance(entry, Mapping) else {"id": entry}
        if type_name not in relation.sources or "id" not in values:
            raise InputError(
                f"The edges of a new {type_name} leave it, and name an `id`. Those of {relation.name} do not."
            )
        neighbor = int(self._graph.ids([values["id"]], list(relation.targets))[0])
        time = self._time(values, relation.name) if relation.has_own_times else NO_TIME
        return ListedEdge(number, neighbor, time, _weight(values) if relation.is_weighted else 1.0, values)

    def _edge(self, listed: ListedEdge, is_seen: bool) -> NewEdge:
        relation, tables, values = self._graph.schema.relations[listed.relation], self._inputs.relations, listed.values
        place = self._place(relation.name)
        age = self._as_of - listed.time if self._as_of is not None and tables[place].has_ages else 0
        ages, waited = {keys.AGES: np.array([age])} if age else {}, age if self._is_forecast else None
        weight = listed.weight if self._follows_weights else 1.0
        edge = NewEdge(listed.neighbor_id, weight, place, self._raw.rows(tables[place], values, waited) | ages)
        if relation.reverse is None or not is_seen or self._is_left_out(relation.reverse):
            return edge
        reverse = self._place(relation.reverse)
        return dataclasses.replace(
            edge, reverse=reverse, reverse_rows=self._raw.rows(tables[reverse], values, waited) | ages
        )

    def _entry(self, relation: str) -> EdgeType:
        return self._graph.manifest.edge_types[self._graph.schema.relation_numbers(relation)[0]]

    def _is_left_out(self, relation: str) -> bool:
        """Whether a forecast sees none of its edges, since none has a time."""
        entry = self._entry(relation)
        return self._is_forecast and bool(entry.hides_undated and entry.timeline and not entry.timeline.time_range)

    def _time(self, values: Mapping[str, Any], relation: str) -> int:
        """From when on an edge is known: by default, just before the vertex's own time."""
        if self._as_of is None or "time" not in values:
            return NO_TIME if self._as_of is None else self._as_of - 1
        time = parse_time(values["time"], "An edge's `time`", self._graph.manifest)
        if (known := int(known_from(np.array(time), self._entry(relation).period))) >= self._as_of:
            raise InputError(f"An edge's `time` must be before `as_of`, but one is {values['time']!r}.")
        return known

    def _place(self, relation: str) -> int:
        """Among the model's relations, which may all count as one."""
        names = [table.name for table in self._inputs.relations]
        if len(names) > 1 and relation not in names:
            raise InputError(f"The model knows no relation {relation}, but only: {', '.join(names)}.")
        return names.index(relation) if len(names) > 1 else 0

    def _by_place(self, draws: Sequence[Draw]) -> dict[int, Draw]:
        relations = self._graph.schema.relations
        return {self._place(relations[draw.relations[0]].name) if draw.relations else 0: draw for draw in draws}


def _weight(values: Mapping[str, Any]) -> float:
    weight = values.get("weight", 1.0)
    if not isinstance(weight, (int, float, np.number)) or not 0 <= weight < np.inf:
        raise InputError(f"An edge's `weight` must be a finite number from 0 up, but one is {weight!r}.")
    return float(weight)


def _as_list(relation: str, entries: Any) -> list[Any]:
    if isinstance(entries, (str, Mapping)) or np.isscalar(entries):
        return [entries]
    if not isinstance(entries, (Sequence, np.ndarray)):
        raise InputError(
            f"The edges of {relation} must be a list of ids, or of dicts with an `id`, but are {entries!r}."
        )
    return list(entries)
