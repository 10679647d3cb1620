"""`--arrays`: NumPy and SciPy arrays, from a directory of files or from a mapping."""

import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from absl import logging

from tfcurva.errors import InputError
from tfcurva.prepare.array_graph import ArrayGraph, EdgeArrays, Rows, VertexArrays, Whole
from tfcurva.prepare.database import chunk_rows
from tfcurva.prepare.spool import row_chunks, spool
from tfcurva.store.manifest import DEFAULT_FEATURE

SPLIT_NAMES = ("train", "valid", "test")
_MAY_BE_SPARSE = ("adjacency", "feat")
_NAMES = (
    *("indptr", "indices", "edge_index", "adjacency", "weight", "edge_feat"),
    *("feat", "label", "vertex_weight", *SPLIT_NAMES),
)
_NAMED_FEATURE = "feat_"


def read_arrays(source: str | os.PathLike | Mapping[str, Any], scratch: Path) -> ArrayGraph:
    arrays = _from_mapping(source) if isinstance(source, Mapping) else _from_directory(Path(source))
    for name, whole in arrays.items():
        if scipy.sparse.issparse(whole.array) and not name.startswith(_MAY_BE_SPARSE):
            raise InputError(f"{whole.origin} is a sparse matrix, which only `adjacency` and features may be.")
        if whole.array.dtype.kind not in "biuf" or whole.array.ndim == 0:
            raise InputError(
                f"{whole.origin} must be an array of numbers, but is {whole.array.dtype}{whole.array.shape}."
            )
    edges, count = _read_edges(arrays, scratch)
    per_vertex = [whole for name, whole in arrays.items() if name.startswith(("feat", "label", "vertex_weight"))]
    if count is None:
        count = per_vertex[0].array.shape[0] if per_vertex else int(arrays["edge_index"].array.max(initial=-1)) + 1
    for whole in per_vertex:
        if whole.array.shape[0] != count:
            raise InputError(f"{whole.origin} has {whole.array.shape[0]} rows, but there are {count} vertices.")

    vertices = VertexArrays(
        "vertex", count, label=_rows(arrays.get("label")), weights=_rows(arrays.get("vertex_weight"))
    )
    for name, whole in arrays.items():
        if name == "feat":
            vertices.features[DEFAULT_FEATURE] = Rows(whole.origin, map(_as_floats, row_chunks(whole.array)))
        elif name.startswith(_NAMED_FEATURE):
            vertices.features[name.removeprefix(_NAMED_FEATURE)] = Rows(whole.origin, row_chunks(whole.array))
        elif name in SPLIT_NAMES:
            vertices.splits[name] = _split_ids(whole, count)
    return ArrayGraph([vertices], [edges])


def _is_known(name: str) -> bool:
    return name in _NAMES or (name.startswith(_NAMED_FEATURE) and name != f"{_NAMED_FEATURE}label")


def _from_mapping(source: Mapping[str, Any]) -> dict[str, Whole]:
    if unknown := [name for name in source if not _is_known(name)]:
        raise InputError(f"Unknown array {unknown[0]!r}. The names are {', '.join(_NAMES)} and feat_NAME.")
    return {
        name: Whole(f"`{name}`", array.tocsr() if scipy.sparse.issparse(array) else np.asarray(array))
        for name, array in sorted(source.items())
    }


def _from_directory(directory: Path) -> dict[str, Whole]:
    if not directory.is_dir():
        raise InputError(f"--arrays must name a directory of .npy files, but {directory} is not one.")
    arrays = {}
    for path in sorted(directory.glob("*.np[yz]")):
        if not _is_known(path.stem):
            logging.warning("%s is not imported. The names are %s and feat_NAME.", path, ", ".join(_NAMES))
            continue
        try:
            array = np.load(path, mmap_mode="r") if path.suffix == ".npy" else scipy.sparse.load_npz(path).tocsr()
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(
                f"Cannot read {path}: {error}. Save it with numpy.save or scipy.sparse.save_npz."
            ) from None
        arrays[path.stem] = Whole(str(path), array)
    return arrays


