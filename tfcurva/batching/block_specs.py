"""The spec of the blocks that feed a model's `Inputs` from one store."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from tfcurva.batching import keys
from tfcurva.batching.fanouts import HopFanout
from tfcurva.batching.inputs import LATEST, Inputs, asks_for_forecast, numbered
from tfcurva.batching.requests import VERTEX_IDS
from tfcurva.batching.signature import hop_arrays
from tfcurva.batching.spec import (
    SEEDS,
    VERTICES,
    Array,
    BatchSpec,
    BoundSpec,
    Draw,
    Hop,
    Items,
    Part,
    Read,
    SeedTimes,
)
from tfcurva.batching.table_reads import table_reads, whole_feature_read
from tfcurva.errors import InputError
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import LABEL, Label
from tfcurva.store.times import now_of


class BlockSpecs:
    """Matches a model's types and relations with a store's by name. The store's other relations are not drawn.

    Args:
        as_of: The time of all seeds that bring none, for inputs that have times.
        is_even: Whether a vertex draws evenly spaced edges, which depend on it alone, in place of random ones.

    Attributes:
        time: Which time each seed has, if the inputs have times.
    """

    def __init__(self, graph: Graph, inputs: Inputs, as_of: int | None = None, is_even: bool = False) -> None:
        self._graph, self._schema, self._inputs = graph, graph.schema, inputs
        self._is_even = is_even
        self.time = self._seed_times(as_of)
        # The store's numbers for the model's types and relations. None are listed where all count as one.
        self._vertex_types: tuple[int, ...] = ()
        self._relations: tuple[int, ...] = ()
        if len(inputs.vertex_types) > 1:
            self._vertex_types = tuple(self._schema.vertex_type_numbers([one.name for one in inputs.vertex_types]))
        if len(inputs.relations) > 1:
            self._relations = tuple(self._schema.relation_numbers([one.name for one in inputs.relations]))
        elif inputs.has_edge_columns or (inputs.time and inputs.relations):
            is_alone = len(self._schema.relations) == 1
            self._relations = (0,) if is_alone else tuple(self._schema.relation_numbers(inputs.relations[0].name))

    def bind(self, fanouts: Sequence[HopFanout], extras: Sequence[Array | Read] = ()) -> BoundSpec:
        return BoundSpec(self.spec(fanouts, [*self.vertex_outputs(), *extras]), self._graph)

    def spec(self, fanouts: Sequence[HopFanout], outputs: Sequence[Array | Read]) -> BatchSpec:
        """The seeds and the hops, with all that belongs to edges, and then `outputs`."""
        listed: list[Array | Read] = [Array(keys.SEED_IDS, "seed_ids"), Array(keys.SEED_ROWS, "seed_rows")]
        for hop in range(len(fanouts)):
            listed += self._hop_outputs(hop)
        if self._inputs.full_degrees and fanouts:
            listed.append(self.degree_read(keys.FULL_DEGREES, VERTICES))
        hops = tuple(map(self._hop, fanouts))
        numbers: dict[str, Any] = {"vertex_types": self._vertex_types, "relations": self._relations}
        return BatchSpec(hops, (*listed, *outputs), time=self.time, **numbers)

    def topology(self, fanouts: Sequence[HopFanout]) -> BoundSpec:
        """The same draws with no columns, for measuring how far they reach."""
        offsets = [Array(keys.of_hop(keys.OFFSETS, hop), keys.OFFSETS, hop) for hop in range(len(fanouts))]
        outputs: tuple[Array | Read, ...] = (Array(keys.SEED_ROWS, "seed_rows"), *offsets, VERTEX_IDS)
        return BoundSpec(dataclasses.replace(self.spec(fanouts, []), outputs=outputs), self._graph)

    def pooled_spec(self, fanouts: Sequence[HopFanout], outputs: Sequence[Array | Read]) -> BatchSpec:
        """The same with the last hop pooled, which then has no outputs but those given."""
        spec = self.spec(fanouts[:-1], outputs)
        return dataclasses.replace(spec, hops=(*spec.hops, dataclasses.replace(self._hop(fanouts[-1]), is_pooled=True)))

    def can_pool(self, fanout: HopFanout) -> bool:
        """The engine weighs the edges of several draws by their shares, which suits only a model that does so too."""
        return self._inputs.has_shares or len(self._hop(fanout).draws) == 1

    def vertex_outputs(self) -> list[Array | Read]:
        outputs: list[Array | Read] = [VERTEX_IDS]
        if self._vertex_types:
            outputs += [Array(keys.TYPES, "types"), Array(keys.TYPE_ROWS, "type_rows")]
        for number, table in numbered(self._inputs.vertex_types):
            if not table.name:
                outputs.append(whole_feature_read(self._graph, table, VERTICES))
                continue
            stored = None if number is None else self._vertex_types[number]
            owners = self._schema.vertex_types if stored is None else [self._schema.vertex_types[stored]]
            is_same = len(owners) == 1 and table.keys_identity == self._graph.keys_identity(stored or 0)
            if table.learned_rows and not is_same:
                raise InputError(
                    f"The model has a learned row for each vertex of the type {table.name}, but {self._graph.path} has "
                    "other vertices. `evaluate` and `predict` with --store match the rows by your own ids."
                )
            key_of = functools.partial(keys.of_vertices, type_number=number)
            outputs += table_reads(self._graph, table, owners, Items("vertices", stored), key_of, self.time)
        return outputs

    def degree_read(self, name: str, items: Items) -> Read:
        """A column for each relation that is drawn from."""
        relations = self._relations or range(len(self._schema.relations))
        parts = tuple(Part("degree", relation=number) for number in relations)
        return Read(name, "float32", items, parts or (Part("zeros"),))

    def _seed_times(self, as_of: int | None) -> SeedTimes | None:
        time, manifest = self._inputs.time, self._graph.manifest
        if time is None:
            if as_of is not None or (manifest.seeds and manifest.seeds.times):
                raise InputError("The model was trained without times, so it cannot answer for one. Train it again.")
            return None
        if manifest.time_range is None:
            raise InputError(f"The model takes times, which {self._graph.path} lacks. Import it with them.")
        until = manifest.seeds.until if manifest.seeds else None
        at_own_time, is_forecast = (
            time.at_own_time and as_of is None,
            time.is_forecast or asks_for_forecast(self._graph, as_of),
        )
        return SeedTimes(now_of(manifest) if as_of is None else as_of, at_own_time, until, is_forecast)

    def _within(self, window: int | None, draw: Draw) -> Draw:
        """Limits a draw to the window, unless it follows a reference: an order keeps its customer, however old."""
        timeline = self._graph.manifest.edge_types[draw.relations[0]].timeline
        return dataclasses.replace(draw, window=window) if timeline and not timeline.is_reference else draw

    def _hop(self, fanout: HopFanout) -> Hop:
        if isinstance(fanout, Mapping):
            by_number = dict(zip(self._schema.relation_numbers(list(fanout)), fanout.values(), strict=True))
            order = self._relations or sorted(by_number)
            draws = tuple(Draw(by_number[number], (number,)) for number in order if number in by_number)
        else:
            draws = tuple(Draw(fanout, (number,)) for number in self._relations) or (Draw(fanout),)
        if (time := self._inputs.time) is not None:
            draws = tuple(self._within(time.window, draw) for draw in draws)
            return Hop("latest" if time.draws == LATEST else "uniform", draws, is_even=self._is_even)
        return Hop("by_weight" if self._inputs.by_weight else "uniform", draws, is_even=self._is_even)

    def _hop_outputs(self, hop: int) -> list[Array | Read]:
        names = hop_arrays(self._inputs, any(relation.is_weighted for relation in self._schema.relations))
        outputs: list[Array | Read] = [Array(keys.of_hop(name, hop), name, hop) for name in names]
        for number, table in numbered(self._inputs.relations):
            if table.has_values:
                stored = self._relations[number or 0]
                key_of = functools.partial(keys.of_edges, hop=hop, relation_number=number)
                owners = [self._schema.relations[stored]]
                outputs += table_reads(self._graph, table, owners, Items("edges", stored, hop), key_of, self.time)
        return outputs


def label_reads(graph: Graph) -> list[Read]:
    """Reads the seed vertices' labels. Nothing where a table of seeds has the labels, or where there are none."""
    label = graph.schema.label
    return [] if label is None or graph.manifest.seeds else [label_read(label, SEEDS)]


def label_read(label: Label, items: Items) -> Read:
    """An item without a label gets zeros where labels are classes, and otherwise NaN."""
    blank = None if label.task == "multiclass" else math.nan
    return Read(keys.LABELS, "float32", items, (Part("label", label.width, LABEL),), blank)
