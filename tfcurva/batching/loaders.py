"""`numpy_batches`, and what it shares with `batches`: from a graph and a few keywords to a spec and its seeds."""

import dataclasses
import inspect
import itertools
import os
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs, label_reads
from tfcurva.batching.blocks import with_labels_apart
from tfcurva.batching.fanouts import Fanouts, checked_fanouts
from tfcurva.batching.inputs import inputs_of, with_time_options
from tfcurva.batching.pairs import (
    DEFAULT_NEGATIVES,
    around_pairs,
    around_rows,
    own_table,
    pairs_sharing_negative,
    predicts_links,
)
from tfcurva.batching.runs import stream_batches
from tfcurva.batching.seeds import PairNumbers, PipelineOptions, VertexSeeds
from tfcurva.batching.spec import Array, BoundSpec
from tfcurva.columns.moments import parse_time
from tfcurva.errors import InputError, check_integer
from tfcurva.kernels import _engine
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.manifest import Pairs
from tfcurva.store.schema import TypeNames
from tfcurva.store.times import Moment, Span

DEFAULT_FANOUTS, DEFAULT_BATCH_SIZE = (10, 10), 1024
_UINT64 = 1 << 64


def refuse_unknown(function: Callable, unknown: Mapping[str, Any]) -> None:
    if unknown:
        parameters = inspect.signature(function).parameters.values()
        known = ", ".join(one.name for one in parameters if one.kind != one.VAR_KEYWORD)
        raise UnknownKeywordError(f"`{function.__name__}` has no keyword {next(iter(unknown))!r}. It takes: {known}.")


class UnknownKeywordError(InputError, TypeError):
    """Python's own error for it is a TypeError, but does not list the right keywords."""


@dataclass(frozen=True)
class BatchRequest:
    """The keywords of `batches` that say what a batch holds."""

    fanouts: Fanouts | None = None
    features: Sequence[str] | None = None
    model: Any = None
    negatives: int | None = None
    hard_negatives: int | None = None
    batch_size: int = DEFAULT_BATCH_SIZE
    draws: str | None = None
    window: Span | None = None
    as_of: Moment | None = None

    @staticmethod
    def among(arguments: Mapping[str, Any]) -> "BatchRequest":
        names = [one.name for one in dataclasses.fields(BatchRequest)]
        return BatchRequest(**{name: arguments[name] for name in names if name in arguments})

    def spec(self, graph: Graph) -> BoundSpec:
        """All that the store has, or what a trained `model` takes."""
        manifest, blocks = graph.manifest, self._blocks(graph)
        if manifest.pairs is None and self.negatives is None and self.hard_negatives is None:
            return around_rows(blocks) if manifest.seeds else blocks
        negatives = self.negatives
        if negatives is None:
            negatives = DEFAULT_NEGATIVES if predicts_links(graph) else 0
        own = own_table(graph) if self.model is None else getattr(self.model, "own_table", None)
        sharing = pairs_sharing_negative(check_integer("batch_size", self.batch_size))
        return around_pairs(blocks, negatives, self.hard_negatives or 0, own, sharing)

    def _blocks(self, graph: Graph) -> BoundSpec:
        model, fanouts = self.model, self.fanouts
        if model is not None and (self.features is not None or not hasattr(model, "batch_inputs")):
            raise InputError(
                "`model` must be one that `train` made. It knows its `features`, so give one or the other."
            )
        if self.as_of is not None and graph.manifest.seeds:
            raise InputError("The seeds of this graph have times of their own, so they take no `as_of`.")
        if fanouts is None:
            fanouts = DEFAULT_FANOUTS if model is None else model.fanouts
        features = [self.features] if isinstance(self.features, str) else self.features
        inputs = inputs_of(graph, features) if model is None else model.batch_inputs
        inputs = with_time_options(graph, inputs, self.draws, self.window)
        as_of = None if self.as_of is None else parse_time(self.as_of, "`as_of`", graph.manifest)
        times = [Array(keys.TIMES, "times")] if inputs.time and model is None else []
        specs = BlockSpecs(graph, inputs, as_of)
        return specs.bind(checked_fanouts(fanouts, graph.schema), [*times, *label_reads(graph)])


def seed_types(graph: Graph, vertex_type: TypeNames | None) -> TypeNames:
    if (seeds := graph.manifest.seeds) and vertex_type is not None:
        rows = "pairs" if isinstance(seeds, Pairs) else "rows of labels"
        raise InputError(f"The seeds of this graph are {rows}, so they take no `vertex_type`.")
    return graph.schema.labelled_types() if vertex_type is None else vertex_type


def numpy_batches(
    graph: Graph | str | os.PathLike | None = None,
    *,
    split: str | None = None,
    fanouts: Fanouts | None = None,
    batch_size: int = DEFAULT_BATCH_SIZE,
    seed: int | None = None,
    shuffle: bool = True,
    vertex_type: TypeNames | None = None,
    features: Sequence[str] | None = None,
    model: Any = None,
    start_epoch: int = 0,
    negatives: int | None = None,
    hard_negatives: int | None = None,
    draws: str | None = None,
    window: Span | None = None,
    as_of: Moment | None = None,
    **unknown: Any,
) -> "NumpyBatches":
    """The batches of `batches`, with the same keywords, as NumPy arrays and without TensorFlow."""
    refuse_unknown(numpy_batches, unknown)
    graph = resolve_graph(graph)
    spec, types = BatchRequest.among(locals()).spec(graph), seed_types(graph, vertex_type)
    order = (split, batch_size, False, shuffle)
    seeds = PairNumbers(graph, *order) if spec.spec.pairs else VertexSeeds(graph, types, *order)
    seed = random.getrandbits(63) if seed is None else check_integer("seed", seed, -_UINT64)
    start_epoch = check_integer("start_epoch", start_epoch, 0)
    return NumpyBatches(spec, seeds, seed % _UINT64, start_epoch)


class NumpyBatches:
    """Each pass over it is the next epoch. Its arrays own the engine's buffers, uncopied."""

    def __init__(self, spec: BoundSpec, seeds: VertexSeeds | PairNumbers, seed: int, start_epoch: int) -> None:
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
