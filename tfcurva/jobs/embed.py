"""`embed`: a row for each vertex from the edges alone, by node2vec or LINE."""

import dataclasses
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcurva.datasets.pipeline import dataset_pipeline
from tfcurva.datasets.sources import EdgeDataset, VertexDataset
from tfcurva.errors import InputError, check_integer
from tfcurva.jobs import table_budget
from tfcurva.jobs.prediction_files import PredictionFiles, Subjects
from tfcurva.jobs.run import RUN_FILE
from tfcurva.layers.skip_gram import Line, Node2Vec
from tfcurva.ops.walks import sample_seq_by_random_walk
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.views import by_position
from tfcurva.training.checkpoints import RunState, list_checkpoints
from tfcurva.training.cluster import Cluster
from tfcurva.training.progress import EpochClock, Progress
from tfcurva.training.saver import SavePolicy
from tfcurva.training.session import Session, make_ready

NODE2VEC, LINE = "node2vec", "line"
# So many steps' walks are drawn together, so that from disk their reads lie close and are merged.
_STEPS_DRAWN_AT_ONCE = 128
_LEAST_STEPS_IN_EPOCH, _LEAST_WALKS, _MOST_WALKS = 40, 16, 256
_EDGES_FOR_WALK = 16  # An epoch of LINE draws so many edges for each vertex, and a step so many for each walk.
_VALUES_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class _Plan:
    method: str
    dim: int
    epochs: int
    walk_length: int
    window: int
    p: float
    q: float
    negatives: int
    learning_rate: float
    seed: int

    def check(self) -> None:
        if self.method not in (NODE2VEC, LINE):
            raise InputError(f"--method must be {NODE2VEC} or {LINE}, but is {self.method!r}.")
        for name in ("epochs", "walk_length", "window", "negatives"):
            check_integer(name, getattr(self, name))
        check_integer("dim", self.dim, 2)
        if not all(0 < number < math.inf for number in (self.p, self.q, self.learning_rate)):
            raise InputError("`p`, `q` and `learning_rate` must be positive and finite.")

    def new_model(self, count: int) -> Node2Vec | Line:
        keras.utils.set_random_seed(self.seed % (1 << 32))
        if self.method == LINE:
            return Line(count, self.dim, self.negatives)
        return Node2Vec(count, self.dim, self.window, self.negatives)


