"""The plans of the models that draw no neighbour. Every figure here was chosen on validation splits."""

import dataclasses
from collections.abc import Sequence

from tfcurva.batching.inputs import Table
from tfcurva.batching.summaries.figures import Summaries
from tfcurva.models.registry import COLUMNS, SUMMARIES
from tfcurva.models.summary_scales import SummaryScales
from tfcurva.tasks.planning import Plan, Recipe, without_graph

ON_SEEDS = Recipe(
    0.003, dropout=0.2, learned_l2=0.0, least_steps=600, most_epochs=120, batch_size=256, penalized_seeds=5, decays=True
)
_HIDDEN, _LAYERS = 128, 3
_SUMMARY_DROPOUT = 0.1
_SCARCE_DROPOUT = 0.5  # Where there are more inputs than labels.


def plan_on_columns(plan: Plan, seed_types: Sequence[int], num_seeds: int) -> Plan:
    """Dense layers on what the plan's model takes of the seeds themselves."""
    inputs, network = without_graph(plan.inputs), plan.model
    if len(inputs.vertex_types) > 1:
        types = enumerate(inputs.vertex_types)
        inputs.vertex_types = [table if number in seed_types else Table(table.name) for number, table in types]
    is_scarce = sum(table.dense_width for table in inputs.vertex_types) > num_seeds
    statistics = {"vertex_types": network.statistics["vertex_types"]}
    model = dataclasses.replace(
        network,
        model=COLUMNS,
        inputs=inputs.to_config(),
        statistics=statistics,
        fanouts=[],
        neighborhood=[],
        options={},
        summaries=None,
        hidden=_HIDDEN,
        l2=ON_SEEDS.l2(num_seeds) / plan.target.num_losses,
        dense_layers=_LAYERS,
        dropout=_SCARCE_DROPOUT if is_scarce else ON_SEEDS.dropout,
        input_dropout=_SCARCE_DROPOUT * is_scarce,
    )
    return dataclasses.replace(plan, model=model, batch_size=ON_SEEDS.batch_size, batch_memory=0)


def plan_with_summaries(on_columns: Plan, summaries: Summaries, scales: SummaryScales) -> Plan:
    model = dataclasses.replace(
        on_columns.model,
        model=SUMMARIES,
        summaries=summaries.to_config(),
        statistics=on_columns.model.statistics | {"summaries": [vars(scales)]},
        input_dropout=max(on_columns.model.input_dropout, _SUMMARY_DROPOUT),
    )
    return dataclasses.replace(on_columns, model=model)
