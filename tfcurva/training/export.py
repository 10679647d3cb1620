"""Saved models and embeddings."""

import os
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfcurva.errors import InputError
from tfcurva.layers import encoders, gcn, graph_sage, unsupervised  # noqa: F401  All that a saved model may name.

MODEL_FILE = "model.keras"


def load_model(path: str | os.PathLike, **kwargs: Any) -> keras.Model:
    """Loads a `.keras` file, or the model in a `model_dir` of `train`. Keywords go to `keras.models.load_model`."""
    file = Path(path, MODEL_FILE) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"There is no saved model at {file}.")
    return keras.models.load_model(file, **kwargs)


def save_embedding(ids: Any, embedding: Any, save_embedding_dir: str | os.PathLike, worker_id: int = 0) -> None:
    """Writes `ids_WORKER.npy` as `[n]`, and `embedding_WORKER.npy` as `[n, H]`."""
    ids, embedding = np.asarray(ids).reshape(-1), np.asarray(embedding)
    if len(ids) and embedding.size != len(ids) * embedding.shape[-1] and len(embedding) != len(ids):
        raise InputError(f"There are {len(ids)} ids, but the embeddings have shape {embedding.shape}.")
    folder = Path(save_embedding_dir)
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / f"ids_{worker_id}.npy", ids)
    np.save(folder / f"embedding_{worker_id}.npy", embedding.reshape(len(ids), -1 if len(ids) else embedding.shape[-1]))
