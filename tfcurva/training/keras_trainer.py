"""Galileo's Keras trainer."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcurva.datasets.settings import check_batch_size
from tfcurva.datasets.sources import BatchedSource
from tfcurva.errors import InputError
from tfcurva.layers.graph_sage import GraphSAGE
from tfcurva.layers.loss_model import ForeignModel, LossModel, as_batch
from tfcurva.training.base import BaseInputs, BaseTrainer
from tfcurva.training.callbacks import get_callbacks
from tfcurva.training.checkpoints import Checkpoints
from tfcurva.training.devices import feed
from tfcurva.training.export import save_embedding

_OPTIMIZERS = {
    "adam": lambda rate, _: keras.optimizers.Adam(rate),
    "sgd": lambda rate, _: keras.optimizers.SGD(rate),
    "momentum": lambda rate, momentum: keras.optimizers.SGD(rate, momentum, nesterov=True),
    "adagrad": lambda rate, _: keras.optimizers.Adagrad(rate),
}
_OPTIMIZER_KEYS = ("optimizer", "learning_rate", "momentum")


class KerasTrainer(BaseTrainer):
    """Trains, evaluates and predicts over a `model_dir`. The three take the same keywords: see docs/training.md.

    Args:
        model: A `keras.Model`, or its class. It returns a dict with `loss`, or is a `GraphSAGE`, or is compiled.
        inputs: Makes the datasets. Without it, pass `inputs_fn` to each call.
        model_args: For the constructor, if `model` is a class.
        distribution_strategy: None or `one_device`.
        seed: Seeds the weights, dropout, shuffles and samples.
        use_eager: Runs each step eagerly, for debugging.
        module, zk_server, zk_path: Accepted and unused.
    """

    def __init__(
        self,
        model: keras.Model | type[keras.Model],
        inputs: BaseInputs | None = None,
        module: Any = None,
        model_args: Mapping[str, Any] | None = None,
        distribution_strategy: str | None = None,
        seed: int | None = None,
        zk_server: str = "127.0.0.1:2181",
        zk_path: str = "/galileo",
        use_eager: bool = False,
        soft_device_placement: bool = True,
        log_device_placement: bool = False,
    ) -> None:
        if distribution_strategy not in (None, "one_device"):
            raise InputError(f"`distribution_strategy` must be None or 'one_device', but is {distribution_strategy!r}.")
        if seed is not None:
            keras.utils.set_random_seed(seed)
        tf.config.set_soft_device_placement(soft_device_placement)
        tf.debugging.set_log_device_placement(log_device_placement)
        super().__init__(model(**(model_args or {})) if isinstance(model, type) else model, inputs, module)
        self._strategy, self._seed, self._use_eager = distribution_strategy, seed, use_eager
        has_steps = isinstance(self.model, (LossModel, GraphSAGE)) or getattr(self.model, "loss", None) is not None
        self._runner = self.model if has_steps else ForeignModel(self.model)
        self._epochs_trained: int | None = None
        self._checkpoint_held: tuple[Path, int] | None = None  # The weights are these, or newer.

    def get_dataset(self, mode: str) -> tf.data.Dataset:
        settings = {"num_workers": 1, "task_id": 0, "distribution_strategy": self._strategy, "seed": self._seed}
        settings |= {key: self.config.get(key) for key in ("batch_size", "max_id", "start_epoch")}
        settings = {
            key: value for key, value in settings.items() if value is not None or key not in ("seed", "batch_size")
        }
        if self.inputs is not None:
            self.inputs.config.update(settings)
            return getattr(self.inputs, f"{mode}_data")()
        if not self.config.get("inputs_fn"):
            raise InputError("The trainer needs `inputs`, or `inputs_fn` in each call.")
        return self.config["inputs_fn"](**{**self.config, **settings, "mode": mode})

    def get_optimizer(self) -> keras.Optimizer:
        name = self.config.get("optimizer", "adam")
        if isinstance(name, keras.Optimizer):
            return name
        if name not in _OPTIMIZERS:
            raise InputError(f"Unknown optimizer {name!r}. There are: {', '.join(_OPTIMIZERS)}.")
        return _OPTIMIZERS[name](self.config.get("learning_rate", 0.001), self.config.get("momentum", 0.9))

    def train(self, **kwargs: Any) -> None:
        """Runs `num_epochs` more epochs, numbered on from the latest checkpoint."""
        self.config = config = dict(kwargs)
        checkpoints = Checkpoints(self._model_dir())
        first = config["start_epoch"] = max(
            [config.get("start_epoch") or 0, self._epochs_trained or 0, *checkpoints.epochs()]
        )
        dataset, steps = self.get_dataset("train"), config.get("batch_num")
        if not steps and config.get("max_id"):
            steps = max(math.ceil((config["max_id"] - 1) / check_batch_size(config.get("batch_size"))), 1)
        if steps:
            dataset = dataset.repeat()
        else:
            _refuse_endless(dataset, "Give `batch_num` or `max_id`, or pass")
        self._prepare(dataset, "train")
        graph = source.graph if (source := BatchedSource.behind(dataset)) else None
        every, keep = config.get("save_checkpoint_epochs", 1), config.get("keep_checkpoint_max", 5)
        saves = every >= 1 and keep >= 1

        def save(epoch: int) -> None:
            checkpoints.save(epoch, self.model, self._runner.optimizer, keep)
            self._checkpoint_held = (self._model_dir(), epoch)

        def end_epoch(epoch: int, logs: dict[str, float]) -> None:
            self._epochs_trained = epoch + 1
            if saves and (epoch + 1) % every == 0 and math.isfinite(logs["loss"]):
                save(epoch + 1)

        history = self._runner.fit(
            feed(dataset, self._runner.jit_compile),
            initial_epoch=first,
            epochs=first + config.get("num_epochs", 1),
            steps_per_epoch=steps,
            shuffle=False,
            verbose=0,
            callbacks=[
                keras.callbacks.LambdaCallback(on_epoch_end=end_epoch),
                *get_callbacks(**{**config, "graph": graph}),
            ],
        )
        # Early stopping may have put back older weights. A NaN must not displace a good checkpoint.
        if saves and history.epoch and math.isfinite(history.history["loss"][-1]):
            save(history.epoch[-1] + 1)

    def evaluate(self, **kwargs: Any) -> list[float]:
        """One full pass. Returns `[loss, metric, ...]`, each over all examples."""
        dataset = self._finite_dataset("evaluate", kwargs)
        self._runner.evaluate(feed(dataset, self._runner.jit_compile), verbose=0)
        return [float(value) for value in self._runner.get_metrics_result().values()]

    def predict(self, **kwargs: Any) -> tuple[dict[str, np.ndarray], int]:
        """Returns `(arrays, task id)`, and saves `ids` and `embeddings` under `model_dir/predict_results`."""
        dataset, step = self._finite_dataset("predict", kwargs), self._predict_step
        if not self._use_eager:
            step = tf.function(step, input_signature=[dataset.element_spec])
        batches = [step(batch) for batch in feed(dataset, jit_compile=False)]
        arrays = {
            name: np.concatenate([np.atleast_1d(batch[name]) for batch in batches]) for name in (batches or [{}])[0]
        }
        if "ids" in arrays and "embeddings" in arrays:
            save = self.config.get("save_predict_fn") or save_embedding
            folder = self._model_dir() / "predict_results"
            folder.mkdir(exist_ok=True)
            save(arrays["ids"], arrays["embeddings"], str(folder), 0)
        return arrays, 0

    def _predict_step(self, data: Any) -> Mapping[str, tf.Tensor]:
        outputs = self._runner.predict_step(data)
        if isinstance(outputs, Mapping):
            return outputs
        return {"ids": _seed_ids(as_batch(data)), "embeddings": outputs}

    def _finite_dataset(self, mode: str, config: dict[str, Any]) -> tf.data.Dataset:
        self.config = {**config, "start_epoch": 0}
        if self._epochs_trained is None and not Checkpoints(self._model_dir()).epochs():
            raise InputError(f"There is no checkpoint in {self._model_dir()}, and this trainer has not trained.")
        dataset = self.get_dataset(mode)
        _refuse_endless(dataset, "Pass")
        self._prepare(dataset, mode)
        return dataset

    def _prepare(self, dataset: tf.data.Dataset, mode: str) -> None:
        """Compiles and builds, and then restores: an unbuilt model would keep its random weights."""
        runner, training = self._runner, mode == "train"
        previous = getattr(runner, "optimizer", None)
        if not runner.compiled:
            runner.compile(
                self.get_optimizer(), run_eagerly=self._use_eager, jit_compile=self.config.get("jit_compile", False)
            )
        elif training and (previous is None or any(key in self.config for key in _OPTIMIZER_KEYS)):
            runner.optimizer, runner.train_function = self.get_optimizer(), None
        step = runner.predict_step if mode == "predict" else runner.test_step
        if self._use_eager:
            step(next(iter(dataset)))
        else:  # Tracing reads no batch, so it uses up no epoch.
            tf.function(step, autograph=False).get_concrete_function(dataset.element_spec)
        if training and not runner.optimizer.built:
            runner.optimizer.build(runner.trainable_weights)

        checkpoints = Checkpoints(self._model_dir())
        if epochs := checkpoints.epochs():
            latest = (self._model_dir(), epochs[-1])
            if latest != self._checkpoint_held or (training and self._epochs_trained in (None, epochs[-1])):
                rate = runner.optimizer.get_config()["learning_rate"] if training else None
                checkpoints.restore(epochs[-1], self.model, runner.optimizer if training else None)
                if isinstance(rate, float):  # This call's rate wins over the saved one.
                    runner.optimizer.learning_rate = rate
                self._checkpoint_held = latest

    def _model_dir(self) -> Path:
        folder = Path(self.config.get("model_dir") or "./").resolve()
        folder.mkdir(parents=True, exist_ok=True)
        return folder


def _refuse_endless(dataset: tf.data.Dataset, remedy: str) -> None:
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise InputError(f"The dataset never ends. {remedy} `repeat=False` to its source.")


def _seed_ids(batch: Mapping[str, Any]) -> tf.Tensor:
    if "target" in batch:
        return tf.reshape(batch["target"], [-1])
    features = batch.get("features", batch)
    if "seed_rows" in features:
        return tf.gather(features["ids"], features["seed_rows"])
    if "indices" in features:
        return tf.gather(features["ids"], tf.reshape(features["indices"][..., 0], [-1]))
    return features["ids"][:, 0]
