"""`pack`: from a store to one whose feature rows lie in the order in which training wants them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfcurva.errors import InputError, check_fanouts
from tfcurva.prepare.pack.order import MAX_VERTICES, rows_by_heat
from tfcurva.prepare.pack.shuffle import permute_rows
from tfcurva.prepare.pack.visits import Topology, minhash_values
from tfcurva.prepare.spool import row_chunks
from tfcurva.store.columns import numpy_dtype, read_rows
from tfcurva.store.graph import Graph, open_for_job, store_of
from tfcurva.store.keys import KeyMap
from tfcurva.store.manifest import LABEL, Feature, Manifest, VertexType, read_manifest
from tfcurva.store.memory import format_bytes, memory_bytes
from tfcurva.store.writer import FEATURE_DTYPES, StoreWriter, write_store

# A vertex's visits, its sort key and its row, and its signature if there is one. Chunks share the rest of `memory`.
_BYTES_PER_VERTEX, _SIGNATURE_BYTES, _LEAST_CHUNK_BYTES = 16, 4, 1 << 16
_CHUNKS_IN_MEMORY, _LARGEST_CHUNK_BYTES = 10, 128 << 20
_PINNED_SHARE = 0.5  # About how much of `memory` training leaves to hot rows.
_MEASURED_BATCHES = 3


def pack(
    store: str | os.PathLike,
    out: str | os.PathLike,
    *,
    fanouts: Sequence[int] = (10, 10),
    batch_size: int = 1024,
    memory: str | int | None = None,
    dtype: str | None = None,
    split: str | None = None,
    minhash: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes a store with the same graph and ids, whose hot feature rows come first and unreached ones last.

    Args:
        fanouts, batch_size: Those that training will use. Others still work, with fewer hits.
        memory: The most to use here, and the budget under which reads are counted.
        dtype: Stores float features as `float16` or `bfloat16` from here on, which does change their values.
        split: The training vertices. By default `train`, or all vertices if there is no such split.
        minhash: Groups the rows that are not hot by the training vertices that reach them. This helps only the
            direct plan.

    Returns:
        `hit_rate` and `reads_per_batch` of the features on the direct plan, each `before` and `after`, and the
        number of `unreached_vertices`.
    """
    store, budget = Path(store).resolve(), memory_bytes(memory)
    manifest = read_manifest(store)
    check_fanouts(fanouts)
    chunk_bytes = _chunk_bytes(manifest, budget, minhash)
    seed_ids = _training_ids(open_for_job(store, budget), split, batch_size)
    before = _measure(store, budget, seed_ids, fanouts, batch_size)

    movable = [(entry, name) for entry in manifest.vertex_types for name in entry.features if name != LABEL]
    replaced = {file for entry, name in movable for file in vars(entry.features[name]).values() if file}
    replaced |= {
        file for entry in manifest.vertex_types for one in entry.fields.values() for file in vars(one).values()
    }
    stored = [manifest.files[entry.features[name].values].dtype for entry, name in movable]
    dtype = dtype or next((name for name in stored if name in FEATURE_DTYPES), "float32")
    made_by = {"stage": "pack", "fanouts": [int(fanout) for fanout in fanouts], "split": split, "minhash": minhash}
    with write_store(out, made_by=made_by, overwrite=overwrite, dtype=dtype) as writer:
        topology, seeds = Topology(store, manifest, chunk_bytes // 8), _positions(store, manifest, seed_ids)
        visits = topology.expected_visits(seeds, fanouts)
        signatures = topology.signatures(seeds, minhash_values(seeds), len(fanouts)) if minhash else None
        hot_visits = _hot_visits(visits, writer, manifest, budget) if minhash else 0.0
        unreached = len(visits) - int(np.count_nonzero(visits))
        writer.carry_over(store, manifest, leave_out=replaced)
        first = 0
        for vertex_type in writer.manifest.vertex_types:
            part = slice(first, first := first + vertex_type.count)
            if set(vertex_type.features) - {LABEL} or vertex_type.fields:
                rows = rows_by_heat(visits[part], None if signatures is None else signatures[part], hot_visits)
                _move_features(writer, vertex_type, store, manifest, rows, chunk_bytes)
    after = _measure(Path(out), budget, seed_ids, fanouts, batch_size)
    return {**{key: {"before": before[key], "after": after[key]} for key in before}, "unreached_vertices": unreached}


def _chunk_bytes(manifest: Manifest, budget: int, minhash: bool) -> int:
    if manifest.num_vertices > MAX_VERTICES:
        raise InputError(f"`pack` takes at most {MAX_VERTICES} vertices, but the store has {manifest.num_vertices}.")
    arrays = manifest.num_vertices * (_BYTES_PER_VERTEX + _SIGNATURE_BYTES * minhash)
    if budget < (needed := arrays + _CHUNKS_IN_MEMORY * _LEAST_CHUNK_BYTES):
        raise InputError(
            f"Packing {manifest.num_vertices} vertices needs --memory of {format_bytes(needed * 1.01)} or more."
        )
    return min((budget - arrays) // _CHUNKS_IN_MEMORY, _LARGEST_CHUNK_BYTES)


def _training_ids(graph: Graph, split: str | None, batch_size: int) -> np.ndarray:
    if batch_size < 1:
        raise InputError(f"`batch_size` must be positive, but is {batch_size}.")
    if split is not None or graph.splits.get("train"):
        return graph.split(split or "train")
    return store_of(graph).ids_at(np.arange(graph.num_vertices))


def _positions(store: Path, manifest: Manifest, ids: np.ndarray) -> np.ndarray:
    positions, first = [], 0
    for vertex_type in manifest.vertex_types:
        find = KeyMap(store, manifest, vertex_type).ids.find
        positions += [(first + rows[rows >= 0]).astype(np.uint32) for rows in map(find, row_chunks(ids))]
        first += vertex_type.count
    return np.concatenate([np.empty(0, np.uint32), *positions])


def _hot_visits(visits: np.ndarray, writer: StoreWriter, manifest: Manifest, budget: int) -> float:
    """The fewest visits of a row that training is likely to pin."""
    features = {name: width for name, width in manifest.feature_widths(manifest.vertex_types).items() if name != LABEL}
    row_bytes = sum(features.values()) * numpy_dtype(writer.dtype).itemsize
    share = min(budget * _PINNED_SHARE / max(row_bytes * len(visits), 1), 1)
    return float(np.quantile(visits, 1 - share)) if len(visits) else 0.0


def _move_features(
    writer: StoreWriter, vertex_type: VertexType, store: Path, source: Manifest, rows: np.ndarray, chunk_bytes: int
) -> None:
    row_file = writer.add_row_column(vertex_type, row_chunks(rows))
    features, vertex_type.features = vertex_type.features, {}
    fields, vertex_type.fields = vertex_type.fields, {}
    vertex_type.features.update({LABEL: features[LABEL]} if LABEL in features else {})

    def move(name: str, feature: Feature) -> None:
        column, destinations = source.files[feature.values], rows
        if feature.row_of_vertex:
            old_rows = read_rows(store / feature.row_of_vertex, source.files[feature.row_of_vertex], 0, len(rows))
            destinations = np.empty_like(rows)
            destinations[old_rows[:, 0]] = rows

        def read(start: int, stop: int) -> np.ndarray:
            return writer.narrow(name, read_rows(store / feature.values, column, start, stop))

        # A row also takes some indices on its way.
        step = max(chunk_bytes // (column.width * numpy_dtype(column.dtype).itemsize + 8), 1)
        writer.add_vertex_feature(vertex_type, name, permute_rows(read, destinations, step, writer.scratch))
        (vertex_type.features | vertex_type.fields)[name].row_of_vertex = row_file

    for name, feature in (features | fields).items():
        if name != LABEL:
            move(name, feature)
    vertex_type.features = {name: vertex_type.features[name] for name in features}  # Their order is a model's input.


def _measure(store: Path, budget: int, ids: np.ndarray, fanouts: Sequence[int], batch_size: int) -> dict[str, float]:
    """Reads a few batches' features, with as much pinned as training would have."""
    graph = open_for_job(store, int(budget * _PINNED_SHARE))
    random, reads = np.random.default_rng(0), 0.0
    for batch in range(_MEASURED_BATCHES + 1):
        seeds = ids[random.choice(len(ids), min(batch_size, len(ids)), replace=False)]
        sampled = store_of(graph).native.sample_ids(seeds, list(fanouts), batch)
        reads_before = graph.stats()["reads"]
        for name in graph.features:
            store_of(graph).read_field(sampled, name)
        if batch > 0:  # The first also loads the pinned rows.
            reads += graph.stats()["reads"] - reads_before
    return {"reads_per_batch": round(reads / _MEASURED_BATCHES), "hit_rate": graph.stats()["cache_hit_rate"]}
