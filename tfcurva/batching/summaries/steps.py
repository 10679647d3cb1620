"""Finds the summaries' relations and columns in a store, and tells the core. core/summaries/steps.cc reads the text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tfcurva.batching.inputs import NUMBER_ROLES
from tfcurva.batching.summaries import figures as of
from tfcurva.batching.summaries.figures import Summaries, Summary
from tfcurva.batching.summaries.known_labels import KnownLabels
from tfcurva.batching.table_reads import ColumnFinder
from tfcurva.store.description import record
from tfcurva.store.graph import Graph
from tfcurva.store.keys import ABSENT, as_keys
from tfcurva.store.manifest import LABEL, RawColumn

# With times, a neighbour's figures differ for each seed, and a pair's hub is in many pairs. So the next hop then
# starts from so many far ends, and a third from so many more, which keeps the work linear in the seeds.
MOST_FAR_ENDS, MOST_FURTHER_ENDS = 32, 8
_OWNERS = {of.EDGE_COLUMN: "edge", of.FAR_COLUMN: "target", of.WEIGHT: "weight", of.FAR_ID: "identity"}


class Way(NamedTuple):
    """What sets a step apart from its siblings. The core's `StepSpec` says what each field does."""

    relation: int
    of_labels: bool = False
    by_time: bool = False
    hiding: str = "nothing"
    delay: int = 0
    after: int | None = None


@dataclass
class Input:
    """What a step adds up. `wanted` is the model's column, if it is one, and `stored` says where the store has it."""

    of: str
    kind: str
    stored: RawColumn
    vertex_type: int = 0
    wanted: RawColumn | None = None
    values: set[int] = field(default_factory=set)


@dataclass
class Step:
    """Each of its `figures` is a summary's place, and the key of its input and its category, if it has them."""

    way: Way
    inputs: dict[Any, Input] = field(default_factory=dict)
    figures: list[tuple[int, Any, int | None]] = field(default_factory=list)
    following: dict[Way, "Step"] = field(default_factory=dict)


