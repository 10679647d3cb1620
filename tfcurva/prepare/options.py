"""The arguments of `import_graph` that say how to read its source."""

import codecs
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, SupportsInt

from absl import logging

from tfcurva.errors import InputError

_CHOICES = {
    "task": (None, "multiclass", "multilabel", "regression"),
    "on_nan": ("error", "zero"),
    "on_dangling": ("error", "drop", "add"),
    "on_repeated": ("error", "first", "last"),
    "on_ragged": ("error", "drop"),
    "index_dtype": (None, "uint32", "uint64"),
}
ROLES = ("number", "code", "category", "list", "date", "text", "key", "side", "ignored")
_FOR_ANY_SOURCE = ("task", "on_nan", "index_lists", "roles", "ignore_columns")
# The flags that name a column, each with the kind of table that it is for.
COLUMN_FLAGS = {
    **dict.fromkeys(("src_column", "dst_column", "weight_column", "edge_type_column", "edge_label_column"), "edges"),
    **dict.fromkeys(("id_column", "label_column", "vertex_type_column", "vertex_weight_column"), "nodes"),
    "time_column": "edges",
    "vertex_time_column": "nodes",
}
_SAID_BY_SCHEMA = tuple(name for name in COLUMN_FLAGS if not name.endswith("label_column"))
# A store records these, so that `update` reads values as its import did.
RECORDED_OPTIONS = ("missing", "not_missing", "date_format", "decimal_comma", "index_lists")
UPDATE_OPTIONS = (
    *("header", "comments", "delimiter", "encoding", "ignore_columns", "id_column", "src_column", "dst_column"),
    *RECORDED_OPTIONS,
)
_RARE_SHARE = 0.05
_FOR_ARRAYS = ("index_dtype", "feature_dim")


@dataclass(frozen=True)
class ImportOptions:
    task: str | None = None
    on_nan: str = "error"
    index_lists: Sequence[str] = ()
    roles: Mapping[str, str] = field(default_factory=dict)
    ignore_columns: Sequence[str] = ()

    index_dtype: str | None = None
    feature_dim: int | None = None

    header: bool | None = None
    comments: bool | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
    decimal_comma: bool = False
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    date_format: str | None = None
    src_column: str | None = None
    dst_column: str | None = None
    weight_column: str | None = None
    edge_type_column: str | None = None
    edge_label_column: str | None = None
    id_column: str | None = None
    label_column: str | None = None
    vertex_type_column: str | None = None
    vertex_weight_column: str | None = None
    time_column: str | None = None
    vertex_time_column: str | None = None
    features: Mapping[str, Sequence[str]] = field(default_factory=dict)
    category_columns: Sequence[str] = ()
    on_dangling: str = "error"
    on_repeated: str = "error"
    on_ragged: str = "error"
    # Of the column flags that were given several values. `for_table` picks a table's own.
    by_table: Mapping[str, Sequence[str | None]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                words = ", ".join(filter(None, choices))
                raise InputError(f"--{name} must be one of {words}, but is {getattr(self, name)!r}.")
        for name, role in self.roles.items():
            if role not in ROLES:
                raise InputError(f"--roles gives {name!r} the role {role!r}, but the roles are: {', '.join(ROLES)}.")
        for name in ("ignore_columns", "missing", "not_missing"):
            given = getattr(self, name)
            listed = given.split(",") if isinstance(given, str) else given
            object.__setattr__(self, name, tuple(map(str, listed)))  # The class is frozen.
        try:
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name.removesuffix("-sig"))
            "".encode(self.encoding)  # Some codecs are not for text.
        except LookupError:
            raise InputError(f"--encoding takes a name such as utf-16 or cp1252, but is {self.encoding!r}.") from None
        for name in COLUMN_FLAGS:
            if isinstance(given := getattr(self, name), (list, tuple)):
                object.__setattr__(self, name, given[-1] if given else None)
                if len(set(given)) > 1:
                    object.__setattr__(self, "by_table", {**self.by_table, name: tuple(given)})

    def for_table(self, kind: str, number: int, count: int) -> "ImportOptions":
        """For one of the `count` arguments of `--edges` or `--nodes`, which is the `kind`."""
        chosen: dict[str, Any] = {}
        for name, values in self.by_table.items():
            if COLUMN_FLAGS[name] != kind:
                continue
            if count == 1:
                logging.warning(f"--{name} is given {len(values)} times for one table, so {values[-1]!r} applies.")
            elif len(values) == count:
                chosen[name] = values[number] or None
            else:
                raise InputError(
                    f"--{name} is given {len(values)} times, and --{kind} {count} times. Give it once for all tables, "
                    f"or once for each in their order, where --{name}= keeps a table's default."
                )
        return dataclasses.replace(self, **chosen)

    @property
    def given_roles(self) -> dict[str, str]:
        """By a column's name, place or pattern."""
        return dict(self.roles) | dict.fromkeys(self.ignore_columns, "ignored")

    def check_source(self, source: str) -> None:
        """`source` is `edges`, `tables`, `arrays` or `dataset`."""
        if source == "tables":
            for name in _SAID_BY_SCHEMA:
                if getattr(self, name):
                    raise InputError(f"--{name} does not go with --tables. Draft a schema with --write_schema instead.")
            source = "edges"
        defaults = dataclasses.asdict(ImportOptions())
        for name, value in dataclasses.asdict(self).items():
            owner = source if name in _FOR_ANY_SOURCE else "arrays" if name in _FOR_ARRAYS else "edges"
            if owner != source and value != defaults[name]:
                raise InputError(f"--{name} goes with --{owner} only.")


def is_rare(bad_rows: int, rows: int) -> bool:
    """Where many rows are bad, it is the reading of the table that is wrong, and dropping them is no cure."""
    return bad_rows <= max(1, _RARE_SHARE * rows)


def report_mended(origin: object, count: SupportsInt, what: str) -> None:
    """Whatever an `on_` option drops or fills is counted aloud."""
    if int(count):
        logging.warning("%s: %s: %d.", origin, what, count)
