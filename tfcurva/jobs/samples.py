"""Bounded samples of a store's rows, from which `train` learns its columns. They never depend on `memory`."""

from typing import Any

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs, label_reads
from tfcurva.batching.blocks import Blocks, TableRows
from tfcurva.batching.inputs import Inputs, Table, numbered
from tfcurva.batching.pairs import around_pairs, pairs_of
from tfcurva.batching.spec import SEEDS, Array, BatchSpec, BoundSpec
from tfcurva.models.statistics import Statistics, fit_statistics
from tfcurva.store.graph import Graph, store_of

_MOST_VALUES, _MOST_ROWS = 1 << 22, 1 << 17
_EDGES_PER_SOURCE = 4
_MOST_TRAINING_ROWS = 4096
_KEY = (0, 0)


def fit_inputs(graph: Graph, inputs: Inputs) -> dict[str, list[dict[str, Any]]]:
    """The config of each table's statistics. They come from all vertices, and from no label."""
    specs, store = BlockSpecs(graph, inputs), store_of(graph)
    vertex_spec = specs.bind([])
    fitted: dict[str, list[Statistics]] = {"vertex_types": [], "relations": []}
    for (number, table), owner in zip(numbered(inputs.vertex_types), store.schema.vertex_types, strict=True):
        ids = store.ids_at(owner.first + _some_of(owner.count, _rows_for(table)))
        sample = Blocks(vertex_spec.maker.sample(ids, *_KEY)).vertices(number)
        fitted["vertex_types"].append(fit_statistics(table, sample))
    for (number, table), relation in zip(numbered(inputs.relations), store.schema.relations, strict=True):
        if not table.has_columns:
            fitted["relations"].append(Statistics())
            continue
        edges = _some_of(relation.count, _rows_for(table) // _EDGES_PER_SOURCE)
        ids = store.ids_at(np.unique(store.sources_of(number or 0, edges)))
        fanout = max(_rows_for(table) // max(len(ids), 1), _EDGES_PER_SOURCE)
        edge_spec = BoundSpec(specs.spec([{relation.name: fanout}], []), graph)
        fitted["relations"].append(fit_statistics(table, Blocks(edge_spec.maker.sample(ids, *_KEY)).edges(0, number)))
    return {kind: [statistics.to_config() for statistics in entries] for kind, entries in fitted.items()}


def fit_own_columns(graph: Graph, table: Table) -> dict[str, Any]:
    """The same for the columns of the training pairs' own edges."""
    first, count = pairs_of(graph).splits["train"]
    spec = around_pairs(BoundSpec(BatchSpec((), (Array(keys.SEED_ROWS, "seed_rows"),)), graph), 0, 0, table)
    batch = spec.maker.sample(first + _some_of(count, _rows_for(table)), *_KEY)
    return fit_statistics(table, Blocks(batch).pairs()).to_config()


class TrainingSample:
    """Some training vertices, all of one type: their `table`, `rows`, `labels` and `degrees`."""

    def __init__(self, graph: Graph, inputs: Inputs) -> None:
        store, specs = store_of(graph), BlockSpecs(graph, inputs)
        labelled = store.schema.labelled_types()
        parts = [part for part in store.split_parts("train") if len(part)]
        members = max(parts, key=lambda part: (store.types_of(part[:1])[0] in labelled, len(part)))
        number, self.table = list(numbered(inputs.vertex_types))[store.types_of(members[:1])[0]]
        ids = np.unique(members[_some_of(len(members), min(_rows_for(self.table), _MOST_TRAINING_ROWS))])
        extras = [*label_reads(graph), specs.degree_read(keys.SEED_DEGREES, SEEDS)]
        batch = specs.bind([], extras).maker.sample(ids, *_KEY)
        self.rows: TableRows = Blocks(batch).vertices(number)
        self.labels, self.degrees = batch[keys.LABELS], Blocks(batch).seed_degrees.sum(axis=1)


def _rows_for(table: Table) -> int:
    width = table.dense_width + 2 * sum(column.width for column in table.categories) + len(table.degree_relations)
    return max(min(_MOST_VALUES // max(width, 1), _MOST_ROWS), _EDGES_PER_SOURCE)


def _some_of(count: int, most: int) -> np.ndarray:
    """Ascending, distinct numbers below `count`."""
    return np.arange(count) if count <= most else np.unique(np.random.default_rng(0).integers(count, size=most))
