"""`Session`: joins a model, its batches and its `model_dir` to the training loop."""

import contextlib
import copy
import fcntl
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfcurva.errors import InputError
from tfcurva.notices import warn
from tfcurva.store.graph import Graph
from tfcurva.training.checkpoints import Checkpoint, RunState, list_checkpoints
from tfcurva.training.cluster import Cluster
from tfcurva.training.curves import CURVES_FILE, draw_curves
from tfcurva.training.devices import multiply_exactly
from tfcurva.training.loop import Loop
from tfcurva.training.saver import SavePolicy, Saver
from tfcurva.training.steps import build_model


class Session:
    """Runs one training in its `model_dir`, if it has one. Within `with`, it locks other trainings out of that folder.

    The steps are `saved_state`, `begin`, `make_ready` with a checkpoint's `restore`, `run` and `finish`.
    """

    def __init__(self, cluster: Cluster, folder: Path | None) -> None:
        self.cluster, self.folder = cluster, folder
        self.latest: Checkpoint | None = None
        self._cleanup = contextlib.ExitStack()
        multiply_exactly()

    def __enter__(self) -> "Session":
        if self.folder is not None:
            self.folder.mkdir(parents=True, exist_ok=True)
            if self.cluster.is_chief:
                self._lock(self.folder)
        return self

    def __exit__(self, *_: Any) -> None:
        self._cleanup.close()

    def saved_state(self, settings: dict[str, Any], warm_start: bool = False) -> RunState | None:
        """Finds the latest checkpoint and returns its state. An interrupted run must have had these settings."""
        if (folder := self.folder) is None:
            return None
        whole = {checkpoint.prefix.name: checkpoint for checkpoint in list_checkpoints(folder)}
        self.latest = next(reversed(whole.values()), None)
        if halves := sorted({path.name.split(".")[0].split("_temp")[0] for path in folder.glob("ckpt-*")} - set(whole)):
            # No notice, since the run ends as it would have without the interruption.
            start = f"goes on from {list(whole)[-1]}" if whole else "has no other, and starts from the beginning"
            warn(f"{', '.join(halves)} in {folder} was never written to its end, so training {start}.")
        if self.latest is None:
            return None
        state = copy.deepcopy(self.latest.state)  # Training advances it, while the checkpoint's own stays as saved.
        if warm_start:
            state.finished, state.batch = True, 0
        elif not state.finished and (changed := [key for key in settings if settings[key] != state.settings.get(key)]):
            earlier = ", ".join(f"{key}={state.settings.get(key)!r}" for key in changed)
            raise InputError(f"The run in {folder} was interrupted with {earlier}. Use those, or another `model_dir`.")
        return state

    def begin(self, state: RunState, graph: Graph | None, may_change_graph: bool) -> None:
        """Starts from `state`, and records in it which graph the coming steps read, if that is known."""
        if self.folder is not None:
            identity = graph.manifest.graph_identity() if graph else None
            if identity and state.graph not in (None, identity) and not may_change_graph:
                raise InputError(
                    f"The checkpoints in {self.folder} were trained on another graph. Choose another `model_dir`, or "
                    "pass `warm_start=True` to a trainer to go on from their weights."
                )
            state.graph = identity
        self.state = state

    def run(
        self,
        model: keras.Model,
        dataset: tf.data.Dataset,
        callbacks: Sequence[keras.callbacks.Callback],
        policy: SavePolicy,
        *,
        is_interrupted: bool,
        steps_per_epoch: int | None = None,
        on_saved: Callable[[Checkpoint], None] = lambda checkpoint: None,
    ) -> bool:
        """Trains up to the state's last epoch. Returns False if the loss stopped being finite."""
        saver = None
        if self.folder is not None and min(policy.epochs, policy.keep) > 0:
            saver = Saver(self.folder, self.cluster, model, policy, on_saved)
        self._loop = Loop(self.cluster, model, dataset, self.state, callbacks, saver, steps_per_epoch)
        return self._loop.run(self.latest if is_interrupted else None)

    def draw_curves(self, best_epoch: int | None = None) -> None:
        if self.folder is not None and self.cluster.is_chief:
            draw_curves(self.state.history, self.folder / CURVES_FILE, best_epoch)

    def finish(self) -> None:
        """Saves the checkpoint that marks the run as finished."""
        self._loop.save()

    def _lock(self, folder: Path) -> None:
        if not os.access(folder, os.W_OK):
            raise InputError(f"{folder} is read-only, so training cannot save there. Choose another `model_dir`.")
        descriptor = os.open(folder, os.O_RDONLY)
        self._cleanup.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._cleanup.close()
            raise InputError(
                f"Another training is using {folder}. Wait for it, or choose another `model_dir`."
            ) from None
        except OSError:  # Some network file systems have no locks.
            return


def make_ready(cluster: Cluster, model: keras.Model, dataset: tf.data.Dataset, mode: str) -> bool:
    """Builds a compiled model, as it must be before a checkpoint is restored. Returns whether its optimizer is new."""
    build_model(cluster, model, model.predict_step if mode == "predict" else model.test_step, dataset)
    is_fresh = mode == "train" and not model.optimizer.built
    if is_fresh:
        with cluster.scope():
            model.optimizer.build(model.trainable_weights)
    return is_fresh
