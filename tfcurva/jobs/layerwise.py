"""Exact outputs for whole vertex types: the model's own layers, one at a time, on blocks of all neighbours.

Between two layers, what each vertex sends lies in a scratch column. The engine reads it like any feature, so a pass
goes through the sweep where the column does not fit in `memory`.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from absl import logging
from tqdm import tqdm

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs
from tfcurva.batching.blocks import Blocks
from tfcurva.batching.fanouts import with_all_neighbors
from tfcurva.batching.spec import SEEDS, VERTICES, BoundSpec, Part, Read
from tfcurva.datasets.batches import batches_around, epochs_of
from tfcurva.errors import InputError
from tfcurva.layers.conv.base import Prepared
from tfcurva.models.stack import ConvolutionStack
from tfcurva.store.graph import Graph, store_of
from tfcurva.store.memory import format_bytes
from tfcurva.store.views import ROWS_FIELD, ScratchColumn, with_rows

_BATCHES_IN_MEMORY, _LARGEST_BATCH_BYTES = 48, 16 << 20
_LEAST_BATCH_ROWS = 16
_BATCHES_IN_A_HUB = 4
_KEY = (0, 0)  # Any will do, since all neighbours are taken.
_INDEX_BYTES_PER_EDGE = 48
_FLOAT_BYTES = 4

Chunks = Iterator[tuple[int, Any]]  # The position of a run of vertices, and what was computed for them.


def infer_all(graph: Graph, model: ConvolutionStack, types: Sequence[int], embeddings: bool) -> Iterator[np.ndarray]:
    """Chunks of the model's outputs, or of its last layer's inputs, for these vertex types in the store's order."""
    return _Passes(graph, model, sorted(types), embeddings).run()


