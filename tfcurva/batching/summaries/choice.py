"""Chooses a store's summaries: all that it allows, or else a bounded number, the plainest first."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfcurva.batching.inputs import NUMBER_ROLES, Inputs, Table
from tfcurva.batching.summaries import figures as of
from tfcurva.batching.summaries.figures import LATEST_TIME, WHOLE_PAST, Summaries, Summary
from tfcurva.batching.summaries.known_labels import MOST_LABEL_PLACES, KnownLabels
from tfcurva.notices import notice
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import NO_CATEGORY, RawColumn
from tfcurva.store.times import DAY, SECOND

MOST_SUMMARIES = 512
_MOST_OF_A_KIND, _MOST_PATHS = 160, 64
_WIDEST_VECTOR, _WIDEST_FAR_VECTOR = 256, 16
_MOST_SHARES, _LEAST_SHARE, _MOST_CODES, _MOST_FAR_IDS = 8, 0.01, 32, 256
_SAMPLED_STRETCHES, _ROWS_IN_STRETCH = 64, 64
_HORIZONS_IN_WINDOWS = (1, 4, 16)
# Without a horizon, the shortest window is the one of these that is nearest to such a part of all time.
_USUAL_SPANS = np.array([SECOND, 60 * SECOND, 3600 * SECOND, DAY, 7 * DAY, 28 * DAY, 91 * DAY, 365 * DAY])
_PARTS_OF_ALL_TIME = 256


def choose_summaries(
    view: Graph, inputs: Inputs, labels: KnownLabels | None, horizon: int | None, seed_types: Sequence[str] = ()
) -> Summaries:
    """Of the columns in `inputs`, for the view's seeds or for `seed_types`. `horizon` is that of the labels."""
    chooser = _Chooser(view, inputs, labels, horizon, [seed_types] if seed_types else _types_of_ends(view))
    chosen: dict[Summary, None] = {}
    is_cut = False
    for kind, most in chooser.kinds():
        room = min(most, MOST_SUMMARIES - len(chosen))
        taken = list(itertools.islice(kind, room + 1))
        chosen |= dict.fromkeys(taken[:room])
        is_cut |= len(taken) > room
    if is_cut:
        notice(
            f"{view.path} allows more summaries than are taken, which is {len(chosen)}: counts and means first, and "
            "columns in their stored order. To choose the columns, name them in --features."
        )
    columns: dict[str, dict[str, RawColumn]] = {}
    for one in (one for one in chosen if one.column):
        columns.setdefault(one.owner, {})[one.column] = chooser.columns[one.owner, one.column]
    pairs = view.manifest.pairs
    families = pairs.hidden_in if pairs and not inputs.time else []
    hidden = sorted({view.edge_types[number] for family in families for number in family})
    return Summaries(list(chosen), columns, (horizon or 0) if labels and labels.has_times else None, hidden)


class _Path(NamedTuple):
    end: int
    relations: tuple[int, ...]


