"""Views of a store whose seeds are pairs of vertices. They share its features, and keep the rest in scratch files."""

import dataclasses
import functools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.store.edge_splits import ColumnSplit, RandomSplit, have_times, is_snapshot, parse_edge_split
from tfcurva.store.edge_writer import CsrWriter, EdgeChunk, whole_lists
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.manifest import (
    EDGE_LABEL,
    EDGE_SPLIT,
    EDGE_TIME,
    LABEL,
    LINKS,
    NO_TIME,
    SPLIT_NAMES,
    Feature,
    Label,
    Pairs,
)
from tfcurva.store.mirrors import with_mirrors
from tfcurva.store.predicted_edges import PredictedEdges
from tfcurva.store.schema import TypeNames
from tfcurva.store.seed_writer import SeedWriter
from tfcurva.store.splits import AT_RANDOM, BY_LATEST, BY_TIME, Split
from tfcurva.store.time_splits import LatestSplit, fitted_to_edges, split_by_time
from tfcurva.store.timelines import write_timeline
from tfcurva.store.times import now_of
from tfcurva.store.views import NEARLY_ALL_MEMORY, ScratchColumn, ScratchFiles, append_by_name, view_of

LISTED = "listed"  # The one split of `with_listed_pairs`.
_PLACES, _MOSTLY = "#relation", 0.5
_NO_INPUTS = (EDGE_LABEL, EDGE_SPLIT, EDGE_TIME, LABEL)


def split_edges(
    graph: Graph | str | os.PathLike | None = None,
    *,
    links: TypeNames | None = None,
    edge_labels: TypeNames | None = None,
    split: str | None = None,
    own_columns: Sequence[str] | None = None,
) -> Graph:
    """The graph without its held-out edges, whose `splits` are of pairs. `batches` of it are batches of pairs.

    Args:
        links, edge_labels: The relations whose edges, or whose edges' labels, are to be predicted, or `all`.
        split: `HOW:TRAIN,VALID,TEST`, where HOW is `random`, `time` or `latest`. By default the edges' `split`
            column, or else shares of 0.8, 0.1 and 0.1, by time if the edges have times.
        own_columns: With `edge_labels`, the columns of a pair's own edge that its batch is to hold.
    """
    graph = resolve_graph(graph)
    return with_split_edges(graph, PredictedEdges.of(graph, links, edge_labels, split, own_columns))


def with_split_edges(graph: Graph, edges: PredictedEdges) -> Graph:
    edges.check(graph)
    numbers = graph.schema.relation_numbers(edges.relations)
    rule = parse_edge_split(edges.split, graph, numbers, edges.of_labels)
    is_timed = have_times(graph, numbers) and not is_snapshot(graph, numbers)
    if is_timed:
        graph = _without_undated_mirrors(graph, numbers)
    builder = _ViewBuilder(graph, edges, is_timed)
    splitter: Callable[[EdgeChunk, int], tuple[np.ndarray, np.ndarray]]
    if rule.how == BY_TIME:
        rule = fitted_to_edges(rule, graph, builder.relations, edges.of_labels)
        splitter = functools.partial(split_by_time, rule)
    elif rule.how == BY_LATEST:
        splitter = LatestSplit(graph, builder.hidden_in, rule)
    elif rule.how == AT_RANDOM:
        splitter = RandomSplit(graph, rule, edges.repeats)
    else:
        relations = [graph.schema.relations[number] for number in builder.relations]
        is_undirected = any(relation.reverse == relation.name for relation in relations)
        keeps_copies = edges.repeats or (edges.of_labels and not is_undirected)
        splitter = ColumnSplit(graph, builder.relations, rule, keeps_copies, is_timed)

    def visible_edges(number: int) -> Iterator[EdgeChunk]:
        for chunk in whole_lists(graph.edges(number)) if edges.repeats else graph.edges(number):
            splits, is_visible = splitter(chunk, number)
            for code, name in enumerate(SPLIT_NAMES) if number in builder.relations else ():
                builder.add_pairs(name, builder.relations.index(number), chunk.where(splits == code), must_label=True)
            yield chunk.where(is_visible)

    if rule.how == BY_TIME:
        for number in builder.relations:
            for _ in visible_edges(number):
                pass  # Only the pairs are gathered.
    else:
        for number in dict.fromkeys(number for family in builder.hidden_in for number in family):
            builder.replace_edges(number, visible_edges(number))
    shares = dict(zip(SPLIT_NAMES, rule.shares, strict=False))
    for name in SPLIT_NAMES:
        if not builder.pairs.count(name) and (name == "train" or shares.get(name)):
            kind = "labelled edges" if edges.of_labels else "edges"
            way_out = "Change the shares of --split_edges" if shares else "Mark some so in their `split` column"
            ties = " Edges of one time stay together." if rule.how in (BY_TIME, BY_LATEST) else ""
            raise InputError(
                f"{', '.join(edges.relations)} of {graph.path} has too few {kind} to split: none falls in `{name}`."
                f"{ties} {way_out}, or import more."
            )
    view = builder.finish(rule)
    _tell_of_mirrors(view, builder.hidden_in)
    if isinstance(splitter, ColumnSplit) and splitter.share_turned > _MOSTLY:
        notice(
            "Most held-out edges have a training edge that runs the other way, which makes them easy to predict. If "
            "the two are one link, import the edges with --undirected."
        )
    if is_timed:
        _tell_of_later_training(view)
    elif graph.manifest.time_range and not have_times(graph, builder.relations):
        notice(
            f"{graph.path} has times, but some or all of the edges {', '.join(edges.relations)} have none. So the "
            "model takes no times, and the scores are of filling in the graph as it is now, not of a forecast. For "
            "a forecast, import those edges with a column of times."
        )
    return view


