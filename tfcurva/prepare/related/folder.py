"""Lists and opens the tables of a folder."""

from collections.abc import Sequence
from pathlib import Path

from tfcurva.columns.codec import without_zero_fraction
from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.formats.text_files import unpacked_name

_TABLE_SUFFIXES = (".csv", ".tsv", ".psv", ".tab", ".parquet", ".pq", ".json", ".jsonl", ".ndjson")
KEY_SEPARATOR = "|"


def list_tables(folder: Path, listed: Sequence[str]) -> dict[str, Path]:
    """A file or a folder of shards for each name. A file of another suffix counts only if its name is `listed`."""
    if not folder.is_dir():
        raise InputError(f"--tables takes a folder with a file for each table, but {folder} is none.")
    tables: dict[str, Path] = {}
    left_out = []
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        name = unpacked_name(path).stem.replace(":", "_")
        files = list(path.rglob("*")) if path.is_dir() else [path]
        is_table = any(_is_table(file) for file in files) or name in listed
        if path.name.endswith(".toml"):
            continue
        if not is_table or (path / "manifest.json").exists():
            left_out.append(path.name)
        elif name in tables:
            raise InputError(f"{tables[name]} and {path} would both be the table {name}. Rename or move one.")
        else:
            tables[name] = path
    if left_out:
        notice(f"{folder}: these are empty or are no tables, and are left out: {', '.join(left_out)}.")
    if not tables:
        raise InputError(f"{folder} has no table. Their names end in {', '.join(_TABLE_SUFFIXES)}.")
    return tables


def key_text(file: TableFile, columns: Sequence[TableColumn]) -> str:
    """The value of a key of one or several columns, and NULL if a part is missing."""
    parts = []
    for column in columns:
        is_missing = column.codec.is_missing_number if file.is_numeric(column) else column.codec.is_marker
        parts.append(f"CASE WHEN NOT {is_missing(column.text)} THEN {without_zero_fraction(column.text)} END")
    return f" || '{KEY_SEPARATOR}' || ".join(parts)


def columns_of(file: TableFile, listed: str) -> list[TableColumn]:
    """One column, or several with commas."""
    is_one = any(column.name == listed for column in file.columns)
    return [file.column_named(name.strip()) for name in ([listed] if is_one else listed.split(","))]


def _is_table(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0 and unpacked_name(path).suffix.lower() in _TABLE_SUFFIXES
