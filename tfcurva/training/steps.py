"""Runs a model's steps on one device, on replicas, or through parameter servers.

Keras's `fit` cannot: under a strategy it cuts each tensor along its first axis, which parts rows from their indices.
"""

import collections
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.errors import InputError
from tfcurva.layers.loss_model import LossModel, as_batch
from tfcurva.layers.objectives import LinkLoss, TargetLoss
from tfcurva.training.cluster import Cluster

_STEPS_QUEUED_PER_WORKER = 2


class Steps:
    """Runs the model's `train_step` or `test_step` on one device."""

    def __init__(self, cluster: Cluster, model: keras.Model, step: Callable, dataset: tf.data.Dataset) -> None:
        self._cluster, self._model, self.spec = cluster, model, dataset.element_spec
        self._step = tf.function(step, jit_compile=True) if model.jit_compile else step
        self._function = self._traced(self._step, [self.spec])
        self._is_traced = model.run_eagerly

    def run(self, batches: Iterator) -> dict[str, Any] | None:
        """Takes one step and returns the metrics so far, or None if no worker has a batch left."""
        batch = next(batches, None) if self._is_traced else self._first_batch(batches)
        return None if batch is None else self._function(batch)

    def _first_batch(self, batches: Iterator) -> Any:
        """Traces the step while it waits for the first batch, which a sweep takes seconds to give."""
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(next, batches, None)
            self._function.get_concrete_function()  # type: ignore[attr-defined]
        self._is_traced = True
        return coming.result()

    def results(self) -> dict[str, float]:
        """Returns the metrics of all steps so far, once those have changed the weights."""
        with self._cluster.waiting():
            results = self._model.get_metrics_result()
            return {name: tf.convert_to_tensor(value).numpy().tolist() for name, value in results.items()}

    def _traced(self, function: Callable, signature: list) -> Callable:
        autograph = getattr(self._model, "needs_autograph", True)
        return function if self._model.run_eagerly else tf.function(function, signature, autograph=autograph)


class _ReplicaSteps(Steps):
    """A replica that has run out of batches gets empty ones, until all have."""

    def __init__(self, cluster: Cluster, model: keras.Model, step: Callable, dataset: tf.data.Dataset) -> None:
        super().__init__(cluster, model, step, dataset)
        strategy: Any = cluster.strategy

        def run_replicas(*batches: Any) -> dict[str, tf.Tensor]:
            shares = strategy.experimental_distribute_values_from_function(
                lambda replica: batches[replica.replica_id_in_sync_group % len(batches)]
            )
            strategy.run(self._step, (shares,))
            return model.get_metrics_result()

        self._empty = empty_batch(self.spec)
        self._function = self._traced(run_replicas, [any_length(self.spec)] * cluster.local_replicas)

    def run(self, batches: Iterator) -> dict[str, Any] | None:
        taken = list(itertools.islice(batches, self._cluster.local_replicas))
        if not self._cluster.any(bool(taken))[0]:
            return None
        with self._cluster.waiting():
            return self._function(*taken, *[self._empty] * (self._cluster.local_replicas - len(taken)))


class _ScheduledSteps(Steps):
    """The chief hands each batch to whichever worker is free, so each is used once even if a worker is lost."""

    def __init__(self, cluster: Cluster, model: keras.Model, step: Callable, dataset: tf.data.Dataset) -> None:
        super().__init__(cluster, model, step, dataset)
        strategy: Any = cluster.strategy

        def run_on_worker(batch: Any) -> None:  # A result would be lost with its worker, so there is none.
            strategy.run(self._step, (batch,))

        self._function = tf.function(run_on_worker, [self.spec])
        self._queue: collections.deque = collections.deque()
        self._queue_limit = _STEPS_QUEUED_PER_WORKER * cluster.num_listed_workers

    def run(self, batches: Iterator) -> dict[str, Any] | None:
        if (batch := next(batches, None)) is None:
            return None
        with self._cluster.waiting():
            self._queue.append(self._cluster.coordinator.schedule(self._function, (batch,)))
            if len(self._queue) > self._queue_limit:
                self._queue.popleft().fetch()
        return {}

    def results(self) -> dict[str, float]:
        with self._cluster.waiting():
            self._cluster.coordinator.join()
        self._queue.clear()
        return super().results()


def make_steps(cluster: Cluster, model: keras.Model, dataset: tf.data.Dataset, *, training: bool) -> Steps:
    if cluster.uses_servers:  # Workers race to update metrics, so the chief evaluates by itself.
        kind = _ScheduledSteps if training else Steps
    else:
        kind = _ReplicaSteps if cluster.strategy else Steps
    return kind(cluster, model, model.train_step if training else model.test_step, dataset)


def build_model(cluster: Cluster, model: keras.Model, step: Callable, dataset: tf.data.Dataset) -> None:
    """Makes the weights and the metrics. Unless the model runs eagerly, that reads no batch and uses up no epoch."""
    strategy: Any = cluster.strategy
    with cluster.scope(), cluster.waiting():
        if strategy is None and model.run_eagerly:
            step(next(iter(dataset)))
        elif strategy is None and step == model.test_step and _lacks_only_metrics(model):
            no_labels = empty_batch(as_batch(dataset.element_spec)["labels"])
            model.compute_metrics(None, no_labels, no_labels)
        elif strategy is None:
            tf.function(step, autograph=False).get_concrete_function(dataset.element_spec)
        elif isinstance(model, LossModel) or step == model.predict_step:  # A trace cannot make mirrored variables.
            step(empty_batch(dataset.element_spec))
        else:  # Run eagerly on no rows, Keras's loss is no scalar.
            batch = as_batch(empty_batch(dataset.element_spec))
            model.compute_metrics(batch["features"], batch["labels"], model(batch["features"]))
    shared = [*model.trainable_weights, *(metric_variables(model) if cluster.num_workers > 1 else ())]
    if (
        strategy
        and not cluster.uses_servers
        and not all(strategy.extended.variable_created_in_scope(v.value) for v in shared)
    ):
        raise InputError("The model was made outside the strategy. Pass the trainer its class, and `model_args`.")


def _lacks_only_metrics(model: keras.Model) -> bool:
    """Whether this is a model of `train` that has all its weights. Its outputs have the shape of its labels.

    Our layers make their weights when the model is made, but a user's may wait for the first call.
    """
    is_built = all(layer.built or type(layer).__module__.startswith("tfcurva.") for layer in model._flatten_layers())
    return is_built and isinstance(model.loss, (TargetLoss, LinkLoss))


def metric_variables(model: keras.Model) -> list[keras.Variable]:
    return [variable for metric in model.metrics for variable in metric.variables]


def any_length(spec: Any) -> Any:
    return tf.nest.map_structure(
        lambda one: tf.TensorSpec([None, *one.shape[1:]], one.dtype) if one.shape.rank else one, spec
    )


def empty_batch(spec: Any) -> Any:
    def empty(path: tuple, one: tf.TensorSpec) -> tf.Tensor:
        rows = 1 if path and keys.is_offsets(str(path[-1])) else 0  # No segments still have one bound.
        return tf.zeros([rows, *(length or 0 for length in one.shape[1:])] if one.shape.rank else [], one.dtype)

    return keras.tree.pack_sequence_as(spec, [empty(*entry) for entry in keras.tree.flatten_with_path(spec)])
