"""The user's own names for what a store keeps under others."""

from tfcurva.batching.summaries import figures
from tfcurva.batching.summaries.figures import Summary
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import WEIGHT_INPUT

# These stand in the place of a column's name.
COUNT, LEARNED_ROW, PAST_LABELS = "(count)", "(learned row)", "(labels)"


class Names:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._owners = graph, {owner.name: owner for owner in graph.manifest.owners}
        self._relations = {relation.name: relation for relation in graph.schema.relations}
        self._tables = graph.manifest.history[0].get("schema", {}) if graph.manifest.history else {}

    def table(self, name: str) -> str:
        """Of a relation, the table that has its edges or, if it is a reference, the one that it leads to."""
        if (relation := self._relations.get(name)) is None:
            return name
        short = relation.short_name.removeprefix("rev_")
        is_reference = self._tables and not self._tables.get(short, {}).get("edges") and not relation.has_own_times
        return relation.targets[0] if is_reference and relation.targets else short

    def far_ends(self, relation: str) -> str:
        """What to call the vertices that a relation leads to."""
        sources, targets = self._relations[relation].sources, self._relations[relation].targets
        return "neighbours" if len(targets) != 1 or (sources == targets and not self._tables) else targets[0]

    def time_column(self, name: str) -> str:
        """That of a vertex type or a relation."""
        columns = self._owners[name].columns if name in self._owners else []
        return next((column.name for column in columns if column.role == "time"), "time")

    def value(self, owner: str, column: str, stored: int) -> str | None:
        """The text of a category, if it is among the commonest. A column of integers has no hashes."""
        columns = self._owners[owner].columns if owner in self._owners else []
        found = next((one for one in columns if one.name == column), None)
        if found is None or not str(found.field).startswith("#") or found.role == "code":
            return str(stored)
        return (found.names or {}).get(str(stored))

    def of_summary(self, summary: Summary) -> tuple[str, str]:
        """The table and the column that it is made of."""
        if summary.of in (figures.EDGE_COLUMN, figures.FAR_COLUMN):
            return self.table(summary.owner), "weight" if summary.column == WEIGHT_INPUT else summary.column
        if not summary.path:
            return "labels", PAST_LABELS
        relation = self._relations[summary.path[-1]]
        if summary.is_of_labels:
            return relation.targets[0], PAST_LABELS
        if summary.of == figures.FAR_ID:
            return summary.owner, "id"
        if summary.figure in ("first_age", "last_age"):
            return self.table(relation.name), self.time_column(
                relation.name if relation.has_own_times else relation.targets[0]
            )
        return self.table(relation.name), "weight" if summary.of == figures.WEIGHT else COUNT
