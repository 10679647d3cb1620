"""What `train` writes into its `model_dir` beside the checkpoints. In a cluster, the chief alone writes."""

import dataclasses
from typing import Any

import keras

from tfcurva.evaluation.findings import Findings
from tfcurva.evaluation.report import write_report
from tfcurva.runs.fitting import named
from tfcurva.runs.learned_rows import write_keys
from tfcurva.runs.record import Run
from tfcurva.runs.trained_on import TrainedOn
from tfcurva.store.directory import atomic_file
from tfcurva.store.graph import Graph
from tfcurva.training.loading import MODEL_FILE
from tfcurva.training.session import Session


def record_start(session: Session, run: Run, view: Graph, trained_on: TrainedOn | None) -> None:
    """`trained_on` is None where the folder has that record already."""
    if session.folder and session.cluster.is_chief:
        write_keys(session.folder, view, run.plan.inputs)
        if trained_on is not None:
            trained_on.write(session.folder)
    record_progress(session, run)


def record_progress(session: Session, run: Run) -> None:
    if session.folder and session.cluster.is_chief:
        run.write(session.folder, {})


def record_end(
    session: Session, run: Run, model: keras.Model, found: list[Findings], best_epoch: int
) -> dict[str, Any]:
    """Marks the run as finished, and returns its results."""
    history, last = session.state.history, found[-1] if found else None
    results = {name: value for name, value in history[best_epoch - 1].items() if name.startswith("valid_")}
    for findings in found:
        results |= named(findings.split, findings.scores)
    if last and last.baselines:
        results["baselines"] = {key: named(last.split, scores) for key, scores in last.baselines.items()}
    results |= {"best_epoch": best_epoch, "epoch_seconds": [logs["seconds"] for logs in history]}
    results["notices"] = run.notices
    if session.folder and session.cluster.is_chief:
        target = run.plan.target.with_threshold(last.threshold if last else 0.0)
        with atomic_file(session.folder / MODEL_FILE) as partial:
            model.save(partial)
        session.draw_curves(best_epoch)
        kept = f"The weights of epoch {best_epoch} were kept, by {target.main_score}."
        write_report(session.folder, run.store, run.plan.model, last, kept, run.notices)
        dataclasses.replace(run, plan=dataclasses.replace(run.plan, target=target)).write(session.folder, results)
    session.finish()
    return results
