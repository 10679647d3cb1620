"""Bounded samples of a store's rows, from which `train` learns its columns. They never depend on `memory`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs, label_reads
from tfcurva.batching.blocks import Blocks, TableRows
from tfcurva.batching.fanouts import HopFanout
from tfcurva.batching.inputs import Inputs, Table, numbered
from tfcurva.batching.pairs import around_pairs, around_subjects, pairs_of
from tfcurva.batching.spec import SEEDS, BoundSpec
from tfcurva.models.statistics import Statistics, fit_statistics, unscaled
from tfcurva.store.graph import Graph

_MOST_VALUES, _MOST_ROWS = 1 << 22, 1 << 17
_EDGES_PER_SOURCE = 4
_MOST_TRAINING_ROWS = 4096
_MOST_PAST_SEEDS, _SEEDS_AT_ONCE, _AGES_OF_BATCH = 4096, 64, 1024
_DEVIATIONS_BEYOND_CHANCE = 4
_KEY = (0, 0)


def fit_inputs(graph: Graph, inputs: Inputs, fanouts: Sequence[HopFanout]) -> dict[str, list[dict[str, Any]]]:
    """The config of each table's statistics. They come from all vertices, and from no label."""
    if inputs.time:
        return _fit_to_past(graph, inputs, fanouts)
    specs = BlockSpecs(graph, inputs)
    vertex_spec = specs.bind([])
    fitted: dict[str, list[Statistics]] = {"vertex_types": [], "relations": []}
    for (number, table), owner in zip(numbered(inputs.vertex_types), graph.schema.vertex_types, strict=True):
        ids = graph.ids_at(owner.first + _some_of(owner.count, _rows_for(table)))
        sample = Blocks(vertex_spec.maker.sample(ids, *_KEY)).vertices(number)
        fitted["vertex_types"].append(fit_statistics(table, sample))
    for (number, table), relation in zip(numbered(inputs.relations), graph.schema.relations, strict=True):
        if not table.has_columns:
            fitted["relations"].append(Statistics())
            continue
        edges = _some_of(relation.count, _rows_for(table) // _EDGES_PER_SOURCE)
        ids = graph.ids_at(np.unique(graph.sources_of(number or 0, edges)))
        fanout = max(_rows_for(table) // max(len(ids), 1), _EDGES_PER_SOURCE)
        edge_spec = BoundSpec(specs.spec([{relation.name: fanout}], []), graph)
        fitted["relations"].append(fit_statistics(table, Blocks(edge_spec.maker.sample(ids, *_KEY)).edges(0, number)))
    return {kind: [statistics.to_config() for statistics in entries] for kind, entries in fitted.items()}


def _fit_to_past(graph: Graph, inputs: Inputs, fanouts: Sequence[HopFanout]) -> dict[str, list[dict[str, Any]]]:
    """With times, they come from what training seeds see, and so know nothing of the later splits."""
    spec, seeds = around_subjects(BlockSpecs(graph, inputs).bind(fanouts)), _training_seeds(graph, _MOST_PAST_SEEDS)
    vertices, edges = ([_Gathered(table) for table in tables] for tables in (inputs.vertex_types, inputs.relations))
    for some in np.array_split(np.random.default_rng(0).permutation(seeds), math.ceil(len(seeds) / _SEEDS_AT_ONCE)):
        blocks = Blocks(spec.maker.sample(some, *_KEY))
        for (number, _), gathered in zip(numbered(inputs.vertex_types), vertices, strict=True):
            ids = blocks.ids if number is None else blocks.ids[blocks.types == number]
            gathered.add(blocks.vertices(number), ids)
        for (number, _), gathered in zip(numbered(inputs.relations), edges, strict=True):
            for hop in range(len(fanouts)):
                gathered.add(blocks.edges(hop, number))
    return {"vertex_types": [one.fitted() for one in vertices], "relations": [one.fitted() for one in edges]}


class _Gathered:
    """Rows of one table, from several batches. A vertex's columns count once, however many seeds reach it."""

    def __init__(self, table: Table) -> None:
        self._table, self._room = table, _rows_for(table)
        self._chunks: list[TableRows] = []
        self._ages: list[np.ndarray] = []
        self._seen = np.empty(0, np.int64)

    def add(self, rows: TableRows, ids: np.ndarray | None = None) -> None:
        parts = [part for part in rows if part is not None]
        if not parts:
            return
        if rows.ages is not None:
            self._ages.append(rows.ages[_some_of(len(rows.ages), _AGES_OF_BATCH)])
        kept = np.arange(len(parts[0]))
        if ids is not None:
            distinct, kept = np.unique(ids, return_index=True)
            kept = kept[~np.isin(distinct, self._seen)][: self._room]
            self._seen = np.append(self._seen, ids[kept])
        kept = kept[: self._room]
        self._room -= len(kept)
        self._chunks.append(TableRows(*(None if part is None else part[kept] for part in rows)))

    def fitted(self) -> dict[str, Any]:
        if not self._chunks:
            return unscaled(self._table).to_config()
        by_part = zip(*self._chunks, strict=True)
        rows = TableRows(*(None if parts[0] is None else np.concatenate(parts) for parts in by_part))
        return fit_statistics(self._table, rows._replace(ages=np.concatenate(self._ages or [np.empty(0)]))).to_config()


def _training_seeds(graph: Graph, most: int) -> np.ndarray:
    """Numbers of rows, in a table of seeds, and otherwise ids of one type."""
    if graph.manifest.seeds:
        first, count = graph.manifest.seeds.splits["train"]
        return first + _some_of(count, most)
    labelled = graph.schema.labelled_types()
    parts = [part for part in graph.split_parts("train") if len(part)]
    members = max(parts, key=lambda part: (graph.types_of(part[:1])[0] in labelled, len(part)))
    return np.unique(members[_some_of(len(members), most)])


def fit_own_columns(graph: Graph, inputs: Inputs, table: Table) -> dict[str, Any]:
    """The config of the statistics of the training pairs' own edges."""
    first, count = pairs_of(graph).splits["train"]
    spec = around_pairs(BoundSpec(BlockSpecs(graph, inputs).spec([], []), graph), 0, 0, table)
    batch = spec.maker.sample(first + _some_of(count, _rows_for(table)), *_KEY)
    return fit_statistics(table, Blocks(batch).pairs()).to_config()


class TrainingSample:
    """Some labelled training vertices, all of one type: their `table`, `rows`, `labels` and `degrees`."""

    def __init__(self, graph: Graph, inputs: Inputs) -> None:
        specs = BlockSpecs(graph, inputs)
        first = _training_seeds(graph, 1)
        stored = graph.schema.labelled_types()[0] if graph.manifest.seeds else graph.types_of(first)[0]
        number, self.table = list(numbered(inputs.vertex_types))[stored]
        seeds = _training_seeds(graph, min(_rows_for(self.table), _MOST_TRAINING_ROWS))
        extras = [*label_reads(graph), specs.degree_read(keys.SEED_DEGREES, SEEDS)]
        batch = around_subjects(specs.bind([], extras)).maker.sample(seeds, *_KEY)
        blocks, labels = Blocks(batch), batch[keys.LABELS]
        are_classes = graph.manifest.label is not None and graph.manifest.label.task == "multiclass"
        known = labels.any(axis=1) if are_classes else ~np.isnan(labels).any(axis=1)
        rows = blocks.seed_rows[known]
        self.rows = TableRows(*(None if part is None else part[rows] for part in blocks.vertices(number)))
        self.labels, self.degrees = labels[known], blocks.seed_degrees[known].sum(axis=1)

    def degrees_tell_labels(self) -> bool:
        """Whether the logarithm of the degree correlates with some column of the labels, beyond chance."""
        degrees, labels = (values - values.mean(axis=0) for values in (np.log1p(self.degrees), self.labels))
        by_chance = np.sqrt(np.square(degrees) @ np.square(labels))
        return bool(np.any(np.abs(degrees @ labels) > _DEVIATIONS_BEYOND_CHANCE * by_chance))


def _rows_for(table: Table) -> int:
    width = table.dense_width + 2 * sum(column.width for column in table.categories) + len(table.degree_relations)
    return max(min(_MOST_VALUES // max(width, 1), _MOST_ROWS), _EDGES_PER_SOURCE)


def _some_of(count: int, most: int) -> np.ndarray:
    """Ascending, distinct numbers below `count`."""
    return np.arange(count) if count <= most else np.unique(np.random.default_rng(0).integers(count, size=most))
