"""`train`: GraphSAGE on a store's labels and splits, with defaults that need no tuning to start."""

import itertools
import json
import math
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfcurva.datasets.pipeline import dataset_pipeline
from tfcurva.datasets.settings import check_batch_size
from tfcurva.datasets.sources import VertexDataset
from tfcurva.errors import InputError
from tfcurva.layers.graph_sage import GraphSAGE
from tfcurva.layers.objectives import LabelledAccuracy
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.manifest import LABEL
from tfcurva.training.devices import feed
from tfcurva.training.export import MODEL_FILE
from tfcurva.training.progress import Progress
from tfcurva.transforms.multi_hop import MultiHopFeatureLabelTransform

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
    validate_every: int = 1,
    reuse_samples: int = 1,
    seed: int = 0,
    model_dir: str | os.PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> dict[str, Any]:
    """Trains on the `train` split with every feature of the graph, and keeps the weights that did best on `valid`.

    Args:
        epochs: By default 5, or as many as make 100 steps.
        l2: The penalty on the weights. By default 1 over the number of training vertices, and at most 0.01.
        validate_every: Epochs between validations. 0 validates only at the end.
        reuse_samples: Epochs in a row that replay the same batches. A sweep then writes them only once.
        model_dir: Receives `model.keras`, and `run.json` with the settings and results.
        overwrite: Whether to replace a model that is there.

    Returns:
        `valid_accuracy` and `test_accuracy` (None without that split), `best_epoch`, and `epoch_seconds`: each
        epoch's wall time, validation included.
    """
    graph = resolve_graph(graph)
    _check_trainable(graph)
    if (epochs is not None and epochs < 1) or validate_every < 0 or learning_rate <= 0 or (l2 or 0) < 0:
        raise InputError("`epochs` and `learning_rate` must be positive, and `validate_every` and `l2` not negative.")
    if model_dir is not None:
        Path(model_dir).mkdir(parents=True, exist_ok=True)
        if Path(model_dir, MODEL_FILE).exists() and not overwrite:
            raise InputError(f"{model_dir} already holds a model. Pass --overwrite to replace it.")
    keras.utils.set_random_seed(seed % (1 << 32))
    l2 = min(1 / graph.splits["train"], _MOST_L2) if l2 is None else l2
    model = GraphSAGE(graph.num_classes or 0, fanouts, hidden, aggregator, dropout, l2)
    loss = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=_LABEL_SMOOTHING)
    model.compile(keras.optimizers.Adam(learning_rate), loss, metrics=[LabelledAccuracy()])
    transform = MultiHopFeatureLabelTransform(
        [[]] * len(fanouts),
        fanouts,
        LABEL,
        model.num_classes,
        False,
        list(graph.features),
        layout="blocks",
        graph=graph,
    )
    steps = math.ceil(graph.splits["train"] / check_batch_size(batch_size))
    epochs = epochs or max(math.ceil(_LEAST_STEPS / steps), _LEAST_EPOCHS)
    passes = {"train": epochs, "valid": math.ceil(epochs / (validate_every or epochs)), "test": 1}
    config = {"repeat": False, "batch_size": batch_size, "seed": seed, "reuse_samples": reuse_samples}
    data = {
        split: dataset_pipeline(VertexDataset, transform.transform, split=split, num_epochs=passes[split], **config)
        for split in passes
        if graph.splits.get(split)
    }
    selection = _KeepBest(data.get("valid"), validate_every)
    model.fit(
        feed(data["train"], jit_compile=False),
        epochs=epochs,
        shuffle=False,
        verbose=0,
        callbacks=[selection] + [Progress(graph=graph)] * progress,
    )

    results = {
        "valid_accuracy": selection.best_accuracy,
        "test_accuracy": _accuracy(model, data["test"]) if "test" in data else None,
        "best_epoch": selection.best_epoch,
        "epoch_seconds": [end - start for start, end in itertools.pairwise(selection.epoch_starts)],
    }
    if model_dir is not None:
        model.save(Path(model_dir, MODEL_FILE))
        settings = {"store": str(graph.path), "features": graph.features, "fanouts": model.fanouts}
        run = {**settings, "batch_size": batch_size, "seed": seed, **results}
        Path(model_dir, "run.json").write_text(json.dumps(run, indent=1))
    return results


def _check_trainable(graph: Graph) -> None:
    label = graph._manifest.label
    if label is None or not graph.features or not graph.splits.get("train"):
        lack = "labels" if label is None else "features" if not graph.features else "`train` split"
        raise InputError(f"{graph.path} has no {lack}. Import it from vertices with features, a `label` and a `split`.")
    if label.task != "multiclass" or label.width < 2:
        raise InputError(
            f"`train` needs labels of two or more classes, but those of {graph.path} are {label.task}, of width "
            f"{label.width}. Compile a `tfcurva.GraphSAGE` with a loss that suits them."
        )


def _accuracy(model: keras.Model, dataset: tf.data.Dataset) -> float:
    return float(model.evaluate(feed(dataset, jit_compile=False), verbose=0, return_dict=True)["accuracy"])


class _KeepBest(keras.callbacks.Callback):
    """Validates, times the epochs, and at the end puts back the weights of the best one."""

    def __init__(self, dataset: tf.data.Dataset | None, every: int) -> None:
        super().__init__()
        self.best_accuracy: float | None = None
        self.best_epoch = 0
        self.epoch_starts: list[float] = []
        self._dataset, self._every = dataset, every
        self._best_weights: list | None = None

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epoch_starts.append(time.monotonic())

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not math.isfinite(logs["loss"]):
            raise InputError(
                f"The loss became {logs['loss']} in epoch {epoch + 1}. Scale the features, or lower --learning_rate."
            )
        if self._every and ((epoch + 1) % self._every == 0 or epoch + 1 == self.params["epochs"]):
            self._validate(epoch + 1, logs)

    def on_train_end(self, logs: Any = None) -> None:
        self.epoch_starts.append(time.monotonic())
        if self._best_weights is None:
            self.best_epoch = self.params["epochs"]
            self._validate(self.best_epoch, {})
        else:
            self.model.set_weights(self._best_weights)

    def _validate(self, epoch: int, logs: dict[str, float]) -> None:
        if self._dataset is None:
            return
        accuracy = logs["valid_accuracy"] = _accuracy(self.model, self._dataset)
        if self.best_accuracy is None or accuracy >= self.best_accuracy:
            self.best_accuracy, self.best_epoch, self._best_weights = accuracy, epoch, self.model.get_weights()
