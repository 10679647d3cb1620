"""Turns the staged texts of labels into numbers, classes or sets."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
from absl import logging

from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, literal, to_matrix
from tfcurva.prepare.index_lists import multi_hot
from tfcurva.prepare.labels import MAX_CLASSES, write_labels
from tfcurva.prepare.tables import missing
from tfcurva.prepare.tables.fields import check_indices
from tfcurva.prepare.tables.spelling import warn_of_twins
from tfcurva.prepare.tables.vertex_rows import distinct, in_order
from tfcurva.prepare.tables.vertex_tables import VertexTable
from tfcurva.store.manifest import VertexType
from tfcurva.store.writer import StoreWriter

Labelled = list[tuple[VertexType, list[VertexTable]]]
_MOST_NUMBERS_BESIDE_NAMES = 20
_LEAST_CAPTIONS = 20
_NUMBER = "TRY_CAST(x AS DOUBLE)"


def write_table_labels(writer: StoreWriter, database: Database, labelled: Labelled, task: str | None) -> None:
    tables = list(dict.fromkeys(table for _, tables in labelled for table in tables))
    if not tables:
        return
    options = tables[0].file.options
    for table in tables:
        _clear_missing(database, table)
    are_plain = all(table.has_plain_label for table in tables if table.has_label)
    number = _NUMBER if are_plain else f"coalesce({_NUMBER}, CASE lower(x) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END)"
    words = f"list_filter(label, lambda x: {number} IS NULL AND NOT {missing.is_missing_number('x', options)})"
    has_words = any(database.first(f"SELECT 1 FROM {table.file.table} WHERE len({words}) > 0") for table in tables)
    classes, are_indices = None, tables[0].has_label_indices
    if has_words and not are_indices:
        for table in tables if task == "regression" else ():
            table.file.refuse(f"len({words}) > 0", f"{words}[1]", "a regression target must be a number, but is {}.")
        if are_plain and task is None:
            _check_words_among_numbers(database, tables, words)
        classes = distinct(database, tables, "unnest(label)", "label", MAX_CLASSES)
        _check_names(classes, tables[0])
        if are_plain and _LEAST_CAPTIONS <= len(classes) == sum(table.file.count() for table in tables):
            logging.warning(
                f"{tables[0].file.path}: no two vertices share a label, so these look like names and not classes. "
                "--label_column names another column, and --ignore_columns leaves this one out."
            )
        database.run(f"CREATE TYPE class AS ENUM ({', '.join(map(literal, classes))})")
        number = "enum_code(x::class)::DOUBLE"
    numbers = f"list_transform(label, lambda x: coalesce({number}, 'NaN'::DOUBLE))"

    def widest(sql: str) -> int:
        return int(max(database.value(f"SELECT coalesce(max({sql}), 1) FROM {table.file.table}") for table in tables))

    convert: Callable[[pa.Array], np.ndarray]
    if are_indices or (classes and not are_plain):
        numbers = (
            numbers
            if are_indices
            else f"list_transform(list_filter(label, lambda x: x IS NOT NULL), lambda x: {number})"
        )
        for table in tables:
            check_indices(table.file, numbers)
        width, task = widest(f"list_max({numbers}) + 1"), "multilabel"
        convert = lambda lists: multi_hot(lists, width, np.nan)  # noqa: E731
    else:
        width, convert = max(widest("len(label)"), 1), to_matrix
        complaint = f"there are {{}} labels, but elsewhere {width}. If they are indices, pass --index_lists=label."
        for table in tables:
            table.file.refuse(f"len(label) NOT IN (0, {width})", "len(label)", complaint)
        numbers = f"list_resize(coalesce({numbers}, []), {width}, 'NaN'::DOUBLE)"

    def rows(vertex_type: VertexType, tables: list[VertexTable]) -> Iterator[np.ndarray]:
        for batch in database.batches(
            in_order(vertex_type, [table.file.table for table in tables], numbers), 8 * width
        ):
            yield convert(batch.column(0))

    write_labels(writer, [(entry, rows(entry, tables)) for entry, tables in labelled], classes, task)


def _clear_missing(database: Database, table: VertexTable) -> None:
    file = table.file
    is_missing = missing.is_missing("x", file.options)
    doubtful = f"list_filter(label, lambda x: {is_missing} AND NOT {missing.is_marker('x', file.options)})"
    complaint = "the label {} is taken as missing. If it is a class, name it in --not_missing."
    file.warn(f"len({doubtful}) > 0", f"{doubtful}[1]", complaint)
    database.run(f"""
        UPDATE {file.table} SET label = list_transform(label, lambda x: CASE WHEN NOT {is_missing} THEN x END)
        WHERE len(list_filter(label, lambda x: x IS NOT NULL AND {is_missing})) > 0""")


def _check_words_among_numbers(database: Database, tables: list[VertexTable], words: str) -> None:
    """One word would make a class of every number. Among a few, as in `1`, `2` and `3+`, that is meant."""
    numbers = " UNION ALL ".join(f"SELECT TRY_CAST(label[1] AS DOUBLE) AS x FROM {one.file.table}" for one in tables)
    ((count, values, has_fraction),) = database.rows(
        f"SELECT count(x), count(DISTINCT x), bool_or(x % 1 <> 0) FROM ({numbers}) WHERE isfinite(x)"
    )
    if count <= sum(table.file.count(f"len({words}) > 0") for table in tables):
        return
    complaint = "the label {} is no number, but most are. Mend it, or name it in --missing if it marks a missing one."
    for table in tables:
        if has_fraction or values > _MOST_NUMBERS_BESIDE_NAMES:
            has_comma = rf"regexp_full_match({words}[1], '-?\d*,\d+')"
            table.file.refuse(
                has_comma, f"{words}[1]", "the label {} has a comma. For fractions, pass --decimal_comma."
            )
            table.file.refuse(f"len({words}) > 0", f"{words}[1]", f"{complaint} For classes, pass --task=multiclass.")
        table.file.warn(f"len({words}) > 0", f"{words}[1]", f"{complaint} For now it is a class.")


def _check_names(classes: list[str], table: VertexTable) -> None:
    warn_of_twins(classes, "labels")
    if all(name.lstrip("-").replace(",", "", 1).isdecimal() for name in classes):
        raise InputError(
            f"The labels of {table.file.path} are numbers with commas, such as {max(classes, key=len)!r}. Pass "
            "--decimal_comma if those are fractions, or --task=multilabel if they are lists."
        )
