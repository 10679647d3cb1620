"""Bounded samples of a store's rows, from which `train` learns its columns. They never depend on `memory`."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs, label_reads
from tfcurva.batching.blocks import Blocks, TableRows
from tfcurva.batching.fanouts import HopFanout
from tfcurva.batching.inputs import Inputs, Table, numbered
from tfcurva.batching.pairs import around_pairs, around_subjects, pairs_of
from tfcurva.batching.spec import SEEDS, BoundSpec, Items, Part, Read
from tfcurva.models.statistics import Statistics, fit_statistics, unscaled
from tfcurva.store.columns import map_values
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import EDGE_LABEL, LABEL
from tfcurva.store.schema import Relation, Vertices
from tfcurva.store.statistics import is_labelled
from tfcurva.tasks.targets import label_of

_MOST_VALUES, _MOST_ROWS = 1 << 22, 1 << 17
_EDGES_PER_SOURCE = 4
_MOST_TRAINING_ROWS, _MOST_SEARCHED_VERTICES = 4096, 1 << 15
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
        self._chunks.append(_some_rows(rows, kept))

    def fitted(self) -> dict[str, Any]:
        if not self._chunks:
            return unscaled(self._table).to_config()
        by_part = zip(*self._chunks, strict=True)
        rows = TableRows(*(None if parts[0] is None else np.concatenate(parts) for parts in by_part))
        return fit_statistics(self._table, rows._replace(ages=np.concatenate(self._ages or [np.empty(0)]))).to_config()


def _training_seeds(graph: Graph, most: int, vertex_type: int | None = None) -> np.ndarray:
    """Numbers of rows, in a table of seeds, and otherwise ids of one type: by default, the one that has most."""
    if graph.manifest.seeds:
        first, count = graph.manifest.seeds.splits["train"]
        return first + _some_of(count, most)
    labelled = graph.schema.labelled_types() if vertex_type is None else [vertex_type]
    parts = [part for part in graph.split_parts("train") if len(part)]
    members = max(parts, key=lambda part: (graph.types_of(part[:1])[0] in labelled, len(part)))
    return np.unique(members[_some_of(len(members), most)])


def training_positions(graph: Graph, most: int) -> np.ndarray:
    """The distinct positions of some training seeds, which must be single vertices."""
    seeds, table = _training_seeds(graph, most), graph.manifest.seeds
    if table is None:
        return graph.positions_of(seeds)
    return np.unique(map_values(graph.files / table.ends, graph.manifest.files[table.ends])[seeds]).astype(np.int64)


def fit_own_columns(graph: Graph, inputs: Inputs, table: Table) -> dict[str, Any]:
    """The config of the statistics of the training pairs' own edges."""
    first, count = pairs_of(graph).splits["train"]
    spec = around_pairs(BoundSpec(BlockSpecs(graph, inputs).spec([], []), graph), 0, 0, table)
    batch = spec.maker.sample(first + _some_of(count, _rows_for(table)), *_KEY)
    return fit_statistics(table, Blocks(batch).pairs()).to_config()


class TrainingSample:
    """Some labelled training vertices, all of one type: their `table`, `ids`, `rows`, `labels` and `degrees`."""

    def __init__(self, graph: Graph, inputs: Inputs, vertex_type: int | None = None) -> None:
        specs = BlockSpecs(graph, inputs)
        first = _training_seeds(graph, 1, vertex_type)
        stored = graph.schema.labelled_types()[0] if graph.manifest.seeds else graph.types_of(first)[0]
        number, self.table = list(numbered(inputs.vertex_types))[stored]
        seeds = _training_seeds(graph, min(_rows_for(self.table), _MOST_TRAINING_ROWS), vertex_type)
        extras = [*label_reads(graph), specs.degree_read(keys.SEED_DEGREES, SEEDS)]
        batch = around_subjects(specs.bind([], extras)).maker.sample(seeds, *_KEY)
        blocks, labels = Blocks(batch), batch[keys.LABELS]
        are_classes = graph.manifest.label is not None and graph.manifest.label.task == "multiclass"
        known = labels.any(axis=1) if are_classes else ~np.isnan(labels).any(axis=1)
        rows = blocks.seed_rows[known]
        self.ids, self.rows = blocks.ids[rows], _some_rows(blocks.vertices(number), rows)
        self.labels, self.degrees = labels[known], blocks.seed_degrees[known].sum(axis=1)

    def degrees_tell_labels(self) -> bool:
        """Whether the logarithm of the degree correlates with some column of the labels, beyond chance."""
        degrees, labels = (values - values.mean(axis=0) for values in (np.log1p(self.degrees), self.labels))
        by_chance = np.sqrt(np.square(degrees) @ np.square(labels))
        return bool(np.any(np.abs(degrees @ labels) > _DEVIATIONS_BEYOND_CHANCE * by_chance))


class LabelledRows(NamedTuple):
    """Some distinct rows of one table, each with the label of a seed whose own row it is.

    Attributes:
        named_columns: Those that came from a table of the user's, rather than from an array.
        unlabelled: Gives some such rows of seeds without a label, or None if there are none.
    """

    table: Table
    rows: TableRows
    labels: np.ndarray
    named_columns: set[str]
    unlabelled: Callable[[], TableRows | None]


