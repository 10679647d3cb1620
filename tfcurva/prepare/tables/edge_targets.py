"""The columns of an edge table that say what is to be predicted: `split`, and that of `--edge_label_column`."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tfcurva.columns.encodings import StoredField
from tfcurva.errors import InputError
from tfcurva.prepare.arrays.source import SPLIT_SYNONYMS
from tfcurva.prepare.database import Database, literal, to_matrix
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.labels import MAX_CLASSES, interpret, whole_values
from tfcurva.prepare.tables import missing
from tfcurva.prepare.tables.spelling import warn_of_twins
from tfcurva.store.edge_splits import NO_SPLIT
from tfcurva.store.manifest import EDGE_LABEL, EDGE_SPLIT, SPLIT_NAMES, Label

_SPLIT_CODES = {word: SPLIT_NAMES.index(SPLIT_SYNONYMS.get(word, word)) for word in (*SPLIT_NAMES, *SPLIT_SYNONYMS)}
_SPLIT_CASES = " ".join(f"WHEN {literal(word)} THEN {code}" for word, code in _SPLIT_CODES.items())
SPLIT_CODE = f"(CASE edge_split {_SPLIT_CASES} ELSE {NO_SPLIT} END)::UTINYINT"
_MOST_NUMBERS_BESIDE_NAMES = 20
_LARGEST_LABEL = float(np.finfo(np.float32).max)


class EdgeTargets:
    """Claims those columns of one table, which stages them as the texts `edge_split` and `edge_label`."""

    def __init__(self, file: TableFile) -> None:
        self.file = file
        self.label = file.claim("label", file.options.edge_label_column)
        split = file.find("split")
        words = [text.lower() for text in file.sample(split)] if split and not file.is_numeric(split) else []
        # Under another meaning, such as how a bill was split, the column stays an input.
        is_split = split and _SPLIT_CODES.keys() & words and not file.has_given_role(split)
        self.split = file.take(split, "split") if split and is_split else None
        if self.label and file.typed(self.label).is_list:
            raise InputError(f"{file.path}: column {self.label.name!r} holds lists, but a row has one label.")

    @property
    def staged_fields(self) -> dict[str, str]:
        options = self.file.options
        texts = {
            "edge_split": self.split and f"lower({missing.or_null(self.split.text, options)})",
            "edge_label": self.label and missing.or_null(self.label.with_point, options),
        }
        return {name: text or "NULL::VARCHAR" for name, text in texts.items()}

    def check(self) -> None:
        complaint = "the split is {}, but must be train, valid, test or empty. Mend it, or pass --roles=split=category."
        self.file.refuse(f"NOT {missing.is_among('edge_split', _SPLIT_CODES)}", "edge_split", complaint)


class EdgeLabels:
    """What the labels of all tables are.

    Attributes:
        label: None if no edge has one.
    """

    def __init__(self, database: Database, tables: Sequence[EdgeTargets]) -> None:
        self._database, self._files = database, [table.file for table in tables if table.label]
        self.label: Label | None = None
        self._value = "TRY_CAST(edge_label AS DOUBLE)"
        self._codes: tuple[np.ndarray, np.ndarray] | None = None
        if not self._files:
            return
        options = self._files[0].options
        self._rows = " UNION ALL ".join(f"SELECT edge_label FROM {file.table}" for file in self._files)
        self._is_word = f"{self._value} IS NULL AND NOT {missing.is_missing_number('edge_label', options)}"
        if options.task == "multilabel":
            raise InputError(
                "A row has one label, so --task=multilabel goes with neither --edge_label_column nor --labels."
            )
        classes = self._named_classes(options.task) if any(file.count(self._is_word) for file in self._files) else None
        for file in self._files:
            is_too_large = f"abs({self._value}) > {_LARGEST_LABEL} AND NOT isnan({self._value})"
            file.refuse(is_too_large, "edge_label", "the label {} is too large. Mend it.")
        chunks = database.values(f"SELECT coalesce({self._value}, 'NaN'::DOUBLE) FROM ({self._rows})")
        values = whole_values(chunks)
        if values is not None and len(values) == 0:
            raise InputError(f"{self._files[0].path}: column {options.edge_label_column!r} holds no label.")
        self.label, indices = interpret(values, 1, classes, options.task)
        if options.task not in (None, self.label.task):
            raise InputError(f"--task={options.task} needs whole numbers or names, but these labels are others.")
        if values is not None and indices is not None:
            self._codes = values, np.append(np.where(indices < 0, np.nan, indices), np.nan)

    def fields(self, tables: Sequence[EdgeTargets]) -> dict[str, StoredField]:
        """Those of a relation that these tables hold."""
        fields = {}
        if any(table.label for table in tables):
            fields[EDGE_LABEL] = StoredField(f"[coalesce({self._value}, 'NaN'::DOUBLE)]", 1, self._encode)
        if any(table.split for table in tables):
            fields[EDGE_SPLIT] = StoredField(f"[{SPLIT_CODE}]", 1)
        return fields

    def _encode(self, lists: pa.Array) -> np.ndarray:
        rows = to_matrix(lists)
        if self._codes is None:
            return rows
        values, indices = self._codes
        return indices[np.searchsorted(values, rows)]  # NaN sorts last.

    def _named_classes(self, task: str | None) -> list[str]:
        query = f"SELECT DISTINCT * FROM ({self._rows}) WHERE edge_label IS NOT NULL ORDER BY ALL"
        classes = [name for (name,) in self._database.rows(f"{query} LIMIT {MAX_CLASSES + 1}")]
        numbers = self._database.value(f"SELECT count(DISTINCT {self._value}) FROM ({self._rows})")
        if task == "regression" or (task is None and numbers > _MOST_NUMBERS_BESIDE_NAMES):
            complaint = "the label {} is no number. Mend it, name it in --missing, or pass --task=multiclass."
            for file in self._files:
                file.refuse(self._is_word, "edge_label", complaint)
        if len(classes) > MAX_CLASSES:
            raise InputError(f"The labels of {self._files[0].path} have more than {MAX_CLASSES} distinct values.")
        if all(name.lstrip("-").replace(",", "", 1).isdecimal() for name in classes):
            raise InputError(f"The labels of {self._files[0].path} are numbers with commas. Pass --decimal_comma.")
        warn_of_twins(classes, "labels")
        self._database.run(f"CREATE TYPE edge_class AS ENUM ({', '.join(map(literal, classes))})")
        self._value = "enum_code(edge_label::edge_class)::DOUBLE"
        return classes
