"""`--nodes`: stages one table of vertices, and checks each of its rows."""

from tfcurva.errors import InputError
from tfcurva.prepare.database import Database, literal
from tfcurva.prepare.table_fields import (
    TableOptions,
    check_feature,
    check_weights,
    feature_sql,
    split_prefix,
    staged_types,
    weight_fields,
)
from tfcurva.prepare.table_file import MISSING_WORDS, TableColumn, TableFile
from tfcurva.store.manifest import DEFAULT_FEATURE, LABEL

DEFAULT_VERTEX_TYPE = "vertex"
_SPLIT_SYNONYMS = {"training": "train", "val": "valid", "validation": "valid", "dev": "valid", "testing": "test"}


class VertexTable:
    """Its staged table has `key`, `type`, `label`, `split` and `weight`, and a list column for each feature."""

    def __init__(self, database: Database, argument: object, table: str, options: TableOptions) -> None:
        type_name, path = split_prefix(argument)
        self.file = file = TableFile(database, path, table, options.header, least_columns=1)

        def claim_if_present(name: str | None, usual: str | None = None) -> TableColumn | None:
            # Tables of different types have different columns. The importer checks that some table has it.
            return file.claim(None, "", name or usual)

        key = file.claim(options.id_column, "--id_column", "id")
        label, split = claim_if_present(options.label_column, LABEL), claim_if_present("split")
        type_column, weight = (
            claim_if_present(options.vertex_type_column),
            claim_if_present(options.vertex_weight_column),
        )
        self.key = key or file.claim_next("--id_column")
        if label and label.is_list:
            raise InputError(f"{path}: the label column {label.name!r} holds lists, but must hold one value a row.")
        self.has_label, self.has_weight = label is not None, weight is not None

        categories = {column.name: column for column in file.claim_matching(options.category_columns)}
        floats = {name: file.claim_matching(patterns) for name, patterns in options.features.items()}
        if not options.features:
            floats[DEFAULT_FEATURE] = file.claim_numeric()
        floats = {name: columns for name, columns in floats.items() if columns}
        if LABEL in (*floats, *categories) or set(floats) & set(categories):
            raise InputError(f"{path}: each feature needs a name of its own, and {LABEL!r} is taken.")
        self.staged_features = {name: f"feature{i}" for i, name in enumerate([*floats, *categories])}

        synonyms = " ".join(f"WHEN {literal(word)} THEN {literal(name)}" for word, name in _SPLIT_SYNONYMS.items())
        split_text = f"lower({split.text})" if split else "NULL::VARCHAR"
        fields = {
            "key": self.key.text,
            "type": type_column.text if type_column and not type_name else literal(type_name or DEFAULT_VERTEX_TYPE),
            "label": label.text if label else "NULL::VARCHAR",
            "split": f"CASE {split_text} {synonyms} ELSE {_unless_missing(split_text)} END",
            **weight_fields(weight),
        }
        fields |= {self.staged_features[name]: feature_sql(columns) for name, columns in floats.items()}
        fields |= {self.staged_features[name]: f"[{_integer(column)}]" for name, column in categories.items()}
        file.stage(fields)

        file.refuse("key IS NULL", "key", f"the id in column {self.key.name!r} is empty.")
        check_weights(file)
        self.widths = {
            name: check_feature(database, file, self.staged_features[name], columns) for name, columns in floats.items()
        }
        for name in categories:
            self.widths[name] = 1
            file.refuse(f"{self.staged_features[name]}[1] IS NULL", "key", f"vertex {{}} needs an integer {name!r}.")
        self.types = staged_types(database, file)
        self.feature_columns = {name: [column.name for column in columns] for name, columns in floats.items()}


def _unless_missing(text: str) -> str:
    return f"CASE WHEN {text} NOT IN {MISSING_WORDS} THEN {text} END"


def _integer(column: TableColumn) -> str:
    # A plain cast would round 1.5.
    whole = f"TRY_CAST({column.sql} AS BIGINT)"
    return f"CASE WHEN {whole} = TRY_CAST({column.sql} AS DOUBLE) THEN {whole} END"
