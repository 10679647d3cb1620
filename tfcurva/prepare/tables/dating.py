"""Decides which time an edge needs, for a forecast to see it: its own, that of the row it belongs to, or none."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from tfcurva.notices import notice
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats import names
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.tables.edge_tables import EdgeTable
from tfcurva.prepare.tables.late_columns import SAME_WRITE, declared_delay, is_fixed
from tfcurva.prepare.tables.references import Reference
from tfcurva.store.manifest import EDGE_TIME, EdgeType, Manifest
from tfcurva.store.schema import short_name
from tfcurva.store.times import DAY

_MOST, _NEARLY_ALL, _A_FEW = 0.5, 0.9, 0.01
_DAYS: dict[str | None, int] = {"M": 31, "Y": 366}


class _Ends(NamedTuple):
    """Counts of a relation's edges: all, those whose source, target or both have times, and those to a later row."""

    edges: int
    from_timed: int
    to_timed: int
    between_timed: int
    to_later: int


class Dating:
    """Sets each relation's `dated_by`, from its edges in the table `edges`, if the store has times."""

    def __init__(
        self, database: Database, manifest: Manifest, edges: Sequence[EdgeTable], references: Sequence[Reference]
    ) -> None:
        self._database, self._manifest = database, manifest
        self._types = {entry.name: entry for entry in manifest.vertex_types}
        self.has_times = any(entry.times for entry in self._types.values()) or any(table.time for table in edges)
        timed = dict(database.rows("SELECT type, count(*) FROM vertices SEMI JOIN times USING (position) GROUP BY ALL"))
        # A row that was added for a dangling reference has no references of its own, and does not count.
        self._listed = {name: entry.count for name, entry in self._types.items()}
        self._listed |= {one.child: sum(shard.listed_rows for shard in one.file.shards) for one in references}
        self._undated = {name: count - timed.get(name, 0) for name, count in self._listed.items()}
        self._always_known = self._referred_to(edges, references)
        self._measured: list[tuple[Reference, _Ends]] = []

    def judge_edges(self, relation: EdgeType, table: EdgeTable) -> None:
        if not self.has_times or _is_timeless(table.file, relation.name):
            return
        if EDGE_TIME in relation.fields:
            relation.dated_by = [EDGE_TIME]
            if undated := self._database.value("SELECT count(*) FROM edges WHERE moment IS NULL"):
                self._tell_of_undated(f"{undated} of the edges of {relation.name} have", table.file, relation.name)
        elif not table.file.is_of_database and self._come_with_an_end():
            timed = [name for name in (*relation.source_types, *relation.target_types) if self._types[name].times]
            self._date_by_rows(relation, sorted(set(timed)))
        else:
            relation.dated_by = [EDGE_TIME]
            self._tell_of_undated(f"The edges of {relation.name} have", table.file, relation.name)

    def measure_reference(self, reference: Reference) -> None:
        if self.has_times:
            self._measured.append((reference, self._ends(self._types[reference.child].period)))

    def judge_references(self, rewritten: Collection[str]) -> None:
        """Those that were measured. The `rewritten` tables are those whose rows show signs of that."""
        for reference, ends in self._measured:
            self._judge_reference(reference, ends, reference.child in rewritten)

    def _judge_reference(self, reference: Reference, ends: _Ends, is_rewritten: bool) -> None:
        child, file = self._types[reference.child], reference.file
        (relation,) = (one for one in self._manifest.edge_types if one.name == reference.relation)
        if cause := self._why_late(reference, ends, is_rewritten):
            relation.dated_by = [EDGE_TIME]
            notice(
                f"Column {reference.column.name!r} of table {child.name} may have been filled in after its row, since "
                f"{cause}. A forecast leaves it out. If it was there from the start, list it as `fixed` in a schema."
            )
        elif not _is_timeless(file, child.name) and (child.times or child.name not in self._always_known):
            self._date_by_rows(relation, [child.name])
            if (undated := self._undated[child.name]) > 0:
                rows = f"{undated} rows" if child.times else "The rows"
                self._tell_of_undated(f"{rows} of table {child.name} have", file, child.name)

    def _date_by_rows(self, relation: EdgeType, types: list[str]) -> None:
        # An undirected relation also leads to the other end, which needs no time and would be hidden too.
        is_mixed = set(relation.target_types).intersection(types) and set(relation.target_types).difference(types)
        relation.dated_by = types if not is_mixed or any(self._undated[name] > 0 for name in types) else None

    def _why_late(self, reference: Reference, ends: _Ends, is_rewritten: bool) -> str | None:
        name, options = reference.column.name, reference.file.options
        if (declared := declared_delay(options, name)) is not None:
            return "the schema says so" if not declared.startswith("-") else None
        if is_fixed(options, name) or reference.passes_time:
            return None
        is_optional = ends.edges < _NEARLY_ALL * self._listed[reference.child]
        if ends.to_later > (_A_FEW if is_optional else _MOST) * ends.between_timed:
            return f"{ends.to_later} of the rows that it refers to came later"
        if is_optional and is_rewritten:
            return "it is often empty, and the table's rows are written again"
        return "its name says so" if names.is_of_later_day(name) else None

    def _come_with_an_end(self) -> bool:
        """Whether each edge was made with a timed vertex: as its one reference, or as a citation of earlier ones."""
        ends = self._ends()
        if ends.between_timed and ends.to_later <= _A_FEW * ends.between_timed:
            return True
        counts = self._database.rows("SELECT count(DISTINCT source), count(DISTINCT target) FROM edges")[0]
        return any(timed and count == ends.edges for timed, count in zip(ends[1:3], counts, strict=True))

    def _ends(self, period: str | None = None) -> _Ends:
        """`period` is that of the sources. A row of the same day, month or year did not come later."""
        slack = f"CASE WHEN head.moment % {DAY} = 0 THEN {_DAYS.get(period, 1) * DAY} ELSE {SAME_WRITE} END"
        (counts,) = self._database.rows(f"""
            SELECT count(*), count(head.moment), count(tail.moment), count(head.moment < tail.moment),
                count(*) FILTER (tail.moment >= head.moment + {slack})
            FROM edges LEFT JOIN times AS head ON head.position = source
                LEFT JOIN times AS tail ON tail.position = target""")
        return _Ends(*counts)

    def _referred_to(self, edges: Sequence[EdgeTable], references: Sequence[Reference]) -> set[str]:
        """The tables that rows with times refer to, directly or by way of others. Those are always known."""
        parents: dict[str, list[str]] = {}
        for reference in references:
            parents.setdefault(reference.child, []).append(reference.parent)
        waiting = [name for name, entry in self._types.items() if entry.times]
        waiting += [one.child for one in references if _is_timeless(one.file, one.child)]
        waiting += [name for table in edges if table.time or table.time_from for name in table.end_types.values()]
        known: set[str] = set()
        while waiting:
            if (name := waiting.pop()) not in known:
                known.add(name)
                waiting += parents.get(name, ())
        return known

    def _tell_of_undated(self, rows_have: str, file: TableFile, name: str) -> None:
        notice(
            f"{rows_have} no time, so a forecast leaves them out. If all of them were known before any forecast, pass "
            f"--timeless={file.name_in_schema or short_name(name)}."
        )


def _is_timeless(file: TableFile, name: str) -> bool:
    return not {name, short_name(name), file.name_in_schema}.isdisjoint(file.options.timeless)
