"""Scores a model that has been trained: its threshold on `valid`, its baselines, and the verdict."""

import dataclasses

from tfcurva.evaluation.findings import Findings
from tfcurva.runs.fitting import Fitting
from tfcurva.tasks.planning import Plan, Schedule
from tfcurva.training.checkpoints import RunState
from tfcurva.training.cluster import Cluster
from tfcurva.training.session import Session


def conclude(fitting: Fitting, with_baselines: bool) -> list[Findings]:
    """Those of `valid` and of `test`, where the view has them. The last has the baselines and the verdict."""
    task, plan = fitting.task, fitting.plan
    splits = [name for name in ("valid", "test") if fitting.view.splits.get(name)]
    found = _judged(fitting, splits, with_baselines) if splits else []
    if found and with_baselines:
        last = found[-1]
        for name, (rival, schedule) in task.rivals(plan, fitting.schedule).items():
            last.baselines[name] = (last if rival is plan else _rival(fitting, rival, schedule, splits)).scores
        last.verdict = task.verdict(last, plan)
    return found


def _judged(fitting: Fitting, splits: list[str], with_baselines: bool) -> list[Findings]:
    judge = fitting.task.judge(fitting.answerer, fitting.view, fitting.plan)
    found = [judge(split, with_baselines and split == splits[-1]) for split in splits]
    if not fitting.plan.target.wants_threshold or splits[0] != "valid" or not found[0].tally.count:
        return found
    threshold = found[0].tally.best_threshold()
    return [dataclasses.replace(findings, threshold=threshold) for findings in found]


def _rival(fitting: Fitting, plan: Plan, schedule: Schedule, splits: list[str]) -> Findings:
    """Trains a baseline, and chooses its best epoch and its threshold as the model's were chosen."""
    session = Session(Cluster(), None)
    session.begin(RunState(), fitting.view, may_change_graph=True)
    rival = Fitting(session, fitting.task, fitting.view, plan, schedule)
    rival.fit([])
    return _judged(rival, splits if plan.target.wants_threshold else splits[-1:], with_baselines=False)[-1]
