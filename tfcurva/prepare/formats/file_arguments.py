"""Arguments of the form `PREFIX=FILE`, where the file may be a pattern or a directory of shards."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from tfcurva.errors import InputError

Files = str | os.PathLike | Sequence[str | os.PathLike]
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_LAKES = {
    "_delta_log": ("Delta Lake", "deltalake.DeltaTable(path).to_pyarrow_table()"),
    "metadata/*.metadata.json": ("Apache Iceberg", "PyIceberg's table.scan().to_arrow()"),
    ".hoodie": ("Apache Hudi", "Spark"),
}


def as_list(files: Files | None) -> list[str | os.PathLike]:
    return [files] if isinstance(files, (str, os.PathLike)) else list(files or ())


def split_prefix(argument: object) -> tuple[str | None, Path]:
    """Reads `PREFIX=FILE` or `FILE`."""
    prefix, equals, path = str(argument).partition("=")
    if not equals or "/" in prefix or Path(str(argument)).exists():
        return None, Path(str(argument)).expanduser()
    return prefix, Path(path).expanduser()


def shards(pattern: Path) -> list[tuple[Path, dict[str, str | None]]]:
    """Each file, with what folders such as `type=buys` say of its rows.

    Among shards, empty files and Hadoop's markers and checksums are passed over.
    """
    if pattern.is_file() or not (pattern.is_dir() or glob.has_magic(str(pattern))):
        return [(pattern, {})]
    # A folder that exists is no pattern, even with `?` or `[` in its name.
    root = next(folder for folder in (pattern, *pattern.parents) if folder.is_dir())
    if root == pattern:
        found = [match.relative_to(root) for match in root.rglob("*")]
        found = [match for match in found if not any(map(_is_marker, match.parts))]
    else:
        found = list(map(Path, glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)))
        found = [match for match in found if not _is_marker(match.name)]
    files = sorted(match for match in found if (root / match).is_file() and (root / match).stat().st_size)
    if not files:
        raise InputError(f"{pattern} matches no file with anything in it.")
    for folder in {(root / parent).absolute() for file in files for parent in file.parents} | set(
        root.absolute().parents
    ):
        _refuse_lake_table(folder)
    return [(root / file, _partitions(file)) for file in files]


def _refuse_lake_table(folder: Path) -> None:
    for marker, (name, reader) in _LAKES.items():
        if any(folder.glob(marker)):
            raise InputError(
                f"{folder} is a table of {name}, whose files also hold its deleted and rewritten rows. Save its "
                f"present rows as Parquet, such as with {reader}."
            )


def _is_marker(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _partitions(file: Path) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in file.parts[:-1])
    return {unquote(name): None if value == _HIVE_NULL else unquote(value) for name, is_pair, value in pairs if is_pair}
