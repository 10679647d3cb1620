"""Turns one vertex's or edge's raw values into the rows that a batch would hold, as import and the engine do."""

import datetime
import hashlib
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tfcurva.batching import keys
from tfcurva.batching.inputs import UNUSED, Table
from tfcurva.columns import encodings
from tfcurva.errors import InputError
from tfcurva.prepare.tables.input_columns import MOST_CHARACTERS
from tfcurva.prepare.tables.missing import is_missing_name, is_missing_word
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import CATEGORIES, NO_CATEGORY, RawColumn
from tfcurva.store.times import DAY, SECOND, iso_time

_TRUTHS = {"true": 1.0, "false": 0.0}
Rows = dict[str, np.ndarray]  # By the part of a table.


class RawValues:
    """Reads values as the import of `graph` did. `now` is the seed's time, if it has one."""

    def __init__(self, graph: Graph, now: int | None) -> None:
        reading = graph.manifest.history[0].get("reading", {}) if graph.manifest.history else {}
        self._missing, self._not_missing = reading.get("missing", ()), reading.get("not_missing", ())
        self._date_format, self._now = reading.get("date_format"), now
        self._index_lists = reading.get("index_lists", ())

    def rows(self, table: Table, values: Mapping[str, Any]) -> Rows:
        """One of each part of its columns. Values that the model does not take are passed over."""
        given = {name.lower(): value for name, value in values.items()}
        for column in (*table.numbers, *table.categories):
            if column.role != UNUSED and column.name.lower() not in given:
                raise InputError(
                    f"The model takes the column {column.name!r} of {table.name}. Give it, if only as None."
                )
        numbers = [self._numbers(column, given.get(column.name.lower())) for column in table.numbers]
        rows = {}
        if numbers:
            filled = [
                np.zeros(one.width) if row is None else row for one, row in zip(table.numbers, numbers, strict=True)
            ]
            rows[keys.DENSE] = np.concatenate(filled).astype(np.float32)[None]
            rows[keys.MISSING] = np.array([[row is None for row in numbers]], np.float32)
        if table.categories:
            slots = [self._slots(column, given[column.name.lower()]) for column in table.categories]
            rows[keys.SPARSE] = np.concatenate(slots)[None]
        return rows

    def _is_missing(self, value: Any, is_number: bool = False) -> bool:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return True
        text = str(value).strip() if np.isscalar(value) else None
        if text is None or text in self._not_missing:
            return False
        return text in self._missing or (is_missing_word if is_number else is_missing_name)(text)

    def _numbers(self, column: RawColumn, value: Any) -> np.ndarray | None:
        if column.role == UNUSED:
            return np.zeros(column.width)
        if column.role == "date":
            return self._date(column, value)
        if self._is_missing(value, is_number=column.role != "text"):
            return None
        if column.role == "text":
            return encodings.text_rows(pa.array([[_clean(value)]]))[0]
        try:
            row = np.array(_TRUTHS.get(value.lower(), value) if isinstance(value, str) else value, np.float64).reshape(
                -1
            )
            if column.name in self._index_lists or column.field in self._index_lists:
                row = np.isin(np.arange(column.width), row).astype(np.float64)
        except (TypeError, ValueError):
            row = np.empty(0)
        if len(row) != column.width or not (np.abs(row) < np.finfo(np.float32).max).all():
            wanted = "a finite number" if column.width == 1 else f"a list of {column.width} finite numbers"
            raise InputError(f"The column {column.name!r} must be {wanted}, but is {value!r}.")
        return row

    def _date(self, column: RawColumn, value: Any) -> np.ndarray | None:
        if self._is_missing(value):
            return None if self._now is None else np.zeros(column.width)
        time = iso_time(self._as_iso(value))
        if time is None:
            raise InputError(f"The column {column.name!r} must be a date such as 2025-03-31, but is {value!r}.")
        row = encodings.date_rows(pa.array([[time / SECOND]]))[0].astype(np.float32)
        if self._now is None:
            return row
        return np.r_[self._now / DAY - row[0], row[1:]] if time < self._now else np.zeros(column.width)

    def _as_iso(self, value: Any) -> str:
        try:
            return datetime.datetime.strptime(value, self._date_format or "").isoformat()
        except (TypeError, ValueError):
            return str(value)

    def _slots(self, column: RawColumn, value: Any) -> np.ndarray:
        names: Sequence[Any] = [] if self._is_missing(value) else [value]
        if names and not np.isscalar(value):
            names = value
        elif names and column.role == "list":
            separator = next((mark for mark in "|;," if mark in str(value)), "|")
            names = [name for name in str(value).split(separator) if name.strip()]
        try:
            codes = [_hashed(name) if column.field == CATEGORIES else int(name) for name in names]
        except ValueError:
            raise InputError(f"The column {column.name!r} must be a whole number, but is {value!r}.") from None
        return np.array([*codes, *[NO_CATEGORY] * column.width][: column.width], np.int64)


def _clean(value: Any) -> str:
    return unicodedata.normalize("NFC", str(value).strip()[:MOST_CHARACTERS])


def _hashed(name: Any) -> int:
    """As docs/store.md defines it."""
    text = re.sub(r"^(-?[1-9]\d*|0)\.0$", r"\1", _clean(name))
    return int.from_bytes(hashlib.md5(text.encode(), usedforsecurity=False).digest()[-8:], "little") >> 1
