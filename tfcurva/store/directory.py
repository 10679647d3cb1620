"""Directories and files that appear under their names whole, or not at all."""

import contextlib
import errno
import fcntl
import glob
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from tfcurva.errors import InputError
from tfcurva.store.manifest import is_store

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextlib.contextmanager
def atomic_directory(out: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yields a temporary directory beside `out`, and renames it to `out` if the block succeeds."""
    out = out.resolve()
    _check_replaceable(out, overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(out)
    partial = out.with_name(f".{out.name}.partial-{secrets.token_hex(4)}")
    partial.mkdir()
    lock = None
    try:
        lock = os.open(partial, os.O_RDONLY)
        with contextlib.suppress(OSError):  # Without locks, nothing is ever taken for abandoned either.
            fcntl.flock(lock, fcntl.LOCK_EX)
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
    except OSError as error:
        if error.errno not in FULL_DISK:
            raise
        raise OSError(
            error.errno, f"{error.strerror}, so {out} was not written. Free some space, or choose another --out"
        ) from None
    finally:
        if lock is not None:
            os.close(lock)
        shutil.rmtree(partial, ignore_errors=True)


def _remove_abandoned(out: Path) -> None:
    """What killed writers left. A live one holds a lock on its directory."""
    for partial in out.parent.glob(f".{glob.escape(out.name)}.partial-{'[0-9a-f]' * 8}"):
        with contextlib.suppress(OSError), contextlib.ExitStack() as cleanup:
            cleanup.callback(os.close, lock := os.open(partial, os.O_RDONLY))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(partial)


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
