"""The arguments of `import_graph` that say how to read its source."""

import codecs
import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, SupportsInt

from tfcurva.columns import dates
from tfcurva.columns.codec import Codec
from tfcurva.columns.sql import VALUE, evaluate
from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.store.manifest import Findings
from tfcurva.store.times import parse_span

_CHOICES = {
    "task": (None, "multiclass", "multilabel", "regression"),
    "on_nan": ("error", "zero"),
    "on_dangling": (None, "error", "drop", "add"),
    "on_repeated": ("error", "first", "last"),
    "on_ragged": ("error", "pad", "drop"),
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
_OF_CODEC = ("missing", "not_missing", "decimal_comma", "date_format", "plain_spaces")
_SHORT_FORMS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%D": "%m/%d/%y", "%R": "%H:%M", "%e": "%d"}
_RARE_SHARE = 0.05
_FOR_ARRAYS = ("index_dtype", "feature_dim")


@dataclass(frozen=True)
class ReadOptions:
    """How a table is written, and what its ids are called. `update` takes these too.

    Attributes:
        header: Whether CSV tables start with a header. By default, that is detected.
        comments: Whether lines of CSV that start with # or % are comments. By default, that is detected.
        delimiter: What parts the fields of CSV. By default, that is detected.
        encoding: That of CSV and JSON, such as utf-16 or cp1252.
        decimal_comma: Reads numbers that are written as 0,5.
        missing: Further values that mean a missing one, such as -999,unknown.
        not_missing: Values to take as they are, such as NA for Namibia.
        date_format: That of dates that are not ISO, such as %d/%m/%Y. By default, the values show it.
        index_lists: Columns, features or `label` whose lists hold the indices of a row's ones.
        ignore_columns: Columns to leave out. A * matches any letters.
        id_column: The vertices' ids, by name or by place from 0. By default `id` and the like, or else the first
            column.
        src_column: Where each edge starts. By default `src`, `source` and the like, or else the first column.
        dst_column: Where each edge ends. By default `dst`, `target` and the like, or else the second column.
    """

    header: bool | None = None
    comments: bool | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
    decimal_comma: bool = False
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    date_format: str | None = None
    index_lists: Sequence[str] = ()
    ignore_columns: Sequence[str] = ()
    id_column: str | None = None
    src_column: str | None = None
    dst_column: str | None = None


@dataclass(frozen=True)
class ImportOptions(ReadOptions):
    """What the columns of a source are to become.

    Attributes:
        label_column: The vertices' labels: one column, or several as A,B or a pattern. By default `label`, if any.
        edge_label_column: The edges' classes or numbers, for training on labels of edges.
        task: multiclass, multilabel or regression. By default, what the labels look like.
        time_column: When each edge happened: Unix times or dates, or DATE,TIME_OF_DAY.
        vertex_time_column: When each vertex came to be.
        weight_column: The edges' weights. By default `weight`, if there is one.
        vertex_weight_column: The vertices' weights.
        edge_type_column: The edges' types. By default `type`, if there is one.
        vertex_type_column: The vertices' types, if one table holds several.
        roles: For a column or a pattern, its role in place of the one that is found: number, code, category, list,
            date, text, key, side or ignored.
        features: For each named vertex feature, its columns or patterns. By default, all numbers make up `feature`.
        category_columns: Vertex columns of integer categories, each kept as a feature.
        timeless: Relations, or related tables, whose rows without a time a forecast may see.
        fixed: Columns or patterns that are never written again after their row's time, so a forecast may see them.
        known_at: For a column or a pattern, when it is known: a span after its row's time such as 2d, one before it
            such as -30d, the name of a column of dates, or never.
        on_dangling: For an edge to an unlisted vertex: error, drop, or add the vertex, which related tables do.
        on_repeated: For a vertex that is listed twice: error, or keep the first or the last.
        on_ragged: For a row of another length: error, pad a short one with empty fields, or drop.
        on_nan: For a word or an infinity among numbers, or NaN in an array: error or zero.
        index_dtype: That of edges.bin: uint32 or uint64. By default, what its size implies.
        feature_dim: The width of features.bin. By default, what its size implies.
    """

    label_column: str | None = None
    edge_label_column: str | None = None
    task: str | None = None
    time_column: str | None = None
    vertex_time_column: str | None = None
    weight_column: str | None = None
    vertex_weight_column: str | None = None
    edge_type_column: str | None = None
    vertex_type_column: str | None = None
    roles: Mapping[str, str] = field(default_factory=dict)
    features: Mapping[str, Sequence[str]] = field(default_factory=dict)
    category_columns: Sequence[str] = ()
    timeless: Sequence[str] = ()
    fixed: Sequence[str] = ()
    known_at: Mapping[str, str] = field(default_factory=dict)
    on_dangling: str | None = None
    on_repeated: str = "error"
    on_ragged: str = "error"
    on_nan: str = "error"
    index_dtype: str | None = None
    feature_dim: int | None = None
    # Of the column flags that were given several values. `for_table` picks a table's own.
    by_table: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    time_plus: Mapping[str, str] = field(default_factory=dict)  # As in a schema file.
    findings: Findings | None = None  # Those of a store's import, for a table that comes after it.
    plain_spaces: bool = True  # As in a codec. Only an update of an older store turns it off.
    is_listing: bool = False  # Whether the table lists vertices for a job, which has none of these options.

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                words = ", ".join(filter(None, choices))
                raise InputError(f"--{name} must be one of {words}, but is {getattr(self, name)!r}.")
        for name, role in self.roles.items():
            if role not in ROLES:
                raise InputError(f"--roles gives {name!r} the role {role!r}, but the roles are: {', '.join(ROLES)}.")
        for name in ("ignore_columns", "missing", "not_missing", "timeless", "fixed"):
            given = getattr(self, name)
            listed = given.split(",") if isinstance(given, str) else given
            object.__setattr__(self, name, tuple(map(str, listed)))  # The class is frozen.
        if self.date_format:
            object.__setattr__(self, "date_format", _checked_format(self.date_format))
        for unit in self.time_plus.values():
            parse_span(f"1{unit}", "time_plus")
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
                notice(f"--{name} is given {len(values)} times for one table, so {values[-1]!r} applies.")
            elif len(values) == count:
                chosen[name] = values[number] or None
            else:
                raise InputError(
                    f"--{name} is given {len(values)} times, and --{kind} {count} times. Give it once for all tables, "
                    f"or once for each in their order, where --{name}= keeps a table's default."
                )
        return dataclasses.replace(self, **chosen)

    @property
    def codec_flags(self) -> dict[str, Any]:
        """The fields of a codec that hold for every column, and that the values need not show."""
        return {name: value for name in _OF_CODEC if (value := getattr(self, name))}

    @cached_property
    def codec(self) -> Codec:
        return Codec(**self.codec_flags)

    def advice(self, with_flags: str, without: str = "") -> str:
        """A way out that the user's command has."""
        return without if self.is_listing else with_flags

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


def _checked_format(date_format: str) -> str:
    """DuckDB lacks C's short forms."""
    import duckdb  # It takes 30 MiB, which training, a user of this module too, can do without.

    spelled = re.sub("%.", lambda found: _SHORT_FORMS.get(found[0], found[0]), date_format)
    try:
        evaluate(dates.formatted(VALUE, spelled), ("1",))
    except duckdb.Error as error:
        cause = str(error).splitlines()[0].rpartition(": ")[2]
        raise InputError(
            f"--date_format takes a form such as '%d/%m/%Y %H:%M', but {date_format!r} has {cause}."
        ) from None
    return spelled


def is_rare(bad_rows: int, rows: int) -> bool:
    """Where many rows are bad, it is the reading of the table that is wrong, and dropping them is no cure."""
    return bad_rows <= max(1, _RARE_SHARE * rows)


def report_mended(origin: object, count: SupportsInt, what: str) -> None:
    """Whatever an `on_` option drops or fills is counted aloud."""
    if int(count):
        notice(f"{origin}: {what}: {int(count)}.")
