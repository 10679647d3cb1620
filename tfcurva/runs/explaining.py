"""What a run's model goes by as a whole, and a few of its answers with their reasons."""

from typing import Any

import numpy as np

from tfcurva.batching.block_specs import label_reads
from tfcurva.batching.last_hop import LastHop
from tfcurva.batching.pairs import pairs_of
from tfcurva.evaluation.report import Example
from tfcurva.explanation.importance import importance
from tfcurva.explanation.names import Names
from tfcurva.explanation.reasons import Explainer
from tfcurva.inference.answerer import Answerer
from tfcurva.store.graph import Graph
from tfcurva.tasks.base import Task
from tfcurva.tasks.planning import Plan

_MOST_IN_BATCH, _CANDIDATE_EXAMPLES, _REASONS_OF_EXAMPLE = 512, 64, 3


def measured_split(view: Graph) -> str:
    return "valid" if view.splits.get("valid") else "train"


def importance_of(
    task: Task, plan: Plan, answerer: Answerer, view: Graph, most_subjects: int, trials: int
) -> list[dict[str, Any]]:
    """On a sample of `measured_split`, in neighbourhoods of the size of the training's."""
    if ranker := answerer.list_ranker:
        table = Names(view).table(view.edge_types[pairs_of(view).relations[0]])
        kinds = sorted(ranker.importance, key=ranker.importance.__getitem__, reverse=True)
        return [{"table": table, "column": kind, "value": ranker.importance[kind]} for kind in kinds]
    subjects, model = task.sample_of(view, plan, measured_split(view), most_subjects), answerer.model
    if not subjects.count:
        return []
    last_hop = LastHop(view, model.batch_inputs, model.fanouts, model.takes_pooled, subjects.as_of, is_even=True)
    spec = task.labelled_spec(last_hop.bind(label_reads(view)), subjects, plan)
    batches = answerer.batches(subjects, spec, min(plan.batch_size, _MOST_IN_BATCH))
    return importance(answerer, view, batches, plan.target.row_losses, trials)


def examples_of(task: Task, plan: Plan, answerer: Answerer, view: Graph, split: str) -> list[Example]:
    """The highest, the middle and the lowest answer of a sample."""
    if task.makes_lists:
        return []
    subjects, target = task.sample_of(view, plan, split, _CANDIDATE_EXAMPLES), plan.target
    if not subjects.count:
        return []
    predictions = target.predictions(np.concatenate(list(answerer.outputs(subjects))))
    places = [target.explained_place(row) for row in predictions]
    values = predictions[np.arange(len(places)), places]
    explainer, examples = Explainer(answerer, view, target.explained), []
    for place in dict.fromkeys(np.argsort(-values)[[0, len(values) // 2, -1]].tolist()):
        one = subjects.at(np.array([place]))
        keys = {name: column[0].as_py() for name, column in one.columns(0, 1).items()}
        name = target.class_names[places[place]] if "classes" in target.description() else None
        examples.append(Example(keys, name, float(values[place]), *explainer.of_subjects(one, _REASONS_OF_EXAMPLE)))
    return examples
