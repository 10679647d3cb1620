"""Turns the labels of any table into numbers: those of vertices, of edges, of a file of labels, and of an update."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from tfcurva.columns.codec import BETWEEN_NAMES, BETWEEN_NUMBERS, as_truth, without_zero_fraction
from tfcurva.columns.sql import as_number, literal
from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.database import Database, StoredField
from tfcurva.prepare.formats.first_values import COMMON_WORDS, LEAST_WORDS
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile, staged_rows
from tfcurva.prepare.index_lists import multi_hot
from tfcurva.prepare.labels import MAX_CLASSES, UNLABELLED, LabelEncoder, as_stored
from tfcurva.prepare.tables.fields import check_indices, distinct, plain_spelling
from tfcurva.prepare.tables.whole_labels import reason_for_quantity
from tfcurva.store.manifest import LABEL, Label

_MOST_NUMBERS_BESIDE_NAMES = 20
_LEAST_CAPTIONS = 20
_NUMBER = as_number("x")
_OPEN_ENDED = r"\d+\+|[<>]=? ?\d+"
_OPEN_CASE = "?"
_LARGEST_LABEL = float(np.finfo(np.float32).max)


class LabelColumns:
    """The columns of one table that hold its labels. They are staged as the texts `label`, beside `split_field`."""

    def __init__(self, file: TableFile, columns: list[TableColumn], split_field: str) -> None:
        self.split_field = split_field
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
        self._texts = f"[{file.with_codec(column).with_point}]"
        self.codec = file.codec_of(column.name)
        if self.codec.separator:
            self._texts = f"{column.as_list(self.codec.separator).sql}::VARCHAR[]"

    def __bool__(self) -> bool:
        return bool(self.columns)

    @property
    def staged_fields(self) -> dict[str, str]:
        if not self.columns:
            return {"label": "NULL::VARCHAR[]", "doubtful_label": "NULL::VARCHAR"}
        label = self.codec.or_null("x")
        label = label if _OPEN_CASE in self.codec.not_missing else f"nullif({label}, '{_OPEN_CASE}')"
        return {
            "label": f"list_transform({self._texts}, lambda x: {label})",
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
        number = _NUMBER if self._is_single and not known else f"coalesce({_NUMBER}, {as_truth('x')})"
        is_word = f"{number} IS NULL AND NOT {self._codec.is_missing_number('x')}"
        self._settle_abbreviations(tables, is_word)
        name, self.classes = self._known_classes(known, is_word) if known else self._find_classes(is_word)
        if self._is_single and not known and not self.classes and self.task != "regression":
            name, self.classes = self._settle_whole_numbers(tables)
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

    def _settle_abbreviations(self, tables: Sequence[LabelColumns], is_word: str) -> None:
        """Among names, `NA` is one more if the others look like it, or if gaps are marked in another way."""
        marks = distinct(self._database, self._files, "doubtful_label", 1)
        if not marks or not any(file.count(f"len({_matching(is_word)}) > 0") for file in self._files):
            return
        classes = (self._known.classes or []) if self._known else self._distinct("x")
        look_alike = marks == ["NA"] and all(re.fullmatch("[A-Z]{2}", name) for name in classes)
        has_gaps = any(file.count("label[1] IS NULL AND doubtful_label IS NULL") for file in self._files)
        are_classes = (
            self._is_single and len(marks) == 1 and (marks[0] in classes if self._known else look_alike or has_gaps)
        )
        for table in filter(None, tables):
            file, advice = table.file, table.file.options.advice
            if are_classes:
                file.update("label", "[doubtful_label]", "doubtful_label IS NOT NULL")
                complaint = f"is a class. If it marks a missing one, {advice('name it in --missing', 'leave it empty')}"
            else:
                complaint = (
                    f"is missing. If it is a class, {advice('name it in --not_missing', 'give it another name')}"
                )
            file.tell("doubtful_label IS NOT NULL", "doubtful_label", f"the label {{}} {complaint}.")

    def _settle_whole_numbers(self, tables: Sequence[LabelColumns]) -> tuple[str, list[str] | None]:
        """Sets `task` if they are a quantity. Where -1 is a class, gives SQL for a label's name, and all names."""
        whole, file = self._codec.integer("x", 0), self._files[0]
        rows = staged_rows(self._files, f"list_transform(label, lambda x: {_NUMBER})[1] AS value")
        counts = dict(
            self._database.rows(
                f"SELECT value, count(*) FROM {rows} WHERE isfinite(value) GROUP BY 1 LIMIT {MAX_CLASSES + 1}"
            )
        )
        if not counts or len(counts) > MAX_CLASSES or any(value % 1 for value in counts):
            return "x", None
        values, gaps = sorted(counts), sum(one.count() for one in self._files) - sum(counts.values())
        are_floats = not gaps and all(one.type in ("FLOAT", "DOUBLE") for table in tables for one in table.columns)
        if self.task is None and (reason := reason_for_quantity(values, [counts[one] for one in values], are_floats)):
            self.task = "regression"
            notice(
                f"{file.path}: the labels are taken as a quantity, since {reason}. --task=multiclass makes them "
                "classes."
            )
            return "x", None
        if self.task is None and len(values) > _MOST_NUMBERS_BESIDE_NAMES:
            notice(
                f"{file.path}: the labels are taken as {len(values)} classes. --task=regression makes them a quantity."
            )
        if values[:2] != [UNLABELLED, 0] or self.task == "multilabel":
            return "x", None
        is_marked = f"len({_matching(f'{_NUMBER} = {UNLABELLED}')}) > 0"
        in_splits = [
            sum(one.file.count(f"{one.split_field} IS NOT NULL AND {test}") for one in tables)
            for test in ("true", is_marked)
        ]
        if in_splits[0] and not in_splits[1]:  # No split has such a row, so -1 is the mark of having no label.
            for table in filter(None, tables):
                table.file.note(table.columns[0].name, missing=[*self._codec.missing, str(UNLABELLED)])
            return "x", None
        if not gaps and self.task is None and values != [UNLABELLED, 0, 1]:
            way_out = file.options.advice("pass --missing=-1", "leave it empty")
            with file.doubting():
                self._refuse(
                    f"{_NUMBER} = -1",
                    f"the label {{}} could be a class, or mark a missing one. For a class, pass --task=multiclass. "
                    f"Otherwise {way_out}.",
                )
        notice(
            f"{file.path}: the label -1 is a class. If it marks a missing one, "
            f"{file.options.advice('pass --missing=-1', 'leave it empty')}."
        )
        return f"CASE WHEN NOT {self._codec.is_missing_number('x')} THEN ({whole})::VARCHAR END", [
            str(int(one)) for one in values
        ]

    def _find_classes(self, is_word: str) -> tuple[str, list[str] | None]:
        """SQL for a label's name, and all names. Of several spellings, the first stands for all."""
        with_words = sum(file.count(f"len({_matching(is_word)}) > 0") for file in self._files)
        if not with_words or self._codec.are_indices:
            return "x", None
        if self.task == "regression":
            self._refuse(
                is_word, "the label {} is no number, as a regression target must be. Mend it, or leave it empty."
            )
        classes, file = self._distinct("x"), self._files[0]
        commas = file.options.advice("pass --decimal_comma", "write them with a point")
        if self._is_single and self.task is None:
            self._check_words_among_numbers(is_word, with_words, commas)
        if "," in "".join(classes) and all(name.lstrip("-").replace(",", "", 1).isdecimal() for name in classes):
            raise InputError(
                f"The labels of {file.path} are numbers with commas, such as {max(classes, key=len)!r}. If those are "
                f"fractions, {commas}. A vertex's list of labels needs --task=multilabel."
            )
        are_captions = _LEAST_CAPTIONS <= len(classes) == sum(file.count() for file in self._files)
        if self._is_single and self.task is None and are_captions:
            raise InputError(
                f"{file.path}: no two rows share a label, so these are names and not classes. "
                + file.options.advice("--label_column names another column, and --ignore_columns leaves this one out.")
            )
        return _in_one_spelling("x", [], classes)

    def _check_words_among_numbers(self, is_word: str, with_words: int, commas: str) -> None:
        """One word would make a class of every number. Among a few, as in `1`, `2` and `3+`, that is meant."""
        rows = staged_rows(self._files, f"{as_number('label[1]')} AS x")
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
        if with_words < max(COMMON_WORDS * (count + with_words), LEAST_WORDS):
            is_stray = f"{is_word} AND NOT regexp_full_match(x, '{_OPEN_ENDED}')"
            self._refuse(is_stray, f"{complaint} For a class, pass --task=multiclass.")
        for file in self._files:
            file.tell(
                f"len({_matching(is_word)}) > 0", f"{_matching(is_word)}[1]", "the label {} is a class beside numbers."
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
        name, new = _in_one_spelling(name, known.classes, self._distinct(name))
        if new and (known.task != "multiclass" or len(known.classes) + len(new) > MAX_CLASSES):
            complaint = "the store has no label {}, and no room for it. Mend it, or import everything again."
            self._refuse(f"{name} = {literal(new[-1])}", complaint)
        if new:
            notice(f"{new[0]!r} is a new class, which no model of the old store can predict. New classes: {len(new)}.")
        known.classes += new
        known.width = len(known.classes)
        return name, known.classes

    def _check_numbers(self, known: Label, number: str) -> None:
        if known.task == "regression":
            return
        most = MAX_CLASSES - 1 if known.task == "multiclass" else known.width - 1 if self._codec.are_indices else 1
        is_odd = f"NOT isnan({number}) AND ({number} % 1 <> 0 OR {number} NOT BETWEEN 0 AND {most})"
        self._refuse(
            is_odd,
            f"the store's labels are whole numbers from 0 to {most}, but this one is {{}}. Mend it, or leave it empty.",
        )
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


def _in_one_spelling(name: str, known: list[str], found: list[str]) -> tuple[str, list[str]]:
    """SQL that gives each name in the first spelling of its class, and the classes that are not `known`."""
    first = {plain_spelling(one): one for one in reversed(known)}
    others = {one: first.setdefault(plain_spelling(one), one) for one in sorted(set(found).difference(known))}
    twins = {one: spelling for one, spelling in others.items() if one != spelling}
    for one, spelling in list(twins.items())[:1]:
        notice(f"The labels {spelling!a} and {one!a} are one class. Such spellings: {len(twins)}.")
    cases = "".join(f" WHEN {literal(one)} THEN {literal(spelling)}" for one, spelling in twins.items())
    return f"CASE {name}{cases} ELSE {name} END" if twins else name, [one for one in others if one not in twins]


def _matching(condition: str) -> str:
    return f"list_filter(label, lambda x: {condition})"
