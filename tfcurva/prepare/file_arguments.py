"""Arguments of the form `PREFIX=FILE`, where the file may be a pattern or a directory of shards."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfcurva.errors import InputError

Files = str | os.PathLike | Sequence[str | os.PathLike]


def as_list(files: Files | None) -> list[str | os.PathLike]:
    return [files] if isinstance(files, (str, os.PathLike)) else list(files or ())


def split_prefix(argument: object) -> tuple[str | None, Path]:
    """Reads `PREFIX=FILE` or `FILE`."""
    prefix, equals, path = str(argument).partition("=")
    if not equals or "/" in prefix or Path(str(argument)).exists():
        return None, Path(str(argument)).expanduser()
    return prefix, Path(path).expanduser()


def shards(arguments: Files | None) -> Iterator[tuple[str | None, Path]]:
    """Each file with its prefix. Among shards, empty files and Hadoop's markers and checksums are passed over."""
    for prefix, path in map(split_prefix, as_list(arguments)):
        if path.is_file() or not (path.is_dir() or glob.has_magic(str(path))):
            yield prefix, path
            continue
        matches = path.rglob("*") if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))
        names = {match: match.relative_to(path).parts if path.is_dir() else [match.name] for match in matches}
        files = [match for match, parts in names.items() if not any(part.startswith(("_", ".")) for part in parts)]
        if not (files := sorted(file for file in files if file.is_file() and file.stat().st_size)):
            raise InputError(f"{path} matches no file with anything in it.")
        yield from ((prefix, file) for file in files)
