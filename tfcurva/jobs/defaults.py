"""Fills in what `train` was not told, from the kinds of input and the number of labels. docs/train.md has them.

Every figure here was chosen on validation splits. Needs no TensorFlow.
"""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from tfcurva.batching.inputs import NUMBER_ROLES, Inputs, Table, relations_from
from tfcurva.batching.loaders import DEFAULT_FANOUTS
from tfcurva.batching.pairs import end_types, own_table
from tfcurva.errors import InputError
from tfcurva.jobs.run import Run
from tfcurva.jobs.samples import fit_inputs, fit_own_columns
from tfcurva.jobs.settings import Settings
from tfcurva.jobs.targets import Targets
from tfcurva.models.architecture import Architecture, PairHead
from tfcurva.models.registry import AUTO, TEMPORAL, model_class
from tfcurva.store.graph import Graph

BATCH_SIZE, HIDDEN = 1024, 64
_LEAST_EPOCHS, _PATIENCE_STEPS = 5, 150
# The penalty and the smoothing are priors, so they fade as labels become plentiful.
_MOST_L2 = 0.01
_MOST_SMOOTHING, _SMOOTHED_LABELS = 0.2, 200
_MOST_TABLE_NUMBERS = 63  # More numbers than this are a bag of words or an embedding.
_FANOUTS_FOR_TABLES = (25, 5)
_FANOUTS_FOR_EDGE_COLUMNS = (50, 5)  # What a vertex's own edges say is lost unless most of them are drawn.
_SCARCE_DROPOUT = 0.5  # On the inputs and on attention, where there are more inputs than labels.


@dataclass(frozen=True)
class _Recipe:
    dropout: float
    dense_layers: int
    residual: bool
    learned_l2: float
    least_steps: int  # A small graph has one batch an epoch, so the epochs follow from a number of steps.
    learning_rate: float = 0.01
    batch_size: int = BATCH_SIZE
    penalized_labels: int = 1  # The penalty is this over the number of labels.


# Vectors need little but to be averaged and weighed. A table's few columns must be combined, which takes longer.
_FOR_VECTORS = _Recipe(dropout=0.5, dense_layers=0, residual=False, learned_l2=0.1, least_steps=100)
_FOR_TABLES = _Recipe(dropout=0.2, dense_layers=1, residual=True, learned_l2=1.0, least_steps=400)
# Seeds with different times share no rows, so fewer fill a batch. A vertex's many labels are alike, and count less.
_FOR_TIMES = dataclasses.replace(_FOR_TABLES, learning_rate=0.003, batch_size=256, penalized_labels=20)
FANOUTS_FOR_TIMES = (20, 5)


@dataclass(frozen=True)
class Schedule:
    """How a run's model is trained."""

    epochs: int
    learning_rate: float
    validate_every: int
    patience: int | None
    decays: bool = False  # Whether the rate falls in a straight line, to 0 at the last step.


def plan_run(graph: Graph, settings: Settings, targets: Targets) -> Run:
    schema = graph.schema
    labelled = [schema.vertex_types[number].name for number in schema.labelled_types()]
    inputs = settings.inputs(graph)
    return Run(
        store=str(graph.path),
        label=dataclasses.asdict(targets.label),
        batch_size=first_given(settings.batch_size, _recipe_for(graph, inputs).batch_size),
        model=_plan_model(graph, settings, inputs, targets),
        seed=settings.seed,
        main_score=targets.main_score,
        label_smoothing=min(_SMOOTHED_LABELS / graph.splits["train"], _MOST_SMOOTHING),
        loss_weights=targets.loss_weights,
        predicted_types=labelled if labelled and len(schema.vertex_types) > 1 else None,
    )


def plan_schedule(graph: Graph, settings: Settings, run: Run) -> Schedule:
    steps = run.steps_per_epoch(graph)
    recipe = _recipe_for(graph, run.inputs)
    epochs = first_given(settings.epochs, max(math.ceil(recipe.least_steps / steps), _LEAST_EPOCHS))
    patience = settings.patience
    if patience is None and settings.epochs is None and settings.validate_every:
        patience = max(math.ceil(_PATIENCE_STEPS / steps / settings.validate_every), _LEAST_EPOCHS)
    learning_rate = first_given(settings.learning_rate, recipe.learning_rate)
    return Schedule(epochs, learning_rate, settings.validate_every, patience, decays=recipe is _FOR_TIMES)


