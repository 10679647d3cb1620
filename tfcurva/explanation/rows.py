"""Finds the rows of the user's tables that stand out among those behind a reason."""

import dataclasses
import functools
from typing import Any

import numpy as np

from tfcurva.batching.block_specs import BlockSpecs
from tfcurva.batching.blocks import Blocks
from tfcurva.batching.inputs import LATEST, TimeRule, inputs_of
from tfcurva.batching.spec import BoundSpec
from tfcurva.batching.summaries.figures import Summary
from tfcurva.explanation.names import Names
from tfcurva.explanation.places import EDGES, Batch, Placed, places_of
from tfcurva.store.graph import Graph

MOST_ROWS = 3
_FANOUTS, _KEPT_SPECS = (256, 4), 256


class RowFinder:
    """`time` is the model's rule, so that it finds no row that the model could not see."""

    def __init__(self, graph: Graph, names: Names, time: TimeRule | None) -> None:
        self._graph = graph
        self._probe = functools.lru_cache(_KEPT_SPECS)(functools.partial(_probe, graph, names, time))

    def behind(self, summary: Summary, is_high: bool, ends: np.ndarray, as_of: int | None) -> list[str]:
        """Those with the summary's category, or with the highest or the lowest values, or else the latest."""
        if not summary.path:
            return []
        window = summary.window if len(summary.path) == 1 and summary.window > 0 else None
        spec, all_placed = self._probe(summary.path, summary.column, window, as_of)
        batch, hop = spec.maker.sample(ends[summary.end : summary.end + 1], 0, 0), len(summary.path) - 1
        ids = Blocks(batch).ids[Blocks(batch).hop(hop).neighbors][::-1]
        for placed in all_placed:
            if (placed.owner, placed.column) == (summary.owner, summary.column):
                rows = np.flatnonzero(np.isin(placed.ids_in(batch), ids))
                if summary.value is None:
                    return self.standing_out(placed, batch, rows, is_high, ends, summary.place)
                has_value = (batch[placed.slots[0].key][rows, placed.slots[0].places] == summary.value).any(axis=1)
                ids = placed.ids_in(batch)[rows[has_value]][::-1]
        return self._named(ids, ends)

    def standing_out(
        self, placed: Placed, batch: Batch, rows: np.ndarray, is_high: bool, ends: np.ndarray, place: int = 0
    ) -> list[str]:
        """Of these rows of a batch, those with the highest or the lowest values."""
        (key, places, _), *others = placed.slots
        if others and others[0].key in batch:
            rows = rows[batch[others[0].key][rows, others[0].places].reshape(-1) == 0]
        values = batch[key][rows][:, places].reshape(len(rows), -1)[:, place] if len(rows) else rows
        return self._named(placed.ids_in(batch)[rows[np.argsort(values, kind="stable")[:: -1 if is_high else 1]]], ends)

    def _named(self, ids: np.ndarray, ends: np.ndarray) -> list[str]:
        graph = self._graph
        ids = np.array([*dict.fromkeys(ids[~np.isin(ids, ends)].tolist())][:MOST_ROWS], np.int64)
        types = [graph.vertex_types[number] for number in graph.types_of(ids)]
        return [f"{name} {key}" for name, key in zip(types, graph.keys(ids).tolist(), strict=True)]


def _probe(
    graph: Graph, names: Names, time: Any, path: tuple[str, ...], column: str, window: int | None, as_of: int | None
) -> tuple[BoundSpec, list[Placed]]:
    """Draws the latest edges along a path, with one column."""
    inputs = inputs_of(graph, [column] if column else [], as_of)
    inputs.time = time and dataclasses.replace(time, draws=LATEST, window=window)
    for table in (*inputs.vertex_types, *inputs.relations):
        table.has_ages, table.learned_rows, table.degree_relations = False, 0, []
    fanouts = [{relation: fanout} for relation, fanout in zip(path, _FANOUTS, strict=False)]
    placed = places_of(names, inputs, len(path), {}, {})
    wanted = [one for one in placed if one.scope != EDGES or one.hop == len(path) - 1]
    return BlockSpecs(graph, inputs, as_of, is_even=True).bind(fanouts), wanted
