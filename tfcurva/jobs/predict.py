"""`predict`: a trained model's predictions or embeddings, for chosen vertices or for all."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfcurva.batching.last_hop import LastHop
from tfcurva.datasets.batches import batches_around
from tfcurva.errors import InputError
from tfcurva.jobs.layerwise import exact_outputs, outputs_of
from tfcurva.jobs.predict_pairs import PairPredictor
from tfcurva.jobs.prediction_files import PredictionFiles, Subjects, check_parquet_out
from tfcurva.jobs.restoring import find_checkpoint, restored, threshold_of
from tfcurva.jobs.run import Run
from tfcurva.jobs.targets import to_predictions
from tfcurva.models.job_model import JobModel
from tfcurva.prepare.tables.id_lists import read_keys
from tfcurva.store.graph import Graph, store_of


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
    pairs: str | os.PathLike | None = None,
    relation: str | None = None,
) -> dict[str, Any]:
    """Writes a row for each vertex, with its own id, and returns the number of `vertices` and the `files`.

    All vertices are computed exactly, from all of their neighbours. Chosen ones are sampled, as in training.

    Args:
        out: `NAME.parquet`; `NAME.npy`, beside which go the ids; or a directory for such files.
        vertices: Your own ids, or a file of them. By default, all of the labelled type, or of all for `embeddings`.
        vertex_type: Whose ids those are, if types share ids.
        split: Chooses a split instead.
        embeddings: Writes the last hidden rows, instead of probabilities or regression values.
        store: Another graph with the columns that the model takes.
        checkpoint: A name in `model_dir`, or a path. By default, the latest.
        pairs: For a model of links or of labels on edges, a table of `src` and `dst`, whose rows each get a row.
            By default, a model of labels takes every edge. Their `embeddings` are the rows that their heads take.
        relation: That of the pairs, if the model predicts several.
    """
    if vertices is not None and split is not None:
        raise InputError("Give --vertices or --split, but not both.")
    folder = Path(model_dir)
    run, chosen = Run.read(folder), find_checkpoint(folder, checkpoint)
    graph = run.open(store, memory)
    task = run.edge_task
    if task is not None and not embeddings:
        if vertices is not None or split is not None:
            raise InputError("This model predicts pairs, which --pairs lists. Vertices have only --embeddings.")
        check_parquet_out(Path(out), overwrite)
        predictor, file = PairPredictor(run, task, graph, relation), None if pairs is None else Path(pairs)
        return predictor.write(restored(folder, run, graph, chosen), file, Path(out), threshold_of(folder, chosen))
    if pairs is not None or relation is not None:
        raise InputError("--pairs and --relation go with a model of links or of labels on edges, and no --embeddings.")
    files = PredictionFiles(Path(out), graph, "embeddings" if embeddings else "predictions", overwrite)
    model = restored(folder, run, graph, chosen).vertex_model()
    before_last_layer = embeddings and task is None
    types = _predicted_types(run, graph, embeddings)
    if vertices is None and split is None:
        subjects = Subjects.of_types(graph, types)
        chunks = exact_outputs(graph, model, types, before_last_layer)
    else:
        keys: Any = read_keys(Path(vertices)) if isinstance(vertices, (str, os.PathLike)) else vertices
        ids = graph.ids(keys, vertex_type).reshape(-1) if split is None else run.with_splits(graph).split(split)
        subjects = Subjects.of_ids(_of_types(graph, ids, types, must_all=split is None))
        chunks = _sampled(run, graph, model, subjects.ids(0, subjects.count), before_last_layer)
    if subjects.count == 0:
        raise InputError("There is no vertex to predict.")
    if not embeddings:
        chunks = (to_predictions(run.label["task"], rows) for rows in chunks)
    files.write(subjects, chunks, run.label, threshold_of(folder, chosen))
    return {"vertices": subjects.count, "files": [str(path) for path in files.paths.values()], **files.description}


def _predicted_types(run: Run, graph: Graph, embeddings: bool) -> list[int]:
    if run.predicted_types is None or embeddings:
        return list(range(len(graph.vertex_types)))
    return sorted(store_of(graph).schema.vertex_type_numbers(run.predicted_types))


def _of_types(graph: Graph, ids: np.ndarray, types: list[int], must_all: bool) -> np.ndarray:
    if len(types) == len(graph.vertex_types):
        return ids
    is_predicted = np.isin(store_of(graph).types_of(ids), types)
    if must_all and not is_predicted.all():
        key, names = graph.keys(ids[~is_predicted][:1]).tolist()[0], [graph.vertex_types[number] for number in types]
        raise InputError(f"The model predicts vertices of the type {', '.join(names)}, but {key!r} is of another.")
    return ids[is_predicted]


def _sampled(run: Run, graph: Graph, model: JobModel, ids: np.ndarray, embeddings: bool) -> Iterator[np.ndarray]:
    seeds = tf.data.Dataset.from_tensor_slices(ids).batch(run.batch_size)
    spec = LastHop(graph, model.batch_inputs, run.model.fanouts, model.takes_pooled).bind([])
    return outputs_of(model, batches_around(spec, seeds, run.seed), embeddings)
