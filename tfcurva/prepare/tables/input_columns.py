"""Claims the columns of a table that are inputs of a model, and checks them once they are staged."""

import dataclasses
import itertools
import re
import shlex
from dataclasses import dataclass

from absl import logging

from tfcurva.columns.codec import BETWEEN_NUMBERS
from tfcurva.errors import InputError
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats import conventions
from tfcurva.prepare.formats.table_column import TableColumn, list_of
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.options import report_mended
from tfcurva.prepare.tables.fields import check_indices
from tfcurva.store.manifest import DEFAULT_FEATURE, LABEL, NO_CATEGORY, RAW_FIELDS

NUMERIC_ROLES = ("number", "code", "side")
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
        if all(column.type == first.type for column in self.columns):  # One conversion keeps a wide query short.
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
            numeric = [file.take(column) for column in file.unclaimed if file.is_numeric(column)]
            features = {DEFAULT_FEATURE: list(map(file.typed, numeric)), **features}
        for column in file.unclaimed:
            if column in given or (keeps_all and not column.is_opaque):
                self.others.append(file.take(column))
            else:
                file.take(column, "ignored")

        names = [*features, *(column.name for column in categories)]
        if len(set(names)) < len(names) or set(names) & {LABEL, *RAW_FIELDS}:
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
            fields["texts"] = f"list_transform([{texts}], lambda x: {self.file.options.codec.words('x')})"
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
                elif self.file.is_of_database:
                    self._clear_words(database, part)
                self._check_values(part)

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
        file.refuse(
            is_ragged,
            length,
            f"there are {{}} feature values in column {name!r}, but {width} in the first row. Mend that or, if the "
            f"lists name things, pass --roles={name}=list or, for a vertex's indices, --index_lists={name}.",
        )
        return width

    def _clear_words(self, database: Database, part: Part) -> None:
        """Takes a word among numbers as missing, with a warning, since no flag applies to one table of a folder."""
        file, values = self.file, part.staged
        places = f"SELECT rowid, unnest({values}) AS value, unnest(range(len({values}))) AS place FROM {file.table}"
        found = database.rows(
            f"SELECT place, min(rowid), count(*) FROM ({places}) WHERE isinf(value) GROUP BY 1 ORDER BY 1"
        )
        for place, row, count in found:
            column = part.columns[place]
            value = file.value_at(row, column.sql)
            if _DRESSED_NUMBER.fullmatch(value):
                continue
            logging.warning(
                f"{file.where(row)}: {value!r} in column {column.name!r} is no number, and is taken as missing. Such "
                f"rows: {count}. If the column holds names, pass --roles={shlex.quote(column.name)}=category."
            )
            cleared = f"list_transform({values}, lambda x, i: CASE WHEN i <> {place + 1} THEN x END)"
            file.update(values, cleared, f"isinf({values}[{place + 1}])")

    def _check_values(self, part: Part) -> None:
        file = self.file
        place = f"list_position(list_transform({part.staged}, lambda x: isinf(x)), true)"
        if file.options.on_nan == "zero":
            cleared = f"list_transform({part.staged}, lambda x: CASE WHEN isfinite(x) THEN x END)"
            count = file.update(part.staged, cleared, f"{place} > 0")
            report_mended(file.path, count, "rows whose bad numbers became missing")
        elif found := file.first(f"{place} > 0", place):
            row, number = found
            column = part.columns[0 if part.kind == "vector" else number - 1]
            value = file.value_at(row, f"{column.sql}[{number}]" if part.kind == "vector" else column.sql)
            raise InputError(
                f"{file.where(row)}: column {column.name!r} must hold a finite number, but holds {value!r}. "
                + _way_out(column.name, value)
            )


def _claim_named_features(file: TableFile) -> dict[str, list[TableColumn]]:
    options = file.options
    patterns = {name: [name] for name in options.index_lists if name != LABEL} | dict(options.features)
    features = {name: columns for name in patterns if (columns := file.claim_matching(patterns[name]))}
    return {
        name: [column.as_list() if name in options.index_lists else file.typed(column) for column in columns]
        for name, columns in features.items()
    }


def _way_out(name: str, value: str) -> str:
    if re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", value):
        return "Pass --decimal_comma if that is a fraction, or save the numbers without separators of thousands."
    if _DRESSED_NUMBER.fullmatch(value):
        return f"Save the numbers without separators of thousands, or pass --ignore_columns={name}."
    return (
        f"Mend it, or pass --missing={shlex.quote(value)} if that marks a missing value, --on_nan=zero if all "
        f"such words do, or --roles={shlex.quote(name)}=category if the column holds names."
    )
