"""Shorter ways to a last hop whose rows are only averaged: the engine pools them, or the store has their means."""

import dataclasses
from collections.abc import Mapping, Sequence

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs
from tfcurva.batching.fanouts import HopFanout
from tfcurva.batching.inputs import Inputs
from tfcurva.batching.spec import POOLED, VERTICES, Array, BoundSpec, Read
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import mean_field


class LastHop:
    """Makes specs for a model, with the last hop as short as the model and the store allow.

    Args:
        takes_pooled: Whether the model's first layer takes `pooled` in place of that hop.
        is_even: As for `BlockSpecs`. Such a hop is never folded, so that packing changes no answer.

    Attributes:
        is_folded: Whether the store's exact means stand in for the hop. They cover every edge, so they must not serve
            a task that hides one.
    """

    def __init__(
        self,
        graph: Graph,
        inputs: Inputs,
        fanouts: Sequence[HopFanout],
        takes_pooled: bool,
        as_of: int | None = None,
        is_even: bool = False,
    ) -> None:
        self._graph, self._inputs, self._fanouts = graph, inputs, fanouts
        self._specs, self._schema = BlockSpecs(graph, inputs, as_of, is_even), graph.schema
        self._dense = self._dense_alone() if takes_pooled and not inputs.time else None
        self.is_folded = self._dense is not None and not is_even and self._has_means(self._dense)

    def bind(self, extras: Sequence[Read]) -> BoundSpec:
        if self._dense is None:
            return self._specs.bind(self._fanouts, extras)
        inner = self._fanouts[:-1]
        if self.is_folded:
            parts = [
                dataclasses.replace(part, field=part.field and mean_field(part.field)) for part in self._dense.parts
            ]
            means = dataclasses.replace(self._dense, name=keys.POOLED, parts=tuple(parts))
            return self._specs.bind(inner, [means, self._specs.degree_read(keys.POOLED_COUNTS, VERTICES), *extras])
        means = dataclasses.replace(self._dense, name=keys.POOLED, items=POOLED)
        counts = Array(keys.POOLED_COUNTS, "counts", len(inner))
        outputs = [*self._specs.vertex_outputs(), means, counts, *extras]
        return BoundSpec(self._specs.pooled_spec(self._fanouts, outputs), self._graph)

    def _dense_alone(self) -> Read | None:
        """The read of `dense`, or None if a vertex has more in this store, such as flags for missing values."""
        reads = [output for output in self._specs.vertex_outputs() if output.name != keys.IDS]
        if len(self._schema.vertex_types) > 1 or [read.name for read in reads] != [keys.DENSE]:
            return None
        return reads[0] if isinstance(reads[0], Read) and self._specs.can_pool(self._fanouts[-1]) else None

    def _has_means(self, dense: Read) -> bool:
        """Whether the store has means over the very edges that the hop would draw from, and weighed alike."""
        relations, fields = self._schema.relations, self._schema.vertex_types[0].fields
        has_all_relations = len(self._inputs.relations) in (1, len(relations))
        draws_from_all = has_all_relations and not isinstance(self._fanouts[-1], Mapping)
        weighs_alike = self._inputs.by_weight or not any(relation.is_weighted for relation in relations)
        has_fields = all(mean_field(part.field) in fields for part in dense.parts if part.field)
        return draws_from_all and weighs_alike and has_fields
