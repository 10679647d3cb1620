"""`MetapathRequest`: turns a metapath, fanouts and the names of features into the spec of a batch."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from tfcurva.batching import keys
from tfcurva.batching.spec import SEEDS, VERTICES, Array, BatchSpec, BoundSpec, Draw, Hop, Negatives, Part, Read, Rule
from tfcurva.errors import ALL_NEIGHBORS, InputError, check_fanouts
from tfcurva.store.graph import Graph
from tfcurva.store.schema import Schema, TypeNames

_LAYOUTS = ("dense", "sparse", "blocks")
VERTEX_IDS = Read(keys.IDS, "int64", VERTICES, (Part("id"),))


@dataclass(frozen=True)
class FeatureRead:
    output: str  # The key of the dense features, the sparse ones or the labels.
    name: str
    width: int | None  # None or 0 for all that is stored.


@dataclass(frozen=True)
class MetapathRequest:
    """Asks for a batch by the names of types and features, so it needs no graph until `bind`."""

    metapath: Sequence[TypeNames]
    fanouts: Sequence[int]
    layout: str
    edge_weights: bool = False
    keep_seed_shape: bool = False
    features: Sequence[FeatureRead] = ()
    negative_types: TypeNames = ()
    negative_num: int | None = None

    def __post_init__(self) -> None:
        check_fanouts(self.fanouts)
        if self.layout not in _LAYOUTS:
            raise InputError(f"`layout` must be one of {', '.join(_LAYOUTS)}, but is {self.layout!r}.")
        if self.layout != "blocks" and ALL_NEIGHBORS in list(self.fanouts):
            raise InputError('Trees need positive `fanouts`. A fanout of -1 needs layout="blocks".')
        if len(self.metapath) != len(self.fanouts):
            raise InputError(
                f"`metapath` needs one list of edge types per hop, but has {len(self.metapath)} "
                f"for the fanouts {list(self.fanouts)}."
            )

    def bind(self, graph: Graph) -> BoundSpec:
        schema = graph.schema
        rule: Rule = "uniform" if self.layout == "blocks" else "with_replacement"
        hops = tuple(
            Hop(rule, (Draw(int(fanout), tuple(schema.relation_numbers(relations))),))
            for relations, fanout in zip(self.metapath, self.fanouts, strict=True)
        )
        negatives = None
        if self.negative_num is not None:
            negatives = Negatives(self.negative_num, tuple(schema.vertex_type_numbers(self.negative_types)))
        outputs: tuple[Array | Read, ...] = (*self._arrays(), VERTEX_IDS, *self._reads(schema))
        return BoundSpec(BatchSpec(hops, outputs, self.layout, self.keep_seed_shape, negatives), graph)

    def _arrays(self) -> list[Array]:
        if self.layout != "blocks":
            arrays = [Array(keys.TREE_ROWS, "tree_rows")] if self.layout == "sparse" else []
            return [*arrays, Array(keys.TREE_WEIGHTS, "tree_weights")] if self.edge_weights else arrays
        names = [keys.OFFSETS, keys.NEIGHBORS, keys.WEIGHTS] if self.edge_weights else [keys.OFFSETS, keys.NEIGHBORS]
        of_hops = [Array(keys.of_hop(name, hop), name, hop) for hop in range(len(self.fanouts)) for name in names]
        return [Array(keys.SEED_IDS, "seed_ids"), Array(keys.SEED_ROWS, "seed_rows"), *of_hops]

    def _reads(self, schema: Schema) -> list[Read]:
        reads = []
        for output, features in itertools.groupby(self.features, lambda feature: feature.output):
            is_label = output == keys.LABELS
            parts = tuple(
                Part("label" if is_label else "values", one.width or schema.vertex_field_width(one.name), one.name)
                for one in features
            )
            items = SEEDS if is_label else VERTICES
            reads.append(Read(output, "int64" if output == keys.SPARSE else "float32", items, parts))
        return reads
