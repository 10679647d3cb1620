"""Decides from the labels' values what kind of target they are, and stores them."""

from collections.abc import Iterable, Sequence

import numpy as np

from tfcurva.errors import InputError
from tfcurva.prepare.spool import row_chunks, spool
from tfcurva.prepare.tables.number_roles import warning_of_rounding
from tfcurva.store.manifest import LABEL, Label, VertexType
from tfcurva.store.writer import StoreWriter

MAX_CLASSES = 1 << 16
UNLABELLED = -1


class LabelEncoder:
    """Finds the kind of target from rows of numbers, which are NaN where there is no label. `classes` names indices.

    Attributes:
        label: None if no row has one.
    """

    def __init__(self, chunks: Iterable[np.ndarray], width: int, classes: list[str] | None, task: str | None) -> None:
        values, are_flags = _whole_values(chunks), width > 1 or task == "multilabel"
        self.label: Label | None = None
        self._class_values: np.ndarray | None = None  # Unless each value is its own class.
        if values is not None and len(values) == 0:
            return
        if task == "regression" or values is None or (are_flags and not np.isin(values, (0, 1)).all()):
            self.label = Label("regression", width)
        elif are_flags:
            self.label = Label("multilabel", width, classes)
        # Beside class 0, -1 is the usual mark of an unlabelled vertex. Without it, as in -1 and +1, it is a class.
        elif (values[0] >= 0 or values[:2].tolist() == [UNLABELLED, 0]) and values[-1] < MAX_CLASSES:
            self.label = Label("multiclass", int(values[-1]) + 1, classes)
        else:
            self.label = Label("multiclass", len(values), [str(int(value)) for value in values])
            self._class_values = values
        if task not in (None, self.label.task):
            wanted = "one of at most 65,536 whole numbers or names" if task == "multiclass" else "zeros and ones"
            raise InputError(f"--task={task} needs {wanted} in each row, but these are {self.label.task} targets.")

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The rows with each class as its index."""
        if self._class_values is None:
            return rows
        return np.where(np.isnan(rows), np.nan, np.searchsorted(self._class_values, rows))


def as_stored(label: Label, rows: np.ndarray, *, of_edges: bool = False) -> np.ndarray:
    """A vertex's class is an integer, and -1 if it has none. Any other label is a float, and NaN then."""
    if label.task == "multiclass" and not of_edges:
        return np.nan_to_num(rows, nan=UNLABELLED).astype(np.int32)
    with np.errstate(over="ignore"):
        stored = np.where((rows == UNLABELLED) & (label.task == "multiclass"), np.nan, rows).astype(np.float32)
    if np.isinf(stored).any():
        raise InputError("A label is infinite, or too large for float32. Mend it, or leave it empty.")
    return stored


def write_labels(
    writer: StoreWriter,
    labels: Sequence[tuple[VertexType, Iterable[np.ndarray]]],
    classes: list[str] | None = None,
    task: str | None = None,
) -> None:
    """Takes each labelled type's rows, as `LabelEncoder` does."""
    arrays = [
        (vertex_type, spool((chunk.astype(np.float64).reshape(len(chunk), -1) for chunk in chunks), writer.scratch))
        for vertex_type, chunks in labels
    ]
    widths = {array.shape[1] for _, array in arrays if len(array)}
    if len(widths) > 1:
        raise InputError(f"Every vertex type's labels must have the same width, but they have {sorted(widths)}.")
    all_chunks = (chunk for _, array in arrays for chunk in row_chunks(array))
    encode = LabelEncoder(all_chunks, max(widths, default=1), classes, task)
    if (label := encode.label) is None:
        return
    writer.manifest.label = label
    for vertex_type, array in arrays:
        chunks = row_chunks(array)
        if label.task == "regression":
            chunks = warning_of_rounding(f"The labels of {vertex_type.name}", chunks)
        writer.add_vertex_feature(vertex_type, LABEL, (as_stored(label, encode(chunk)) for chunk in chunks))


def _whole_values(chunks: Iterable[np.ndarray]) -> np.ndarray | None:
    """The distinct values, or None if one is fractional or there are too many for classes."""
    values = np.empty(0)
    for chunk in chunks:
        values = np.union1d(values, chunk[~np.isnan(chunk)])
        if len(values) > MAX_CLASSES or np.any(values != np.rint(values)) or np.isinf(values).any():
            return None
    return values
