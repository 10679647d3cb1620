"""Opens an embedding table in files, for the ops that find it by name."""

import os
import tempfile
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.kernels import _engine
from tfcurva.store.memory import memory_bytes, warn_if_in_memory


def scratch_folder(scratch: str | os.PathLike | None, preferred: Path | None = None) -> Path:
    """The temporary folder is the last resort, since it is often small, or in memory."""
    usable = (one for one in (preferred, Path()) if one and os.access(one, os.W_OK) and one.stat().st_nlink)
    folder = Path(scratch or next(usable, None) or tempfile.gettempdir())
    if not folder.is_dir():
        raise InputError(f"`scratch` must be a directory, but {folder} is not one.")
    return folder.resolve()


def open_table(name: str, shape: Any, memory: str | int | None, folder: Path) -> Any:
    budget = memory_bytes(memory)
    if budget < shape.bytes_to_hold():
        warn_if_in_memory(folder)
    return _engine.RowTable(name, shape, budget, os.fsencode(folder))
