"""The training loop. It drives Keras's callbacks, and can stop and go on at any step."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfcurva.datasets.data_service import is_served
from tfcurva.errors import InputError
from tfcurva.training.checkpoints import Checkpoint, RunState
from tfcurva.training.cluster import Cluster
from tfcurva.training.devices import feed
from tfcurva.training.saver import Saver
from tfcurva.training.steps import make_steps


class Loop:
    """Runs a built model and optimizer up to `state.last_epoch`. An epoch is `steps_per_epoch`, or else one pass."""

    def __init__(
        self,
        cluster: Cluster,
        model: keras.Model,
        dataset: tf.data.Dataset,
        state: RunState,
        callbacks: Sequence[keras.callbacks.Callback],
        saver: Saver | None,
        steps_per_epoch: int | None = None,
    ) -> None:
        self._cluster, self._model, self._state, self._saver = cluster, model, state, saver
        self._limit, self._is_served = steps_per_epoch, is_served(dataset)
        # TensorFlow cannot save the position of a dataset that copies its batches ahead to a GPU.
        copies_ahead = not cluster.strategy and saver is None
        self._dataset = feed(dataset.repeat() if steps_per_epoch else dataset, model.jit_compile, copies_ahead)
        self._steps = make_steps(cluster, model, self._dataset, training=True)
        self._length = steps_per_epoch or max(-(-int(dataset.cardinality()) // cluster.local_replicas), 0) or None
        self._stoppers = [callback for callback in callbacks if isinstance(callback, keras.callbacks.EarlyStopping)]
        self._logs: dict[str, Any] = {}  # An epoch's, with what the callbacks have added.
        recorder = keras.callbacks.LambdaCallback(on_epoch_end=lambda _, logs: setattr(self, "_logs", logs))
        self._callbacks = keras.callbacks.CallbackList(
            [*callbacks, recorder],
            add_history=True,
            model=model,
            verbose=0,
            epochs=state.last_epoch,
            steps=self._length,
        )
        self._batches = iter(self._dataset)

    def run(self, interrupted: Checkpoint | None = None) -> bool:
        """Returns False if the loss stopped being finite. Such weights are never saved."""
        state, logs = self._state, {}
        state.finished = self._model.stop_training = False
        self._callbacks.on_train_begin()
        if interrupted and self._saver:
            self._saver.resume(interrupted, state, self._batches, self._stoppers)
        while state.epoch < state.last_epoch and not self._model.stop_training:
            logs = self._run_epoch()
            if not math.isfinite(logs["loss"]):
                self._callbacks.on_train_end(logs)
                return False
            goes_on = state.epoch < state.last_epoch and not self._model.stop_training
            if goes_on and not self._limit:
                self._batches = iter(self._dataset)
            if goes_on and self._saver and state.epoch % self._saver.policy.epochs == 0:
                self.save()
        self._callbacks.on_train_end(logs)  # Early stopping may put back older weights.
        state.finished = True
        return True

    def save(self) -> None:
        """The caller saves the last checkpoint, which marks the run as finished."""
        if self._saver:
            self._saver.save(self._state, None if self._is_served else self._batches, self._stoppers)

    def _run_epoch(self) -> dict[str, Any]:
        state = self._state
        if state.batch == 0:
            with self._cluster.scope():
                self._model.reset_metrics()
        self._callbacks.on_epoch_begin(state.epoch)
        while state.batch < (self._limit or math.inf) and not self._model.stop_training and self._run_step():
            pass
        if state.batch == 0 and not self._model.stop_training:
            raise InputError("The training dataset has no batch.")
        self._callbacks.on_epoch_end(state.epoch, self._steps.results())
        (self._model.stop_training,) = self._cluster.any(self._model.stop_training)
        state.epoch, state.batch = state.epoch + 1, 0
        state.history = [*state.history, {"epoch": state.epoch, "step": state.step, **self._logs}]
        return self._logs

    def _run_step(self) -> bool:
        state, saver, watchdog = self._state, self._saver, self._cluster.watchdog
        if state.batch != self._length:
            self._callbacks.on_train_batch_begin(state.batch)
        with watchdog.waiting_for("the data service") if self._is_served else contextlib.nullcontext():
            logs = self._steps.run(self._batches)
        if logs is None:
            return False
        self._callbacks.on_train_batch_end(state.batch, logs)
        state.batch, state.step = state.batch + 1, state.step + 1
        is_due = saver is not None and state.batch != self._length and saver.is_due_within_epoch(state.step)
        self._model.stop_training, is_due = self._cluster.any(self._model.stop_training, is_due)
        if saver and is_due and not self._model.stop_training and math.isfinite(self._steps.results()["loss"]):
            self.save()
        return True
