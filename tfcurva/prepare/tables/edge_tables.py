"""`--edges`: stages one table of edges, and checks each of its rows."""

from collections.abc import Collection

from tfcurva.columns.sql import is_among, literal
from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats import conventions, names
from tfcurva.prepare.formats.csv_dialect import second_header_complaint
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.tables.edge_targets import EdgeTargets
from tfcurva.prepare.tables.fields import check_weights, staged_types, weight_fields
from tfcurva.prepare.tables.finding_times import find_time
from tfcurva.prepare.tables.ids import check_present
from tfcurva.prepare.tables.input_columns import InputColumns
from tfcurva.prepare.tables.key_columns import EdgeEnds
from tfcurva.prepare.tables.time_column import TimeColumn
from tfcurva.store.manifest import WEIGHT_INPUT

_DEFAULT_EDGE_TYPE = "edge"
_ONE_TYPE = "{0}:edge:{0}"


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
        time_from: The staged ends whose time an edge takes if it has none.
    """

    def __init__(self, database: Database, prefix: str | None, file: TableFile, listed_types: Collection[str]) -> None:
        parts = prefix.split(":") if prefix else []
        if len(parts) not in (0, 1, 3) or not all(parts):
            raise InputError(f"--edges takes FILE, TYPE=FILE or SOURCE_TYPE:TYPE:TARGET_TYPE=FILE, but got {prefix}=.")
        self.file = file
        self.time_from: list[str] = []
        options = file.options

        ends = EdgeEnds(file)
        self.targets = EdgeTargets(file, options.edge_label_column)
        self.time = TimeColumn(file, options.time_column)
        self.weight = file.claim("weight", options.weight_column, ["weight"])
        type_column = file.claim("type", options.edge_type_column, ends.names.types)
        self.ends = ends.settle()
        is_import = options.findings is None
        if is_import and not options.time_column and not file.is_of_database:
            self.time = self._found_time()
        # With times, draws follow no weights, so a model gets them as an input.
        if self.weight and (self.time or options.vertex_time_column if is_import else WEIGHT_INPUT in options.roles):
            file.add_column(
                WEIGHT_INPUT, f"coalesce(nullif({file.with_codec(self.weight).numbers}, 'NaN'), 1)::VARCHAR"
            )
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
        fields |= weight_fields(file, self.weight) | self.time.staged_fields
        file.stage(fields | self.targets.staged_fields | self.inputs.staged_fields)

        for name, column in self.ends.items():
            check_present(file, name, column, may_drop=True)
        is_header = "lower(source_key) = 'src' AND lower(target_key) = 'dst'"
        file.refuse(is_header, "source_key", second_header_complaint(options))
        check_weights(file, self.weight)
        self.targets.check()
        self.inputs.check(database)
        self.types = [only_type] if only_type else staged_types(database, file)

    def _found_time(self) -> TimeColumn:
        file, first = self.file, self.file.shards[0]
        if file is not first:
            return TimeColumn(file, ",".join(one.name for one, role in first.roles.items() if role == "time"))
        given = file.given_roles()
        time = TimeColumn(file, ",".join(find_time(file, [one for one in file.unclaimed if one not in given], False)))
        if time:
            notice(
                f"{file.path}: column {time.name!r} is taken as the edges' time. --time_column names another, and "
                f"--roles={time.columns[0].name}=date makes it an input like the others."
            )
        return time

    def _holds_directions(self, column: TableColumn) -> bool:
        """Whether the column says which edges are undirected, as Gephi's `Type` does."""
        words = {text.lower() for text in self.file.sample(column)}
        is_usual = bool(words) and words <= {*conventions.DIRECTED, *conventions.UNDIRECTED}
        return is_usual and not self.file.options.edge_type_column

    def _stated_end_types(self, listed_types: Collection[str]) -> tuple[str, str] | None:
        """The types that the file gives its two ends, unless --nodes names its types otherwise."""
        source, target = (conventions.id_space(column.name) for column in self.ends.values())
        columns = [column.name for column in self.ends.values()]
        if not (source and target) and self.file.options.findings is None and names.names_two_things(*columns):
            by_spelling = {spelling: name for name in listed_types for spelling in names.spellings(name)}
            source, target = (by_spelling.get(names.letters(one), one) for one in map(names.subject, columns))
        stated = (source, target) if source and target else self.file.notes.end_types
        if stated is None or (listed_types and set(stated) <= set(listed_types)):
            return stated
        if stated[0] == stated[1]:
            return stated if not listed_types else None
        cause = f"{self.file.path} counts the ids of its two ends apart, as {stated[0]!r} and {stated[1]!r}"
        naming = f"--edges=SOURCE_TYPE:TYPE:TARGET_TYPE={self.file.path}"
        if listed_types and not set(stated) & set(listed_types):
            if self.file.notes.end_types or conventions.id_space(columns[0]) or len(listed_types) > 1:
                notice(f"{cause}, but its ids are looked up among all of --nodes. To keep them apart: {naming}")
                return None
            with self.file.doubting():
                raise InputError(
                    f"{cause}, but --nodes lists one type. Say whose rows it has, as in --nodes={stated[0]}=FILE. If "
                    f"both ends are among them, pass --edges={_ONE_TYPE.format(*listed_types)}={self.file.path}"
                )
            return None
        notice(f"{cause}, which become two vertex types. To name them, or to make them one: {naming}")
        return stated