def with_listed_pairs(
    graph: Graph, edges: PredictedEdges, chunks: Iterable[tuple[int, EdgeChunk]], with_times: bool
) -> Graph:
    """A view with all edges, whose seeds are these pairs: at least one chunk, each with the index of its relation."""
    builder = _ViewBuilder(graph, edges, with_times)
    for place, chunk in chunks:
        builder.add_pairs(LISTED, place, chunk, must_label=False)
    return builder.finish()


def with_all_edges(view: Graph) -> Graph:
    """The pairs of a view with split edges, on the graph that still has the held-out ones."""
    whole = view.base.manifest.without_means().without_labels()
    whole = whole if view.manifest.time_range else whole.without_times()
    manifest = dataclasses.replace(view.manifest, edge_types=whole.edge_types, files=whole.files | view.manifest.files)
    return view_of(view, manifest, [], NEARLY_ALL_MEMORY)


def _without_undated_mirrors(graph: Graph, numbers: list[int]) -> Graph:
    """Time alone hides a pair's future, and cannot hide that of a mirror without times. So no model gets one."""
    relations = graph.schema.relations
    if all(relation.has_own_times for relation in relations):
        return graph
    mirrors = {number for family in with_mirrors(graph, numbers) for number in family}
    names = [relations[number].name for number in sorted(mirrors) if not relations[number].has_own_times]
    if not names:
        return graph
    notice(
        f"The edges {', '.join(names)} mostly join the same vertices as the predicted ones, but have no times, so they "
        "are left out. Import them with their times or, for a reverse, pass --with_reverse in their place."
    )
    kept = [entry for entry in graph.manifest.edge_types if entry.name not in names]
    return view_of(graph, dataclasses.replace(graph.manifest, edge_types=kept), [], 1)


def _tell_of_mirrors(view: Graph, families: list[list[int]]) -> None:
    relations = view.schema.relations
    expected = {name for family in families for name in (relations[family[0]].name, relations[family[0]].reverse)}
    names = sorted({relations[number].name for family in families for number in family} - expected)
    if names and view.manifest.split and view.manifest.split.how != BY_TIME:
        notice(
            f"The edges {', '.join(names)} mostly join the same vertices as the predicted ones, so they are hidden "
            "with them. If they come earlier, a split by time would let the model use them."
        )


def _tell_of_later_training(view: Graph) -> None:
    """A pair sees only its past under any split, but the weights know whatever they were trained on."""
    split = next((name for name in SPLIT_NAMES[:0:-1] if name in view.splits), None)
    if split is None or view.manifest.seeds is None:
        return
    times = str(view.manifest.seeds.times)
    start = min(chunk.min() for chunk in view.seed_chunks(split, times))
    if count := sum(np.count_nonzero(chunk > start) for chunk in view.seed_chunks("train", times)):
        notice(
            f"{count:,} of the {view.splits['train']:,} training edges are later than the first edge of `{split}`, so "
            "the scores are not those of a forecast. For those, pass --split_edges=time."
        )


