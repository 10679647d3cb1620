"""Finds seeds for the summarizer: their vertices and times, their labels, and the view that has their summaries."""

import copy
import dataclasses
import secrets
from collections.abc import Iterable, Iterator

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs
from tfcurva.batching.inputs import Inputs
from tfcurva.batching.spec import PAIRS, SEEDS, BoundSpec, Part, Read
from tfcurva.batching.summaries.figures import Summaries
from tfcurva.batching.summaries.known_labels import KnownLabels
from tfcurva.batching.summaries.summarizer import Places, Summarizer, as_features
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import LABEL, NO_TIME, SUMMARY_FIELDS, Feature
from tfcurva.store.schema import TypeNames
from tfcurva.store.statistics import is_labelled
from tfcurva.store.timelines import times_of_vertices
from tfcurva.store.variants import variant_of
from tfcurva.store.views import ScratchColumn, ScratchFiles, row_numbers

MOST_LABEL_VALUES = 1 << 22  # Of more training labels than this, summaries take an even sample.
_SEEDS_AT_ONCE = 1 << 16
_KEYS = (keys.SUMMARIES, keys.SUMMARY_MISSING)


class SeedFinder:
    """Gives the places of seeds, as the sampler takes them: rows of the graph's table of seeds, or else ids.

    Attributes:
        is_forecast: None where they have no times.
    """

    def __init__(self, graph: Graph, inputs: Inputs, as_of: int | None = None) -> None:
        self.graph, self._time = graph, BlockSpecs(graph, inputs, as_of).time
        self.is_forecast = None if self._time is None else self._time.is_forecast

    def places(self, seeds: np.ndarray) -> Places:
        graph, table, time = self.graph, self.graph.manifest.seeds, self._time
        positions = _rows_of(graph, table.ends, seeds).astype(np.int64) if table else graph.positions_of(seeds)[:, None]
        if time is None:
            return positions, None
        if table and table.times:
            times = _rows_of(graph, table.times, seeds)[:, 0]
            return positions, times if time.until is None else np.minimum(times, time.until)
        own = times_of_vertices(graph.files, graph.manifest, positions[:, 0]) if time.at_own_time else NO_TIME
        return positions, np.where(own == NO_TIME, np.full(len(seeds), time.as_of), own)

    def summarizer(self, summaries: Summaries, labels: KnownLabels | None) -> Summarizer:
        return Summarizer(self.graph, summaries, labels, self.is_forecast)

    def rows(self, summarizer: Summarizer, seeds: np.ndarray | range, by_fold: bool) -> Iterator[np.ndarray]:
        return summarizer.chunks(lambda start, end: self.places(_as_array(seeds[start:end])), len(seeds), by_fold)


def all_seeds(view: Graph, split: str | None, vertex_types: TypeNames | None = None) -> np.ndarray | range:
    """Numbers of rows in the view's table of seeds, or else the ids of those types: by default, the labelled ones."""
    if split is not None:
        view.check_split(split)
    if view.manifest.seeds:
        first, count = (0, sum(view.splits.values())) if split is None else view.manifest.seeds.splits[split]
        return range(first, first + count)
    schema = view.schema
    numbers = schema.labelled_types() if vertex_types is None else schema.vertex_type_numbers(vertex_types)
    if split is None:
        chosen = [view.manifest.positions[number] for number in numbers] or view.manifest.positions
        return view.ids_at(np.concatenate(list(map(_as_array, chosen))))
    parts = [
        ids for ids in view.split_parts(split) if len(ids) and (not numbers or view.types_of(ids[:1])[0] in numbers)
    ]
    return np.concatenate([np.empty(0, np.int64), *parts])


def some_seeds(view: Graph, split: str, most: int) -> np.ndarray:
    """Up to `most` of a split's, in their order."""
    seeds = all_seeds(view, split)
    places = some_places(len(seeds), most)
    return places + seeds.start if isinstance(seeds, range) else seeds[places]


def some_places(count: int, most: int) -> np.ndarray:
    """Up to `most` ascending numbers below `count`: a random one from each of as many equal parts."""
    bounds = np.arange(min(count, most) + 1) * count // max(min(count, most), 1)
    return np.random.default_rng(0).integers(bounds[:-1], bounds[1:])


