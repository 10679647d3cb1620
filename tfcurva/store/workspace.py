"""The hidden folder in which a writer prepares its result. Writers of one result take turns."""

import contextlib
import errno
import fcntl
import glob
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from tfcurva.notices import warn

_TOKEN_BYTES = 4
_TOKEN_LETTERS = 2 * _TOKEN_BYTES
_LOCK = "lock"
_CANNOT_LOCK = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EINVAL)


@contextlib.contextmanager
def workspace(prefix: Path, result: Path, undo: Callable[[Path], None] = lambda folder: None) -> Iterator[Path]:
    """Waits for any other writer with this prefix, and yields an empty folder whose name starts with it.

    The folder is passed to `undo` and deleted when the block ends or, after a kill, by the next writer.
    """
    with _locked(prefix.with_name(prefix.name + _LOCK), result) as is_alone:
        for abandoned in _folders_of(prefix) if is_alone else ():
            undo(abandoned)
            with contextlib.suppress(OSError):  # It may be another user's.
                discard(abandoned, abandoned)
        folder = _with_token(prefix)
        folder.mkdir()
        try:
            yield folder
        finally:
            undo(folder)
            shutil.rmtree(folder, ignore_errors=True)


def discard(folder: Path, of_workspace: Path) -> None:
    """Frees a folder's name at once, and deletes as much of it as can go now.

    NFS keeps a deleted file under a hidden name while it is open, so the rest is left to the next writer.
    """
    prefix = of_workspace.with_name(of_workspace.name[:-_TOKEN_LETTERS])
    shutil.rmtree(folder.rename(_with_token(prefix)), ignore_errors=True)


def token_of(folder: Path) -> str:
    return folder.name[-_TOKEN_LETTERS:]


def names_in_use(prefix: Path) -> set[str]:
    """What writers with this prefix have put beside it."""
    return {prefix.name + _LOCK, *(folder.name for folder in _folders_of(prefix))}


def _folders_of(prefix: Path) -> list[Path]:
    return list(prefix.parent.glob(glob.escape(prefix.name) + "[0-9a-f]" * _TOKEN_LETTERS))


def _with_token(prefix: Path) -> Path:
    return prefix.with_name(prefix.name + secrets.token_hex(_TOKEN_BYTES))


@contextlib.contextmanager
def _locked(path: Path, result: Path) -> Iterator[bool]:
    """Yields whether the file system has locks. NFS shares one among machines only if its file is open for writing."""
    while True:
        is_anothers = not os.access(path, os.W_OK) and path.exists()
        with open(os.open(path, os.O_CREAT | (os.O_RDONLY if is_anothers else os.O_RDWR), 0o666), "rb") as file:
            has_locks = _wait_for_lock(file.fileno(), result)
            try:
                if not has_locks or _is_named(file.fileno(), path):  # Each holder deletes the file as it leaves.
                    try:
                        yield has_locks
                    finally:
                        with contextlib.suppress(OSError):
                            path.unlink()
                    return
            finally:
                if has_locks:  # Closing is not enough where a forked child has the file too.
                    fcntl.flock(file, fcntl.LOCK_UN)


def _wait_for_lock(descriptor: int, result: Path) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        warn(f"Another command is writing {result}. This one waits for it.")
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError as error:
        if error.errno not in _CANNOT_LOCK:
            raise
        return False
    return True


def _is_named(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False