class _ViewBuilder:
    def __init__(self, graph: Graph, edges: PredictedEdges, with_times: bool) -> None:
        self._graph, self._edges = graph, edges
        self.relations = self._graph.schema.relation_numbers(edges.relations)
        self.is_timed = with_times and have_times(self._graph, self.relations)
        self._manifest = self._graph.manifest.without_means()  # They cover the edges that are hidden, too.
        if not self.is_timed:
            self._manifest = self._manifest.without_times()
        self.hidden_in = with_mirrors(self._graph, self.relations)
        checksums = []
        for entry in (self._manifest.edge_types[number] for number in self.relations):
            files = [entry.offsets, entry.neighbors, *(feature.values for feature in entry.fields.values())]
            checksums += [self._manifest.files[file].xxh3 for file in files]
        # A run knows its graph by these, so an option that is off must leave them as they are.
        options = {name: value for name, value in vars(edges).items() if name != "repeats" or value}
        self._files = ScratchFiles(json.dumps([options, checksums]))
        self._label = (graph.manifest.edge_label if edges.of_labels else None) or Label(LINKS, 1)
        self.pairs = SeedWriter(graph, self._files)

    def add_pairs(self, split: str, place: int, chunk: EdgeChunk, must_label: bool) -> None:
        labels = {}
        if self.is_timed and must_label:
            chunk = chunk.where(chunk.times != NO_TIME)
        if not self._edges.of_labels and must_label:
            chunk = chunk.positives()
        if self._edges.of_labels and must_label:
            chunk = chunk.where(~np.isnan(chunk.features[EDGE_LABEL][:, 0]))
            are_classes = self._label.task == "multiclass"
            labels = {LABEL: chunk.features[EDGE_LABEL].astype(np.int32 if are_classes else np.float32)}
        own = _inputs_among(chunk) if self._edges.own_columns else {}
        places = {_PLACES: np.full((len(chunk.sources), 1), place, np.uint8)} if len(self.relations) > 1 else {}
        times = np.where(chunk.times == NO_TIME, now_of(self._manifest), chunk.times) if self.is_timed else None
        self.pairs.add(split, [chunk.sources, chunk.targets], times, own | labels | places)

    def replace_edges(self, number: int, chunks: Iterable[EdgeChunk]) -> None:
        entry = self._manifest.edge_types[number]
        csr = CsrWriter(self._new_column, self._graph.num_vertices, bool(entry.weights))
        columns: dict[str, ScratchColumn] = {}
        for chunk in chunks:
            if len(chunk.sources):
                csr.append(chunk)
            times = {EDGE_TIME: chunk.features[EDGE_TIME]} if self.is_timed else {}
            append_by_name(columns, _inputs_among(chunk) | times, self._graph.scratch)
        csr.finish(entry, self._files.add)
        kept = {name: Feature(self._files.add(column)) for name, column in columns.items()}
        entry.features = {name: kept[name] for name in entry.features if name in kept}
        entry.fields = {name: kept[name] for name in entry.fields if name in kept}
        self._manifest.files |= self._files.described
        entry.timeline = write_timeline(self._graph.files, self._manifest, entry, self._new_column, self._files.add)

    def finish(self, split: Split | None = None) -> Graph:
        table = self.pairs.finish()
        places = table.fields.pop(_PLACES).values if len(self.relations) > 1 else None
        pairs = Pairs(**vars(table), relations=self.relations, hidden_in=self.hidden_in, places=places)
        pairs.own_columns = self._edges.own_columns
        manifest = dataclasses.replace(self._manifest.without_labels(), label=self._label, seeds=pairs, split=split)
        manifest.files |= self._files.described
        return view_of(self._graph, manifest, self._files.columns, NEARLY_ALL_MEMORY)

    def _new_column(self, role: str, dtype: str) -> ScratchColumn:
        return ScratchColumn(self._graph.scratch, dtype, 1)


def _inputs_among(chunk: EdgeChunk) -> dict[str, np.ndarray]:
    return {name: rows for name, rows in chunk.features.items() if name not in _NO_INPUTS}
