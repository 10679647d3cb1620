"""The files of an open store, reached through the core's descriptors, which outlast the store's path."""

import dataclasses
from pathlib import Path

from tfcurva.kernels import _engine
from tfcurva.store.columns import Column


class HeldFiles:
    """Stands in for the store's directory: `files / name` is a path to that file for as long as this object lives."""

    def __init__(self, path: Path, native: _engine.Graph) -> None:
        self._path, self._native = path, native
        self._descriptors = native.descriptors()

    def __truediv__(self, name: str) -> Path:
        if name.startswith("/"):  # A view's own column, which lies in no directory.
            return Path(name)
        return Path(f"/proc/self/fd/{self._descriptors[name]}")

    def __str__(self) -> str:
        return str(self._path)

    def with_held_head(self, column: Column) -> Column:
        """A column looks for its head beside its own file, where the head goes by its descriptor."""
        return dataclasses.replace(column, head=(self / column.head).name) if column.head else column


Folder = Path | HeldFiles
