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
from tfcurva.store.manifest import MANIFEST_NAME, is_store
from tfcurva.store.mounts import is_mount_point
from tfcurva.store.syncing import sync

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LOST_AND_FOUND = "lost+found"  # A new file system starts with it.
_TOKEN_BYTES = 4
_ANY_TOKEN = "[0-9a-f]" * (2 * _TOKEN_BYTES)


@contextlib.contextmanager
def atomic_directory(out: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yields a temporary directory, whose files become `out` if the block succeeds.

    It lies beside `out` and is renamed to it. Where `out` cannot be renamed, it lies inside, and its files move up.
    """
    out = out.resolve()
    _check_replaceable(out, overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)
    stays_put = _must_stay_put(out)
    prefix = out / ".partial-" if stays_put else out.with_name(f".{out.name}.partial-")
    try:
        with _own_folder(prefix) as partial:
            yield partial
            sync(partial)
            _check_replaceable(out, overwrite)
            if stays_put:
                _move_files_up(partial, out)
            else:
                _rename_over(partial, out)
    except OSError as error:
        if error.errno not in FULL_DISK:
            raise
        raise OSError(
            error.errno, f"{error.strerror}, so {out} was not written. Free some space, or choose another --out"
        ) from None


@contextlib.contextmanager
def _own_folder(prefix: Path) -> Iterator[Path]:
    """A temporary folder that is locked while its writer lives, so that the next writer can tell one that was left."""
    _remove_abandoned(prefix)
    folder = _with_token(prefix)
    folder.mkdir()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        lock = os.open(folder, os.O_RDONLY)
        cleanup.callback(os.close, lock)
        with contextlib.suppress(OSError):  # Without locks, nothing is ever taken for abandoned either.
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def _must_stay_put(out: Path) -> bool:
    if not out.is_dir():
        return False
    return is_mount_point(out) or (out / _LOST_AND_FOUND).exists() or not os.access(out.parent, os.W_OK)


def _rename_over(partial: Path, out: Path) -> None:
    if out.exists() and any(out.iterdir()):
        # The old store outlives the swap, so a crash in between loses nothing.
        replaced = out.rename(_with_token(out.with_name(f"{out.name}.replaced-")))
        partial.rename(out)
        shutil.rmtree(replaced)
    else:
        partial.rename(out)
    sync(out.parent)


def _move_files_up(partial: Path, out: Path) -> None:
    """The old manifest goes first and the new one comes last, so that a mixture is never taken for a store."""
    replaced = _with_token(out / ".replaced-")
    replaced.mkdir()
    if (out / MANIFEST_NAME).exists():
        (out / MANIFEST_NAME).rename(replaced / MANIFEST_NAME)
    sync(out)
    for entry in _contents(out):
        entry.rename(replaced / entry.name)
    for entry in _contents(partial):
        if entry.name != MANIFEST_NAME:
            entry.rename(out / entry.name)
    sync(out)
    (partial / MANIFEST_NAME).rename(out / MANIFEST_NAME)
    sync(out)
    for folder in _replaced_inside(out):
        shutil.rmtree(folder)


def _with_token(prefix: Path) -> Path:
    return prefix.with_name(prefix.name + secrets.token_hex(_TOKEN_BYTES))


def _replaced_inside(out: Path) -> list[Path]:
    return list(out.glob(f".replaced-{_ANY_TOKEN}"))


def _contents(folder: Path) -> list[Path]:
    """All but the directories of writers and of the file system itself."""
    ignored = {folder / _LOST_AND_FOUND, *folder.glob(f".partial-{_ANY_TOKEN}"), *_replaced_inside(folder)}
    return [entry for entry in folder.iterdir() if entry not in ignored]


def _remove_abandoned(prefix: Path) -> None:
    """Removes the directories that killed writers left. A live writer holds a lock on its directory."""
    for partial in prefix.parent.glob(glob.escape(prefix.name) + _ANY_TOKEN):
        with contextlib.suppress(OSError), contextlib.ExitStack() as cleanup:
            cleanup.callback(os.close, lock := os.open(partial, os.O_RDONLY))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(partial)


def _check_replaceable(out: Path, overwrite: bool) -> None:
    if not out.exists() or (out.is_dir() and not _contents(out)):
        return
    if is_store(out):
        if not overwrite:
            raise InputError(f"{out} already holds a store. Pass --overwrite to replace it.")
    elif not _replaced_inside(out):  # With one, the files are those of a writer that was killed while it moved them.
        raise InputError(f"{out} exists and is not a tfcurva store, so it is never overwritten. Choose another --out.")


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a temporary name in a folder beside `path`, and renames that file to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _own_folder(path.with_name(f".partial-{path.name}-")) as folder:
        partial = folder / path.name
        yield partial
        sync(partial)
        _replace_file(partial, path)
        sync(path.parent)


def _replace_file(partial: Path, path: Path) -> None:
    try:
        partial.replace(path)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        # One file that is mounted into a container can only be written in place.
        shutil.copyfile(partial, path)
        sync(path)


def write_json(path: Path, body: object) -> None:
    with atomic_file(path) as partial:
        partial.write_text(json.dumps(body, indent=1, default=lambda value: value.tolist()))
