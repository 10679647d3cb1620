"""What a store holds, without where: vertex types, relations, and the fields of each."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfcurva.errors import InputError
from tfcurva.store.manifest import EDGE_TIME, LABEL, EdgeType, Label, Manifest, RawColumn, VertexType

TypeNames = int | str | Sequence[int | str]


@dataclass(frozen=True)
class Field:
    """A row of `width` values for each vertex of a type, or each edge of a relation."""

    name: str
    kind: str  # "feature", "label", or "raw" for what import made of the other columns.
    width: int
    codec: str  # The type in which a value is stored, such as "float16".

    @property
    def holds_integers(self) -> bool:
        return "int" in self.codec


@dataclass(frozen=True)
class Vertices:
    """A vertex type. Its vertices have the positions from `first` on."""

    name: str
    first: int
    count: int
    fields: dict[str, Field]
    columns: list[RawColumn]
    has_times: bool = False


@dataclass(frozen=True)
class Relation:
    """An edge type. A vertex of one of the types `sources` draws neighbours of the types `targets`."""

    name: str
    count: int
    sources: tuple[str, ...]
    targets: tuple[str, ...]
    reverse: str | None  # The relation with the same edges turned round: itself, if it is undirected.
    weight_range: tuple[float, float]
    fields: dict[str, Field]
    columns: list[RawColumn]
    has_own_times: bool = False

    @property
    def short_name(self) -> str:
        return short_name(self.name)

    @property
    def is_weighted(self) -> bool:
        return self.count > 0 and self.weight_range != (1.0, 1.0)


class Schema:
    """Looks types and fields up by name or number. An unknown one is an error that lists the right ones."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self._path = path
        self.label: Label | None = manifest.label
        self._seed_types = manifest.seeds.vertex_types if manifest.seeds else []
        self.vertex_types = [
            Vertices(entry.name, own.start, entry.count, _fields_of(entry, manifest), entry.columns, bool(entry.times))
            for entry, own in zip(manifest.vertex_types, manifest.positions, strict=True)
        ]
        self.relations = [_describe(entry, manifest) for entry in manifest.edge_types]

    def vertex_type_numbers(self, types: TypeNames) -> list[int]:
        names = [vertex_type.name for vertex_type in self.vertex_types]
        return [self._number("vertex", entry, names) for entry in _listed(types)]

    def relation_numbers(self, relations: TypeNames) -> list[int]:
        """A relation also answers to its short name, if no other has it."""
        names = [relation.name for relation in self.relations]
        return [self._number("edge", self._full_name(entry), names) for entry in _listed(relations)]

    def end_types(self, relations: Sequence[int]) -> list[int]:
        """The numbers of the vertex types at either end of these relations."""
        names = {
            name for number in relations for name in self.relations[number].sources + self.relations[number].targets
        }
        return sorted(self.vertex_type_numbers(list(names)))

    def labelled_types(self) -> list[int]:
        stored = [number for number, vertex_type in enumerate(self.vertex_types) if LABEL in vertex_type.fields]
        return self._seed_types or stored

    def vertex_fields(self, name: str) -> list[Field]:
        """That field of each vertex type that has it."""
        found = [entry.fields[name] for entry in self.vertex_types if name in entry.fields]
        if not found:
            known = dict.fromkeys(name for entry in self.vertex_types for name in entry.fields)
            raise InputError(f"Unknown feature {name!r}. {self._path} has: {', '.join(map(repr, known)) or 'none'}.")
        return found

    def vertex_field_width(self, name: str) -> int:
        """The widest that any vertex type stores it."""
        return max(field.width for field in self.vertex_fields(name))

    def _full_name(self, entry: int | str) -> int | str:
        if any(relation.name == entry for relation in self.relations):
            return entry
        matches = [relation.name for relation in self.relations if relation.short_name == entry]
        if len(matches) > 1:
            raise InputError(f"Several relations of {self._path} are called {entry!r}. Name one: {', '.join(matches)}.")
        return matches[0] if matches else entry

    def _number(self, kind: str, entry: int | str, names: list[str]) -> int:
        number = names.index(entry) if isinstance(entry, str) and entry in names else entry
        if not isinstance(number, numbers.Integral) or not 0 <= int(number) < len(names):
            known = ", ".join(f"{number} ({name})" for number, name in enumerate(names))
            raise InputError(f"Unknown {kind} type {entry!r}. {self._path} has: {known}.")
        return int(number)


def short_name(relation: str) -> str:
    """`buys` for `user:buys:item`."""
    parts = relation.split(":")
    return parts[1] if len(parts) == 3 else relation


def _describe(entry: EdgeType, manifest: Manifest) -> Relation:
    lightest, heaviest = entry.weight_range
    return Relation(
        name=entry.name,
        count=entry.count,
        sources=tuple(entry.source_types),
        targets=tuple(entry.target_types),
        reverse=entry.reverse,
        weight_range=(lightest, heaviest),
        fields=_fields_of(entry, manifest),
        columns=entry.columns,
        has_own_times=EDGE_TIME in entry.fields,
    )


def _fields_of(owner: VertexType | EdgeType, manifest: Manifest) -> dict[str, Field]:
    fields = {}
    for name, feature in owner.stored.items():
        if name == EDGE_TIME:
            continue
        column = manifest.files[feature.values]
        kind = "label" if name == LABEL else "feature" if name in owner.features else "raw"
        fields[name] = Field(name, kind, column.width, column.dtype)
    return fields


def _listed(types: TypeNames) -> list[int | str]:
    return np.asarray(types, object).reshape(-1).tolist()
