"""Batches of pairs, for `dataset_pipeline`."""

from typing import Any

from tfcurva.batching.blocks import with_labels_apart
from tfcurva.batching.loaders import BatchRequest
from tfcurva.batching.pairs import seed_table_of
from tfcurva.datasets.read_plan import PlannedTransform, ReadPlan
from tfcurva.options import refuse_unknown, takes
from tfcurva.store.graph import Graph


class PairTransform(PlannedTransform):
    """From the seeds of a `PairDataset` to what `batches` gives, with the same keywords.

    Args:
        graph: One that `split_edges` or `with_labels` gave.
    """

    @takes(BatchRequest)
    def __init__(self, graph: Graph, **options: Any) -> None:
        refuse_unknown(PairTransform, options)
        seed_table_of(graph)
        self._graph, self._spec = graph, BatchRequest(**options).spec(graph)

    def _read_plan(self) -> ReadPlan:
        return ReadPlan(self._spec, with_labels_apart)
