"""`predict`: a trained model's predictions or embeddings, for chosen vertices or for all."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfcurva.datasets.pipeline import dataset_pipeline
from tfcurva.errors import InputError
from tfcurva.jobs import layerwise
from tfcurva.jobs.prediction_files import Chunks, files_at, write_npy, write_parquet
from tfcurva.jobs.run import Run, find_checkpoint
from tfcurva.jobs.targets import to_predictions
from tfcurva.layers.graph_sage import GraphSAGE
from tfcurva.prepare.tables.id_lists import read_keys
from tfcurva.store.graph import Graph, store_of
from tfcurva.store.memory import memory_bytes
from tfcurva.transforms.multi_hop import MultiHopFeatureTransform


def predict(
    model_dir: str | os.PathLike,
    out: str | os.PathLike,
    *,
    vertices: Sequence[Any] | np.ndarray | str | os.PathLike | None = None,
    vertex_type: int | str | None = None,
    split: str | None = None,
    embeddings: bool = False,
    store: Graph | str | os.PathLike | None = None,
    checkpoint: str | os.PathLike | None = None,
    memory: str | int | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes a row for each vertex, with its own id, and returns the number of `vertices` and the `files`.

    All vertices are computed exactly, from all of their neighbours. Chosen ones are sampled, as in training.

    Args:
        out: `NAME.parquet`; `NAME.npy`, beside which go the ids; or a directory for such files.
        vertices: Your own ids, or a file of them. `vertex_type` says whose, if types share ids.
        split: Chooses a split instead.
        embeddings: Writes the last hidden rows, instead of probabilities or regression values.
        store: Another graph with the same features.
        checkpoint: A name in `model_dir`, or a path. By default, the latest.
    """
    if vertices is not None and split is not None:
        raise InputError("Give --vertices or --split, but not both.")
    run, takes_all = Run.read(Path(model_dir)), vertices is None and split is None
    budget = store.memory if isinstance(store, Graph) and memory is None else memory_bytes(memory)
    graph = run.open(store, max(int(budget * layerwise.ENGINE_SHARE), 1) if takes_all else budget)
    kind, out = "embeddings" if embeddings else "predictions", Path(out)
    files = files_at(out, graph, kind)
    if not overwrite and files[kind].exists():
        raise InputError(f"{files[kind]} exists. Pass --overwrite to replace it.")
    model = run.new_model()
    find_checkpoint(Path(model_dir), checkpoint).restore(model)
    if takes_all:
        count = graph.num_vertices
        chunks = _with_ids(graph, layerwise.infer_all(graph, model, list(run.features), budget, embeddings))
    else:
        keys: Any = read_keys(Path(vertices)) if isinstance(vertices, (str, os.PathLike)) else vertices
        ids = graph.ids(keys, vertex_type).reshape(-1) if split is None else graph.split(split)
        count, chunks = len(ids), _sampled(run, graph, model, ids, embeddings)
    if count == 0:
        raise InputError("There is no vertex to predict.")
    if not embeddings:
        chunks = ((ids, to_predictions(run.label["task"], rows)) for ids, rows in chunks)
    if out.suffix == ".parquet":
        write_parquet(out, graph, chunks, kind, run.label)
    else:
        write_npy(files, graph, chunks, kind, count)
    return {"vertices": count, "files": [str(path) for path in files.values()]}


def _with_ids(graph: Graph, chunks: Iterator[np.ndarray]) -> Chunks:
    first = 0
    for rows in chunks:
        yield store_of(graph).ids_at(np.arange(first, first := first + len(rows))), rows


def _sampled(run: Run, graph: Graph, model: GraphSAGE, ids: np.ndarray, embeddings: bool) -> Chunks:
    transform = MultiHopFeatureTransform(
        [[]] * len(model.fanouts), model.fanouts, False, list(run.features), layout="blocks", graph=graph
    )
    seeds = tf.data.Dataset.from_tensor_slices(ids)
    config = {"batch_size": run.batch_size, "seed": run.seed, "num_epochs": 1}
    batches = dataset_pipeline(lambda **_: seeds, transform.transform, **config)
    forward = tf.function(lambda batch: model.embed(batch) if embeddings else model(batch), [batches.element_spec])
    for start, rows in zip(range(0, len(ids), run.batch_size), map(forward, batches), strict=True):
        yield ids[start : start + run.batch_size], rows.numpy()
