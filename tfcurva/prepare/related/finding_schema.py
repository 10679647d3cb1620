"""Completes a schema: the keys, references and times of the tables that it does not list."""

import collections

from tfcurva.notices import notice
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats import names
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.related.finding_keys import KeyFinder, plain_columns
from tfcurva.prepare.related.schema import TableSchema
from tfcurva.prepare.related.survey import Survey
from tfcurva.prepare.tables.finding_times import find_time

# Nearly every order has items, and a race has many results. Only some orders have a return, which came later.
_NEARLY_EVERY, _FEW_WITHOUT, _MANY_EACH = 0.8, 2, 5


def complete_schema(
    database: Database,
    tables: dict[str, list[TableFile]],
    given: dict[str, TableSchema],
    declared: dict[str, TableSchema],
) -> dict[str, TableSchema]:
    """The `given` tables as they are, and the others as they are found, beyond what a database has `declared`."""
    found = [name for name in tables if name not in given]
    schema = {name: given.get(name) or declared.get(name, TableSchema()) for name in tables}
    if not found:
        return schema
    for name in found:
        schema[name].time = find_time(tables[name][0], plain_columns(tables[name][0]), may_be_later=False)
    survey = Survey(database)
    finder = KeyFinder(survey, tables, schema)
    for name in (one for one in found if not survey.rows[one]):
        schema[name] = TableSchema(skip=True)
        notice(f"Table {name} has no rows, and is left out.")
    for table in (schema[name] for name in found):
        table.references = {column: one for column, one in table.references.items() if not schema[one].skip}
    found = [name for name in found if not schema[name].skip]
    finder.find_keys(found)
    for name in found:
        table = schema[name]
        table.references = finder.find_references(name)
        has_both_ends = all(
            isinstance(parent, str) and survey.values[name][column].present == survey.rows[name]
            for column, parent in table.references.items()
        )
        table.edges = not table.key and len(table.references) == 2 and has_both_ends
    survey.drop()
    parents = {parent for name, table in schema.items() for parent in table.all_parents if parent != name}
    for name in (one for one in found if not schema[one].time and one not in parents):
        schema[name].time = find_time(tables[name][0], plain_columns(tables[name][0]), may_be_later=True)

    def belongs(child: str, column: str) -> bool:
        values, parent_rows = survey.values[child][column], survey.rows[schema[child].references[column]]
        covered = finder.matches[child, column].covered if (child, column) in finder.matches else 0
        return (
            covered >= _NEARLY_EVERY
            or (1 - covered) * parent_rows <= _FEW_WITHOUT
            or values.present >= _MANY_EACH * values.distinct
        )

    links = [
        (name, column)
        for name in found
        for column, parent in schema[name].references.items()
        if not schema[name].time and isinstance(parent, str) and parent in schema and belongs(name, column)
    ]
    _pass_times_on(schema, links)
    return schema


def _pass_times_on(schema: dict[str, TableSchema], links: list[tuple[str, str]]) -> None:
    """Each link is a table without a time, and a reference to rows that it belongs to. Only events pass a time on."""
    children = collections.defaultdict(list)
    for child, column in links:
        children[schema[child].references[column]].append((child, column))
    level = [
        name
        for name, table in schema.items()
        if table.time_from or (table.time and names.is_event(name, table.time[0], bool(table.references)))
    ]
    reached = set(level)
    while level:  # A table takes its time from the level before its own, so there is no circle.
        passed = [
            (child, column)
            for parent in level
            for child, column in children[parent]
            if child not in reached and child not in schema[parent].all_parents
        ]
        for child, column in passed:
            schema[child].time_from.append(column)
        level = list(dict.fromkeys(child for child, _ in passed))
        reached.update(level)
