"""Claims the columns of a table that are inputs of a model, and checks them once they are staged."""

import dataclasses
import itertools
import re
import shlex
from dataclasses import dataclass
from typing import Any

from tfcurva.columns.codec import BETWEEN_NUMBERS
from tfcurva.errors import InputError
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats import conventions, names
from tfcurva.prepare.formats.first_values import MOST_MARKS
from tfcurva.prepare.formats.table_column import TableColumn, list_of
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.options import report_mended
from tfcurva.prepare.tables.fields import check_indices
from tfcurva.prepare.tables.finding_times import holds_times
from tfcurva.store.manifest import DEFAULT_FEATURE, LABEL, NO_CATEGORY, RAW_FIELDS

NUMERIC_ROLES = ("number", "code", "side")
_MOST_REPORTED = 50
_WITH_COMMA = re.compile(r"[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?")
_DRESSED_NUMBER = re.compile(r"[-+]?\d[\d.,'\s]*")


@dataclass
class Part:
    """Some of a feature's columns, staged as one list: a run of single numbers, or one column of lists."""

    feature: str
    staged: str
    columns: list[TableColumn]
    kind: str  # "numbers", "vector", "indices" or "category".
    width: int = 0

    @property
    def sql(self) -> str:
        first = self.columns[0]
        if self.kind == "category":
            return f"[{first.codec.integer(first.text, NO_CATEGORY)}]"
        if first.is_list:
            return first.numbers
        if all(
            (column.type, column.codec) == (first.type, first.codec) for column in self.columns
        ):  # One conversion keeps a wide query short.
            item = dataclasses.replace(first, sql="x")
            return f"list_transform({list_of(self.columns)}, lambda x: {item.numbers})"
        return f"[{', '.join(column.numbers for column in self.columns)}]"


