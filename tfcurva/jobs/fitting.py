"""Trains a run's model on its schedule, and leaves it with the weights of its best epoch."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from absl import logging

from tfcurva.errors import InputError
from tfcurva.jobs.defaults import Schedule
from tfcurva.jobs.run import Run
from tfcurva.jobs.scores import Scores
from tfcurva.jobs.scoring import Scorer, loss_of
from tfcurva.jobs.table_budget import KEPT_CHECKPOINTS, open_tables
from tfcurva.jobs.targets import LOWER_IS_BETTER
from tfcurva.layers.objectives import LabelledAccuracy
from tfcurva.layers.stored_embedding import stored_tables
from tfcurva.models.pair_model import new_model
from tfcurva.store.graph import Graph
from tfcurva.training.optimizers import LazyAdam
from tfcurva.training.progress import EpochClock
from tfcurva.training.saver import SavePolicy
from tfcurva.training.session import Session, make_ready

# Small enough to decide only between equal scores, which a rare class or a small split makes common.
_TIE_BREAK = 1e-7
_MOST_STORED_GAIN = 10.0


class Fitting:
    """Made within a session that has begun. It goes on from that session's latest checkpoint."""

    def __init__(self, session: Session, run: Run, graph: Graph, schedule: Schedule) -> None:
        self._session, self._run, self._graph, self._schedule = session, run, graph, schedule
        keras.utils.set_random_seed(run.seed % (1 << 32))
        with session.cluster.scope():
            self.model = new_model(run.model)
            metrics = [LabelledAccuracy()] if run.label["task"] == "multiclass" else None
            self.model.compile(LazyAdam(self._learning_rate()), loss_of(run), metrics=metrics)
        self._tables = stored_tables(self.model)
        open_tables(self._tables, graph, session.folder)
        for table in self._tables:
            table.rate = functools.partial(_stored_rate, self.model.optimizer)
        self.scorer = Scorer(run, graph, self.model)

    def fit(
        self,
        callbacks: list[keras.callbacks.Callback],
        *,
        reuse_samples: int = 1,
        data_service: str | None = None,
        checkpoint_steps: int | None = None,
        most_batches: int | None = None,
    ) -> int:
        """Returns the best epoch, from 1."""
        session, state, cluster = self._session, self._session.state, self._session.cluster
        state.last_epoch = self._schedule.epochs
        share = {"num_workers": cluster.num_workers, "task_id": cluster.task_id, "data_service": data_service}
        passes = {"start_epoch": state.epoch, "num_epochs": state.last_epoch - state.epoch}
        batches = self.scorer.training_batches(reuse_samples=reuse_samples, **share, **passes)
        batches = batches if most_batches is None else batches.take(most_batches)
        make_ready(cluster, self.model, batches, "train")
        if session.latest is not None:
            logging.warning("Going on from %s, after %d steps.", session.latest.prefix, state.step)
            session.latest.restore(self.model, self.model.optimizer)

        selection = self._selection(reuse_samples, most_batches)
        callbacks = [keras.callbacks.TerminateOnNaN(), selection, EpochClock(), *callbacks]
        policy = SavePolicy(steps=checkpoint_steps, names_by_step=True)
        if self._tables:
            policy = dataclasses.replace(policy, keep=KEPT_CHECKPOINTS)
        if not session.run(self.model, batches, callbacks, policy, is_interrupted=session.latest is not None):
            raise InputError(
                f"The loss stopped being finite in epoch {state.epoch}. Look for infinite features or labels, or lower "
                "--learning_rate."
            )
        return state.epoch if selection.best_weights is None else selection.best_epoch + 1

    def _learning_rate(self) -> float | keras.optimizers.schedules.LearningRateSchedule:
        schedule = self._schedule
        if not schedule.decays:
            return schedule.learning_rate
        steps = math.ceil(self._run.steps_per_epoch(self._graph) / self._session.cluster.num_workers)
        return keras.optimizers.schedules.PolynomialDecay(schedule.learning_rate, schedule.epochs * steps, 0.0)

    def _selection(self, reuse_samples: int, most_batches: int | None) -> "_Selection":
        every = self._schedule.validate_every if self._graph.splits.get("valid") else 0
        valid: Any = None
        if every:
            done, total = self._session.state.epoch // every, math.ceil(self._schedule.epochs / every)
            passes = {"start_epoch": done, "num_epochs": max(total - done, 1), "reuse_samples": reuse_samples}
            valid = self.scorer.batches("valid", shares_sweep=True, **passes)
            valid = valid if most_batches is None else valid.take(most_batches)
        return _Selection(self._run.main_score, self._schedule.patience, every, lambda: self.scorer(valid).scores())


def _stored_rate(optimizer: keras.Optimizer) -> tf.Tensor:
    """Adagrad's steps shrink with the root of their number, and Adam's do not. At first this makes up for that."""
    gain = tf.minimum(tf.sqrt(tf.cast(optimizer.iterations + 1, tf.float32)), _MOST_STORED_GAIN)
    return tf.cast(optimizer.learning_rate, tf.float32) * gain


def named(split: str, scores: Scores) -> dict[str, Any]:
    return {f"{split}_{name}": value for name, value in scores.items()}


class _Selection(keras.callbacks.EarlyStopping):
    """Validates, and at the end puts back the weights of the best one."""

    def __init__(self, score: str, patience: int | None, every: int, validate: Callable[[], Scores]) -> None:
        mode = "min" if score in LOWER_IS_BETTER else "max"
        super().__init__(f"valid_{score}", patience=patience or math.inf, mode=mode, restore_best_weights=True)
        self._every, self._validate = every, validate

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        is_due = self._every and ((epoch + 1) % self._every == 0 or epoch + 1 == self.params["epochs"])
        if is_due and math.isfinite(logs["loss"]):
            logs |= named("valid", self._validate())
            if logs["valid_loss"] is not None:
                super().on_epoch_end(epoch, {self.monitor: self._merit(logs)})

    def _merit(self, logs: dict[str, Any]) -> float:
        """Where the labels leave the score undefined, the loss alone decides."""
        score = logs[self.monitor] or 0.0
        return score if self.mode == "min" else score - _TIE_BREAK * logs["valid_loss"]