def _read_edges(arrays: dict[str, Whole], scratch: Path) -> tuple[EdgeArrays, int | None]:
    """Returns the edges, and the number of vertices if their form tells it."""
    forms = [name for name in ("indptr", "edge_index", "adjacency") if name in arrays]
    if len(forms) != 1 or ("indptr" in arrays) != ("indices" in arrays):
        raise InputError(
            "The arrays must hold the edges in exactly one form: `indptr` with `indices`, `edge_index`, or a sparse "
            f"`adjacency`. Found: {', '.join(arrays) or 'nothing'}."
        )
    form, weights, count = arrays[forms[0]], arrays.get("weight"), None
    if "edge_index" in arrays:
        if form.array.ndim != 2 or len(form.array) != 2:
            raise InputError(f"{form.origin} must have shape (2, edges), but has shape {form.array.shape}.")
        sources, targets = (Whole(f"{form.origin}[{end}]", form.array[end]) for end in (0, 1))
    else:
        if "adjacency" in arrays:
            matrix = form.array
            if not scipy.sparse.issparse(matrix) or matrix.shape[0] != matrix.shape[1]:
                raise InputError(f"{form.origin} must be a square sparse matrix, but has shape {matrix.shape}.")
            indptr, targets = matrix.indptr, Whole(form.origin, matrix.indices)
            weights = weights or (Whole(form.origin, matrix.data) if np.any(matrix.data != 1) else None)
        else:
            indptr, targets = form.array, arrays["indices"]
        _check_indptr(Whole(form.origin, indptr), targets)
        sources, count = Whole(form.origin, spool(_expand(indptr), scratch)), len(indptr) - 1
    features = {DEFAULT_FEATURE: arrays["edge_feat"]} if "edge_feat" in arrays else {}
    return EdgeArrays("edge", sources, targets, weights=weights, features=features), count


def _check_indptr(indptr: Whole, indices: Whole) -> None:
    offsets = indptr.array
    if offsets.ndim != 1 or indices.array.ndim != 1 or offsets.dtype.kind not in "iu" or len(offsets) == 0:
        raise InputError(f"{indptr.origin} and {indices.origin} must be one-dimensional arrays of integers.")
    if offsets[0] != 0 or offsets[-1] != len(indices.array):
        raise InputError(
            f"{indptr.origin} must run from 0 to {len(indices.array)}, the length of {indices.origin}, "
            f"but runs from {offsets[0]} to {offsets[-1]}."
        )
    step = chunk_rows(8)
    for start in range(0, len(offsets), step):
        part = offsets[start : start + step + 1]
        if len(falls := np.flatnonzero(part[1:] < part[:-1])):
            raise InputError(f"{indptr.origin} must never fall, but does at row {start + falls[0] + 1}.")


def _expand(indptr: np.ndarray) -> Iterator[np.ndarray]:
    """The source of each edge."""
    step = chunk_rows(8)
    for start in range(0, int(indptr[-1]), step):
        edges = np.arange(start, min(start + step, int(indptr[-1])), dtype=indptr.dtype)
        yield np.searchsorted(indptr, edges, "right") - 1


def _rows(whole: Whole | None) -> Rows | None:
    return Rows(whole.origin, row_chunks(whole.array)) if whole else None


def _as_floats(chunk: np.ndarray) -> np.ndarray:
    return chunk if chunk.dtype.kind == "f" else chunk.astype(np.float32)


def _split_ids(split: Whole, count: int) -> Whole:
    # As ids, more than two zeros and ones would repeat a vertex, so they are a mask whatever their type.
    values = split.array
    is_mask = values.dtype == bool or (len(values) == count > 2 and np.isin(values, (0, 1)).all())
    if is_mask and values.shape != (count,):
        raise InputError(f"{split.origin} is a mask of shape {values.shape}, but there are {count} vertices.")
    return Whole(split.origin, np.flatnonzero(values)) if is_mask else split
