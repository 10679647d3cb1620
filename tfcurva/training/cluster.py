"""This process's place among those that train together, from a strategy's name and TF_CONFIG."""

import contextlib
import json
import os
from functools import cached_property
from typing import Any

import tensorflow as tf

from tfcurva.errors import InputError
from tfcurva.training.watchdog import Watchdog

STRATEGIES = ("one_device", "mirrored", "multi_worker_mirrored", "parameter_server")
WORKER_TIMEOUT = 600.0


def _read_tf_config() -> tuple[dict[str, Any], str | None, int]:
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        task = config.get("task", {})
        return dict(config.get("cluster", {})), task.get("type"), int(task.get("index", 0))
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"TF_CONFIG must be a JSON object of `cluster` and `task`: {error}.") from None


def implied_strategy() -> str | None:
    jobs = _read_tf_config()[0]
    workers = len(jobs.get("chief", ())) + len(jobs.get("worker", ()))
    return "parameter_server" if jobs.get("ps") else "multi_worker_mirrored" if workers > 1 else None


class Cluster:
    """Connects to the other tasks. A `worker` or `ps` of `parameter_server` serves the chief, and never returns.

    Attributes:
        strategy: None on one device.
        num_workers, task_id: The processes that each read a share of the data, and which of them this is.
    """

    def __init__(self, strategy: str | tf.distribute.Strategy | None = None, timeout: float = WORKER_TIMEOUT) -> None:
        if not isinstance(strategy, tf.distribute.Strategy) and strategy not in (None, *STRATEGIES):
            raise InputError(f"Unknown distribution strategy {strategy!r}. There are: {', '.join(STRATEGIES)}.")
        jobs, role, index = _read_tf_config()
        self.is_evaluator = role == "evaluator"
        self.has_evaluator = jobs.pop("evaluator", None) is not None  # It runs no server, so none may wait for one.
        self.num_listed_workers = len(jobs.get("worker", ()))
        self.watchdog = Watchdog(timeout)
        self.strategy = None
        if not self.is_evaluator and strategy not in (None, "one_device"):
            self.strategy = self._connect(strategy, jobs, role, index)
        self.uses_servers = isinstance(self.strategy, tf.distribute.ParameterServerStrategy)
        self.local_replicas, self.num_workers, self.task_id = 1, 1, 0
        if self.strategy and not self.uses_servers:
            self.local_replicas = len(self.strategy.extended.worker_devices)
            self.num_workers = self.strategy.num_replicas_in_sync // self.local_replicas
        if self.num_workers > 1:  # A chief comes before the workers.
            self.task_id = index + 1 if role == "worker" and "chief" in jobs else index
        self.is_chief = self.task_id == 0

    def scope(self) -> contextlib.AbstractContextManager:
        return self.strategy.scope() if self.strategy else contextlib.nullcontext()

    def waiting(self) -> contextlib.AbstractContextManager:
        is_alone = self.num_workers == 1 and not self.uses_servers
        return contextlib.nullcontext() if is_alone else self.watchdog.waiting_for("the cluster's other tasks")

    def any(self, *votes: bool) -> list[bool]:
        """Returns, for each vote, whether some worker cast it. Every worker must call this at the same point."""
        if self.num_workers == 1:
            return list(votes)
        with self.waiting():
            return [bool(total) for total in self._sum(tf.constant(list(map(float, votes)))).numpy()]

    def barrier(self) -> None:
        """Returns once every worker has come here."""
        self.any(False)

    @cached_property
    def coordinator(self) -> tf.distribute.coordinator.ClusterCoordinator:
        return tf.distribute.coordinator.ClusterCoordinator(self.strategy)

    @cached_property
    def _sum(self) -> Any:
        strategy: Any = self.strategy
        return tf.function(lambda values: strategy.reduce("sum", strategy.run(tf.identity, (values,)), axis=None))

    def _connect(self, strategy: Any, jobs: dict[str, Any], role: str | None, index: int) -> tf.distribute.Strategy:
        if isinstance(strategy, tf.distribute.Strategy):
            return strategy
        if strategy == "mirrored":
            devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
            return tf.distribute.MirroredStrategy([device.name for device in devices])
        if strategy == "parameter_server":
            _serve_unless_chief(jobs, role, index)
        gpus = {"GPU": len(tf.config.get_visible_devices("GPU"))}
        resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
            tf.train.ClusterSpec(jobs), task_type=role, task_id=index, num_accelerators=gpus, rpc_layer="grpc"
        )
        with self.watchdog.waiting_for("the tasks in TF_CONFIG"):
            if strategy == "parameter_server":
                return tf.distribute.ParameterServerStrategy(resolver)
            try:
                return tf.distribute.MultiWorkerMirroredStrategy(resolver)
            except RuntimeError as error:
                raise InputError(
                    f"Make the trainer before any model or tensor, and pass it the model's class: {error}"
                ) from None


def _serve_unless_chief(jobs: dict[str, Any], role: str | None, index: int) -> None:
    if not all(jobs.get(job) for job in ("chief", "worker", "ps")):
        raise InputError("`parameter_server` needs a chief, a worker and a ps in TF_CONFIG. `tfcurva cluster` sets it.")
    os.environ.setdefault("GRPC_FAIL_FAST", "use_caller")  # Lets the chief see a lost worker, and go on without it.
    if role != "chief":
        tf.distribute.Server(tf.train.ClusterSpec(jobs), role, index, protocol="grpc").join()
