"""`batches`: a store's labelled blocks, in one call."""

import os
from typing import Any

import tensorflow as tf

from tfcurva.batching.blocks import with_labels_apart
from tfcurva.batching.loaders import BatchRequest, SeedOrder
from tfcurva.batching.room import check_room
from tfcurva.batching.spec import BoundSpec
from tfcurva.datasets.pipeline import dataset_pipeline
from tfcurva.datasets.read_plan import ReadPlan
from tfcurva.datasets.sources import PairDataset, VertexDataset
from tfcurva.options import pick, refuse_unknown, takes
from tfcurva.store.graph import Graph, resolve_graph


@takes(SeedOrder, BatchRequest)
def batches(graph: Graph | str | os.PathLike | None = None, **options: Any) -> tf.data.Dataset:
    """A dataset of `(features, labels)` in the blocks layout, or of the features alone if the store has no labels.

    Each pass over it is the next epoch, and holds each seed once. Draws follow the edges' weights.
    The seeds are pairs if the graph is one that `split_edges` gave, and rows of labels if `with_labels` gave it.
    On a store with times, each seed sees only what came before its time, and draws pass over the weights.

    Args:
        graph: An open graph, or a store's directory.
    """
    refuse_unknown(batches, options)
    graph = resolve_graph(graph)
    order = pick(SeedOrder, options).checked(graph)
    spec, names = pick(BatchRequest, options).spec_for(graph, order)
    if graph.base is not None:
        check_room(spec, order.batch_size, [order.split])
    dataset = epochs_of(spec, **vars(order))
    dataset.summary_names = names
    return dataset


def epochs_of(spec: BoundSpec, **config: Any) -> tf.data.Dataset:
    """Makes a dataset of which each pass is one epoch of the spec's batches. `config` goes to `dataset_pipeline`."""
    source: Any = PairDataset if spec.spec.pairs else VertexDataset
    return dataset_pipeline(source, ReadPlan(spec, with_labels_apart), repeat=False, **config)
