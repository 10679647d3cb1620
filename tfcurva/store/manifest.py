"""The manifest: what a store holds, and in which files. docs/internals/store-format.md is the contract."""

import copy
import dataclasses
import itertools
import json
import typing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import xxhash

from tfcurva.errors import StoreError
from tfcurva.migrations import upgrade_store
from tfcurva.store.columns import SCALED8, Column
from tfcurva.store.splits import Split

MANIFEST_NAME = "manifest.json"
FORMAT_NAME = "tfcurva"
# A store has the second version only if it holds something that the first release would misread, and lists that.
PLAIN_VERSION, VERSION_WITH_REQUIRES = 1, 2
_LOOSE_ROWS, _KNOWN_FROM = "loose_rows", "known_from"
_CAN_READ = (SCALED8, _LOOSE_ROWS, _KNOWN_FROM)
DEFAULT_FEATURE = "feature"
LABEL = "label"
NUMBERS = "#numbers"
CATEGORIES = "#categories"
DATES = "#dates"
TEXT = "#text"
MISSING_FLAGS = "#missing"
# An edge's class or number, which is NaN if it has none, and the place of its split in SPLIT_NAMES.
EDGE_LABEL, EDGE_SPLIT = "#label", "#split"
EDGE_TIME = "#time"
SUMMARY_FIELDS = ("#summaries", "#summary missing")  # Only a view has them, and only for its seeds.
WEIGHT_INPUT = "#weight"  # The column that gives an edge's weight to a model with times.
NO_TIME = -(1 << 63)  # Times are microseconds since 1970. What has none comes before all of them.
NEVER = 1 << 62  # As a column's `delay`: no forecast sees it.
ALL_TIME = "all time"  # What a field `knows` if it was computed from rows of any time.
SPLIT_NAMES = ("train", "valid", "test")
LINKS = "links"  # The `task` of a view whose edges are themselves to be predicted.
# The fields that raw columns become, each with the type that it has whatever `dtype` says.
RAW_FIELDS = {NUMBERS: "float32", CATEGORIES: "int64", DATES: "float32", TEXT: "float16", MISSING_FLAGS: "uint8"}
RAW_FIELDS |= {EDGE_LABEL: "float32", EDGE_SPLIT: "uint8", EDGE_TIME: "int64"}
_MEAN_PREFIX = "#mean:"
NO_CATEGORY = -(1 << 63)
MAX_TYPES = 256
_RECOVERY = "Copy or import the store again."

# By a column's name in lower case, the fields of its `Codec` that import found in its values.
Findings = dict[str, dict[str, Any]]


def mean_field(name: str) -> str:
    """The field that holds, for each vertex, the mean of this feature or field over its neighbours."""
    return _MEAN_PREFIX + name


def is_mean_field(name: str) -> bool:
    return name.startswith(_MEAN_PREFIX)


@dataclass
class Feature:
    values: str
    row_of_vertex: str | None = None
    knows: str | None = None  # By default, nothing later than the time of its own row.


@dataclass
class RawColumn:
    """A column of the user's table, and where its values went: `width` places of `field`, from `start` on."""

    name: str
    role: str
    field: str | None = None  # One of its owner's `features` or `fields`. None if it was not stored.
    start: int = 0
    width: int = 0
    flag: int | None = None  # Its place in the field of missing flags, if a value is missing.
    # What import saw: the range of numbers or of days, how many values there are, and the share of rows with none.
    low: float | None = None
    high: float | None = None
    distinct: int | None = None
    missing: float | None = None
    # A forecast sees it from so many microseconds after its row's time, and only after an update last rewrote it.
    delay: int | None = None
    rewritten_at: int | None = None
    names: dict[str, str] | None = None  # The commonest values that import hashed: their text, by the stored integer.

    @property
    def is_late(self) -> bool:
        return (self.delay or 0) > 0 or self.rewritten_at is not None


@dataclass(kw_only=True)
class Owner:
    """A vertex type or a relation, and what became of its tables' columns. A `str` field names a file."""

    weight_range: list[float] = field(default_factory=lambda: [1.0, 1.0])
    weights: str | None = None
    cumulative_weights: str | None = None
    features: dict[str, Feature] = field(default_factory=dict)
    fields: dict[str, Feature] = field(default_factory=dict)  # Of the columns that are no features.
    columns: list[RawColumn] = field(default_factory=list)
    codecs: Findings = field(default_factory=dict)
    period: str | None = None  # "D", "M" or "Y". A time at the start of a day, month or year stands for all of it.

    @property
    def stored(self) -> dict[str, Feature]:
        return self.features | self.fields

    def files(self) -> list[str]:
        """Names the files of the weights, the features and the fields."""
        files = [file for feature in self.stored.values() for file in (feature.values, feature.row_of_vertex)]
        return list(filter(None, [self.weights, self.cumulative_weights, *files]))


