"""JSON Lines, or a JSON array of records. Values are read as their text, as in CSV, so that none is retyped."""

import json
from pathlib import Path

import duckdb

from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, identifier, opened
from tfcurva.prepare.formats.records import Records
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.options import ImportOptions

NODE_LINK_WAY_IN = "tfcurva.from_networkx(out, networkx.node_link_graph(json.load(file)))"
# Left alone, DuckDB reads records with many keys, or with rare ones, as a single map.
_EACH_KEY_A_COLUMN = "map_inference_threshold = -1, field_appearance_threshold = 0, hive_partitioning = false"


class JsonRecords(Records):
    def scan(self, sql_path: str, *, keeps_rejects: bool = False) -> str:
        columns = ", ".join(f"{column.sql}: '{column.type}'" for column in self.columns)
        return f"""read_json({sql_path}, columns = {{{columns}}}, records = true, format = 'auto',
            case_insensitive_keys = true, hive_partitioning = false)"""


def read_json(database: Database, path: Path, copy: Path, options: ImportOptions) -> Records:
    """The keys come from all records. The first ones tell which hold lists."""
    try:
        with opened(copy) as sql_path:
            describe = f"DESCRIBE FROM read_json({sql_path}, {_EACH_KEY_A_COLUMN}, case_insensitive_keys = true"
            first_types = {name: sql_type for name, sql_type, *_ in database.rows(f"{describe})")}
            names = [name for name, *_ in database.rows(f"{describe}, sample_size = -1, maximum_depth = 1)")]
    except duckdb.InvalidInputException as error:
        if "Malformed JSON" in str(error):
            _name_bad_line(path, copy)
        raise
    _check_is_table(path, first_types)
    return JsonRecords(copy, [_column(name, first_types.get(name, "VARCHAR"), options) for name in names])


def _name_bad_line(path: Path, copy: Path) -> None:
    """DuckDB's own count of the lines is off by one."""
    with copy.open(encoding="utf-8") as lines:
        for number, line in enumerate(lines, 1):
            if number == 1 and line.startswith(("{", "[")) and not line.rstrip().endswith("}"):
                return  # Its records are not one to a line.
            try:
                json.loads(line.strip() or "{}")
            except json.JSONDecodeError as error:
                cause = f"this is no JSON record ({error.msg}, at character {error.colno})"
                raise InputError(f"{path}, row {number}: {cause}. Mend it, or delete the line.") from None


def _column(name: str, first_type: str, options: ImportOptions) -> TableColumn:
    seen = TableColumn(name, identifier(name), first_type, options.codec)
    if first_type.startswith(("STRUCT", "MAP")):
        read_as = "JSON"
    elif first_type == "DOUBLE[]":
        read_as = first_type
    else:
        read_as = "VARCHAR" + "[]" * first_type.count("[]")
    return TableColumn(name, seen.sql, read_as, options.codec, began_with_numbers=seen.has_number_type)


def _check_is_table(path: Path, types: dict[str, str]) -> None:
    nested = [name for name, sql_type in types.items() if sql_type.endswith("]") or sql_type.startswith("STRUCT")]
    if "nodes" in nested and ("links" in nested or "edges" in nested):
        raise InputError(f"{path} is a graph in node-link JSON, not a table. Read it with {NODE_LINK_WAY_IN}.")
    if len(nested) == len(types) or list(types) == ["json"]:
        raise InputError(
            f'{path} is JSON, but not a table of records such as {{"src": 1, "dst": 2}}. Save one record for each '
            "row, as pandas' to_json(orient='records', lines=True) does."
        )
