"""`--edges`: stages one table of edges, and checks each of its rows."""

from collections.abc import Collection

from absl import logging

from tfcurva.columns.sql import is_among, literal
from tfcurva.errors import InputError
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats import conventions
from tfcurva.prepare.formats.csv_dialect import second_header_complaint
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.tables.edge_targets import EdgeTargets
from tfcurva.prepare.tables.fields import check_weights, staged_types, weight_fields
from tfcurva.prepare.tables.ids import check_present
from tfcurva.prepare.tables.input_columns import InputColumns
from tfcurva.prepare.tables.key_columns import EdgeEnds
from tfcurva.prepare.tables.time_column import TimeColumn

_DEFAULT_EDGE_TYPE = "edge"


class PairTable:
    """A table that only names edges, by their ends and perhaps their `time`. It is staged as an `EdgeTable` is."""

    def __init__(self, file: TableFile, relation: str, time: TimeColumn) -> None:
        self.file, self.types, self.time = file, [relation], time
        self.ends = EdgeEnds(file).settle()
        fields = {name: column.text for name, column in self.ends.items()}
        file.stage(fields | {"type": literal(relation)} | time.staged_fields)
        for name, column in self.ends.items():
            check_present(file, name, column)


class EdgeTable:
    """Its staged table has `source_key`, `target_key`, `type`, `weight`, `is_undirected`, and its `inputs`.

    Attributes:
        end_types: By staged end. Where they are not stated, a key names one vertex among all types.
    """

    def __init__(self, database: Database, prefix: str | None, file: TableFile, listed_types: Collection[str]) -> None:
        parts = prefix.split(":") if prefix else []
        if len(parts) not in (0, 1, 3) or not all(parts):
            raise InputError(f"--edges takes FILE, TYPE=FILE or SOURCE_TYPE:TYPE:TARGET_TYPE=FILE, but got {prefix}=.")
        self.file = file
        options = file.options

        ends = EdgeEnds(file)
        self.targets = EdgeTargets(file, options.edge_label_column)
        self.time = TimeColumn(file, options.time_column)
        self.weight = file.claim("weight", options.weight_column, ["weight"])
        type_column = file.claim("type", options.edge_type_column, ends.names.types)
        self.ends = ends.settle()
        end_types = (parts[0], parts[2]) if len(parts) == 3 else self._stated_end_types(listed_types)
        self.end_types = dict(zip(self.ends, end_types or (), strict=False))
        is_undirected = str(file.notes.is_undirected)
        if type_column and ends.names.source == "source" and self._holds_directions(type_column):
            is_undirected = is_among(f"lower({type_column.text})", conventions.UNDIRECTED)
            type_column = None
            if numbering := file.find("id"):
                file.set_aside(numbering, "key")
        self.inputs = InputColumns(file, of_vertices=False)

        fields = {name: column.text for name, column in self.ends.items()}
        fields["is_undirected"] = f"coalesce({is_undirected}, false)"
        only_type = prefix or (None if type_column else _DEFAULT_EDGE_TYPE)
        fields["type"] = type_column.text if type_column and not prefix else literal(only_type)
        fields |= weight_fields(self.weight) | self.time.staged_fields
        file.stage(fields | self.targets.staged_fields | self.inputs.staged_fields)

        for name, column in self.ends.items():
            check_present(file, name, column, may_drop=True)
        is_header = "lower(source_key) = 'src' AND lower(target_key) = 'dst'"
        file.refuse(is_header, "source_key", second_header_complaint(options))
        check_weights(file, self.weight)
        self.targets.check()
        self.inputs.check(database)
        self.types = [only_type] if only_type else staged_types(database, file)

    def _holds_directions(self, column: TableColumn) -> bool:
        """Whether the column says which edges are undirected, as Gephi's `Type` does."""
        words = {text.lower() for text in self.file.sample(column)}
        is_usual = bool(words) and words <= {*conventions.DIRECTED, *conventions.UNDIRECTED}
        return is_usual and not self.file.options.edge_type_column

    def _stated_end_types(self, listed_types: Collection[str]) -> tuple[str, str] | None:
        """The types that the file gives its two ends, unless --nodes names its types otherwise."""
        source, target = (conventions.id_space(column.name) for column in self.ends.values())
        stated = (source, target) if source and target else self.file.notes.end_types
        if stated is None or (listed_types and set(stated) <= set(listed_types)):
            return stated
        if stated[0] == stated[1]:
            return stated if not listed_types else None
        cause = f"{self.file.path} counts the ids of its two ends apart, as {stated[0]!r} and {stated[1]!r}"
        naming = f"--edges=SOURCE_TYPE:TYPE:TARGET_TYPE={self.file.path}"
        if listed_types:
            logging.warning(f"{cause}, but its ids are looked up among all of --nodes. To keep them apart: {naming}")
            return None
        logging.warning(f"{cause}, which become two vertex types. To name them: {naming}")
        return stated
