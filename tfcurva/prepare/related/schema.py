"""What each table of a folder is to become, and the TOML file in which users can say so."""

import dataclasses
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from tfcurva.errors import InputError
from tfcurva.prepare.options import ImportOptions

_PREAMBLE = """\
# For `tfcurva import --tables --schema`. A table that is listed is taken as it stands here, and any other as found.
#   key         the columns that name a row; without any, rows are numbered from 1
#   time        a column; a date and a time of day; or a year, a month and a day
#   time_plus   column = "unit", for numbers that are added to the time, such as a delay in "min"
#   time_from   references whose rows pass their time to a row that has none
#   timeless    true lets a forecast see the rows that have no time
#   fixed       the columns and references that are never written again after their row's time
#   known_at    column = "2d" after its row's time, "-30d" before it, a column of dates, or "never"
#   edges       true makes each row an edge between its two references
#   skip        true leaves the table out
#   references  column = "table", or "a,b" = "table" for a composite key, or column = ["table", "table"]
#   told_by     for a reference to several tables, column = "the column that names each row's table"
#   roles       column = "role", as in --roles
#   missing, date_format, decimal_comma, on_repeated, on_ragged, on_dangling: as those flags, for this table alone

"""
_AS_FLAGS = ("date_format", "decimal_comma", "on_repeated", "on_ragged", "on_dangling", "time_plus")


@dataclass
class TableSchema:
    key: list[str] = field(default_factory=list)
    time: list[str] = field(default_factory=list)
    time_from: list[str] = field(default_factory=list)
    timeless: bool = False
    fixed: list[str] = field(default_factory=list)
    edges: bool = False
    skip: bool = False
    missing: list[str] = field(default_factory=list)
    date_format: str = ""
    decimal_comma: bool = False
    on_repeated: str = ""
    on_ragged: str = ""
    on_dangling: str = ""
    references: dict[str, Any] = field(default_factory=dict)  # Each is a table's name, or a list of several.
    told_by: dict[str, str] = field(default_factory=dict)
    time_plus: dict[str, str] = field(default_factory=dict)
    known_at: dict[str, str] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)

    def to_config(self) -> dict[str, Any]:
        return {name: value for name, value in dataclasses.asdict(self).items() if value}

    def parents(self, column: str) -> list[str]:
        """The tables that a reference can lead to. One of several may be listed as `VALUE=TABLE`."""
        listed = self.references[column]
        return [listed] if isinstance(listed, str) else list(dict.fromkeys(one.rpartition("=")[2] for one in listed))

    @property
    def all_parents(self) -> set[str]:
        return {parent for column in self.references for parent in self.parents(column)}

    def options(self, name: str, of_all: ImportOptions) -> ImportOptions:
        """Those for reading this table."""
        own: dict[str, Any] = {flag: value for flag in _AS_FLAGS if (value := getattr(self, flag))}
        own |= {flag: (*getattr(of_all, flag), *getattr(self, flag)) for flag in ("missing", "fixed")}
        own |= {flag: {**getattr(of_all, flag), **getattr(self, flag)} for flag in ("roles", "known_at")}
        timeless = (*of_all.timeless, *[name] * self.timeless)
        return dataclasses.replace(of_all, **own, timeless=timeless, header=of_all.header is not False)

    def add(self, entries: Mapping[str, Any]) -> None:
        for name, value in entries.items():
            old = getattr(self, name)
            if isinstance(old, list):
                value = list(dict.fromkeys([*old, *value]))
            setattr(self, name, old | value if isinstance(old, dict) else value)


def schema_text(schema: dict[str, TableSchema]) -> str:
    return _PREAMBLE + tomli_w.dumps({name: table.to_config() for name, table in schema.items()})


def read_schema_file(path: Path) -> dict[str, TableSchema]:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the schema {path}: {error}. --write_schema drafts one.") from None
    return {name: _table_schema(f"{path}, table [{name}]", entries) for name, entries in tables.items()}


def _table_schema(where: str, entries: Any) -> TableSchema:
    if not isinstance(entries, dict):
        raise InputError(f"{where} must be a section. --write_schema drafts a file of the right form.")
    table, empty = TableSchema(), vars(TableSchema())
    for name, value in entries.items():
        if name not in empty:
            raise InputError(f"{where} has the entry {name!r}, but the entries are: {', '.join(empty)}.")
        kind = type(empty[name])
        value = [value] if kind is list and isinstance(value, str) else value
        texts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if name == "references":
            texts = [one for text in texts for one in (text if text and isinstance(text, list) else [text])]
        if not isinstance(value, kind) or not all(isinstance(text, str) for text in texts):
            form = {list: "a column or a list of them", bool: "true or false", dict: 'a section of column = "name"'}
            raise InputError(f"{where}: `{name}` must be {form.get(kind, 'a text')}, but is {value!r}.")
        setattr(table, name, value)
    if table.edges and (len(table.references) != 2 or table.key):
        raise InputError(f"{where}: with `edges`, a table needs two references and no `key`.")
    if table.edges and any(isinstance(parents, list) for parents in table.references.values()):
        raise InputError(f"{where}: with `edges`, each reference needs one table. Remove `edges`.")
    for entry in ("time_from", "told_by"):
        if unknown := [column for column in getattr(table, entry) if column not in table.references]:
            raise InputError(f"{where}: `{entry}` names {unknown[0]!r}, which is not among its references.")
    return table
