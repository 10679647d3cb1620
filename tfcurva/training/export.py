"""Saved models and embeddings."""

import contextlib
import os
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcurva.batching.inputs import whole_features
from tfcurva.batching.signature import pair_signature, signature_of
from tfcurva.errors import InputError
from tfcurva.galileo.layers.graph_sage import GraphSAGE
from tfcurva.models.job_model import JobModel
from tfcurva.models.learned_rows import held_in_variables
from tfcurva.models.pair_model import PairModel
from tfcurva.ops.placement import portable_ops
from tfcurva.store.directory import atomic_file
from tfcurva.training.loading import load_model
from tfcurva.training.steps import any_length


def export_model(
    model: keras.Model | str | os.PathLike, out: str | os.PathLike, *, spec: Any = None, portable: bool = True
) -> None:
    """Writes a `.keras` file or, under any other name, a SavedModel whose `serve` takes a batch.

    Args:
        model: A built model, or what `load_model` takes.
        spec: The structure of a batch, such as a dataset's `element_spec`. A `GraphSAGE`, or a model of `train`,
            takes blocks by default.
        portable: Uses TensorFlow's own ops alone, so that it loads without tfcurva. Otherwise it keeps the faster ones.
    """
    built, out = model if isinstance(model, keras.Model) else load_model(model), Path(out)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists. Delete it, or choose another --out.")
    if out.suffix == ".keras":
        with atomic_file(out) as partial:
            built.save(partial)
        return
    built = held_in_variables(built) if isinstance(built, JobModel) else built
    module = tf.Module()
    module.model_variables = [variable.value for variable in built.variables]
    spec = any_length(spec[0] if isinstance(spec, tuple) else spec or _blocks_spec(built))
    module.serve = tf.function(lambda batch: built(batch, training=False), input_signature=[spec])
    with portable_ops() if portable else contextlib.nullcontext():
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, str(out), module.serve.get_concrete_function(), options)


def _blocks_spec(model: keras.Model) -> dict[str, tf.TensorSpec]:
    if isinstance(model, JobModel):
        signature = signature_of(model.batch_inputs, len(model.fanouts), with_ids=model.takes_ids)
        if isinstance(model, PairModel):
            signature |= pair_signature(model.own_table)
    elif isinstance(model, GraphSAGE) and model.built:
        signature = signature_of(whole_features({"": model.input_width}), len(model.fanouts))
    else:
        raise InputError("Pass a built model, and as `spec` the `element_spec` of the batches that it is to take.")
    return {name: tf.TensorSpec(shape, dtype) for name, (dtype, shape) in signature.items()}


def save_embedding(ids: Any, embedding: Any, save_embedding_dir: str | os.PathLike, worker_id: int = 0) -> None:
    """Writes `ids_WORKER.npy` as `[n]`, and `embedding_WORKER.npy` as `[n, H]`."""
    ids, embedding = np.asarray(ids).reshape(-1), np.asarray(embedding)
    if len(ids) and embedding.size != len(ids) * embedding.shape[-1] and len(embedding) != len(ids):
        raise InputError(f"There are {len(ids)} ids, but the embeddings have shape {embedding.shape}.")
    folder = Path(save_embedding_dir)
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / f"ids_{worker_id}.npy", ids)
    np.save(folder / f"embedding_{worker_id}.npy", embedding.reshape(len(ids), -1 if len(ids) else embedding.shape[-1]))
