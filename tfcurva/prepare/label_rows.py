"""The rows of a file of labels: their times, their splits, and those that cannot be forecast fairly."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.database import Database, StoredField
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.labels import as_stored
from tfcurva.prepare.tables import listed_vertices
from tfcurva.prepare.tables.edge_targets import SPLIT_CODE, EdgeTargets
from tfcurva.prepare.tables.ids import check_present, restore_integers
from tfcurva.prepare.tables.key_columns import claim_named_id, settle_id
from tfcurva.store.graph import Graph
from tfcurva.store.label_views import SeedRows
from tfcurva.store.manifest import LABEL, SPLIT_NAMES, Label
from tfcurva.store.pair_views import LISTED
from tfcurva.store.splits import BY_COLUMN, BY_KEY, BY_TIME, END_OF_TIME, Split
from tfcurva.store.timelines import times_of_vertices
from tfcurva.store.times import DAY, as_text, now_of

if TYPE_CHECKING:
    from tfcurva.prepare.label_files import LabelSource

_MOST_TIMES_TO_CUT = 1 << 22
_LONG_AFTER = 365 * DAY


class LabelRows:
    """Stages the file. `as_of` is the time of its rows, if it has none."""

    def __init__(
        self, database: Database, graph: Graph, source: "LabelSource", as_of: int | None, with_labels: bool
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
        self.is_forecast = bool(self._time) or as_of not in (None, now_of(graph.manifest))

    def check_times(self) -> None:
        """For rows that are to be trained on or scored."""
        file, manifest = self._file, self._graph.manifest
        if self._time_range and not self._time and self._source.as_of is None:
            raise InputError(
                f"{file.path} has no column `time`, so each label could see what came after it. It has {file.names}. "
                "Add one, or give the time of all rows as --as_of, which is `now` if the labels tell nothing that the "
                "store has."
            )
        if not self._time:
            return
        timelines = [entry.timeline for entry in manifest.edge_types if entry.timeline]
        bounds = [time for timeline in timelines for time in timeline.time_range or ()] or self._time_range or [0]
        first, last = min(bounds), max(bounds)
        span = f"The store's edges run from {as_text(first)} to {as_text(last)}."
        if not file.count(f"{self._moment} <= {last + max(last - first, _LONG_AFTER)}"):
            raise InputError(
                f"{file.path}: all times are long after the last edge, so each label would see them all. Check the "
                f"unit of both. {span}"
            )
        complaint = f"the label of {{}} is dated before every edge that has a time, and so sees none. {span}"
        file.tell(f"{self._moment} <= {first}", "key", complaint)

    def chunks(self, fields: list[str]) -> Iterator[tuple[SeedRows, Any]]:
        """Yields the rows in chunks, each with the batch that it came from, which also has these `fields`."""
        selected = ", ".join(["rowid", "key", f"{self._moment} AS moment", *fields])
        for batch in self._database.batches(
            f"SELECT {selected} FROM listed ORDER BY rowid", listed_vertices.BYTES_PER_ROW
        ):
            positions = listed_vertices.positions_in(batch, "key", self._file, self._graph, [self._source.vertex_type])
            yield SeedRows(LISTED, positions, batch["moment"].to_numpy() if self._time_range else None), batch

    def labelled(self, label: Label, field: StoredField, split: Split) -> Iterator[SeedRows]:
        self._file.tell("label[1] IS NULL", "key", "the label of {} is missing, so the row is left out.")
        latest, too_early, overlapping = self._latest_times(split), 0, 0
        for rows, batch in self.chunks([f"{field.sql} AS numbers", f"{SPLIT_CODE} AS code"]):
            values, moments = field.to_rows(batch["numbers"]), batch["moment"].to_numpy()
            if split.how == BY_COLUMN:
                splits = batch["code"].to_numpy()
            else:
                splits = split.assign(
                    moments if split.how == BY_TIME else self._graph.keys(self._graph.ids_at(rows.positions))
                )
            exists = self._exist(rows)
            too_early += int((~exists).sum())
            for code, name in enumerate(SPLIT_NAMES):
                own = (splits == code) & ~np.isnan(values[:, 0]) & exists
                kept = own & (moments <= latest[code])
                overlapping += int((own & ~kept).sum())
                times = None if rows.times is None else rows.times[kept]
                yield SeedRows(name, rows.positions[kept], times, as_stored(label, values[kept]))
        early = (
            f"{self._file.path}: {too_early} rows are dated before their own vertex, whose columns were not known yet"
        )
        if 2 * too_early > self._file.count():
            raise InputError(
                f"{early}. Check their times. If some columns are known in advance, as a timetable's are, import them "
                "so: --known_at=COLUMN=-30d, or `known_at` in a schema."
            )
        if too_early:
            notice(f"{early}, and are left out.")
        if overlapping:
            notice(
                f"{self._file.path}: the horizon of {overlapping} rows reaches into a later split, so they are left "
                "out."
            )

    def split(self) -> Split:
        """By the file's own column, or else by time. Rows that all have one time are split by their ids."""
        if self.targets.split:
            return Split(BY_COLUMN, ())
        step, horizon = self._file.count() // _MOST_TIMES_TO_CUT + 1, self._source.horizon
        query = f"SELECT {self._moment} FROM listed WHERE label[1] IS NOT NULL AND hash(rowid) % {step} = 0"
        times = np.sort(np.concatenate(list(self._database.values(query))))
        if times[0] == times[-1]:
            return Split(BY_KEY)
        repeated = f"SELECT key FROM listed GROUP BY key HAVING min({self._moment}) < max({self._moment}) ORDER BY key"
        if horizon is None and (found := self._database.first(repeated)):
            raise InputError(
                f"{self._file.path} asks about {found[0]!r} at several times, so the windows of its training labels "
                "may overlap those of the test. Say how far a label looks ahead, as in --horizon=28d, or --horizon=0 "
                "if it is known at its own time."
            )
        split = Split(BY_TIME).fit(times)
        if horizon and len(earlier := times[times <= split.cuts[1] - horizon]):
            # `valid` takes its share from the rows that end before the test begins.
            cut = Split(BY_TIME, np.divide(split.shares[:2], sum(split.shares[:2])).tolist()).fit(earlier).cuts[0]
            split = dataclasses.replace(split, cuts=(min(cut, split.cuts[1]), *split.cuts[1:]))
        valid, test = (as_text(min(cut, times[-1] + 1)) for cut in split.cuts[:2])
        notice(f"{self._file.path} has no `split`, so it is split by time: valid from {valid}, and test from {test}.")
        return split

    def _latest_times(self, split: Split) -> list[int]:
        """For each split, the last time whose horizon has ended when the later splits begin."""
        starts = list(split.cuts[:2]) or [END_OF_TIME] * 2
        if split.how == BY_COLUMN and self._time:
            later = [f"min({self._moment}) FILTER ({SPLIT_CODE} BETWEEN {code} AND 2)" for code in (1, 2)]
            starts = [self._file.measure(f"coalesce({first}, {END_OF_TIME})") for first in later]
            if not self._source.horizon:
                complaint = (
                    "the training label of {} is later than one that is held out, so the scores are no forecast's."
                )
                self._file.tell(
                    f"{SPLIT_CODE} = 0 AND {self._moment} > {starts[0]}",
                    "key",
                    f"{complaint} --horizon leaves out such rows.",
                )
        horizon = self._source.horizon
        return [start - horizon if horizon else END_OF_TIME for start in starts] + [END_OF_TIME]

    def _exist(self, rows: SeedRows) -> np.ndarray:
        """Whether anything was known of each row's vertex at its time."""
        if rows.times is None:
            return np.ones(len(rows.positions), bool)
        (owner,) = (one for one in self._graph.manifest.vertex_types if one.name == self._source.vertex_type)
        in_advance = -min([0, *(column.delay or 0 for column in owner.columns)])
        return rows.times + in_advance >= times_of_vertices(self._graph.files, self._graph.manifest, rows.positions)


def _label_name(file: TableFile, key: TableColumn | None) -> str:
    """`label`, or else the one column that is left beside the ids."""
    if file.find(LABEL):
        return LABEL
    left = [column for column in file.unclaimed if column.plain_name != "split" and not file.is_saved_index(column)]
    if len(left) != (1 if key else 2):
        raise InputError(f"{file.path} needs the columns id, time and label, but has {file.names}. Rename them so.")
    return left[-1].name
