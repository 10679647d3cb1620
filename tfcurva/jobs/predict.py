"""`predict`: a trained model's predictions or embeddings, for chosen vertices or for all."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfcurva.batching.block_specs import BlockSpecs
from tfcurva.batching.fanouts import with_all_neighbors
from tfcurva.batching.last_hop import LastHop
from tfcurva.datasets.batches import batches_around, epochs_of
from tfcurva.errors import InputError
from tfcurva.jobs.layerwise import infer_all
from tfcurva.jobs.prediction_files import PredictionFiles, Subjects
from tfcurva.jobs.restoring import Restorer, find_checkpoint, threshold_of
from tfcurva.jobs.run import Run
from tfcurva.jobs.targets import to_predictions
from tfcurva.models.job_model import JobModel
from tfcurva.models.stack import ConvolutionStack
from tfcurva.prepare.tables.id_lists import read_keys
from tfcurva.store.graph import Graph, store_of

_WHOLE_NEIGHBORHOOD_VERTICES = 100_000  # What a batch should reach, where a model cannot be run layer by layer.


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
        vertices: Your own ids, or a file of them. By default, all of the labelled type, or of all for `embeddings`.
        vertex_type: Whose ids those are, if types share ids.
        split: Chooses a split instead.
        embeddings: Writes the last hidden rows, instead of probabilities or regression values.
        store: Another graph with the columns that the model takes.
        checkpoint: A name in `model_dir`, or a path. By default, the latest.
    """
    if vertices is not None and split is not None:
        raise InputError("Give --vertices or --split, but not both.")
    folder = Path(model_dir)
    run, chosen = Run.read(folder), find_checkpoint(folder, checkpoint)
    graph = run.open(store, memory)
    files = PredictionFiles(Path(out), graph, "embeddings" if embeddings else "predictions", overwrite)
    restorer = Restorer(folder, run, graph)
    restorer.restore(chosen)
    types = _predicted_types(run, graph, embeddings)
    if vertices is None and split is None:
        subjects = Subjects.of_types(graph, types)
        chunks = _exact(graph, restorer.model, types, embeddings)
    else:
        keys: Any = read_keys(Path(vertices)) if isinstance(vertices, (str, os.PathLike)) else vertices
        ids = graph.ids(keys, vertex_type).reshape(-1) if split is None else run.with_splits(graph).split(split)
        subjects = Subjects.of_ids(_of_types(graph, ids, types, must_all=split is None))
        chunks = _sampled(run, graph, restorer.model, subjects.ids(0, subjects.count), embeddings)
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


def _exact(graph: Graph, model: JobModel, types: list[int], embeddings: bool) -> Iterator[np.ndarray]:
    if isinstance(model, ConvolutionStack):
        return infer_all(graph, model, types, embeddings)
    reach = (1 + graph.num_edges / graph.num_vertices) ** len(model.fanouts)
    spec = BlockSpecs(graph, model.batch_inputs).bind([with_all_neighbors(fanout) for fanout in model.fanouts])
    config = {"batch_size": math.ceil(_WHOLE_NEIGHBORHOOD_VERTICES / reach / len(model.fanouts) ** 2), "seed": 0}
    return _outputs(model, epochs_of(spec, vertex_type=types, shuffle=False, num_epochs=1, **config), embeddings)


def _sampled(run: Run, graph: Graph, model: JobModel, ids: np.ndarray, embeddings: bool) -> Iterator[np.ndarray]:
    seeds = tf.data.Dataset.from_tensor_slices(ids).batch(run.batch_size)
    spec = LastHop(graph, model.batch_inputs, run.model.fanouts, model.takes_pooled).bind([])
    return _outputs(model, batches_around(spec, seeds, run.seed), embeddings)


def _outputs(model: JobModel, batches: tf.data.Dataset, embeddings: bool) -> Iterator[np.ndarray]:
    forward = tf.function(model.embed if embeddings else model.__call__, [batches.element_spec], autograph=False)
    for batch in batches:
        yield forward(batch).numpy()
