"""`Task`: what is predicted. It answers every question that depends on that, so nothing else asks which it is."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

from tfcurva.batching.block_specs import label_reads
from tfcurva.batching.last_hop import LastHop
from tfcurva.batching.pairs import around_subjects
from tfcurva.batching.spec import BoundSpec
from tfcurva.batching.summaries.seeds import reading_summaries, some_places
from tfcurva.columns.moments import parse_time
from tfcurva.errors import InputError
from tfcurva.evaluation.findings import Findings
from tfcurva.inference.subjects import ListedRows, Subjects
from tfcurva.notices import notice
from tfcurva.options import field_names, pick
from tfcurva.prepare.label_files import LabelSource
from tfcurva.store.graph import Graph
from tfcurva.store.pair_views import LISTED
from tfcurva.store.times import Moment
from tfcurva.tasks.options import ModelOptions, Query
from tfcurva.tasks.planning import Plan, Recipe, Schedule, plan_schedule
from tfcurva.tasks.targets import Target

if TYPE_CHECKING:
    from tfcurva.inference.answerer import Answerer
    from tfcurva.inference.recommender import Wanted

Judge = Callable[[str, bool], Findings]  # Takes a split, and whether to score the baselines that need no training.
TASKS: dict[str, type["Task"]] = {}
_Registered = TypeVar("_Registered", bound=type["Task"])


@dataclass(frozen=True)
class Task:
    """Its fields are its own options, under their keywords. A run records them, as `checked` leaves them.

    A subclass sets these:
        name: What it predicts, as run.json and the messages say it.
        keyword: The option of `train` that chooses it. It is "" for the default task, and None if `train` lacks it.
        inherited: The options that a warm start takes from the earlier run.
        movable: The options that an interrupted run may go on with other values of.
        makes_lists: Whether its answer for a vertex is a list of targets.
    """

    name: ClassVar[str]
    keyword: ClassVar[str | None] = None
    inherited: ClassVar[tuple[str, ...]] = ()
    movable: ClassVar[tuple[str, ...]] = ()
    makes_lists: ClassVar[bool] = False

    @staticmethod
    def from_config(config: Mapping[str, Any]) -> "Task":
        if config["name"] not in TASKS:
            raise InputError(f"The run predicts {config['name']}, a task that this release lacks. Upgrade tfcurva.")
        return pick(TASKS[config["name"]], config)

    def to_config(self) -> dict[str, Any]:
        return {"name": self.name, **dataclasses.asdict(self)}

    def describe(self) -> str:
        """What a model of it answers for. One model can go on from another only where this is the same."""
        return "vertices"

    def in_words(self, plan: Plan) -> str:
        """Its question, for a report."""
        return f"For each {' or '.join(plan.predicted_types or ['vertex'])}: its label."

    # Before training. None of these needs TensorFlow.

    def on_store(self, graph: Graph) -> tuple["Task", Graph]:
        """The graph that it takes a store for, and the same task in that graph's names."""
        return self, graph

    def checked(self, graph: Graph, options: ModelOptions) -> "Task":
        """The same with plain values, such as times in microseconds. It raises for any mistake that is quick to see."""
        return self

    def start_reading(self, graph: Graph) -> None:
        """Begins in the background what training is sure to read, while TensorFlow loads and the model is traced."""

    def going_on_from(self, interrupted: "Task") -> "Task":
        """The same with the options of its view that were not given again."""
        return self

    def view(self, graph: Graph) -> Graph:
        """The graph as training sees it, with the task's seeds in its splits."""
        return graph

    def with_neighbors(self, view: Graph, options: ModelOptions, may_turn: bool) -> Graph:
        """The view with the relations that a new model draws along. `may_turn` allows reverses that the store lacks."""
        return view

    def target(self, view: Graph) -> Target:
        raise NotImplementedError

    def plan(self, view: Graph, options: ModelOptions, target: Target) -> Plan:
        raise NotImplementedError

    def recipe(self, view: Graph, plan: Plan) -> Recipe:
        raise NotImplementedError

    def schedule(self, view: Graph, options: ModelOptions, plan: Plan) -> Schedule:
        return plan_schedule(self.recipe(view, plan), options, plan.steps_per_epoch(view))

    def advise(self, view: Graph, plan: Plan) -> str | None:
        """Gives a new run's notices, and may return a line that says how its seeds are split."""
        return None

    # Training.

    def spec(self, blocks: BoundSpec, plan: Plan) -> BoundSpec:
        """Makes a spec of blocks take the task's seeds, for training."""
        return around_subjects(blocks)

    def new_model(self, plan: Plan, learning_rate: Any) -> Any:
        """A compiled Keras model."""
        from tfcurva.tasks.steps import compiled_model

        return compiled_model(plan, learning_rate)

    def batches(self, view: Graph, plan: Plan, model: Any, split: str, **config: Any) -> Any:
        """The `tf.data.Dataset` of a split, sampled as for training. `config` is for `dataset_pipeline`."""
        from tfcurva.tasks.steps import sampled_batches

        last_hop = LastHop(view, model.batch_inputs, model.fanouts, model.takes_pooled, self.seed_time)
        if last_hop.is_folded and split == "train":
            notice(f"{view.path} has each vertex's exact neighbour mean, so the last hop is not sampled.")
        spec, summaries = self.spec(last_hop.bind(label_reads(view)), plan), plan.model.taken_summaries
        return sampled_batches(
            reading_summaries(spec, len(summaries)) if summaries else spec, plan, model, split, config
        )

    # After training.

    def judge(self, answerer: "Answerer", view: Graph, plan: Plan) -> Judge:
        """What scores the model's answers, with its weights as they are now."""
        raise NotImplementedError

    def merit(self, answerer: "Answerer", view: Graph, plan: Plan) -> float | None:
        """The true score on `valid`, the higher the better, if each epoch's only stands in for it."""
        return None

    def last_judge(self, answerer: "Answerer", view: Graph, plan: Plan) -> Judge:
        """That of a training's end. It may first give the answerer a `list_ranker`."""
        return self.judge(answerer, view, plan)

    def sample_of(self, view: Graph, plan: Plan, split: str, most: int) -> Subjects:
        """Up to `most` of a split's subjects."""
        subjects = self.split_subjects(view, split, self.vertex_types(view, plan))
        return subjects.at(some_places(subjects.count, most))

    def labelled_spec(self, blocks: BoundSpec, subjects: Subjects, plan: Plan) -> BoundSpec:
        """Makes a spec of blocks take the seeds of such a sample, and give what the loss needs."""
        return subjects.spec(blocks)

    def verdict(self, findings: Findings) -> str | None:
        """On the baselines that its judge scores."""
        return None

    def subjects(self, graph: Graph, plan: Plan, query: Query) -> Subjects:
        """What `predict` answers for."""
        if query.pairs is not None or query.relation is not None:
            raise InputError(
                "--pairs and --relation go with a model of links or of labels on edges, and no --embeddings."
            )
        as_of = time_to_answer(graph, plan, query.as_of)
        # A model on the seeds alone has learned nothing about the other types.
        types = (
            graph.vertex_types if query.embeddings and not plan.model.is_on_seeds else self.vertex_types(graph, plan)
        )
        if query.labels is not None:
            return self.listed_rows(graph, plan, query, as_of)
        if query.split is not None:
            return self.split_subjects(self.view(graph), query.split, types, as_of)
        if query.vertices is None:
            return Subjects.of_types(graph, graph.schema.vertex_type_numbers(types), as_of)
        ids = find_vertices(graph, query.keys(), types, query.vertex_type)
        return Subjects.of_ids(graph, ids, as_of)

    def listed_rows(
        self, graph: Graph, plan: Plan, query: Query, as_of: int | None, date_format: str | None = None
    ) -> Subjects:
        """The rows of the query's table of ids and times."""
        predicted = plan.predicted_types or []
        vertex_type = predicted[0] if query.vertex_type is None and len(predicted) == 1 else query.vertex_type
        rows = LabelSource.of(graph, str(query.labels), vertex_type, date_format=date_format)
        if predicted and rows.vertex_type not in predicted:
            raise InputError(f"The model predicts vertices of the type {', '.join(predicted)}, not {rows.vertex_type}.")
        return ListedRows(rows.listed(graph, as_of), LISTED)

    def split_subjects(self, view: Graph, split: str, types: list[str], as_of: int | None = None) -> Subjects:
        """Those of one split: its vertices of these types, or its rows of a table."""
        if view.manifest.seeds:
            if as_of is not None:
                raise InputError("The rows of this model's splits have their own times. Leave out --as_of or --split.")
            return ListedRows(view, split)
        ids = view.split(split)
        if len(types) < len(view.vertex_types):
            ids = ids[np.isin(view.types_of(ids), view.schema.vertex_type_numbers(types))]
        return Subjects.of_ids(view, ids, self.seed_time if as_of is None else as_of)

    @property
    def seed_time(self) -> int | None:
        """The time of all of its seeds, if they have one in common."""
        return None

    def vertex_types(self, graph: Graph, plan: Plan) -> list[str]:
        """The types whose vertices get predictions."""
        return plan.predicted_types or graph.vertex_types

    def relations(self, graph: Graph, name: str | None) -> tuple[list[int], int]:
        """The numbers of the relations whose pairs get predictions, and the place among them of the one named."""
        raise InputError(f"This is a model of {self.name}, which scores no pairs. Call `predict` or `predict_new`.")

    def knowing(self, target: Target) -> "Task":
        """The same once a run has its target, so that other rows are read as that kind too."""
        return self

    def wanted(self, graph: Graph, plan: Plan, k: int | None, relation: str | None, as_of: Moment | None) -> "Wanted":
        """The lists that `recommend` is to make."""
        raise InputError(f"This is a model of {self.name}, and no model of links. Train one with --links.")

    def with_labels(self, file: Any) -> "Task":
        """The same task for another file of labels."""
        raise InputError(
            f"--labels goes with a model that was trained with --labels, but this one predicts {self.name}."
        )


