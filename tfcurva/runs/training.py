"""Begins a run, or takes up the interrupted one in a session's folder."""

import dataclasses
import os
import secrets
from typing import Any, NamedTuple

from tfcurva.errors import InputError
from tfcurva.evaluation.report import REPORT_FILE
from tfcurva.models.registry import AUTO
from tfcurva.notices import notice
from tfcurva.runs import table_budget
from tfcurva.runs.candidates import Candidates
from tfcurva.runs.fitting import Fitting
from tfcurva.runs.record import RUN_FILE, Run
from tfcurva.runs.trained_on import TrainedOn, may_score_trained, without_trained
from tfcurva.runs.warm_start import WarmStart
from tfcurva.store.graph import Graph
from tfcurva.store.times import parse_span
from tfcurva.store.turned_views import with_relations
from tfcurva.tasks.base import Task
from tfcurva.tasks.labelled import Labelled
from tfcurva.tasks.neighborhood import with_neighborhood
from tfcurva.tasks.options import ModelOptions
from tfcurva.tasks.planning import Plan, Schedule
from tfcurva.tasks.targets import Target
from tfcurva.tasks.telling_columns import name_telling_columns
from tfcurva.training.checkpoints import RunState
from tfcurva.training.loading import MODEL_FILE
from tfcurva.training.progress import tell
from tfcurva.training.session import Session

_MOVABLE = ("epochs", "validate_every", "patience")  # An interrupted run may go on with other values of these.
_OF_CONVOLUTIONS = (
    *("model_options", "fanouts", "batch_size", "hidden", "residual", "normalization", "l2", "dropout"),
    *("draws", "window"),
)


class Begun(NamedTuple):
    """A run's record, which is not written yet, and its model, ready to `fit`.

    Attributes:
        trained_on: What is to be recorded of its seeds. None if its folder has that already, or is to keep no run.
        candidates: The other models that it can try, if its task has any.
    """

    run: Run
    fitting: Fitting
    trained_on: TrainedOn | None
    candidates: Candidates | None


