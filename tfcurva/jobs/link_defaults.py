"""Fills in what `train --links` was not told. docs/links.md has the values, which were chosen on validation splits."""

import dataclasses
import math
from dataclasses import dataclass

from tfcurva.batching.inputs import Inputs, Table, inputs_of
from tfcurva.batching.loaders import DEFAULT_FANOUTS
from tfcurva.batching.pairs import DEFAULT_NEGATIVES, end_types, pairs_of
from tfcurva.errors import InputError
from tfcurva.jobs.defaults import BATCH_SIZE, HIDDEN, Schedule, first_given, limit_learned_rows, without_graph
from tfcurva.jobs.run import Run
from tfcurva.jobs.samples import fit_inputs
from tfcurva.jobs.scores import SAMPLED_MRR
from tfcurva.jobs.settings import Settings
from tfcurva.models.architecture import Architecture, PairHead
from tfcurva.models.registry import AUTO, EMBEDDING, model_class
from tfcurva.store.graph import Graph, store_of

_LIGHT = "lightgcn"
_NEGATIVES_FOR_PERCEPTRON = 32  # It makes a hidden row for each score.
_LEAST_PATIENCE, _PATIENCE_STEPS = 3, 150


@dataclass(frozen=True)
class _Recipe:
    learning_rate: float
    dropout: float
    input_dropout: float
    l2: float
    learned_l2: float
    epochs: int
    least_steps: int


_FOR_FEATURES = _Recipe(0.01, dropout=0.2, input_dropout=0.0, l2=1e-4, learned_l2=0.1, epochs=5, least_steps=600)
_FOR_LEARNED_ROWS = _Recipe(0.01, dropout=0.0, input_dropout=0.0, l2=0.0, learned_l2=0.1, epochs=10, least_steps=400)


def plan_link_run(graph: Graph, settings: Settings) -> Run:
    return Run(
        store=str(graph.path),
        label=dataclasses.asdict(store_of(graph).manifest.label),  # type: ignore[arg-type]
        model=_plan_model(graph, settings),
        batch_size=first_given(settings.batch_size, BATCH_SIZE),
        seed=settings.seed,
        main_score=SAMPLED_MRR,
        k=first_given(settings.k, Run.k),
    )


def plan_link_schedule(graph: Graph, settings: Settings, run: Run) -> Schedule:
    recipe, steps = _recipe_for(graph, run.inputs), run.steps_per_epoch(graph)
    epochs = first_given(settings.epochs, max(math.ceil(recipe.least_steps / steps), recipe.epochs))
    patience = settings.patience
    if patience is None and settings.epochs is None and settings.validate_every:
        patience = max(math.ceil(_PATIENCE_STEPS / steps / settings.validate_every), _LEAST_PATIENCE)
    return Schedule(
        epochs, first_given(settings.learning_rate, recipe.learning_rate), settings.validate_every, patience
    )


def _plan_model(graph: Graph, settings: Settings) -> Architecture:
    inputs, name, hidden = inputs_of(graph, settings.features), settings.model, first_given(settings.hidden, HIDDEN)
    if name == AUTO and settings.aggregator is None and _recipe_for(graph, inputs) is _FOR_LEARNED_ROWS:
        name = _LIGHT
    elif name == AUTO:
        name = "relational" if inputs.is_typed and settings.aggregator is None else "sage"
    layer_class, fanouts, dense_layers = model_class(name), list(first_given(settings.fanouts, DEFAULT_FANOUTS)), 0
    if name == EMBEDDING:
        inputs, fanouts = _with_learned_rows(graph, without_graph(inputs), keeps_columns=False), []
    elif name == _LIGHT:
        inputs = _with_learned_rows(graph, without_graph(inputs), keeps_columns=True)
    elif not getattr(layer_class, "uses_neighbors", True):
        inputs, fanouts, dense_layers = without_graph(inputs), [], len(fanouts)
        if not all(inputs.vertex_types[number].has_columns for number in end_types(graph)):
            raise InputError(f"An end of these links has no features for the model {name}. Try --model={EMBEDDING}.")
    inputs.full_degrees = getattr(layer_class, "needs_degrees", False)
    limit_learned_rows(graph, inputs, hidden)
    if not all(table.has_columns or table.learned_rows for table in inputs.vertex_types) and name in (
        EMBEDDING,
        _LIGHT,
    ):
        raise InputError(f"The model {name} needs those rows in memory. Lower --hidden, or pass --model=sage.")
    recipe = _recipe_for(graph, inputs)
    options = {"aggregator": settings.aggregator or "mean"} if name == "sage" else {}
    return Architecture(
        model=name,
        num_classes=1,
        fanouts=fanouts,
        inputs=inputs.to_config(),
        statistics=fit_inputs(graph, inputs),
        hidden=hidden,
        dropout=first_given(settings.dropout, recipe.dropout),
        input_dropout=recipe.input_dropout,
        l2=first_given(settings.l2, recipe.l2),
        learned_l2=recipe.learned_l2,
        dense_layers=dense_layers,
        residual=first_given(settings.residual, False),
        normalization=first_given(settings.normalization, False),
        options={**options, **(settings.model_options or {})},
        pairs=dataclasses.asdict(_plan_head(graph, settings, hidden)),
    )


def _plan_head(graph: Graph, settings: Settings, hidden: int) -> PairHead:
    num_relations = len(pairs_of(graph).relations)
    scorer = settings.scorer or ("dot" if num_relations == 1 else "distmult")
    if scorer == "complex" and hidden % 2:
        raise InputError(f"--scorer=complex needs an even --hidden, but it is {hidden}.")
    negatives = first_given(settings.negatives, _NEGATIVES_FOR_PERCEPTRON if scorer == "mlp" else DEFAULT_NEGATIVES)
    return PairHead(num_relations, scorer, negatives, settings.hard_negatives or 0)


def _recipe_for(graph: Graph, inputs: Inputs) -> _Recipe:
    have_columns = all(inputs.vertex_types[number].has_columns for number in end_types(graph))
    return _FOR_FEATURES if have_columns else _FOR_LEARNED_ROWS


def _with_learned_rows(graph: Graph, inputs: Inputs, keeps_columns: bool) -> Inputs:
    store, tables = store_of(graph), []
    for number, (table, owner) in enumerate(zip(inputs.vertex_types, store.schema.vertex_types, strict=True)):
        table = table if keeps_columns else Table(table.name)
        tables.append(dataclasses.replace(table, learned_rows=owner.count, keys_identity=store.keys_identity(number)))
    return dataclasses.replace(inputs, vertex_types=tables)
