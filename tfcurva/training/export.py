"""Saved models and embeddings."""

import contextlib
import os
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcurva.errors import InputError
from tfcurva.layers import encoders, gcn, graph_sage, unsupervised  # noqa: F401  All that a saved model may name.
from tfcurva.ops.placement import portable_ops
from tfcurva.store.directory import atomic_file
from tfcurva.training.steps import any_length

MODEL_FILE = "model.keras"


def load_model(path: str | os.PathLike, **kwargs: Any) -> keras.Model:
    """Loads a `.keras` file, or the model in a `model_dir` of `train`. Keywords go to `keras.models.load_model`."""
    file = Path(path, MODEL_FILE) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"There is no saved model at {file}.")
    return keras.models.load_model(file, **kwargs)


def export_model(
    model: keras.Model | str | os.PathLike, out: str | os.PathLike, *, spec: Any = None, portable: bool = True
) -> None:
    """Writes a `.keras` file or, under any other name, a SavedModel whose `serve` takes a batch.

    Args:
        model: A built model, or what `load_model` takes.
        spec: The structure of a batch, such as a dataset's `element_spec`. A `GraphSAGE` takes blocks by default.
        portable: Uses TensorFlow's own ops alone, so that it loads without tfcurva. Otherwise it keeps the faster ones.
    """
    built, out = model if isinstance(model, keras.Model) else load_model(model), Path(out)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists. Delete it, or choose another --out.")
    if out.suffix == ".keras":
        with atomic_file(out) as partial:
            built.save(partial)
        return
    module = tf.Module()
    module.model_variables = [variable.value for variable in built.variables]
    spec = any_length(spec[0] if isinstance(spec, tuple) else spec or _blocks_spec(built))
    module.serve = tf.function(lambda batch: built(batch, training=False), input_signature=[spec])
    with portable_ops() if portable else contextlib.nullcontext():
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, str(out), module.serve.get_concrete_function(), options)


def _blocks_spec(model: keras.Model) -> dict[str, tf.TensorSpec]:
    if not isinstance(model, graph_sage.GraphSAGE) or not model.built:
        raise InputError("Pass a built model, and as `spec` the `element_spec` of the batches that it is to take.")
    indices = [
        "seed_rows",
        *(f"{name}_{hop}" for hop in range(len(model.fanouts)) for name in ("offsets", "neighbors")),
    ]
    spec = {name: tf.TensorSpec([None], tf.int32) for name in indices}
    return {**spec, "dense": tf.TensorSpec([None, model.input_width], tf.float32)}


def save_embedding(ids: Any, embedding: Any, save_embedding_dir: str | os.PathLike, worker_id: int = 0) -> None:
    """Writes `ids_WORKER.npy` as `[n]`, and `embedding_WORKER.npy` as `[n, H]`."""
    ids, embedding = np.asarray(ids).reshape(-1), np.asarray(embedding)
    if len(ids) and embedding.size != len(ids) * embedding.shape[-1] and len(embedding) != len(ids):
        raise InputError(f"There are {len(ids)} ids, but the embeddings have shape {embedding.shape}.")
    folder = Path(save_embedding_dir)
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / f"ids_{worker_id}.npy", ids)
    np.save(folder / f"embedding_{worker_id}.npy", embedding.reshape(len(ids), -1 if len(ids) else embedding.shape[-1]))
