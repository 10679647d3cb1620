"""Opens text files, whatever their compression, encoding and line ends."""

import io
import shutil
import zipfile
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}
_ENCRYPTED = 1
_COPY_CHARACTERS = 1 << 20
# Bytes that are not in the encoding pass through, so that the parser can name their row.
KEEP_BAD_BYTES = "surrogateescape"


def compression_of(path: Path) -> str | None:
    return _COMPRESSIONS.get(path.suffix.lower())


def unpacked_name(path: Path) -> Path:
    """That of the table inside, if the file is packed."""
    if member := _only_member(path):
        return path.with_name(Path(member).name)
    return path.with_suffix("") if compression_of(path) else path


def open_bytes(path: Path) -> Any:
    if member := _only_member(path):
        with zipfile.ZipFile(path) as archive:
            return archive.open(member)
    return pa.input_stream(path, compression_of(path))


def open_text(path: Path, encoding: str = "utf-8") -> TextIO:
    return io.TextIOWrapper(open_bytes(path), "utf-8-sig" if encoding == "utf-8" else encoding, KEEP_BAD_BYTES)


def copy_as_utf8(path: Path, encoding: str, copy: Path) -> None:
    """DuckDB reads few encodings, and only one kind of line end in a file."""
    with open_text(path, encoding) as text, copy.open("w", encoding="utf-8", errors=KEEP_BAD_BYTES) as out:
        shutil.copyfileobj(text, out, _COPY_CHARACTERS)


def _only_member(path: Path) -> str | None:
    """Of a zip archive that holds one file, beside what macOS adds."""
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        members = [one for one in archive.infolist() if not one.is_dir() and not one.filename.startswith("__MACOSX/")]
    return members[0].filename if len(members) == 1 and not members[0].flag_bits & _ENCRYPTED else None
