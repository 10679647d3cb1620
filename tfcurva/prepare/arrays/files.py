"""Opens NumPy, SciPy and raw binary files, mapped where their format allows."""

import contextlib
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from tfcurva.errors import InputError
from tfcurva.prepare.arrays.graph import Whole
from tfcurva.prepare.options import ImportOptions

RAW_FILES = _OFFSETS, _EDGES, _FEATURES = ("offset.bin", "edges.bin", "features.bin")


@contextlib.contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, KeyError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}. Save it with numpy.save or scipy.sparse.save_npz.") from None


def load_array(path: Path) -> Any:
    with _naming_errors(path):
        return np.load(path, mmap_mode="r") if path.suffix.lower() == ".npy" else scipy.sparse.load_npz(path).tocsr()


def check_numbers(origin: object, array: Any) -> None:
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise InputError(f"{origin} must be an array of numbers, but is {array.dtype}{array.shape}.")


def load_archive(path: Path, names: Collection[str] | None = None) -> dict[str, np.ndarray]:
    """All its members, or those of `names` that it has."""
    with _naming_errors(path), np.load(path) as archive:
        return {name: archive[name] for name in archive if names is None or name in names}


def raw_arrays(directory: Path, options: ImportOptions) -> dict[str, Whole]:
    """A CSR graph with no headers. The sizes of its files must agree with the options, and stand in for them."""
    offsets = _map(directory / _OFFSETS, "uint64", "offsets")
    if len(offsets) < 2:
        raise InputError(f"{directory / _OFFSETS} must hold one uint64 for each vertex, and the number of edges.")
    vertices, edges = len(offsets) - 1, int(offsets[-1])
    is_wide = edges > 0 and (directory / _EDGES).stat().st_size == 8 * edges
    indices = _map(directory / _EDGES, options.index_dtype or ("uint64" if is_wide else "uint32"), "neighbours")
    if len(indices) != edges:
        raise InputError(
            f"{directory / _EDGES} holds {len(indices)} {indices.dtype} neighbours, but {_OFFSETS} ends at {edges}. "
            f"Check --index_dtype, and that {_OFFSETS} has one entry more than there are vertices."
        )
    arrays = {"indptr": Whole(str(directory / _OFFSETS), offsets), "indices": Whole(str(directory / _EDGES), indices)}
    if (path := directory / _FEATURES).exists() or options.feature_dim:
        values = _map(path, "float32", "features")
        if not len(values) or len(values) != vertices * (width := options.feature_dim or len(values) // vertices):
            raise InputError(
                f"{path} holds {len(values)} float32 values, which is not one row for each of {vertices} vertices. "
                "Check --feature_dim."
            )
        arrays["feat"] = Whole(str(path), values.reshape(vertices, width))
    return arrays


def _map(path: Path, dtype: str, what: str) -> np.ndarray:
    if (size := path.stat().st_size) % np.dtype(dtype).itemsize:
        raise InputError(f"{path} has {size} bytes, which is no whole number of {dtype} {what}. Is it truncated?")
    return np.memmap(path, dtype, "r") if size else np.empty(0, dtype)
