"""The options with which tables of changes are read: those of the store's import, as far as it tells them."""

from collections.abc import Mapping, Sequence
from typing import Any

from tfcurva.prepare.options import ImportOptions
from tfcurva.store.manifest import LABEL, RAW_FIELDS, EdgeType, Manifest, RawColumn, VertexType

_ROLES_WITH_FLAGS = ("label", "type", "weight", "time")
_FLAGS_OF_VERTICES = ("label_column", "vertex_type_column", "vertex_weight_column", "vertex_time_column")
_FLAGS_OF_EDGES = ("edge_label_column", "edge_type_column", "weight_column", "time_column")


def options_for(
    manifest: Manifest, owners: Sequence[VertexType] | Sequence[EdgeType], given: Mapping[str, Any]
) -> ImportOptions:
    """For a table of any of these types or relations. What the user has `given` comes first."""
    of_vertices = isinstance(owners[0], VertexType)
    options: dict[str, Any] = {"plain_spaces": False, **manifest.codec}
    for owner in owners:
        keys = manifest.history[0].get("id_columns" if of_vertices else "end_columns", {}).get(owner.name, ())
        options |= zip(("id_column",) if of_vertices else ("src_column", "dst_column"), keys, strict=False)
        for role, flag in zip(_ROLES_WITH_FLAGS, _FLAGS_OF_VERTICES if of_vertices else _FLAGS_OF_EDGES, strict=True):
            if names := [column.name for column in owner.columns if column.role == role]:
                options[flag] = ",".join(names)
    findings = {name: found for owner in owners for name, found in owner.codecs.items()}
    options["index_lists"] = [name for name, found in findings.items() if found.get("are_indices")]
    stored = {name: manifest.files[one.values] for owner in owners for name, one in owner.features.items()}
    options["category_columns"] = [
        name for name, file in stored.items() if name != LABEL and not file.holds_floats and file.width == 1
    ]
    roles = {column.name: known for owner in owners for column in owner.columns if (known := _role_to_give(column))}
    return ImportOptions(**{**options, **given}, roles=roles, findings=findings)


def _role_to_give(column: RawColumn) -> str | None:
    """The role that import found for a column. A few changed rows are too few to find it again."""
    if column.role in ("number", "code", "side") or (column.role == "key" and column.field):
        return "number"
    if column.role in ("category", "list", "date", "text"):
        return column.role if column.field in RAW_FIELDS else None
    return column.role if column.role in ("key", "ignored") else None