def begin(
    session: Session,
    task: Task,
    view: Graph,
    options: ModelOptions,
    earlier: WarmStart | None = None,
    is_served: bool = False,
    with_baselines: bool = False,
) -> Begun:
    """`task` and `options` are checked. `is_served` says whether a data service is to make the batches."""
    if options.patience is not None and not (options.validate_every and view.splits.get("valid")):
        raise InputError("`patience` needs a `valid` split, and a `validate_every` above 0.")
    folder, target = session.folder, task.target(view)
    is_kept = task.keyword is not None  # `embed` keeps no run, and scores nothing.
    asked = _asked(task, options, target) | {"num_workers": session.cluster.num_workers}
    saved = session.saved_state(asked)
    if folder and (saved.finished if saved else (folder / MODEL_FILE).exists()):
        raise InputError(f"{folder} already holds a model. Pass --overwrite to replace it.")
    if folder and is_kept and (folder / REPORT_FILE).exists() and not (folder / RUN_FILE).exists():
        raise InputError(f"{folder} has a {REPORT_FILE} that is not of a run. Pass --overwrite to replace it.")
    session.begin(saved or RunState(), view, may_change_graph=saved is None)
    before, is_resumed = None, bool(saved and folder and (folder / RUN_FILE).exists())
    if is_resumed and saved and folder:
        recorded = Run.read(folder)
        before = TrainedOn.of_run(folder, recorded, session.state.graph, view)
        view = with_relations(view, recorded.plan.relations)
        plan = dataclasses.replace(recorded.plan, target=target)
        run = dataclasses.replace(recorded, store=str(view.path), task=task, plan=plan)
        as_before = {"epochs": options.epochs or saved.last_epoch, "learning_rate": saved.settings["learning_rate"]}
        schedule = dataclasses.replace(task.schedule(view, options, plan), **as_before)
    else:
        before = earlier.trained_on(view) if earlier else None
        view = earlier.with_its_relations(view) if earlier else task.with_neighbors(view, options, not is_served)
        run = _planned(session, task, view, options, target, earlier)
        schedule = task.schedule(view, options, run.plan)
        name_telling_columns(run.plan)
        if line := task.advise(view, run.plan):
            tell(line)
    trained_on = None
    if is_kept:
        own = TrainedOn.of_view(view, run.plan.tells_types_apart)
        if run.token is None:
            trained_on = own.after(before, view) if before else own
            run = dataclasses.replace(run, token=secrets.token_hex(8))
        if may_score_trained(run, view):
            view = without_trained(view, ("valid", "test"), [own, before] if before else [own])
    if is_served and any(map(os.path.isabs, view.manifest.files)):
        raise InputError(
            f"A data service reads nothing but the store, so {view.path} itself must have the labels on vertices, "
            "splits that the model has not trained on, and every relation that it takes. Import it with "
            "--split_by_key or --with_reverse, or leave out --data_service."
        )
    shapes = table_budget.stored_shapes(run.plan.model)
    table_budget.check_disk(shapes, view, folder)
    view = table_budget.beside_tables(view, shapes, run.plan.batch_memory)
    candidates = Candidates(task, view, run.plan, options, with_baselines) if isinstance(task, Labelled) else None
    # Each process of a cluster would decide for itself, and a data service reads no summaries.
    is_open = not (is_resumed or earlier or is_served or session.cluster.strategy) and _leaves_network_open(
        run.plan, options
    )
    if candidates and is_open and candidates.outdo_convolutions(run.plan, schedule):
        notice(
            f"In a short trial, {run.plan.model.model} added nothing to the summaries, so dense layers on those "
            f"take its place. To train it in full, pass --fanouts or --model={run.plan.model.model}."
        )
        run = dataclasses.replace(run, plan=candidates.with_summaries)
        schedule = task.schedule(view, options, run.plan)
    if candidates and run.plan.model.summaries:
        view = candidates.samples.view_with_summaries()
    if not is_resumed:
        session.state.settings = _chosen(run.plan, schedule) | asked
    fitting = Fitting(session, task, view, run.plan, schedule)
    if candidates and run.plan.model.takes_labels:
        fitting.model.known_labels = candidates.samples.labels
    if earlier and not saved:
        earlier.fill(fitting.model, fitting.view)
    return Begun(run, fitting, trained_on, candidates)


def _leaves_network_open(plan: Plan, options: ModelOptions) -> bool:
    return plan.is_choosing and all(getattr(options, name) is None for name in _OF_CONVOLUTIONS)


def _planned(
    session: Session, task: Task, view: Graph, options: ModelOptions, target: Target, earlier: WarmStart | None
) -> Run:
    run = Run(str(view.path), task, task.plan(view, options, target), view.manifest.split)
    run = earlier.adopted(run, view, options) if earlier else run
    model = table_budget.with_placed_rows(run.plan.model, view, is_distributed=session.cluster.strategy is not None)
    plan = dataclasses.replace(run.plan, model=with_neighborhood(view, model))
    return dataclasses.replace(run, plan=table_budget.with_batch_memory(plan, task, view))


def _asked(task: Task, options: ModelOptions, target: Target) -> dict[str, Any]:
    """What must stay the same if the run is interrupted. An option that is not given goes on as it was chosen."""
    asked = {name: value for name, value in vars(options).items() if value not in (None, AUTO) and name not in _MOVABLE}
    if options.window is not None:
        asked["window"] = parse_span(options.window, "--window")
    own = {name: value for name, value in vars(task).items() if name not in task.movable}
    return {"task_name": task.name, **asked, **own, "loss_weights": target.loss_weights}


def _chosen(plan: Plan, schedule: Schedule) -> dict[str, Any]:
    names = ("model", "fanouts", "hidden", "dropout", "l2", "residual", "normalization")
    chosen = {name: getattr(plan.model, name) for name in names}
    chosen |= {"aggregator": plan.model.options.get("aggregator"), "batch_size": plan.batch_size}
    return chosen | {"learning_rate": schedule.learning_rate}
