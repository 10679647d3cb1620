"""The class balance and the degrees of a store, counted in one pass over its labels and offsets."""

from pathlib import Path
from typing import Any

import numpy as np

from tfcurva.store.columns import read_rows
from tfcurva.store.manifest import LABEL, Label, Manifest

_CHUNK_VALUES = 1 << 19


def graph_statistics(store: Path, manifest: Manifest) -> dict[str, Any]:
    """A vertex's degree is the number of edges that leave it, in all relations: those that it can draw."""
    label = manifest.label
    labels = _LabelCounts(label) if label else None
    step = max(_CHUNK_VALUES // (label.width if label and label.task != "multiclass" else 1), 1)
    degrees = {}
    first = 0
    for vertex_type in manifest.vertex_types:
        least, most, total, isolated = manifest.num_edges, 0, 0, 0
        for start in range(0, vertex_type.count, step):
            stop = min(start + step, vertex_type.count)
            chunk = _degrees(store, manifest, first + start, first + stop)
            least, most = min(least, int(chunk.min())), max(most, int(chunk.max()))
            total += int(chunk.sum())
            isolated += int(np.count_nonzero(chunk == 0))
            if labels and LABEL in vertex_type.features:
                file = vertex_type.features[LABEL].values
                labels.add(read_rows(store / file, manifest.files[file], start, stop), chunk)
        if vertex_type.count:
            mean = total / vertex_type.count
            degrees[vertex_type.name] = {"min": least, "mean": mean, "max": most, "no_neighbor": isolated}
        first += vertex_type.count
    return {
        "class_balance": labels.balance() if labels else None,
        "degrees": degrees,
        "labelled": labels.labelled if labels else 0,
        "labelled_without_neighbor": labels.isolated if labels else 0,
    }


def is_labelled(label: Label, rows: np.ndarray) -> np.ndarray:
    return np.asarray((rows >= 0 if label.task == "multiclass" else ~np.isnan(rows)).any(axis=1))


class _LabelCounts:
    def __init__(self, label: Label) -> None:
        self.labelled = self.isolated = 0
        self._label = label
        self._per_class = np.zeros(label.width, np.int64)

    def add(self, rows: np.ndarray, degrees: np.ndarray) -> None:
        has_label = is_labelled(self._label, rows)
        self.labelled += int(np.count_nonzero(has_label))
        self.isolated += int(np.count_nonzero(has_label & (degrees == 0)))
        if self._label.task == "multiclass":
            classes = rows[has_label, 0]
            self._per_class += np.bincount(classes[classes < self._label.width], minlength=self._label.width)
        else:
            self._per_class += np.count_nonzero(rows == 1, axis=0)

    def balance(self) -> dict[str, int] | None:
        if self._label.task == "regression":
            return None
        names = self._label.classes or map(str, range(self._label.width))
        return {name: count for name, count in zip(names, self._per_class.tolist(), strict=True) if count}


def _degrees(store: Path, manifest: Manifest, start: int, stop: int) -> np.ndarray:
    """Of the vertices at these positions."""
    degrees = np.zeros(stop - start, np.int64)
    for relation in manifest.edge_types:
        first = relation.first_source
        low, high = max(start, first), min(stop, first + relation.num_sources)
        if low < high:
            column = manifest.files[relation.offsets]
            offsets = read_rows(store / relation.offsets, column, low - first, high - first + 1)
            bounds = offsets[:, 0].astype(np.int64)
            degrees[low - start : high - start] += bounds[1:] - bounds[:-1]
    return degrees
