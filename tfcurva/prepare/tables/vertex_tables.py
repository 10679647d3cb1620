"""`--nodes`: stages one table of vertices, and checks each of its rows."""

from collections.abc import Mapping

from tfcurva.columns.sql import literal
from tfcurva.notices import notice
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats import conventions
from tfcurva.prepare.formats.csv_dialect import second_header_complaint
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.tables.fields import check_weights, staged_types, weight_fields
from tfcurva.prepare.tables.ids import check_present, name_keyless_rows
from tfcurva.prepare.tables.input_columns import InputColumns
from tfcurva.prepare.tables.key_columns import claim_named_id, settle_id
from tfcurva.prepare.tables.labels import LabelColumns
from tfcurva.prepare.tables.time_column import TimeColumn
from tfcurva.store.manifest import LABEL

DEFAULT_VERTEX_TYPE = "vertex"
_NEARLY_ALL = 0.9
_TOTALS = ("total", "totals", "grand total", "sum")


class VertexTable:
    """Its staged table has `key`, `type`, `split`, `weight`, a list `label` of texts, and its `inputs`."""

    def __init__(
        self, database: Database, type_name: str | None, file: TableFile, further: Mapping[str, str] | None = None
    ) -> None:
        """`further` expressions are staged too, under their names."""
        self.file = file
        options = file.options
        key = claim_named_id(file)
        # Tables of different types have different columns. The importer checks that some table has each.
        self.labels = labels = LabelColumns(file, _claim_labels(file), "split")
        if key and not type_name and not options.vertex_type_column:
            type_name = conventions.id_space(key.name)
        type_column = file.claim("type", options.vertex_type_column, () if type_name else conventions.VERTEX_TYPES)
        self.weight = file.claim("weight", options.vertex_weight_column)
        self.time = TimeColumn(file, options.vertex_time_column)
        split_fields = _split_fields(file, bool(labels))
        self.key = settle_id(file, key)
        self.inputs = InputColumns(file, of_vertices=True)

        fields = {
            "key": self.key.text,
            "type": type_column.text if type_column and not type_name else literal(type_name or DEFAULT_VERTEX_TYPE),
            **labels.staged_fields,
            **split_fields,
            **weight_fields(file, self.weight),
            **self.time.staged_fields,
            **(further or {}),
        }
        file.stage(fields | self.inputs.staged_fields)

        if file.is_of_database and options.findings is None:
            is_missing = self.key.codec.is_missing_number if file.is_numeric(self.key) else self.key.codec.is_marker
            file.update("key", "NULL", is_missing("key"))
            name_keyless_rows(file)
        check_present(file, "key", self.key)
        is_header = f"lower(key) = 'id' AND (rowid < 9 OR lower(key) = {literal(self.key.name.lower())})"
        file.refuse(f"{is_header} AND label = ['label']", "key", second_header_complaint(options))
        last = database.first(f"SELECT rowid, key FROM {file.table} ORDER BY rowid DESC")
        if last and last[1].lower() in _TOTALS:
            is_total = file.is_numeric(self.key)  # Among names, it may be one more.
            notice(
                f"{file.where(last[0])} looks like a row of totals, {'and is left out' if is_total else 'but is kept'}."
            )
            database.run(f"DELETE FROM {file.table} WHERE rowid = {last[0]} AND {is_total}")
        if "masks" in fields:
            file.refuse(
                "coalesce(masks NOT IN (0, 1), true)",
                "key",
                "vertex {} needs true or false in each mask, and true in at most one.",
            )
        check_weights(file, self.weight)
        self.inputs.check(database)
        self.types = staged_types(database, file)


def _claim_labels(file: TableFile) -> list[TableColumn]:
    if chosen := file.options.label_column:
        return file.claim_matching([chosen], "label") or file.claim_matching(chosen.split(","), "label")
    if (column := file.find("Label")) and not file.is_of_database and _holds_captions(file, column):
        notice(
            f"{file.path}: column 'Label' gives each vertex a name of its own, as in Gephi, so it is not taken for the "
            "classes. --label_column names their column."
        )
        file.set_aside(column, "key")
    column = file.claim("label", None, [LABEL])
    return [column] if column else []


def _holds_captions(file: TableFile, column: TableColumn) -> bool:
    if [other.name for other in file.columns[:2]] != ["Id", "Label"]:
        return False
    texts = file.sample(column)
    nearly_all_differ = len(set(texts)) > _NEARLY_ALL * len(texts)
    return nearly_all_differ and (not file.is_numeric(column) or texts == file.sample(file.columns[0]))


def _split_fields(file: TableFile, has_labels: bool) -> dict[str, str]:
    """Stages `split`, from its column or from masks such as `train_mask`. `masks` counts a row's true ones."""
    words = conventions.SPLIT_WORDS
    masks = {name: column for word, name in words.items() if (column := file.claim("split", None, [f"{word}_mask"]))}
    if column := file.claim("split", "split" if has_labels and file.is_of_database else None, ["split"]):
        text = f"lower({column.text})"
        synonyms = " ".join(f"WHEN {literal(word)} THEN {literal(name)}" for word, name in words.items())
        is_missing = column.codec.is_missing_number(column.text)
        return {"split": f"CASE WHEN NOT {is_missing} THEN CASE {text} {synonyms} ELSE {text} END END"}
    if not masks:
        return {"split": "NULL::VARCHAR"}
    values = {
        name: f"coalesce(TRY_CAST({mask.text} AS BOOLEAN)::FLOAT, nullif({mask.numbers}, 'NaN'::FLOAT), 0)"
        for name, mask in masks.items()
    }
    cases = " ".join(f"WHEN {value} = 1 THEN {literal(name)}" for name, value in values.items())
    return {"split": f"CASE {cases} END", "masks": " + ".join(values.values())}
