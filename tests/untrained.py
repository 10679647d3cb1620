"""Runs with random weights, for the tests that need a model to answer but not to be right. No step is traced."""

import numpy as np

import tfcurva
from tfcurva.jobs.options import checked_options
from tfcurva.runs.folder import record_start
from tfcurva.runs.training import begin
from tfcurva.training.checkpoints import Checkpoint, RunState, variables_of
from tfcurva.training.cluster import Cluster
from tfcurva.training.session import Session


def plan_of(store, **options):
    graph = tfcurva.open_graph(store)
    task, settings = checked_options(graph, options)
    view = task.view(graph)
    return task.plan(view, settings, task.target(view))


def untrained_run(store, folder, **options):
    """Writes what `train` would with these options, less its results, and returns the model."""
    graph, random = tfcurva.open_graph(store), np.random.default_rng(0)
    task, settings = checked_options(graph, options)
    with Session(Cluster(), folder) as session:
        run, fitting, trained_on, _ = begin(session, task, task.view(graph), settings)
        record_start(session, run, fitting, trained_on)
    model = fitting.model
    model.set_weights([weight + 0.1 * random.standard_normal(weight.shape) for weight in model.get_weights()])
    state = RunState(finished=True, graph=session.state.graph)
    Checkpoint(folder / "ckpt-0", state).write(variables_of(model, None), {})
    return model
