"""Decides from the labels' values what kind of target they are, and stores them."""

from collections.abc import Iterable

import numpy as np

from tfcurva.errors import InputError
from tfcurva.prepare.spool import row_chunks, spool
from tfcurva.prepare.tables.number_roles import warning_of_rounding
from tfcurva.store.manifest import LABEL, Label, VertexType
from tfcurva.store.writer import StoreWriter

MAX_CLASSES = 1 << 16
UNLABELLED = -1


def write_labels(
    writer: StoreWriter,
    labels: list[tuple[VertexType, Iterable[np.ndarray]]],
    classes: list[str] | None = None,
    task: str | None = None,
) -> None:
    """Takes each labelled type's rows of numbers, NaN where unlabelled. `classes` names them if they are indices."""
    arrays = [
        (vertex_type, spool((chunk.astype(np.float64).reshape(len(chunk), -1) for chunk in chunks), writer.scratch))
        for vertex_type, chunks in labels
    ]
    widths = {array.shape[1] for _, array in arrays if len(array)}
    if len(widths) > 1:
        raise InputError(f"Every vertex type's labels must have the same width, but they have {sorted(widths)}.")
    values = whole_values(array for _, array in arrays)
    if values is not None and len(values) == 0:
        return
    width = widths.pop()
    label, indices = interpret(values, width, classes, task)
    if task not in (None, label.task):
        wanted = "one of at most 65,536 whole numbers or names" if task == "multiclass" else "zeros and ones"
        raise InputError(
            f"--task={task} needs {wanted} for each vertex, but the labels look like {label.task} targets."
        )
    writer.manifest.label = label

    def encode(chunk: np.ndarray) -> np.ndarray:
        if values is None or indices is None:
            with np.errstate(over="ignore"):
                if np.isinf(chunk := chunk.astype(np.float32)).any():
                    raise InputError("A label is infinite, or too large for float32. Mend it, or leave it empty.")
            return chunk
        return np.append(indices, UNLABELLED).astype(np.int32)[np.searchsorted(values, chunk)]  # NaN sorts last.

    for vertex_type, array in arrays:
        chunks = row_chunks(array)
        if label.task == "regression":
            chunks = warning_of_rounding(f"The labels of {vertex_type.name}", chunks)
        writer.add_vertex_feature(vertex_type, LABEL, map(encode, chunks))


def whole_values(arrays: Iterable[np.ndarray]) -> np.ndarray | None:
    """The distinct values, or None if one is fractional or there are too many for classes."""
    values = np.empty(0)
    for array in arrays:
        for chunk in row_chunks(array):
            values = np.union1d(values, chunk[~np.isnan(chunk)])
            if len(values) > MAX_CLASSES or np.any(values != np.rint(values)) or np.isinf(values).any():
                return None
    return values


def interpret(
    values: np.ndarray | None, width: int, classes: list[str] | None, task: str | None
) -> tuple[Label, np.ndarray | None]:
    """Returns the kind of label and, for classes, the index to store for each of `values`."""
    are_flags = width > 1 or task == "multilabel"
    if task == "regression" or values is None or (are_flags and not np.isin(values, (0, 1)).all()):
        return Label("regression", width), None
    if are_flags:
        return Label("multilabel", width, classes), None
    # Beside class 0, -1 is the usual mark of an unlabelled vertex. Without it, as in -1 and +1, it is a class.
    if (values[0] >= 0 or values[:2].tolist() == [UNLABELLED, 0]) and values[-1] < MAX_CLASSES:
        return Label("multiclass", int(values[-1]) + 1, classes), values
    return Label("multiclass", len(values), [str(int(value)) for value in values]), np.arange(len(values))
