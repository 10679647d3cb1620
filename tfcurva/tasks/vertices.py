"""The task of the labels that a store has on its vertices."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfcurva.columns.moments import parse_time
from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.database import chunk_rows
from tfcurva.prepare.splits import split_of_vertex_times
from tfcurva.store.columns import stretches
from tfcurva.store.graph import Graph
from tfcurva.store.loading import start_loading
from tfcurva.store.manifest import LABEL, SPLIT_NAMES
from tfcurva.store.splits import BY_KEY, BY_TIME, Split
from tfcurva.store.statistics import is_labelled
from tfcurva.store.timelines import times_of_vertices
from tfcurva.store.times import Moment
from tfcurva.store.views import with_splits
from tfcurva.tasks.base import register
from tfcurva.tasks.labelled import Labelled
from tfcurva.tasks.options import ModelOptions
from tfcurva.tasks.planning import Plan
from tfcurva.tasks.targets import label_of

_BYTES_PER_KEY = 128


@register
@dataclass(frozen=True)
class Vertices(Labelled):
    """A store without splits is split by each vertex's key or, if all labelled types have them, by its time.

    Attributes:
        as_of: The time of all labels, or `now`. By default, a store's own are at each vertex's time, or else now.
    """

    name, keyword = "labels on vertices", ""

    as_of: Moment | None = None

    @property
    def seed_time(self) -> Any:
        return self.as_of

    def checked(self, graph: Graph, options: ModelOptions) -> Labelled:
        if graph.manifest.seeds:
            raise InputError(
                "`train` splits the edges itself. Pass it the store, with `links`, `edge_labels` or `labels`."
            )
        task: Any = super().checked(graph, options)
        label_of(graph)
        if graph.splits and not graph.splits.get("train"):
            raise InputError(
                f"{graph.path} has no `train` split, but only {', '.join(graph.splits)}. Import it with one."
            )
        as_of = None if self.as_of is None else parse_time(self.as_of, "--as_of", graph.manifest)
        return dataclasses.replace(task, as_of=as_of)

    def start_reading(self, graph: Graph) -> None:
        if graph.splits:  # Or else a view is read, which pins rows of its own.
            start_loading(graph)

    def view(self, graph: Graph) -> Graph:
        if graph.splits:
            return graph
        label_of(graph)
        owners = [graph.schema.vertex_types[number] for number in graph.schema.labelled_types()]
        view = _with_drawn_splits(graph, by_time=self.as_of is None and all(owner.has_times for owner in owners))
        if not view.splits.get("train"):
            raise InputError(f"{graph.path} has too few labelled vertices to draw a `train` split from.")
        return view

    def advise(self, view: Graph, plan: Plan) -> str | None:
        if view.base and not view.base.splits and (split := view.manifest.split):
            shares = ", ".join(f"{share:.0%}" for share in split.shares)
            way = f"drawn by each vertex's {split.how}"
            notice(f"{view.path} has no splits, so train, valid and test ({shares}) are {way}.")
        return super().advise(view, plan)


def _with_drawn_splits(graph: Graph, by_time: bool) -> Graph:
    """The seed is not the run's, so that runs can be compared. `import --split_by_key` draws the same by default."""

    def times_at(number: int, rows: np.ndarray) -> np.ndarray:
        return times_of_vertices(graph.files, graph.manifest, graph.schema.vertex_types[number].first + rows)

    split, members = Split(BY_KEY), []
    if by_time:
        times = [times_at(number, rows) for number in range(len(graph.key_maps)) for rows in _labelled(graph, number)]
        split = split_of_vertex_times(split, np.concatenate(times))
    for number, key_map in enumerate(graph.key_maps):
        chunks: dict[str, list[np.ndarray]] = {name: [] for name in SPLIT_NAMES}
        for rows in _labelled(graph, number):
            shares = split.assign(times_at(number, rows) if split.how == BY_TIME else key_map.keys.at(rows))
            for share, name in enumerate(SPLIT_NAMES):
                chunks[name].append(key_map.ids.at(rows[shares == share]))
        members.append({name: np.concatenate(parts) for name, parts in chunks.items() if sum(map(len, parts))})
    return with_splits(graph, members, split)


def _labelled(graph: Graph, type_number: int) -> Iterator[np.ndarray]:
    """Chunks of the rows of that type that have a label."""
    owner, ids = graph.schema.vertex_types[type_number], graph.key_maps[type_number].ids
    if LABEL not in owner.fields:
        return
    for stretch in stretches(0, owner.count, chunk_rows(_BYTES_PER_KEY + 8 * owner.fields[LABEL].width)):
        rows = np.arange(*stretch)
        yield rows[is_labelled(label_of(graph), graph.read_field(ids.at(rows), LABEL))]
