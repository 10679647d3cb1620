"""`--labels`: a file of vertices, times and labels, which takes the place of a store's own labels."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging

from tfcurva.columns.moments import parse_time
from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, StoredField
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.labels import as_stored
from tfcurva.prepare.tables import listed_vertices
from tfcurva.prepare.tables.edge_targets import SPLIT_CODE, EdgeTargets
from tfcurva.prepare.tables.ids import check_present, restore_integers
from tfcurva.prepare.tables.key_columns import claim_named_id, settle_id
from tfcurva.prepare.tables.labels import Labels
from tfcurva.store.columns import checksum
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.label_views import SeedRows, with_seed_rows
from tfcurva.store.manifest import LABEL, SPLIT_NAMES, Label
from tfcurva.store.pair_views import LISTED
from tfcurva.store.splits import BY_COLUMN, BY_KEY, BY_TIME, Split
from tfcurva.store.timelines import times_of_vertices
from tfcurva.store.times import Moment, as_text

_MOST_TIMES_TO_CUT = 1 << 22


def with_labels(
    graph: Graph | str | os.PathLike | None,
    labels: str | os.PathLike,
    *,
    vertex_type: int | str | None = None,
    visible_until: Moment | None = None,
    task: str | None = None,
    date_format: str | None = None,
) -> Graph:
    """The graph with the rows of a file as its seeds. In `batches` of it, each sees only what came before its time.

    Args:
        labels: A table of `id`, `time`, `label` and optionally `split`. Without that, it is split by time.
        vertex_type: Whose ids those are, if the store has several types.
        visible_until: A row that is later is a seed at this time instead, and so sees nothing from then on.
        task: `multiclass` or `regression`. By default, what the labels look like.
        date_format: That of its times, if they are neither ISO nor written like the store's.
    """
    graph = resolve_graph(graph)
    return LabelSource.of(graph, labels, vertex_type, visible_until, task, date_format).view(graph)


@dataclass(frozen=True)
class LabelSource:
    """A file of labelled rows, and how to read it."""

    file: str
    vertex_type: str
    until: int | None = None
    task: str | None = None
    date_format: str | None = None

    @staticmethod
    def of(
        graph: Graph,
        file: str | os.PathLike,
        vertex_type: int | str | None,
        visible_until: Moment | None = None,
        task: str | None = None,
        date_format: str | None = None,
    ) -> "LabelSource":
        if graph.manifest.seeds:
            raise InputError("This graph is split already. Pass the store, or the graph that it opens as.")
        if not isinstance(file, (str, os.PathLike)) or not Path(file).is_file():
            raise InputError(f"--labels takes a file with the columns id, time and label, but {file!r} is none.")
        if vertex_type is None and len(graph.vertex_types) > 1:
            raise InputError(f"Say whose ids {file} has, with --vertex_type: {', '.join(graph.vertex_types)}.")
        (number,) = graph.schema.vertex_type_numbers(vertex_type or 0)
        until = None if visible_until is None else parse_time(visible_until, "--visible_until", graph.manifest)
        return LabelSource(str(Path(file).resolve()), graph.vertex_types[number], until, task, date_format)

    def view(self, graph: Graph) -> Graph:
        """The labelled rows, in their splits."""
        with listed_vertices.database_beside(graph) as database:
            rows = _StagedRows(database, graph, self, as_of=None, with_labels=True)
            label, field = Labels(database, [rows.targets.labels]).encoded()
            origin = json.dumps([self.vertex_type, self.until, checksum(Path(self.file))])
            types = graph.schema.vertex_type_numbers(self.vertex_type)
            rows.targets.check()
            split = rows.split()
            chunks = rows.labelled(label, field, split)
            view = with_seed_rows(
                graph, chunks, origin=origin, vertex_types=types, label=label, until=self.until, split=split
            )
        if not view.splits.get("train"):
            raise InputError(f"{self.file} has no labelled row to train on. Add some, or mark some as train.")
        return view

    def listed(self, graph: Graph, as_of: int | None) -> Graph:
        """All rows, in the file's order, as one split without labels."""
        with listed_vertices.database_beside(graph) as database:
            rows = _StagedRows(database, graph, self, as_of, with_labels=False)
            return with_seed_rows(graph, (chunk for chunk, _ in rows.chunks([])), until=self.until)


