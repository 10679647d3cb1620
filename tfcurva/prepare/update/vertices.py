"""Writes one vertex type of the next store. Its features stay in their files, and changed rows follow in another."""

import copy
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from tfcurva.notices import notice
from tfcurva.options import field_names
from tfcurva.prepare.database import chunk_rows
from tfcurva.prepare.spool import row_chunks
from tfcurva.prepare.update import rewritten
from tfcurva.prepare.update.columns import FittedRows, narrowed
from tfcurva.prepare.update.numbering import Numbering
from tfcurva.store.columns import PAGE_BYTES, Column, Rounding, stretches
from tfcurva.store.graph import Graph
from tfcurva.store.keys import ABSENT
from tfcurva.store.manifest import LABEL, NO_TIME, SPLIT_NAMES, Feature, Owner, VertexType
from tfcurva.store.rounding import encoded, recoded, saves_room, widened_for
from tfcurva.store.splits import BY_TIME
from tfcurva.store.statistics import is_labelled
from tfcurva.store.timelines import times_of_vertices
from tfcurva.store.writer import StoreWriter

_MOST_LOOSE_SHARE = 0.1


@dataclass
class ChangedVertices:
    """The vertices that the tables list, by their new rows within the type. A value that no table gives is None."""

    rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    inputs: FittedRows | None = None
    labels: np.ndarray | None = None
    weights: np.ndarray | None = None
    times: np.ndarray | None = None
    splits: np.ndarray | None = None


