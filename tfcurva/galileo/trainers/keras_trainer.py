"""Galileo's Keras trainer."""

from typing import Any

import numpy as np

from tfcurva.galileo.trainers.trainer import ModelTrainer
from tfcurva.training.checkpoints import RunState


class KerasTrainer(ModelTrainer):
    __doc__ = ModelTrainer.__doc__

    def train(self, **kwargs: Any) -> None:
        """Finishes an interrupted run, or else runs `num_epochs` more epochs, numbered on from the last checkpoint."""
        self._train(kwargs)

    def evaluate(self, **kwargs: Any) -> list[float]:
        """One full pass. Prints and returns `[loss, metric, ...]`, each over all examples."""
        self._configure(kwargs)
        results = self._evaluate(self._chosen_checkpoint())
        self._show(results)
        return [results.pop("loss"), *results.values()]

    def predict(self, **kwargs: Any) -> tuple[dict[str, np.ndarray], int]:
        """Returns `(arrays, task id)`, and saves `ids` and `embeddings` under `model_dir/predict_results`."""
        self._configure(kwargs)
        return self._predict(), self._cluster.task_id

    def _plan_epochs(self, state: RunState, steps_per_epoch: int | None, interrupted: bool) -> None:
        if not interrupted:
            state.epoch = max(state.epoch, self.config.get("start_epoch") or 0)
            state.last_epoch = state.epoch + self.config.get("num_epochs", 1)
