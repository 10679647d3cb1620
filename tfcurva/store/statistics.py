"""The class balance and the degrees of a store, counted in one pass over its labels and offsets."""

from pathlib import Path
from typing import Any

import numpy as np

from tfcurva.store.columns import read_rows, stretches
from tfcurva.store.edge_reader import degrees_between
from tfcurva.store.manifest import LABEL, Label, Manifest

_CHUNK_VALUES = 1 << 19


def graph_statistics(store: Path, manifest: Manifest) -> dict[str, Any]:
    """A vertex's degree is the number of edges that leave it, in all relations: those that it can draw."""
    label = manifest.label
    labelled, labelled_isolated, per_class = 0, 0, np.zeros(label.width if label else 0, np.int64)
    step = max(_CHUNK_VALUES // (label.width if label and label.task != "multiclass" else 1), 1)
    degrees = {}
    for vertex_type, positions in zip(manifest.vertex_types, manifest.positions, strict=True):
        least, most, total, isolated = manifest.num_edges, 0, 0, 0
        for start, stop in stretches(0, vertex_type.count, step):
            chunk = degrees_between(store, manifest, positions.start + start, positions.start + stop)
            least, most = min(least, int(chunk.min())), max(most, int(chunk.max()))
            total += int(chunk.sum())
            isolated += int(np.count_nonzero(chunk == 0))
            if label and LABEL in vertex_type.features:
                file = vertex_type.features[LABEL].values
                rows = read_rows(store / file, manifest.files[file], start, stop)
                has_label = is_labelled(label, rows)
                labelled += int(np.count_nonzero(has_label))
                labelled_isolated += int(np.count_nonzero(has_label & (chunk == 0)))
                per_class += _class_counts(label, rows)
        if vertex_type.count:
            mean = total / vertex_type.count
            degrees[vertex_type.name] = {"min": least, "mean": mean, "max": most, "no_neighbor": isolated}
    return {
        "class_balance": _balance(label, per_class) if label and label.task != "regression" else None,
        "degrees": degrees,
        "labelled": labelled,
        "labelled_without_neighbor": labelled_isolated,
    }


def is_labelled(label: Label, rows: np.ndarray) -> np.ndarray:
    return np.asarray((rows >= 0 if label.task == "multiclass" else ~np.isnan(rows)).any(axis=1))


def _class_counts(label: Label, rows: np.ndarray) -> np.ndarray:
    if label.task == "multiclass":
        return np.bincount(rows[(rows >= 0) & (rows < label.width)], minlength=label.width)
    return np.count_nonzero(rows == 1, axis=0)


def _balance(label: Label, per_class: np.ndarray) -> dict[str, int]:
    names = label.classes or map(str, range(label.width))
    return {name: count for name, count in zip(names, per_class.tolist(), strict=True) if count}