class _StagedRows:
    def __init__(
        self, database: Database, graph: Graph, source: LabelSource, as_of: int | None, with_labels: bool
    ) -> None:
        self._database, self._graph, self._source = database, graph, source
        self._file = file = listed_vertices.open_listing(
            database, Path(source.file), graph, least_columns=1, task=source.task, date_format=source.date_format
        )
        key, self._time = claim_named_id(file), listed_vertices.claim_time(file, graph)
        self.targets = EdgeTargets(file, _label_name(file, key) if with_labels else None)
        key = settle_id(file, key)
        file.stage({"key": key.text} | self._time.staged_fields | self.targets.staged_fields)
        check_present(file, "key", key)
        restore_integers(database, [(file, {"key": key})])
        if not file.count():
            raise InputError(f"{file.path} has no rows.")
        self._time_range = self._graph.manifest.time_range
        if self._time and self._time_range is None:
            raise InputError(
                f"{file.path} has times, but {graph.path} has none, so each label would see its future. Import it with "
                f"--time_column, or remove the column {self._time.name!r}."
            )
        self._moment = listed_vertices.seed_times(database, self._time, graph, as_of)
        if self._time:
            self._warn_of_odd_times()
        elif self._time_range and as_of is None:
            others = f" It has {file.names}." if file.unclaimed else ""
            logging.warning(f"{file.path} has no column `time`, so each row sees all that the store has.{others}")

    def chunks(self, fields: list[str]) -> Iterator[tuple[SeedRows, Any]]:
        """Yields the rows in chunks, each with the batch that it came from, which also has these `fields`."""
        selected = ", ".join(["rowid", "key", f"{self._moment} AS moment", *fields])
        query = f"SELECT {selected} FROM listed ORDER BY rowid"
        too_early = 0
        for batch in self._database.batches(query, listed_vertices.BYTES_PER_ROW):
            positions = listed_vertices.positions_in(batch, "key", self._file, self._graph, [self._source.vertex_type])
            times = batch["moment"].to_numpy() if self._time_range else None
            if times is not None:
                born = times_of_vertices(self._graph.files, self._graph.manifest, positions)
                too_early += int(np.count_nonzero(times < born))
            yield SeedRows(LISTED, positions, times), batch
        if too_early:
            logging.warning(
                f"{self._file.path}: {too_early} rows are dated before their own vertex, whose columns they still get."
            )

    def labelled(self, label: Label, field: StoredField, split: Split) -> Iterator[SeedRows]:
        self._file.warn("label[1] IS NULL", "key", "the label of {} is missing, so the row is left out.")
        for rows, batch in self.chunks([f"{field.sql} AS numbers", f"{SPLIT_CODE} AS code"]):
            values = field.to_rows(batch["numbers"])
            if split.how == BY_COLUMN:
                splits = batch["code"].to_numpy()
            elif split.how == BY_TIME:
                splits = split.assign(batch["moment"].to_numpy())
            else:
                splits = split.assign(self._graph.keys(self._graph.ids_at(rows.positions)))
            for code, name in enumerate(SPLIT_NAMES):
                kept = (splits == code) & ~np.isnan(values[:, 0])
                times = None if rows.times is None else rows.times[kept]
                yield SeedRows(name, rows.positions[kept], times, as_stored(label, values[kept]))

    def split(self) -> Split:
        """By the file's own column, or else by time. Rows that all have one time are split by their ids."""
        if self.targets.split:
            return Split(BY_COLUMN, ())
        step = self._file.count() // _MOST_TIMES_TO_CUT + 1
        query = f"SELECT {self._moment} FROM listed WHERE label[1] IS NOT NULL AND hash(rowid) % {step} = 0"
        times = np.sort(np.concatenate(list(self._database.values(query))))
        if times[0] == times[-1]:
            return Split(BY_KEY)
        split = Split(BY_TIME).fit(times)
        valid, test = (as_text(min(cut, times[-1] + 1)) for cut in split.cuts[:2])
        logging.warning(
            f"{self._file.path} has no `split`, so it is split by time: valid from {valid}, and test from {test}."
        )
        return split

    def _warn_of_odd_times(self) -> None:
        timelines = [entry.timeline for entry in self._graph.manifest.edge_types if entry.timeline]
        bounds = [time for timeline in timelines for time in timeline.time_range or ()] or self._time_range or [0]
        first, last = min(bounds), max(bounds)
        span = f"The store's edges run from {as_text(first)} to {as_text(last)}."
        complaint = f"the label of {{}} is dated before every edge that has a time, and so sees none. {span}"
        self._file.warn(f"{self._moment} <= {first}", "key", complaint)
        if not self._file.count(f"{self._moment} <= {last + (last - first)}"):
            logging.warning(f"{self._file.path}: all times are long after the last edge. Check their unit. {span}")


def _label_name(file: TableFile, key: TableColumn | None) -> str:
    """`label`, or else the one column that is left beside the ids."""
    if file.find(LABEL):
        return LABEL
    left = [column for column in file.unclaimed if column.plain_name != "split" and not file.is_saved_index(column)]
    if len(left) != (1 if key else 2):
        raise InputError(f"{file.path} needs the columns id, time and label, but has {file.names}. Rename them so.")
    return left[-1].name
