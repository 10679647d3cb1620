"""Opens an embedding table in files, for the ops that find it by name."""

import os
import tempfile
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.kernels import _engine
from tfcurva.store.memory import memory_bytes, warn_if_in_memory


def open_table(name: str, shape: Any, memory: str | int | None, scratch: str | os.PathLike | None) -> Any:
    folder, budget = Path(scratch or tempfile.gettempdir()), memory_bytes(memory)
    if not folder.is_dir():
        raise InputError(f"`scratch` must be a directory, but {folder} is not one.")
    if budget < shape.bytes_to_hold():
        warn_if_in_memory(folder)
    return _engine.RowTable(name, shape, budget, os.fsencode(folder))