def embed(
    graph: Graph | str | os.PathLike | None,
    out: str | os.PathLike,
    *,
    method: str = NODE2VEC,
    dim: int = 64,
    epochs: int = 10,
    walk_length: int = 20,
    window: int = 10,
    p: float = 1.0,
    q: float = 1.0,
    negatives: int = 1,
    learning_rate: float = 0.1,
    seed: int = 0,
    model_dir: str | os.PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> dict[str, Any]:
    """Writes a row for each vertex, with its own id, within the graph's `memory`. It follows all edges.

    Args:
        out: As for `predict`.
        method: `node2vec`, which learns from walks, or `line`, which learns from single edges.
        dim: The width of a row.
        epochs: Each starts a walk at every vertex, or draws 16 edges for each.
        walk_length, window: The steps of a walk, and how far apart on it two vertices count as close.
        p, q: They divide the weight of a step back, and of a step outwards.
        negatives: How much random pairs weigh beside close ones.
        model_dir: Receives checkpoints, from which an interrupted run goes on. They are removed at the end.
        overwrite: Whether to replace what is at `out`.

    Returns:
        The number of `vertices`, the `files`, each epoch's `loss`, and `epoch_seconds`.
    """
    graph = resolve_graph(graph)
    plan = _Plan(method, dim, epochs, walk_length, window, p, q, negatives, learning_rate, seed)
    plan.check()
    files, folder = PredictionFiles(Path(out), graph, "embeddings", overwrite), Path(model_dir) if model_dir else None
    if not graph.num_edges:
        raise InputError(f"{graph.path} has no edges to learn from.")
    if folder and (folder / RUN_FILE).exists():
        raise InputError(f"{folder} holds a run of `train`. Choose another --model_dir.")
    with Session(Cluster(), folder) as session:
        model = plan.new_model(graph.num_vertices)
        _fit(session, graph, plan, model, progress)
        step = max(_VALUES_AT_ONCE // dim, 1)
        runs = (np.arange(start, min(start + step, graph.num_vertices)) for start in range(0, graph.num_vertices, step))
        files.write(
            Subjects.of_types(graph, list(range(len(graph.vertex_types)))), map(model.embeddings, runs), {"task": ""}, 0
        )
        for checkpoint in list_checkpoints(folder) if folder else ():
            checkpoint.delete()
    logs = {
        name: [epoch[key] for epoch in session.state.history]
        for name, key in (("loss", "loss"), ("epoch_seconds", "seconds"))
    }
    return {"vertices": graph.num_vertices, "files": [str(path) for path in files.paths.values()], **logs}


def _fit(session: Session, graph: Graph, plan: _Plan, model: Node2Vec | Line, progress: bool) -> None:
    shapes, settings = [(model.rows.input_dim, model.rows.output_dim)], dataclasses.asdict(plan)
    table_budget.check_disk(shapes, graph, session.folder)
    saved = session.saved_state(settings)
    if saved and saved.finished:
        raise InputError(f"{session.folder} holds a finished training. Choose another --model_dir.")
    session.begin(saved or RunState(settings=settings, last_epoch=plan.epochs), graph, may_change_graph=saved is None)
    graph = table_budget.beside_tables(by_position(graph), shapes)
    table_budget.open_tables([model.rows], graph, session.folder)

    batches, steps = _batches(graph, plan, session.state.epoch)
    batches = model.rows.read_ahead(batches, lambda batch: batch["walks"])
    schedule = keras.optimizers.schedules.PolynomialDecay(plan.learning_rate, plan.epochs * steps, 0.0)
    model.compile(optimizer := keras.optimizers.SGD(schedule))
    model.rows.rate = lambda: optimizer.learning_rate
    make_ready(session.cluster, model, batches, "train")
    if session.latest is not None:
        session.latest.restore(model, optimizer)
    callbacks = [EpochClock(), *[Progress(graph=graph)] * progress]
    policy = SavePolicy(keep=table_budget.KEPT_CHECKPOINTS, names_by_step=True)
    if not session.run(model, batches, callbacks, policy, is_interrupted=saved is not None):
        raise InputError("The loss stopped being finite. Lower --learning_rate.")


def _batches(graph: Graph, plan: _Plan, start_epoch: int) -> tuple[tf.data.Dataset, int]:
    """An epoch's, and their number."""
    size = int(np.clip(graph.num_vertices // _LEAST_STEPS_IN_EPOCH, _LEAST_WALKS, _MOST_WALKS))
    steps = math.ceil(graph.num_vertices / size)
    config: dict[str, Any] = {"graph": graph, "seed": plan.seed, "start_epoch": start_epoch}
    if plan.method == LINE:
        size, at_once = size * _EDGES_FOR_WALK, min(steps, _STEPS_DRAWN_AT_ONCE)
        edges = EdgeDataset(batch_size=size * at_once, **config).take(math.ceil(steps / at_once))
        walks = edges.map(lambda sources, targets, _: tf.stack([sources[0], targets[0]], 1))
    else:

        def walk(starts: tf.Tensor) -> tf.Tensor:
            return sample_seq_by_random_walk(starts, [[]] * plan.walk_length, 1, plan.p, plan.q, graph=graph)

        walks = dataset_pipeline(VertexDataset, walk, batch_size=size * _STEPS_DRAWN_AT_ONCE, repeat=False, **config)
    return walks.rebatch(size).take(steps).map(lambda some: {"walks": some}), steps
