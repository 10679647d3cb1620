"""Finds each table's key and references by their names, and checks them against the values."""

from absl import logging

from tfcurva.prepare.database import Database
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.related import names
from tfcurva.prepare.related.finding_times import find_time, pass_times_on
from tfcurva.prepare.related.folder import column_named
from tfcurva.prepare.related.schema import TableSchema
from tfcurva.prepare.related.survey import KeyValues, Survey

# A few bad rows do not count against a key, so that they are reported.
_NEARLY_ALL, _MOST = 0.9, 0.5
_EDIT = "A file from --write_schema can say otherwise."


def complete_schema(
    database: Database, tables: dict[str, list[TableFile]], given: dict[str, TableSchema]
) -> dict[str, TableSchema]:
    """The `given` tables as they are, and the others as they are found."""
    found = [name for name in tables if name not in given]
    schema = {name: given.get(name, TableSchema()) for name in tables}
    if not found:
        return schema
    finder = _KeyFinder(database, tables, schema)
    for name in found:
        schema[name].skip = finder.surveys[name].rows == 0
        if schema[name].skip:
            logging.warning(f"Table {name} has no rows, and is left out.")
        else:
            schema[name].key = finder.find_key(name)
    found = [name for name in found if not schema[name].skip]
    for name in found:
        table = schema[name]
        table.references = finder.find_references(name)
        table.edges = not table.key and len(table.references) == 2
        table.time = find_time(database, name, tables[name][0])
    pass_times_on(schema, found)
    for survey in finder.surveys.values():
        survey.drop()
    return schema


class _KeyFinder:
    def __init__(self, database: Database, tables: dict[str, list[TableFile]], schema: dict[str, TableSchema]) -> None:
        self._schema = schema
        self._columns = {name: _plain_columns(shards[0]) for name, shards in tables.items()}
        for name, shards in tables.items():
            schema[name].key = [column_named(shards[0], column).name for column in schema[name].key]
        self.surveys = {name: Survey(database, shards, self._candidates(name)) for name, shards in tables.items()}

    def find_key(self, table: str) -> list[str]:
        survey = self.surveys[table]
        for column in survey.values:
            is_named_so = names.letters(column) == "id" or names.names_table(column, table)
            if is_named_so and (names.is_key_like(column) or survey.values[column].distinct == survey.rows):
                return [column]
        for column in self._columns[table][:1]:
            is_of_another = any(names.ends_in_table(column, other) for other in self._schema if other != table)
            has_rival = len(self._columns[table]) > 1 and names.is_key_like(self._columns[table][1])
            least = 1 if has_rival or not names.is_key_like(column) else _NEARLY_ALL
            if column in survey.values and not is_of_another and survey.values[column].distinct >= least * survey.rows:
                return [column]
        return []

    def find_references(self, table: str) -> dict[str, str]:
        references = {}
        for column, values in self.surveys[table].values.items():
            is_own_key = [column] == self._schema[table].key
            if values.present and (parent := self._parent_of(table, column, is_own_key)):
                references[column] = parent
        return references

    def _candidates(self, table: str) -> list[str]:
        """The columns that may be keys, by their names."""
        firsts = {other: names.letters(columns[0]) for other, columns in self._columns.items() if columns}
        elsewhere = {names.letters(one) for other in self._columns if other != table for one in self._columns[other]}
        return [
            column
            for place, column in enumerate(self._columns[table])
            if names.is_key_like(column)
            or names.suggests_own_table(column)
            or column in self._schema[table].key
            or any(names.ends_in_table(column, other) for other in self._schema)
            or any(names.letters(column) == first for other, first in firsts.items() if other != table)
            or (place == 0 and names.letters(column) in elsewhere)
        ]

    def _keys_of(self, table: str) -> KeyValues | None:
        schema = self._schema[table]
        return self.surveys[table].values.get(schema.key[0]) if len(schema.key) == 1 and not schema.skip else None

    def _is_named_for(self, column: str, parent: str) -> bool:
        key = names.letters(self._schema[parent].key[0])
        return names.ends_in_table(column, parent) or (key != "id" and names.letters(column).endswith(key))

    def _parent_of(self, table: str, column: str, is_own_key: bool) -> str | None:
        survey = self.surveys[table]
        parents = {name: keys for name in self._schema if (keys := self._keys_of(name))}
        if is_own_key:
            parents = {name: keys for name, keys in parents.items() if self._extends(table, name)}
        named = {
            name: survey.share_among(column, keys) for name, keys in parents.items() if self._is_named_for(column, name)
        }
        if named:
            # Of `order_items` and `items`, the longer name says more.
            best = max(named, key=lambda name: (named[name] >= _MOST, names.names_table(column, name), len(name)))
            if named[best] >= _MOST:
                return best
            if best == table:  # Such as `user_code` in `users`.
                return None
            logging.warning(
                f"Column {column!r} of table {table} is not taken to refer to {best}, since only {named[best]:.0%} of "
                f"its values are keys there. {_EDIT}"
            )
            return None
        if is_own_key or not (names.is_key_like(column) or names.suggests_own_table(column)):
            return None
        return self._parent_by_values(table, column, parents)

    def _extends(self, table: str, other: str) -> bool:
        """Of two tables with the same key, the one that is named after it, or else the larger, is the parent."""
        if names.names_table(self._schema[table].key[0], table):
            return False
        standing = {
            name: (names.names_table(self._schema[name].key[0], name), self.surveys[name].rows, name)
            for name in (table, other)
        }
        return standing[table] < standing[other]

    def _parent_by_values(self, table: str, column: str, parents: dict[str, KeyValues]) -> str | None:
        survey = self.surveys[table]
        holders = [name for name, keys in parents.items() if survey.share_among(column, keys) >= _NEARLY_ALL]
        if table in holders and names.suggests_own_table(column):
            return table
        if not names.is_key_like(column):
            return None
        # Small integers are among the keys of most tables. Those of a real reference reach far into them.
        holders = [
            name
            for name in holders
            if not parents[name].are_integers or (name != table and survey.reach_among(column, parents[name]) > _MOST)
        ]
        said = f"Column {column!r} of table {table} names no table"
        if len(holders) == 1:
            logging.warning(f"{said}, but is taken to refer to {holders[0]}, which has its values as keys. {_EDIT}")
            return holders[0]
        values, implied = survey.values[column], names.subject(column)
        if holders:
            logging.warning(f"{said}, and its values fit {' and '.join(holders)}, so it refers to none. {_EDIT}")
        elif values.distinct < _NEARLY_ALL * values.present and implied and implied not in self._schema:
            logging.warning(f"{said}, so its values become vertices of a type of their own, {implied}. {_EDIT}")
            return implied
        else:
            logging.warning(f"{said} and hardly repeats, so it refers to none. {_EDIT}")
        return None


def _plain_columns(file: TableFile) -> list[str]:
    """The columns that could hold keys. A saved index or an ignored column is passed over."""
    ignored = {column for column, role in file.given_roles().items() if role != "key"}
    columns = [column for column in file.columns if not (column.is_list or column.is_opaque or column in ignored)]
    return [column.name for column in columns if not file.is_saved_index(column)]
