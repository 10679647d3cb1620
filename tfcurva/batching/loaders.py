"""`numpy_batches`, and what it shares with `batches`: from a graph and a few keywords to a spec and its seeds."""

import dataclasses
import itertools
import os
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs, label_reads
from tfcurva.batching.blocks import with_labels_apart
from tfcurva.batching.fanouts import Fanouts, checked_fanouts
from tfcurva.batching.inputs import Inputs, inputs_of, with_time_options
from tfcurva.batching.pairs import (
    DEFAULT_NEGATIVES,
    around_pairs,
    around_subjects,
    own_table,
    pairs_sharing_negative,
    predicts_links,
)
from tfcurva.batching.room import check_room
from tfcurva.batching.runs import stream_batches
from tfcurva.batching.seeds import PairNumbers, PipelineOptions, VertexSeeds
from tfcurva.batching.spec import Array, BoundSpec
from tfcurva.batching.summaries.choice import choose_summaries
from tfcurva.batching.summaries.figures import Summaries
from tfcurva.batching.summaries.known_labels import KnownLabels
from tfcurva.batching.summaries.names import summary_names
from tfcurva.batching.summaries.seeds import SeedFinder, all_seeds, reading_summaries, training_labels, with_summaries
from tfcurva.columns.moments import parse_time
from tfcurva.errors import InputError, check_integer
from tfcurva.kernels import _engine
from tfcurva.options import pick, refuse_unknown, takes
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.manifest import Pairs
from tfcurva.store.schema import TypeNames
from tfcurva.store.times import Moment, Span
from tfcurva.store.turned_views import with_relations

DEFAULT_FANOUTS, DEFAULT_BATCH_SIZE = (10, 10), 1024
_UINT64 = 1 << 64


@dataclass(frozen=True)
class BatchRequest:
    """What a batch holds.

    Attributes:
        fanouts: For each hop, the most neighbours that a vertex draws from each relation, or a dict of those numbers
            by relation. -1 takes all. By default `[10, 10]`.
        features: The columns or features to read. By default, all that can be inputs.
        model: One that `train` made. The batches are then those that it takes, whatever the order of the columns here.
            Without `fanouts`, they hold the neighbourhood that `predict` answers from.
        negatives, hard_negatives: For links, how many of each a batch's pairs share. By default 256, and none.
        draws, window: With times, `latest` (the default) or `uniform`, and the greatest age of an edge, such as `30d`.
        as_of: The time of all seeds. By default each vertex's own, or else just after all that the store has.
        summaries: Adds exact figures of each seed's edges, neighbours and their training labels, as `summaries` and
            `summary_missing`. The result's `summary_names` says what they are. A `model` brings its own.
    """

    fanouts: Fanouts | None = None
    features: Sequence[str] | None = None
    model: Any = None
    negatives: int | None = None
    hard_negatives: int | None = None
    draws: str | None = None
    window: Span | None = None
    as_of: Moment | None = None
    summaries: bool = False

    def spec(self, graph: Graph, batch_size: int = DEFAULT_BATCH_SIZE) -> BoundSpec:
        """All that the store has, or what a trained `model` takes, for any seeds."""
        if self.summaries:
            raise InputError(
                "Summaries are computed for all seeds ahead, which only `batches` and `numpy_batches` know."
            )
        return self._around_seeds(self._blocks(*self._inputs(graph)), batch_size)

    def spec_for(self, graph: Graph, order: "SeedOrder") -> tuple[BoundSpec, list[str]]:
        """The same for these seeds alone, with any summaries. It also gives the names of those."""
        graph, inputs, as_of = self._inputs(graph)
        summaries, labels = self._summaries(graph, inputs, as_of)
        if not summaries:
            return self._around_seeds(self._blocks(graph, inputs, as_of), order.batch_size), []
        finder = SeedFinder(graph, inputs, as_of)
        by_fold = not self._is_for_answers and order.split in (None, "train")
        seeds = all_seeds(graph, order.split, order.vertex_type)
        graph = with_summaries(
            graph, [(seeds, finder.rows(finder.summarizer(summaries, labels), seeds, by_fold))], len(summaries)
        )
        spec = self._around_seeds(self._blocks(graph, inputs, as_of), order.batch_size)
        return reading_summaries(spec, len(summaries)), summary_names(graph, summaries, labels)

    def _summaries(
        self, graph: Graph, inputs: Inputs, as_of: int | None
    ) -> tuple[Summaries | None, KnownLabels | None]:
        if self.model is not None:
            return self.model.architecture.taken_summaries, self.model.known_labels
        if not self.summaries:
            return None, None
        if predicts_links(graph):
            raise InputError("`summaries` go with labels on vertices or on edges, but these seeds are links.")
        labels = training_labels(SeedFinder(graph, inputs, as_of))
        if not (summaries := choose_summaries(graph, inputs, labels, graph.manifest.horizon)):
            raise InputError(
                f"No edge leaves these seeds, so they have no summaries. Import {graph.path} with --with_reverse."
            )
        return summaries, labels

    def _around_seeds(self, blocks: BoundSpec, batch_size: int) -> BoundSpec:
        graph, manifest = blocks.graph, blocks.graph.manifest
        if manifest.pairs is None and self.negatives is None and self.hard_negatives is None:
            return around_subjects(blocks)
        negatives = self.negatives
        if negatives is None:
            negatives = DEFAULT_NEGATIVES if predicts_links(graph) else 0
        own = own_table(graph) if self.model is None else self.model.own_table
        sharing = pairs_sharing_negative(check_integer("batch_size", batch_size))
        is_apart = self._is_for_answers and not predicts_links(graph)
        return around_pairs(blocks, negatives, self.hard_negatives or 0, own, sharing, is_apart=is_apart)

    @property
    def _is_for_answers(self) -> bool:
        return self.model is not None and self.fanouts is None

    def _inputs(self, graph: Graph) -> tuple[Graph, Inputs, int | None]:
        """Also gives the graph with the reverses that they need, and the seeds' time."""
        model = self.model
        if model is not None and (self.features is not None or not hasattr(model, "batch_inputs")):
            raise InputError(
                "`model` must be one that `train` made. It knows its `features`, so give one or the other."
            )
        if self.as_of is not None and graph.manifest.seeds:
            raise InputError("The seeds of this graph have times of their own, so they take no `as_of`.")
        features = [self.features] if isinstance(self.features, str) else self.features
        as_of = None if self.as_of is None else parse_time(self.as_of, "`as_of`", graph.manifest)
        inputs = inputs_of(graph, features, as_of) if model is None else model.batch_inputs
        graph = with_relations(graph, [table.name for table in inputs.relations])
        return graph, with_time_options(graph, inputs, self.draws, self.window), as_of

    def _blocks(self, graph: Graph, inputs: Inputs, as_of: int | None) -> BoundSpec:
        model, fanouts = self.model, self.fanouts
        if fanouts is None:
            fanouts = DEFAULT_FANOUTS if model is None else model.neighborhood
        times = [Array(keys.TIMES, "times")] if inputs.time and model is None else []
        specs = BlockSpecs(graph, inputs, as_of, is_even=self._is_for_answers)
        return specs.bind(checked_fanouts(fanouts, graph.schema), [*times, *label_reads(graph)])


