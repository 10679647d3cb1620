"""Turns the labels of any table into numbers: those of vertices, of edges, of a file of labels, and of an update."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from absl import logging

from tfcurva.columns.codec import BETWEEN_NAMES, BETWEEN_NUMBERS, without_zero_fraction
from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, StoredField
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile, staged_rows
from tfcurva.prepare.index_lists import multi_hot
from tfcurva.prepare.labels import MAX_CLASSES, UNLABELLED, LabelEncoder, as_stored
from tfcurva.prepare.tables.fields import check_indices, distinct, warn_of_twins
from tfcurva.store.manifest import LABEL, Label

_MOST_NUMBERS_BESIDE_NAMES = 20
_LEAST_CAPTIONS = 20
_NUMBER = "TRY_CAST(x AS DOUBLE)"
_LARGEST_LABEL = float(np.finfo(np.float32).max)


class LabelColumns:
    """The columns of one table that hold its labels. They are staged as a list of texts, `label`."""

    def __init__(self, file: TableFile, columns: list[TableColumn]) -> None:
        self.file, self.columns, self.codec = file, columns, file.options.codec
        self._texts = f"[{', '.join(column.with_point for column in columns)}]"
        if len(columns) != 1:
            return
        (column,), options = columns, file.options
        if (options.label_column or LABEL) in options.index_lists:
            file.note(column.name, separator=BETWEEN_NUMBERS, are_indices=True)
        elif file.is_numeric(column) and file.typed(column).is_list:
            file.note(column.name, separator=BETWEEN_NUMBERS)
        elif column.is_list or options.task == "multilabel":
            file.note(column.name, separator=BETWEEN_NAMES)
        self.codec = file.codec_of(column.name)
        if self.codec.separator:
            self._texts = f"{column.as_list(self.codec.separator).sql}::VARCHAR[]"

    def __bool__(self) -> bool:
        return bool(self.columns)

    @property
    def staged_fields(self) -> dict[str, str]:
        if not self.columns:
            return {"label": "NULL::VARCHAR[]", "doubtful_label": "NULL::VARCHAR"}
        return {
            "label": f"list_transform({self._texts}, lambda x: {self.codec.or_null('x')})",
            "doubtful_label": f"list_filter({self._texts}, lambda x: {self.codec.is_abbreviation('x')})[1]",
        }


class Labels:
    """Reads the staged labels of these tables together. A store's `known` label decides how, and gains new classes.

    Attributes:
        classes: Their names, if they have any.
        numbers: Each row's numbers or the indices of its classes, with NaN where it has none.
    """

    def __init__(self, database: Database, tables: Sequence[LabelColumns], known: Label | None = None) -> None:
        self._database, self._files, self._known = database, [table.file for table in tables], known
        self._codec, self.task = tables[0].codec, known.task if known else tables[0].file.options.task
        self._is_single = all(len(table.columns) <= 1 and not table.codec.separator for table in tables)
        for file in self._files:
            way_out = file.options.advice("name it in --not_missing", "give it another name")
            complaint = f"the label {{}} is taken as missing. If it is a class, {way_out}."
            file.warn("doubtful_label IS NOT NULL", "doubtful_label", complaint)
        truth = "CASE lower(x) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"
        number = _NUMBER if self._is_single and not known else f"coalesce({_NUMBER}, {truth})"
        is_word = f"{number} IS NULL AND NOT {self._codec.is_missing_number('x')}"
        name, self.classes = self._known_classes(known, is_word) if known else ("x", self._find_classes(is_word))
        if self.classes:
            kind = f"{self._files[0].table}_class"
            database.run(f"CREATE OR REPLACE TYPE {kind} AS ENUM ({', '.join(map(literal, self.classes))})")
            number = f"enum_code(({name})::{kind})::DOUBLE"
        else:
            self._refuse(f"abs({number}) > {_LARGEST_LABEL} AND NOT isnan({number})", "the label {} is too large.")
        are_sets = self._codec.are_indices or bool(self.classes and not self._is_single)
        self.numbers = self._as_sets(number) if are_sets else self._as_rows(number)
        if known and not self.classes:
            self._check_numbers(known, number)

    def encoded(self) -> tuple[Label, StoredField]:
        """The manifest's entry for these labels, and the field that stores them on edges."""
        numbers = self.numbers
        chunks = self._database.field_rows(f"FROM {staged_rows(self._files, numbers.sql)}", numbers)
        encode = LabelEncoder(chunks, numbers.width, self.classes, self.task)
        if (label := encode.label) is None:
            raise InputError(f"The column of labels in {self._files[0].path} holds no label. Fill it, or name another.")
        return label, StoredField(
            numbers.sql, numbers.width, lambda lists: as_stored(label, encode(numbers.to_rows(lists)), of_edges=True)
        )

    def _find_classes(self, is_word: str) -> list[str] | None:
        with_words = sum(file.count(f"len({_matching(is_word)}) > 0") for file in self._files)
        if not with_words or self._codec.are_indices:
            return None
        if self.task == "regression":
            self._refuse(
                is_word, "the label {} is no number, as a regression target must be. Mend it, or leave it empty."
            )
        classes, file = self._distinct("x"), self._files[0]
        commas = file.options.advice("pass --decimal_comma", "write them with a point")
        if self._is_single and self.task is None:
            self._check_words_among_numbers(is_word, with_words, commas)
        warn_of_twins(classes, "labels")
        if all(name.lstrip("-").replace(",", "", 1).isdecimal() for name in classes):
            raise InputError(
                f"The labels of {file.path} are numbers with commas, such as {max(classes, key=len)!r}. If those are "
                f"fractions, {commas}. A vertex's list of labels needs --task=multilabel."
            )
        if self._is_single and _LEAST_CAPTIONS <= len(classes) == sum(file.count() for file in self._files):
            logging.warning(
                f"{file.path}: no two rows share a label, so these look like names and not classes. "
                + file.options.advice("--label_column names another column, and --ignore_columns leaves this one out.")
            )
        return classes

    def _check_words_among_numbers(self, is_word: str, with_words: int, commas: str) -> None:
        """One word would make a class of every number. Among a few, as in `1`, `2` and `3+`, that is meant."""
        rows = staged_rows(self._files, "TRY_CAST(label[1] AS DOUBLE) AS x")
        ((count, values, has_fraction),) = self._database.rows(
            f"SELECT count(x), count(DISTINCT x), bool_or(x % 1 <> 0) FROM {rows} WHERE isfinite(x)"
        )
        if count <= with_words:
            return
        way_out = self._files[0].options.advice("name it in --missing", "leave it empty")
        complaint = f"the label {{}} is no number, but most are. Mend it, or {way_out} if it marks a missing one."
        if has_fraction or values > _MOST_NUMBERS_BESIDE_NAMES:
            self._refuse(r"regexp_full_match(x, '-?\d*,\d+')", f"the label {{}} has a comma. For fractions, {commas}.")
            self._refuse(is_word, f"{complaint} For classes, pass --task=multiclass.")
        for file in self._files:
            file.warn(
                f"len({_matching(is_word)}) > 0", f"{_matching(is_word)}[1]", f"{complaint} For now it is a class."
            )

    def _known_classes(self, known: Label, is_word: str) -> tuple[str, list[str] | None]:
        """SQL for a label's name as the store spells it, and all names. A new class comes after the old ones."""
        if known.classes is None:
            self._refuse(
                is_word, "the store's labels are finite numbers, but this one is {}. Mend it, or pass --missing."
            )
            return "x", None
        name = "x" if any(one.endswith(".0") for one in known.classes) else without_zero_fraction("x")
        if all(one.lstrip("-").isdecimal() for one in known.classes):
            whole = f"coalesce(({self._codec.integer('x', 0)})::VARCHAR, x)"
            name = f"CASE WHEN NOT {self._codec.is_missing_number('x')} THEN {whole} END"
        new = sorted(set(self._distinct(name)) - set(known.classes))
        if new and (known.task != "multiclass" or len(known.classes) + len(new) > MAX_CLASSES):
            complaint = "the store has no label {}, and no room for it. Mend it, or import everything again."
            self._refuse(f"{name} = {literal(new[-1])}", complaint)
        if new:
            logging.warning(
                f"{new[0]!r} is a new class, which no model of the old store can predict. New classes: {len(new)}."
            )
        known.classes += new
        known.width = len(known.classes)
        return name, known.classes

    def _check_numbers(self, known: Label, number: str) -> None:
        if known.task == "regression":
            return
        least = UNLABELLED if known.task == "multiclass" else 0
        most = MAX_CLASSES - 1 if known.task == "multiclass" else known.width - 1 if self._codec.are_indices else 1
        is_odd = f"NOT isnan({number}) AND ({number} % 1 <> 0 OR {number} NOT BETWEEN {least} AND {most})"
        self._refuse(is_odd, f"the store's labels are whole numbers from 0 to {most}, but this one is {{}}. Mend it.")
        if known.task == "multiclass":
            known.width = max(known.width, self._largest(f"nullif({self.numbers.sql}[1], 'NaN'::DOUBLE) + 1"))

    def _as_sets(self, number: str) -> StoredField:
        indices = f"list_transform({_matching('x IS NOT NULL')}, lambda x: coalesce({number}, 'NaN'::DOUBLE))"
        for file in self._files:
            check_indices(file, indices)
        self.task, width = "multilabel", self._known.width if self._known else self._largest(f"list_max({indices}) + 1")
        return StoredField(indices, width, partial(multi_hot, width=width, if_null=np.nan))

    def _as_rows(self, number: str) -> StoredField:
        width = self._largest("len(label)")
        if self._known:
            width = 1 if self._known.task == "multiclass" else self._known.width
        complaint = f"there are {{}} labels, but elsewhere {width}. If they are indices, pass --index_lists=label."
        for file in self._files:
            file.refuse(f"len(label) <> {width} AND list_count(label) > 0", "len(label)", complaint)
        padded = f"list_resize(coalesce(label, []), {width})"
        return StoredField(f"list_transform({padded}, lambda x: coalesce({number}, 'NaN'::DOUBLE))", width)

    def _distinct(self, name: str) -> list[str]:
        names = distinct(self._database, self._files, f"unnest(list_transform(label, lambda x: {name}))", MAX_CLASSES)
        if len(names) > MAX_CLASSES:
            complaint = f"with the label {{}}, there would be more than {MAX_CLASSES} classes. Check the column."
            self._refuse(f"{name} = {literal(names[-1])}", complaint)
        return names

    def _largest(self, sql: str) -> int:
        return int(max(self._database.value(f"SELECT greatest(max({sql}), 1) FROM {one.table}") for one in self._files))

    def _refuse(self, condition: str, complaint: str) -> None:
        for file in self._files:
            file.refuse(f"len({_matching(condition)}) > 0", f"{_matching(condition)}[1]", complaint)


def _matching(condition: str) -> str:
    return f"list_filter(label, lambda x: {condition})"
