"""The columns of an edge table that say what is to be predicted: `split`, and that of `--edge_label_column`."""

from tfcurva.columns.sql import is_among, literal
from tfcurva.errors import InputError
from tfcurva.prepare.formats.conventions import SPLIT_WORDS
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.tables.labels import LabelColumns
from tfcurva.store.edge_splits import NO_SPLIT
from tfcurva.store.manifest import SPLIT_NAMES

_SPLIT_CASES = " ".join(f"WHEN {literal(word)} THEN {SPLIT_NAMES.index(name)}" for word, name in SPLIT_WORDS.items())
SPLIT_CODE = f"(CASE edge_split {_SPLIT_CASES} ELSE {NO_SPLIT} END)::UTINYINT"


class EdgeTargets:
    """Claims those columns of one table, which stages them as `edge_split` and `label`."""

    def __init__(self, file: TableFile, label_column: str | None) -> None:
        self.file = file
        label = file.claim("label", label_column)
        self.labels = LabelColumns(file, [label] if label else [], "edge_split")
        if self.labels.codec.separator:
            raise InputError(f"{file.path}: a row has one label, so it can be neither a list nor --task=multilabel.")
        split = file.find("split")
        words = [text.lower() for text in file.sample(split)] if split and not file.is_numeric(split) else []
        # Under another meaning, such as how a bill was split, the column stays an input.
        is_split = split and SPLIT_WORDS.keys() & words and not file.has_given_role(split)
        self.split = file.take(split, "split") if split and is_split else None

    @property
    def staged_fields(self) -> dict[str, str]:
        split = f"lower({self.split.codec.or_null(self.split.text)})" if self.split else "NULL::VARCHAR"
        return {"edge_split": split, **self.labels.staged_fields}

    def check(self) -> None:
        way_out = self.file.options.advice("Mend it, or pass --roles=split=category.", "Mend it.")
        complaint = f"the split is {{}}, but must be train, valid, test or empty. {way_out}"
        self.file.refuse(f"NOT {is_among('edge_split', SPLIT_WORDS)}", "edge_split", complaint)
