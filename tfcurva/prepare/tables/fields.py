"""What vertex tables and edge tables have in common: names, types, splits, weights and lists of indices."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence

from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.prepare import index_lists
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats.conventions import GROUPED_NUMBER, SPLIT_WORDS
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile, staged_rows
from tfcurva.store.manifest import MAX_TYPES, SPLIT_NAMES

_MAX_SPLITS = 64
_NEAR = 0.75


def distinct(database: Database, files: Sequence[TableFile], field: str, limit: int) -> list[str]:
    """The distinct values of a staged field, sorted. More than `limit` of them means that some were left out."""
    values = f"SELECT DISTINCT * FROM {staged_rows(files, f'{field} AS value')} WHERE value IS NOT NULL"
    return [value for (value,) in database.rows(f"{values} ORDER BY ALL LIMIT {limit + 1}")]


def plain_spelling(name: str) -> str:
    """The same for names that differ only in case, in how an accent is stored, or in a last full stop."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".") if len(name) > 1 else name


def staged_splits(database: Database, files: Sequence[TableFile], type_name: str, known: Iterable[str]) -> list[str]:
    """The `known` splits of a vertex type, and then the others that these tables name."""
    found = distinct(database, files, f"CASE WHEN type = {literal(type_name)} THEN split END", _MAX_SPLITS)
    splits = list(dict.fromkeys([*known, *found]))
    for file in files if len(splits) > _MAX_SPLITS else ():
        complaint = f"with the split {{}}, there would be more than {_MAX_SPLITS}. Mend the column, or pass"
        file.refuse(f"split = {literal(splits[-1])}", "split", f"{complaint} --ignore_columns=split.")
    for name in set(found).difference(known, SPLIT_NAMES):
        # A name that goes on, such as `test2` or `train_small`, is a split of its own.
        is_own = any(name.startswith(word) and not name[len(word) :].strip(".").isalpha() for word in SPLIT_WORDS)
        if meant := difflib.get_close_matches(name, SPLIT_WORDS, 1, _NEAR) * (not is_own or name.endswith(".")):
            for file in files:
                complaint = f"the split {{}} looks like a slip for {meant[0]!r}. Mend it, or give it another name."
                file.refuse(f"split = {literal(name)}", "split", complaint)
    return splits


def order_types(names: list[str], kind: str) -> list[str]:
    """Types are numbered in order of appearance, unless their names are numbers already."""
    names = list(dict.fromkeys(names))
    first_spelling: dict[str, str] = {}
    for name in names:
        if (twin := first_spelling.setdefault(plain_spelling(name), name)) != name:
            raise InputError(
                f"The {kind} types {twin!a} and {name!a} differ only in spelling. Write them alike, or rename one."
            )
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
    file.refuse(file.options.codec.is_marker("type"), "type", complaint)
    return distinct(database, [file], "type", MAX_TYPES)


def weight_fields(file: TableFile, column: TableColumn | None) -> dict[str, str]:
    """Stages `weight`. `bad_weight` holds the text of an invalid weight, and is empty for a missing one."""
    if column is None:
        return {"weight": "1::FLOAT"}
    weight = f"nullif({file.with_codec(column).numbers}, 'NaN'::FLOAT)"
    is_valid = f"isfinite({weight}) AND {weight} >= 0"
    return {
        "weight": f"coalesce({weight}, 1)",
        "bad_weight": f"CASE WHEN {is_valid} THEN NULL WHEN {weight} IS NULL THEN '' ELSE {column.text} END",
    }


def check_weights(file: TableFile, column: TableColumn | None) -> None:
    if column is None or not file.count("bad_weight IS NOT NULL"):
        return
    complaint = "a weight must be a finite number from 0 up, but is {}."
    has_comma = r"regexp_full_match(bad_weight, '\d*,\d+')"
    file.refuse(has_comma, "bad_weight", f"{complaint} Pass --decimal_comma if that is a fraction.")
    is_grouped = f"regexp_full_match(bad_weight, {literal(GROUPED_NUMBER)})"
    file.refuse(is_grouped, "bad_weight", f"{complaint} Save the numbers without separators of thousands.")
    is_chosen = file.options.weight_column or file.options.vertex_weight_column
    to_input = "leave out the flag that names it" if is_chosen else f"pass --roles={column.name}=number"
    way_out = f"Mend it or, if the column is no weight to draw by, {to_input}."
    file.refuse("TRY_CAST(bad_weight AS FLOAT) < 0", "bad_weight", f"{complaint} {way_out}")
    file.refuse("bad_weight <> ''", "bad_weight", f"{complaint} Mend it, or name it in --missing to weigh it 1.")
    file.tell("bad_weight = ''", "bad_weight", "the weight is missing, and is taken as 1.")


def check_indices(file: TableFile, lists: str) -> None:
    is_index = f"coalesce(x >= 0 AND x < {index_lists.MAX_WIDTH} AND x = floor(x), false)"
    bad = f"list_filter({lists}, lambda x: NOT {is_index})"
    file.refuse(f"len({bad}) > 0", f"{bad}[1]", f"{index_lists.RULE}, but one is {{}}.")
