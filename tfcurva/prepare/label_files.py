"""`--labels`: a file of vertices, times and labels, which takes the place of a store's own labels."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from tfcurva.columns.moments import parse_time
from tfcurva.errors import InputError
from tfcurva.prepare.label_rows import LabelRows
from tfcurva.prepare.labelling.question import Question
from tfcurva.prepare.tables import listed_vertices
from tfcurva.prepare.tables.labels import Labels
from tfcurva.store.columns import checksum
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.label_views import with_seed_rows
from tfcurva.store.manifest import LABEL
from tfcurva.store.times import NOW, Moment, Span, parse_span


def with_labels(
    graph: Graph | str | os.PathLike | None,
    labels: str | os.PathLike,
    *,
    vertex_type: int | str | None = None,
    horizon: Span | None = None,
    as_of: Moment | None = None,
    visible_until: Moment | None = None,
    task: str | None = None,
    date_format: str | None = None,
) -> Graph:
    """The graph with the rows of a file as its seeds. In `batches` of it, each sees only what came before its time.

    Args:
        labels: A table of `id`, `time`, `label` and optionally `split`. Without that, it is split by time.
        vertex_type: Whose ids those are, if the store has several types.
        horizon: How far a label looks ahead, such as `28d`, or 0. Rows that would look into a later split are left out.
        as_of: The time of all rows, or `now`, if the file has none and the store has times.
        visible_until: A row that is later is a seed at this time instead, and so sees nothing from then on.
        task: `multiclass` or `regression`. By default, what the labels look like.
        date_format: That of its times, if they are neither ISO nor written like the store's.
    """
    graph = resolve_graph(graph)
    return LabelSource.of(graph, labels, vertex_type, visible_until, task, date_format, horizon, as_of).view(graph)


@dataclass(frozen=True)
class LabelSource:
    """A file of labelled rows, and how to read it."""

    file: str
    vertex_type: str
    until: int | None = None
    task: str | None = None
    date_format: str | None = None
    horizon: int | None = None
    as_of: int | str | None = None  # `now` stays a word, since it moves with the store.

    @staticmethod
    def of(
        graph: Graph,
        file: str | os.PathLike,
        vertex_type: int | str | None,
        visible_until: Moment | None = None,
        task: str | None = None,
        date_format: str | None = None,
        horizon: Span | None = None,
        as_of: Moment | None = None,
    ) -> "LabelSource":
        if graph.manifest.seeds:
            raise InputError("This graph is split already. Pass the store, or the graph that it opens as.")
        if not isinstance(file, (str, os.PathLike)) or not Path(file).is_file():
            raise InputError(f"--labels takes a file with the columns id, time and label, but {file!r} is none.")
        if question := Question.of_file(Path(file)):
            vertex_type = question.vertex_type if vertex_type is None else vertex_type
            horizon, task = f"{question.horizon}us" if horizon is None else horizon, task or question.task
        if vertex_type is None and len(graph.vertex_types) > 1:
            raise InputError(f"Say whose ids {file} has, with --vertex_type: {', '.join(graph.vertex_types)}.")
        (number,) = graph.schema.vertex_type_numbers(vertex_type or 0)
        until = None if visible_until is None else parse_time(visible_until, "--visible_until", graph.manifest)
        span = None if horizon is None else 0 if str(horizon) == "0" else parse_span(horizon, "--horizon")
        moment = None if as_of is None else parse_time(as_of, "--as_of", graph.manifest)
        path, name = str(Path(file).resolve()), graph.vertex_types[number]
        return LabelSource(path, name, until, task, date_format, span, NOW if str(as_of) == NOW else moment)

    def view(self, graph: Graph) -> Graph:
        """The labelled rows, in their splits."""
        with listed_vertices.database_beside(graph) as database:
            as_of = None if isinstance(self.as_of, str) else self.as_of
            rows = LabelRows(database, graph, self, as_of, with_labels=True)
            rows.check_times()
            label, field = Labels(database, [rows.targets.labels]).encoded()
            origin = json.dumps(
                [self.vertex_type, self.until, checksum(Path(self.file)), *filter(None, [self.horizon, as_of])]
            )
            types = graph.schema.vertex_type_numbers(self.vertex_type)
            rows.targets.check()
            split = rows.split()
            chunks = rows.labelled(label, field, split)
            view = with_seed_rows(
                graph,
                chunks,
                origin=origin,
                vertex_types=types,
                label=label,
                until=self.until,
                split=split,
                is_forecast=rows.is_forecast,
                horizon=self.horizon,
            )
        if not view.splits.get("train"):
            way_out = (
                "Add earlier ones, which end a --horizon before the next split."
                if self.horizon
                else "Add some, or mark some as train."
            )
            raise InputError(f"{self.file} has no labelled row to train on. {way_out}")
        return view

    def has_splits(self, graph: Graph) -> bool:
        """Whether the file has labels, and says which of them are for training: by a column, or by time."""
        with listed_vertices.database_beside(graph) as database:
            file = listed_vertices.open_listing(database, Path(self.file), graph, least_columns=1)
            return bool(file.find(LABEL) and (file.find("split") or self.horizon is not None))

    def listed(self, graph: Graph, as_of: int | None) -> Graph:
        """All rows, in the file's order, as one split without labels."""
        with listed_vertices.database_beside(graph) as database:
            rows = LabelRows(database, graph, self, as_of, with_labels=False)
            return with_seed_rows(
                graph, (chunk for chunk, _ in rows.chunks([])), until=self.until, is_forecast=rows.is_forecast
            )
