"""`batches`: a store's labelled blocks, in one call."""

import os
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfcurva.batching.blocks import with_labels_apart
from tfcurva.batching.fanouts import Fanouts
from tfcurva.batching.loaders import DEFAULT_BATCH_SIZE, BatchRequest, refuse_unknown, seed_types
from tfcurva.batching.spec import BoundSpec
from tfcurva.datasets.pipeline import planned_pipeline
from tfcurva.datasets.read_plan import ReadPlan
from tfcurva.datasets.sources import PairDataset, VertexDataset
from tfcurva.errors import check_integer
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.schema import TypeNames
from tfcurva.store.times import Moment, Span


def batches(
    graph: Graph | str | os.PathLike | None = None,
    *,
    split: str | None = None,
    fanouts: Fanouts | None = None,
    batch_size: int = DEFAULT_BATCH_SIZE,
    seed: int | None = None,
    shuffle: bool = True,
    vertex_type: TypeNames | None = None,
    features: Sequence[str] | None = None,
    model: Any = None,
    start_epoch: int = 0,
    negatives: int | None = None,
    hard_negatives: int | None = None,
    draws: str | None = None,
    window: Span | None = None,
    as_of: Moment | None = None,
    **unknown: Any,
) -> tf.data.Dataset:
    """A dataset of `(features, labels)` in the blocks layout, or of the features alone if the store has no labels.

    Each pass over it is the next epoch, and holds each seed once. Draws follow the edges' weights.
    The seeds are pairs if the graph is one that `split_edges` gave, and rows of labels if `with_labels` gave it.
    On a store with times, each seed sees only what came before its time, and draws pass over the weights.

    Args:
        split: Takes the seeds from this split. By default, they are all vertices of `vertex_type`.
        fanouts: For each hop, the most neighbours that a vertex draws from each relation, or a dict of those numbers
            by relation. -1 takes all. By default `[10, 10]`.
        seed: Decides every shuffle and draw. By default, a fresh one.
        vertex_type: The types of the seeds. By default, those with labels.
        features: The columns or features to read. By default, all that can be inputs.
        model: One that `train` made. The batches are then those that it takes, whatever the order of the columns here.
        start_epoch: The epoch of the first pass.
        negatives, hard_negatives: For links, how many of each a batch's pairs share. By default 256, and none.
        draws, window: With times, `latest` (the default) or `uniform`, and the greatest age of an edge, such as `30d`.
        as_of: The time of all seeds. By default each vertex's own, or else just after all that the store has.
    """
    refuse_unknown(batches, unknown)
    graph = resolve_graph(graph)
    config: dict[str, Any] = {"split": split, "batch_size": batch_size, "seed": seed, "shuffle": shuffle}
    config |= {
        "vertex_type": seed_types(graph, vertex_type),
        "start_epoch": check_integer("start_epoch", start_epoch, 0),
    }
    return epochs_of(BatchRequest.among(locals()).spec(graph), **config)


def epochs_of(spec: BoundSpec, **config: Any) -> tf.data.Dataset:
    """`config` is for `dataset_pipeline` and the source."""
    source: Any = PairDataset if spec.spec.pairs else VertexDataset
    return planned_pipeline(source, ReadPlan(spec, with_labels_apart), repeat=False, **config)


def batches_around(spec: BoundSpec, seeds: tf.data.Dataset, seed: int) -> tf.data.Dataset:
    """One pass, with a batch for each vector of ids in `seeds`."""
    plan = ReadPlan(spec, with_labels_apart)
    return planned_pipeline(lambda **_: seeds, plan, batch_size=1, seed=seed, num_epochs=1)