@dataclass
class VertexType(Owner):
    """Its vertices follow those of the type before, in ascending order of id."""

    name: str
    count: int
    first_id: int
    last_id: int
    ids: str | None = None
    # Where ids were assigned, the users' own keys: a run from `first_key`, integers, or text.
    first_key: int | None = None
    keys: str | None = None
    key_offsets: str | None = None
    splits: dict[str, str] = field(default_factory=dict)
    times: str | None = None
    time_range: list[int] | None = None
    packed_rows: int | None = None  # After an update, how many of its features' rows are from before.


@dataclass
class Timeline:
    """A relation's lists again, each in the order in which its edges can be seen. It shares the `offsets`.

    Attributes:
        times: When both the edge and its target are known. `NO_TIME` if neither has a time, or if the one that the
            relation is `dated_by` has none.
        rows: Each edge's row in the relation, if that has features.
        is_reference: Whether each source has at most one edge, without a time of its own. No window cuts those.
    """

    times: str
    neighbors: str
    has_timeless: bool
    is_reference: bool
    rows: str | None = None
    time_range: list[int] | None = None


@dataclass
class EdgeType(Owner):
    """CSR over the `num_sources` vertices from `first_source` on. Each list of neighbours ascends."""

    name: str
    count: int
    first_source: int
    num_sources: int
    offsets: str
    neighbors: str
    weight_offsets: str | None = None
    # The vertex types at either end, and the relation that has the same edges turned round.
    source_types: list[str] = field(default_factory=list)
    target_types: list[str] = field(default_factory=list)
    reverse: str | None = None
    non_edges: dict[str, str] | None = None  # By split, the pairs of positions that a public set scores against.
    timeline: Timeline | None = None
    # What must have a time, for a forecast to see an edge: `EDGE_TIME`, or a target of one of these vertex types.
    dated_by: list[str] | None = None

    @property
    def hides_undated(self) -> bool:
        return not {EDGE_TIME, *self.target_types}.isdisjoint(self.dated_by or ())

    def files(self) -> list[str]:
        files = [self.offsets, self.neighbors, self.weight_offsets, *super().files()]
        files += [self.timeline.times, self.timeline.neighbors, self.timeline.rows] if self.timeline else []
        return [*filter(None, files), *(self.non_edges or {}).values()]


@dataclass
class SeedTable:
    """Rows that are seeds: vertices with labels, or else `Pairs`. Only a view has them, and they are never stored.

    Attributes:
        ends: Each row's vertices.
        splits: Each split's first row, and its size.
        vertex_types: The numbers of the rows' vertex types. Empty for pairs.
        until: A row that is later is a seed at this time instead.
        is_forecast: False if all rows are seeds now, and so may see all that the store has.
        horizon: How far a label looks ahead, if that is known.
    """

    ends: str
    splits: dict[str, list[int]]
    fields: dict[str, Feature]
    times: str | None
    vertex_types: list[int] = field(default_factory=list)
    until: int | None = None
    is_forecast: bool = True
    horizon: int | None = None


@dataclass
class Pairs(SeedTable):
    """Edges that are seeds.

    Attributes:
        relations: The numbers of their relations. If there are several, `places` has each pair's index in this list.
        hidden_in: For each of those relations, its own number and those of its reverses.
    """

    relations: list[int] = field(default_factory=list)
    hidden_in: list[list[int]] = field(default_factory=list)
    places: str | None = None
    own_columns: list[str] = field(default_factory=list)


@dataclass
class Label:
    task: str  # "multiclass", "multilabel" or "regression".
    width: int  # Classes, or targets.
    classes: list[str] | None = None


