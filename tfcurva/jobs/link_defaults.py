"""Fills in what `train --links` was not told. docs/links.md has the values, which were chosen on validation splits."""

import dataclasses
import math
from dataclasses import dataclass

from tfcurva.batching.inputs import Inputs, Table
from tfcurva.batching.loaders import DEFAULT_FANOUTS
from tfcurva.batching.pairs import DEFAULT_NEGATIVES, end_types, pairs_of
from tfcurva.errors import InputError
from tfcurva.jobs.defaults import BATCH_SIZE, HIDDEN, Schedule, first_given, without_graph
from tfcurva.jobs.run import Run
from tfcurva.jobs.samples import fit_inputs
from tfcurva.jobs.scores import SAMPLED_MRR
from tfcurva.jobs.settings import Settings
from tfcurva.models.architecture import Architecture, PairHead
from tfcurva.models.registry import AUTO, EMBEDDING, TEMPORAL, model_class
from tfcurva.store.graph import Graph

_LIGHT = "lightgcn"
_NEGATIVES_FOR_PERCEPTRON = 32  # It makes a hidden row for each score.
_MOST_EPOCHS = 100
_QUERY_L2_OF_FACTS, _LEARNED_L2_OF_FACTS = 0.05, 0.03
_MOST_L2, _PENALIZED_PAIRS = 0.01, 30  # The penalty is a prior, so it fades as pairs become plentiful.


@dataclass(frozen=True)
class _Recipe:
    learning_rate: float
    dropout: float
    learned_l2: float
    negatives: int
    fanouts: tuple[int, ...]
    least_epochs: int
    least_steps: int
    batch_size: int = BATCH_SIZE


_FOR_LAYERS = _Recipe(0.01, 0.2, 0.1, DEFAULT_NEGATIVES, DEFAULT_FANOUTS, least_epochs=5, least_steps=600)
_FOR_TIMES = _Recipe(0.005, 0.1, 0.1, DEFAULT_NEGATIVES, (20,), least_epochs=3, least_steps=1000, batch_size=256)
_RECIPES = {
    # The noise of a sampled second hop costs learned rows more than the hop gives.
    _LIGHT: _Recipe(
        0.02, dropout=0.0, learned_l2=0.04, negatives=1024, fanouts=(50,), least_epochs=10, least_steps=1500
    ),
    EMBEDDING: _Recipe(
        0.02, dropout=0.0, learned_l2=0.075, negatives=1024, fanouts=(), least_epochs=10, least_steps=3000
    ),
}


def plan_link_run(graph: Graph, settings: Settings) -> Run:
    model = _plan_model(graph, settings)
    return Run(
        store=str(graph.path),
        label=dataclasses.asdict(graph.manifest.label),  # type: ignore[arg-type]
        model=model,
        batch_size=first_given(settings.batch_size, _recipe_for(graph, model.model).batch_size),
        seed=settings.seed,
        main_score=SAMPLED_MRR,
        k=first_given(settings.k, Run.k),
    )


def plan_link_schedule(graph: Graph, settings: Settings, run: Run) -> Schedule:
    recipe = _recipe_for(graph, run.model.model)
    enough = min(math.ceil(recipe.least_steps / run.steps_per_epoch(graph)), _MOST_EPOCHS)
    epochs = first_given(settings.epochs, max(enough, recipe.least_epochs))
    learning_rate = first_given(settings.learning_rate, recipe.learning_rate)
    # Much of the gain comes as the rate nears 0, so it stops early only on request.
    return Schedule(epochs, learning_rate, settings.validate_every, settings.patience, decays=True)


def _recipe_for(graph: Graph, model: str) -> _Recipe:
    return _RECIPES.get(model, _FOR_TIMES if pairs_of(graph).times else _FOR_LAYERS)


