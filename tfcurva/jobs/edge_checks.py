"""Whether a relation's edges run so that a model can learn from them, judged on a sample. Needs no TensorFlow."""

import numpy as np
from absl import logging

from tfcurva.batching.lookups import Adjacency
from tfcurva.errors import InputError
from tfcurva.models.registry import EMBEDDING
from tfcurva.store.edge_task import EdgeTask
from tfcurva.store.graph import Graph

_SAMPLED_EDGES = 200


def check_ends_hear_each_other(graph: Graph, task: EdgeTask) -> None:
    schema = graph.schema
    for number in schema.relation_numbers(task.relations):
        relation = schema.relations[number]
        if not relation.count:
            continue
        heard = {name for one in schema.relations if set(one.sources) & set(relation.targets) for name in one.targets}
        leaving = list(range(len(schema.relations)))
        if heard & set(relation.sources) and _targets_have_edges(graph, number, leaving):
            continue
        if len(task.relations) > 1 and heard & set(relation.sources):
            continue  # Among many relations of one type, some lead to dead ends.
        warn_of_two_kinds(graph, task)
        alone = "" if task.of_labels else f", or pass --model={EMBEDDING}, which needs none"
        raise InputError(
            f"No edge leads back from the targets of {relation.name}, so its ends cannot hear each other. Import "
            f"{graph.path} with --with_reverse{alone}."
        )


def warn_of_two_kinds(graph: Graph, task: EdgeTask) -> None:
    """Users and items of one type would all count as candidates, and all get recommendations."""
    schema = graph.schema
    numbers = schema.relation_numbers(task.relations)
    relation = schema.relations[numbers[0]]
    is_one_type = len(numbers) == 1 and relation.count and relation.sources == relation.targets
    if is_one_type and not _targets_have_edges(graph, numbers[0], numbers):
        logging.warning(
            f"The sources and the targets of {relation.name} look like two kinds of vertex, but have one type. To keep "
            f"them apart, import them with --edges=SOURCE_TYPE:{relation.short_name}:TARGET_TYPE=FILE."
        )


def _targets_have_edges(graph: Graph, relation: int, leaving: list[int]) -> bool:
    entry = graph.manifest.edge_types[relation]
    rows = np.unique(np.linspace(0, entry.count - 1, _SAMPLED_EDGES).astype(np.int64))
    targets = np.unique([graph.read_file(entry.neighbors, row, row + 1).item() for row in rows.tolist()])
    return len(Adjacency(graph, leaving, fanout=1).lists(targets)[1]) > 0
