"""Exact GraphSAGE for every vertex, one layer at a time, with rows on disk between the layers.

A layer first streams all rows through its weights, into what each vertex keeps and what it sends. Then, for as many
vertices as memory holds, one pass over the sent rows pools those of their neighbours.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from tfcurva.errors import InputError
from tfcurva.layers.graph_sage import GraphSAGE
from tfcurva.store.description import record
from tfcurva.store.graph import Graph, store_of
from tfcurva.store.memory import format_bytes

# Shares of `memory`: the engine's buffers and pinned rows, the vertices being pooled, and a list of their edges.
ENGINE_SHARE, _POOLED_SHARE, _EDGE_SHARE = 0.1, 0.45, 0.25
_BYTES_PER_EDGE, _BYTES_PER_POOLED_VERTEX = 24, 64
_CHUNKS_IN_MEMORY, _LARGEST_CHUNK_BYTES, _MOST_AT_ONCE = 40, 4 << 20, 1 << 25


def infer_all(
    graph: Graph, model: GraphSAGE, features: Sequence[str], memory: int, embeddings: bool
) -> Iterator[np.ndarray]:
    """Chunks of the model's outputs, or of its last layer's inputs, in the order of the store."""
    row_bytes = 4 * max(model.input_width, model.hidden, model.num_classes)
    if memory < (least := _CHUNKS_IN_MEMORY * row_bytes * 16):
        raise InputError(f"Predicting every vertex needs --memory of {format_bytes(least * 1.01)} or more.")
    step = max(min(memory // _CHUNKS_IN_MEMORY, _LARGEST_CHUNK_BYTES) // row_bytes, 1)
    chunks = _feature_chunks(graph, features, step)
    for depth, layer in enumerate(model.sage_layers[: -1 if embeddings else None], 1):
        weights = _Layer(model.aggregator, layer.aggregator, depth < len(model.sage_layers))
        chunks = _with_progress(_apply(graph, weights, chunks, memory, step), f"layer {depth}", graph.num_vertices)
    return chunks if embeddings else (chunk * model.output_scale + model.output_shift for chunk in chunks)


class _Layer:
    """Where pooling is linear and the weights narrow the rows, they apply before it, so that less is moved."""

    def __init__(self, kind: str, aggregator: Any, has_relu: bool) -> None:
        kernel, self._bias = aggregator.dense.get_weights()
        halves = 1 if kind == "gcn" else 2
        self._own, self._others = kernel[: len(kernel) // halves], kernel[-len(kernel) // halves :]
        self._pool = aggregator.pool.get_weights() if kind.endswith("pool") else None
        self._kind, self._has_relu, self.takes_max = kind, has_relu, kind == "maxpool"
        self._narrows_first = not self.takes_max and self._others.shape[1] < self._others.shape[0]
        self.kept_width, self.sent_width = kernel.shape[1], self._others.shape[self._narrows_first]

    def split(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sent = rows if self._pool is None else np.maximum(rows @ self._pool[0] + self._pool[1], 0)
        return rows @ self._own, sent @ self._others if self._narrows_first else sent

    def join(self, kept: np.ndarray, pooled: np.ndarray, degrees: np.ndarray) -> np.ndarray:
        pooled, counts = pooled if self._narrows_first else pooled @ self._others, degrees.astype(np.float32)[:, None]
        if self._kind == "gcn":
            rows = (kept + pooled) / (counts + 1)
        else:
            rows = kept + (pooled if self.takes_max else pooled / counts.clip(1))
        rows += self._bias
        return np.maximum(rows, 0, out=rows) if self._has_relu else rows


def _feature_chunks(graph: Graph, names: Sequence[str], step: int) -> Iterator[np.ndarray]:
    for start in range(0, graph.num_vertices, step):
        ids = store_of(graph).ids_at(np.arange(start, min(start + step, graph.num_vertices)))
        yield np.hstack([store_of(graph).native.read_feature(ids, name, graph.features[name], False) for name in names])


def _apply(graph: Graph, layer: _Layer, chunks: Iterable[np.ndarray], memory: int, step: int) -> Iterator[np.ndarray]:
    count, row_bytes = graph.num_vertices, 4 * layer.sent_width
    with tempfile.TemporaryFile(dir=graph.scratch) as kept, tempfile.TemporaryFile(dir=graph.scratch) as sent:
        for chunk in chunks:
            for file, rows in zip((kept, sent), layer.split(chunk), strict=True):
                file.write(np.ascontiguousarray(rows).data)
        sent.flush()
        kept.seek(0)
        layout = {"width": layer.sent_width, "rows": count, "group_rows": 1, "group_bytes": row_bytes}
        column = record("column", file=sent.fileno(), dtype="float32", **layout)
        block = min(max(int(memory * _POOLED_SHARE) // (row_bytes + _BYTES_PER_POOLED_VERTEX), 1), _MOST_AT_ONCE)
        edges = min(int(memory * _EDGE_SHARE) // _BYTES_PER_EDGE, _MOST_AT_ONCE)
        folder = os.fsencode(Path("/proc/self/fd"))  # The file has no name, so that it is gone after a crash.
        for first in range(0, count, block):
            pooled, degrees = store_of(graph).native.pool(
                folder, column, first, min(block, count - first), layer.takes_max, edges
            )
            for start in range(0, len(pooled), step):
                part = slice(start, start + step)
                own = np.frombuffer(kept.read(4 * layer.kept_width * len(degrees[part])), np.float32)
                yield layer.join(own.reshape(-1, layer.kept_width), pooled[part], degrees[part])
            del pooled


def _with_progress(chunks: Iterable[np.ndarray], title: str, total: int) -> Iterator[np.ndarray]:
    with tqdm(desc=title, total=total, unit=" vertices", unit_scale=True, delay=2, leave=False, disable=None) as bar:
        for chunk in chunks:
            yield chunk
            bar.update(len(chunk))
