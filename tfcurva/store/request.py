"""What a batch should hold, checked against a graph and put into the core's terms."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field

from tfcurva.errors import InputError
from tfcurva.kernels import _engine
from tfcurva.store.description import record
from tfcurva.store.graph import Graph, store_of
from tfcurva.store.schema import TypeNames


@dataclass(frozen=True)
class FeatureRead:
    output: str  # "dense", "sparse" or "labels".
    name: str
    width: int | None  # None or 0 for all that is stored.


@dataclass(frozen=True)
class BatchRequest:
    metapath: Sequence[TypeNames]
    fanouts: Sequence[int]
    layout: str
    edge_weights: bool = False
    keep_seed_shape: bool = False
    features: Sequence[FeatureRead] = field(default_factory=tuple)
    negative_types: TypeNames = ()
    negative_num: int | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(fanout, numbers.Integral) and fanout > 0 for fanout in self.fanouts):
            raise InputError(f"`fanouts` must be positive integers, but are {list(self.fanouts)}.")
        if len(self.metapath) != len(self.fanouts):
            raise InputError(
                f"`metapath` needs one list of edge types per hop, but has {len(self.metapath)} "
                f"for the fanouts {list(self.fanouts)}."
            )


class BoundRequest:
    """A request on a graph. Making one raises if the graph lacks something that it names."""

    def __init__(self, request: BatchRequest, graph: Graph) -> None:
        self.graph = graph
        records = [
            record(
                "request",
                layout=request.layout,
                edge_weights=bool(request.edge_weights),
                keep_seed_shape=request.keep_seed_shape,
            )
        ]
        for edge_types, fanout in zip(request.metapath, request.fanouts, strict=True):
            records.append(record("hop", fanout=fanout, edge_type=store_of(graph).schema.relation_numbers(edge_types)))
        for read in request.features:
            width = read.width or store_of(graph).schema.vertex_field_width(read.name)
            records.append(record("feature", output=read.output, name=read.name, width=width))
        if request.negative_num is not None:
            types = store_of(graph).schema.vertex_type_numbers(request.negative_types)
            records.append(record("negatives", vertex_type=types, negative_num=request.negative_num))
        self.text = b"".join(records)
        self.maker = _engine.BatchMaker(store_of(graph).native, self.text)
        self.output_types: dict[str, str] = self.maker.output_types()
