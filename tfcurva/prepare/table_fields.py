"""What vertex tables and edge tables have in common: options, types, weights and features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tfcurva.errors import InputError
from tfcurva.prepare.database import Database
from tfcurva.prepare.table_file import TableColumn, TableFile
from tfcurva.store.manifest import MAX_TYPES


@dataclass(frozen=True)
class TableOptions:
    """The arguments of `import_graph` that only tables have."""

    header: bool | None = None
    src_column: str | None = None
    dst_column: str | None = None
    weight_column: str | None = None
    id_column: str | None = None
    label_column: str | None = None
    vertex_type_column: str | None = None
    vertex_weight_column: str | None = None
    features: Mapping[str, Sequence[str]] = field(default_factory=dict)
    category_columns: Sequence[str] = ()


def split_prefix(argument: object) -> tuple[str | None, Path]:
    """Reads `PREFIX=FILE` or `FILE`."""
    prefix, equals, path = str(argument).partition("=")
    if not equals or "/" in prefix or Path(str(argument)).exists():
        return None, Path(str(argument))
    return prefix, Path(path).expanduser()


def order_types(names: list[str], kind: str) -> list[str]:
    """Types are numbered in order of appearance, unless their names are numbers already."""
    names = list(dict.fromkeys(names))
    numbers = [str(number) for number in range(MAX_TYPES)]
    if names and set(names) <= set(numbers):
        return numbers[: max(map(int, names)) + 1]
    if len(names) > MAX_TYPES:
        raise InputError(
            f"A store holds at most {MAX_TYPES} {kind} types, but the tables name more: is it a type column?"
        )
    return names


def staged_types(database: Database, file: TableFile) -> list[str]:
    file.refuse("type IS NULL", "type", "the type is empty.")
    rows = database.rows(f"SELECT DISTINCT type FROM {file.table} ORDER BY type LIMIT {MAX_TYPES + 1}")
    return [name for (name,) in rows]


def weight_fields(column: TableColumn | None) -> dict[str, str]:
    """Stages `weight`, and as `bad_weight` the text of one that cannot be."""
    weight, text = (column.floats, column.text) if column else ("1::FLOAT", "''")
    is_valid = f"isfinite({weight}) AND {weight} >= 0"
    return {"weight": weight, "bad_weight": f"CASE WHEN {is_valid} THEN NULL ELSE coalesce({text}, '') END"}


def check_weights(file: TableFile) -> None:
    complaint = "a weight must be a finite number, not negative and written with a decimal point, but is {}."
    file.refuse("bad_weight IS NOT NULL", "bad_weight", complaint)


def feature_sql(columns: Sequence[TableColumn]) -> str:
    """The columns, joined into one list of floats."""
    if not any(column.is_list for column in columns):
        return f"[{', '.join(column.floats for column in columns)}]"
    return f"flatten([{', '.join(column.floats if column.is_list else f'[{column.floats}]' for column in columns)}])"


def check_feature(database: Database, file: TableFile, staged: str, columns: Sequence[TableColumn]) -> int:
    """Returns the width of the staged feature, or 0 if the file has no rows."""
    first = database.first(f"SELECT len({staged}) FROM {file.table} ORDER BY rowid")
    width = first[0] if first else 0
    file.refuse(
        f"len({staged}) <> {width}", f"len({staged})", f"there are {{}} feature values, but {width} in the first row."
    )
    bad = f"list_position(list_transform({staged}, lambda x: x IS NULL OR NOT isfinite(x)), true)"
    if found := database.first(f"SELECT rowid, {bad} AS place FROM {file.table} WHERE place > 0 ORDER BY rowid"):
        suspects = [columns[found[1] - 1]] if width == len(columns) else columns
        raise InputError(
            f"{file.where(found[0])}: column {' or '.join(repr(column.name) for column in suspects)} must hold a "
            "finite number, written with a decimal point. Mend the value, or name the columns to keep with --feature."
        )
    return width
