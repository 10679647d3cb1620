"""`numpy_batches`, and what it shares with `batches`: from a graph and a few keywords to a spec and its seeds."""

import inspect
import itertools
import os
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfcurva.batching.block_specs import BlockSpecs, label_reads
from tfcurva.batching.blocks import with_labels_apart
from tfcurva.batching.fanouts import Fanouts, checked_fanouts
from tfcurva.batching.inputs import inputs_of
from tfcurva.batching.pairs import DEFAULT_NEGATIVES, around_pairs, own_table, predicts_links
from tfcurva.batching.runs import stream_batches
from tfcurva.batching.seeds import PairNumbers, PipelineOptions, VertexSeeds
from tfcurva.batching.spec import BoundSpec
from tfcurva.errors import InputError, check_integer
from tfcurva.kernels import _engine
from tfcurva.store.graph import Graph, resolve_graph, store_of
from tfcurva.store.schema import TypeNames

DEFAULT_FANOUTS = (10, 10)
_UINT64 = 1 << 64


def refuse_unknown(function: Callable, unknown: Mapping[str, Any]) -> None:
    if unknown:
        parameters = inspect.signature(function).parameters.values()
        known = ", ".join(one.name for one in parameters if one.kind != one.VAR_KEYWORD)
        raise UnknownKeywordError(f"`{function.__name__}` has no keyword {next(iter(unknown))!r}. It takes: {known}.")


class UnknownKeywordError(InputError, TypeError):
    """Python's own error for it is a TypeError, but does not list the right keywords."""


def spec_for(
    graph: Graph,
    fanouts: Fanouts | None,
    features: Sequence[str] | None,
    model: Any,
    negatives: int | None,
    hard_negatives: int | None,
) -> BoundSpec:
    """All that the store has, or what a trained `model` takes."""
    if model is not None and (features is not None or not hasattr(model, "batch_inputs")):
        raise InputError("`model` must be one that `train` made. It knows its `features`, so give one or the other.")
    if fanouts is None:
        fanouts = DEFAULT_FANOUTS if model is None else model.fanouts
    features = [features] if isinstance(features, str) else features
    inputs = inputs_of(graph, features) if model is None else model.batch_inputs
    blocks = BlockSpecs(graph, inputs).bind(checked_fanouts(fanouts, store_of(graph).schema), label_reads(graph))
    if store_of(graph).manifest.pairs is None and negatives is None and hard_negatives is None:
        return blocks
    if negatives is None:
        negatives = DEFAULT_NEGATIVES if predicts_links(graph) else 0
    own = own_table(graph) if model is None else getattr(model, "own_table", None)
    return around_pairs(blocks, negatives, hard_negatives or 0, own)


def seed_types(graph: Graph, vertex_type: TypeNames | None) -> TypeNames:
    if store_of(graph).manifest.pairs and vertex_type is not None:
        raise InputError("The seeds of this graph are pairs, so they take no `vertex_type`.")
    return store_of(graph).schema.labelled_types() if vertex_type is None else vertex_type


def numpy_batches(
    graph: Graph | str | os.PathLike | None = None,
    *,
    split: str | None = None,
    fanouts: Fanouts | None = None,
    batch_size: int = 1024,
    seed: int | None = None,
    shuffle: bool = True,
    vertex_type: TypeNames | None = None,
    features: Sequence[str] | None = None,
    model: Any = None,
    start_epoch: int = 0,
    negatives: int | None = None,
    hard_negatives: int | None = None,
    **unknown: Any,
) -> "NumpyBatches":
    """The batches of `batches`, with the same keywords, as NumPy arrays and without TensorFlow."""
    refuse_unknown(numpy_batches, unknown)
    graph = resolve_graph(graph)
    spec, types = spec_for(graph, fanouts, features, model, negatives, hard_negatives), seed_types(graph, vertex_type)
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
        self._planner = _engine.Planner(store_of(spec.graph).description, spec.text, options)

    def __len__(self) -> int:
        return self._seeds.num_batches

    def __iter__(self) -> Iterator[Any]:
        epoch = next(self._epochs)

        def seeds_of(batch: int) -> tuple[np.ndarray, int, int]:
            key = (self._seed, _engine.key_counter(epoch, batch))
            return self._seeds.native.ids(*key), *key

        yield from map(with_labels_apart, stream_batches(self._planner, len(self), seeds_of))
