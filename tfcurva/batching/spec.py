"""`BatchSpec`: the hops that a batch draws, and the outputs that it holds. core/sampling/spec_reader.cc reads it."""

from dataclasses import dataclass
from typing import Literal

from tfcurva.kernels import _engine
from tfcurva.store.description import record
from tfcurva.store.graph import Graph

ZERO_COLUMN = -1

Rule = Literal["uniform", "by_weight", "with_replacement", "latest"]


@dataclass(frozen=True)
class Draw:
    """Up to `fanout` edges from the union of `relations`, or of all if there is none."""

    fanout: int
    relations: tuple[int, ...] = ()
    window: int | None = None  # Leaves out the edges that are more microseconds old.


@dataclass(frozen=True)
class Hop:
    """One step outwards from all rows so far.

    Attributes:
        is_pooled: The neighbours of this last hop get no rows. A read of `POOLED` gives their means instead.
        is_even: The hop uses no random numbers, so what a vertex draws depends on its visible edges alone. Of n edges
            and a fanout k < n, it takes the places `(2i + 1) * n // 2k`, or those points of their cumulative weight.
    """

    rule: Rule
    draws: tuple[Draw, ...]
    is_pooled: bool = False
    is_even: bool = False


@dataclass(frozen=True)
class Negatives:
    count: int
    vertex_types: tuple[int, ...]


@dataclass(frozen=True)
class PairSeeds:
    """The seeds are numbers of the graph's pairs. `PairSpec` in core/sampling/spec.h says what each field does.

    Attributes:
        is_apart: Each pair has rows of its own and hides only its own edges. It takes no negatives. With times, it
            changes nothing.
        by_ids: The seeds are instead the ids of all sources and then of all targets, so the graph needs no pairs.
            `hidden_in` has their one family of relations, or none with times. There are no negatives and no reads
            of `PAIRS`.
    """

    negatives: int
    hard_negatives: int
    hidden_in: tuple[tuple[int, ...], ...]
    walk: tuple[tuple[int, ...], ...] = ()
    walks_from_targets: bool = False
    ends: int = 2
    sharing: int = 1
    is_apart: bool = False
    by_ids: bool = False

    def text(self) -> bytes:
        counts = {name: getattr(self, name) for name in ("negatives", "hard_negatives", "ends", "sharing")}
        flags = {"apart": self.is_apart or None, "by_ids": self.by_ids or None}
        records = [record("pairs", **counts, walks_from_targets=self.walks_from_targets, **flags)]
        records += [record("hide", relation=relations) for relations in self.hidden_in]
        records += [record("step", relation=relations) for relations in self.walk]
        return b"".join(records)


@dataclass(frozen=True)
class SeedTimes:
    """Each seed sees only what came before its time. `TimeSpec` in core/sampling/spec.h says which time that is."""

    as_of: int
    at_own_time: bool
    until: int | None
    is_forecast: bool = True


@dataclass(frozen=True)
class Array:
    """An output that sampling alone decides. core/sampling/spec.h lists what it can hold."""

    name: str
    holds: str
    hop: int = 0


@dataclass(frozen=True)
class Items:
    """An item set: the seeds, the vertices (of one `type`, or all), or a hop's edges of the relation `type`."""

    kind: Literal["seeds", "vertices", "edges", "pairs", "pooled"]
    type: int | None = None
    hop: int = 0


SEEDS, VERTICES, PAIRS, POOLED = Items("seeds"), Items("vertices"), Items("pairs"), Items("pooled")


@dataclass(frozen=True)
class Part:
    """`width` places of a read's row. `columns` picks them from the field, which otherwise gives its first ones."""

    holds: Literal["values", "label", "zeros", "degree", "id", "position", "age"]
    width: int = 1
    field: str | None = None
    columns: tuple[int, ...] = ()
    relation: int | None = None


@dataclass(frozen=True)
class Late:
    """Places of a read that a seed must wait for. `LateSpec` in core/sampling/spec.h says how long."""

    start: int
    width: int
    delay: int
    after: int | None
    fill: float = 0


@dataclass(frozen=True)
class Read:
    """An output with a row for each item. An item whose type lacks a field gets `blank`."""

    name: str
    dtype: Literal["float32", "int64"]
    items: Items
    parts: tuple[Part, ...]
    blank: float | None = None
    dates: tuple[int, ...] = ()  # The places at which dates start that are to become ages.
    late: tuple[Late, ...] = ()


@dataclass(frozen=True)
class BatchSpec:
    """Types and relations go by the store's numbers. A batch codes them by their places in the two lists here."""

    hops: tuple[Hop, ...]
    outputs: tuple[Array | Read, ...]
    layout: str = "blocks"
    keep_seed_shape: bool = False
    negatives: Negatives | None = None
    vertex_types: tuple[int, ...] = ()
    relations: tuple[int, ...] = ()
    pairs: PairSeeds | None = None
    time: SeedTimes | None = None

    def text(self) -> bytes:
        lists = {"vertex_type": self.vertex_types, "relation": self.relations}
        records = [record("batch", layout=self.layout, keep_seed_shape=self.keep_seed_shape, **lists)]
        for hop in self.hops:
            records.append(record("hop", rule=hop.rule, pooled=hop.is_pooled or None, even=hop.is_even or None))
            records += [
                record("draw", fanout=one.fanout, relation=one.relations, window=one.window) for one in hop.draws
            ]
        if self.negatives:
            records.append(record("negatives", count=self.negatives.count, vertex_type=self.negatives.vertex_types))
        if self.pairs:
            records.append(self.pairs.text())
        if self.time:
            records.append(record("time", **vars(self.time)))
        records += [_output_text(output) for output in self.outputs]
        return b"".join(records)


def _output_text(output: Array | Read) -> bytes:
    if isinstance(output, Array):
        return record("array", name=output.name, holds=output.holds, hop=output.hop)
    items = {"items": output.items.kind, "type": output.items.type, "hop": output.items.hop}
    head = record("read", name=output.name, dtype=output.dtype, blank=output.blank, date=output.dates, **items)
    parts = [
        record(
            "part", holds=part.holds, width=part.width, field=part.field, column=part.columns, relation=part.relation
        )
        for part in output.parts
    ]
    return b"".join([head, *parts, *(record("late", **vars(late)) for late in output.late)])


class BoundSpec:
    """A spec on a graph. Making one raises if the graph lacks something that it names.

    Attributes:
        outputs: Each output's dtype and shape, by name. A length that varies is None.
    """

    def __init__(self, spec: BatchSpec, graph: Graph) -> None:
        self.graph, self.spec, self.text = graph, spec, spec.text()
        self.maker = _engine.BatchMaker(graph.native, self.text)
        self.outputs = {
            name: (dtype, [None if length < 0 else length for length in shape])
            for name, (dtype, shape) in self.maker.outputs().items()
        }
