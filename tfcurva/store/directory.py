"""Directories and files that appear under their names whole, or not at all."""

import contextlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from tfcurva.errors import InputError
from tfcurva.store.manifest import is_store


@contextlib.contextmanager
def atomic_directory(out: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yields a temporary directory beside `out`, and renames it to `out` if the block succeeds."""
    out = out.resolve()
    _check_replaceable(out, overwrite)
    partial = out.with_name(f".{out.name}.partial-{secrets.token_hex(4)}")
    partial.mkdir(parents=True)
    try:
        yield partial
        sync(partial)
        if _check_replaceable(out, overwrite):
            # The old store outlives the swap, so a crash in between loses nothing.
            replaced = out.rename(out.with_name(f"{out.name}.replaced-{secrets.token_hex(4)}"))
            partial.rename(out)
            shutil.rmtree(replaced)
        else:
            partial.rename(out)
        sync(out.parent)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _check_replaceable(out: Path, overwrite: bool) -> bool:
    """Returns whether there is a store to replace."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return False
    if not is_store(out):
        raise InputError(f"{out} exists and is not a tfcurva store, so it is never overwritten. Choose another --out.")
    if not overwrite:
        raise InputError(f"{out} already holds a store. Pass --overwrite to replace it.")
    return True


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a temporary name beside `path`, and renames that file to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")
    try:
        yield partial
        sync(partial)
        partial.replace(path)
        sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, body: object) -> None:
    with atomic_file(path) as partial:
        partial.write_text(json.dumps(body, indent=1, default=lambda value: value.tolist()))
