"""The options with which tables of changes are read: those of the store's import, as far as it tells them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from tfcurva.prepare.options import ImportOptions
from tfcurva.store.manifest import RAW_FIELDS, EdgeType, Manifest, RawColumn, VertexType

_FLAGS_OF_VERTICES = {
    "label": "label_column",
    "type": "vertex_type_column",
    "weight": "vertex_weight_column",
    "time": "vertex_time_column",
}
_FLAGS_OF_EDGES = {
    "label": "edge_label_column",
    "type": "edge_type_column",
    "weight": "weight_column",
    "time": "time_column",
}


def options_for(
    manifest: Manifest, owners: Sequence[VertexType] | Sequence[EdgeType], given: Mapping[str, Any]
) -> ImportOptions:
    """For a table of any of these types or relations. What the user has `given` comes first."""
    first_stage, of_vertices = manifest.history[0], isinstance(owners[0], VertexType)
    options: dict[str, Any] = dict(first_stage.get("reading", {}))
    for owner in owners:
        keys = first_stage.get("id_columns" if of_vertices else "end_columns", {}).get(owner.name, ())
        options |= zip(("id_column",) if of_vertices else ("src_column", "dst_column"), keys, strict=False)
        for role, flag in (_FLAGS_OF_VERTICES if of_vertices else _FLAGS_OF_EDGES).items():
            if names := [column.name for column in owner.columns if column.role == role]:
                options[flag] = ",".join(names)
    columns = [column for owner in owners for column in owner.columns]
    integers = [
        name for owner in owners for name, one in owner.features.items() if _holds_category(manifest, name, one.values)
    ]
    roles = {column.name: known for column in columns if (known := _role_to_give(column))}
    options |= {"category_columns": integers, **given, "roles": roles}
    return dataclasses.replace(ImportOptions(), **options)


def _holds_category(manifest: Manifest, name: str, file: str) -> bool:
    return name != "label" and not manifest.files[file].holds_floats and manifest.files[file].width == 1


def _role_to_give(column: RawColumn) -> str | None:
    """A few rows are too little to find it again by."""
    if column.role in ("number", "code", "side") or (column.role == "key" and column.field):
        return "number"
    if column.role in ("category", "list", "date", "text"):
        return column.role if column.field in RAW_FIELDS else None
    return column.role if column.role in ("key", "ignored") else None
