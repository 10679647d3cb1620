"""Puts the columns of changed rows where a store keeps them, and makes room for what it has not held before."""

import dataclasses
import re
from dataclasses import dataclass

import numpy as np

from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.rewire.edits import ADDED
from tfcurva.store.columns import Column
from tfcurva.store.manifest import CATEGORIES, MISSING_FLAGS, NO_CATEGORY, RawColumn

Fields = dict[str, np.ndarray]
_NEW = -1
_NAME_OF_UNNAMED = re.compile(r"column\d+")
_OPTIONAL_ROLES = ("label", "split", "type", "key", "ignored")


@dataclass(frozen=True)
class Widening:
    """For each place of a field, where the old rows have it, or `_NEW` for one that they leave `blank`."""

    places: list[int]
    blank: int

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return np.pad(rows, ((0, 0), (0, 1)), constant_values=self.blank)[:, self.places]


def narrowed(name: str, rows: np.ndarray, column: Column) -> np.ndarray:
    """The rows in the type in which that column is stored. Raises if a value does not fit."""
    with np.errstate(over="ignore"):
        stored = rows.astype(column.stored_dtype)
    fits = np.isfinite(stored).all() if column.holds_floats else (stored == rows).all()
    if not fits:
        raise InputError(
            f"{name!r} is stored as {column.dtype}, which cannot hold {np.abs(rows).max():g}. Import it again."
        )
    return stored


def check_names(file: TableFile, described: list[RawColumn], stored: list[RawColumn], given: list[RawColumn]) -> None:
    """Refuses a column that the store lacks, and the lack of one that it has. The lists are as for `FittedRows`."""
    known = {column.name.lower(): column for column in (*described, *stored)}
    fields = {column.name.lower(): column.field for column in given}
    nameless = {column.field for column in stored if column.name == column.field}
    for column in file.columns:
        name = column.name.lower()
        is_trailing_separator = _NAME_OF_UNNAMED.fullmatch(name) and not any(file.sample(column))
        # A store of arrays keeps no list of columns, so there one that is stored nowhere is no mistake.
        is_spare = file.roles.get(column) in _OPTIONAL_ROLES or not (described or fields[name])
        if name not in known and fields[name] not in nameless and not is_spare and not is_trailing_separator:
            raise InputError(
                f"{file.where(-1)}: the store has no column {column.name!r}, but only: {', '.join(known)}. Leave it "
                "out with --ignore_columns, or import everything again."
            )
        if name in known and known[name].field is None and known[name].missing == 1 and any(file.sample(column)):
            notice(f"{column.name!r} was empty at import, so the store has no place for its values. Import it again.")
    for name, one in known.items():
        is_given = name in fields or (one.name in nameless and one.name in fields.values())
        if not is_given and one.role not in _OPTIONAL_ROLES and one.name != ADDED:
            raise InputError(
                f"{file.where(-1)}: the column {one.name!r} is lacking. A changed row needs all its values."
            )


class FittedRows:
    """Changed rows of one vertex type or relation.

    Args:
        described: The store's entries for all of its tables' columns, if it has any.
        stored: Its columns that have values, with or without names.
        widths: Those of its fields.
        given, fields: The entries and the values that import makes of the changed rows alone.

    Attributes:
        fields: In the store's layout, once that is widened.
        columns: The store's new entries.
    """

    def __init__(
        self,
        where: str,
        described: list[RawColumn],
        stored: list[RawColumn],
        widths: dict[str, int],
        given: list[RawColumn],
        fields: Fields,
        count: int,
    ) -> None:
        self._where, self._given, self._values = where, {column.name.lower(): column for column in given}, fields
        copies = {
            id(column): dataclasses.replace(column, distinct=None, missing=None if column.field else column.missing)
            for column in (*described, *stored)
        }
        self.columns, stored = ([copies[id(column)] for column in listed] for listed in (described, stored))
        self.widenings: dict[str, Widening] = {}
        pairs = [(column, self._match(column)) for column in stored]
        self._make_room(pairs, widths.get(MISSING_FLAGS, 0))
        self.fields: Fields = {}
        widths = widths | {name: len(widening.places) for name, widening in self.widenings.items()}
        for column, source in pairs:
            self._place(column, source, widths, count)

    def _match(self, column: RawColumn) -> RawColumn | None:
        """The changed rows' entry for a stored column, or None where they have no value at all."""
        source = self._given.get(column.name.lower())
        if source is None and column.name == column.field and column.field in self._values:
            source = RawColumn(column.name, column.role, column.field, 0, self._values[column.field].shape[1])
        if source is None or source.field is None:
            return source
        are_indices = source.width < column.width and (source.low, source.high, source.missing) == (0, 1, 0)
        if source.width != column.width and column.field != CATEGORIES and not are_indices:
            raise InputError(
                f"{self._where}: {column.name!r} has {source.width} values a row, but {column.width} in the store. "
                "Mend that, or import everything again."
            )
        return source

    def _make_room(self, pairs: list[tuple[RawColumn, RawColumn | None]], num_flags: int) -> None:
        slots: list[int] = []
        flags = list(range(num_flags))
        for column, source in pairs:
            if column.field == CATEGORIES:
                own = [*range(column.start, column.start + column.width)]
                own += [_NEW] * (source.width - column.width if source else 0)
                column.start, column.width = len(slots), len(own)
                slots += own
            if source and source.missing and column.flag is None and column.role != "key":
                if column not in self.columns:
                    raise InputError(
                        f"{self._where}: {column.name!r} has gaps, which this store cannot mark. Fill them."
                    )
                column.flag = len(flags)
                flags.append(_NEW)
        for name, places, blank in ((CATEGORIES, slots, NO_CATEGORY), (MISSING_FLAGS, flags, 0)):
            if _NEW in places:
                self.widenings[name] = Widening(places, blank)

    def _place(self, column: RawColumn, source: RawColumn | None, widths: dict[str, int], count: int) -> None:
        field = str(column.field)
        if field not in self.fields:
            blank = NO_CATEGORY if field == CATEGORIES else 0
            self.fields[field] = np.full(
                (count, widths[field]), blank, np.int64 if column.role in ("category", "list") else np.float32
            )
        if column.flag is not None:
            flags = self.fields.setdefault(MISSING_FLAGS, np.zeros((count, widths[MISSING_FLAGS]), np.uint8))
            if source is None or source.field is None:
                flags[:, column.flag] = 1
            elif source.flag is not None:
                flags[:, column.flag] = self._values[MISSING_FLAGS][:, source.flag]
        if source is not None and source.field is not None:
            values = self._values[source.field][:, source.start : source.start + source.width]
            places = self.fields[field][:, column.start : column.start + source.width]
            places[:] = np.where(values == 0, places, values)  # Columns of indices may share their places.
            if None not in (column.low, source.low):
                column.low, column.high = min(column.low, source.low), max(column.high, source.high)  # type: ignore[type-var]
