"""Fills in what `train` was not told, from the kinds of input and the number of labels. docs/jobs.md has the rules.

Every figure here was chosen on validation splits. Needs no TensorFlow.
"""

import dataclasses
import json
import math
import os
from dataclasses import dataclass
from typing import Any

from absl import logging

from tfcurva.batching.inputs import Inputs, inputs_of
from tfcurva.errors import InputError
from tfcurva.jobs.run import Run
from tfcurva.jobs.samples import fit_inputs
from tfcurva.jobs.settings import Settings
from tfcurva.jobs.targets import Targets
from tfcurva.models.architecture import Architecture
from tfcurva.models.registry import AUTO, model_class
from tfcurva.store.graph import Graph, store_of
from tfcurva.store.memory import format_bytes, memory_bytes

T = json.loads(os.environ.get("TUNE", "{}"))
_BATCH_SIZE, _HIDDEN, _FANOUTS, _DROPOUT, _LEARNING_RATE = 1024, 64, (10, 10), 0.5, 0.01
# A small graph has one batch an epoch, so the default number of epochs follows from a number of steps.
_LEAST_STEPS, _LEAST_EPOCHS = T.get("steps", 100), 5
# The penalty is a prior on the weights, so it fades as labels become plentiful.
_MOST_L2, _LABEL_SMOOTHING = 0.01, 0.2
_BYTES_PER_LEARNED_VALUE = 16  # The value, Adam's two moments, and the best epoch's copy.


@dataclass(frozen=True)
class Schedule:
    """How a run's model is trained."""

    epochs: int
    learning_rate: float
    validate_every: int
    patience: int | None


def plan_run(graph: Graph, settings: Settings, targets: Targets) -> Run:
    inputs, schema = inputs_of(graph, settings.features), store_of(graph).schema
    name = settings.model
    if name == AUTO:
        name = "relational" if inputs.is_typed and settings.aggregator is None else "sage"
    layer_class = model_class(name)
    fanouts = list(_first(settings.fanouts, T.get("fanouts"), _FANOUTS))
    uses_graph = getattr(layer_class, "uses_neighbors", True)
    if not uses_graph:
        inputs = without_graph(inputs)
        if not any(table.has_columns for table in inputs.vertex_types):
            raise InputError(f"{graph.path} has no features, so the model {name} has nothing to go by.")
    inputs.full_degrees = getattr(layer_class, "needs_degrees", False)
    hidden = _first(settings.hidden, _HIDDEN)
    _limit_learned_rows(graph, inputs, hidden)
    aggregator = {"aggregator": settings.aggregator or "mean"} if name == "sage" else {}
    architecture = Architecture(
        model=name,
        num_classes=targets.label.width,
        fanouts=fanouts if uses_graph else [],
        inputs=inputs.to_config(),
        statistics=fit_inputs(graph, inputs),
        hidden=hidden,
        dropout=_first(settings.dropout, _DROPOUT),
        input_dropout=T.get("input_dropout", 0.0),
        l2=_first(settings.l2, T.get("l2x", 1) * min(1 / graph.splits["train"], _MOST_L2)),
        dense_layers=T.get("dense", 0) if uses_graph else len(fanouts),
        residual=_first(settings.residual, False),
        normalization=_first(settings.normalization, False),
        options={**aggregator, **(settings.model_options or {})},
        **targets.output_range,
    )
    labelled = [schema.vertex_types[number].name for number in schema.labelled_types()]
    return Run(
        store=str(graph.path),
        label=dataclasses.asdict(targets.label),
        model=architecture,
        batch_size=_first(settings.batch_size, _BATCH_SIZE),
        seed=settings.seed,
        main_score=targets.main_score,
        label_smoothing=T.get("smooth", _LABEL_SMOOTHING),
        loss_weights=targets.loss_weights,
        predicted_types=labelled if len(schema.vertex_types) > 1 else None,
    )


def plan_schedule(graph: Graph, settings: Settings, run: Run) -> Schedule:
    steps = math.ceil(graph.splits["train"] / run.batch_size)
    epochs = _first(settings.epochs, max(math.ceil(_LEAST_STEPS / steps), _LEAST_EPOCHS))
    return Schedule(epochs, _first(settings.learning_rate, _LEARNING_RATE), settings.validate_every, settings.patience)


def without_graph(inputs: Inputs) -> Inputs:
    """Only each vertex's own columns. A learned row would be trained on that vertex's own label alone."""
    types = [dataclasses.replace(table, degree_relations=[], learned_rows=0) for table in inputs.vertex_types]
    relations = [dataclasses.replace(table, numbers=[], categories=[]) for table in inputs.relations]
    return dataclasses.replace(inputs, vertex_types=types, relations=relations, full_degrees=False)


def _limit_learned_rows(graph: Graph, inputs: Inputs, width: int) -> None:
    """The table is an ordinary variable, which `memory` does not hold."""
    for table in inputs.vertex_types:
        size = table.learned_rows * width * _BYTES_PER_LEARNED_VALUE
        if size > graph.memory and size > memory_bytes(None):
            message = "Learned rows for the type %s would take %s, which this machine lacks, so it gets degrees alone."
            logging.warning(message, table.name, format_bytes(size))
            table.learned_rows = 0
        elif size > graph.memory:
            message = "The type %s has no features, so it gets learned rows. They take %s on top of `memory`."
            logging.warning(message, table.name, format_bytes(size))


def _first(*choices: Any) -> Any:
    return next(choice for choice in choices if choice is not None)
