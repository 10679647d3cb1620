"""`train`: a model of a store's labels or links, with defaults that need no tuning."""

import os
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.evaluation.report import as_text
from tfcurva.jobs.evaluate import evaluate
from tfcurva.jobs.options import OPTIONS_OF_JOBS, RunOptions, checked_options
from tfcurva.options import pick, refuse_unknown, takes
from tfcurva.runs.conclusion import conclude
from tfcurva.runs.folder import discard_run, record_end, record_start
from tfcurva.runs.training import begin
from tfcurva.runs.warm_start import WarmStart
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.tasks.base import tasks_of_train
from tfcurva.training.cluster import Cluster, implied_strategy
from tfcurva.training.progress import Progress, tell
from tfcurva.training.session import Session


@takes(*OPTIONS_OF_JOBS["train"])
def train(graph: Graph | str | os.PathLike | None = None, **options: Any) -> dict[str, Any]:
    """Trains on the `train` split, and keeps the weights that did best on `valid`.

    The task is the store's labels on vertices, unless `labels`, `edge_labels` or `links` chooses another. An option
    that states no default follows from the task and the kind of input: docs/train.md and docs/links.md have them.

    Args:
        graph: An open graph, or a store's directory.

    Returns:
        Each score as `valid_NAME` and `test_NAME`, `best_epoch`, `baselines`, and `epoch_seconds`: each epoch's wall
        time, validation included.
    """
    refuse_unknown(train, options, *tasks_of_train())
    graph, how = resolve_graph(graph), pick(RunOptions, options)
    folder = Path(how.model_dir) if how.model_dir else None
    earlier = WarmStart(Path(how.warm_start), folder, options) if how.warm_start else None
    task, model_options = checked_options(graph, earlier.options if earlier else options)
    cluster = Cluster(how.strategy or implied_strategy(), how.worker_timeout)
    if cluster.is_evaluator:
        if folder is None:
            raise InputError("An evaluator task needs a --model_dir to watch.")
        return evaluate(folder, watch=True, store=graph)
    view, is_shown = task.view(graph), how.progress and cluster.is_chief
    if how.data_service is not None and view is not graph:
        raise InputError(
            f"A data service reads nothing but the store, so it needs labels on vertices and splits in {graph.path}. "
            "Import it with --split_by_key, or leave out --data_service."
        )
    with Session(cluster, folder) as session:
        if how.overwrite:
            discard_run(session)
        run, fitting = begin(session, task, view, model_options, earlier)
        record_start(session, run, fitting.view, earlier.folder if earlier else None)
        best_epoch = fitting.fit(
            [Progress(graph=fitting.view)] if is_shown else [],
            reuse_samples=model_options.reuse_samples,
            data_service=how.data_service,
            checkpoint_steps=how.checkpoint_steps,
        )
        found = conclude(fitting, how.baselines)
        if found and is_shown:
            tell(as_text(found[-1], run.plan.model))
        return record_end(session, run, fitting.model, found, best_epoch)