class _Chooser:
    """Each kind of summary is a lazy stream, in which the paths take turns."""

    def __init__(
        self,
        view: Graph,
        inputs: Inputs,
        labels: KnownLabels | None,
        horizon: int | None,
        ends: Sequence[Sequence[str]],
    ) -> None:
        self._view, self._inputs, self._labels, self._relations = view, inputs, labels, view.schema.relations
        self._windows = [count * (horizon or _usual_span(view)) for count in _HORIZONS_IN_WINDOWS]
        self.columns: dict[tuple[str, str], RawColumn] = {}
        self._is_single = functools.cache(self._has_single_edges)
        self._commonest = functools.cache(self._commonest_values)
        self._ends = ends
        self._first = [_Path(end, (one,)) for end, types in enumerate(self._ends) for one in self._leaving(types)]
        second = list(itertools.islice(_in_turns(map(self._further, self._first)), _MOST_PATHS))
        # Past a reference there is one vertex, whose own edges get every figure.
        near = [*self._first, *(path for path in second if self._is_single(path.relations[0]))]
        self._second, self._far = second, [path for path in second if path not in near]
        self._many = [path for path in near if not self._is_single(path.relations[-1])]
        self._single = [path for path in near if path not in self._many]

    def kinds(self) -> Iterator[tuple[Iterator[Summary], int]]:
        """The most useful first, each with how many of it may be taken."""
        near, whole, recent = [*self._many, *self._single], [WHOLE_PAST], self._windows
        own = [_Path(end, ()) for end in range(len(self._ends))]
        streams = [
            (self._counts(path, [*whole, *recent]) for path in self._many),
            map(self._of_labels, [*own, *self._first]),
            map(self._of_times, near),
            (self._numbers(path, ["mean", "filled"], whole) for path in near),
            map(self._of_labels, [] if self._view.manifest.pairs else self._second),
            (self._counts(path, whole) for path in self._far if not self._is_single(path.relations[-1])),
            (self._numbers(path, ["mean", "filled"], [LATEST_TIME, *recent]) for path in self._many),
            (self._shares(path, whole) for path in near),
            (self._numbers(path, ["sum"], [*whole, *recent]) for path in self._many),
            (self._numbers(path, ["min", "max", "std"], whole) for path in self._many),
            (self._numbers(path, ["mean"], whole) for path in self._far),
            (self._shares(path, whole) for path in self._far),
        ]
        for stream in streams:
            yield _in_turns(stream), _MOST_OF_A_KIND
        yield itertools.chain(*(self._vectors(path, _WIDEST_VECTOR) for path in self._first)), _WIDEST_VECTOR
        for stream in [
            (self._vectors(path, _WIDEST_FAR_VECTOR) for path in self._second),
            (self._numbers(path, ["min", "max", "std"], recent) for path in self._many),
            (self._shares(path, recent) for path in self._many),
        ]:
            yield _in_turns(stream), _MOST_OF_A_KIND

    def _leaving(self, types: Iterable[str]) -> list[int]:
        return [number for number, one in enumerate(self._relations) if one.count and set(one.sources) & set(types)]

    def _further(self, path: _Path) -> Iterator[_Path]:
        first = self._relations[path.relations[0]]
        for number in self._leaving(first.targets):
            only_returns = self._relations[number].reverse == first.name and self._is_single(number)
            if not only_returns:
                yield _Path(path.end, (*path.relations, number))

    def _summary(self, path: _Path, figure: str, *what: Any, **details: Any) -> Summary:
        names = tuple(self._relations[number].name for number in path.relations)
        return Summary(path.end, names, figure, *what, **details)

    def _is_dated(self, path: _Path) -> bool:
        timeline = self._view.manifest.edge_types[path.relations[-1]].timeline
        return bool(self._inputs.time and timeline and timeline.time_range)

    def _possible(self, path: _Path, windows: list[int]) -> list[int]:
        return [window for window in windows if window == WHOLE_PAST or self._is_dated(path)]

    def _counts(self, path: _Path, windows: list[int]) -> Iterator[Summary]:
        return (self._summary(path, "count", window=window) for window in self._possible(path, windows))

    def _of_times(self, path: _Path) -> Iterator[Summary]:
        if self._is_dated(path):
            yield self._summary(path, "last_age")
        if self._is_dated(path) and path in self._many:
            yield self._summary(path, "first_age")
            yield from (self._summary(path, "times", window=window) for window in (WHOLE_PAST, *self._windows))

    def _of_labels(self, path: _Path) -> Iterator[Summary]:
        labels = self._labels
        if labels is None or not (path.relations or labels.has_times or labels.of_pairs):
            return
        types = self._relations[path.relations[-1]].targets if path.relations else self._ends[path.end]
        for end, kind in enumerate((of.LABELS, of.ARRIVING_LABELS)[: 1 + labels.of_pairs]):
            if len(self._view.vertex_types) > 1 and not set(types) & labels.types(end):
                continue
            yield self._summary(path, "known", kind)
            if labels.are_classes:
                yield from (self._summary(path, "mean", kind, value=value) for value in labels.telling_classes)
            else:
                places = range(min(labels.width, MOST_LABEL_PLACES))
                yield from (self._summary(path, "mean", kind, place=place) for place in places)

    def _tables(self, path: _Path) -> Iterator[tuple[str, Table]]:
        number = path.relations[-1]
        yield of.EDGE_COLUMN, self._inputs.relations[number]
        targets = self._relations[number].targets
        yield from ((of.FAR_COLUMN, table) for table in self._inputs.vertex_types if table.name in targets)

    def _named(self, kind: str, table: Table, column: RawColumn) -> tuple[str, str, str]:
        self.columns[table.name, column.name] = RawColumn(
            column.name, column.role, column.field, column.start, column.width
        )
        return kind, table.name, column.name

    def _numbers(self, path: _Path, figures: list[str], windows: list[int]) -> Iterator[Summary]:
        numbers: list[tuple[tuple[str, ...], bool]] = [
            (self._named(kind, table, column), column.flag is not None)
            for kind, table in self._tables(path)
            for column in table.numbers
            if column.role in NUMBER_ROLES and column.width == 1
        ]
        if self._relations[path.relations[-1]].is_weighted and not self._inputs.time:
            numbers.insert(0, ((of.WEIGHT,), False))
        for (what, has_gaps), figure, window in itertools.product(numbers, figures, self._possible(path, windows)):
            if has_gaps or figure != "filled":
                yield self._summary(path, figure, *what, window=window)

    def _vectors(self, path: _Path, widest: int) -> Iterator[Summary]:
        for kind, table in self._tables(path):
            for column in (one for one in table.numbers if one.role in NUMBER_ROLES and 1 < one.width <= widest):
                what = self._named(kind, table, column)
                yield from (self._summary(path, "mean", *what, place=place) for place in range(column.width))

    def _shares(self, path: _Path, windows: list[int]) -> Iterator[Summary]:
        def of_column(kind: str, table: Table, column: RawColumn) -> Iterator[Summary]:
            what = self._named(kind, table, column)
            for value, window in itertools.product(self._commonest(*what), windows):
                yield self._summary(path, "mean", *what, value=value, window=window)

        def of_far_ends() -> Iterator[Summary]:
            for (owner, key), window in itertools.product(self._commonest_far_ends(path.relations[-1]), windows):
                yield self._summary(path, "mean", of.FAR_ID, owner, value=key, window=window)

        if not (windows := self._possible(path, windows)):
            return iter(())
        by_column = [
            of_column(kind, table, column)
            for kind, table in self._tables(path)
            for column in (*table.categories, *(one for one in table.numbers if _has_few_codes(one)))
        ]
        return _in_turns([of_far_ends(), *by_column])

    def _commonest_values(self, kind: str, owner: str, name: str) -> list[int]:
        manifest, column = self._view.manifest, self.columns[owner, name]
        owners: Any = manifest.edge_types if kind == of.EDGE_COLUMN else manifest.vertex_types
        feature = next(entry for entry in owners if entry.name == owner).stored[column.field]
        slots = self._sampled(feature.values)[:, column.start : column.start + column.width].astype(np.int64)
        return _commonest_of(slots[slots != NO_CATEGORY], len(slots))

    def _commonest_far_ends(self, number: int) -> list[tuple[str, Any]]:
        """A small table's rows are the values of a category, such as a status."""
        view, relation = self._view, self._relations[number]
        types = [one for one in view.schema.vertex_types if one.name in relation.targets]
        if len(types) > 1 or types[0].count > _MOST_FAR_IDS or types[0].name in relation.sources:
            return []
        targets = self._sampled(view.manifest.edge_types[number].neighbors)
        keys = view.keys(view.ids_at(np.array(_commonest_of(targets, len(targets)), np.int64)))
        return [(types[0].name, key) for key in keys.tolist()]

    def _has_single_edges(self, number: int) -> bool:
        entry = self._view.manifest.edge_types[number]
        stretches = self._stretches(entry.offsets)
        return entry.count <= entry.num_sources and all(np.diff(one[:, 0]).max(initial=0) <= 1 for one in stretches)

    def _sampled(self, file: str) -> np.ndarray:
        return np.concatenate(list(self._stretches(file)))

    def _stretches(self, file: str) -> Iterator[np.ndarray]:
        count = self._view.manifest.files[file].rows
        if count <= _SAMPLED_STRETCHES * _ROWS_IN_STRETCH:
            yield self._view.read_file(file, 0, count)
            return
        for start in range(0, count, count // _SAMPLED_STRETCHES):
            yield self._view.read_file(file, start, start + _ROWS_IN_STRETCH)


def _types_of_ends(view: Graph) -> list[list[str]]:
    if pairs := view.manifest.pairs:
        relations = [view.schema.relations[number] for number in pairs.relations]
        return [[name for one in relations for name in getattr(one, end)] for end in ("sources", "targets")]
    return [[view.vertex_types[number] for number in view.schema.labelled_types()] or view.vertex_types]


def _usual_span(view: Graph) -> int:
    first, last = view.manifest.time_range or (0, 0)
    return int(_USUAL_SPANS[np.abs(np.log(_USUAL_SPANS * _PARTS_OF_ALL_TIME / max(last - first, 1))).argmin()])


def _has_few_codes(column: RawColumn) -> bool:
    return column.role == "code" and (column.distinct or 0) <= _MOST_CODES


def _commonest_of(values: np.ndarray, num_rows: int) -> list[int]:
    """Ties go by first appearance, so that the choice does not depend on what the values are called."""
    distinct, firsts, counts = np.unique(values, return_index=True, return_counts=True)
    order = np.lexsort((firsts, -counts))[:_MOST_SHARES]
    return distinct[order[counts[order] >= max(_LEAST_SHARE * num_rows, 2)]].tolist()


def _in_turns(streams: Iterable[Iterable[Any]]) -> Iterator[Any]:
    return (item for turn in itertools.zip_longest(*streams) for item in turn if item is not None)
