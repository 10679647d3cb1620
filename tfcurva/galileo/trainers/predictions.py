"""Finds the ids of a batch's predictions, and saves them with their embeddings."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.batching.blocks import Blocks, is_blocks
from tfcurva.errors import InputError
from tfcurva.store.directory import atomic_file


def seed_ids(batch: Mapping[str, Any]) -> tf.Tensor:
    """Takes a batch in any layout."""
    if "target" in batch:
        return tf.reshape(batch["target"], [-1])
    features = batch.get("features", batch)
    if is_blocks(features):
        return tf.gather(Blocks(features).ids, Blocks(features).seed_rows)
    if keys.TREE_ROWS in features:
        return tf.gather(features[keys.IDS], tf.reshape(features[keys.TREE_ROWS][..., 0], [-1]))
    return features[keys.IDS][:, 0]


def save_embedding(ids: Any, embedding: Any, save_embedding_dir: str | os.PathLike, worker_id: int = 0) -> None:
    """Writes `ids_WORKER.npy` as `[n]`, and `embedding_WORKER.npy` as `[n, H]`."""
    ids, embedding = np.asarray(ids).reshape(-1), np.asarray(embedding)
    if len(ids) and embedding.size != len(ids) * embedding.shape[-1] and len(embedding) != len(ids):
        raise InputError(f"There are {len(ids)} ids, but the embeddings have shape {embedding.shape}.")
    folder = Path(save_embedding_dir)
    folder.mkdir(parents=True, exist_ok=True)
    rows = embedding.reshape(len(ids), -1 if len(ids) else embedding.shape[-1])
    with (
        atomic_file(folder / f"ids_{worker_id}.npy") as of_ids,
        atomic_file(folder / f"embedding_{worker_id}.npy") as of_rows,
    ):
        for path, values in ((of_ids, ids), (of_rows, rows)):
            with path.open("wb") as stream:
                np.save(stream, values)
