"""What `train` writes into its `model_dir` beside the checkpoints. In a cluster, the chief alone writes."""

import dataclasses
from pathlib import Path
from typing import Any

from tfcurva.evaluation.report import Report, write_report
from tfcurva.runs.conclusion import Conclusion
from tfcurva.runs.explaining import examples_of, importance_of, measured_split
from tfcurva.runs.fitting import Fitting, named
from tfcurva.runs.kept import write_added, write_known_labels
from tfcurva.runs.learned_rows import write_keys
from tfcurva.runs.record import Run
from tfcurva.runs.trained_on import TrainedOn
from tfcurva.store.directory import atomic_file
from tfcurva.store.graph import Graph
from tfcurva.store.times import as_text, widened
from tfcurva.training.loading import MODEL_FILE
from tfcurva.training.session import Session

_MEASURED_SUBJECTS, _TRIALS = 512, 48  # Fewer than `explain` takes, since every run waits for them.


def record_start(session: Session, run: Run, fitting: Fitting, trained_on: TrainedOn | None) -> None:
    """`trained_on` is None where the folder has that record already."""
    if session.folder and session.cluster.is_chief:
        write_keys(session.folder, fitting.view, run.plan.inputs)
        write_known_labels(session.folder, fitting.model)
        if trained_on is not None:
            trained_on.write(session.folder)
    record_progress(session, run)


def record_progress(session: Session, run: Run) -> None:
    if session.folder and session.cluster.is_chief:
        run.write(session.folder, {})


def record_end(session: Session, run: Run, view: Graph, conclusion: Conclusion, best_epoch: int) -> dict[str, Any]:
    """Marks the run as finished, and returns its results."""
    model, found = conclusion.answerer.model, conclusion.found
    history, last = session.state.history, found[-1] if found else None
    results = {name: value for name, value in history[best_epoch - 1].items() if name.startswith("valid_")}
    for findings in found:
        results |= named(findings.split, findings.scores)
    if last and last.baselines:
        results["baselines"] = {key: named(last.split, scores) for key, scores in last.baselines.items()}
    results |= {"best_epoch": best_epoch, "epoch_seconds": [logs["seconds"] for logs in history]}
    results |= {"chosen": conclusion.chosen, "notices": run.notices}
    if session.folder and session.cluster.is_chief:
        target = run.plan.target.with_threshold(last.threshold if last else 0.0)
        write_known_labels(session.folder, model)
        if conclusion.added is not None:
            write_added(session.folder, conclusion.added)
        with atomic_file(session.folder / MODEL_FILE) as partial:
            model.save(partial)
        session.draw_curves(best_epoch)
        write_report(session.folder, _report(run, view, conclusion, best_epoch))
        dataclasses.replace(run, plan=dataclasses.replace(run.plan, target=target), kept=conclusion.kept).write(
            session.folder, results
        )
    session.finish()
    return results


def _report(run: Run, view: Graph, conclusion: Conclusion, best_epoch: int) -> Report:
    task, plan, answerer = run.task, run.plan, conclusion.answerer
    last = conclusion.found[-1] if conclusion.found else None
    return Report(
        store=Path(run.store).name,
        question=task.in_words(plan),
        splits={name: (size, _dates_of(view, name)) for name, size in view.splits.items() if size},
        model=answerer.model.architecture,
        chosen=conclusion.chosen,
        training=f"The best epoch of {plan.model.model} was {best_epoch}, by {plan.target.main_score}.",
        notices=run.notices,
        findings=last,
        importance=importance_of(task, plan, answerer, view, _MEASURED_SUBJECTS, _TRIALS),
        measured_on=measured_split(view),
        examples=examples_of(task, plan, answerer, view, last.split) if last else [],
    )


def _dates_of(view: Graph, split: str) -> str:
    table, bounds = view.manifest.seeds, None
    for times in view.seed_chunks(split, table.times) if table and table.times else ():
        bounds = widened(bounds, times)
    return " to ".join(dict.fromkeys(map(as_text, bounds or ())))
