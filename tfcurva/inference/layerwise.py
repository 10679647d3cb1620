"""Outputs for whole vertex types: the model's own layers, one at a time, on blocks of each vertex's neighbours.

Between two layers, what each vertex sends lies in a scratch column. The engine reads it like any feature, so a pass
goes through the sweep where the column does not fit in `memory`. All passes take the vertices in the order in which
the store keeps their rows, so a packed store is read in sequence, and the rows that are sent most often are pinned.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs
from tfcurva.batching.blocks import Block, Blocks
from tfcurva.batching.runs import Runs
from tfcurva.batching.spec import POOLED, SEEDS, VERTICES, BatchSpec, BoundSpec, Part, Read
from tfcurva.errors import InputError
from tfcurva.inference.forward import Traced
from tfcurva.layers.conv.base import Prepared
from tfcurva.layers.conv.sage import SAGEConv
from tfcurva.models.stack import ConvolutionStack
from tfcurva.notices import notice
from tfcurva.store.columns import stretches
from tfcurva.store.graph import Graph
from tfcurva.store.memory import format_bytes
from tfcurva.store.stored_order import StoredOrder
from tfcurva.store.views import ROWS_FIELD, ScratchColumn, with_rows

_BATCHES_IN_MEMORY, _LARGEST_BATCH_BYTES = 48, 16 << 20
_LEAST_BATCH_ROWS = 16
_INDEX_BYTES_PER_EDGE = 48
_FLOAT_BYTES = 4
_PASS_SHARE = 0.7  # Of `memory`. The rest is for the model's own tensors.

Chunks = Iterator[tuple[int, Any]]  # The place of a run of vertices, and what was computed for them.


class LayerPasses:
    """`run` gives chunks of outputs, or of the last layer's inputs, for these vertex types in the store's order."""

    def __init__(self, graph: Graph, model: ConvolutionStack, types: list[int], before_last_layer: bool) -> None:
        self._graph, self._model, self._types, self._embeddings = graph, model, types, before_last_layer
        self._specs = BlockSpecs(graph, model.batch_inputs, is_even=True)
        self._layers = model.convolutions[:-1] if before_last_layer else model.convolutions
        self._num_hops = sum(layer.uses_neighbors for layer in self._layers)
        self._batch_bytes = min(graph.memory // _BATCHES_IN_MEMORY, _LARGEST_BATCH_BYTES)
        input_width = max(encoder.width for encoder in model.encoder.vertex_encoders)
        self._vertex_bytes = _FLOAT_BYTES * max(input_width, model.hidden, model.num_classes) + _INDEX_BYTES_PER_EDGE
        if self._batch_bytes < _LEAST_BATCH_ROWS * self._vertex_bytes:
            least = _LEAST_BATCH_ROWS * self._vertex_bytes * _BATCHES_IN_MEMORY
            raise InputError(f"Predicting every vertex needs --memory of {format_bytes(least * 1.01)} or more.")

    def run(self) -> Iterator[np.ndarray]:
        self._degrees, self._order = ScratchColumn(self._graph.scratch, "float32", 1), StoredOrder(self._graph)
        chunks = self._encode()
        for depth in range(self._num_hops):
            chunks = self._convolve(depth, self._stored(chunks, depth))
        chunks = _with_progress(chunks, "output", self._count(self._types))
        if self._order.place_of_vertex is None:
            yield from (rows for _, rows in chunks)
        else:
            yield from self._in_order_of_vertices(chunks)

    def _encode(self) -> Chunks:
        spec = self._specs.bind([], [self._specs.degree_read(keys.SEED_DEGREES, SEEDS)])
        runs = self._runs(self._types_at(0), edge_bytes=0)

        def encode(batch: dict[str, tf.Tensor]) -> tuple[tf.Tensor, Any]:
            blocks = Blocks(batch)
            return tf.reduce_sum(blocks.seed_degrees, 1), self._after(0, self._model.encoder.vertex_rows(blocks))

        def ids_between(start: int, end: int) -> np.ndarray:
            return self._graph.ids_at(self._order.positions_between(start, end))

        results = map(Traced(encode), runs.batches(spec, ids_between))
        for (start, _), (degrees, result) in zip(runs.bounds.tolist(), results, strict=True):
            self._degrees.append(degrees)
            yield start, result

    def _types_at(self, depth: int) -> Sequence[int]:
        """Those whose rows are needed after `depth` convolutions."""
        return self._types if depth == self._num_hops else range(len(self._graph.vertex_types))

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
                    column.append(rows)
        return columns

    def _column_like(self, rows: np.ndarray | None) -> ScratchColumn | None:
        return None if rows is None else ScratchColumn(self._graph.scratch, "float32", rows.shape[1])

    def _convolve(self, depth: int, columns: Prepared) -> Chunks:
        model, layer = self._model, self._layers[depth]
        edge_bytes = _FLOAT_BYTES * (columns.sent.width + model.encoder.edge_width) + _INDEX_BYTES_PER_EDGE
        runs = self._runs(self._types_at(depth + 1), edge_bytes)
        self._note_if_too_large(runs.sizes.max())
        view = with_rows(self._graph, columns.sent, self._order.place_of_vertex, _PASS_SHARE)
        spec = BoundSpec(self._hop_spec(depth, columns.sent.width), view)
        if spec.spec.hops[0].is_pooled and columns.kept is None:  # The batch lacks the targets' own rows.
            columns = columns._replace(kept=columns.sent)
        own = {name: column for name, column in columns._asdict().items() if column is not None and name != "sent"}

        def convolve(batch: dict[str, tf.Tensor], own_rows: dict[str, tf.Tensor]) -> Any:
            blocks = Blocks(batch)
            if blocks.pooled is None:
                block, sent = model.encoder.block(blocks, 0), blocks.vertices().dense
            else:  # Each target has one neighbour, which sends the mean.
                bounds = tf.range(tf.shape(blocks.pooled)[0] + 1)
                block, sent = Block(bounds, bounds[:-1]), blocks.pooled
            return self._after(depth + 1, layer.combine(block, Prepared(sent, **own_rows)))

        function = Traced(convolve)
        batches = runs.batches(spec, self._order.positions_between)
        for (start, end), batch in zip(runs.bounds.tolist(), batches, strict=True):
            yield start, function(batch, {name: column.read(start, end) for name, column in own.items()})

    def _hop_spec(self, depth: int, width: int) -> BatchSpec:
        layer, fanout = self._layers[depth], self._model.neighborhood[-1 - depth]
        parts = (Part("values", width, ROWS_FIELD),)
        needs_mean_alone = type(layer) is SAGEConv and layer.aggregator in ("mean", "meanpool") and not layer.edge_width
        if needs_mean_alone and self._specs.can_pool(fanout):
            spec = self._specs.pooled_spec([fanout], [Read(keys.POOLED, "float32", POOLED, parts)])
        else:
            spec = self._specs.spec([fanout], [Read(keys.DENSE, "float32", VERTICES, parts)])
        return dataclasses.replace(spec, vertex_types=())

    def _in_order_of_vertices(self, chunks: Chunks) -> Iterator[np.ndarray]:
        column: Any = None
        for start, rows in chunks:
            column = column or self._column_like(rows)
            column.skip_to(start)
            column.append(rows)
        read = Read(keys.DENSE, "float32", SEEDS, (Part("values", column.width, ROWS_FIELD),))
        spec = BoundSpec(BatchSpec((), (read,)), with_rows(self._graph, column, self._order.place_of_vertex))
        for batch in self._runs(self._types, edge_bytes=0).batches(spec, np.arange):
            yield batch[keys.DENSE]

    def _runs(self, types: Sequence[int], edge_bytes: int) -> Runs:
        def costs() -> Iterator[tuple[int, np.ndarray]]:
            step = self._batch_bytes * _LEAST_BATCH_ROWS // self._vertex_bytes
            for owner in (self._graph.schema.vertex_types[number] for number in types):
                for first, end in stretches(owner.first, owner.first + owner.count, step):
                    degrees = self._degrees.read(first, end)[:, 0] if edge_bytes else np.zeros(end - first)
                    yield first, degrees.astype(np.float64) * edge_bytes + self._vertex_bytes

        return Runs(costs(), self._batch_bytes)

    def _note_if_too_large(self, size: float) -> None:
        if size > self._graph.memory:
            notice(
                f"One vertex's neighbours take up to {format_bytes(size)}, which is more than --memory. They are read "
                "together."
            )

    def _count(self, types: Sequence[int]) -> int:
        return sum(self._graph.schema.vertex_types[number].count for number in types)


def _with_progress(chunks: Chunks, title: str, total: int) -> Chunks:
    with tqdm(desc=title, total=total, unit=" vertices", unit_scale=True, delay=2, leave=False, disable=None) as bar:
        for start, result in chunks:
            yield start, result
            bar.update(len(result.sent if isinstance(result, Prepared) else result))