@dataclass
class Manifest:
    vertex_types: list[VertexType] = field(default_factory=list)
    edge_types: list[EdgeType] = field(default_factory=list)
    label: Label | None = None
    files: dict[str, Column] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)
    edge_label: Label | None = None
    split: Split | None = None  # The rule that drew the splits, if one did.
    codec: dict[str, Any] = field(default_factory=dict)  # The fields of a `Codec` that hold for every column.
    seeds: SeedTable | None = None

    @property
    def owners(self) -> list[VertexType | EdgeType]:
        return [*self.vertex_types, *self.edge_types]

    @property
    def positions(self) -> list[range]:
        """The positions of each type's vertices."""
        bounds = itertools.accumulate((entry.count for entry in self.vertex_types), initial=0)
        return list(itertools.starmap(range, itertools.pairwise(bounds)))

    @property
    def pairs(self) -> Pairs | None:
        return self.seeds if isinstance(self.seeds, Pairs) else None

    @property
    def horizon(self) -> int | None:
        return self.seeds.horizon if self.seeds else None

    @property
    def time_range(self) -> tuple[int, int] | None:
        """The first and the last time of a vertex or an edge. None for a store without times."""
        ranges = [entry.time_range for entry in self.vertex_types]
        ranges += [entry.timeline.time_range for entry in self.edge_types if entry.timeline]
        times = [time for bounds in ranges for time in bounds or ()]
        return (min(times), max(times)) if times else None

    @property
    def notices(self) -> list[str]:
        """Those of all the stages that made the store."""
        return [text for stage in self.history for text in stage.get("notices", ())]

    @property
    def keys_are_ids(self) -> bool:
        return all(entry.first_key is None and entry.keys is None for entry in self.vertex_types)

    @property
    def num_vertices(self) -> int:
        return sum(vertex_type.count for vertex_type in self.vertex_types)

    @property
    def num_edges(self) -> int:
        return sum(edge_type.count for edge_type in self.edge_types)

    def feature_widths(self, types: list[VertexType] | list[EdgeType]) -> dict[str, int]:
        """The widest that any of `types` stores each feature, the label included."""
        widths: dict[str, int] = {}
        for entry in types:
            for name, feature in entry.features.items():
                widths[name] = max(widths.get(name, 0), self.files[feature.values].width)
        return widths

    def split_sizes(self) -> dict[str, int]:
        sizes = {name: size for name, (_, size) in self.seeds.splits.items()} if self.seeds else {}
        for vertex_type in self.vertex_types:
            for name, file in vertex_type.splits.items():
                sizes[name] = sizes.get(name, 0) + self.files[file].rows
        return sizes

    @property
    def _withholds(self) -> bool:
        """Whether a forecast must wait for something beyond its row's time."""
        has_delays = any(
            owner.period or any(one.delay or one.is_late for one in owner.columns) for owner in self.owners
        )
        return has_delays or any(relation.dated_by for relation in self.edge_types)

    def to_json(self) -> str:
        body = dataclasses.asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if v is not None})
        head: dict[str, Any] = {"format": FORMAT_NAME, "version": PLAIN_VERSION}
        requires = [SCALED8] * any(column.rounding for column in self.files.values())
        requires += [_LOOSE_ROWS] * any(entry.packed_rows is not None for entry in self.vertex_types)
        requires += [_KNOWN_FROM] * self._withholds
        if requires:
            head |= {"version": VERSION_WITH_REQUIRES, "requires": requires}
        body = {**head, **body}
        return json.dumps({**body, "xxh3": _body_checksum(body)}, separators=(",", ":"))

    def without_means(self) -> "Manifest":
        """A copy without the neighbours' means, which a change to the edges or the values makes wrong."""
        manifest = copy.deepcopy(self)
        for vertex_type in manifest.vertex_types:
            for name in list(filter(is_mean_field, vertex_type.fields)):
                del manifest.files[vertex_type.fields.pop(name).values]
        return manifest

    def without_labels(self) -> "Manifest":
        """A copy without the stored labels and splits, for a view whose seeds bring their own."""
        manifest = copy.deepcopy(self)
        for vertex_type in manifest.vertex_types:
            vertex_type.splits = {}
            vertex_type.features.pop(LABEL, None)
        for edge_type in manifest.edge_types:
            edge_type.fields.pop(EDGE_LABEL, None)
        return manifest

    def without_times(self) -> "Manifest":
        """A copy without times, for a stage or a task that mixes the past with the future."""
        manifest = copy.deepcopy(self)
        files: list[str | None] = []
        for vertex_type in manifest.vertex_types:
            files.append(vertex_type.times)
            vertex_type.times = vertex_type.time_range = None
        for edge_type in manifest.edge_types:
            if timeline := edge_type.timeline:
                files += [timeline.times, timeline.neighbors, timeline.rows]
            if own_times := edge_type.fields.pop(EDGE_TIME, None):
                files.append(own_times.values)
            edge_type.timeline = edge_type.dated_by = None
        manifest.files = {name: column for name, column in manifest.files.items() if name not in files}
        return manifest

    def graph_identity(self) -> str:
        """The same for stores of one graph with the same labels and splits, however their features are packed."""
        files = [file for entry in self.edge_types for file in (entry.offsets, entry.neighbors)]
        for entry in self.vertex_types:
            files += [*entry.splits.values(), *(f.values for name, f in entry.features.items() if name == LABEL)]
        files += [entry.timeline.times for entry in self.edge_types if entry.timeline]
        files += [self.seeds.ends] if self.seeds else []
        facts = [self.num_vertices, self.feature_widths(self.vertex_types), [self.files[file].xxh3 for file in files]]
        return xxhash.xxh3_64_hexdigest(json.dumps(facts).encode())

    def fingerprint(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.to_json().encode())


