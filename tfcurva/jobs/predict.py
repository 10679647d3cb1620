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
from tfcurva.jobs.layerwise import exact_outputs, outputs_of, outputs_of_rows
from tfcurva.jobs.predict_pairs import PairPredictor
from tfcurva.jobs.prediction_files import PredictionFiles, Subjects, check_parquet_out
from tfcurva.jobs.restoring import find_checkpoint, restored, threshold_of
from tfcurva.jobs.run import Run
from tfcurva.jobs.targets import to_predictions
from tfcurva.models.job_model import JobModel
from tfcurva.prepare.label_files import LabelTask
from tfcurva.prepare.tables.id_lists import read_keys
from tfcurva.store.graph import Graph
from tfcurva.store.pair_views import LISTED
from tfcurva.store.times import Moment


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
    labels: str | os.PathLike | None = None,
    as_of: Moment | None = None,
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
        labels: A table of `id` and `time`, whose rows each get a row for that time.
        as_of: For a model with times. By default just after all that the store has, or each vertex's own time if the
            model was trained so.
    """
    if sum(choice is not None for choice in (vertices, split, labels)) > 1:
        raise InputError("Give --vertices or --split or --labels, but not several.")
    folder = Path(model_dir)
    run, chosen = Run.read(folder), find_checkpoint(folder, checkpoint)
    graph = run.open(store, memory)
    task, time = run.edge_task, run.time_to_answer(graph, as_of)
    if task is not None and not embeddings:
        if vertices is not None or split is not None or labels is not None:
            raise InputError("This model predicts pairs, which --pairs lists. Vertices have only --embeddings.")
        check_parquet_out(Path(out), overwrite)
        predictor, file = PairPredictor(run, task, graph, relation, time), None if pairs is None else Path(pairs)
        return predictor.write(restored(folder, run, graph, chosen), file, Path(out), threshold_of(folder, chosen))
    if pairs is not None or relation is not None:
        raise InputError("--pairs and --relation go with a model of links or of labels on edges, and no --embeddings.")
    files = PredictionFiles(Path(out), graph, "embeddings" if embeddings else "predictions", overwrite)
    model = restored(folder, run, graph, chosen).vertex_model()
    before_last_layer = embeddings and task is None
    types = _predicted_types(run, graph, embeddings)
    if labels is not None or (split is not None and run.label_task):
        view, split = _listed_rows(run, graph, labels, vertex_type, time), split or LISTED
        subjects, chunks = Subjects.of_rows(view, split), outputs_of_rows(view, split, model, before_last_layer)
    elif vertices is None and split is None:
        subjects = Subjects.of_types(graph, types)
        chunks = exact_outputs(graph, model, types, before_last_layer, time)
    else:
        keys: Any = read_keys(Path(vertices)) if isinstance(vertices, (str, os.PathLike)) else vertices
        vertex_type = run.label_task.vertex_type if run.label_task and vertex_type is None else vertex_type
        ids = graph.ids(keys, vertex_type).reshape(-1) if split is None else run.with_splits(graph).split(split)
        subjects = Subjects.of_ids(_of_types(graph, ids, types, must_all=split is None))
        chunks = _sampled(run, graph, model, subjects.ids(0, subjects.count), before_last_layer, time)
    if subjects.count == 0:
        raise InputError("There is no vertex to predict.")
    if not embeddings:
        chunks = (to_predictions(run.label["task"], rows) for rows in chunks)
    files.write(subjects, chunks, run.label, threshold_of(folder, chosen))
    return {"vertices": subjects.count, "files": [str(path) for path in files.paths.values()], **files.description}


def _predicted_types(run: Run, graph: Graph, embeddings: bool) -> list[int]:
    if run.predicted_types is None or embeddings:
        return list(range(len(graph.vertex_types)))
    return sorted(graph.schema.vertex_type_numbers(run.predicted_types))


def _of_types(graph: Graph, ids: np.ndarray, types: list[int], must_all: bool) -> np.ndarray:
    if len(types) == len(graph.vertex_types):
        return ids
    is_predicted = np.isin(graph.types_of(ids), types)
    if must_all and not is_predicted.all():
        key, names = graph.keys(ids[~is_predicted][:1]).tolist()[0], [graph.vertex_types[number] for number in types]
        raise InputError(f"The model predicts vertices of the type {', '.join(names)}, but {key!r} is of another.")
    return ids[is_predicted]


def _listed_rows(run: Run, graph: Graph, file: str | os.PathLike | None, vertex_type: Any, as_of: int | None) -> Graph:
    """A view with the rows of a file, or with those of the run's own labels."""
    if file is None:
        if as_of is not None:
            raise InputError("The rows of this model's splits have their own times. Leave out --as_of or --split.")
        return run.with_splits(graph)
    predicted = run.predicted_types or []
    vertex_type = predicted[0] if vertex_type is None and len(predicted) == 1 else vertex_type
    date_format = run.label_task and run.label_task.date_format
    task = LabelTask.of(graph, file, vertex_type, date_format=date_format or None)
    if predicted and task.vertex_type not in predicted:
        raise InputError(f"The model predicts vertices of the type {', '.join(predicted)}, not {task.vertex_type}.")
    return task.listed(graph, as_of)


def _sampled(
    run: Run, graph: Graph, model: JobModel, ids: np.ndarray, embeddings: bool, as_of: int | None
) -> Iterator[np.ndarray]:
    seeds = tf.data.Dataset.from_tensor_slices(ids).batch(run.batch_size)
    spec = LastHop(graph, model.batch_inputs, run.model.fanouts, model.takes_pooled, as_of).bind([])
    return outputs_of(model, batches_around(spec, seeds, run.seed), embeddings)
