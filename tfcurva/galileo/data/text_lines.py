"""Galileo's text files of vertices or of edges, parsed type by type, with errors that name the file and line."""

from dataclasses import dataclass
from pathlib import Path

import duckdb

from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.galileo.data.schema import Attribute
from tfcurva.prepare.database import Database, opened
from tfcurva.prepare.formats.text_files import compression_of

_LONGEST_LINE_BYTES = 8 << 20


@dataclass
class ParsedType:
    """A table of `file`, `line`, the ids, `weight`, and a list `feature0`, `feature1`, ... for each of `widths`."""

    table: str
    widths: dict[str, int]
    is_weighted: bool


class TextLines:
    def __init__(
        self, database: Database, source: Path, table: str, field_separator: str, array_separator: str
    ) -> None:
        if not source.exists():
            raise InputError(f"{source} does not exist.")
        # Hadoop and Spark leave markers and checksums beside their parts.
        parts = [source] if source.is_file() else sorted(source.glob("[!._]*"))
        self._files = [path for path in parts if path.is_file()]
        self._database, self._table, self._array_separator = database, table, array_separator
        database.run(f"CREATE TABLE {table} (file INTEGER, line BIGINT, fields VARCHAR[])")
        for number, path in enumerate(self._files):
            try:
                with opened(path) as sql_path:
                    database.run(f"""
                        INSERT INTO {table} SELECT {number}, line, string_split(text, {literal(field_separator)})
                        FROM read_csv({sql_path}, auto_detect = false, header = false, columns = {{text: 'VARCHAR'}},
                            delim = chr(31), quote = '', escape = '', strict_mode = false, hive_partitioning = false,
                            compression = '{compression_of(path) or "none"}', max_line_size = {_LONGEST_LINE_BYTES},
                            buffer_size = {2 * _LONGEST_LINE_BYTES}) WITH ORDINALITY AS lines(text, line)
                        WHERE trim(text, ' \t\r') <> ''""")
            except duckdb.InvalidInputException as error:
                raise InputError(f"Cannot read {path}: {str(error).splitlines()[0]}. Save it as UTF-8.") from None

    def parse(self, types: list[list[Attribute]], ids: list[str]) -> list[ParsedType]:
        numbers = ", ".join(literal(number) for number in range(len(types))) or "NULL"
        is_known = f"coalesce(trim(fields[1]) IN ({numbers}), false)"
        self.refuse(self._table, f"NOT {is_known}", "fields[1]", "the schema has no type {}. The files have no header.")
        parsed = [self._parse_type(number, attributes, ids) for number, attributes in enumerate(types)]
        self._database.run(f"DROP TABLE {self._table}")
        return parsed

    def refuse(self, relation: str, condition: str, value: str, complaint: str) -> None:
        if found := self._database.first(f"SELECT file, line, {value} FROM {relation} WHERE {condition} ORDER BY ALL"):
            raise InputError(f"{self._files[found[0]]}, line {found[1]}: {complaint.replace('{}', repr(found[2]), 1)}")

    def _parse_type(self, number: int, attributes: list[Attribute], ids: list[str]) -> ParsedType:
        lines, table = f"(FROM {self._table} WHERE trim(fields[1]) = '{number}')", f"{self._table}_{number}"
        count = 2 + len(ids) + len(attributes)
        # A writer that ends each field with the separator leaves empty ones after the last.
        is_miscounted = f"len(fields) < {count} OR trim(array_to_string(fields[{count + 1}:], '')) <> ''"
        self.refuse(lines, is_miscounted, "len(fields)", f"there are {{}} fields, but type {number} has {count}.")
        columns = {name: _number(f"fields[{place}]", "BIGINT") for place, name in enumerate(ids, 2)}
        for place, name in enumerate(ids, 2):
            self.refuse(lines, f"{columns[name]} IS NULL", f"fields[{place}]", "the id {} is not a 64-bit integer.")
        weight_text = f"fields[{2 + len(ids)}]"
        weight = columns["weight"] = _number(weight_text, "FLOAT")
        self.refuse(
            lines, f"coalesce({weight} < 0, true)", weight_text, "the weight {} must be finite and not negative."
        )

        kept = [(place, entry) for place, entry in enumerate(attributes, 3 + len(ids)) if not entry.is_text]
        for i, (place, attribute) in enumerate(kept):
            text, (checked, stored) = f"fields[{place}]", attribute.sql_types
            texts = f"string_split({text}, {literal(self._array_separator)})" if attribute.is_array else f"[{text}]"
            texts = f"CASE WHEN {attribute.is_array} AND trim({text}) = '' THEN [] ELSE {texts} END"
            columns[f"feature{i}"] = f"list_transform({texts}, lambda x: ({_number('x', checked)})::{stored})"
        selected = ", ".join(f"{sql} AS {name}" for name, sql in columns.items())
        self._database.run(f"CREATE TABLE {table} AS SELECT file, line, {selected} FROM {lines}")

        widths = {}
        for i, (_, attribute) in enumerate(kept):
            complaint = f"value {{}} of attribute {attribute.name!r} is not a finite {attribute.dtype}."
            self.refuse(
                table, f"list_count(feature{i}) < len(feature{i})", f"list_position(feature{i}, NULL)", complaint
            )
            widths[attribute.name] = self._database.value(f"SELECT greatest(max(len(feature{i})), 1) FROM {table}")
        return ParsedType(table, widths, bool(self._database.first(f"SELECT 1 FROM {table} WHERE weight <> 1")))


def _number(text: str, sql_type: str) -> str:
    """Returns SQL that is NULL unless the text is a finite value of this type. A plain cast would round 1.5."""
    value = f"TRY_CAST({text} AS {sql_type})"
    if sql_type == "BOOLEAN":
        return value
    is_exact = f"isfinite({value})" if sql_type in ("FLOAT", "DOUBLE") else f"{value} = TRY_CAST({text} AS DOUBLE)"
    return f"CASE WHEN {is_exact} THEN {value} END"
