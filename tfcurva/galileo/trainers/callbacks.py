"""The Keras callbacks that a trainer's keywords imply."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from tfcurva.store.graph import Graph
from tfcurva.training.progress import Progress


def get_callbacks(
    *,
    model_dir: str | os.PathLike = "./",
    train_verbose: int = 1,
    log_steps: int = 10,
    log_max_times_per_epoch: int = 100,
    gpu_status: bool = False,
    tensorboard_steps: str | int = "epoch",
    profile_batch: Any = 0,
    early_stop_patience: int | None = None,
    callbacks: Sequence[keras.callbacks.Callback] | None = None,
    graph: Graph | None = None,
    **config: Any,
) -> list[keras.callbacks.Callback]:
    """Stopping on a NaN loss, TensorBoard events in `model_dir/summary`, early stopping, progress, and `callbacks`."""
    summary = str(Path(model_dir, "summary"))
    chosen = [
        keras.callbacks.TerminateOnNaN(),
        keras.callbacks.TensorBoard(
            summary, write_graph=False, update_freq=tensorboard_steps, profile_batch=profile_batch
        ),
        *(callbacks or ()),
    ]
    if early_stop_patience is not None:
        chosen.append(keras.callbacks.EarlyStopping("loss", patience=early_stop_patience, restore_best_weights=True))
    if train_verbose:
        chosen.append(Progress(train_verbose == 1, log_steps, log_max_times_per_epoch, gpu_status, graph))
    return chosen
