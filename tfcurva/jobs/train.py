"""`train`: a model of a store's labels or links, with defaults that need no tuning."""

import os
import time
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.evaluation.report import as_text
from tfcurva.jobs.evaluate import evaluate
from tfcurva.jobs.options import OPTIONS_OF_JOBS, RunOptions, checked_options, on_store
from tfcurva.notices import keeping
from tfcurva.options import pick, refuse_unknown, takes
from tfcurva.runs.conclusion import conclude
from tfcurva.runs.folder import record_end, record_progress, record_start
from tfcurva.runs.record import RUN_FILE, Run
from tfcurva.runs.replacement import folder_in_training, training_session
from tfcurva.runs.training import begin
from tfcurva.runs.warm_start import WarmStart
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.tasks.base import tasks_of_train
from tfcurva.training.best_checkpoints import POLL_SECONDS
from tfcurva.training.cluster import Cluster, implied_strategy
from tfcurva.training.loading import MODEL_FILE
from tfcurva.training.progress import Progress, tell


@takes(*OPTIONS_OF_JOBS["train"])
def train(graph: Graph | str | os.PathLike | None = None, **options: Any) -> dict[str, Any]:
    """Trains on the `train` split, and keeps the weights that did best on `valid`.

    The task is the store's labels on vertices, unless `labels`, `edge_labels` or `links` chooses another. An option
    that states no default follows from the task and the kind of input, as the manual's guides describe.

    Args:
        graph: An open graph, or a store's directory.

    Returns:
        Each score as `valid_NAME` and `test_NAME`, the model that was `chosen`, `best_epoch`, `baselines`,
        `notices`, and `epoch_seconds`: each epoch's wall time, validation included.
    """
    refuse_unknown(train, options, *tasks_of_train())
    with keeping([]) as notices:
        return _train(resolve_graph(graph), options, notices)


def _train(graph: Graph, options: dict[str, Any], notices: list[str]) -> dict[str, Any]:
    how = pick(RunOptions, options)
    folder = Path(how.model_dir) if how.model_dir else None
    earlier = WarmStart(Path(how.warm_start), folder, options) if how.warm_start else None
    graph, options = on_store(graph, earlier.options if earlier else options)
    task, model_options = checked_options(graph, options)
    task.start_reading(graph)
    cluster = Cluster(how.strategy or implied_strategy(), how.worker_timeout)
    if cluster.is_evaluator:
        return _watch(folder, graph, how)
    if folder and not how.overwrite and (folder / RUN_FILE).is_file() and not (folder / MODEL_FILE).exists():
        task = task.going_on_from(Run.read(folder).task)
    view, is_shown = task.view(graph), how.progress and cluster.is_chief
    # Only the very same request goes on with an overwriting run that was interrupted.
    request = {"task": task.to_config(), "options": vars(model_options), "workers": cluster.num_workers}
    request |= {"store": graph.manifest.fingerprint(), "seeds": view.manifest.graph_identity()}
    request["warm_start"] = earlier and earlier.identity
    with training_session(cluster, folder, request if how.overwrite else None) as session:
        run, fitting, trained_on, candidates = begin(
            session, task, view, model_options, earlier, how.data_service is not None, how.baselines
        )
        run = run.with_notices([*graph.manifest.notices, *notices])
        record_start(session, run, fitting, trained_on)

        def record_new_notices(_: Any) -> None:
            nonlocal run
            if not set(notices) <= set(run.notices):
                record_progress(session, run := run.with_notices(notices))

        best_epoch = fitting.fit(
            [Progress(graph=fitting.view)] if is_shown else [],
            reuse_samples=model_options.reuse_samples,
            data_service=how.data_service,
            checkpoint_steps=how.checkpoint_steps,
            on_saved=record_new_notices,
        )
        conclusion = conclude(fitting, candidates, how.baselines)
        if conclusion.found and is_shown:
            tell(as_text(conclusion.found[-1], conclusion.chosen))
        run = run.with_notices(notices)  # Or else the last checkpoint would record its progress over the results.
        return record_end(session, run, fitting.view, conclusion, best_epoch)


def _watch(folder: Path | None, graph: Graph, how: RunOptions) -> dict[str, Any]:
    """What a cluster's evaluator does. It gives an overwriting run time to begin, so as not to score the old one."""
    if folder is None:
        raise InputError("An evaluator task needs a --model_dir to watch.")
    deadline, record = time.monotonic() + how.worker_timeout, folder / RUN_FILE
    old = record.read_bytes() if how.overwrite and record.exists() else None
    while old and folder_in_training(folder) == folder and record.read_bytes() == old and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return evaluate(folder, watch=True, store=graph)
