"""Finds where each of the user's columns lies in a model's batches, and what value is usual there."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.blocks import Blocks
from tfcurva.batching.inputs import UNUSED, Inputs, Table, numbered, table_from
from tfcurva.explanation.names import COUNT, LEARNED_ROW, Names
from tfcurva.models.architecture import Architecture
from tfcurva.models.statistics import Scaler, Statistics, unscaled
from tfcurva.store.manifest import NO_CATEGORY, RawColumn

Batch = dict[str, Any]
VERTICES, EDGES, OWN_EDGE = "vertices", "edges", "own edge"


class Slot(NamedTuple):
    """Some columns of one of a batch's arrays, or all of a flat one."""

    key: str
    places: Any
    usual: Any


@dataclass(frozen=True, eq=False)
class Placed:
    """One input of a vertex type, of a relation at one hop, or of a labelled edge itself.

    Attributes:
        table, column: As the user knows them.
        owner, number: The name of the type or the relation, and the number in its keys.
        slots: Those of its values, and then any of its missing flag or of its means over the last hop.
        raw: None where it is no stored column: an age, a degree or a learned row.
    """

    table: str
    column: str
    scope: str
    owner: str
    number: int | None
    hop: int
    slots: list[Slot]
    raw: RawColumn | None = None

    def ids_in(self, batch: Batch) -> np.ndarray:
        """The vertex of each of its rows, which for an edge is the far end."""
        blocks = Blocks(batch)
        if self.scope == EDGES:
            hop = blocks.hop(self.hop)
            return blocks.ids[hop.neighbors if self.number is None else hop.neighbors[hop.relations == self.number]]
        return blocks.ids if self.number is None else blocks.ids[blocks.types == self.number]


def places_of_model(names: Names, model: Architecture, usual_rows: Mapping[int, int]) -> list[Placed]:
    """`usual_rows` has the place of an unremarkable learned row, by vertex type."""
    placed = places_of(names, Inputs.from_config(model.inputs), len(model.fanouts), model.statistics, usual_rows)
    if model.pairs and model.pairs["own_table"]:
        table, statistics = table_from(model.pairs["own_table"]), Statistics.from_config(model.pairs["own_statistics"])
        placed += _of_table(names, table, statistics, keys.of_pairs, OWN_EDGE, None, 0, 0)
    return placed


def places_of(
    names: Names, inputs: Inputs, hops: int, statistics: Mapping[str, Any], usual_rows: Mapping[int, int]
) -> list[Placed]:
    def fitted(kind: str, number: int | None, table: Table) -> Statistics:
        return Statistics.from_config(statistics[kind][number or 0]) if statistics.get(kind) else unscaled(table)

    placed: list[Placed] = []
    for number, table in numbered(inputs.vertex_types):
        key_of, usual_row = functools.partial(keys.of_vertices, type_number=number), usual_rows.get(number or 0, 0)
        placed += _of_table(names, table, fitted("vertex_types", number, table), key_of, VERTICES, number, 0, usual_row)
    for number, table in numbered(inputs.relations):
        for hop in range(hops * table.has_values):
            key_of = functools.partial(keys.of_edges, hop=hop, relation_number=number)
            placed += _of_table(names, table, fitted("relations", number, table), key_of, EDGES, number, hop, 0)
    return placed


def _of_table(
    names: Names,
    table: Table,
    statistics: Statistics,
    key_of: Callable[[str], str],
    scope: str,
    number: int | None,
    hop: int,
    usual_row: int,
) -> Iterator[Placed]:
    if not (table.has_values or table.degree_relations or table.learned_rows):
        return
    title = table.name if scope == VERTICES else names.table(table.name)

    def placed(column: str, slots: list[Slot], raw: RawColumn | None = None, of: str = title) -> Placed:
        return Placed(of, column, scope, table.name, number, hop, slots, raw)

    usual, end = _unscaled_centres(statistics.numbers), 0
    codes = {place: values[0] for place, values in statistics.codes}
    for place, column in enumerate(table.numbers):
        own, end = slice(end, end + column.width), end + column.width
        value = np.array([codes[place]]) if place in codes and column.width == 1 else usual[own]
        slots = [Slot(key_of(keys.DENSE), own, value), Slot(key_of(keys.MISSING), slice(place, place + 1), 0)]
        if column.role != UNUSED:
            yield placed(column.name, slots + [Slot(keys.POOLED, own, value)] * (scope == VERTICES), column)
    end = 0
    for column, vocabulary in zip(table.categories, statistics.vocabularies, strict=True):
        own, end = slice(end, end + column.width), end + column.width
        yield placed(column.name, [Slot(key_of(keys.SPARSE), own, next(iter(vocabulary), NO_CATEGORY))], column)
    degrees = np.expm1(_unscaled_centres(statistics.degrees)).round()
    for place, relation in enumerate(table.degree_relations):
        slot = Slot(key_of(keys.DEGREES), slice(place, place + 1), degrees[place])
        yield placed(COUNT, [slot], of=names.table(relation))
    if table.has_ages:
        yield placed(names.time_column(table.name), [Slot(key_of(keys.AGES), ..., statistics.usual_age)])
    if table.learned_rows:
        yield placed(LEARNED_ROW, [Slot(key_of(keys.POSITIONS), ..., usual_row)])


def _unscaled_centres(scaler: Scaler) -> np.ndarray:
    centres = np.array(scaler.centre)
    centres[scaler.tamed] = scaler.origins + scaler.knees * np.sinh(centres[scaler.tamed])
    return centres
