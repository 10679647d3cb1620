"""The base of both trainers. It joins a model, its inputs, a cluster and a `model_dir`."""

import functools
import math
import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcurva.datasets.keywords import refuse_near_misses
from tfcurva.datasets.settings import seeds_drawn_from
from tfcurva.datasets.sources import BatchedSource
from tfcurva.errors import InputError, check_integer
from tfcurva.galileo.layers.module import ForeignModel
from tfcurva.galileo.trainers.base import BaseInputs, BaseTrainer
from tfcurva.galileo.trainers.callbacks import get_callbacks
from tfcurva.galileo.trainers.predictions import save_embedding, seed_ids
from tfcurva.layers.labelled_model import LabelledModel
from tfcurva.layers.loss_model import LossModel, as_batch
from tfcurva.store.graph import Graph, default_graph
from tfcurva.training.best_checkpoints import WATCH_TIMEOUT, Result, follow
from tfcurva.training.checkpoints import Checkpoint, RunState, latest_checkpoint
from tfcurva.training.cluster import WORKER_TIMEOUT, Cluster
from tfcurva.training.curves import Summaries
from tfcurva.training.devices import feed, share_gpus
from tfcurva.training.optimizers import LazyAdagrad, LazyAdam, LazySGD
from tfcurva.training.saver import SavePolicy
from tfcurva.training.session import Session, make_ready
from tfcurva.training.steps import Steps, make_steps

_OPTIMIZERS = {
    "adam": lambda rate, _: LazyAdam(rate),
    "sgd": lambda rate, _: LazySGD(rate),
    "momentum": lambda rate, momentum: LazySGD(rate, momentum, nesterov=True),
    "adagrad": lambda rate, _: LazyAdagrad(rate),
}
_OPTIMIZER_KEYS = ("optimizer", "learning_rate", "momentum")
# The other keywords on which a result depends.
_RUN_KEYS = (
    *("model_dir", "checkpoint_path", "warm_start", "batch_size", "batch_num", "max_id", "num_epochs", "start_epoch"),
    *("early_stop_patience", "split"),
)


