"""Opens text files, whatever their compression, encoding and line ends."""

import io
import shutil
from pathlib import Path
from typing import TextIO

import pyarrow as pa

_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}
_COPY_CHARACTERS = 1 << 20
# Bytes that are not in the encoding pass through, so that the parser can name their row.
KEEP_BAD_BYTES = "surrogateescape"


def compression_of(path: Path) -> str | None:
    return _COMPRESSIONS.get(path.suffix.lower())


def open_bytes(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, compression_of(path))


def open_text(path: Path, encoding: str = "utf-8") -> TextIO:
    return io.TextIOWrapper(open_bytes(path), "utf-8-sig" if encoding == "utf-8" else encoding, KEEP_BAD_BYTES)


def copy_as_utf8(path: Path, encoding: str, copy: Path) -> None:
    """DuckDB reads few encodings, and only one kind of line end in a file."""
    with open_text(path, encoding) as text, copy.open("w", encoding="utf-8", errors=KEEP_BAD_BYTES) as out:
        shutil.copyfileobj(text, out, _COPY_CHARACTERS)
