"""Finds a model's columns in a store, by name, and says how to read them in the model's order."""

import functools
import itertools
from collections.abc import Callable, Sequence

from tfcurva.batching import keys
from tfcurva.batching.inputs import CATEGORY_ROLES, UNUSED, Table, stored_columns
from tfcurva.batching.spec import ZERO_COLUMN, Items, Late, Part, Read, SeedTimes
from tfcurva.errors import InputError
from tfcurva.store.manifest import MISSING_FLAGS, RawColumn
from tfcurva.store.open_store import OpenStore
from tfcurva.store.schema import Relation, Vertices

Owner = Vertices | Relation
_Place = tuple[str | None, int]  # A field and a column of it. A zero has no field.
_ZERO: _Place = (None, ZERO_COLUMN)
_PLAIN_NUMBERS = ("number", "code", "key", "side")


def table_reads(
    store: OpenStore,
    table: Table,
    owners: Sequence[Owner],
    items: Items,
    key_of: Callable[[str], str],
    time: SeedTimes | None,
) -> list[Read]:
    """The reads of one table. `owners` are the store's types that count as it, and must keep its columns alike."""
    first, *others = [_reads_of_owner(store, table, owner, items, key_of, time) for owner in owners]
    if any(reads != first for reads in others):
        names = ", ".join(owner.name for owner in owners)
        raise InputError(f"The model knows one type, but {names} of {store.path} differ in their columns. Train on it.")
    return first


def whole_feature_read(store: OpenStore, table: Table, items: Items) -> Read:
    """For a table of whole features, which a type may lack or keep narrower."""
    widths = store.manifest.feature_widths(store.manifest.vertex_types)
    wanted = {column.name: column.width for column in table.numbers}
    if any(widths.get(name) != width for name, width in wanted.items()):
        raise InputError(f"The model takes the features {wanted}, but {store.path} has {widths}.")
    return Read(keys.DENSE, "float32", items, tuple(Part("values", width, name) for name, width in wanted.items()))


def _reads_of_owner(
    store: OpenStore, table: Table, owner: Owner, items: Items, key_of: Callable[[str], str], time: SeedTimes | None
) -> list[Read]:
    finder, reads = ColumnFinder(store, owner), []
    late = functools.partial(_late_places, owner, bool(time and time.is_forecast))
    if table.numbers:
        numbers = [None if column.role == UNUSED else finder.find(column) for column in table.numbers]
        places = [place for pair in zip(table.numbers, numbers, strict=True) for place in _places(*pair)]
        starts = [0, *itertools.accumulate(column.width for column in table.numbers)]
        dated = {number: starts[number] for number, one in enumerate(table.numbers) if time and one.role == "date"}
        of_values = late(numbers, [column.width for column in table.numbers])
        reads.append(Read(key_of(keys.DENSE), "float32", items, _parts(places), None, tuple(dated.values()), of_values))
        flags = [_ZERO if found is None or found.flag is None else (MISSING_FLAGS, found.flag) for found in numbers]
        for number in dated:  # A flag would tell a date that is yet to come from one that never will.
            flags[number] = _ZERO
        of_flags = late([None if number in dated else one for number, one in enumerate(numbers)], [1] * len(flags), 1)
        if table.has_missing or of_flags or any(flag != _ZERO for flag in flags):
            reads.append(Read(key_of(keys.MISSING), "float32", items, _parts(flags), late=of_flags))
    if table.categories:
        categories = [finder.find(column) for column in table.categories]
        places = [place for pair in zip(table.categories, categories, strict=True) for place in _places(*pair)]
        of_values = late(categories, [column.width for column in table.categories])
        reads.append(Read(key_of(keys.SPARSE), "int64", items, _parts(places), late=of_values))
    if table.degree_relations:
        names = table.degree_relations
        relations = [0] if len(names) == len(store.schema.relations) == 1 else store.schema.relation_numbers(names)
        parts = tuple(Part("degree", relation=number) for number in relations)
        reads.append(Read(key_of(keys.DEGREES), "float32", items, parts))
    if table.learned_rows:
        reads.append(Read(key_of(keys.POSITIONS), "int64", items, (Part("position"),)))
    if table.has_ages:
        if not (owner.has_times if isinstance(owner, Vertices) else owner.has_own_times or not owner.count):
            raise InputError(
                f"The model takes the times of {owner.name}, which {store.path} lacks. Import it with them."
            )
        reads.append(Read(key_of(keys.AGES), "int64", items, (Part("age"),)))
    return reads


