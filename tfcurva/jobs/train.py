"""`train`: GraphSAGE on a store's labels and splits, with defaults that need no tuning to start."""

import dataclasses
import math
import os
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
from absl import logging

from tfcurva.datasets.settings import check_batch_size
from tfcurva.errors import InputError, check_integer
from tfcurva.jobs.evaluate import evaluate
from tfcurva.jobs.run import RUN_FILE, Run, Scorer, columns_of
from tfcurva.jobs.targets import LOWER_IS_BETTER, ClassWeights, fit_targets, label_of, main_score
from tfcurva.layers.objectives import LabelledAccuracy, TargetLoss
from tfcurva.store.directory import atomic_file
from tfcurva.store.graph import Graph, resolve_graph, store_of
from tfcurva.training.checkpoints import RunState, latest_checkpoint, list_checkpoints
from tfcurva.training.cluster import WORKER_TIMEOUT, Cluster, implied_strategy
from tfcurva.training.curves import draw_curves
from tfcurva.training.export import MODEL_FILE
from tfcurva.training.loop import Loop
from tfcurva.training.progress import Progress
from tfcurva.training.saver import SavePolicy, Saver, starting_state
from tfcurva.training.steps import build_model

# A small graph has one batch an epoch, so the default number of epochs follows from a number of steps.
_LEAST_STEPS, _LEAST_EPOCHS = 100, 5
# Chosen on the validation splits of Cora, CiteSeer and PubMed. The penalty is a prior on the weights, so it
# fades as labels become plentiful.
_MOST_L2, _LABEL_SMOOTHING = 0.01, 0.2


