"""Streams OGB's two kinds of file, gzipped CSV and compressed .npz, neither of which can be mapped."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tfcurva.errors import InputError
from tfcurva.prepare.arrays.graph import Rows
from tfcurva.prepare.database import chunk_rows

_BLOCK_BYTES = 8 << 20


def folder_of_splits(splits: Path) -> Path | None:
    folders = sorted(path for path in splits.glob("*") if path.is_dir())
    if len(folders) > 1:
        raise InputError(f"{splits} holds several splits: {', '.join(path.name for path in folders)}. Leave one there.")
    return folders[0] if folders else None


def csv_rows(path: Path, dtype: str) -> Rows:
    return Rows(str(path), _csv_chunks(path, dtype))


def csv_table(path: Path, *, header: bool) -> dict[str, list]:
    """A small file, whole, by column."""
    return pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(autogenerate_column_names=not header)).to_pydict()


def npz_names(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [name.removesuffix(".npy") for name in archive.namelist()]
    except zipfile.BadZipFile as error:
        raise InputError(f"Cannot read {path}: {error}. Download the data set again.") from None


def npz_rows(path: Path, name: str, *, flat: bool = False) -> Rows:
    """With `flat`, the values in row-major order, for an array whose single rows are too long for memory."""
    if name not in npz_names(path):
        raise InputError(f"{path} has no array {name!r}. Download the data set again.")
    return Rows(f"{path}[{name}]", _npz_chunks(path, name, flat))


def _csv_chunks(path: Path, dtype: str) -> Iterator[np.ndarray]:
    # One thread, because only then do Arrow's errors name the row.
    options = pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=_BLOCK_BYTES, use_threads=False)
    try:
        with pa.input_stream(path) as stream:
            if not stream.read(1):
                return
        types = dict.fromkeys(pyarrow.csv.open_csv(path, options).schema.names, dtype)
        conversion = pyarrow.csv.ConvertOptions(column_types=types)
        for batch in pyarrow.csv.open_csv(path, options, convert_options=conversion):
            yield np.stack([column.to_numpy(zero_copy_only=False) for column in batch.columns], axis=1)
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}. Download the data set again.") from None


def _npz_chunks(path: Path, name: str, flat: bool) -> Iterator[np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as member:
            major, _ = np.lib.format.read_magic(member)
            read_header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
            shape, column_major, dtype = read_header(member)
            if column_major:  # Its rows cannot be streamed, so it has to fit in memory.
                array = np.frombuffer(member.read(), dtype).reshape(shape, order="F")
                yield array.reshape(-1) if flat else array
                return
            row_shape = () if flat else shape[1:]
            row_bytes = dtype.itemsize * int(np.prod(row_shape))
            while data := member.read(chunk_rows(row_bytes) * row_bytes):
                yield np.frombuffer(data, dtype).reshape(-1, *row_shape)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise InputError(f"Cannot read {name} in {path}: {error}. Download the data set again.") from None
