"""`Inputs`: the columns that a model takes, by name, so that any store that has them can feed it."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tfcurva.errors import InputError
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import NEVER, RawColumn
from tfcurva.store.open_store import OpenStore
from tfcurva.store.schema import Relation, Schema, Vertices
from tfcurva.store.times import Span, now_of, parse_span

# Holds a place in a feature, so that `dense` keeps that feature's width, but is never read.
UNUSED = "key"
CATEGORY_ROLES = ("category", "list")
NUMBER_ROLES = ("number", "code")
LATEST, UNIFORM = "latest", "uniform"
_INPUT_ROLES = (*NUMBER_ROLES, "date", "text", *CATEGORY_ROLES)


@dataclass
class Table:
    """What a model takes of one vertex type or relation.

    Attributes:
        numbers, categories: The columns of `dense` and of `sparse`, with where the first store kept them.
        has_missing: Whether that store flags a missing number.
        degree_relations: The relations whose degrees are inputs too, as they are for a type without features.
        learned_rows: The number of vertices that each have a learned row, or 0.
        keys_identity: Tells whether another store has the same vertices in the same order.
        has_ages: Whether each one's age at the seed's time is an input.
        is_stored: Whether the learned rows lie in files, rather than in a variable.
    """

    name: str
    numbers: list[RawColumn] = field(default_factory=list)
    categories: list[RawColumn] = field(default_factory=list)
    has_missing: bool = False
    degree_relations: list[str] = field(default_factory=list)
    learned_rows: int = 0
    keys_identity: str | None = None
    has_ages: bool = False
    is_stored: bool = False

    @property
    def dense_width(self) -> int:
        return sum(column.width for column in self.numbers)

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in (*self.numbers, *self.categories) if column.role != UNUSED]

    @property
    def has_columns(self) -> bool:
        return bool(self.column_names)

    @property
    def has_values(self) -> bool:
        return self.has_columns or self.has_ages


@dataclass
class TimeRule:
    """How a model's seeds look at their past.

    Attributes:
        draws: `latest` or `uniform`.
        window: In microseconds. No older edge is drawn.
        at_own_time: Whether a vertex that is a seed has its own time, rather than that after the whole store.
        has_totals: Whether the number of edges that a draw chose from is an input.
        is_forecast: Whether seeds are kept from what has no known time and from columns that were written late. It is
            False for a model that was trained on the store as it is now.
    """

    draws: str = LATEST
    window: int | None = None
    at_own_time: bool = True
    has_totals: bool = True
    is_forecast: bool = True


@dataclass
class Inputs:
    """A model's tables. With one vertex type or one relation, all those of a store count as that one."""

    vertex_types: list[Table]
    relations: list[Table]
    by_weight: bool = True  # Whether draws follow a store's weights.
    has_shares: bool = False  # Whether the first store's edges differ in what they stand for.
    full_degrees: bool = False
    time: TimeRule | None = None

    @staticmethod
    def from_config(config: Mapping[str, Any]) -> "Inputs":
        tables = {name: [table_from(entry) for entry in config[name]] for name in ("vertex_types", "relations")}
        time = TimeRule(**config["time"]) if config.get("time") else None
        return Inputs(**{**config, **tables, "time": time})

    def stored_number(self, graph: Graph, number: int) -> int:
        """The store's number for one of the vertex types."""
        is_alone = len(self.vertex_types) == len(graph.vertex_types) == 1
        return 0 if is_alone else graph.schema.vertex_type_numbers(self.vertex_types[number].name)[0]

    def to_config(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @property
    def is_typed(self) -> bool:
        return len(self.vertex_types) > 1 or len(self.relations) > 1

    @property
    def has_edge_columns(self) -> bool:
        return any(table.has_values for table in self.relations)

    @property
    def has_totals(self) -> bool:
        return self.time is not None and self.time.has_totals


def numbered(tables: Sequence[Table]) -> Iterator[tuple[int | None, Table]]:
    """Each table with the number in its keys, which a table that stands alone does not have."""
    for number, table in enumerate(tables):
        yield (number if len(tables) > 1 else None), table


def inputs_of(graph: Graph, features: Sequence[str] | None = None, as_of: int | None = None) -> Inputs:
    """Every column that can be an input, or those that `features` names by column or by feature.

    `as_of` is the time of all seeds, if they have one in common.
    """
    schema = graph.schema
    if features is not None:
        _check_names(graph, features)
    vertex_types = [table_of(graph, owner, features) for owner in schema.vertex_types]
    for number, (table, owner) in enumerate(zip(vertex_types, schema.vertex_types, strict=True)):
        if not table.has_columns:
            table.numbers = []
            table.degree_relations = relations_from(schema, owner.name)
            table.learned_rows, table.keys_identity = owner.count, graph.keys_identity(number)
    relations = [table_of(graph, owner, features) for owner in schema.relations]
    has_shares = len(relations) > 1 or any(relation.is_weighted for relation in schema.relations)
    inputs = Inputs(vertex_types, relations, has_shares=has_shares)
    return _with_times(inputs, graph, as_of) if graph.manifest.time_range else inputs


def with_time_options(graph: Graph, inputs: Inputs, draws: str | None, window: Span | None) -> Inputs:
    if inputs.time is None and (draws is not None or window is not None):
        raise InputError(f"--draws and --window go with times, which {graph.path} lacks. Import it with --time_column.")
    if draws not in (None, LATEST, UNIFORM):
        raise InputError(f"--draws must be {LATEST} or {UNIFORM}, but is {draws!r}.")
    if inputs.time is None:
        return inputs
    length = inputs.time.window if window is None else parse_span(window, "--window")
    return dataclasses.replace(
        inputs, time=dataclasses.replace(inputs.time, draws=draws or inputs.time.draws, window=length)
    )


def _with_times(inputs: Inputs, store: OpenStore, as_of: int | None) -> Inputs:
    """With times, degrees are not inputs: each hop already reports how many edges it could draw from."""
    for table, owner in zip(inputs.vertex_types, store.schema.vertex_types, strict=True):
        table.has_ages, table.degree_relations = owner.has_times, []
    for table, relation in zip(inputs.relations, store.schema.relations, strict=True):
        table.has_ages = relation.has_own_times
    types = store.schema.labelled_types() or range(len(inputs.vertex_types))
    have_own_times = (
        as_of is None and not store.manifest.seeds and any(inputs.vertex_types[one].has_ages for one in types)
    )
    time = TimeRule(at_own_time=store.manifest.seeds is None and as_of is None)
    time.is_forecast = have_own_times or asks_for_forecast(store, as_of)
    for table in (*inputs.vertex_types, *inputs.relations) if time.is_forecast else ():
        _keep_what_forecasts_see(table)
    return dataclasses.replace(inputs, by_weight=False, has_shares=len(inputs.relations) > 1, time=time)


def asks_for_forecast(store: OpenStore, as_of: int | None) -> bool:
    """Whether the seeds are given a time other than now."""
    seeds = store.manifest.seeds
    return seeds.is_forecast if seeds else as_of not in (None, now_of(store.manifest))


def _keep_what_forecasts_see(table: Table) -> None:
    """A column that training never sees must not reach the model later, through weights that it never trained."""

    def seen(columns: list[RawColumn]) -> list[RawColumn]:
        return [column for column in columns if column.delay != NEVER and column.rewritten_at is None]

    table.numbers, table.categories = seen(table.numbers), seen(table.categories)
    is_planned = any((column.delay or 0) < 0 for column in (*table.numbers, *table.categories))
    table.has_missing = any(column.flag is not None or column.is_late or is_planned for column in table.numbers)


def relations_from(schema: Schema, vertex_type: str) -> list[str]:
    return [relation.name for relation in schema.relations if vertex_type in relation.sources]


def stored_columns(store: OpenStore, owner: Vertices | Relation) -> list[RawColumn]:
    """The owner's columns in stored order. A feature whose columns have no names is one column, named after it."""
    columns = []
    for stored in owner.fields.values():
        described = sorted((one for one in owner.columns if one.field == stored.name), key=lambda one: one.start)
        if described or stored.kind != "feature":
            columns += described if stored.kind != "label" else []
            continue
        role = "category" if stored.holds_integers else "number"
        columns.append(RawColumn(stored.name, role, stored.name, 0, stored.width))
    return columns


def table_of(store: OpenStore, owner: Vertices | Relation, features: Sequence[str] | None) -> Table:
    table = Table(owner.name)
    for column in stored_columns(store, owner):
        stored = owner.fields[str(column.field)]
        if features is not None:
            if column.name not in features and column.field not in features:
                continue
            if column.role not in _INPUT_ROLES and (column.name in features or column.role != UNUSED):
                column = dataclasses.replace(column, role="number")
        if column.role in CATEGORY_ROLES and stored.holds_integers:
            table.categories.append(dataclasses.replace(column, names=None))  # A model keeps no text.
        elif column.role in _INPUT_ROLES or (column.role == UNUSED and not stored.holds_integers):
            table.numbers.append(column)
    table.has_missing = any(column.flag is not None for column in table.numbers)
    return table


def _check_names(store: OpenStore, features: Sequence[str]) -> None:
    owners: list[Vertices | Relation] = [*store.schema.vertex_types, *store.schema.relations]
    known = [column.name for owner in owners for column in stored_columns(store, owner)]
    known += [name for owner in owners for name, stored in owner.fields.items() if stored.kind == "feature"]
    for name in features:
        if name not in known:
            raise InputError(
                f"Unknown feature {name!r}. {store.path} has: {', '.join(dict.fromkeys(known)) or 'none'}."
            )


def table_from(config: Mapping[str, Any]) -> Table:
    columns = {name: [RawColumn(**entry) for entry in config[name]] for name in ("numbers", "categories")}
    return Table(**{**config, **columns})
