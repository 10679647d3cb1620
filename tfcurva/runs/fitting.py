"""Trains a plan's model on its schedule, and leaves it with the weights of its best epoch."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import keras

from tfcurva.errors import InputError
from tfcurva.evaluation.labels import Outcome, score_batches
from tfcurva.evaluation.tallies import LOWER_IS_BETTER, Scores
from tfcurva.inference.answerer import Answerer
from tfcurva.layers.stored_embedding import stored_tables
from tfcurva.notices import warn
from tfcurva.runs.table_budget import KEPT_CHECKPOINTS, open_tables
from tfcurva.store.graph import Graph
from tfcurva.tasks.base import Task
from tfcurva.tasks.planning import Plan, Schedule
from tfcurva.tasks.targets import Target
from tfcurva.training.checkpoints import Checkpoint
from tfcurva.training.devices import feed
from tfcurva.training.progress import EpochClock
from tfcurva.training.saver import SavePolicy
from tfcurva.training.session import Session, make_ready

# Small enough to decide only between equal scores, which a rare class or a small split makes common.
_TIE_BREAK = 1e-7


class Fitting:
    """Made within a session that has begun. It goes on from that session's latest checkpoint."""

    has_one_pass = False  # Whether one pass over its batches holds all epochs.

    def __init__(self, session: Session, task: Task, view: Graph, plan: Plan, schedule: Schedule) -> None:
        self._session, self.task, self.view, self.plan, self.schedule = session, task, view, plan, schedule
        keras.utils.set_random_seed(plan.seed % (1 << 32))
        with session.cluster.scope():
            self.model = task.new_model(plan, self._learning_rate())
        open_tables(stored_tables(self.model), view, session.folder)

    @functools.cached_property
    def answerer(self) -> Answerer:
        return Answerer(self.model, self.plan.batch_size)

    def fit(
        self,
        callbacks: list[keras.callbacks.Callback],
        *,
        reuse_samples: int = 1,
        data_service: str | None = None,
        checkpoint_steps: int | None = None,
        on_saved: Callable[[Checkpoint], None] = lambda checkpoint: None,
    ) -> int:
        """Returns the best epoch, from 1."""
        session, state, cluster = self._session, self._session.state, self._session.cluster
        state.last_epoch = self.schedule.epochs
        share = {"num_workers": cluster.num_workers, "task_id": cluster.task_id, "data_service": data_service}
        passes = {"start_epoch": state.epoch, "num_epochs": state.last_epoch - state.epoch}
        batches = self.batches("train", reuse_samples=reuse_samples, **share, **passes)
        make_ready(cluster, self.model, batches, "train")
        if session.latest is not None:
            warn(f"Going on from {session.latest.prefix}, after {state.step} steps.")
            session.latest.restore(self.model, self.model.optimizer)

        selection = self._selection(reuse_samples)
        callbacks = [keras.callbacks.TerminateOnNaN(), selection, EpochClock(), *callbacks]
        policy = SavePolicy(steps=checkpoint_steps, names_by_step=True)
        if stored_tables(self.model):
            policy = dataclasses.replace(policy, keep=KEPT_CHECKPOINTS)
        is_interrupted, steps = session.latest is not None, self.schedule.steps_per_epoch if self.has_one_pass else None
        if not session.run(
            self.model,
            batches,
            callbacks,
            policy,
            is_interrupted=is_interrupted,
            steps_per_epoch=steps,
            on_saved=on_saved,
        ):
            raise InputError(
                f"The loss stopped being finite in epoch {state.epoch}. Look for infinite features or labels, or lower "
                "--learning_rate."
            )
        return state.epoch if selection.best_weights is None else selection.best_epoch + 1

    def batches(self, split: str, **config: Any) -> Any:
        return self.task.batches(self.view, self.plan, self.model, split, **config)

    def validation_batches(self, **config: Any) -> Any:
        return feed(self.batches("valid", **config), jit_compile=False)

    def _learning_rate(self) -> float | keras.optimizers.schedules.LearningRateSchedule:
        schedule = self.schedule
        if not schedule.decays:
            return schedule.learning_rate
        steps = math.ceil(schedule.steps_per_epoch / self._session.cluster.num_workers)
        return keras.optimizers.schedules.PolynomialDecay(schedule.learning_rate, schedule.epochs * steps, 0.0)

    def _selection(self, reuse_samples: int) -> "_Selection":
        every, target = self.schedule.validate_every if self.view.splits.get("valid") else 0, self.plan.target
        valid: Any = None
        if every:
            done, total = self._session.state.epoch // every, math.ceil(self.schedule.epochs / every)
            passes = {"start_epoch": done, "num_epochs": max(total - done, 1), "reuse_samples": reuse_samples}
            valid = self.validation_batches(shares_sweep=True, **passes)
        return _Selection(
            target.main_score,
            self.schedule.patience,
            every,
            lambda: sampled_scores(self.answerer, target, valid),
            lambda: self.task.merit(self.answerer, self.view, self.plan),
        )


def sampled_scores(answerer: Answerer, target: Target, batches: Any) -> Scores:
    return score_batches(answerer, batches, Outcome(target.tally(), target.loss()))


def named(split: str, scores: Scores) -> dict[str, Any]:
    return {f"{split}_{name}": value for name, value in scores.items()}


class _Selection(keras.callbacks.EarlyStopping):
    """Validates, and at the end puts back the weights that did best.

    Where the score only stands in for a `true_merit`, that decides between those weights and the last ones.
    """

    best_epoch: int

    def __init__(
        self,
        score: str,
        patience: int | None,
        every: int,
        validate: Callable[[], Scores],
        true_merit: Callable[[], float | None],
    ) -> None:
        mode = "min" if score in LOWER_IS_BETTER else "max"
        super().__init__(f"valid_{score}", patience=patience or math.inf, mode=mode, restore_best_weights=True)
        self._every, self._validate, self._true_merit, self._last_epoch = every, validate, true_merit, -1

    def on_train_end(self, logs: Any = None) -> None:
        is_open = self.best_weights is not None and self.best_epoch < self._last_epoch
        of_last = self._true_merit() if is_open else None
        last_weights = None if of_last is None else self.model.get_weights()
        super().on_train_end(logs)
        if of_last is not None and of_last >= (self._true_merit() or 0):
            self.model.set_weights(last_weights)
            self.best_epoch = self._last_epoch

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        is_due = self._every and ((epoch + 1) % self._every == 0 or epoch + 1 == self.params["epochs"])
        if is_due and math.isfinite(logs["loss"]):
            self._last_epoch = epoch
            logs |= named("valid", self._validate())
            if logs["valid_loss"] is not None:
                super().on_epoch_end(epoch, {self.monitor: self._merit(logs)})

    def _merit(self, logs: dict[str, Any]) -> float:
        """Where the labels leave the score undefined, the loss alone decides."""
        score = logs[self.monitor] or 0.0
        return score if self.mode == "min" else score - _TIE_BREAK * logs["valid_loss"]

    def _is_improvement(self, merit: float, best: float | None) -> bool:
        """Keras compares in float32, which cannot see the loss that breaks a tie."""
        return best is None or (merit < best if self.mode == "min" else merit > best)