def _plan_model(graph: Graph, settings: Settings, inputs: Inputs, targets: Targets) -> Architecture:
    name = settings.model
    if name == AUTO and inputs.time and settings.aggregator is None:
        name = TEMPORAL
    elif name == AUTO:
        name = "relational" if inputs.is_typed and settings.aggregator is None else "sage"
    layer_class, labelled = model_class(name), _labelled_tables(graph, inputs)
    recipe, hidden, num_labels = _recipe_for(graph, inputs), first_given(settings.hidden, HIDDEN), graph.splits["train"]
    # A model of plain numbers must go on taking the transforms' batches, which have no degrees.
    is_rich_table = recipe is _FOR_TABLES and not inputs.is_plain
    fanouts = list(first_given(settings.fanouts, _default_fanouts(inputs, is_rich_table)))
    dense_layers = recipe.dense_layers
    if first_given(settings.degrees, is_rich_table):
        for table in labelled:
            table.degree_relations = relations_from(graph.schema, table.name)
    if not getattr(layer_class, "uses_neighbors", True):
        inputs, fanouts, dense_layers = without_graph(inputs), [], len(fanouts) + dense_layers
        if not any(table.has_values for table in labelled) and not settings.own_columns:
            raise InputError(f"{graph.path} has no features, so the model {name} has nothing to go by.")
    inputs.full_degrees = getattr(layer_class, "needs_degrees", False)

    # A learned row counts as a one-hot input.
    num_inputs = sum(table.dense_width + table.learned_rows for table in labelled)
    is_scarce = recipe is _FOR_VECTORS and num_inputs > num_labels
    dropout = first_given(settings.dropout, recipe.dropout)
    has_own_rows = any(table.learned_rows for table in labelled)
    # SAGE on features validates no better with it, and could no longer fold their scaling into its weights.
    drops_inputs = is_scarce and (name != "sage" or has_own_rows)
    input_dropout = min(_SCARCE_DROPOUT, dropout) if drops_inputs else 0.0
    options: dict[str, Any] = {}
    if name == "sage":
        # With weights of its own, a vertex's learned row would just memorise that vertex's label.
        options["aggregator"] = settings.aggregator or ("gcn" if has_own_rows else "mean")
    elif name in ("gat", "gatv2"):
        options["attention_dropout"] = input_dropout
    # These weigh a vertex's own row apart already, so a residual only slows their first steps, unless they are deep.
    needs_residual = name not in ("sage", "relational", TEMPORAL) or len(fanouts) > len(DEFAULT_FANOUTS)
    return Architecture(
        model=name,
        num_classes=targets.label.width,
        fanouts=fanouts,
        inputs=inputs.to_config(),
        statistics=fit_inputs(graph, inputs, fanouts),
        hidden=hidden,
        dropout=dropout,
        input_dropout=input_dropout,
        l2=first_given(settings.l2, min(recipe.penalized_labels / num_labels, _MOST_L2)),
        learned_l2=recipe.learned_l2,
        dense_layers=dense_layers,
        residual=first_given(settings.residual, recipe.residual and needs_residual),
        normalization=first_given(settings.normalization, False),
        options={**options, **(settings.model_options or {})},
        pairs=_plan_head(graph, inputs),
        **targets.output_range,
    )


def _plan_head(graph: Graph, inputs: Inputs) -> dict[str, Any] | None:
    """For labels on edges."""
    if (pairs := graph.manifest.pairs) is None:
        return None
    head = PairHead(len(pairs.relations))
    if own := own_table(graph):
        head.own_table, head.own_statistics = dataclasses.asdict(own), fit_own_columns(graph, inputs, own)
    return dataclasses.asdict(head)


def _default_fanouts(inputs: Inputs, is_rich_table: bool) -> tuple[int, ...]:
    if inputs.time:
        return FANOUTS_FOR_TIMES
    if inputs.has_edge_columns:
        return _FANOUTS_FOR_EDGE_COLUMNS
    return _FANOUTS_FOR_TABLES if is_rich_table else DEFAULT_FANOUTS


def _labelled_tables(graph: Graph, inputs: Inputs) -> list[Table]:
    if len(inputs.vertex_types) == 1:
        return inputs.vertex_types
    numbers = end_types(graph) if graph.manifest.pairs else graph.schema.labelled_types()
    return [inputs.vertex_types[number] for number in numbers]


def _recipe_for(graph: Graph, inputs: Inputs) -> _Recipe:
    if inputs.time:
        return _FOR_TIMES
    labelled = _labelled_tables(graph, inputs)
    numbers = [column for table in labelled for column in table.numbers if column.role in NUMBER_ROLES]
    if sum(column.width for column in numbers) > _MOST_TABLE_NUMBERS:
        return _FOR_VECTORS
    return _FOR_TABLES if inputs.has_edge_columns or all(table.has_columns for table in labelled) else _FOR_VECTORS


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
