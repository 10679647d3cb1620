"""The task of a class or a number on each edge."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfcurva.batching.inputs import Inputs, table_from
from tfcurva.batching.pairs import end_types, own_table
from tfcurva.batching.spec import BoundSpec
from tfcurva.errors import InputError
from tfcurva.inference.subjects import ListedPairs, Subjects
from tfcurva.models.architecture import PairHead
from tfcurva.store.edge_reader import find_edges
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.graph import Graph
from tfcurva.store.pair_views import with_all_edges
from tfcurva.store.predicted_edges import PredictedEdges
from tfcurva.store.schema import TypeNames
from tfcurva.tasks.base import register
from tfcurva.tasks.edges import MOST_BATCHES, OnEdges
from tfcurva.tasks.labelled import Labelled
from tfcurva.tasks.options import ModelOptions
from tfcurva.tasks.planning import Plan
from tfcurva.tasks.samples import fit_own_columns
from tfcurva.tasks.targets import Target


@register
@dataclass(frozen=True)
class EdgeLabels(OnEdges, Labelled):
    """No edge's label is ever an input. A pair sees every edge but its own or, with times, those before its own.

    Attributes:
        edge_labels: Predicts the labels on the edges of these relations, or of `all`.
        own_columns: The columns of a labelled edge itself that are inputs. By default, none.
    """

    name, keyword = "labels on edges", "edge_labels"
    inherited = ("edge_labels", "own_columns", "split_edges")

    edge_labels: TypeNames | None = None
    own_columns: Sequence[str] | None = None

    @property
    def edges(self) -> PredictedEdges:
        relations: Any = self.edge_labels
        return PredictedEdges(relations, True, str(self.split_edges), list(self.own_columns or ()))

    def checked(self, graph: Graph, options: ModelOptions) -> "EdgeLabels":
        task: Any = super().checked(graph, options)
        edges = PredictedEdges.of(graph, None, self.edge_labels, self.split_edges, self.own_columns)
        task = dataclasses.replace(
            task, edge_labels=edges.relations, split_edges=edges.split, own_columns=edges.own_columns
        )
        task.check_edges(graph, options)
        return task

    def in_words(self, plan: Plan) -> str:
        return f"For each edge of {', '.join(self.edges.relations)}: its label."

    def labelled_spec(self, blocks: BoundSpec, subjects: Subjects, plan: Plan) -> BoundSpec:
        own = (plan.model.pairs or {}).get("own_table")
        return subjects.spec(blocks, table_from(own) if own else None)

    def labelled_types(self, view: Graph) -> list[int]:
        return end_types(view)

    def degrees_matter(self, view: Graph, inputs: Inputs) -> bool:
        return True

    def plan(self, view: Graph, options: ModelOptions, target: Target) -> Plan:
        return dataclasses.replace(super().plan(view, options, target), most_batches=MOST_BATCHES)

    def head(self, view: Graph, inputs: Inputs) -> dict[str, Any]:
        head = PairHead(len(self.edges.relations))
        if own := own_table(view):
            head.own_table, head.own_statistics = dataclasses.asdict(own), fit_own_columns(view, inputs, own)
        return dataclasses.asdict(head)

    def scored(self, view: Graph, plan: Plan, split: str) -> Subjects:
        """`test` sees what `predict` does. The other splits see the training edges alone."""
        return ListedPairs(with_all_edges(view) if split == "test" else view, split, MOST_BATCHES * plan.batch_size)

    def every_pair(self, graph: Graph, relation: int, as_of: int | None) -> Iterable[EdgeChunk]:
        if as_of is not None:
            raise InputError("Each edge is predicted for its own time. With --as_of, list the --pairs.")
        if not graph.schema.relations[relation].count:
            raise InputError("There is no pair to predict.")
        return graph.edges(relation)

    def with_own_columns(self, graph: Graph, relation: int, pairs: EdgeChunk) -> EdgeChunk:
        if not self.own_columns:
            return pairs
        entry = graph.manifest.edge_types[relation]
        firsts, counts = find_edges(graph.files, graph.manifest, entry, pairs.sources, pairs.targets)
        for pair in np.flatnonzero(counts != 1)[:1]:
            source, target = graph.keys(graph.ids_at(np.array([pairs.sources[pair], pairs.targets[pair]]))).tolist()
            raise InputError(
                f"The model takes {', '.join(self.own_columns)} of each pair's own edge, but {graph.path} has "
                f"{counts[pair]} edges from {source!r} to {target!r}. Leave out --pairs to predict every edge."
            )
        for name, feature in (entry.features | entry.fields).items():
            rows = [graph.read_file(feature.values, row, row + 1) for row in firsts.tolist()]
            pairs.features[name] = np.concatenate(rows)
        return pairs