@dataclass(frozen=True)
class SeedOrder:
    """Which seeds the batches have, and in what order.

    Attributes:
        split: Takes the seeds from this split. By default, they are all vertices of `vertex_type`.
        batch_size: The seeds in a batch.
        seed: Decides every shuffle and draw. By default, a fresh one.
        shuffle: If False, keeps the store's order.
        vertex_type: The types of the seeds. By default, those with labels.
        start_epoch: The epoch of the first pass.
    """

    split: str | None = None
    batch_size: int = DEFAULT_BATCH_SIZE
    seed: int | None = None
    shuffle: bool = True
    vertex_type: TypeNames | None = None
    start_epoch: int = 0

    def checked(self, graph: Graph) -> "SeedOrder":
        if (seeds := graph.manifest.seeds) and self.vertex_type is not None:
            rows = "pairs" if isinstance(seeds, Pairs) else "rows of labels"
            raise InputError(f"The seeds of this graph are {rows}, so they take no `vertex_type`.")
        types = graph.schema.labelled_types() if self.vertex_type is None else self.vertex_type
        return dataclasses.replace(
            self, vertex_type=types, start_epoch=check_integer("start_epoch", self.start_epoch, 0)
        )


@takes(SeedOrder, BatchRequest)
def numpy_batches(graph: Graph | str | os.PathLike | None = None, **options: Any) -> "NumpyBatches":
    """The batches of `batches`, with the same keywords, as NumPy arrays and without TensorFlow."""
    refuse_unknown(numpy_batches, options)
    graph = resolve_graph(graph)
    order = pick(SeedOrder, options).checked(graph)
    spec, names = pick(BatchRequest, options).spec_for(graph, order)
    if graph.base is not None:
        check_room(spec, order.batch_size, [order.split])
    epoch = (order.split, order.batch_size, False, order.shuffle)
    seeds = PairNumbers(graph, *epoch) if spec.spec.pairs else VertexSeeds(graph, order.vertex_type, *epoch)
    seed = random.getrandbits(63) if order.seed is None else check_integer("seed", order.seed, -_UINT64)
    return NumpyBatches(spec, seeds, seed % _UINT64, order.start_epoch, names)


class NumpyBatches:
    """Each pass over it is the next epoch. Its arrays own the engine's buffers, uncopied."""

    def __init__(
        self,
        spec: BoundSpec,
        seeds: VertexSeeds | PairNumbers,
        seed: int,
        start_epoch: int,
        summary_names: Sequence[str] = (),
    ) -> None:
        self.summary_names, self._view = list(summary_names), spec.graph  # It keeps the file of the summaries open.
        self._seeds, self._seed, self._epochs = seeds, seed, itertools.count(start_epoch)
        options = PipelineOptions(seeds.num_batches, source=seeds.description).text(spec.graph)
        self._planner = _engine.Planner(spec.graph.description, spec.text, options)

    def __len__(self) -> int:
        return self._seeds.num_batches

    def __iter__(self) -> Iterator[Any]:
        epoch = next(self._epochs)

        def seeds_of(batch: int) -> tuple[np.ndarray, int, int]:
            key = (self._seed, _engine.key_counter(epoch, batch))
            return self._seeds.native.ids(*key), *key

        yield from map(with_labels_apart, stream_batches(self._planner, len(self), seeds_of))