class ModelTrainer(BaseTrainer):
    """Trains, evaluates and predicts over a `model_dir`. All three take the keywords of docs/guides/pipelines.md.

    Args:
        model: A `keras.Model`, or its class. It returns a dict with `loss`, or is a `GraphSAGE`, or is compiled.
        inputs: Makes the datasets. Without it, pass `inputs_fn` to each call.
        model_args: For the constructor, if `model` is a class.
        distribution_strategy: `one_device`, `mirrored`, `multi_worker_mirrored`, `parameter_server`, or a strategy.
        seed: Seeds the weights, dropout, shuffles and samples.
        use_eager: Runs each step eagerly, for debugging.
        worker_timeout: The seconds to wait for another task of the cluster, after which the process exits.
        module, zk_server, zk_path: Accepted and unused.
    """

    _names_by_step = False

    def __init__(
        self,
        model: keras.Model | type[keras.Model],
        inputs: BaseInputs | None = None,
        module: Any = None,
        model_args: Mapping[str, Any] | None = None,
        distribution_strategy: str | tf.distribute.Strategy | None = None,
        seed: int | None = None,
        zk_server: str = "127.0.0.1:2181",
        zk_path: str = "/galileo",
        use_eager: bool = False,
        soft_device_placement: bool = True,
        log_device_placement: bool = False,
        *,
        worker_timeout: float = WORKER_TIMEOUT,
    ) -> None:
        tf.config.set_soft_device_placement(soft_device_placement)
        tf.debugging.set_log_device_placement(log_device_placement)
        self._cluster = Cluster(distribution_strategy, worker_timeout)
        if self._cluster.is_evaluator:
            share_gpus()
        if seed is not None:
            keras.utils.set_random_seed(seed)
        with self._cluster.scope():
            super().__init__(model(**(model_args or {})) if isinstance(model, type) else model, inputs, module)
            is_ours = isinstance(self.model, (LossModel, LabelledModel))
            has_loss = getattr(self.model, "loss", None) is not None
            self._runner = self.model if is_ours or has_loss else ForeignModel(self.model)
        self._strategy, self._seed, self._use_eager = distribution_strategy, seed, use_eager
        self._state = RunState(random.getrandbits(63) if seed is None else seed)
        self._held: tuple[Path, int] | None = None  # Folder and serial of the checkpoint last restored or saved.
        self._has_trained = False
        self._evaluation: Steps | None = None  # Kept, so that evaluating again needs no new trace.
        self._summaries_in = functools.cache(Summaries)  # One file of events for each folder.

    def get_dataset(self, mode: str) -> tf.data.Dataset:
        return self._make_dataset(mode, self._cluster.num_workers, self._cluster.task_id)

    def get_optimizer(self) -> keras.Optimizer:
        name = self.config.get("optimizer", "adam")
        if isinstance(name, keras.Optimizer):
            return name
        if name not in _OPTIMIZERS:
            raise InputError(f"Unknown optimizer {name!r}. There are: {', '.join(_OPTIMIZERS)}.")
        return _OPTIMIZERS[name](self.config.get("learning_rate", 0.001), self.config.get("momentum", 0.9))

    def _configure(self, config: dict[str, Any]) -> None:
        refuse_near_misses(config, (*_OPTIMIZER_KEYS, *_RUN_KEYS))
        if self.inputs is not None and config.get("split") is not None:
            raise InputError("A trainer passes no `split` on to its `inputs`. Choose it in their methods instead.")
        self.config = config

    def _show(self, results: Mapping[str, Any]) -> None:
        if self._cluster.is_chief and self.config.get("train_verbose", 1):
            scores = (
                f"{name} {one:.4f}" if isinstance(one, float) else f"{name} {one}" for name, one in results.items()
            )
            print("evaluation:", ", ".join(scores))

    def _plan_epochs(self, state: RunState, steps_per_epoch: int | None, interrupted: bool) -> None:
        """Sets where the run starts and ends."""
        raise NotImplementedError

    def _make_dataset(self, mode: str, num_workers: int, task_id: int) -> tf.data.Dataset:
        settings = {"num_workers": num_workers, "task_id": task_id, "distribution_strategy": self._strategy}
        settings |= {"max_id": self.config.get("max_id"), "start_epoch": self._state.epoch if mode == "train" else 0}
        optional = {"seed": self._seed, "batch_size": self.config.get("batch_size")}
        settings |= {key: value for key, value in optional.items() if value is not None}
        if self._names_by_step:
            settings["input_context"] = tf.distribute.InputContext(num_workers, task_id, num_workers)
        if self.inputs is None and not self.config.get("inputs_fn"):
            raise InputError("The trainer needs `inputs`, or `inputs_fn` in each call.")
        with seeds_drawn_from(self._state.seed):
            if self.inputs is None:
                return self.config["inputs_fn"](**{**self.config, **settings, "mode": mode})
            self.inputs.config.update(settings)
            return getattr(self.inputs, f"{mode}_data")()

    def _train(self, config: dict[str, Any]) -> Result | None:
        """A cluster's `evaluator` task trains nothing. It scores each new checkpoint, and returns the last result."""
        self._configure(config)
        if self._cluster.is_evaluator:
            return list(follow(self._model_dir(), self._report, config.get("eval_timeout_secs", WATCH_TIMEOUT)))[-1]
        with Session(self._cluster, self._model_dir()) as session:
            self._train_in(session)
        return None

    def _train_in(self, session: Session) -> None:
        config, steps = self.config, self._steps_per_epoch()
        settings = {
            "batch_size": config.get("batch_size"),
            "batch_num": steps,
            "num_workers": self._cluster.num_workers,
        }
        settings |= {} if self._seed is None else {"seed": self._seed}
        warm_start = bool(config.get("warm_start"))
        saved = session.saved_state(settings, warm_start)
        interrupted = saved is not None and not saved.finished
        if saved and (interrupted or self._held != (session.folder, saved.serial)):
            self._state, self._held = saved, None
        state = self._state
        self._plan_epochs(state, steps, interrupted)
        dataset = self.get_dataset("train")
        source = BatchedSource.behind(dataset)
        graph = default_graph() if source is None else source.open_graph
        session.begin(state, graph, may_change_graph=saved is None or warm_start)
        state.settings = settings
        if not steps:
            _refuse_endless(dataset, "Give `batch_num` or `max_id`, or pass")
        self._prepare(dataset, "train", session.latest)
        if state.epoch >= state.last_epoch:
            return
        self._has_trained = True
        options: dict[str, Any] = {"is_interrupted": interrupted, "steps_per_epoch": steps, "on_saved": self._on_saved}
        if session.run(self._runner, dataset, self._callbacks(graph), self._save_policy(), **options):
            session.finish()
        if len(state.history) > 1:
            session.draw_curves()

    def _steps_per_epoch(self) -> int | None:
        steps, max_id = self.config.get("batch_num"), self.config.get("max_id")
        if steps or not max_id:
            return steps
        return max(math.ceil((max_id - 1) / check_integer("batch_size", self.config.get("batch_size"))), 1)

    def _callbacks(self, graph: Graph | None) -> list[keras.callbacks.Callback]:
        config = {**self.config, "graph": graph}
        config["train_verbose"] = config.get("train_verbose", 1) if self._cluster.is_chief else 0
        chosen = get_callbacks(**config)
        return [one for one in chosen if self._cluster.is_chief or not isinstance(one, keras.callbacks.TensorBoard)]

    def _save_policy(self) -> SavePolicy:
        config = self.config
        return SavePolicy(
            config.get("save_checkpoint_epochs", 1),
            config.get("save_checkpoint_steps"),
            config.get("save_checkpoint_secs", SavePolicy.seconds),
            config.get("keep_checkpoint_max", SavePolicy.keep),
            self._names_by_step,
        )

    def _on_saved(self, checkpoint: Checkpoint) -> None:
        self._held = (checkpoint.prefix.parent, checkpoint.state.serial)

    def _report(self, checkpoint: Checkpoint | None) -> dict[str, Any]:
        """Evaluates, writes the result for TensorBoard, and offers the checkpoint to the exporters."""
        result = {**self._evaluate(checkpoint), "global_step": self._state.step}
        if self._cluster.is_chief:
            self._summaries_in(self._model_dir() / "eval").write(result, self._state.step)
            for exporter in tf.nest.flatten(self.config.get("eval_exporters") or []):
                if checkpoint:
                    exporter.export(checkpoint.prefix, result)
        return result

    def _chosen_checkpoint(self) -> Checkpoint | None:
        if path := self.config.get("checkpoint_path"):
            return Checkpoint.read(Path(path).resolve())
        if (latest := latest_checkpoint(self._model_dir())) is None and not self._has_trained:
            raise InputError(f"There is no checkpoint in {self._model_dir()}, and this trainer has not trained.")
        return latest

    def _evaluate(self, checkpoint: Checkpoint | None) -> dict[str, float]:
        dataset = self._finite_dataset("evaluate", checkpoint)
        dataset = feed(dataset, self._runner.jit_compile, not self._cluster.strategy)
        if self._evaluation is None or self._evaluation.spec != dataset.element_spec:
            self._evaluation = make_steps(self._cluster, self._runner, dataset, training=False)
        steps, batches = self._evaluation, iter(dataset)
        with self._cluster.scope():
            self._runner.reset_metrics()
        while steps.run(batches) is not None:
            pass
        return steps.results()

    def _predict(self) -> dict[str, np.ndarray]:
        dataset, step = self._finite_dataset("predict", self._chosen_checkpoint()), self._predict_step
        if not self._use_eager:
            step = tf.function(step, input_signature=[dataset.element_spec])
        batches = [step(batch) for batch in feed(dataset, jit_compile=False)]
        names = (batches or [{}])[0]
        arrays = {name: np.concatenate([np.atleast_1d(batch[name]) for batch in batches]) for name in names}
        if "ids" in arrays and "embeddings" in arrays:
            save = self.config.get("save_predict_fn") or save_embedding
            folder = self._model_dir() / "predict_results"
            folder.mkdir(exist_ok=True)
            save(arrays["ids"], arrays["embeddings"], str(folder), self._cluster.task_id)
        return arrays

    def _predict_step(self, data: Any) -> Mapping[str, tf.Tensor]:
        outputs = self._runner.predict_step(data)
        if isinstance(outputs, Mapping):
            return outputs
        return {"ids": seed_ids(as_batch(data)), "embeddings": outputs}

    def _finite_dataset(self, mode: str, checkpoint: Checkpoint | None) -> tf.data.Dataset:
        if checkpoint and self._held != (checkpoint.prefix.parent, checkpoint.state.serial):
            self._state = checkpoint.state
        dataset = self.get_dataset(mode)
        _refuse_endless(dataset, "Pass")
        self._prepare(dataset, mode, checkpoint)
        return dataset

    def _prepare(self, dataset: tf.data.Dataset, mode: str, checkpoint: Checkpoint | None) -> None:
        """Compiles and builds, and then restores: an unbuilt model would keep its random weights."""
        runner, training = self._runner, mode == "train"
        previous = getattr(runner, "optimizer", None)
        with self._cluster.scope():
            if not runner.compiled:
                jit_compile = self.config.get("jit_compile", False)
                optimizer = self._new_optimizer()
                runner.compile(optimizer, run_eagerly=self._use_eager, jit_compile=jit_compile)
            elif training and (previous is None or any(key in self.config for key in _OPTIMIZER_KEYS)):
                runner.optimizer, runner.train_function = self._new_optimizer(), None
        is_traced = mode == "evaluate" and self._evaluation and self._evaluation.spec == dataset.element_spec
        is_fresh = not is_traced and make_ready(self._cluster, runner, dataset, mode)
        _refuse_lost_layers(self.model)
        if checkpoint is None:
            return
        wanted = (checkpoint.prefix.parent, checkpoint.state.serial)
        if wanted != self._held or (is_fresh and self._state.step == checkpoint.state.step):
            unscaled = getattr(runner.optimizer, "inner_optimizer", runner.optimizer)
            rate = unscaled.get_config()["learning_rate"] if training else None
            checkpoint.restore(runner, runner.optimizer if training else None)
            if isinstance(rate, float) and checkpoint.state.finished:  # A new run's rate wins over the saved one.
                runner.optimizer.learning_rate = rate
            self._held = wanted

    def _new_optimizer(self) -> keras.Optimizer:
        """Adds loss scaling in `mixed_float16`, as `compile` would, so that small gradients are not rounded to 0."""
        optimizer, scaled = self.get_optimizer(), keras.optimizers.LossScaleOptimizer
        needs_scaling = self.model.dtype_policy.name == "mixed_float16" and not isinstance(optimizer, scaled)
        return scaled(optimizer) if needs_scaling else optimizer

    def _model_dir(self) -> Path:
        folder = Path(self.config.get("model_dir") or "./").resolve()
        folder.mkdir(parents=True, exist_ok=True)
        return folder


def _refuse_lost_layers(model: keras.Model) -> None:
    """Galileo's programs may assign `self._layers`, in which Keras 3 lists the layers that it trains and saves."""
    layers, weights = model._flatten_layers(), {id(weight) for weight in model.weights}
    for layer in layers:
        for name, part in vars(layer).items():
            if isinstance(part, keras.Layer) and any(id(weight) not in weights for weight in part.weights):
                raise InputError(
                    f"Keras has lost the weights of `{name}` in {type(layer).__name__}, and would neither train nor "
                    "save them. If that class assigns `self._layers`, give the attribute another name."
                )


def _refuse_endless(dataset: tf.data.Dataset, remedy: str) -> None:
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise InputError(f"The dataset never ends. {remedy} `repeat=False` to its source.")
