"""Streams a stored table's files into and out of the files that Keras saves.

Keras builds the weights of a `.keras` archive in memory, and gathers its assets in the temporary folder. So a table's
files go straight into the archive, under the names that assets would have. Without an archive, as in a `.weights.h5`
file, they are cut into arrays among the layer's weights.
"""

import contextlib
import os
import re
import shutil
import uuid
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from tfcurva.kernels import _engine

PREFIX = "rows"
_PIECE_BYTES = 8 << 20
_MEMBER = re.compile(rf"assets/(?P<layer>.+)/{PREFIX}\.(?P<suffix>places|\d+)")
_ARRAY = re.compile(rf"{PREFIX}\.(?P<suffix>places|\d+)\.(?P<number>\d+)")

Files = dict[str, Iterable[Any]]  # The bytes of a snapshot's files, in pieces, by their suffixes.


def is_member(name: str) -> bool:
    """Whether this file of an archive is a table's."""
    return bool(_MEMBER.fullmatch(name))


def is_array(path: str) -> bool:
    """Whether this array among the weights is a piece of a table's file."""
    return bool(_ARRAY.fullmatch(path.rpartition("/")[2]))


def place_of(store: Any) -> tuple[zipfile.ZipFile | None, str]:
    """The archive that Keras's store of weights belongs to, if it tells, and the path of the present layer."""
    layer = getattr(store, "_h5_entry_path", "")
    return getattr(store, "archive", None) if layer else None, layer


def save(snapshot: Any, store: Any, folder: Path) -> None:
    """`folder` has the snapshot's files."""
    archive, layer = place_of(store)
    piece_bytes = int(min(getattr(store, "max_shard_size", _PIECE_BYTES), _PIECE_BYTES))
    with contextlib.ExitStack() as cleanup:
        with _passing_names(folder) as prefix:
            snapshot.save(os.fsencode(prefix))
            files = {path.suffix: cleanup.enter_context(path.open("rb")) for path in _named(prefix)}
        for suffix, file in files.items():
            if archive:
                with archive.open(f"assets/{layer}/{PREFIX}{suffix}", "w", force_zip64=True) as member:
                    shutil.copyfileobj(file, member, _PIECE_BYTES)
            else:
                for number, piece in enumerate(_pieces(file, piece_bytes)):
                    store[f"{PREFIX}{suffix}.{number}"] = np.frombuffer(piece, np.uint8)


def files_in_weights(store: Any) -> Files:
    counts: dict[str, int] = defaultdict(int)
    for match in filter(None, map(_ARRAY.fullmatch, set(store.keys()))):
        counts[match["suffix"]] += 1

    def pieces(suffix: str) -> Iterator[np.ndarray]:
        return (store[f"{PREFIX}.{suffix}.{number}"] for number in range(counts[suffix]))

    return {suffix: pieces(suffix) for suffix in counts}


def files_in_archive(archive: zipfile.ZipFile, layer: str) -> Files:
    def pieces(name: str) -> Iterator[bytes]:
        with archive.open(name) as member:
            yield from _pieces(member, _PIECE_BYTES)

    matches = filter(None, map(_MEMBER.fullmatch, archive.namelist()))
    return {match["suffix"]: pieces(match.string) for match in matches if match["layer"] == layer}


def copied(files: Files, folder: Path) -> Any:
    """A snapshot of copies of these files, in `folder`."""
    with _passing_names(folder) as prefix:
        for suffix, pieces in files.items():
            with open(f"{prefix}.{suffix}", "wb") as copy:
                copy.writelines(pieces)
        return _engine.Snapshot(os.fsencode(prefix))


@contextlib.contextmanager
def _passing_names(folder: Path) -> Iterator[Path]:
    """The core saves and opens a snapshot by names. Those with this prefix go when the block ends."""
    prefix = folder / f".tfcurva-{uuid.uuid4().hex}"
    try:
        yield prefix
    finally:
        for path in _named(prefix):
            path.unlink()


def _named(prefix: Path) -> list[Path]:
    return sorted(prefix.parent.glob(f"{prefix.name}.*"))


def _pieces(file: IO[bytes], size: int) -> Iterator[bytes]:
    return iter(lambda: file.read(size), b"")