def register(task: _Registered) -> _Registered:
    TASKS[task.name] = task
    return task


def tasks_of_train() -> list[type[Task]]:
    return [task for task in TASKS.values() if task.keyword is not None]


def chosen_task(options: Mapping[str, Any]) -> Task:
    """The task that `train`'s keywords choose. An option of another task is an error."""
    given = [name for name in field_names(*tasks_of_train()) if options.get(name) is not None]
    chosen = [task for task in tasks_of_train() if task.keyword in given]
    if len(chosen) > 1:
        raise InputError(f"Give only one of {' and '.join(f'--{task.keyword}' for task in chosen[::-1])}.")
    task = chosen[0] if chosen else next(task for task in tasks_of_train() if not task.keyword)
    for name in given:
        if name not in field_names(task):
            owners = " or ".join(_flag_of(other) for other in tasks_of_train() if name in field_names(other))
            raise InputError(f"--{name} goes with {owners}, but this run predicts {task.name}.")
    return pick(task, {name: options[name] for name in given})


def time_to_answer(graph: Graph, plan: Plan, as_of: Moment | None) -> int | None:
    if as_of is None:
        return None
    if not plan.model.inputs.get("time"):
        raise InputError("--as_of goes with a model that was trained with times.")
    return parse_time(as_of, "--as_of", graph.manifest)


def find_vertices(graph: Graph, keys: Any, types: list[str], vertex_type: int | str | None) -> np.ndarray:
    """The ids of the vertices with these keys, which must be of the `types` that a model answers for."""
    wanted = ", ".join(types)
    if vertex_type is not None and graph.vertex_types[graph.schema.vertex_type_numbers(vertex_type)[0]] not in types:
        raise InputError(f"The model predicts vertices of the type {wanted}, not {vertex_type}.")
    try:
        return graph.ids(keys, types if vertex_type is None else vertex_type).reshape(-1)
    except InputError:
        if vertex_type is not None or len(types) == len(graph.vertex_types):
            raise
        ids = graph.ids(keys).reshape(-1)
    other = graph.keys(ids[~np.isin(graph.types_of(ids), graph.schema.vertex_type_numbers(types))]).tolist()[0]
    raise InputError(f"The model predicts vertices of the type {wanted}, but {other!r} is of another.")


def _flag_of(task: type[Task]) -> str:
    return f"--{task.keyword}" if task.keyword else f"the store's own {task.name}"
