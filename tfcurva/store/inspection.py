"""What a store holds, and whether it is intact."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

from tfcurva.errors import StoreError
from tfcurva.store.columns import checksum
from tfcurva.store.manifest import LABEL, MANIFEST_NAME, read_manifest


def info(path: str | os.PathLike) -> dict[str, Any]:
    """Describes a store from its manifest, in types that JSON takes."""
    manifest = read_manifest(Path(path))
    features = manifest.feature_widths(manifest.vertex_types)
    features.pop(LABEL, None)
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
        "history": [{key: value for key, value in stage.items() if key != "columns"} for stage in manifest.history],
    }


def verify(path: str | os.PathLike) -> None:
    """Reads the whole store, and raises a `StoreError` that names each file that differs from its checksum."""
    store = Path(path)
    files = read_manifest(store).files
    damaged = [name for name, column in files.items() if checksum(store / name) != column.xxh3]
    text = (store / MANIFEST_NAME).read_bytes()  # Its checksum covers its values, and not how they are spelled.
    if damaged := damaged + [MANIFEST_NAME] * (json.dumps(json.loads(text), separators=(",", ":")).encode() != text):
        raise StoreError(f"{store} is damaged: {', '.join(damaged)} changed. Copy or import the store again.")