def stored_labels(view: Graph, seeds: np.ndarray) -> np.ndarray:
    """As the store has them: a class is its number."""
    table = view.manifest.seeds
    return view.read_field(seeds, LABEL) if table is None else _rows_of(view, table.fields[LABEL].values, seeds)


def _rows_of(view: Graph, file: str, ascending: np.ndarray) -> np.ndarray:
    parts = np.split(ascending, np.flatnonzero(np.diff(ascending // _SEEDS_AT_ONCE)) + 1)
    rows = [view.read_file(file, one[0], one[-1] + 1)[one - one[0]] for one in parts if len(one)]
    return np.concatenate([view.read_file(file, 0, 1)[:0], *rows])


def training_labels(finder: SeedFinder) -> KnownLabels | None:
    """None if there are none, or if a row of labels with a time may look ahead by an unknown horizon."""
    view, label = finder.graph, finder.graph.manifest.label
    may_look_ahead = view.manifest.seeds and not view.manifest.pairs and view.manifest.horizon is None
    if label is None or not view.splits.get("train") or (finder.is_forecast and may_look_ahead):
        return None
    if view.manifest.seeds and LABEL not in view.manifest.seeds.fields:
        return None
    seeds = some_seeds(view, "train", MOST_LABEL_VALUES // (1 if label.task == "multiclass" else label.width))
    values = stored_labels(view, seeds)
    if not (is_known := is_labelled(label, values)).any():
        return None
    positions, times = finder.places(seeds[is_known])
    has_times = finder.is_forecast or (view.manifest.pairs is not None and times is not None)
    return KnownLabels.of(view, positions, times if has_times else None, values[is_known])


def with_summaries(view: Graph, parts: Iterable[tuple[np.ndarray | range, Iterable[np.ndarray]]], width: int) -> Graph:
    """The view, in which `reading_summaries` finds these seeds' rows. Rows of a table come in ascending ranges."""
    manifest, files = copy.deepcopy(view.manifest), ScratchFiles(secrets.token_hex())
    columns, listed = [ScratchColumn(view.scratch, dtype, width) for dtype in ("float32", "uint8")], []

    def append(rows: np.ndarray, first: int | None = None) -> None:
        for column, values in zip(columns, as_features(rows).values(), strict=True):
            column.skip_to(column.rows if first is None else first)
            column.append(values)

    blank = np.full((1, width), np.nan, np.float32)
    append(blank[: manifest.seeds is None])  # The row of all other vertices.
    for seeds, chunks in parts:
        if isinstance(seeds, range):
            append(blank[:0], seeds.start)
        else:
            listed.append(view.positions_of(seeds))
        for rows in chunks:
            append(rows)
    if manifest.seeds:
        append(blank, manifest.files[manifest.seeds.ends].rows)
        manifest.seeds.fields |= {
            name: Feature(files.add(one)) for name, one in zip(SUMMARY_FIELDS, columns, strict=True)
        }
        return variant_of(view, manifest, files)
    paths, positions = [files.add(column) for column in columns], np.concatenate(listed)
    for entry, own in zip(manifest.vertex_types, manifest.positions, strict=True):
        if ((positions >= own.start) & (positions < own.stop)).any():
            numbers = files.add(row_numbers(view.scratch, own, positions))
            entry.fields |= {name: Feature(path, numbers) for name, path in zip(SUMMARY_FIELDS, paths, strict=True)}
    return variant_of(view, manifest, files)


def reading_summaries(spec: BoundSpec, width: int) -> BoundSpec:
    """The same batches, with the summaries that `with_summaries` gave the spec's graph."""
    items = PAIRS if spec.graph.manifest.seeds else SEEDS
    reads = [
        Read(key, "float32", items, (Part("values", width, name),))
        for key, name in zip(_KEYS, SUMMARY_FIELDS, strict=True)
    ]
    return BoundSpec(dataclasses.replace(spec.spec, outputs=(*spec.spec.outputs, *reads)), spec.graph)


def _as_array(seeds: np.ndarray | range) -> np.ndarray:
    return np.arange(seeds.start, seeds.stop) if isinstance(seeds, range) else seeds
