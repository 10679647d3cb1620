"""`--edges`: stages one table of edges, and checks each of its rows."""

from tfcurva.errors import InputError
from tfcurva.prepare.columns.staging import InputColumns
from tfcurva.prepare.database import Database, literal
from tfcurva.prepare.tables.fields import check_weights, staged_types, weight_fields
from tfcurva.prepare.tables.table_file import TableFile


class EdgeTable:
    """Its staged table has `source_key`, `target_key`, `type` and `weight`, and the fields of its `inputs`."""

    def __init__(self, database: Database, prefix: str | None, file: TableFile) -> None:
        parts = prefix.split(":") if prefix else []
        if len(parts) not in (0, 1, 3) or not all(parts):
            raise InputError(f"--edges takes FILE, TYPE=FILE or SOURCE_TYPE:TYPE:TARGET_TYPE=FILE, but got {prefix}=.")
        # Where the ends' types are not stated, a key names one vertex among all types.
        self.end_types = {"source_key": parts[0], "target_key": parts[2]} if len(parts) == 3 else {}
        self.file = file
        options = file.options

        source = file.claim("key", options.src_column, "--src_column", "src")
        target = file.claim("key", options.dst_column, "--dst_column", "dst")
        self.ends = {
            "source_key": source or file.claim_next("--src_column"),
            "target_key": target or file.claim_next("--dst_column"),
        }
        weight = file.claim("weight", options.weight_column, usual="weight")
        type_column = file.claim("type", None, usual="type")
        self.inputs = InputColumns(file, of_vertices=False)
        self.has_weight = weight is not None
        self.options_used = {"weight_column"} if weight else set()

        fields = {name: column.text for name, column in self.ends.items()}
        fields["type"] = type_column.text if type_column and not prefix else literal(prefix or "edge")
        fields |= weight_fields(weight)
        file.stage(fields | self.inputs.staged_fields)

        for name, column in self.ends.items():
            file.refuse(f"{name} IS NULL", name, f"the id in column {column.name!r} is empty.")
        is_header = "lower(source_key) = 'src' AND lower(target_key) = 'dst'"
        file.refuse(is_header, "source_key", "this is a header. Keep one, and delete the rows above it.")
        check_weights(file)
        self.inputs.check(database)
        self.types = staged_types(database, file) or ([] if type_column and not prefix else [prefix or "edge"])
