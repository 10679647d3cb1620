"""What the tasks share whose seeds are edges: their split, their checks, and the pairs that they answer for."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfcurva.batching.inputs import table_from
from tfcurva.batching.lookups import Adjacency
from tfcurva.batching.pairs import around_pairs, pairs_of, pairs_sharing_negative
from tfcurva.batching.spec import BoundSpec
from tfcurva.errors import InputError
from tfcurva.inference.link_ends import may_mix_kinds, two_kinds
from tfcurva.inference.subjects import ListedPairs, Subjects
from tfcurva.models.architecture import PairHead
from tfcurva.models.registry import EMBEDDING, MLP
from tfcurva.notices import notice
from tfcurva.prepare.spool import row_chunks, spool
from tfcurva.prepare.tables.pair_lists import read_pairs
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import EDGE_TIME
from tfcurva.store.pair_views import LISTED, with_listed_pairs, with_split_edges
from tfcurva.store.predicted_edges import PredictedEdges
from tfcurva.store.splits import AT_RANDOM, BY_COLUMN, BY_LATEST, BY_TIME
from tfcurva.tasks.base import Task, time_to_answer
from tfcurva.tasks.options import ModelOptions, Query
from tfcurva.tasks.planning import Plan

MOST_BATCHES = 1000  # In an epoch. There are far more edges than labelled vertices, so each takes a fresh sample.
_SAMPLED_EDGES = 200
_WAYS_TO_SPLIT = {
    BY_COLUMN: "by their `split` column",
    AT_RANDOM: "at random",
    BY_TIME: "by time",
    BY_LATEST: "by time within each source",
}


@dataclass(frozen=True)
class OnEdges(Task):
    """A task whose view has pairs.

    Attributes:
        split_edges: `HOW:TRAIN,VALID,TEST`, where HOW is `random`, `time` or `latest`. By default the edges' `split`
            column, or else shares of 0.8, 0.1 and 0.1, by time if the edges have times.
    """

    split_edges: str | None = None

    @property
    def edges(self) -> PredictedEdges:
        """Which edges are predicted, once the task is checked."""
        raise NotImplementedError

    def describe(self) -> str:
        own = f", by their {', '.join(self.edges.own_columns)}" if self.edges.own_columns else ""
        return f"{', '.join(self.edges.relations)}{own}"

    def check_edges(self, graph: Graph, options: ModelOptions) -> None:
        if options.model not in (EMBEDDING, MLP):
            _check_ends_hear_each_other(graph, self.edges)

    def view(self, graph: Graph) -> Graph:
        return with_split_edges(graph, self.edges)

    def advise(self, view: Graph, plan: Plan) -> str | None:
        if advice := _advice_on_two_kinds(view.base, self.edges):
            notice(advice)
        sizes = ", ".join(f"{name} {size:,}" for name, size in view.splits.items())
        return f"The edges are split {_WAYS_TO_SPLIT[self.edges.split.partition(':')[0]]}: {sizes}."

    def spec(self, blocks: BoundSpec, plan: Plan) -> BoundSpec:
        head = PairHead(**plan.model.pairs or {})
        own = table_from(head.own_table) if head.own_table else None
        return around_pairs(blocks, head.negatives, head.hard_negatives, own, pairs_sharing_negative(plan.batch_size))

    def subjects(self, graph: Graph, plan: Plan, query: Query) -> Subjects:
        if query.embeddings and plan.model.is_on_seeds:
            raise InputError(
                "This model goes by summaries, and has no row for a vertex. For those, train with --fanouts."
            )
        if query.embeddings:
            return super().subjects(graph, plan, query)
        if query.vertices is not None or query.split is not None or query.labels is not None:
            raise InputError("This model predicts pairs, which --pairs lists. Vertices have only --embeddings.")
        numbers, place = self.relations(graph, query.relation)
        relation, is_timed = graph.schema.relations[numbers[place]], plan.inputs.time is not None
        as_of = time_to_answer(graph, plan, query.as_of)
        if query.pairs is None:
            chunks = self.every_pair(graph, numbers[place], as_of)
        else:
            listed = spool(read_pairs(Path(query.pairs), graph, relation, is_timed, as_of), graph.scratch)
            ends = (EdgeChunk(rows[:, 0], rows[:, 1], None, {EDGE_TIME: rows[:, 2:]}) for rows in row_chunks(listed))
            chunks = (self.with_own_columns(graph, numbers[place], chunk) for chunk in ends)
        view = with_listed_pairs(graph, self.edges, ((place, chunk) for chunk in chunks), is_timed)
        return ListedPairs(view, LISTED, relation=relation)

    def sample_of(self, view: Graph, plan: Plan, split: str, most: int) -> Subjects:
        return ListedPairs(view, split, most, view.schema.relations[pairs_of(view).relations[0]])

    def every_pair(self, graph: Graph, relation: int, as_of: int | None) -> Iterable[EdgeChunk]:
        """What gets an answer if no pairs are listed."""
        raise InputError("A model of links needs --pairs to score, or --embeddings. For the best pairs, `recommend`.")

    def with_own_columns(self, graph: Graph, relation: int, pairs: EdgeChunk) -> EdgeChunk:
        """Listed pairs, with what the model takes of their own edges."""
        return pairs

    def split_subjects(self, view: Graph, split: str, types: list[str], as_of: int | None = None) -> Subjects:
        raise InputError("The splits of this model are of pairs, not of vertices. List the vertices with --vertices.")

    def vertex_types(self, graph: Graph, plan: Plan) -> list[str]:
        raise InputError(f"This is a model of {self.name}, which scores pairs. Call `predict_pairs`.")

    def relations(self, graph: Graph, name: str | None) -> tuple[list[int], int]:
        names = self.edges.relations
        numbers = graph.schema.relation_numbers(names)
        if name is None and len(names) == 1:
            return numbers, 0
        if name is None or (number := graph.schema.relation_numbers(name)[0]) not in numbers:
            raise InputError(f"The model predicts {', '.join(names)}. Name one of them as --relation.")
        return numbers, numbers.index(number)


def _check_ends_hear_each_other(graph: Graph, edges: PredictedEdges) -> None:
    schema = graph.schema
    for number in schema.relation_numbers(edges.relations):
        relation = schema.relations[number]
        if not relation.count:
            continue
        heard = {name for one in schema.relations if set(one.sources) & set(relation.targets) for name in one.targets}
        leaving = list(range(len(schema.relations)))
        if heard & set(relation.sources) and _targets_have_edges(graph, number, leaving):
            continue
        if len(edges.relations) > 1 and heard & set(relation.sources):
            continue  # Among many relations of one type, some lead to dead ends.
        alone = "" if edges.of_labels else f", or pass --model={EMBEDDING}, which needs none"
        raise InputError(
            f"No edge leads back from the targets of {relation.name}, so its ends cannot hear each other. Import "
            f"{graph.path} with --with_reverse{alone}. {_advice_on_two_kinds(graph, edges)}".strip()
        )


def _advice_on_two_kinds(graph: Graph, edges: PredictedEdges) -> str:
    numbers = graph.schema.relation_numbers(edges.relations)
    if edges.of_labels or not may_mix_kinds(graph, numbers) or two_kinds(graph, numbers[0]) is None:
        return ""
    relation = graph.schema.relations[numbers[0]]
    return (
        f"No source of {relation.name} is also a target, so no source is ranked or recommended as one. For training "
        f"to tell the two kinds apart too, import them with --edges=SOURCE_TYPE:{relation.short_name}:TARGET_TYPE=FILE."
    )


def _targets_have_edges(graph: Graph, relation: int, leaving: list[int]) -> bool:
    entry = graph.manifest.edge_types[relation]
    rows = np.unique(np.linspace(0, entry.count - 1, _SAMPLED_EDGES).astype(np.int64))
    targets = np.unique([graph.read_file(entry.neighbors, row, row + 1).item() for row in rows.tolist()])
    return len(Adjacency(graph, leaving, fanout=1).lists(targets)[1]) > 0