class InputColumns:
    """Takes all the columns that `file` has left.

    Attributes:
        parts: The columns that go into features.
        others: The columns that are staged as text, in the list `texts`. Their roles follow from all their values.
        given_roles: What `--roles` says, by the column's name in lower case.
    """

    def __init__(self, file: TableFile, *, of_vertices: bool) -> None:
        self.file = file
        options = file.options
        given = file.given_roles()
        self.given_roles = {column.name.lower(): role for column, role in given.items()}
        for column, role in given.items():
            if role in ("key", "ignored"):
                file.take(column, role)
        for column in file.unclaimed:
            if column.plain_name == conventions.IGNORED:
                file.set_aside(column, "ignored")
        self.others = [
            file.take(column) for column in file.unclaimed if given.get(column, "number") not in NUMERIC_ROLES
        ]

        categories = file.claim_matching(options.category_columns) if of_vertices else []
        features = _claim_named_features(file) if of_vertices else {}
        keeps_all = not of_vertices or not (options.features or DEFAULT_FEATURE in features)
        if keeps_all:
            for column in file.unclaimed if options.findings is None else ():
                if (
                    column not in given
                    and names.may_hold_time(column.name)
                    and file.is_numeric(column)
                    and _holds_times(file, column)
                ):
                    self.given_roles[column.name.lower()] = "date"
                    self.others.append(file.take(column))
            numeric = [file.take(column) for column in file.unclaimed if file.is_numeric(column)]
            features = {DEFAULT_FEATURE: list(map(file.typed, numeric)), **features}
        for column in file.unclaimed:
            if column in given or (keeps_all and not column.is_opaque):
                self.others.append(file.take(column))
            else:
                file.take(column, "ignored")

        taken = [*features, *(column.name for column in categories)]
        if len(set(taken)) < len(taken) or set(taken) & {LABEL, *RAW_FIELDS}:
            raise InputError(f"{file.path}: each feature needs a name of its own, and {LABEL!r} is taken.")
        self.parts: list[Part] = []
        for name, columns in features.items():
            self._add_feature(name, columns, of_vertices and name in options.index_lists)
        for column in categories:
            self._add_part(column.name, [column], "category")

    @property
    def staged_fields(self) -> dict[str, str]:
        fields = {part.staged: part.sql for part in self.parts}
        if self.others:
            texts = ", ".join(column.text for column in self.others)
            fields["texts"] = f"list_transform([{texts}], lambda x: {self.file.options.codec.staged('x')})"
        return fields

    def check(self, database: Database) -> None:
        """Refuses or mends each bad row, and finds the parts' widths."""
        for part in self.parts:
            part.width = len(part.columns)
            if part.kind == "indices":
                check_indices(self.file, part.staged)
            elif part.kind == "category":
                complaint = f"vertex {{}} needs an integer {part.feature!r}. For names, leave out --category_columns."
                self.file.refuse(f"{part.staged}[1] IS NULL", "key", complaint)
            else:
                if part.kind == "vector":
                    part.width = self._check_lengths(part)
                self._check_values(database, part)

    def _add_feature(self, name: str, columns: list[TableColumn], are_indices: bool) -> None:
        for is_list, run in itertools.groupby(columns, lambda column: column.is_list):
            if not is_list:
                self._add_part(name, list(run), "numbers")
                continue
            for column in run:
                self.file.note(column.name, separator=BETWEEN_NUMBERS, **{"are_indices": True} if are_indices else {})
                self._add_part(name, [column], "indices" if are_indices else "vector")

    def _add_part(self, feature: str, columns: list[TableColumn], kind: str) -> None:
        self.parts.append(Part(feature, f"part{len(self.parts)}", columns, kind))

    def _check_lengths(self, part: Part) -> int:
        """Returns the width of a vector, or 0 if no row has one."""
        file, length = self.file, f"len({part.staged})"
        _, width = file.first(f"{length} > 0", length) or (None, 0)
        is_ragged = f"{length} NOT IN (0, {width})"
        if file.options.on_ragged == "drop":
            file.drop(is_ragged, "rows with lists of another length")
        name = part.columns[0].name
        with file.doubting(roles={name: "list"}):
            file.refuse(
                is_ragged,
                length,
                f"there are {{}} feature values in column {name!r}, but {width} in the first row. Mend that or, if the "
                f"lists name things, pass --roles={name}=list or, for a vertex's indices, --index_lists={name}.",
            )
        return width

    def _check_values(self, database: Database, part: Part) -> None:
        file = self.file
        place = f"list_position(list_transform({part.staged}, lambda x: isinf(x)), true)"
        if file.options.on_nan == "zero":
            cleared = f"list_transform({part.staged}, lambda x: CASE WHEN isfinite(x) THEN x END)"
            count = file.update(part.staged, cleared, f"{place} > 0")
            report_mended(file.path, count, "rows whose bad numbers became missing")
            return
        if part.kind == "vector":
            if found := file.first(f"{place} > 0", place):
                with file.doubting(roles={part.columns[0].name: "list"}):
                    _refuse_word(file, found[0], part.columns[0], f"{part.columns[0].sql}[{found[1]}]")
            return
        places = f"SELECT rowid, unnest({part.staged}) AS value, unnest(range(len({part.staged}))) AS place"
        bad = f"SELECT place, min(rowid) FROM ({places} FROM {file.table} WHERE {place} > 0) WHERE isinf(value)"
        for number, row in database.rows(f"{bad} GROUP BY 1 ORDER BY 2, 1 LIMIT {_MOST_REPORTED}"):
            column = part.columns[number]
            words = file.values_in(column, f"isinf({column.codec.number('value')})", MOST_MARKS)
            with file.doubting(**settling_words(column.name, words)):
                _refuse_word(file, row, column, column.sql)


def settling_words(name: str, words: list[str]) -> dict[str, Any]:
    """The entries of a schema for a column of numbers that has these other values."""
    if all(map(_WITH_COMMA.fullmatch, words)):
        return {"decimal_comma": True}
    return {"missing": words} if len(words) <= MOST_MARKS else {"roles": {name: "category"}}


def _refuse_word(file: TableFile, row: int, column: TableColumn, sql: str) -> None:
    value = file.value_at(row, sql)
    raise InputError(
        f"{file.where(row)}: column {column.name!r} must hold a finite number, but holds {value!r}. "
        + _way_out(column.name, value)
    )


def _holds_times(file: TableFile, column: TableColumn) -> bool:
    """Shards must agree."""
    return any(holds_times(shard, column) for shard in file.shards if column in shard.columns)


def _claim_named_features(file: TableFile) -> dict[str, list[TableColumn]]:
    options = file.options
    patterns = {name: [name] for name in options.index_lists if name != LABEL} | dict(options.features)
    features = {name: columns for name in patterns if (columns := file.claim_matching(patterns[name]))}
    return {
        name: [column.as_list() if name in options.index_lists else file.typed(column) for column in columns]
        for name, columns in features.items()
    }


def _way_out(name: str, value: str) -> str:
    if _WITH_COMMA.fullmatch(value):
        return "Pass --decimal_comma if that is a fraction, or save the numbers without separators of thousands."
    if _DRESSED_NUMBER.fullmatch(value):
        return f"Save the numbers without separators of thousands, or pass --ignore_columns={name}."
    return (
        f"Mend it, or pass --missing={shlex.quote(value)} if that marks a missing value, --on_nan=zero if all "
        f"such words do, or --roles={shlex.quote(name)}=category if the column holds names."
    )
