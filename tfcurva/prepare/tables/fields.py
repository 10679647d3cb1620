"""What vertex tables and edge tables have in common: types, weights and lists of indices."""

from tfcurva.errors import InputError
from tfcurva.prepare import index_lists
from tfcurva.prepare.database import Database, literal
from tfcurva.prepare.formats.table_column import GROUPED_NUMBER, TableColumn
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.tables import missing
from tfcurva.prepare.tables.spelling import warn_of_twins
from tfcurva.store.manifest import MAX_TYPES


def order_types(names: list[str], kind: str) -> list[str]:
    """Types are numbered in order of appearance, unless their names are numbers already."""
    names = list(dict.fromkeys(names))
    warn_of_twins(names, f"{kind} types")
    numbers = [str(number) for number in range(MAX_TYPES)]
    if names and set(names) <= set(numbers):
        return numbers[: max(map(int, names)) + 1]
    if len(names) > MAX_TYPES:
        raise InputError(
            f"A store holds at most {MAX_TYPES} {kind} types, but the tables name more. If the column of types is to "
            "be an input instead, pass --roles=COLUMN=category."
        )
    return names


def staged_types(database: Database, file: TableFile) -> list[str]:
    file.refuse("type IS NULL", "type", "the type is empty. Fill it, or delete the row.")
    complaint = "the type is {}, which marks a missing value. Fill it, or name it in --not_missing if it is a type."
    file.refuse(missing.is_null_marker("type", file.options), "type", complaint)
    rows = database.rows(f"SELECT DISTINCT type FROM {file.table} ORDER BY type LIMIT {MAX_TYPES + 1}")
    return [name for (name,) in rows]


def weight_fields(column: TableColumn | None) -> dict[str, str]:
    """Stages `weight`, and as `bad_weight` the text of one that cannot be, which is empty if it is missing."""
    if column is None:
        return {"weight": "1::FLOAT", "bad_weight": "NULL::VARCHAR"}
    weight = f"nullif({column.feature_values}, 'NaN'::FLOAT)"
    is_valid = f"isfinite({weight}) AND {weight} >= 0"
    return {
        "weight": f"coalesce({weight}, 1)",
        "bad_weight": f"CASE WHEN {is_valid} THEN NULL WHEN {weight} IS NULL THEN '' ELSE {column.text} END",
    }


def check_weights(file: TableFile) -> None:
    for name in [column.name for column, role in file.roles.items() if role == "weight"]:
        complaint = "a weight must be a finite number from 0 up, but is {}."
        has_comma = r"regexp_full_match(bad_weight, '\d*,\d+')"
        file.refuse(has_comma, "bad_weight", f"{complaint} Pass --decimal_comma if that is a fraction.")
        is_grouped = f"regexp_full_match(bad_weight, {literal(GROUPED_NUMBER)})"
        file.refuse(is_grouped, "bad_weight", f"{complaint} Save the numbers without separators of thousands.")
        is_chosen = file.options.weight_column or file.options.vertex_weight_column
        to_input = "leave out the flag that names it" if is_chosen else f"pass --roles={name}=number"
        way_out = f"Mend it or, if the column is no weight to draw by, {to_input}."
        file.refuse("TRY_CAST(bad_weight AS FLOAT) < 0", "bad_weight", f"{complaint} {way_out}")
        file.refuse("bad_weight <> ''", "bad_weight", f"{complaint} Mend it, or name it in --missing to weigh it 1.")
        file.warn("bad_weight = ''", "bad_weight", "the weight is missing, and is taken as 1.")


def check_indices(file: TableFile, lists: str) -> None:
    is_index = f"coalesce(x >= 0 AND x < {index_lists.MAX_WIDTH} AND x = floor(x), false)"
    bad = f"list_filter({lists}, lambda x: NOT {is_index})"
    file.refuse(f"len({bad}) > 0", f"{bad}[1]", f"{index_lists.RULE}, but one is {{}}.")
