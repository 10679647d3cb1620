"""Batches of pairs, for `dataset_pipeline`."""

from typing import Any

import tensorflow as tf

from tfcurva.batching.blocks import with_labels_apart
from tfcurva.batching.loaders import BatchRequest
from tfcurva.batching.pairs import seed_table_of
from tfcurva.datasets.read_plan import ReadPlan, follows_read_plan
from tfcurva.ops.sampling import sample_batch
from tfcurva.options import refuse_unknown, takes
from tfcurva.store.graph import Graph


class PairTransform:
    """From the seeds of a `PairDataset` to what `batches` gives, with the same keywords.

    Args:
        graph: One that `split_edges` or `with_labels` gave.
    """

    @takes(BatchRequest)
    def __init__(self, graph: Graph, **options: Any) -> None:
        refuse_unknown(PairTransform, options)
        seed_table_of(graph)
        self._graph, self._spec = graph, BatchRequest(**options).spec(graph)

    @follows_read_plan
    def transform(self, pairs: tf.Tensor) -> Any:
        return with_labels_apart(sample_batch(self._spec, pairs, None))

    def _read_plan(self) -> ReadPlan:
        return ReadPlan(self._spec, with_labels_apart)
