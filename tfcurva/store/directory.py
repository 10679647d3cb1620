"""Directories and files that appear under their names whole, or not at all."""

import contextlib
import errno
import json
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from tfcurva.errors import InputError
from tfcurva.store.mounts import is_mount_point
from tfcurva.store.syncing import sync
from tfcurva.store.workspace import names_in_use, token_of, workspace

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LOST_AND_FOUND = "lost+found"  # A new file system starts with it.
_PARTIAL = ".partial-"
# In a workspace whose files are moving up: the list of their names, and the folder of those that they replace.
_MOVING, _REPLACED = ".moving", ".replaced"

# Given a directory and the names in it, those that the new files replace. It raises if nothing may be written there.
Replaceable = Callable[[Path, set[str]], set[str]]


@contextlib.contextmanager
def atomic_directory(out: Path, last: str, replaceable: Replaceable) -> Iterator[Path]:
    """Waits for any other writer of `out`, and yields a directory whose files become `out` if the block succeeds.

    It is renamed to `out`. Where `out` cannot be renamed, or holds other files too, its files move in one by one.
    Readers know a whole directory by the file `last`. A failure puts the old files back, as does the next writer
    after a kill.
    """
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    stays_put = _must_stay_put(out)
    prefix = out / _PARTIAL if stays_put else out.with_name(f".{out.name}{_PARTIAL}")
    try:
        with workspace(prefix, out, lambda partial: _undo(partial, out, last)) as partial:
            _old_names(out, replaceable)
            before = _bytes_if_any(out / last)
            yield partial
            sync(partial)
            old = _old_names(out, replaceable)
            if _bytes_if_any(out / last) != before:  # Not every file system has locks, and `mv` takes none.
                raise InputError(f"{out} was replaced while this command ran, so nothing was written. Run it again.")
            if stays_put or _contents(out) - old or (out.exists() and out.samefile(".")):
                _move_files_up(partial, out, old, last)
            else:
                _rename_over(partial, out)
    except OSError as error:
        if error.errno not in FULL_DISK:
            raise
        raise OSError(
            error.errno, f"{error.strerror}, so {out} was not written. Free some space, or choose another --out"
        ) from None


def _must_stay_put(out: Path) -> bool:
    if not out.is_dir():
        return False
    return is_mount_point(out) or (out / _LOST_AND_FOUND).exists() or not os.access(out.parent, os.W_OK)


def _old_names(out: Path, replaceable: Replaceable) -> set[str]:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} exists and is a file, so it is never overwritten. Choose another --out.")
    return replaceable(out, names) if (names := _contents(out)) else set()


def _contents(folder: Path) -> set[str]:
    """All names but those of writers and of the file system itself."""
    return set(os.listdir(folder)) - names_in_use(folder / _PARTIAL) - {_LOST_AND_FOUND} if folder.is_dir() else set()


def _bytes_if_any(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _set_aside(partial: Path, out: Path) -> Path:
    return out.with_name(f"{out.name}.replaced-{token_of(partial)}")


def _rename_over(partial: Path, out: Path) -> None:
    if out.exists() and any(out.iterdir()):
        replaced = out.rename(_set_aside(partial, out))
        partial.rename(out)
        replaced.rename(partial)  # So it goes as the workspace does.
    else:
        partial.rename(out)
    sync(out.parent)


def _move_files_up(partial: Path, out: Path, old: set[str], last: str) -> None:
    """The old `last` goes first and the new one comes last, so that a mixture is never taken for whole."""
    new = set(os.listdir(partial))
    if in_the_way := sorted(new & _contents(out) - old):
        raise InputError(f"{out / in_the_way[0]} is not tfcurva's, and has the name of a new file. Move it away.")
    (partial / _REPLACED).mkdir()
    with atomic_file(partial / _MOVING) as listing:
        listing.write_text(json.dumps(list(new)))
    for names in (old & {last}, old - {last}):
        _move(names, out, partial / _REPLACED)
    for names in (new - {last}, {last}):
        _move(names, partial, out)


def _undo(partial: Path, out: Path, last: str) -> None:
    """Puts back what a writer had taken from `out`, unless it got so far as to put its own there."""
    if not out.exists():
        if _set_aside(partial, out).exists():
            _set_aside(partial, out).rename(out)
    elif not (out / last).exists() and (partial / last).exists() and (partial / _MOVING).exists():
        moved_up = set(json.loads((partial / _MOVING).read_text())) - _contents(partial)
        _move(moved_up & _contents(out), out, partial)
        old = _contents(partial / _REPLACED)
        for names in (old - {last}, old & {last}):
            _move(names, partial / _REPLACED, out)


def _move(names: set[str], source: Path, target: Path) -> None:
    for name in sorted(names):
        (source / name).rename(target / name)
    if names:
        sync(target)


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a temporary name in a folder beside `path`, and renames that file to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with workspace(path.with_name(f"{_PARTIAL}{path.name}-"), path) as folder:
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
