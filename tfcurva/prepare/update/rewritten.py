"""Finds the columns whose past an update writes over, so that no forecast of an earlier time gets their new values."""

import numpy as np

from tfcurva.notices import notice
from tfcurva.prepare.formats import names
from tfcurva.prepare.tables.late_columns import lateness_of
from tfcurva.prepare.update.columns import Fields, FittedRows
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import DATES, MISSING_FLAGS, NEVER, NO_CATEGORY, NO_TIME, Owner, RawColumn
from tfcurva.store.times import as_text


def changed_columns(
    old: Graph, number: int, old_rows: np.ndarray, new: FittedRows, places: np.ndarray
) -> dict[str, np.ndarray]:
    """By column, which of the `new` rows at these `places` differ from the `old_rows` of that vertex type."""
    entry, ids = old.manifest.vertex_types[number], old.key_maps[number].ids.at(old_rows)
    fields = {name: old.read_field(ids, name) for name in new.fields if name in entry.stored and len(ids)}
    changed, was_blank = {}, np.ones(len(ids), bool)
    for before, after in zip(entry.columns, new.columns, strict=True):
        if before.field not in fields:
            continue
        file = old.manifest.files[entry.stored[before.field].values]
        was = fields[before.field][:, before.start : before.start + before.width]
        now = new.fields[before.field][places, after.start : after.start + after.width]
        if file.rounding:
            differs = np.abs(was - now) > max(file.rounding.steps[before.start : before.start + before.width])
        else:
            differs = was != now[:, : before.width].astype(file.stored_dtype).astype(was.dtype)
        was_missing = 0 if before.flag is None else fields[MISSING_FLAGS][:, before.flag]
        is_missing = 0 if after.flag is None else new.fields[MISSING_FLAGS][places, after.flag]
        has_grown = (now[:, before.width :] != NO_CATEGORY).any(axis=1)
        changed[before.name] = differs.any(axis=1) | (was_missing != is_missing) | has_grown
        was_blank &= was_missing == 1
    # A row that only references had named gets its first values, as a fresh import would have them.
    return {name: differs & ~was_blank for name, differs in changed.items()}


def mark_changed(name: str, owner: Owner, changed: dict[str, np.ndarray], times: np.ndarray, last: int) -> None:
    """`times` are those of the rows, and `last` is the new store's. A row that still waits out a delay may change."""
    ages = np.where(times == NO_TIME, NEVER - 1, last - np.where(times == NO_TIME, 0, times))
    columns = [
        one for one in owner.columns if one.name in changed and (changed[one.name] & (ages >= (one.delay or 0))).any()
    ]
    _mark(name, columns, last, "changes old rows")


def mark_late(name: str, owner: Owner, fields: Fields, times: np.ndarray, last: int) -> None:
    """New rows may have been written again later than any that the import saw. A `fixed` column has a delay of 0."""
    open_columns = [one for one in owner.columns if one.field and one.delay != 0 and not names.is_plan(one.name)]
    dates = (one for one in open_columns if one.field == DATES)
    longest = max((lateness_of(one, fields[DATES], times, owner.period) for one in dates), default=0)
    _mark(
        name,
        [one for one in open_columns if longest > (one.delay or 0) >= 0],
        last,
        "brings rows that were written late",
    )


def _mark(name: str, columns: list[RawColumn], last: int, cause: str) -> None:
    for column in columns:
        column.rewritten_at = last
    if columns:
        notice(
            f"The update {cause} of {name}, so a forecast sees {', '.join(one.name for one in columns)} only after "
            f"{as_text(last)}, and a new one is trained without them."
        )