def _plan_model(graph: Graph, settings: Settings) -> Architecture:
    inputs, name, hidden = settings.inputs(graph), settings.model, first_given(settings.hidden, HIDDEN)
    if name == AUTO:
        name = _choose_model(graph, settings, inputs)
    recipe = _recipe_for(graph, name)
    layer_class, fanouts, dense_layers = model_class(name), list(first_given(settings.fanouts, recipe.fanouts)), 0
    if name == EMBEDDING:
        inputs, fanouts = _with_learned_rows(graph, without_graph(inputs), keeps_columns=False), []
    elif name == _LIGHT:
        inputs = _with_learned_rows(graph, without_graph(inputs), keeps_columns=True)
    elif not getattr(layer_class, "uses_neighbors", True):
        inputs, fanouts, dense_layers = without_graph(inputs), [], len(fanouts)
        if not all(inputs.vertex_types[number].has_columns for number in end_types(graph)):
            raise InputError(f"An end of these links has no features for the model {name}. Try --model={EMBEDDING}.")
    inputs.full_degrees = getattr(layer_class, "needs_degrees", False)
    options = {"aggregator": settings.aggregator or "mean"} if name == "sage" else {}
    head, learned_l2 = _plan_head(graph, settings, recipe, hidden), recipe.learned_l2
    if name == EMBEDDING and head.ranks_sources:
        head, learned_l2 = dataclasses.replace(head, query_l2=_QUERY_L2_OF_FACTS), _LEARNED_L2_OF_FACTS
    return Architecture(
        model=name,
        num_classes=1,
        fanouts=fanouts,
        inputs=inputs.to_config(),
        statistics=fit_inputs(graph, inputs, fanouts),
        hidden=hidden,
        dropout=first_given(settings.dropout, recipe.dropout),
        l2=first_given(settings.l2, min(_PENALIZED_PAIRS / graph.splits["train"], _MOST_L2)),
        learned_l2=learned_l2,
        dense_layers=dense_layers,
        residual=first_given(settings.residual, False),
        normalization=first_given(settings.normalization, False),
        options={**options, **(settings.model_options or {})},
        pairs=dataclasses.asdict(head),
    )


def _plan_head(graph: Graph, settings: Settings, recipe: _Recipe, hidden: int) -> PairHead:
    num_relations = len(pairs_of(graph).relations)
    scorer = settings.scorer or ("dot" if num_relations == 1 else "distmult")
    if scorer == "complex" and hidden % 2:
        raise InputError(f"--scorer=complex needs an even --hidden, but it is {hidden}.")
    negatives = first_given(settings.negatives, _NEGATIVES_FOR_PERCEPTRON if scorer == "mlp" else recipe.negatives)
    # Facts are asked from either end. That takes a symmetric score, and negatives that could stand at both.
    ranks_sources = (
        scorer == "distmult" and num_relations > 1 and len(graph.vertex_types) == 1 and not pairs_of(graph).times
    )
    return PairHead(num_relations, scorer, negatives, settings.hard_negatives or 0, ranks_sources=ranks_sources)


def _choose_model(graph: Graph, settings: Settings, inputs: Inputs) -> str:
    if settings.aggregator is not None:
        return "sage"
    if inputs.time:
        return TEMPORAL
    have_columns = [inputs.vertex_types[number].has_columns for number in end_types(graph)]
    if all(have_columns):
        return "relational" if inputs.is_typed else "sage"
    schema, pairs = graph.schema, pairs_of(graph)
    predicted = [schema.relations[number] for number in pairs.relations]
    joins_two_types = not any(set(relation.sources) & set(relation.targets) for relation in predicted)
    has_other_edges = len({number for family in pairs.hidden_in for number in family}) < len(schema.relations)
    # Where links between two types, or of several kinds, are all that is known, passing rows along them gains nothing.
    knows_only_links = (joins_two_types or len(predicted) > 1) and not has_other_edges and not any(have_columns)
    return EMBEDDING if knows_only_links and settings.fanouts is None else _LIGHT


def _with_learned_rows(graph: Graph, inputs: Inputs, keeps_columns: bool) -> Inputs:
    tables = []
    for number, (table, owner) in enumerate(zip(inputs.vertex_types, graph.schema.vertex_types, strict=True)):
        table = table if keeps_columns else Table(table.name)
        tables.append(dataclasses.replace(table, learned_rows=owner.count, keys_identity=graph.keys_identity(number)))
    return dataclasses.replace(inputs, vertex_types=tables)
