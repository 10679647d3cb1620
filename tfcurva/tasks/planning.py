"""`Plan`: all that is decided before a model trains. A task's `Recipe` fills in what the options leave open."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any

from tfcurva.batching.inputs import Inputs
from tfcurva.models.architecture import Architecture
from tfcurva.models.registry import needs_degrees
from tfcurva.store.graph import Graph
from tfcurva.tasks.options import ModelOptions
from tfcurva.tasks.samples import fit_inputs
from tfcurva.tasks.targets import Target

HIDDEN = 64
_MOST_L2 = 0.01
_LEAST_PATIENCE, _PATIENCE_STEPS = 5, 150


@dataclass(frozen=True)
class Recipe:
    """The defaults for one kind of input. Every figure in a recipe was chosen on validation splits.

    Attributes:
        least_steps: A small graph has one batch an epoch, so the epochs follow from a number of steps.
        penalized_seeds: The penalty on the weights is this over the number of training seeds, since a prior fades.
        decays: Whether the learning rate falls in a straight line, to 0 at the last step.
        stops_early: Whether a run that was given no epochs stops once its validation no longer gains.
    """

    learning_rate: float
    dropout: float
    learned_l2: float
    least_steps: int
    least_epochs: int = 5
    most_epochs: int = 400
    batch_size: int = 1024
    penalized_seeds: int = 1
    decays: bool = False
    stops_early: bool = True

    def l2(self, num_seeds: int) -> float:
        return min(self.penalized_seeds / num_seeds, _MOST_L2)


@dataclass(frozen=True)
class Plan:
    """A run records it.

    Attributes:
        predicted_types: The names of the vertex types that have labels. None for all.
        most_batches: Where an epoch takes a fresh sample of the seeds, its size.
        telling_columns: By name, what kind each column is that alone tells the label.
        batch_memory: The bytes of `memory` that stored tables must leave to its batches.
        is_choosing: Whether the run also tries other models, and keeps what does best on `valid`.
    """

    model: Architecture
    target: Target
    batch_size: int
    seed: int
    predicted_types: list[str] | None = None
    most_batches: int | None = None
    telling_columns: dict[str, str] = field(default_factory=dict)
    batch_memory: int = 0
    is_choosing: bool = False

    @property
    def inputs(self) -> Inputs:
        return Inputs.from_config(self.model.inputs)

    @property
    def column_names(self) -> set[str]:
        inputs = self.inputs
        return {name for table in (*inputs.vertex_types, *inputs.relations) for name in table.column_names}

    @property
    def relations(self) -> list[str]:
        return [table["name"] for table in self.model.inputs["relations"]]

    @property
    def tells_types_apart(self) -> bool:
        return len(self.model.inputs["vertex_types"]) > 1

    def steps_per_epoch(self, view: Graph) -> int:
        steps = math.ceil(view.splits["train"] / self.batch_size)
        return min(steps, self.most_batches or steps)


@dataclass(frozen=True)
class Schedule:
    """How long and how fast a model trains."""

    epochs: int
    steps_per_epoch: int
    learning_rate: float
    decays: bool
    validate_every: int = 0
    patience: int | None = None


def sampled_splits(view: Graph) -> list[str]:
    """Those of which a training takes batches."""
    return [split for split in ("train", "valid") if view.splits.get(split)]


def plan_schedule(recipe: Recipe, options: ModelOptions, steps: int) -> Schedule:
    enough = min(max(math.ceil(recipe.least_steps / steps), recipe.least_epochs), recipe.most_epochs)
    patience, every = options.patience, options.validate_every
    if patience is None and options.epochs is None and every and recipe.stops_early:
        patience = max(math.ceil(_PATIENCE_STEPS / steps / every), _LEAST_PATIENCE)
    rate = first_given(options.learning_rate, recipe.learning_rate)
    return Schedule(first_given(options.epochs, enough), steps, rate, recipe.decays, every, patience)


def plan_model(
    view: Graph, options: ModelOptions, recipe: Recipe, inputs: Inputs, chosen: dict[str, Any]
) -> Architecture:
    """`chosen` has the task's own choices, as fields of the result. The options that were given come before them."""
    inputs.full_degrees = needs_degrees(chosen["model"])
    defaults: dict[str, Any] = {
        "hidden": HIDDEN,
        "dropout": recipe.dropout,
        "l2": recipe.l2(view.splits["train"]),
        "learned_l2": recipe.learned_l2,
    }
    names = ("hidden", "dropout", "l2", "residual", "normalization")
    given = {name: getattr(options, name) for name in names if getattr(options, name) is not None}
    given["options"] = {**chosen["options"], **(options.model_options or {})}
    statistics = fit_inputs(view, inputs, chosen["fanouts"])
    return Architecture(inputs=inputs.to_config(), statistics=statistics, **defaults | chosen | given)


def without_graph(inputs: Inputs) -> Inputs:
    """Only each vertex's own columns. A learned row would be trained on that vertex's own label alone."""
    types = [
        dataclasses.replace(table, degree_relations=[], learned_rows=0, is_stored=False)
        for table in inputs.vertex_types
    ]
    relations = [dataclasses.replace(table, numbers=[], categories=[], has_ages=False) for table in inputs.relations]
    time = inputs.time and dataclasses.replace(inputs.time, has_totals=False)
    return dataclasses.replace(inputs, vertex_types=types, relations=relations, full_degrees=False, time=time)


def first_given(*choices: Any) -> Any:
    return next(choice for choice in choices if choice is not None)