def _late_places(
    owner: Owner, is_forecast: bool, columns: Sequence[RawColumn | None], widths: Sequence[int], fill: float = 0
) -> tuple[Late, ...]:
    """Where some columns are known in advance, a seed may come before its own row, and must wait for all others."""
    if not is_forecast:
        return ()
    is_planned = any((column.delay or 0) < 0 for column in owner.columns)
    starts = itertools.accumulate(widths, initial=0)
    return tuple(
        Late(start, width, column.delay or 0, column.rewritten_at, fill)
        for column, start, width in zip(columns, starts, widths, strict=False)
        if column and (column.is_late or is_planned)
    )


class ColumnFinder:
    """Finds a model's columns among those of one vertex type or relation."""

    def __init__(self, store: OpenStore, owner: Owner) -> None:
        self._store, self._owner = store, owner
        self._columns = stored_columns(store, owner)
        self._by_name = {column.name: column for column in self._columns}
        self._by_field_and_name = {(column.field, column.name): column for column in self._columns}

    def find(self, wanted: RawColumn) -> RawColumn:
        found = self._by_field_and_name.get((wanted.field, wanted.name)) or self._by_name.get(wanted.name)
        found = self._by_place(wanted) or found
        if found is None:
            names = ", ".join(self._by_name) or "none"
            raise InputError(
                f"The model takes the column {wanted.name!r}, which {self._owner.name} of {self._store.path} lacks. "
                f"It has: {names}. Import it with that column."
            )
        holds_integers = self._owner.fields[str(found.field)].holds_integers
        if wanted.role in CATEGORY_ROLES:
            is_same_kind = found.role in CATEGORY_ROLES and holds_integers
        else:
            is_same_kind = found.role == wanted.role or {found.role, wanted.role} <= set(_PLAIN_NUMBERS)
        if not is_same_kind:
            raise InputError(
                f"The model takes {wanted.name!r} as a {wanted.role}, but {self._store.path} has it as a {found.role}. "
                f"Import it with --roles={wanted.name}={wanted.role}."
            )
        if found.width != wanted.width and wanted.role not in CATEGORY_ROLES:
            raise InputError(
                f"The model takes the features of {wanted.name!r} at width {wanted.width}, but {self._store.path} has "
                f"{found.width}."
            )
        return found

    def _by_place(self, wanted: RawColumn) -> RawColumn | None:
        """Where one side has a feature without names for its columns, their places are all there is to go by."""
        stored = self._owner.fields.get(str(wanted.field))
        if stored is None or stored.kind != "feature":
            return None
        role = "category" if stored.holds_integers else "number"
        in_field = [column for column in self._columns if column.field == stored.name]
        if wanted.name == wanted.field and not any(column.name == wanted.name for column in in_field):
            return RawColumn(stored.name, role, stored.name, 0, stored.width)
        is_nameless = [column.name for column in in_field] == [stored.name]
        if is_nameless and wanted.name != stored.name and wanted.start + wanted.width <= stored.width:
            return RawColumn(wanted.name, role, stored.name, wanted.start, wanted.width)
        return None


def _places(wanted: RawColumn, found: RawColumn | None) -> list[_Place]:
    """A list with fewer slots than wanted repeats its last, since the model counts a repeated value once."""
    if found is None:
        return [_ZERO] * wanted.width
    return [(found.field, found.start + min(place, found.width - 1)) for place in range(wanted.width)]


def _parts(places: Sequence[_Place]) -> tuple[Part, ...]:
    """One part for each run of places in one field, so that each field is read as seldom as can be."""
    fields = [field for field, _ in places]
    if not any(fields):
        return (Part("zeros", len(places)),)
    # A zero joins the part before it or, at the start, the one after.
    owners = itertools.accumulate(fields, lambda last, field: field or last, initial=next(filter(None, fields)))
    parts = []
    for field, run in itertools.groupby(zip(list(owners)[1:], places, strict=True), lambda pair: pair[0]):
        columns = tuple(column for _, (_, column) in run)
        is_prefix = columns == tuple(range(len(columns)))
        parts.append(Part("values", len(columns), field, () if is_prefix else columns))
    return tuple(parts)