class VertexWriter:
    def __init__(
        self, store: Graph, number: int, writer: StoreWriter, numbering: Numbering, changed: ChangedVertices
    ) -> None:
        self._store, self._number, self._writer = store, number, writer
        self._numbering, self._changed = numbering, changed
        self._old, self._new = store.manifest.vertex_types[number], writer.manifest.vertex_types[number]
        self.is_same = numbering.is_same and not len(changed.rows)

    def write(self, old: VertexType) -> None:
        """Writes all but the times and the splits. `old` is the old store's type, without its neighbours' means."""
        new, changed, writer = self._new, self._changed, self._writer
        if self.is_same:
            for name in (*field_names(Owner), "packed_rows"):
                setattr(new, name, copy.deepcopy(getattr(old, name)))
            writer.share(self._store.files, self._store.manifest, old.files())
        else:
            new.columns = changed.inputs.columns if changed.inputs else old.columns
            self._write_inputs(old)
            if old.weights:
                writer.add_vertex_weights(new, self._merged(old.weights, changed.weights, 1))
            new.period = old.period

    def mark_rewritten(self, last: int) -> None:
        """Call it once the new store has its times, of which this is the `last`."""
        inputs, rows = self._changed.inputs, self._changed.rows
        if inputs is None:
            return
        times, old_rows = self._times_at(rows), self._numbering.old_of_new[rows]
        places = np.flatnonzero(old_rows != ABSENT)
        changed = rewritten.changed_columns(self._store, self._number, old_rows[places], inputs, places)
        rewritten.mark_changed(self._new.name, self._new, changed, times[places], last)
        rewritten.mark_late(self._new.name, self._new, inputs.fields, times, last)

    def _times_at(self, rows: np.ndarray) -> np.ndarray:
        return times_of_vertices(self._writer.directory, self._writer.manifest, self._numbering.first + rows)

    def times(self) -> np.ndarray:
        return np.concatenate(list(self._merged(self._old.times, self._changed.times, NO_TIME)))[:, 0]

    def _merged(self, file: str | None, values: np.ndarray | None, blank: float) -> Iterator[np.ndarray]:
        """A column with a row for each vertex, in their new order."""
        column, order = self._store.manifest.files.get(file or ""), np.argsort(self._changed.rows)
        width, dtype = (column.width, column.stored_dtype) if column else (1, np.dtype(np.int64))
        changed_rows = self._changed.rows[order]
        for start in range(0, self._numbering.count, step := chunk_rows(8 * width)):
            old_rows = self._numbering.old_of_new[start : start + step]
            rows, kept = np.full((len(old_rows), width), blank, dtype), old_rows[old_rows != ABSENT]
            if file and len(kept):
                rows[old_rows != ABSENT] = self._store.read_file(file, int(kept[0]), int(kept[-1]) + 1)[kept - kept[0]]
            if values is not None:
                here = slice(*np.searchsorted(changed_rows, [start, start + step]))
                rows[changed_rows[here] - start] = values[order[here]].reshape(-1, width)
            yield rows

    def _write_inputs(self, old: VertexType) -> None:
        """The rows below `packed_rows` never move. Those above are the changed ones of all updates since."""
        new, inputs, owned = self._new, self._changed.inputs, old.stored
        row_file = next((one.row_of_vertex for name, one in owned.items() if name != LABEL), None)
        packed = new.packed_rows = old.count if old.packed_rows is None else old.packed_rows
        rows = self._numbering.old_of_new.copy()
        if row_file:
            rows[rows != ABSENT] = self._store.read_file(row_file, 0, old.count)[rows[rows != ABSENT], 0]
        rows[self._changed.rows] = ABSENT
        loose = np.sort(rows[rows >= packed])
        rows[rows >= packed] = packed + np.searchsorted(loose, rows[rows >= packed])
        rows[self._changed.rows] = packed + len(loose) + np.arange(len(self._changed.rows))
        names = [*owned, *(name for name in (inputs.widenings if inputs else ()) if name not in owned)]
        row_file = self._writer.add_row_column(new, row_chunks(rows)) if set(names) - {LABEL} else None
        for name in names:
            if name == LABEL:
                blank = math.nan if self._store.manifest.files[owned[name].values].holds_floats else -1
                labels = self._merged(owned[name].values, self._changed.labels, blank)
                self._writer.add_stored_feature(new, name, labels, None)
            else:
                self._write_field(name, owned.get(name), packed, loose)
                new.stored[name].row_of_vertex = row_file
        outdated = packed - np.count_nonzero(rows < packed)
        if row_file and max(outdated, new.count - packed + outdated) > _MOST_LOOSE_SHARE * packed:
            notice(
                f"More than {_MOST_LOOSE_SHARE:.0%} of the rows of {new.name} have changed since the store was "
                "imported or packed. `tfcurva pack` puts them in order again, and frees the room of the outdated ones."
            )

    def _write_field(self, name: str, feature: Feature | None, packed: int, loose: np.ndarray) -> None:
        store, inputs = self._store, self._changed.inputs
        column = store.manifest.files[feature.values] if feature else None
        widening: Callable[[np.ndarray], np.ndarray] | None = inputs.widenings.get(name) if inputs else None
        rounding = column.rounding if column else None
        if rounding and inputs and (wider := widened_for(rounding, inputs.fields[name])).wide != rounding.wide:
            notice(
                f"New values of {name!r} of {self._new.name} lie beyond the 8-bit scales of "
                f"{len(wider.wide) - len(rounding.wide)} of its columns, which are float32 from now on."
            )
            old_rounding, rounding = rounding, wider if saves_room(wider) else None
            widening = functools.partial(recoded, old_rounding, rounding)
        first = 0 if widening or column is None else _whole_pages(column, packed)

        def old_rows(start: int, stop: int) -> np.ndarray:
            rows = np.empty((stop - start, 0), np.uint8)  # Only the flags of missing values can be new to a store.
            if feature and column:
                rows = store.files.with_held_head(column).rows_between(store.files / feature.values, start, stop)
            if start >= packed:
                rows = rows[loose[(loose >= start) & (loose < stop)] - start]
            return widening(rows) if widening else rows

        step, end = chunk_rows(column.row_bytes if column else 1), loose[-1] + 1 if len(loose) else packed
        # The empty stretch gives the file its type and width, even if no row follows.
        spans = [(0, 0), *stretches(first, packed, step), *stretches(packed, end, step)]
        changed = _as_stored(name, inputs.fields[name], column, rounding) if inputs else ()
        chunks = itertools.chain(itertools.starmap(old_rows, spans), changed)
        self._writer.add_stored_feature(self._new, name, chunks, rounding)
        if first and feature and column:
            head, file = column.head or feature.values, self._new.stored[name].values
            stored = self._writer.manifest.files[file]
            stored.rows += first
            stored.head_bytes = first // column.group_rows * column.group_bytes
            stored.head = self._writer.share_as_head(store.files, store.manifest, head, file)

    def write_splits(self) -> None:
        """Call it once the new store has its times."""
        store, changed, old = self._store, self._changed, self._old
        old_ids, key_map = store.key_maps[self._number].ids, self._writer.key_map(self._new)
        members = {}
        for name, file in old.splits.items():
            count = store.manifest.files[file].rows
            rows = self._numbering.new_of_old[old_ids.find(store.read_file(file, 0, count)[:, 0])]
            members[name] = rows[rows != ABSENT]
        joining = {}
        if changed.splits is not None:
            members = {name: rows[~np.isin(rows, changed.rows)] for name, rows in members.items()}
            joining = {name: changed.rows[changed.splits == name] for name in sorted(set(filter(None, changed.splits)))}
        elif rule := store.manifest.split:
            rows = self._rows_to_split()
            if changed.labels is not None:  # One that has lost its label leaves its split.
                members = {name: own[~np.isin(own, changed.rows)] for name, own in members.items()}
            shares = rule.assign(self._times_at(rows) if rule.how == BY_TIME else key_map.keys.at(rows))
            joining = {name: rows[shares == share] for share, name in enumerate(SPLIT_NAMES) if len(rows)}
        elif members and len(left_out := np.setdiff1d(self._rows_to_split(), np.hstack([*members.values()]))):
            num_new = np.count_nonzero(self._numbering.old_of_new[left_out] == ABSENT)
            counts = {"new": num_new, "changed": len(left_out) - num_new}
            listed = " and ".join(f"{count} {kind}" for kind, count in counts.items() if count)
            notice(
                f"The store has no rule for its splits, so {listed} vertices of {old.name} join none. To train on "
                "them, give them a column `split`."
            )
        for name, rows in joining.items():
            members[name] = np.union1d(members.get(name, rows), rows) if len(rows) else members.get(name, rows)
        for name, rows in members.items():
            self._writer.add_split(self._new, name, [key_map.ids.at(rows)])

    def _rows_to_split(self) -> np.ndarray:
        """As for import, the changed vertices that have labels, or all new ones if the store has no labels."""
        changed, label = self._changed, self._writer.manifest.label
        if label is None:
            return np.flatnonzero(self._numbering.old_of_new == ABSENT)
        return changed.rows[:0] if changed.labels is None else changed.rows[is_labelled(label, changed.labels)]


def _as_stored(name: str, rows: np.ndarray, old: Column | None, rounding: Rounding | None) -> Iterator[np.ndarray]:
    if old and not old.rounding:
        rows = narrowed(name, rows, old)
    return encoded([rows], copy.copy(rounding))  # The errors on record stay those of the whole feature.


def _whole_pages(column: Column, rows: int) -> int:
    """The largest number of rows, up to `rows`, that fills whole pages."""
    unit = math.lcm(PAGE_BYTES, column.group_bytes) // column.group_bytes * column.group_rows
    return rows // unit * unit
