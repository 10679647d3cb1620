"""Turns one vertex's or edge's raw values into the rows that a batch would hold, by the store's own codecs."""

import dataclasses
import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tfcurva.batching import keys
from tfcurva.batching.inputs import NUMBER_ROLES, UNUSED, Table
from tfcurva.columns import encodings
from tfcurva.columns.codec import BETWEEN_NUMBERS, BRACKETS, Codec
from tfcurva.columns.moments import read_time
from tfcurva.columns.sql import VALUE, evaluate
from tfcurva.errors import InputError
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import CATEGORIES, NO_CATEGORY, WEIGHT_INPUT, RawColumn
from tfcurva.store.times import DAY, SECOND

Rows = dict[str, np.ndarray]  # By the part of a table.
_LISTS = (list, tuple, set, np.ndarray)


class RawValues:
    """Reads values as the import of `graph` did. `now` is the seed's time, if it has one."""

    def __init__(self, graph: Graph, now: int | None) -> None:
        self._manifest, self._now = graph.manifest, now

    def rows(self, table: Table, values: Mapping[str, Any], age: int | None = None) -> Rows:
        """One of each part of its columns. Values that the model does not take are passed over.

        A forecast gives the row's `age`, and then gets no value that the store's own rows have to wait longer for.
        """
        given = {name.lower(): value for name, value in values.items()}
        given[WEIGHT_INPUT] = given.get("weight", 1)
        for owner in (one for one in self._manifest.owners if age is not None and one.name == table.name):
            given |= {column.name.lower(): None for column in owner.columns if (column.delay or 0) > (age or 0)}
        read = self._read(table, given)
        rows = {}
        if table.numbers:
            parts = [read.get(column.name, np.zeros(column.width)) for column in table.numbers]
            rows[keys.DENSE] = np.nan_to_num(np.concatenate(parts)).astype(np.float32)[None]
            rows[keys.MISSING] = np.array([[np.isnan(part).any() for part in parts]], np.float32)
        if table.categories:
            rows[keys.SPARSE] = np.concatenate([read[column.name] for column in table.categories])[None]
        return rows

    def _read(self, table: Table, given: Mapping[str, Any]) -> Rows:
        """Each column's row, with NaN for a missing number. Columns that are read alike share a query."""
        rows = {}
        alike: dict[str, list[tuple[RawColumn, Codec, Any]]] = {}
        for column in (one for one in (*table.numbers, *table.categories) if one.role != UNUSED):
            if column.name.lower() not in given:
                raise InputError(
                    f"The model takes the column {column.name!r} of {table.name}. Give it, if only as None."
                )
            value, codec = given[column.name.lower()], self._codec(table, column.name.lower())
            if type(value) in (int, float) and column.role in NUMBER_ROLES and not (codec.missing or codec.separator):
                rows[column.name] = self._row(column, codec, value, [value])  # It needs no reading.
                continue
            sql = _sql(codec, column.role, column.field == CATEGORIES, column.width, isinstance(value, _LISTS))
            alike.setdefault(sql, []).append((column, codec, value))
        for sql, entries in alike.items():
            results = evaluate(sql, tuple(_as_text(value) for *_, value in entries))
            for (column, codec, value), result in zip(entries, results, strict=True):
                rows[column.name] = self._row(column, codec, value, result)
        return rows

    def _codec(self, table: Table, name: str) -> Codec:
        """A model with one table of a kind also suits a store that calls it otherwise, or that has several."""
        owners = self._manifest.owners
        owners = [owner for owner in owners if owner.name == table.name] or owners
        found = next((owner.codecs[name] for owner in owners if name in owner.codecs), {})
        return Codec(**self._manifest.codec | found)

    def _row(self, column: RawColumn, codec: Codec, value: Any, result: Any) -> np.ndarray:
        if column.role in ("category", "list"):
            if result is None or None in result:
                is_hashed = column.field == CATEGORIES
                raise _refusal(column, value, "a list such as ['a', 'b']" if is_hashed else "a whole number")
            return np.array([*result, *[NO_CATEGORY] * column.width][: column.width], np.int64)
        if column.role == "date":
            return self._date(column, codec, value, is_missing=result)
        if codec.are_indices:
            if not np.isin(result or [], np.arange(column.width)).all():
                raise _refusal(column, value, f"a list of indices below {column.width}")
            return np.isin(np.arange(column.width), result or []).astype(np.float32)
        if not result:
            return np.full(column.width, np.nan)
        if column.role == "text":
            return encodings.text_rows(pa.array([[result]]))[0]
        row = np.array(result, np.float64)
        if len(row) != column.width or (np.abs(row) > np.finfo(np.float32).max).any():
            wanted = "a finite number" if column.width == 1 else f"a list of {column.width} finite numbers"
            raise _refusal(column, value, wanted)
        return row

    def _date(self, column: RawColumn, codec: Codec, value: Any, is_missing: bool) -> np.ndarray:
        if is_missing:
            return np.full(column.width, np.nan if self._now is None else 0)
        if (time := read_time(value, codec)) is None:
            raise _refusal(column, value, "a date that can be read only one way, such as 2025-03-31")
        row = encodings.date_rows(pa.array([[time / SECOND]]))[0].astype(np.float32)
        if self._now is None:
            return row
        return np.r_[self._now / DAY - row[0], row[1:]] if time < self._now else np.zeros(column.width)


@functools.lru_cache(maxsize=1024)
def _sql(codec: Codec, role: str, is_hashed: bool, width: int, is_list: bool) -> str:
    if role == "date":
        return codec.is_missing_date(VALUE)
    if role == "text":
        return codec.words(VALUE)
    if is_hashed:
        codec = dataclasses.replace(codec, separator=BRACKETS) if is_list else codec
        hashes = encodings.category_hashes(codec.items(codec.words(VALUE)), width)
        return f"CASE WHEN NOT coalesce({codec.is_doubtful_list(VALUE)}, false) THEN {hashes} END"
    if is_list or width > 1:
        codec = dataclasses.replace(codec, separator=BETWEEN_NUMBERS)
    item = codec.integer("x", NO_CATEGORY) if role == "category" else codec.number("x")
    return f"list_transform(coalesce({codec.items(codec.or_null(VALUE))}, []), lambda x: {item})"


def _as_text(value: Any) -> str:
    """The value as a table would hold it."""
    if not isinstance(value, _LISTS):
        return "" if value is None else str(value)
    items: Sequence[Any] = value.reshape(-1).tolist() if isinstance(value, np.ndarray) else list(value)
    quoted = (re.sub(r'["\\]', r"\\\g<0>", item).join('""') if isinstance(item, str) else item for item in items)
    return f"[{','.join('NULL' if item is None else str(item) for item in quoted)}]" if items else ""


def _refusal(column: RawColumn, value: Any, wanted: str) -> InputError:
    return InputError(f"The column {column.name!r} must be {wanted}, but is {value!r}.")
