"""Chooses the neighbourhood that a model answers from: all neighbours, unless one answer would read too many rows."""

import dataclasses

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs
from tfcurva.batching.fanouts import scaled
from tfcurva.batching.inputs import Inputs
from tfcurva.models.architecture import Architecture
from tfcurva.store.graph import Graph

# The rows that 99 % of the answers may read, where they are likely to be in memory, and where they are on disk.
_MOST_ROWS_IN_MEMORY, _MOST_ROWS_ON_DISK = 1 << 14, 512
_QUANTILE, _MEASURED_VERTICES = 0.99, 200
_SMALL_GRAPH_BYTES = 1 << 30  # This is no share of `memory`, so that no answer depends on that.
_FACTORS = (1.5, 2, 3, 4, 8, 16, 64, 256)


def with_neighborhood(view: Graph, model: Architecture) -> Architecture:
    """The largest multiple of the training's fanouts that keeps an answer quick. It is never less than those."""
    model, inputs = dataclasses.replace(model, neighborhood=[]), Inputs.from_config(model.inputs)
    sizes = zip(view.schema.vertex_types, inputs.vertex_types, strict=False)
    values = view.num_edges + sum(owner.count * table.dense_width for owner, table in sizes)
    most_rows = _MOST_ROWS_IN_MEMORY if 4 * values <= _SMALL_GRAPH_BYTES else _MOST_ROWS_ON_DISK
    if not model.shares_rows or not model.fanouts or view.num_vertices <= most_rows:
        return model
    specs, neighborhood = BlockSpecs(view, inputs, is_even=True), model.fanouts
    ids = view.ids_at(np.random.default_rng(0).integers(view.num_vertices, size=_MEASURED_VERTICES))
    for factor in _FACTORS:
        wider = [scaled(fanout, factor) for fanout in model.fanouts]
        maker = specs.topology(wider).maker
        if np.quantile([len(maker.sample(one, 0, 0)[keys.IDS]) for one in ids[:, None]], _QUANTILE) > most_rows:
            break
        neighborhood = wider
    return dataclasses.replace(model, neighborhood=neighborhood)
