"""What a store holds, and whether it is intact."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

from tfcurva.errors import StoreError
from tfcurva.store.columns import checksum
from tfcurva.store.manifest import EDGE_TIME, LABEL, MANIFEST_NAME, Manifest, RawColumn, mean_field, read_manifest
from tfcurva.store.statistics import graph_statistics
from tfcurva.store.times import as_written

# The keys of a stage that `info` leaves out of its `history`.
_APART = ("schema", "id_columns", "end_columns", "notices")


def info(path: str | os.PathLike) -> dict[str, Any]:
    """Describes a store from its manifest, labels and degrees, in types that JSON takes."""
    manifest = read_manifest(Path(path))
    features = manifest.feature_widths(manifest.vertex_types)
    features.pop(LABEL, None)
    tables = _columns_by_table(manifest)
    schemas = [stage["schema"] for stage in manifest.history if "schema" in stage]
    return {
        "num_vertices": manifest.num_vertices,
        "num_edges": manifest.num_edges,
        "vertex_types": {entry.name: entry.count for entry in manifest.vertex_types},
        "edge_types": {entry.name: entry.count for entry in manifest.edge_types},
        "features": features,
        "edge_features": manifest.feature_widths(manifest.edge_types),
        "weighted": any(entry.weights for entry in manifest.edge_types),
        "label": dataclasses.asdict(manifest.label) if manifest.label else None,
        "splits": manifest.split_sizes(),
        "bytes": sum(column.size for column in manifest.files.values()),
        "history": [{key: value for key, value in stage.items() if key not in _APART} for stage in manifest.history],
        "notices": manifest.notices,
        "columns": {table: {column.name: column.role for column in columns} for table, columns in tables.items()},
        "column_details": {table: [dict(vars(column)) for column in columns] for table, columns in tables.items()},
        **graph_statistics(Path(path), manifest),
        **encodings_of(manifest),
        **({"schema": schemas[0]} if schemas else {}),
        **({"times": _times_of(manifest)} if manifest.time_range else {}),
        **({"edge_label": dataclasses.asdict(manifest.edge_label)} if manifest.edge_label else {}),
    }


def encodings_of(manifest: Manifest) -> dict[str, Any]:
    """What `rounding` to 8 bits has cost each feature, and those that have a `neighbor_mean`, if there are any."""
    rounding, averaged = {}, []
    for entry in manifest.vertex_types:
        for name, feature in entry.stored.items():
            title = name if len(manifest.vertex_types) == 1 else f"{name} of {entry.name}"
            if mean_field(name) in entry.fields:
                averaged.append(title)
            if how := manifest.files[feature.values].rounding:
                names = {one.start: one.name for one in entry.columns if one.field == name and one.width == 1}
                rounding[title] = {
                    "narrow_columns": len(how.steps) - len(how.wide),
                    "wide_columns": [names.get(place, str(place)) for place in how.wide],
                    **{key: getattr(how, key) for key in ("mean_error", "largest_error", "clipped")},
                }
    return {key: value for key, value in {"rounding": rounding, "neighbor_mean": averaged}.items() if value}


def _times_of(manifest: Manifest) -> dict[str, str]:
    ranges = {entry.name: (entry.time_range, entry.period) for entry in manifest.vertex_types}
    for entry in manifest.edge_types:
        if entry.timeline and EDGE_TIME in entry.fields:
            name = f"{entry.name} edges" if entry.name in ranges else entry.name
            ranges[name] = entry.timeline.time_range, entry.period
    texts = {name: [as_written(time, period) for time in bounds or ()] for name, (bounds, period) in ranges.items()}
    return {name: " to ".join(bounds) for name, bounds in texts.items() if bounds}


def _columns_by_table(manifest: Manifest) -> dict[str, list[RawColumn]]:
    """A table goes by the name of its vertex or edge type."""
    tables: dict[str, list[RawColumn]] = {}
    for entry in manifest.owners:
        if entry.columns:
            tables[f"{entry.name} edges" if entry.name in tables else entry.name] = entry.columns
    return tables


def verify(path: str | os.PathLike) -> None:
    """Reads the whole store, and raises a `StoreError` that names each file that differs from its checksum."""
    store = Path(path)
    files = read_manifest(store).files
    damaged = [name for name, column in files.items() if checksum(store / name) != column.xxh3]
    text = (store / MANIFEST_NAME).read_bytes()  # Its checksum covers its values, and not how they are spelled.
    if json.dumps(json.loads(text), separators=(",", ":")).encode() != text:
        damaged.append(MANIFEST_NAME)
    if damaged:
        raise StoreError(f"{store} is damaged: {', '.join(damaged)} changed. Copy or import the store again.")
