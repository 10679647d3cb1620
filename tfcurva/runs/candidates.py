"""The models that a run tries beside its network: dense layers and trees, on the own columns and with summaries."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs
from tfcurva.batching.summaries.figures import Summaries
from tfcurva.batching.summaries.seeds import some_places, some_seeds
from tfcurva.evaluation.mixtures import Mixture, best_mixture
from tfcurva.inference.answerer import Answerer, finite
from tfcurva.models import boosting
from tfcurva.models.job_model import JobModel
from tfcurva.models.registry import BOOSTED_COLUMNS, BOOSTED_SUMMARIES, COLUMNS, DENSE_MODELS, SUMMARIES
from tfcurva.models.seed_models import TreeModel
from tfcurva.models.summary_scales import fit_summary_scales
from tfcurva.ops.allocator import return_freed_memory
from tfcurva.runs.fitting import Fitting
from tfcurva.runs.seed_samples import SeedSamples
from tfcurva.store.graph import Graph
from tfcurva.tasks.labelled import Labelled
from tfcurva.tasks.options import ModelOptions
from tfcurva.tasks.planning import Plan, Schedule, plan_schedule
from tfcurva.tasks.seed_plans import ON_SEEDS, plan_on_columns, plan_with_summaries
from tfcurva.training.checkpoints import RunState
from tfcurva.training.cluster import Cluster
from tfcurva.training.session import Session

# Convolutions whose training would make more rows than this must first hold their own in a short trial.
_MOST_ROWS_WITHOUT_TRIAL = 3_000_000
_TRIAL_SHARE, _LEAST_TRIAL_STEPS, _TRIAL_SEEDS = 0.08, 32, 2048
_ERRORS_TO_LOSE_TRIAL = 3.0  # A short trial is unfair to them, so only a clear loss counts.
_VALIDATIONS, _PATIENCE = 12, 4


class Candidate(NamedTuple):
    """It `is_cut_short` if it had only a sample of the training seeds, or was stopped while it was still gaining."""

    answerer: Answerer
    is_cut_short: bool


class Candidates:
    """Each is trained when it is first wanted, on the sample of `train`. `plan` is that of the run's network.

    A run that neither chooses nor has baselines only calibrates, and so gets no summaries.
    """

    def __init__(self, task: Labelled, view: Graph, plan: Plan, options: ModelOptions, with_baselines: bool) -> None:
        self._task, self._view, self._target = task, view, plan.target
        self._epochs, self._network_steps = options.epochs, plan.steps_per_epoch(view)
        self._on_columns = plan_on_columns(plan, task.labelled_types(view), view.splits["train"])
        summaries = plan.model.taken_summaries or (None if plan.is_choosing or with_baselines else Summaries([], {}))
        self.samples = SeedSamples(task, view, self._on_columns, options, summaries)
        self._trained: dict[str, Candidate] = {}
        self._outputs: dict[tuple[str, str], np.ndarray] = {}

    @functools.cached_property
    def names(self) -> list[str]:
        """Of those that have something to go by."""
        model = self._on_columns.model
        has_columns = any(table.has_values for table in self._on_columns.inputs.vertex_types)
        has_columns = has_columns or bool(model.pairs and model.pairs["own_table"])
        names = [COLUMNS, BOOSTED_COLUMNS] * has_columns + [SUMMARIES, BOOSTED_SUMMARIES] * bool(self.samples.summaries)
        return [name for name in names if name in DENSE_MODELS or self._target.width <= boosting.MOST_OUTPUTS]

    def __getitem__(self, name: str) -> Candidate:
        if name not in self._trained:
            return_freed_memory()
            self._trained[name] = self._dense(name) if name in DENSE_MODELS else self._boosted(name)
        return self._trained[name]

    def enter(self, name: str, answerer: Answerer) -> None:
        """Adds the run's network, once it is trained."""
        self._trained[name] = Candidate(answerer, False)

    def outputs(self, name: str, split: str) -> np.ndarray:
        """For the sample of that split."""
        if (name, split) not in self._outputs:
            answerer, sample = self[name].answerer, self.samples[split]
            return_freed_memory()
            is_on_seeds = answerer.model.architecture.is_on_seeds
            chunks = (
                (answerer.forward(batch) for batch, _ in sample.batches())
                if is_on_seeds
                else answerer.outputs(sample.subjects)
            )
            self._outputs[name, split] = finite(np.concatenate(list(chunks)))
        return self._outputs[name, split]

    def mixture(self, names: list[str], favourite: str = "") -> Mixture:
        """The best on `valid`. Without that split, it is the favourite or the first, as it is."""
        if not self.can_validate:
            return Mixture({favourite or names[0]: 1.0}, np.zeros(self._target.width))
        outputs = {name: self.outputs(name, "valid") for name in names}
        return best_mixture(self._target, self.samples["valid"].labels, outputs, favourite)

    @property
    def can_validate(self) -> bool:
        return bool(self._view.splits.get("valid") and self.samples["valid"].count)

    @functools.cached_property
    def with_summaries(self) -> Plan:
        scales = fit_summary_scales(self.samples["train"].summaries)
        return plan_with_summaries(self._on_columns, self.samples.summaries, scales)

    def outdo_convolutions(self, plan: Plan, schedule: Schedule) -> bool:
        """Whether the plan's convolutions are slow to train, and after a short trial add nothing to the trees."""
        view, total = self._view, schedule.epochs * schedule.steps_per_epoch
        spec = self._task.spec(BlockSpecs(view, plan.inputs, self._task.seed_time).topology(plan.model.fanouts), plan)
        rows = len(spec.maker.sample(some_seeds(view, "train", plan.batch_size), 0, 0)[keys.IDS])
        if rows * total <= _MOST_ROWS_WITHOUT_TRIAL or not self.can_validate or BOOSTED_SUMMARIES not in self.names:
            return False
        steps = max(math.ceil(_TRIAL_SHARE * total), _LEAST_TRIAL_STEPS)
        batches = min(steps, schedule.steps_per_epoch)
        short = Schedule(math.ceil(steps / batches), batches, schedule.learning_rate, decays=True)
        trial = Fitting(_session(), self._task, view, dataclasses.replace(plan, most_batches=batches), short)
        trial.fit([])
        valid = self.samples["valid"]
        places = some_places(valid.count, _TRIAL_SEEDS)
        outputs = {
            plan.model.model: np.concatenate(list(trial.answerer.outputs(valid.subjects.at(places)))),
            BOOSTED_SUMMARIES: self.outputs(BOOSTED_SUMMARIES, "valid")[places],
        }

        def stays_alone(name: str, errors: float) -> bool:
            return list(best_mixture(self._target, valid.labels[places], outputs, name, errors).scales) == [name]

        return not stays_alone(plan.model.model, _ERRORS_TO_LOSE_TRIAL) and stays_alone(BOOSTED_SUMMARIES, 1.0)

    def _dense(self, name: str) -> Candidate:
        plan, sample = self._on_columns if name == COLUMNS else self.with_summaries, self.samples["train"]
        steps = math.ceil(sample.count / plan.batch_size)
        total = steps * plan_schedule(ON_SEEDS, ModelOptions(), steps).epochs
        if self._epochs is not None:  # But never fewer steps than the network's.
            total = min(total, self._epochs * max(steps, self._network_steps))
        parts = min(total, _VALIDATIONS)
        rate, every = ON_SEEDS.learning_rate, int(self.can_validate)
        schedule = Schedule(parts, math.ceil(total / parts), rate, ON_SEEDS.decays, every, _PATIENCE)
        fitting = _SampleFitting(_session(), self._task, self._view, plan, schedule)
        fitting.samples = self.samples
        fitting.fit([])
        return Candidate(fitting.answerer, not sample.is_whole)

    def _boosted(self, name: str) -> Candidate:
        plan = self._on_columns if name == BOOSTED_COLUMNS else self.with_summaries
        settings = {"model": name, "output_scale": 1.0}

        def new_trees(nodes: int, trees: int, depth: int, shift: Any) -> TreeModel:
            sizes = {"nodes": nodes, "trees": trees, "depth": depth}
            return TreeModel(plan.model.to_config() | settings | {"options": sizes, "output_shift": shift})

        def examples(split: str) -> boosting.Examples:
            columns = [reader.columns(batch).numpy() for batch, _ in self.samples[split].batches()]
            return boosting.Examples(np.concatenate(columns), self.samples[split].labels)

        reader, target = new_trees(1, 1, 0, 0.0), self._target
        valid = examples("valid") if self.can_validate else None
        forest = boosting.grow_forest(target.kind, examples("train"), valid, target.loss_weights, plan.seed)
        model = new_trees(forest.nodes.shape[1], forest.trees.shape[1], forest.depth, forest.shift)
        model.nodes.assign(forest.nodes)
        model.trees.assign(forest.trees)
        return Candidate(Answerer(model, plan.batch_size), forest.is_cut_short or not self.samples["train"].is_whole)

    def model(self, name: str) -> JobModel:
        return self[name].answerer.model


class _SampleFitting(Fitting):
    """Its epochs are parts of one stream of batches, since starting a pass would take longer than the pass."""

    samples: SeedSamples
    has_one_pass = True

    def batches(self, split: str, **config: Any) -> tf.data.Dataset:
        steps = self.schedule.epochs * self.schedule.steps_per_epoch
        return self.samples[split].shuffled(self.plan.batch_size, steps, self.plan.seed)

    def validation_batches(self, **config: Any) -> Any:
        return list(self.samples["valid"].batches())


def _session() -> Session:
    """One of this process alone, which saves nothing."""
    session = Session(Cluster(), None)
    session.begin(RunState(), None, may_change_graph=True)
    return session
