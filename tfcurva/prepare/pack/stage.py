"""`pack`: from a store to one whose feature rows lie in the order in which training wants them."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfcurva.errors import InputError, check_fanouts
from tfcurva.prepare.pack.features import FeatureMover
from tfcurva.prepare.pack.means import add_means, averaged_fields
from tfcurva.prepare.pack.order import chunk_bytes_for, inverse, rows_by_heat
from tfcurva.prepare.pack.visits import Topology, minhash_values
from tfcurva.prepare.spool import row_chunks
from tfcurva.store.columns import numpy_dtype
from tfcurva.store.graph import Graph, open_for_job
from tfcurva.store.inspection import encodings_of
from tfcurva.store.manifest import LABEL, Manifest
from tfcurva.store.memory import memory_bytes
from tfcurva.store.writer import StoreWriter, write_store

_BYTES_PER_AVERAGED_VERTEX = 8  # Its place in the order, and its degree.
_PINNED_SHARE = 0.5  # About how much of `memory` training leaves to hot rows.
_MEASURED_BATCHES, _MOST_MEASURED_SEEDS = 3, 1 << 16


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
    neighbor_mean: bool = False,
    links: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes a store with the same graph and ids, whose hot feature rows come first and unreached ones last.

    Args:
        store: The store to pack.
        out: The directory of the new store.
        fanouts: Those that training will use. Others still work, with fewer hits.
        batch_size: That which training will use.
        memory: The most memory to use, and the budget under which reads are counted. By default, half of what is free.
        dtype: Stores float features as `float16`, `bfloat16` or `int8` from here on, which does change their values.
        split: The training vertices. By default `train`, or all vertices if there is no such split.
        minhash: Groups the rows that are not hot by the training vertices that reach them. This helps only the
            direct plan.
        neighbor_mean: Adds each vertex's exact mean over its neighbours, with which GraphSAGE drops its last hop.
        links: Packs for training on links or on labels of edges, whose seeds are the ends of edges.
        overwrite: Replaces a store that is in the way.

    Returns:
        `hit_rate` and `reads_per_batch` of the features on the direct plan, each `before` and `after`, and the
        number of `unreached_vertices`. With `int8`, `rounding` has its errors.
    """
    budget = memory_bytes(memory)
    check_fanouts(fanouts)
    source = open_for_job(store, budget)  # It holds the files. Whatever takes memory is done on a copy.
    manifest = source.manifest
    # Means are of the values as they are stored, so new values need new ones.
    neighbor_mean = neighbor_mean or (dtype is not None and manifest.without_means() != manifest)
    if links and (neighbor_mean or minhash or split):
        raise InputError("--links goes without --split, --minhash and --neighbor_mean, which serve vertices.")
    if neighbor_mean:
        manifest = manifest.without_means()
        averaged_fields(manifest)
    chunk_bytes = chunk_bytes_for(manifest.num_vertices, budget, minhash)
    graph = source.reopened()
    seed_ids = _training_ids(graph, split, batch_size, links)
    seeds = _positions(graph, seed_ids)
    valid = _positions(graph, graph.split("valid")) if graph.splits.get("valid") else seeds[:0]
    del graph
    pinned = int(budget * _PINNED_SHARE)
    before = _measure(source.reopened(pinned), seed_ids, fanouts, batch_size)

    made_by = {"stage": "pack", "fanouts": [int(fanout) for fanout in fanouts], "split": split, "minhash": minhash}
    with write_store(out, made_by=made_by, overwrite=overwrite, dtype=dtype or "float32", source=source) as writer:
        topology = Topology(source.files, manifest, chunk_bytes // 8)
        if links:
            visits = topology.visits_from_edges(fanouts)
        elif neighbor_mean or manifest.without_means() != manifest:
            visits = topology.folded_visits(seeds, valid, fanouts)
        else:
            visits = topology.expected_visits(seeds, fanouts)
        signatures = topology.signatures(seeds, minhash_values(seeds), len(fanouts)) if minhash else None
        hot_visits = _hot_visits(visits, writer, manifest, budget) if minhash else 0.0
        unreached = len(visits) - int(np.count_nonzero(visits))
        writer.carry_over(source.files, manifest, leave_out=_moved_files(manifest))
        for vertex_type, positions in zip(writer.manifest.vertex_types, manifest.positions, strict=True):
            part = slice(positions.start, positions.stop)
            if set(vertex_type.features) - {LABEL} or vertex_type.fields:
                rows = rows_by_heat(visits[part], None if signatures is None else signatures[part], hot_visits)
                FeatureMover(source, writer, dtype is not None, chunk_bytes).move(vertex_type, rows)
        if neighbor_mean:  # There is one vertex type.
            del visits, signatures
            rows = inverse(rows)
            memory = budget - manifest.num_vertices * _BYTES_PER_AVERAGED_VERTEX - chunk_bytes
            add_means(writer, vertex_type, rows, topology.degrees(), memory)
    after = _measure(open_for_job(out, pinned), seed_ids, fanouts, batch_size)
    report: dict[str, Any] = {key: {"before": before[key], "after": after[key]} for key in before}
    return {**report, "unreached_vertices": unreached, **encodings_of(writer.manifest)}


def _moved_files(manifest: Manifest) -> set[str]:
    moved = [feature for entry in manifest.vertex_types for name, feature in entry.stored.items() if name != LABEL]
    return {file for one in moved for file in (one.values, one.row_of_vertex, manifest.files[one.values].head) if file}


def _training_ids(graph: Graph, split: str | None, batch_size: int, links: bool) -> np.ndarray:
    if batch_size < 1:
        raise InputError(f"`batch_size` must be positive, but is {batch_size}.")
    if links:  # They serve only to count reads.
        return graph.ids_at(np.arange(0, graph.num_vertices, graph.num_vertices // _MOST_MEASURED_SEEDS + 1))
    if split is not None or graph.splits.get("train"):
        return graph.split(split or "train")
    return graph.ids_at(np.arange(graph.num_vertices))


def _positions(graph: Graph, ids: np.ndarray) -> np.ndarray:
    chunks = (graph.positions_of(chunk).astype(np.uint32) for chunk in row_chunks(ids))
    return np.concatenate([np.empty(0, np.uint32), *chunks])


def _hot_visits(visits: np.ndarray, writer: StoreWriter, manifest: Manifest, budget: int) -> float:
    """The fewest visits of a row that training is likely to pin."""
    features = {name: width for name, width in manifest.feature_widths(manifest.vertex_types).items() if name != LABEL}
    row_bytes = sum(features.values()) * numpy_dtype(writer.dtype).itemsize
    share = min(budget * _PINNED_SHARE / max(row_bytes * len(visits), 1), 1)
    return float(np.quantile(visits, 1 - share)) if len(visits) else 0.0


def _measure(graph: Graph, ids: np.ndarray, fanouts: Sequence[int], batch_size: int) -> dict[str, float]:
    """Reads a few batches' features. The graph's `memory` is as much as training would pin."""
    random, reads = np.random.default_rng(0), 0.0
    for batch in range(_MEASURED_BATCHES + 1):
        seeds = ids[random.choice(len(ids), min(batch_size, len(ids)), replace=False)]
        sampled = graph.native.sample_ids(seeds, list(fanouts), batch)
        reads_before = graph.stats()["reads"]
        for name in graph.features:
            graph.read_field(sampled, name)
        if batch > 0:  # The first also loads the pinned rows.
            reads += graph.stats()["reads"] - reads_before
    return {"reads_per_batch": round(reads / _MEASURED_BATCHES), "hit_rate": graph.stats()["cache_hit_rate"]}
