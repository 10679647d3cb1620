"""`--nodes`: stages one table of vertices, and checks each of its rows."""

from pathlib import Path

from absl import logging

from tfcurva.errors import InputError
from tfcurva.prepare.arrays.source import SPLIT_NAMES, SPLIT_SYNONYMS
from tfcurva.prepare.database import Database, literal
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.tables.fields import (
    check_feature,
    check_indices,
    check_weights,
    feature_sql,
    staged_types,
    weight_fields,
)
from tfcurva.prepare.tables.table_file import MISSING_WORDS, TableColumn, TableFile
from tfcurva.store.manifest import DEFAULT_FEATURE, LABEL

DEFAULT_VERTEX_TYPE = "vertex"
_TOTALS = ("total", "totals", "grand total", "sum")


class VertexTable:
    """Its staged table has `key`, `type`, `split`, `weight`, a list `label` of texts, and a list for each feature."""

    def __init__(
        self, database: Database, type_name: str | None, path: Path, table: str, options: ImportOptions
    ) -> None:
        self.file = file = TableFile(database, path, table, options, least_columns=1)
        key = file.claim(options.id_column, "--id_column", "id")
        # Tables of different types have different columns. The importer checks that some table has each.
        labels = file.claim_matching([options.label_column or LABEL])
        labels = labels or file.claim_matching((options.label_column or "").split(","))
        type_column, weight = file.claim(options.vertex_type_column, ""), file.claim(options.vertex_weight_column, "")
        split_fields = _split_fields(file)
        self.key = key or file.claim_next("--id_column")
        found = {"label_column": labels, "vertex_type_column": type_column, "vertex_weight_column": weight}
        self.options_used = {name for name, columns in found.items() if columns}
        self.has_label, self.has_weight = bool(labels), weight is not None

        categories = {column.name: column for column in file.claim_matching(options.category_columns)}
        floats = _claim_features(file, options)
        if LABEL in (*floats, *categories) or set(floats) & set(categories):
            raise InputError(f"{path}: each feature needs a name of its own, and {LABEL!r} is taken.")
        self.staged_features = {name: f"feature{i}" for i, name in enumerate([*floats, *categories])}
        self.index_lists = set(floats) & set(options.index_lists)
        self.has_label_indices = (options.label_column or LABEL) in options.index_lists

        fields = {
            "key": self.key.text,
            "type": type_column.text if type_column and not type_name else literal(type_name or DEFAULT_VERTEX_TYPE),
            "label": self._label_sql(labels),
            **split_fields,
            **weight_fields(weight),
        }
        fields |= {self.staged_features[name]: feature_sql(columns) for name, columns in floats.items()}
        fields |= {self.staged_features[name]: f"[{_integer(column)}]" for name, column in categories.items()}
        file.stage(fields)

        file.refuse("key IS NULL", "key", f"the id in column {self.key.name!r} is empty.")
        is_header = f"lower(key) = 'id' AND (rowid < 9 OR lower(key) = {literal(self.key.name.lower())})"
        file.refuse(f"{is_header} AND label = ['label']", "key", "this is a header. Keep one, with no rows above it.")
        last = database.first(f"SELECT rowid, key FROM {table} ORDER BY rowid DESC")
        if last and last[1].lower() in _TOTALS:
            logging.warning("%s looks like a row of totals, but is kept as vertex %r.", file.where(last[0]), last[1])
        if "masks" in fields:
            file.refuse(
                "coalesce(masks NOT IN (0, 1), true)",
                "key",
                "vertex {} needs true or false in each mask, and true in at most one.",
            )
        check_weights(file)
        self.widths = dict.fromkeys(self.staged_features, 1)
        for name, columns in floats.items():
            if name in self.index_lists:
                check_indices(file, self.staged_features[name])
            else:
                self.widths[name] = check_feature(database, file, self.staged_features[name], columns)
        for name in categories:
            file.refuse(f"{self.staged_features[name]}[1] IS NULL", "key", f"vertex {{}} needs an integer {name!r}.")
        self.types = staged_types(database, file)
        self.feature_columns = {name: [column.name.lower() for column in columns] for name, columns in floats.items()}

    def _label_sql(self, columns: list[TableColumn]) -> str:
        """Also notes whether the labels are one plain value a row."""
        self.has_plain_label = False
        if len(columns) > 1:
            return f"[{', '.join(column.with_point for column in columns)}]"
        for column in columns:
            if self.has_label_indices or self.file.typed(column).is_list:
                return f"{column.as_list().sql}::VARCHAR[]"
            if self.file.options.task == "multilabel":  # Names may hold spaces.
                return column.as_list(",;|").sql
            self.has_plain_label = True
            return f"[{column.with_point}]"
        return "NULL::VARCHAR[]"


def _claim_features(file: TableFile, options: ImportOptions) -> dict[str, list[TableColumn]]:
    patterns = {name: [name] for name in options.index_lists if name != LABEL} | dict(options.features)
    features = {name: columns for name in patterns if (columns := file.claim_matching(patterns[name]))}
    if not options.features and DEFAULT_FEATURE not in features:
        features = {DEFAULT_FEATURE: file.claim_numeric(), **features}
    return {
        name: [column.as_list() if name in options.index_lists else file.typed(column) for column in columns]
        for name, columns in features.items()
        if columns
    }


def _split_fields(file: TableFile) -> dict[str, str]:
    """`split`, from its column or from those such as `train_mask`. With these, `masks` counts the true ones."""
    words = {**{name: name for name in SPLIT_NAMES}, **SPLIT_SYNONYMS}
    masks = {name: column for word, name in words.items() if (column := file.claim(None, "", f"{word}_mask"))}
    if column := file.claim(None, "", "split"):
        text = f"lower({column.text})"
        synonyms = " ".join(f"WHEN {literal(word)} THEN {literal(name)}" for word, name in SPLIT_SYNONYMS.items())
        return {"split": f"CASE {text} {synonyms} ELSE CASE WHEN {text} NOT IN {MISSING_WORDS} THEN {text} END END"}
    if not masks:
        return {"split": "NULL::VARCHAR"}
    values = {name: f"CASE WHEN {mask.text} IS NULL THEN 0 ELSE {mask.floats} END" for name, mask in masks.items()}
    cases = " ".join(f"WHEN {value} = 1 THEN {literal(name)}" for name, value in values.items())
    return {"split": f"CASE {cases} END", "masks": " + ".join(values.values())}


def _integer(column: TableColumn) -> str:
    # A plain cast would round 1.5.
    whole = f"TRY_CAST({column.sql} AS BIGINT)"
    return f"CASE WHEN {whole} = TRY_CAST({column.sql} AS DOUBLE) THEN {whole} END"