def labelled_rows(view: Graph, inputs: Inputs) -> Iterator[LabelledRows]:
    """One for each table that has columns of the seeds' own: a labelled type, or a labelled relation and its ends."""
    if view.manifest.pairs:
        for number in view.manifest.pairs.relations:
            yield from _rows_of_edges(view, inputs, number)
        return
    for number in view.schema.labelled_types():
        file = view.manifest.vertex_types[number].splits.get("train")
        trains = view.manifest.seeds or (file and view.manifest.files[file].rows)
        if not trains or not inputs.vertex_types[number].has_columns:
            continue
        sample = TrainingSample(view, inputs, number)
        firsts = np.unique(sample.ids, return_index=True)[1]
        unlabelled = functools.cache(functools.partial(_unlabelled_vertices, view, inputs, number))
        names = _names_of(view.schema.vertex_types[number])
        yield LabelledRows(sample.table, _some_rows(sample.rows, firsts), sample.labels[firsts], names, unlabelled)


def _unlabelled_vertices(view: Graph, inputs: Inputs, stored: int) -> TableRows | None:
    owner, (number, table) = view.schema.vertex_types[stored], list(numbered(inputs.vertex_types))[stored]
    positions = owner.first + _some_of(owner.count, _MOST_SEARCHED_VERTICES)
    if seeds := view.manifest.seeds:
        for ends in (chunk for split in seeds.splits for chunk in view.seed_chunks(split, seeds.ends)):
            positions = positions[~np.isin(positions, ends)]
    else:
        positions = positions[~is_labelled(label_of(view), view.read_field(view.ids_at(positions), LABEL))]
    if not len(positions):
        return None
    ids = view.ids_at(positions[_some_of(len(positions), min(_rows_for(table), _MOST_TRAINING_ROWS))])
    return Blocks(BlockSpecs(view, inputs).bind([]).maker.sample(ids, *_KEY)).vertices(number)


def _rows_of_edges(view: Graph, inputs: Inputs, stored: int) -> Iterator[LabelledRows]:
    """They are read from the store, which has each edge's label. With times, other edges are the past, and may tell."""
    store, relation = view.base, view.base.schema.relations[stored]
    own = Table(relation.name) if inputs.time else inputs.relations[stored]
    types = [dataclasses.replace(table, has_ages=False, degree_relations=[]) for table in inputs.vertex_types]
    if not own.has_columns and not any(table.has_columns for table in types):
        return
    most = min(_MOST_TRAINING_ROWS, *map(_rows_for, (own, *types)))
    ids = store.ids_at(np.unique(store.sources_of(stored, _some_of(relation.count, most))))
    fanout = max(most // len(ids), _EDGES_PER_SOURCE)
    label_read = Read(keys.LABELS, "float32", Items("edges", stored, 0), (Part("values", 1, EDGE_LABEL),))
    spec = BlockSpecs(store, Inputs(types, [own], by_weight=False)).bind([{relation.name: fanout}], [label_read])
    batch = spec.maker.sample(ids, *_KEY)
    blocks, values, label = Blocks(batch), batch[keys.LABELS], label_of(view)
    is_known = ~np.isnan(values[:, 0])

    def sample(owner: Vertices | Relation, table: Table, rows: TableRows, places: np.ndarray) -> LabelledRows:
        """`places` has each edge's row in the table, or -1."""
        edges = np.flatnonzero(is_known & (places >= 0))
        edges = edges[np.unique(places[edges], return_index=True)[1]]
        labels = values[edges] == np.arange(label.width) if label.task == "multiclass" else values[edges]
        others = np.unique(places[~is_known & (places >= 0)])
        unlabelled = _some_rows(rows, others) if len(others) else None
        return LabelledRows(table, _some_rows(rows, places[edges]), labels, _names_of(owner), lambda: unlabelled)

    if own.has_columns:
        yield sample(relation, own, blocks.edges(0), np.arange(len(values)))
    hop, end_types, type_rows = blocks.hop(0), blocks.types, np.asarray(blocks.type_rows)
    for ends in (np.repeat(np.arange(len(hop.offsets) - 1), np.diff(hop.offsets)), hop.neighbors):
        for (number, table), owner in zip(numbered(types), store.schema.vertex_types, strict=True):
            if table.has_columns:
                places = ends if number is None else np.where(end_types == number, type_rows, -1)[ends]
                yield sample(owner, table, blocks.vertices(number), places)


def _names_of(owner: Vertices | Relation) -> set[str]:
    return {column.name for column in owner.columns}


def _some_rows(rows: TableRows, places: np.ndarray) -> TableRows:
    return TableRows(*(None if part is None else part[places] for part in rows))


def _rows_for(table: Table) -> int:
    width = table.dense_width + 2 * sum(column.width for column in table.categories) + len(table.degree_relations)
    return max(min(_MOST_VALUES // max(width, 1), _MOST_ROWS), _EDGES_PER_SOURCE)


def _some_of(count: int, most: int) -> np.ndarray:
    """Ascending, distinct numbers below `count`."""
    return np.arange(count) if count <= most else np.unique(np.random.default_rng(0).integers(count, size=most))
