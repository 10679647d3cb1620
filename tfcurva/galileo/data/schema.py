"""Galileo's schema.json: each type's attributes, in the order of their fields."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.store.manifest import MAX_TYPES

# The SQL type that a value must fit, and the one in which it is stored.
_TYPES = {
    "INT8": ("TINYINT", "TINYINT"),
    "INT16": ("SMALLINT", "SMALLINT"),
    "INT32": ("INTEGER", "INTEGER"),
    "INT64": ("BIGINT", "BIGINT"),
    "UINT8": ("UTINYINT", "UTINYINT"),
    "UINT16": ("USMALLINT", "INTEGER"),
    "UINT32": ("UINTEGER", "UINTEGER"),
    "UINT64": ("UBIGINT", "UBIGINT"),
    "FLOAT": ("FLOAT", "FLOAT"),
    "DOUBLE": ("DOUBLE", "DOUBLE"),
    "BOOL": ("BOOLEAN", "UTINYINT"),
}
_TEXT_TYPES = ("DT_STRING", "DT_BINARY")


@dataclass(frozen=True)
class Attribute:
    name: str
    dtype: str

    @property
    def is_text(self) -> bool:
        return self.dtype in _TEXT_TYPES

    @property
    def is_array(self) -> bool:
        return self.dtype.startswith("DT_ARRAY_")

    @property
    def sql_types(self) -> tuple[str, str]:
        return _TYPES[self.dtype.removeprefix("DT_").removeprefix("ARRAY_")]


def read_schema(path: Path) -> tuple[list[list[Attribute]], list[list[Attribute]]]:
    """Returns the attributes of the vertex types and those of the edge types, each by type number."""
    try:
        body = json.loads(path.read_bytes())
        vertices, edges = _read_types(body["vertexes"], "vtype"), _read_types(body["edges"], "etype")
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a Galileo schema: {error}.") from None
    except KeyError as error:
        raise InputError(f"{path} is not a Galileo schema: it lacks the key {error}.") from None
    return vertices, edges


def _read_types(entries: list[dict[str, Any]], number_key: str) -> list[list[Attribute]]:
    entries = sorted(entries, key=lambda entry: entry[number_key])
    if [entry[number_key] for entry in entries] != list(range(len(entries))) or len(entries) > MAX_TYPES:
        raise ValueError(f"each `{number_key}` must come once, counting up from 0, and there may be {MAX_TYPES}")
    types = [[Attribute(field["name"], field["dtype"]) for field in entry.get("attrs") or ()] for entry in entries]
    known = {*_TEXT_TYPES, *(f"DT_{array}{name}" for name in _TYPES for array in ("", "ARRAY_"))}
    for attribute in (attribute for attributes in types for attribute in attributes):
        if attribute.dtype not in known:
            raise ValueError(f"attribute {attribute.name!r} has the unknown dtype {attribute.dtype!r}")
    return types