def train(
    graph: Graph | str | os.PathLike | None = None,
    *,
    fanouts: Sequence[int] = (10, 10),
    batch_size: int = 1024,
    hidden: int = 64,
    aggregator: str = "mean",
    epochs: int | None = None,
    learning_rate: float = 0.01,
    l2: float | None = None,
    dropout: float = 0.5,
    class_weights: ClassWeights = None,
    validate_every: int = 1,
    patience: int | None = None,
    reuse_samples: int = 1,
    seed: int = 0,
    model_dir: str | os.PathLike | None = None,
    checkpoint_steps: int | None = None,
    overwrite: bool = False,
    strategy: str | None = None,
    data_service: str | None = None,
    worker_timeout: float = WORKER_TIMEOUT,
    progress: bool = True,
) -> dict[str, Any]:
    """Trains on the `train` split with every feature of the graph, and keeps the weights that did best on `valid`.

    Args:
        epochs: By default 5, or as many as make 100 steps.
        l2: The penalty on the weights. By default 1 over the number of training vertices, and at most 0.01.
        class_weights: `balanced`, or a weight for each class, or for each label's positives.
        validate_every: Epochs between validations. 0 validates only at the end.
        patience: Stops after so many validations without a better score.
        reuse_samples: Epochs in a row that replay the same batches. A sweep then writes them only once.
        model_dir: Receives checkpoints, `model.keras`, `curves.png` and `run.json`. An interrupted run there goes on.
        checkpoint_steps: Steps between checkpoints, beside those after each epoch and every ten minutes.
        overwrite: Discards the run in `model_dir`.
        strategy, worker_timeout: As for the trainers. By default, the strategy that TF_CONFIG implies.
        data_service: The address of a `serve` that is to make the training batches.

    Returns:
        Each score as `valid_NAME` and `test_NAME`, `best_epoch`, and `epoch_seconds`: each epoch's wall time,
        validation included. `valid_accuracy` and `test_accuracy` are None without that split, or for regression.
    """
    graph = resolve_graph(graph)
    _check_trainable(graph)
    if (epochs is not None and epochs < 1) or validate_every < 0 or learning_rate <= 0 or (l2 or 0) < 0:
        raise InputError("`epochs` and `learning_rate` must be positive, and `validate_every` and `l2` not negative.")
    if patience is not None and not (
        check_integer("patience", patience) and validate_every and graph.splits.get("valid")
    ):
        raise InputError("`patience` needs a `valid` split, and a `validate_every` above 0.")
    cluster, folder = Cluster(strategy or implied_strategy(), worker_timeout), Path(model_dir) if model_dir else None
    if cluster.is_evaluator:
        if folder is None:
            raise InputError("An evaluator task needs a --model_dir to watch.")
        return evaluate(folder, watch=True, store=graph)

    label, (weights, output_range) = label_of(graph), fit_targets(graph, class_weights)
    l2 = min(1 / graph.splits["train"], _MOST_L2) if l2 is None else l2
    layers = {"num_classes": label.width, "fanouts": [int(fanout) for fanout in fanouts], "hidden": hidden}
    layers |= {"aggregator": aggregator, "dropout": dropout, "l2": l2, **output_range}
    choice = main_score(label, class_weights)
    run = Run(
        str(graph.path), graph.features, dataclasses.asdict(label), layers, batch_size, seed, choice, columns_of(graph)
    )
    steps = math.ceil(graph.splits["train"] / check_batch_size(batch_size))
    epochs = epochs or max(math.ceil(_LEAST_STEPS / steps), _LEAST_EPOCHS)
    settings = {**layers, "batch_size": batch_size, "seed": seed, "learning_rate": learning_rate}
    settings |= {"class_weights": weights, "reuse_samples": reuse_samples, "num_workers": cluster.num_workers}
    state = _start(folder, cluster, graph, settings, overwrite) if folder else RunState(settings=settings)
    state.last_epoch = epochs

    keras.utils.set_random_seed(seed % (1 << 32))
    share = {"num_workers": cluster.num_workers, "task_id": cluster.task_id, "data_service": data_service}
    passes = {"start_epoch": state.epoch, "num_epochs": epochs - state.epoch, "reuse_samples": reuse_samples}
    batches = run.batches(graph, "train", **share, **passes)
    with cluster.scope():
        model = run.new_model()
        metrics = [LabelledAccuracy()] if label.task == "multiclass" else None
        model.compile(
            keras.optimizers.Adam(learning_rate), TargetLoss(label.task, weights, _LABEL_SMOOTHING), metrics=metrics
        )
        model.optimizer.build(model.trainable_weights)
    build_model(cluster, model, model.test_step, batches)
    if latest := latest_checkpoint(folder) if folder else None:
        logging.warning("Going on from %s, after %d steps.", latest.prefix, state.step)
        latest.restore(model, model.optimizer)
    if folder and cluster.is_chief:
        run.write(folder, {})

    scorer, valid = Scorer(run, graph, model), None
    if graph.splits.get("valid"):
        done, total = (state.epoch // validate_every, math.ceil(epochs / validate_every)) if validate_every else (0, 1)
        valid = run.batches(
            graph, "valid", start_epoch=done, num_epochs=max(total - done, 1), reuse_samples=reuse_samples
        )
    selection = _Selection(choice, patience, validate_every if valid is not None else 0, lambda: scorer(valid))
    callbacks = [keras.callbacks.TerminateOnNaN(), selection] + [Progress(graph=graph)] * (
        progress and cluster.is_chief
    )
    saver = Saver(folder, cluster, model, SavePolicy(steps=checkpoint_steps, names_by_step=True)) if folder else None
    loop = Loop(cluster, model, batches, state, callbacks, saver)
    if not loop.run(latest):
        raise InputError(
            f"The loss stopped being finite in epoch {state.epoch}. Scale the features, or lower --learning_rate."
        )

    best_epoch = state.epoch if selection.best_weights is None else selection.best_epoch + 1
    results: dict[str, Any] = {"valid_accuracy": None, "test_accuracy": None}
    results |= {name: value for name, value in state.history[best_epoch - 1].items() if name.startswith("valid_")}
    if valid is not None and not validate_every:
        results |= _named("valid", scorer(valid))
    if graph.splits.get("test"):
        results |= _named("test", scorer(run.batches(graph, "test", num_epochs=1)))
    results |= {"best_epoch": best_epoch, "epoch_seconds": [logs["seconds"] for logs in state.history]}
    if folder and cluster.is_chief:
        with atomic_file(folder / MODEL_FILE) as partial:
            model.save(partial)
        draw_curves(state.history, folder / "curves.png")
        run.write(folder, results)
    loop.save()  # Last, because it marks the run as finished.
    return results


def _check_trainable(graph: Graph) -> None:
    label_of(graph)
    if not graph.features or not graph.splits.get("train"):
        lack = "features" if not graph.features else "`train` split"
        raise InputError(f"{graph.path} has no {lack}. Import it from vertices with features, a `label` and a `split`.")


def _start(folder: Path, cluster: Cluster, graph: Graph, settings: dict[str, Any], overwrite: bool) -> RunState:
    folder.mkdir(parents=True, exist_ok=True)
    if overwrite and cluster.is_chief:
        for checkpoint in list_checkpoints(folder):
            checkpoint.delete()
        for name in (MODEL_FILE, RUN_FILE):
            (folder / name).unlink(missing_ok=True)
        for scores in (*folder.glob("eval_*"), *folder.glob("export/best_*")):
            if (scores / "results.json").exists():
                shutil.rmtree(scores)
    cluster.any(True)
    saved = starting_state(folder, settings)
    if saved.finished if saved else (folder / MODEL_FILE).exists():
        raise InputError(f"{folder} already holds a model. Pass --overwrite to replace it.")
    state = saved or RunState(settings=settings)
    state.move_to(store_of(graph).manifest.graph_identity(), folder, saved is None)
    return state


def _named(split: str, scores: dict[str, Any]) -> dict[str, Any]:
    return {f"{split}_{name}": value for name, value in scores.items()}


class _Selection(keras.callbacks.EarlyStopping):
    """Validates, times the epochs, and at the end puts back the weights of the best one."""

    def __init__(self, score: str, patience: int | None, every: int, validate: Callable[[], dict[str, Any]]) -> None:
        mode = "min" if score in LOWER_IS_BETTER else "max"
        super().__init__(f"valid_{score}", patience=patience or math.inf, mode=mode, restore_best_weights=True)
        self._every, self._validate, self._start = every, validate, time.monotonic()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        is_due = self._every and ((epoch + 1) % self._every == 0 or epoch + 1 == self.params["epochs"])
        if is_due and math.isfinite(logs["loss"]):
            logs |= _named("valid", self._validate())
            if logs[self.monitor] is not None:
                super().on_epoch_end(epoch, logs)
        logs["seconds"], self._start = time.monotonic() - self._start, time.monotonic()