def read_manifest(store: Path) -> Manifest:
    """Reads and checks the manifest, and that each file is there at its recorded size."""
    body = _read_body(store)
    try:
        upgrade_store(body)
        manifest = _build(Manifest, body)
    except (KeyError, TypeError, AttributeError) as error:
        raise StoreError(f"{store / MANIFEST_NAME} is malformed ({error!r}). {_RECOVERY}") from None
    for name, column in manifest.files.items():
        path = store / name
        if path.name != name or not path.is_file() or (column.head and column.head not in manifest.files):
            raise StoreError(f"{path} is missing from the store. {_RECOVERY}")
        if (size := path.stat().st_size) != column.size:
            state = "truncated" if size < column.size else "too long"
            raise StoreError(f"{path} is {state}: it has {size} bytes, but should have {column.size}. {_RECOVERY}")
    return manifest


def is_store(path: Path) -> bool:
    """Whether `path` was written as a store, of any version and in any state of repair."""
    manifest = path / MANIFEST_NAME
    return manifest.is_file() and f'"{FORMAT_NAME}"'.encode() in manifest.read_bytes()[:64]


def _read_body(store: Path) -> dict[str, Any]:
    path = store / MANIFEST_NAME
    if not path.is_file():
        reason = f"it has no {MANIFEST_NAME}" if store.exists() else "it does not exist"
        raise StoreError(f"{store} is not a tfcurva store: {reason}. `tfcurva import` makes one.")
    try:
        body = json.loads(path.read_bytes())
    except ValueError as error:
        raise StoreError(f"{path} is truncated or is not a tfcurva manifest ({error}). {_RECOVERY}") from None
    if not isinstance(body, dict) or body.get("format") != FORMAT_NAME:
        raise StoreError(f"{store} is not a tfcurva store: another program wrote its {MANIFEST_NAME}.")
    if body.get("version") not in (PLAIN_VERSION, VERSION_WITH_REQUIRES):
        raise StoreError(
            f"{store} has format version {body.get('version')}, but this release reads version {PLAIN_VERSION} and "
            f"version {VERSION_WITH_REQUIRES}. Upgrade tfcurva."
        )
    if body.pop("xxh3", None) != _body_checksum(body):
        raise StoreError(f"{path} does not match its checksum: it was edited or damaged. {_RECOVERY}")
    if unknown := [name for name in body.get("requires", []) if name not in _CAN_READ]:
        raise StoreError(f"{store} uses {unknown[0]!r}, which this release cannot read. Upgrade tfcurva.")
    return body


def _body_checksum(body: dict[str, Any]) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(body, sort_keys=True).encode())


def _build(kind: Any, value: Any) -> Any:
    """A value from JSON as its declared type. Unknown keys are passed over, so that a later release can add some."""
    if isinstance(value, (str, int, float)):
        return value
    inner = next((one for one in typing.get_args(kind) if dataclasses.is_dataclass(one)), None)
    if dataclasses.is_dataclass(kind):
        kinds = {one.name: one.type for one in dataclasses.fields(kind)}
        return typing.cast(type, kind)(**{key: _build(kinds[key], one) for key, one in value.items() if key in kinds})
    if inner is None:
        return value
    if typing.get_origin(kind) is list:
        return [_build(inner, one) for one in value]
    if typing.get_origin(kind) is dict:
        return {key: _build(inner, one) for key, one in value.items()}
    return _build(inner, value)
