"""Turns what a database declares into the start of a schema."""

from collections.abc import Mapping, Sequence

from tfcurva.notices import notice
from tfcurva.prepare.databases.snapshot import Declared
from tfcurva.prepare.formats import names
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.related.schema import TableSchema


def declared_schema(declared: Mapping[str, Declared], files: Mapping[str, list[TableFile]]) -> dict[str, TableSchema]:
    """For the tables that have `files`."""
    by_spelling = {name.lower(): name for name in files} | {name: name for name in files}  # SQLite ignores case.
    links = []
    for name in files:
        places = {column.lower(): place for place, column in enumerate(declared[name].types)}
        for columns, written, theirs in sorted(declared[name].foreign_keys, key=lambda one: places[one[0][0].lower()]):
            if parent := by_spelling.get(written.replace(":", "_")) or by_spelling.get(written.lower()):
                links.append((name, columns, parent, _lowered(theirs or declared[parent].key)))
            elif written not in declared:
                notice(f"Table {name} declares a reference to {written}, which is not among the tables.")
    schema = {name: TableSchema(key=list(declared[name].key)) for name in files}
    for name, table in schema.items():
        # References to a unique column, such as a code, make that the key, unless others need the primary one.
        wanted = [theirs for *_, parent, theirs in links if parent == name]
        if wanted and sorted(_lowered(table.key)) not in map(sorted, wanted):
            table.key = [files[name][0].column_named(column).name for column in wanted[0]]
    for name, columns, parent, theirs in links:
        key = _lowered(schema[parent].key)
        if sorted(key) == sorted(theirs) and len(key) == len(columns):
            listed = ",".join(files[name][0].column_named(columns[theirs.index(part)]).name for part in key)
            schema[name].references[listed] = parent
        else:
            notice(f"Table {name} refers to {parent} by {', '.join(theirs)}, which is not its key. That makes no edge.")
    parents = {parent for *_, parent, _ in links}
    for name, table in schema.items():
        if name not in parents and len(table.references) == 2 and sorted(table.references) == sorted(table.key):
            table.key = []  # It only joins two tables, so its rows become edges.
        table.roles = dict.fromkeys(_codes_in(declared[name], table, files[name][0]), "category")
    return schema


def _codes_in(declared: Declared, table: TableSchema, file: TableFile) -> list[str]:
    """Digits in a column of text, such as a postal code, are no amount. A table of only text declares nothing."""
    if len(declared.texts) == len(declared.types):
        return []
    keys = {*declared.key, *table.key, *(part for listed in table.references for part in listed.split(","))}
    columns = [file.column_named(name) for name in declared.texts if name not in keys]
    return [
        column.name
        for column in columns
        if file.is_numeric(column)
        and not (names.is_key_like(column.name) or names.may_hold_time(column.name) or column in file.given_roles())
        and all(map(str.isdecimal, file.sample(column)))
    ]


def _lowered(columns: Sequence[str]) -> list[str]:
    return [column.lower() for column in columns]
