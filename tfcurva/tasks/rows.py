"""The task of `embed`: a row for each vertex from the edges alone, by node2vec or LINE."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfcurva.batching.inputs import Inputs, Table
from tfcurva.errors import InputError, check_integer
from tfcurva.models.architecture import Architecture
from tfcurva.store.graph import Graph
from tfcurva.store.time_guard import refuse_held_out_edges
from tfcurva.store.views import by_position
from tfcurva.tasks.base import Task, register
from tfcurva.tasks.options import ModelOptions, check_counts
from tfcurva.tasks.planning import Plan, Schedule
from tfcurva.tasks.targets import Target

NODE2VEC, LINE = "node2vec", "line"
# So many steps' walks are drawn together, so that from disk their reads lie close and are merged.
_STEPS_DRAWN_AT_ONCE = 128
_LEAST_STEPS_IN_EPOCH, _LEAST_WALKS, _MOST_WALKS = 40, 16, 256
_EDGES_FOR_WALK = 16  # An epoch of LINE draws so many edges for each vertex, and a step so many for each walk.


@register
@dataclass(frozen=True)
class RowsAlone(Task):
    """It follows all edges, and has nothing to score.

    Attributes:
        method: `node2vec`, which learns from walks, or `line`, which learns from single edges.
        dim: The width of a row.
        epochs: Each starts a walk at every vertex, or draws 16 edges for each.
        walk_length: The steps of a walk.
        window: How far apart on a walk two vertices count as close.
        p: Divides the weight of a step back.
        q: Divides the weight of a step outwards.
        negatives: How much random pairs weigh beside close ones.
        learning_rate: The rate of the first step. It falls in a straight line to 0.
        seed: Decides the first rows and the walks.
    """

    name = "rows alone"

    method: str = NODE2VEC
    dim: int = 64
    epochs: int = 10
    walk_length: int = 20
    window: int = 10
    p: float = 1.0
    q: float = 1.0
    negatives: int = 1
    learning_rate: float = 0.1
    seed: int = 0

    def checked(self, graph: Graph, options: ModelOptions) -> Task:
        if self.method not in (NODE2VEC, LINE):
            raise InputError(f"--method must be {NODE2VEC} or {LINE}, but is {self.method!r}.")
        check_counts(self, "epochs", "walk_length", "window", "negatives")
        check_integer("dim", self.dim, 2)
        if not all(0 < number < math.inf for number in (self.p, self.q, self.learning_rate)):
            raise InputError("`p`, `q` and `learning_rate` must be positive and finite.")
        refuse_held_out_edges(graph)
        if not graph.num_edges:
            raise InputError(f"{graph.path} has no edges to learn from.")
        return self

    def target(self, view: Graph) -> Target:
        return Target(self.dim)

    def plan(self, view: Graph, options: ModelOptions, target: Target) -> Plan:
        inputs = Inputs([Table("vertex", learned_rows=view.num_vertices, is_stored=True)], [])
        stored_width = self.dim + self.dim // 2 * (self.method == LINE)  # LINE keeps a context beside each row.
        model = Architecture(self.method, self.dim, [], inputs.to_config(), {}, hidden=stored_width)
        walks = int(np.clip(view.num_vertices // _LEAST_STEPS_IN_EPOCH, _LEAST_WALKS, _MOST_WALKS))
        return Plan(model, target, walks, self.seed)

    def schedule(self, view: Graph, options: ModelOptions, plan: Plan) -> Schedule:
        return Schedule(self.epochs, math.ceil(view.num_vertices / plan.batch_size), self.learning_rate, decays=True)

    def new_model(self, plan: Plan, learning_rate: Any) -> Any:
        import keras

        from tfcurva.layers.skip_gram import Line, Node2Vec

        count = plan.inputs.vertex_types[0].learned_rows
        is_line = self.method == LINE
        model = (
            Line(count, self.dim, self.negatives) if is_line else Node2Vec(count, self.dim, self.window, self.negatives)
        )
        model.compile(optimizer := keras.optimizers.SGD(learning_rate))
        model.rows.rate = lambda: optimizer.learning_rate
        return model

    def batches(self, view: Graph, plan: Plan, model: Any, split: str, **config: Any) -> Any:
        import tensorflow as tf

        from tfcurva.datasets.pipeline import dataset_pipeline
        from tfcurva.datasets.sources import EdgeDataset, VertexDataset
        from tfcurva.ops.walks import sample_seq_by_random_walk

        graph, size, steps = by_position(view), plan.batch_size, math.ceil(view.num_vertices / plan.batch_size)
        graph.ignores_times = True  # Its rows describe the graph as it is now.
        config = {"graph": graph, "seed": self.seed, "start_epoch": config["start_epoch"]}
        if self.method == LINE:
            size, at_once = size * _EDGES_FOR_WALK, min(steps, _STEPS_DRAWN_AT_ONCE)
            edges = EdgeDataset(batch_size=size * at_once, **config).take(math.ceil(steps / at_once))
            walks = edges.map(lambda sources, targets, _: tf.stack([sources[0], targets[0]], 1))
        else:

            def walk(starts: tf.Tensor) -> tf.Tensor:
                return sample_seq_by_random_walk(starts, [[]] * self.walk_length, 1, self.p, self.q, graph=graph)

            walks = dataset_pipeline(
                VertexDataset, walk, batch_size=size * _STEPS_DRAWN_AT_ONCE, repeat=False, **config
            )
        batches = walks.rebatch(size).take(steps).map(lambda some: {"walks": some})
        return model.rows.read_ahead(batches, lambda batch: batch["walks"])
