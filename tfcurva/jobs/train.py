"""`train`: a model of a store's labels or links, with defaults that need no tuning."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfcurva.batching.fanouts import Fanouts
from tfcurva.batching.loaders import refuse_unknown
from tfcurva.errors import InputError
from tfcurva.jobs.evaluate import evaluate
from tfcurva.jobs.learned_rows import KEYS_PATTERN
from tfcurva.jobs.report import REPORT_FILE
from tfcurva.jobs.run import RUN_FILE
from tfcurva.jobs.settings import Settings
from tfcurva.jobs.targets import ClassWeights
from tfcurva.jobs.trained_vertices import TRAINED_FILE
from tfcurva.jobs.training_job import TrainingJob
from tfcurva.jobs.warm_start import WarmStart
from tfcurva.models.registry import AUTO
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.schema import TypeNames
from tfcurva.store.times import Moment, Span
from tfcurva.training.checkpoints import list_checkpoints
from tfcurva.training.cluster import WORKER_TIMEOUT, Cluster, implied_strategy
from tfcurva.training.loading import MODEL_FILE
from tfcurva.training.progress import Progress
from tfcurva.training.session import Session


def train(
    graph: Graph | str | os.PathLike | None = None,
    *,
    model: str = AUTO,
    model_options: Mapping[str, Any] | None = None,
    features: Sequence[str] | None = None,
    degrees: bool | None = None,
    fanouts: Fanouts | None = None,
    batch_size: int | None = None,
    hidden: int | None = None,
    aggregator: str | None = None,
    residual: bool | None = None,
    normalization: bool | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    l2: float | None = None,
    dropout: float | None = None,
    class_weights: ClassWeights = None,
    validate_every: int = 1,
    patience: int | None = None,
    reuse_samples: int = 1,
    seed: int = 0,
    baselines: bool = True,
    model_dir: str | os.PathLike | None = None,
    checkpoint_steps: int | None = None,
    overwrite: bool = False,
    strategy: str | None = None,
    data_service: str | None = None,
    worker_timeout: float = WORKER_TIMEOUT,
    progress: bool = True,
    links: TypeNames | None = None,
    edge_labels: TypeNames | None = None,
    split_edges: str | None = None,
    own_columns: Sequence[str] | None = None,
    scorer: str | None = None,
    negatives: int | None = None,
    hard_negatives: int | None = None,
    k: int | None = None,
    labels: str | os.PathLike | None = None,
    vertex_type: int | str | None = None,
    task: str | None = None,
    date_format: str | None = None,
    visible_until: Moment | None = None,
    as_of: Moment | None = None,
    draws: str | None = None,
    window: Span | None = None,
    warm_start: str | os.PathLike | None = None,
    **unknown: Any,
) -> dict[str, Any]:
    """Trains on the `train` split, and keeps the weights that did best on `valid`. docs/train.md has the defaults.

    Args:
        model: `auto`, `sage`, `gcn`, `gat`, `gatv2`, `relational`, `temporal`, `lightgcn`, `embedding`, `mlp`, or
            `package.module:Class`.
        model_options: For the constructor of its convolutions, such as `{"heads": 8}`.
        features: The columns or features to use. By default, all that can be inputs.
        degrees: Whether the labelled vertices' degrees are inputs beside their columns.
        fanouts: As for `batches`. The model has a convolution for each.
        hidden: The width of the hidden layers, and of learned rows.
        aggregator: That of `sage`: `mean`, `meanpool`, `maxpool` or `gcn`.
        residual, normalization: Whether each layer adds its input, and applies layer normalisation.
        l2: The penalty on the weights.
        class_weights: `balanced`, or a weight for each class, or for each label's positives.
        validate_every: Epochs between validations. 0 validates only at the end.
        patience: Stops after so many validations without a better score.
        reuse_samples: Epochs in a row that replay the same batches. A sweep then writes them only once.
        baselines: Whether to score a constant too, and the same inputs without the graph.
        model_dir: Receives checkpoints, `model.keras`, `report.html` and `run.json`. An interrupted run there goes on.
        checkpoint_steps: Steps between checkpoints, beside those after each epoch and every ten minutes.
        overwrite: Discards the run in `model_dir`.
        strategy, worker_timeout: As for the trainers. By default, the strategy that TF_CONFIG implies.
        data_service: The address of a `serve` that is to make the training batches.
        links, edge_labels: Predicts the edges of these relations, or of `all`, or their labels. docs/links.md has more.
        split_edges, own_columns: As `split` and `own_columns` of the function `split_edges`.
        scorer: For links: `dot`, `distmult`, `complex` or `mlp`.
        negatives, hard_negatives: How many of each the links of a batch share.
        k: For the links' recall and NDCG. By default 20.
        labels, vertex_type, task, date_format, visible_until: A file of labels with times, as for `with_labels`.
        as_of, draws, window: As for `batches`. docs/time.md has more.
        warm_start: The `model_dir` of an earlier run, whose model this one goes on with, on this graph.

    Returns:
        Each score as `valid_NAME` and `test_NAME`, `best_epoch`, `baselines`, and `epoch_seconds`: each epoch's wall
        time, validation included. `valid_accuracy` and `test_accuracy` are None without that split, or for regression.
    """
    refuse_unknown(train, unknown)
    graph = resolve_graph(graph)
    settings, folder = Settings.among(locals()), Path(model_dir) if model_dir else None
    earlier = WarmStart(Path(warm_start), folder) if warm_start else None
    settings = (earlier.completed(settings) if earlier else settings).checked(graph)
    cluster = Cluster(strategy or implied_strategy(), worker_timeout)
    if cluster.is_evaluator:
        if folder is None:
            raise InputError("An evaluator task needs a --model_dir to watch.")
        return evaluate(folder, watch=True, store=graph)
    with Session(cluster, folder) as session:
        if overwrite:
            _discard_run(session)
        job = TrainingJob(session, graph, settings, earlier, is_served=data_service is not None)
        is_shown = progress and cluster.is_chief
        best_epoch = job.fitting.fit(
            [Progress(graph=job.graph)] if is_shown else [],
            reuse_samples=reuse_samples,
            data_service=data_service,
            checkpoint_steps=checkpoint_steps,
        )
        return job.conclude(best_epoch, baselines, is_shown)


def _discard_run(session: Session) -> None:
    folder = session.folder
    if folder and session.cluster.is_chief:
        for checkpoint in list_checkpoints(folder):
            checkpoint.delete()
        for file in (
            *(folder / name for name in (MODEL_FILE, RUN_FILE, REPORT_FILE, TRAINED_FILE)),
            *folder.glob(KEYS_PATTERN),
        ):
            file.unlink(missing_ok=True)
        for scores in (*folder.glob("eval_*"), *folder.glob("export/best_*")):
            if (scores / "results.json").exists():
                shutil.rmtree(scores)
    session.cluster.barrier()
