"""Galileo's Estimator trainer, on Keras and `tf.train` checkpoints."""

import math
import time
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from tfcurva.errors import InputError
from tfcurva.galileo.layers.supervised import Supervised
from tfcurva.galileo.trainers.trainer import ModelTrainer
from tfcurva.layers.loss_model import as_batch
from tfcurva.store.graph import Graph
from tfcurva.training.checkpoints import Checkpoint, RunState
from tfcurva.training.saver import metric_values, set_metric_values

_HOOK_KEYS = ("hooks", "eval_hooks", "estimator_hooks_fn")


class EstimatorTrainer(ModelTrainer):
    __doc__ = ModelTrainer.__doc__
    _names_by_step = True
    _result: Mapping[str, Any] | None

    def train(self, **kwargs: Any) -> Mapping[str, Any] | None:
        """Runs until the global step is `batch_num * num_epochs`, and returns the last evaluation, if there is one.

        It evaluates after a checkpoint at most once in `eval_throttle_secs`, and after the last. A cluster's
        `evaluator` task does that instead, and trains nothing.
        """
        self._evaluated_at, self._result = -math.inf, None
        self._evaluates = not self._cluster.has_evaluator
        return self._train(kwargs) or self._result

    train_and_evaluate = train

    def evaluate(self, **kwargs: Any) -> dict[str, Any]:
        """One full pass. Prints and returns `loss`, each metric and `global_step`."""
        self._configure(kwargs)
        self._show(results := self._report(self._chosen_checkpoint()))
        return results

    def predict(self, **kwargs: Any) -> tuple[list[dict[str, np.ndarray]], int]:
        """Returns `(a dict for each example, task id)`, and saves `ids` and `embeddings` as `KerasTrainer` does."""
        self._configure(kwargs)
        arrays = self._predict()
        examples = [dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)]
        return examples, self._cluster.task_id

    def _configure(self, config: dict[str, Any]) -> None:
        if hooks := [key for key in _HOOK_KEYS if config.get(key)]:
            raise InputError(f"TensorFlow no longer has Estimator hooks. Replace `{hooks[0]}` by Keras `callbacks`.")
        super()._configure(config)

    def _plan_epochs(self, state: RunState, steps_per_epoch: int | None, interrupted: bool) -> None:
        epochs = self.config.get("num_epochs", 1)
        if state.finished and state.epoch < state.last_epoch == epochs:
            state.last_epoch = state.epoch  # It stopped early, and so is complete.
            return
        if steps_per_epoch:
            state.epoch, state.batch = divmod(state.step, steps_per_epoch)
        state.last_epoch = epochs

    def _callbacks(self, graph: Graph | None) -> list[keras.callbacks.Callback]:
        own = self.config.get("callbacks") or ()
        chosen = [
            one for one in super()._callbacks(graph) if one in own or not isinstance(one, keras.callbacks.TensorBoard)
        ]
        events = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda _, logs: self._summaries_in(self._model_dir()).write(logs, self._state.step)
        )
        return [*chosen, events] if self._cluster.is_chief else chosen

    def _on_saved(self, checkpoint: Checkpoint) -> None:
        super()._on_saved(checkpoint)
        is_rested = time.monotonic() - self._evaluated_at >= self.config.get("eval_throttle_secs", 600)
        if not self._evaluates or not self._cluster.any(is_rested or checkpoint.state.finished)[0]:
            return
        training_metrics = metric_values(self._cluster, self._runner)
        try:
            self._result = self._report(checkpoint)
        except NotImplementedError:  # The inputs have no `evaluate_data`.
            self._evaluates = False
        set_metric_values(self._cluster, self._runner, training_metrics)
        self._evaluated_at = time.monotonic()

    def _evaluate(self, checkpoint: Checkpoint | None) -> dict[str, float]:
        results = super()._evaluate(checkpoint)
        return results | self._custom_metrics() if self.config.get("custom_metric_fn") else results

    def _custom_metrics(self) -> dict[str, float]:
        """Sums the states of the metrics that `custom_metric_fn` makes anew for each batch."""
        totals: dict[str, keras.metrics.Metric] = {}
        for data in self._make_dataset("evaluate", 1, 0):
            batch = as_batch(data)
            for name, metric in self.config["custom_metric_fn"](batch, {"logits": self._logits(batch)}).items():
                if (total := totals.setdefault(name, metric)) is not metric:
                    for variable, addition in zip(total.variables, metric.variables, strict=True):
                        variable.assign_add(addition)
        return {name: np.asarray(metric.result()).tolist() for name, metric in totals.items()}

    def _logits(self, batch: Mapping[str, Any]) -> Any:
        if isinstance(self.model, Supervised):
            return self.model.dense_encoder(self.model.encoder(self.model.convert_features_tensor(batch["features"])))
        outputs = self.model(batch, training=False)
        return outputs.get("logits") if isinstance(outputs, Mapping) else outputs


Trainer = EstimatorTrainer
