"""Writes a run's checkpoints when they are due, and picks an interrupted run up again."""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcurva.errors import InputError
from tfcurva.layers.stored_embedding import WithRows, stored_tables
from tfcurva.notices import notice
from tfcurva.store.directory import atomic_file
from tfcurva.store.syncing import sync
from tfcurva.training.checkpoints import (
    POINTER_FILE,
    READ_ERRORS,
    ROWS,
    Checkpoint,
    RunState,
    list_checkpoints,
    literal_path,
    variables_of,
)
from tfcurva.training.cluster import Cluster
from tfcurva.training.steps import metric_variables

_STOPPER_FIELDS = ("wait", "best", "best_epoch", "stopped_epoch")
Stoppers = Sequence[keras.callbacks.EarlyStopping]


@dataclass(frozen=True)
class SavePolicy:
    epochs: int = 1
    steps: int | None = None
    seconds: float | None = 600
    keep: int = 5
    names_by_step: bool = False


class Saver:
    """Every worker saves its own position in the data. The chief then saves the rest."""

    def __init__(
        self,
        folder: Path,
        cluster: Cluster,
        model: keras.Model,
        policy: SavePolicy,
        on_saved: Callable[[Checkpoint], None] = lambda checkpoint: None,
    ) -> None:
        self._folder, self._cluster, self._model, self._on_saved = folder, cluster, model, on_saved
        self.policy, self._last_time = policy, time.monotonic()
        self._has_saved_each_position = True

    def is_due_within_epoch(self, step: int) -> bool:
        steps, seconds = self.policy.steps, self.policy.seconds
        return bool((steps and step % steps == 0) or (seconds and time.monotonic() - self._last_time > seconds))

    def save(self, state: RunState, batches: tf.data.Iterator | None, stoppers: Stoppers) -> None:
        state.serial += 1
        state.metrics = metric_values(self._cluster, self._model)
        state.stoppers = [{name: getattr(stopper, name) for name in _STOPPER_FIELDS} for stopper in stoppers]
        checkpoint = Checkpoint(self._free_prefix(state), copy.copy(state))
        if not state.finished and batches is not None:
            self._save_position(checkpoint, batches)
        self._cluster.barrier()
        if self._cluster.is_chief:
            groups = variables_of(self._model, self._model.optimizer)
            snapshots = {ROWS: [layer.table.snapshot() for layer in stored_tables(self._model)]}
            for number, stopper in enumerate(stoppers):
                best = stopper.best_weights or ()
                places = _places_of_tables(self._model) if best else []
                snapshots[f"best{number}_{ROWS}"] = [best[place].snapshot for place in places]
                groups[f"best{number}"] = [tf.Variable(weight) for weight in best]
            with self._cluster.waiting():
                checkpoint.write(groups, snapshots)
            self._prune(checkpoint)
        self._cluster.barrier()
        self._on_saved(checkpoint)
        self._last_time = time.monotonic()

    def resume(self, checkpoint: Checkpoint, state: RunState, batches: tf.data.Iterator, stoppers: Stoppers) -> None:
        """Puts back all that an interrupted run had beside its weights and its optimizer."""
        for number, (stopper, fields) in enumerate(zip(stoppers, state.stoppers, strict=False)):
            self._resume_stopper(checkpoint, f"best{number}", stopper, fields)
        set_metric_values(self._cluster, self._model, state.metrics)
        position = checkpoint.input_prefix(self._cluster.task_id)
        if not Path(f"{position}.index").exists():
            notice(f"{checkpoint.prefix} has no position in the data, so its epoch starts again.")
            state.step, state.batch = state.step - state.batch, 0
            return
        try:
            with literal_path(Path(position)) as path:
                tf.train.Checkpoint(batches=batches).read(path).assert_consumed()
        except READ_ERRORS as error:
            raise InputError(
                f"{position} is damaged, or is of another input pipeline: {str(error)[:300]}. Delete its files to "
                "start that epoch again."
            ) from None

    def _resume_stopper(
        self, checkpoint: Checkpoint, group: str, stopper: keras.callbacks.EarlyStopping, fields: dict[str, Any]
    ) -> None:
        if checkpoint.shapes(group):
            places, rows = _places_of_tables(self._model), f"{group}_{ROWS}"
            # Some releases saved no best rows for a plain Keras model. Its best weights do not fit other rows.
            if places and not checkpoint.has_rows(rows):
                notice(f"{checkpoint.prefix} has no stored rows of its best epoch, so early stopping starts again.")
                return
            best = [tf.Variable(weight.value.numpy()) for weight in self._model.weights]
            checkpoint.fill({group: best})
            stopper.best_weights = [weight.numpy() for weight in best]
            for place, snapshot in zip(places, checkpoint.snapshots(rows, len(places)), strict=True):
                stopper.best_weights[place] = WithRows.of(stopper.best_weights[place], snapshot)
        vars(stopper).update(fields)

    def _free_prefix(self, state: RunState) -> Path:
        """A whole checkpoint is never written over, because its files cannot be replaced together."""
        name = f"ckpt-{state.epoch:04d}-{state.batch}" if state.batch else f"ckpt-{state.epoch:04d}"
        name = f"ckpt-{state.step}" if self.policy.names_by_step else name
        while (self._folder / f"{name}.json").exists():
            name += "b"
        return self._folder / name

    def _save_position(self, checkpoint: Checkpoint, batches: tf.data.Iterator) -> None:
        prefix = checkpoint.input_prefix(self._cluster.task_id)
        try:
            with literal_path(Path(prefix)) as path:
                tf.train.Checkpoint(batches=batches).write(path)
        except (tf.errors.UnimplementedError, tf.errors.FailedPreconditionError, tf.errors.InvalidArgumentError):
            if self._has_saved_each_position:
                notice("This dataset's position cannot be saved, so a resumed run will start its epoch again.")
            self._has_saved_each_position = False
        for file in self._folder.glob(f"{Path(prefix).name}.*"):
            sync(file)

    def _prune(self, newest: Checkpoint) -> None:
        with atomic_file(self._folder / POINTER_FILE) as pointer:
            pointer.write_text(f'model_checkpoint_path: "{newest.prefix.name}"\n')
        for old in list_checkpoints(self._folder)[: -self.policy.keep]:
            old.delete()


def _places_of_tables(model: keras.Model) -> list[int]:
    """Where each stored table is among the model's weights."""
    places = {id(weight): place for place, weight in enumerate(model.weights)}
    return [places[id(table.anchor)] for table in stored_tables(model)]


def metric_values(cluster: Cluster, model: keras.Model) -> list[Any]:
    with cluster.waiting():
        return [np.asarray(variable.numpy()).tolist() for variable in metric_variables(model)]


def set_metric_values(cluster: Cluster, model: keras.Model, values: list[Any]) -> None:
    with cluster.scope():
        for variable, value in zip(metric_variables(model), values, strict=False):
            variable.assign(np.asarray(value, variable.dtype))