class Steps:
    """The steps from one end of the seeds. `is_forecast` is None where seeds have no times.

    Attributes:
        listed: Every step with its depth, in the order in which the core numbers them.
        places: For each of the core's columns, its summary's place.
    """

    def __init__(
        self, graph: Graph, summaries: Summaries, end: int, labels: KnownLabels | None, is_forecast: bool | None
    ) -> None:
        self._graph, self._summaries, self._labels, self._is_forecast = graph, summaries, labels, is_forecast
        self._finders: dict[tuple[str, str], tuple[int, ColumnFinder]] = {}
        self._is_one_relation = len(graph.edge_types) == len({r for one in summaries.figures for r in one.path}) == 1
        roots: dict[Way, Step] = {}
        for place, summary in enumerate(summaries.figures):
            if summary.end == end:
                self._add(place, summary, roots)
        self.listed = list(_in_order(roots, 0))
        self.places = [place for _, step in self.listed for place, *_ in step.figures]

    def text(self) -> bytes:
        return b"".join(line for depth, step in self.listed for line in self._records(depth, step))

    def _add(self, place: int, summary: Summary, siblings: dict[Way, Step]) -> None:
        source, value = self._input(summary)
        for way in self._ways(summary, source):
            step = siblings.setdefault(way, Step(way))
            siblings = step.following
        key = source and (summary.of, summary.owner, summary.column, source.kind)
        if source is not None:
            step.inputs.setdefault(key, source).values |= set() if value is None else {value}
        step.figures.append((place, key, value))

    def _ways(self, summary: Summary, source: Input | None) -> list[Way]:
        labels, hidden = self._labels, self._summaries.hidden_relations
        is_timeless = summary.is_of_labels and not (labels and labels.has_times)
        by_time = self._is_forecast is not None and not is_timeless
        ways = [Way(self._relation(name), by_time=by_time) for name in summary.path]
        if source and summary.is_of_labels and source.of == "edge":
            ways.append(Way(int(summary.of == of.ARRIVING_LABELS), True, by_time))
        elif summary.is_of_labels:
            ways[-1] = ways[-1]._replace(hiding="targets")
        if hidden and (summary.is_of_labels or summary.path[-1] in hidden):  # No earlier hop may lead to the other end.
            ways = [way._replace(hiding="pairs") for way in ways]
        elif summary.path and summary.path[0] in hidden:
            ways[0] = ways[0]._replace(hiding="pairs")
        if source and self._is_forecast and source.stored.is_late:
            ways[-1] = ways[-1]._replace(delay=max(source.stored.delay or 0, 0), after=source.stored.rewritten_at)
        return ways

    def _relation(self, name: str) -> int:
        return 0 if self._is_one_relation else self._graph.schema.relation_numbers(name)[0]

    def _input(self, summary: Summary) -> tuple[Input | None, Any]:
        """Also gives the category whose share is wanted."""
        if summary.of == of.EDGES:
            return None, None
        if summary.is_of_labels:
            assert self._labels is not None
            owner = "edge" if self._labels.has_times or self._labels.of_pairs else "label"
            stored = RawColumn("", "", LABEL, 0, self._labels.width)
            return Input(owner, "category" if self._labels.are_classes else "vector", stored), summary.value
        owner, nameless = _OWNERS[summary.of], RawColumn("", "", "", 0, 1)
        if summary.of == of.WEIGHT:
            return Input(owner, "number", nameless), None
        number, finder = self._finder(summary)
        if summary.of == of.FAR_ID:
            (row,) = self._graph.key_maps[number].keys.find(as_keys([summary.value]))
            position = ABSENT if row == ABSENT else self._graph.schema.vertex_types[number].first + int(row)
            return Input(owner, "category", nameless), position
        wanted = self._summaries.columns[summary.owner][summary.column]
        kind = "category" if summary.value is not None else "number" if wanted.width == 1 else "vector"
        return Input(owner, kind, finder.find(wanted), number, wanted), summary.value

    def _finder(self, summary: Summary) -> tuple[int, ColumnFinder]:
        if (key := (summary.of, summary.owner)) not in self._finders:
            schema = self._graph.schema
            if summary.of == of.EDGE_COLUMN:
                self._finders[key] = 0, ColumnFinder(self._graph, schema.relations[self._relation(summary.owner)])
            else:
                number = 0 if len(schema.vertex_types) == 1 else schema.vertex_type_numbers(summary.owner)[0]
                self._finders[key] = number, ColumnFinder(self._graph, schema.vertex_types[number])
        return self._finders[key]

    def _records(self, depth: int, step: Step) -> Iterator[bytes]:
        is_bounded = step.way.by_time or bool(self._summaries.hidden_relations)
        most_edges = (MOST_FURTHER_ENDS if depth else MOST_FAR_ENDS) if is_bounded else 0
        yield record(
            "step", depth=depth, most_edges=most_edges, is_forecast=bool(self._is_forecast), **step.way._asdict()
        )
        for one in step.inputs.values():
            flag = one.stored.flag if one.stored.role in NUMBER_ROLES else None
            where = {"field": one.stored.field, "start": one.stored.start, "width": one.stored.width, "flag": flag}
            yield record(
                "input", of=one.of, kind=one.kind, vertex_type=one.vertex_type, value=sorted(one.values), **where
            )
        numbers = {key: number for number, key in enumerate(step.inputs)}
        for place, key, value in step.figures:
            summary = self._summaries.figures[place]
            within = summary.place if value is None else np.searchsorted(sorted(step.inputs[key].values), value)
            details = {"input": numbers.get(key, 0), "place": within, "window": summary.window}
            yield record("figure", kind=summary.figure, is_total=summary.figure == "known", **details)


def _in_order(steps: dict[Way, Step], depth: int) -> Iterator[tuple[int, Step]]:
    for step in steps.values():
        yield depth, step
        yield from _in_order(step.following, depth + 1)
