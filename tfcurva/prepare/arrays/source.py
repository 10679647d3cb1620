"""`--arrays`: NumPy and SciPy arrays, from a directory of files or from a mapping."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.arrays.files import RAW_FILES, check_numbers, load_array, raw_arrays
from tfcurva.prepare.arrays.graph import ArrayGraph, EdgeArrays, Rows, VertexArrays, Whole, as_floats
from tfcurva.prepare.database import chunk_rows
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.spool import row_chunks, spool
from tfcurva.store.columns import stretches
from tfcurva.store.manifest import DEFAULT_FEATURE, SPLIT_NAMES

_COUNT = "num_vertices"
_MAY_BE_SPARSE = ("adjacency", "feat")
_NAMES = (
    *("indptr", "indices", "edge_index", "adjacency", "weight", "edge_feat"),
    *("feat", "label", "vertex_weight", *SPLIT_NAMES, _COUNT),
)
_NAMED_FEATURE = "feat_"


def read_arrays(source: str | os.PathLike | Mapping[str, Any], scratch: Path, options: ImportOptions) -> ArrayGraph:
    arrays = _from_mapping(source) if isinstance(source, Mapping) else _from_directory(Path(source), options)
    stated_count = _read_count(arrays.pop(_COUNT)) if _COUNT in arrays else None
    for name, whole in arrays.items():
        if scipy.sparse.issparse(whole.array) and not name.startswith(_MAY_BE_SPARSE):
            raise InputError(f"{whole.origin} is a sparse matrix, which only `adjacency` and features may be.")
        check_numbers(whole.origin, whole.array)
    edges, count = _read_edges(arrays, scratch)
    per_vertex = [whole for name, whole in arrays.items() if name.startswith(("feat", "label", "vertex_weight"))]
    if stated_count is not None:
        if count not in (None, stated_count):
            raise InputError(f"`{_COUNT}` is {stated_count}, but the edges have rows for {count} vertices.")
        count = stated_count
    if count is None:
        count = per_vertex[0].array.shape[0] if per_vertex else int(arrays["edge_index"].array.max(initial=-1)) + 1
    for whole in per_vertex:
        if whole.array.shape[0] != count:
            raise InputError(f"{whole.origin} has {whole.array.shape[0]} rows, but there are {count} vertices.")

    vertices = VertexArrays("vertex", count)
    for name, whole in arrays.items():
        rows = Rows(whole.origin, row_chunks(whole.array))
        if name == "feat":
            vertices.features[DEFAULT_FEATURE] = as_floats(rows)
        elif name.startswith(_NAMED_FEATURE):
            vertices.features[name.removeprefix(_NAMED_FEATURE)] = rows
        elif name == "label":
            vertices.label = rows
        elif name == "vertex_weight":
            vertices.weights = rows
        elif name in SPLIT_NAMES:
            vertices.splits[name] = _split_ids(whole, count)
    return ArrayGraph([vertices], [edges])


def _read_count(whole: Whole) -> int:
    if whole.array.size != 1 or whole.array.dtype.kind not in "iu" or whole.array.item() < 0:
        raise InputError(f"{whole.origin} must be one whole number from 0 up.")
    return whole.array.item()


def _is_known(name: str) -> bool:
    return name in _NAMES or (name.startswith(_NAMED_FEATURE) and name != f"{_NAMED_FEATURE}label")


def _from_mapping(source: Mapping[str, Any]) -> dict[str, Whole]:
    if unknown := [name for name in source if not _is_known(name)]:
        raise InputError(f"Unknown array {unknown[0]!r}. The names are {', '.join(_NAMES)} and feat_NAME.")
    return {
        name: Whole(f"`{name}`", array.tocsr() if scipy.sparse.issparse(array) else np.asarray(array))
        for name, array in sorted(source.items())
    }


def _from_directory(directory: Path, options: ImportOptions) -> dict[str, Whole]:
    if not directory.is_dir():
        raise InputError(f"--arrays must name a directory of .npy or raw CSR files, but {directory} is not one.")
    is_raw = (directory / RAW_FILES[0]).exists() or options.index_dtype or options.feature_dim
    arrays = raw_arrays(directory, options) if is_raw else {}
    for path in sorted([*directory.glob("*.np[yz]"), *directory.glob("*.bin")]):
        if path.suffix != ".bin" and _is_known(path.stem):
            if path.stem in arrays:
                raise InputError(f"{path} and {arrays[path.stem].origin} hold the same thing. Move one away.")
            arrays[path.stem] = Whole(str(path), load_array(path))
        elif not (is_raw and path.name in RAW_FILES):
            notice(f"{path} is not imported. The names are {', '.join(RAW_FILES + _NAMES)} and feat_NAME.")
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
    for start, stop in stretches(0, int(indptr[-1]), chunk_rows(8)):
        first, last = np.searchsorted(indptr, np.array([start, stop - 1], indptr.dtype), "right") - 1
        bounds = np.clip(indptr[first : last + 2].astype(np.int64), start, stop)
        yield np.repeat(np.arange(first, last + 1, dtype=np.min_scalar_type(len(indptr))), np.diff(bounds))


def is_mask(values: np.ndarray, count: int) -> bool:
    # As ids, more than two zeros and ones would repeat a vertex, so they are a mask whatever their type.
    flags = ("0", "1") if values.dtype == object else (0, 1)
    return values.dtype == bool or (len(values) == count > 2 and bool(np.isin(values, flags).all()))


def _split_ids(split: Whole, count: int) -> Whole:
    if not is_mask(split.array, count):
        return split
    if split.array.shape != (count,):
        raise InputError(f"{split.origin} is a mask of shape {split.array.shape}, but there are {count} vertices.")
    return Whole(split.origin, np.flatnonzero(split.array))
