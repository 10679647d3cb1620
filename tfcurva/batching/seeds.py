"""The vertices or pairs that an epoch goes through, and the options of the pipeline that samples around them."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tfcurva.batching.pairs import seed_table_of
from tfcurva.errors import check_integer
from tfcurva.kernels import _engine
from tfcurva.store.description import record
from tfcurva.store.graph import Graph
from tfcurva.store.memory import warn_if_in_memory
from tfcurva.store.schema import TypeNames


class VertexSeeds:
    """Batches of a graph's vertices. Each batch is a function of its key alone.

    Attributes:
        description: The text from which the core computes any batch's ids.
    """

    def __init__(
        self,
        graph: Graph,
        vertex_type: TypeNames | None,
        split: str | None,
        batch_size: Any,
        repeat: bool,
        shuffle: bool,
    ) -> None:
        self.batch_size = check_integer("batch_size", batch_size)
        types = graph.schema.vertex_type_numbers([] if vertex_type is None else vertex_type)
        if split is not None:
            graph.check_split(split)
        by_weight = split is None and differ_in_weight(graph.manifest.vertex_types, types)
        order = order_fields(self.batch_size, repeat, shuffle, by_weight)
        self.description = record("vertex_batch", vertex_type=types, split=split, **order)
        self.native = _engine.SeedSource(graph.native, self.description)
        self.count = self.native.count()
        self.num_batches = math.ceil(self.count / self.batch_size)


class PairNumbers:
    """Batches of the numbers of a split's rows in a table of seeds, or of all. It is like `VertexSeeds`."""

    def __init__(self, graph: Graph, split: str | None, batch_size: Any, repeat: bool, shuffle: bool) -> None:
        table = seed_table_of(graph)
        self.batch_size = check_integer("batch_size", batch_size)
        if split is not None:
            graph.check_split(split)
        first, self.count = (0, sum(graph.splits.values())) if split is None else table.splits[split]
        order = order_fields(self.batch_size, repeat, shuffle, by_weight=False)
        self.description = record("pair_batch", first=first, count=self.count, **order)
        self.native = _engine.SeedSource(graph.native, self.description)
        self.num_batches = math.ceil(self.count / self.batch_size)


def differ_in_weight(stored: Sequence[Any], numbers: list[int]) -> bool:
    chosen = [stored[number] for number in numbers] or stored
    return len({weight for entry in chosen if entry.count for weight in entry.weight_range}) > 1


def order_fields(batch_size: int, repeat: bool, shuffle: bool, by_weight: bool) -> dict[str, Any]:
    flags = {"repeat": repeat, "shuffle": shuffle, "by_weight": by_weight and repeat and shuffle}
    return {"batch_size": batch_size, **{name: bool(value) for name, value in flags.items()}}


@dataclass(frozen=True)
class PipelineOptions:
    """What the core's planner knows of the epochs to come."""

    epoch_batches: int  # Negative if endless or unknown.
    prefetch: int = 0
    replays: int = 1
    last_epoch: int = -1
    source: bytes | None = None  # The description of the seeds, if the next epoch's can be told from it.
    rides: bool = False  # Whether a window that is read ahead waits to share another pipeline's passes.
    model_bytes_per_vertex: int = 0  # What the consumer makes of each vertex of a batch. `memory` is to hold it too.

    def text(self, graph: Graph) -> bytes:
        if graph.plan == "sweep" or (graph.plan == "auto" and graph.size > graph.memory):
            warn_if_in_memory(graph.scratch)
        fields = {**vars(self), "source": self.source and os.fsdecode(self.source)}
        return record("pipeline", plan=graph.plan, scratch=graph.scratch, **fields)