class _Passes:
    def __init__(self, graph: Graph, model: ConvolutionStack, types: list[int], embeddings: bool) -> None:
        self._graph, self._model, self._types, self._embeddings = graph, model, types, embeddings
        self._specs = BlockSpecs(graph, model.batch_inputs)
        self._layers = model.convolutions[:-1] if embeddings else model.convolutions
        self._num_hops = sum(layer.uses_neighbors for layer in self._layers)
        self._batch_bytes = min(graph.memory // _BATCHES_IN_MEMORY, _LARGEST_BATCH_BYTES)
        input_width = max(encoder.width for encoder in model.encoder.vertex_encoders)
        self._vertex_bytes = _FLOAT_BYTES * max(input_width, model.hidden, model.num_classes) + _INDEX_BYTES_PER_EDGE
        if self._batch_bytes < _LEAST_BATCH_ROWS * self._vertex_bytes:
            least = _LEAST_BATCH_ROWS * self._vertex_bytes * _BATCHES_IN_MEMORY
            raise InputError(f"Predicting every vertex needs --memory of {format_bytes(least * 1.01)} or more.")

    def run(self) -> Iterator[np.ndarray]:
        self._degrees = ScratchColumn(self._graph.scratch, "float32", 1)
        chunks = self._encode()
        for depth in range(self._num_hops):
            chunks = self._convolve(depth, self._stored(chunks, depth))
        for _, rows in _with_progress(chunks, "output", self._count(self._types)):
            yield rows.numpy()

    def _encode(self) -> Chunks:
        spec = self._specs.bind([], [self._specs.degree_read(keys.SEED_DEGREES, SEEDS)])
        config = {"batch_size": self._batch_bytes // self._vertex_bytes, "shuffle": False, "seed": 0, "num_epochs": 1}
        batches = epochs_of(spec, vertex_type=[] if self._num_hops else self._types, **config)

        def encode(batch: dict[str, tf.Tensor]) -> tuple[tf.Tensor, Any]:
            blocks = Blocks(batch)
            return tf.reduce_sum(blocks.seed_degrees, 1), self._after(0, self._model.encoder.vertex_rows(blocks))

        start = 0
        for degrees, result in map(_traced(encode, batches.element_spec), batches):
            self._degrees.append(degrees.numpy())
            yield start, result
            start += len(degrees)

    def _after(self, depth: int, rows: tf.Tensor) -> Any:
        """All that can be done, vertex by vertex, with the rows that `depth` convolutions have made."""
        if depth < self._num_hops:
            return self._layers[depth].prepare(rows)
        for layer in self._layers[depth:]:
            rows = layer(None, rows, training=False)
        return rows if self._embeddings else self._model.in_target_units(rows)

    def _stored(self, chunks: Chunks, depth: int) -> Prepared:
        """A scratch column for each part that is not None."""
        columns: Any = None
        for _, prepared in _with_progress(chunks, f"rows for layer {depth + 1}", self._graph.num_vertices):
            if columns is None:
                columns = Prepared(*(self._column_like(rows) for rows in prepared))
            for column, rows in zip(columns, prepared, strict=True):
                if column is not None:
                    column.append(rows.numpy())
        return columns

    def _column_like(self, rows: tf.Tensor | None) -> ScratchColumn | None:
        return None if rows is None else ScratchColumn(self._graph.scratch, "float32", rows.shape[1])

    def _convolve(self, depth: int, columns: Prepared) -> Chunks:
        model, layer = self._model, self._layers[depth]
        fanout = with_all_neighbors(model.fanouts[-1 - depth])
        read = Read(keys.DENSE, "float32", VERTICES, (Part("values", columns.sent.width, ROWS_FIELD),))
        spec = dataclasses.replace(self._specs.spec([fanout], [read]), vertex_types=())
        is_last = depth + 1 == self._num_hops
        types = self._types if is_last else range(len(self._graph.vertex_types))
        edge_bytes = _FLOAT_BYTES * (columns.sent.width + model.encoder.edge_width) + _INDEX_BYTES_PER_EDGE
        bounds, sizes = self._cut(types, edge_bytes)
        self._warn_if_too_large(sizes.max())
        bound_spec = BoundSpec(spec, with_rows(self._graph, columns.sent))
        # A hub's batch is read on its own. In the pipeline, every window would be sized for it.
        are_hubs = sizes > _BATCHES_IN_A_HUB * self._batch_bytes
        seeds = tf.data.Dataset.from_tensor_slices(tuple(bounds[~are_hubs].T)).map(tf.range)
        batches = batches_around(bound_spec, seeds, seed=0)
        own = {name: column for name, column in columns._asdict().items() if column is not None and name != "sent"}

        def convolve(batch: dict[str, tf.Tensor], own_rows: dict[str, tf.Tensor]) -> Any:
            blocks = Blocks(batch)
            prepared = Prepared(blocks.vertices().dense, **own_rows)
            return self._after(depth + 1, layer.combine(model.encoder.block(blocks, 0), prepared))

        own_spec = {name: tf.TensorSpec([None, column.width]) for name, column in own.items()}
        function = _traced(convolve, batches.element_spec, own_spec)
        ordinary_batches = iter(batches)
        for (start, end), is_hub in zip(bounds.tolist(), are_hubs, strict=True):
            batch = bound_spec.maker.sample(np.arange(start, end), *_KEY) if is_hub else next(ordinary_batches)
            yield start, function(batch, {name: column.read(start, end) for name, column in own.items()})

    def _cut(self, types: Sequence[int], edge_bytes: int) -> tuple[np.ndarray, np.ndarray]:
        """`(start, end)` of runs of vertices, and their bytes: about a batch's each, unless one vertex has more."""
        bounds, sizes, step = [], [], self._batch_bytes * _LEAST_BATCH_ROWS // self._vertex_bytes
        for owner in (store_of(self._graph).schema.vertex_types[number] for number in types):
            for first in range(owner.first, owner.first + owner.count, step):
                degrees = self._degrees.read(first, min(first + step, owner.first + owner.count))[:, 0]
                by_vertex = degrees.astype(np.float64) * edge_bytes + self._vertex_bytes
                starts = np.flatnonzero(np.diff(np.cumsum(by_vertex) // self._batch_bytes, prepend=-1))
                bounds.append(first + np.c_[starts, np.append(starts[1:], len(degrees))])
                sizes.append(np.add.reduceat(by_vertex, starts))
        return np.concatenate(bounds), np.concatenate(sizes)

    def _warn_if_too_large(self, size: float) -> None:
        if size > self._graph.memory:
            message = "One vertex's neighbours take up to %s, which is more than --memory. They are read together."
            logging.warning(message, format_bytes(size))

    def _count(self, types: Sequence[int]) -> int:
        return sum(store_of(self._graph).schema.vertex_types[number].count for number in types)


def _traced(function: Callable, *signature: Any) -> Callable:
    return tf.function(function, signature, autograph=False)


def _with_progress(chunks: Chunks, title: str, total: int) -> Chunks:
    with tqdm(desc=title, total=total, unit=" vertices", unit_scale=True, delay=2, leave=False, disable=None) as bar:
        for start, result in chunks:
            yield start, result
            bar.update(len(result.sent if isinstance(result, Prepared) else result))
