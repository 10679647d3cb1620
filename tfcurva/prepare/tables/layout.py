"""Gives each column of one vertex or edge type its role, and its place in a feature or a raw field."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

from tfcurva.columns import encodings
from tfcurva.columns.codec import BRACKETS, MOST_CHARACTERS
from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.database import Database, StoredField, to_matrix
from tfcurva.prepare.formats.first_values import MOST_MARKS
from tfcurva.prepare.index_lists import multi_hot
from tfcurva.prepare.tables import text_roles
from tfcurva.prepare.tables.common_values import common_values, is_sampled
from tfcurva.prepare.tables.input_columns import NUMERIC_ROLES, InputColumns, Part, settling_words
from tfcurva.prepare.tables.number_roles import (
    LARGEST_EXACT_INTEGER,
    NumberProfile,
    is_rounded,
    profile_numbers,
    role_of_numbers,
)
from tfcurva.prepare.tables.time_column import check_times, fit_times
from tfcurva.store.manifest import CATEGORIES, DATES, MISSING_FLAGS, NO_CATEGORY, NUMBERS, TEXT, RawColumn
from tfcurva.store.times import SECOND

# Every row has a slot for each item of the longest list, so one that is far longer than most would swell the store.
_FEW_SLOTS, _MOST_SLOTS, _MOST_SLOTS_AN_ITEM = 64, 1024, 16
_TEXT_VALUE_BYTES = 64  # A text and its n-grams take far more than its few stored values.


class Layout:
    """Reads the type's staged rows in all its tables.

    Attributes:
        sources: For each table, a query for its rows of this type.
        fields: By name, the features and then the raw fields, as expressions over any of the `sources`.
        columns: The manifest's entries, in the order of the tables.
        findings: What the values have shown of their codecs.
    """

    def __init__(self, database: Database, type_name: str, tables: Sequence[InputColumns]) -> None:
        _check_alike(tables, type_name)
        self._database, self._tables = database, tables
        self._file, self._path = tables[0].file, tables[0].file.path
        self._given_roles = {name: role for table in tables for name, role in table.given_roles.items()}
        self._lists: dict[str, list[str]] = {}
        self._widths: dict[str, int] = {}
        self._flags: list[str] = []
        self._hashed: list[tuple[RawColumn, str]] = []  # Each with the list of its texts.
        self.columns: list[RawColumn] = []

        others = {column.name.lower(): column.name for table in tables for column in table.others}
        self.sources = [_rows_of(table, type_name, list(others)) for table in tables]
        staged = [part.staged for part in tables[0].parts] + (["texts"] if others else [])
        self._rows = "(" + " UNION ALL ".join(f"SELECT {', '.join(staged)} FROM {one}" for one in self.sources) + ")"
        for number, part in enumerate(tables[0].parts):
            self._add_part(part, max(table.parts[number].width for table in tables))
        if others:
            count = database.value(f"SELECT count(*) FROM {self._rows}")
            self._add_texts(list(others.values()), count)
            if self._hashed and self._file.options.findings is None:  # An update keeps the names of the import.
                self._name_values(type_name, list(others), count)
        self._add_unstored_columns()
        self.findings = {name: found for table in tables for name, found in table.file.findings.items()}
        self.fields = {name: self._field(name) for name in self._lists}
        if self._flags:
            self.fields[MISSING_FLAGS] = StoredField(f"[{', '.join(self._flags)}]::UTINYINT[]", len(self._flags))

    def _field(self, name: str) -> StoredField:
        lists, width = self._lists[name], self._widths[name]
        sql = lists[0] if len(lists) == 1 else f"flatten([{', '.join(lists)}])"
        if any(part.feature == name and part.kind == "indices" for part in self._tables[0].parts):
            return StoredField(sql, width, partial(multi_hot, width=width))
        if name == TEXT:
            return StoredField(sql, width, encodings.text_rows, _TEXT_VALUE_BYTES)
        return StoredField(sql, width, encodings.date_rows if name == DATES else to_matrix)

    def _reserve(self, field: str, values: str, width: int) -> int:
        """Appends a list to a field, and returns where it starts."""
        start = self._widths.get(field, 0)
        self._lists.setdefault(field, []).append(values)
        self._widths[field] = start + width
        return start

    def _add(self, column: RawColumn, is_missing: str) -> None:
        if column.missing and column.field and column.role != "key":
            column.flag = len(self._flags)
            self._flags.append(is_missing)
        self.columns.append(column)

    def _add_part(self, part: Part, width: int) -> None:
        name = part.columns[0].name
        if part.kind == "indices":
            self._add_indices(part)
        elif part.kind == "category":
            code = f"nullif({part.staged}[1], ({NO_CATEGORY})::BIGINT)"
            ((distinct, share),) = self._database.rows(
                f"SELECT count(DISTINCT {code}), avg(({code} IS NULL)::INT) FROM {self._rows}"
            )
            # A vertex that only edges name has no staged value. It has always been stored as 0.
            self._reserve(part.feature, f"coalesce({part.staged}, [0])", 1)
            column = RawColumn(name, "category", part.feature, 0, 1, distinct=distinct, missing=share)
            self._add(column, f"{code} IS NULL")
        elif width == 0:
            self.columns.append(RawColumn(name, "ignored", missing=1.0))
        else:
            names = [column.name for column in part.columns]
            self._add_numbers(part.feature, part.staged, names, width, as_vector=part.kind == "vector")

    def _add_indices(self, part: Part) -> None:
        width = int(self._database.value(f"SELECT greatest(max(list_max({part.staged})), 0) FROM {self._rows}")) + 1
        # The indices of all of a feature's columns mark the same places.
        self._lists.setdefault(part.feature, []).append(f"coalesce({part.staged}, [])")
        self._widths[part.feature] = max(self._widths.get(part.feature, 0), width)
        self.columns.append(RawColumn(part.columns[0].name, "number", part.feature, 0, width, low=0, high=1, missing=0))

    def _add_numbers(self, field: str, values: str, names: list[str], width: int, *, as_vector: bool) -> None:
        padded = f"list_resize(coalesce({values}, []), {width})"
        batches = self._database.batches(f"SELECT {padded} FROM {self._rows}", 16 * width)
        chunks = (to_matrix(batch.column(0)) for batch in batches)
        profiles = profile_numbers(chunks, width, as_vector=as_vector)
        if any(profile.missing for profile in profiles):
            stored = f"list_transform({padded}, lambda x: CASE WHEN isfinite(x) THEN x ELSE 0 END)"
        else:
            stored = values
        start = self._reserve(field, stored, width)
        for place, (name, profile) in enumerate(zip(names, profiles, strict=True)):
            column = RawColumn(name, self._role_of_numbers(name, profile), field, start + place, 1)
            column.low, column.high, column.distinct = profile.low, profile.high, profile.distinct
            column.missing = profile.missing / profile.rows
            is_missing = f"coalesce(isnan(({values})[{place + 1}]), true)"
            if as_vector:
                column.width = width
                is_missing = f"list_bool_or(list_transform({padded}, lambda x: coalesce(isnan(x), true)))"
            self._add(column, is_missing)

    def _role_of_numbers(self, name: str, profile: NumberProfile) -> str:
        if role := self._given_roles.get(name.lower()):
            return role
        role = role_of_numbers(name, profile)
        if role == "number" and is_rounded(profile):
            notice(
                f"{self._path}: column {name!r} has whole numbers beyond {LARGEST_EXACT_INTEGER:,}, which are stored "
                f"to 7 digits. If they name things, pass --roles={name}=category, and if they are Unix times, "
                f"--roles={name}=date."
            )
        return role

    def _add_texts(self, names: list[str], count: int) -> None:
        profiles = text_roles.profile_texts(self._database, self._rows, len(names), self._file.options.codec)
        for place, (name, profile) in enumerate(zip(names, profiles, strict=True), 1):
            text = f"texts[{place}]"
            role = self._given_roles.get(name.lower()) or text_roles.role_of_texts(
                self._database, self._rows, name, text, profile
            )
            column = RawColumn(name, role, distinct=profile.distinct, missing=1 - profile.present / count)
            if role in NUMERIC_ROLES:
                self._check_numbers(name)
                self._add_numbers(NUMBERS, f"[{self._finite_number(name, text)}]", [name], 1, as_vector=False)
            elif role == "date":
                self._add_date(column, text)
            else:
                if profile.holds_dressed_numbers and name.lower() not in self._given_roles:
                    notice(
                        f"{self._path}: column {name!r} holds numbers whose units or separators differ, so it gets the "
                        f"role {role}. Save them as plain numbers if they are quantities."
                    )
                if profile.non_breaking:
                    text = self._file.codec_of(name).respaced(text)
                    ((column.distinct, column.missing),) = self._database.rows(
                        f"SELECT count(DISTINCT x), avg((x IS NULL)::INT) FROM (SELECT {text} AS x FROM {self._rows})"
                    )
                self._place_words(column, text, profile)
                self._add(column, f"{text} IS NULL")

    def _place_words(self, column: RawColumn, text: str, profile: text_roles.TextProfile) -> None:
        if profile.cut and column.role in ("text", "list"):
            notice(
                f"{self._path}: {profile.cut} values of column {column.name!r} reach {MOST_CHARACTERS:,} characters, "
                "after which a value is not read."
            )
        items, longest = f"[{text}]", 1
        if column.role == "list":
            items = self._items(column.name, text, profile)
            longest, mean, column.distinct = text_roles.profile_items(self._database, self._rows, items)
            is_found = column.name.lower() not in self._given_roles
            if is_found and longest > max(_FEW_SLOTS, min(_MOST_SLOTS, _MOST_SLOTS_AN_ITEM * mean)):
                column.role = "text"
                notice(
                    f"{self._path}: column {column.name!r} has lists of up to {longest} items, so they are hashed as "
                    f"text is. --roles={column.name}=list gives every row that many slots."
                )
        if column.role == "text":
            column.field, column.width = TEXT, encodings.TEXT_WIDTH
            column.start = self._reserve(TEXT, f"[{text}]", column.width)
        elif column.role in ("category", "list"):
            column.field, column.width = CATEGORIES, max(longest, 1)
            column.start = self._reserve(CATEGORIES, encodings.category_hashes(items, column.width), column.width)
            self._hashed.append((column, items))

    def _name_values(self, type_name: str, others: list[str], count: int) -> None:
        picked = is_sampled(count, self._widths[CATEGORIES])
        samples = (f"SELECT texts FROM {_rows_of(table, type_name, others, picked)}" for table in self._tables)
        found = common_values(self._database, f"({' UNION ALL '.join(samples)})", [items for _, items in self._hashed])
        for (column, _), names in zip(self._hashed, found, strict=True):
            column.names = names or None

    def _finite_number(self, name: str, text: str) -> str:
        number = self._file.codec_of(name).number(text)
        return f"CASE WHEN isfinite({number}) THEN {number} END"

    def _items(self, name: str, text: str, profile: text_roles.TextProfile) -> str:
        if not self._file.codec_of(name).is_unknown:
            self._note(name, separator=profile.separator)
        codec = self._file.codec_of(name)
        if any(one.is_list and one.name.lower() == name.lower() for table in self._tables for one in table.others):
            codec = dataclasses.replace(codec, separator=BRACKETS)  # That is the text of a file's own lists.
        for table in self._tables:
            own = _text_of(table, name.lower())
            complaint = f"the store does not say what parts the items in column {name!r}, so {{}} could mean two lists."
            table.file.refuse(codec.is_doubtful_list(own), own, f"{complaint} Write it as ['a', 'b'], or import again.")
        return codec.items(text)

    def _note(self, name: str, **found: Any) -> None:
        for table in self._tables:
            table.file.note(name, **found)

    def _add_date(self, column: RawColumn, text: str) -> None:
        name = column.name
        self._note(name, **fit_times(self._database, f"(SELECT {text} AS x FROM {self._rows})", self._file, name))
        codec = self._file.codec_of(name)

        for table in self._tables:
            check_times(table.file, _text_of(table, name.lower()), name, codec)
        seconds = f"{codec.time(text)} / {SECOND}"
        ((column.low, column.high, column.missing),) = self._database.rows(f"""
            SELECT min(days), max(days), avg((days IS NULL)::INT)
            FROM (SELECT ({seconds}) / {encodings.SECONDS_PER_DAY} AS days FROM {self._rows})""")
        column.field, column.width, column.distinct = DATES, encodings.DATE_WIDTH, None
        column.start = self._reserve(DATES, f"[{seconds}]", column.width)
        self._add(column, f"({seconds}) IS NULL")

    def _check_numbers(self, name: str) -> None:
        for table in self._tables:
            file, text = table.file, _text_of(table, name.lower())
            is_word = f"isinf({self._file.codec_of(name).number(text)})"
            if words := file.distinct(is_word, text, MOST_MARKS):
                with file.doubting(**settling_words(name, words)):
                    way_out = f"Mend it, name it in --missing, or pass --roles={name}=category."
                    file.refuse(is_word, text, f"column {name!r} must hold a number, but holds {{}}. {way_out}")

    def _add_unstored_columns(self) -> None:
        by_name = {column.name.lower(): column for column in self.columns}
        listed: dict[str, RawColumn] = {}
        for table in self._tables:
            for column in table.file.columns:
                name, role = column.name.lower(), table.file.roles.get(column)
                listed.setdefault(name, RawColumn(column.name, role) if role else by_name[name])
        self.columns = list(listed.values())


def _text_of(table: InputColumns, name: str) -> str:
    places = (place for place, column in enumerate(table.others, 1) if column.name.lower() == name)
    return next((f"texts[{place}]" for place in places), "NULL::VARCHAR")


def _rows_of(table: InputColumns, type_name: str, others: list[str], condition: str = "true") -> str:
    """Its `texts` has the columns `others`, whichever of them the table has and in whatever order."""
    selected = "*"
    if others != [column.name.lower() for column in table.others]:
        kept = "* EXCLUDE (texts)" if table.others else "*"
        selected = f"{kept}, [{', '.join(_text_of(table, name) for name in others)}] AS texts"
    return f"(SELECT {selected} FROM {table.file.table} WHERE type = {literal(type_name)} AND {condition})"


def _check_alike(tables: Sequence[InputColumns], type_name: str) -> None:
    def shape(table: InputColumns) -> list[tuple]:
        return [(part.feature, part.kind, [column.name.lower() for column in part.columns]) for part in table.parts]

    for table in tables[1:]:
        pairs = zip(tables[0].parts, table.parts, strict=False)
        widths_differ = any(0 != first.width != other.width != 0 for first, other in pairs)
        if widths_differ or shape(table) != shape(tables[0]):
            raise InputError(
                f"{tables[0].file.path} and {table.file.path} both hold type {type_name!r}, so they need the same "
                "columns of numbers, in one order. --ignore_columns leaves out those that differ."
            )
