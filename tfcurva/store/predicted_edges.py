"""What is to be predicted about edges, checked against a store."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.store.edge_splits import parse_edge_split
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import EDGE_LABEL
from tfcurva.store.mirrors import with_mirrors
from tfcurva.store.open_store import OpenStore
from tfcurva.store.reverses import with_reverses
from tfcurva.store.schema import TypeNames
from tfcurva.store.splits import AT_RANDOM

ALL = "all"


@dataclass(frozen=True)
class PredictedEdges:
    """The relations whose edges, or whose edges' labels, a task predicts.

    Attributes:
        relations: By their full names.
        of_labels: Whether the edges' labels are predicted, rather than the edges themselves.
        own_columns: Those of a pair's own edge that are inputs.
        repeats: Whether a further edge between the same ends is a link to predict too.
    """

    relations: list[str]
    of_labels: bool
    split: str
    own_columns: list[str]
    repeats: bool = False

    @staticmethod
    def of(
        graph: Graph,
        links: TypeNames | None,
        edge_labels: TypeNames | None,
        split: str | None,
        own_columns: Sequence[str] | str | None,
    ) -> "PredictedEdges":
        if (links is None) == (edge_labels is None):
            raise InputError("Give one of --links and --edge_labels.")
        numbers = _chosen(graph, links if edge_labels is None else edge_labels, edge_labels is not None, split)
        own = own_columns.split(",") if isinstance(own_columns, str) else list(own_columns or ())
        if own and (links is not None or len(numbers) > 1):
            raise InputError("--own_columns goes with --edge_labels of one relation. A link to predict has no columns.")
        names = [graph.schema.relations[number].name for number in numbers]
        edges = PredictedEdges(names, edge_labels is not None, str(split), own)
        edges.check(graph)
        return dataclasses.replace(edges, split=str(parse_edge_split(split, graph, numbers, edges.of_labels)))

    def check(self, graph: Graph) -> None:
        if graph.manifest.seeds:
            raise InputError("This graph is split already. Pass the store, or the graph that it opens as.")
        numbers = graph.schema.relation_numbers(self.relations)
        for relation in (graph.schema.relations[number] for number in numbers):
            if self.of_labels and (EDGE_LABEL not in relation.fields or graph.manifest.edge_label is None):
                raise InputError(
                    f"The edges {relation.name} of {graph.path} have no labels. Import them with --edge_label_column."
                )
        rewired = [stage["edge_type"] for stage in graph.manifest.history if stage["stage"] == "rewire"]
        families = with_mirrors(graph, numbers) if rewired and not self.of_labels else []
        for name in (graph.edge_types[number] for family in families for number in family):
            if name in rewired:
                raise InputError(
                    f"The edges {name} of {graph.path} were rewired, so the added ones would give the held-out ones "
                    "away. Predict links on the store that it was made from."
                )


def _chosen(store: OpenStore, names: Any, of_labels: bool, split: str | None) -> list[int]:
    """The numbers of the named relations. Of a relation and its reverse, only the first is kept."""
    relations = store.schema.relations
    if isinstance(names, str) and names == ALL and not any(one.short_name == ALL for one in relations):
        numbers = [number for number, relation in enumerate(relations) if relation.count]
        if of_labels:
            numbers = [number for number in numbers if EDGE_LABEL in relations[number].fields] or numbers
        if not str(split).startswith(AT_RANDOM):
            numbers = _those_with_times(store, numbers)
    else:
        numbers = store.schema.relation_numbers(names)
    chosen: list[int] = []
    for number in numbers:
        if not chosen or not set(chosen) & set(with_reverses(store, number)):
            chosen.append(number)
    if not chosen:
        raise InputError(f"{store.path} has no edges to predict.")
    return chosen


def _those_with_times(store: OpenStore, numbers: list[int]) -> list[int]:
    """Pairs without times would see the future of those that have them, so no task has both."""
    relations = store.schema.relations
    timed = [number for number in numbers if relations[number].has_own_times]
    if timed and (others := [relations[number].name for number in numbers if number not in timed]):
        notice(f"The edges {', '.join(others)} have no times, so they are not predicted with those that have.")
    return timed or numbers
