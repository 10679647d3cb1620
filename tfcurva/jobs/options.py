"""The jobs' own options. They need no TensorFlow, so a command can check them before that takes seconds to load."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tfcurva.options import pick
from tfcurva.store.graph import Graph
from tfcurva.tasks.base import Task, chosen_task, tasks_of_train
from tfcurva.tasks.options import Keys, ModelOptions, Query, Sources
from tfcurva.tasks.rows import RowsAlone

DEFAULT_REASONS = 5


@dataclass(frozen=True)
class RunOptions:
    """Where a run is trained and kept, and what it reports.

    Attributes:
        model_dir: Receives checkpoints, `model.keras`, `report.html` and `run.json`. An interrupted run there goes on.
        overwrite: Trains a new run, which takes the place of the one in `model_dir` once it is finished.
        warm_start: The `model_dir` of an earlier run, whose model this one goes on with, on this graph.
        baselines: Whether to score simple baselines too, such as the same inputs without the graph.
        checkpoint_steps: Steps between checkpoints, beside those after each epoch and every ten minutes.
        strategy: `mirrored`, `multi_worker_mirrored` or `parameter_server`. By default, what TF_CONFIG implies.
        worker_timeout: The seconds to wait for another process of the cluster.
        data_service: The address of a `serve` that is to make the training batches.
        progress: Whether to print each epoch, and the scores at the end.
    """

    model_dir: str | os.PathLike | None = None
    overwrite: bool = False
    warm_start: str | os.PathLike | None = None
    baselines: bool = True
    checkpoint_steps: int | None = None
    strategy: str | None = None
    worker_timeout: float = 600.0
    data_service: str | None = None
    progress: bool = True


@dataclass(frozen=True)
class Opening:
    """How a run is opened.

    Attributes:
        store: Another graph with the columns that the model takes. By default, the one that was trained on.
        memory: The most memory to use, such as `2GiB`. By default, half of what is free.
        checkpoint: A name in the run's folder, or a path. By default, the latest.
    """

    store: Graph | str | os.PathLike | None = None
    memory: str | int | None = None
    checkpoint: str | os.PathLike | None = None


@dataclass(frozen=True)
class Writing:
    """Where answers go.

    Attributes:
        out: `NAME.parquet`; `NAME.npy`, beside which go the ids; or a directory for such files.
        overwrite: Whether to replace what is at `out`.
    """

    out: str | os.PathLike
    overwrite: bool = False


@dataclass(frozen=True)
class EmbedOptions(Writing):
    """Where `embed` works.

    Attributes:
        model_dir: Receives checkpoints, from which an interrupted run goes on. They are removed at the end.
        progress: Whether to print each epoch.
    """

    model_dir: str | os.PathLike | None = None
    progress: bool = True


@dataclass(frozen=True)
class RecommendOptions(Writing):
    """How targets are searched for.

    Attributes:
        out: `NAME.parquet`.
        k: Items for each source. By default, the `k` of the training.
        approximate: Searches an index, and measures its `recall` of the exact items on a sample. It needs faiss.
        candidates: The only items to offer, as ids or a file of them.
    """

    k: int | None = None
    candidates: Keys | str | os.PathLike | None = None
    approximate: bool = False


@dataclass(frozen=True)
class ExplainOptions(Sources):
    """Which answers are explained.

    Attributes:
        out: `NAME.parquet`, for the reasons of single answers.
        pairs: For a model of links or of labels on edges, a table of `src` and `dst`.
        reasons: The most reasons for each answer.
        overwrite: Whether to replace what is at `out`.
    """

    out: str | os.PathLike | None = None
    pairs: str | os.PathLike | None = None
    reasons: int = DEFAULT_REASONS
    overwrite: bool = False


@dataclass(frozen=True)
class EvaluateOptions(Opening):
    """What is scored.

    Attributes:
        split: The split to score. By default `test`, or `valid` with `watch`.
        watch: Scores each new checkpoint of a running training until its last, and gives the best one's scores.
        timeout: The seconds that `watch` waits for a new checkpoint.
        labels: Another file of labels with the same classes, for a model that was trained on one.
    """

    split: str | None = None
    watch: bool = False
    timeout: float = 3600.0
    labels: str | os.PathLike | None = None


OPTIONS_OF_JOBS: dict[str, tuple[type, ...]] = {
    "train": (ModelOptions, *tasks_of_train(), RunOptions),
    "embed": (EmbedOptions, RowsAlone),
    "evaluate": (EvaluateOptions,),
    "predict": (Writing, Query, Opening),
    "explain": (ExplainOptions, Opening),
    "recommend": (RecommendOptions, Sources, Opening),
}


def on_store(graph: Graph, options: Mapping[str, Any]) -> tuple[Graph, dict[str, Any]]:
    """The graph that the keywords of `train` take a store for, and those keywords in that graph's names."""
    task, graph = chosen_task(options).on_store(graph)
    return graph, {**options, **{name: value for name, value in vars(task).items() if name in options}}


def checked_options(graph: Graph, options: Mapping[str, Any]) -> tuple[Task, ModelOptions]:
    """What the keywords of `train` ask to predict, and with what model. Both come from `on_store`."""
    task, model_options = chosen_task(options), pick(ModelOptions, options).checked(graph)
    return task.checked(graph, model_options), model_options
