"""What vertex tables and edge tables have in common: types, weights and features."""

import dataclasses
from collections.abc import Sequence

from tfcurva.errors import InputError
from tfcurva.prepare import index_lists
from tfcurva.prepare.database import Database
from tfcurva.prepare.options import report_mended
from tfcurva.prepare.tables.table_file import TableColumn, TableFile
from tfcurva.store.manifest import MAX_TYPES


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
    complaint = "a weight must be a finite number from 0 up, but is {}. Mend it, or check --decimal_comma."
    file.refuse("bad_weight IS NOT NULL", "bad_weight", complaint)


def feature_sql(columns: Sequence[TableColumn]) -> str:
    """The columns, joined into one list of floats."""
    if all(column.type == "VARCHAR" for column in columns):  # One conversion keeps a wide table's query short.
        item = dataclasses.replace(columns[0], sql="x")
        return f"list_transform([{', '.join(column.sql for column in columns)}], lambda x: {item.floats})"
    if not any(column.is_list for column in columns):
        return f"[{', '.join(column.floats for column in columns)}]"
    return f"flatten([{', '.join(column.floats if column.is_list else f'[{column.floats}]' for column in columns)}])"


def check_feature(database: Database, file: TableFile, staged: str, columns: Sequence[TableColumn]) -> int:
    """Returns the width of the staged feature, or 0 if the file has no rows."""
    first = database.first(f"SELECT len({staged}) FROM {file.table} WHERE len({staged}) > 0 ORDER BY rowid")
    width, fills = first[0] if first else 0, file.options.on_nan == "zero"
    is_ragged = f"len({staged}) <> {width}" + f" AND len({staged}) > 0" * fills
    if file.options.on_ragged == "drop":
        file.drop(is_ragged, "rows with lists of another length")
    complaint = f"there are {{}} feature values, but {width} in the first row. Mend that, or pass --on_ragged=drop"
    file.refuse(is_ragged, f"len({staged})", f"{complaint} or, if they are indices, --index_lists.")
    bad = f"list_position(list_transform({staged}, lambda x: x IS NULL OR NOT isfinite(x)), true)"
    if fills:
        filled = f"list_transform(list_resize({staged}, {width}), lambda x: CASE WHEN isfinite(x) THEN x ELSE 0 END)"
        count = database.value(
            f"UPDATE {file.table} SET {staged} = {filled} WHERE {bad} > 0 OR len({staged}) < {width}"
        )
        report_mended(file.path, count, "rows whose missing values became 0")
    elif found := database.first(f"SELECT rowid, {bad} AS place FROM {file.table} WHERE place > 0 ORDER BY rowid"):
        suspects = [columns[found[1] - 1]] if width == len(columns) else columns
        raise InputError(
            f"{file.where(found[0])}: column {' or '.join(repr(column.name) for column in suspects)} must hold a "
            "finite number with a decimal point. Mend the value, pass --on_nan=zero or --decimal_comma, or name the "
            "columns to keep with --feature."
        )
    return width


def check_indices(file: TableFile, lists: str) -> None:
    is_index = f"coalesce(x >= 0 AND x < {index_lists.MAX_WIDTH} AND x = floor(x), false)"
    bad = f"list_filter({lists}, lambda x: NOT {is_index})"
    file.refuse(f"len({bad}) > 0", f"{bad}[1]", f"{index_lists.RULE}, but one is {{}}.")
