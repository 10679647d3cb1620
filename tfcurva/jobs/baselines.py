"""Did the graph help? The model beside a constant, and beside the same inputs without the graph."""

import dataclasses
import math
from collections import defaultdict
from typing import Any

import numpy as np
from absl import logging

from tfcurva.jobs.defaults import Schedule, without_graph
from tfcurva.jobs.fitting import Fitting
from tfcurva.jobs.run import Run
from tfcurva.jobs.scores import Decisions, Scores, Tally, new_tally
from tfcurva.jobs.scoring import Scorer
from tfcurva.jobs.targets import LOWER_IS_BETTER, Targets
from tfcurva.store.graph import Graph
from tfcurva.training.checkpoints import RunState
from tfcurva.training.cluster import Cluster
from tfcurva.training.session import Session

# These keep the model without the graph to a small part of a large run.
_MOST_STEPS, _MOST_BATCHES_AN_EPOCH, _MOST_VALIDATIONS = 400, 80, 25
_DEGREE_FACTOR = 4
_NOISE = 0.01  # A gain below this share of the baseline's score is no gain.


class Breakdown:
    """Observes a pass, for the constant's scores and for the model's by degree."""

    def __init__(self, run: Run, targets: Targets) -> None:
        task, width = run.label["task"], run.label["width"]
        self._output, self.constant = targets.constant, new_tally(task, width)
        self._by_bucket: dict[int, Tally] = defaultdict(lambda: new_tally(task, width))

    def __call__(self, labels: np.ndarray, outputs: np.ndarray, degrees: np.ndarray) -> None:
        self.constant.add(labels, np.broadcast_to(self._output, outputs.shape))
        buckets = np.searchsorted(_DEGREE_FACTOR ** np.arange(24), degrees, "right")
        for bucket in np.unique(buckets):
            self._by_bucket[int(bucket)].add(labels[buckets == bucket], outputs[buckets == bucket])

    def by_degree(self) -> dict[str, Tally]:
        def name(bucket: int) -> str:
            return f"{_DEGREE_FACTOR ** (bucket - 1):,} to {_DEGREE_FACTOR**bucket - 1:,}" if bucket else "0"

        return {name(bucket): tally for bucket, tally in sorted(self._by_bucket.items()) if tally.count}


def choose_threshold(scorer: Scorer) -> tuple[float, Scores]:
    """On the `valid` split, whose scores under it come too."""
    outcome = scorer(scorer.batches("valid"))
    threshold = outcome.tally.best_threshold() if isinstance(outcome.tally, Decisions) and outcome.tally.count else 0.0
    return threshold, outcome.scores(threshold)


def score_without_graph(run: Run, graph: Graph, schedule: Schedule, targets: Targets, split: str) -> Scores:
    """Of dense layers on each vertex's own columns, trained and chosen as the model was."""
    layers = max(len(run.model.fanouts) + run.model.dense_layers, 2)
    inputs = without_graph(run.inputs).to_config()
    architecture = dataclasses.replace(
        run.model, model="mlp", inputs=inputs, fanouts=[], dense_layers=layers, options={}
    )
    batches = min(run.steps_per_epoch(graph), _MOST_BATCHES_AN_EPOCH)
    epochs = min(schedule.epochs, math.ceil(_MOST_STEPS / batches))
    every = schedule.validate_every and math.ceil(epochs / _MOST_VALIDATIONS)
    session = Session(Cluster(), None)
    session.begin(RunState(), graph, may_change_graph=True)
    short = Schedule(epochs, schedule.learning_rate, every, None)
    fitting = Fitting(session, dataclasses.replace(run, model=architecture), graph, short)
    fitting.fit([], most_batches=batches)
    threshold = choose_threshold(fitting.scorer)[0] if targets.wants_threshold and graph.splits.get("valid") else 0.0
    return fitting.scorer(fitting.scorer.batches(split)).scores(threshold)


def compared_score(run: Run) -> str:
    return "f1" if run.main_score == "loss" else run.main_score


def verdict(run: Run, scores: Scores, baselines: dict[str, Scores]) -> str | None:
    """A sentence on how the model compares, which is also a warning if it beats neither baseline."""
    name = compared_score(run)
    if any(entry.get(name) is None for entry in (scores, *baselines.values())):
        return None
    beaten = {key for key, entry in baselines.items() if _is_better(name, scores[name], entry[name])}
    if "no_graph" in beaten and "constant" in beaten:
        return "The graph helped: the model beats the same inputs without it."
    if "constant" in beaten:
        return "The model beats a constant, but the graph did not help: the same inputs do as well without it."
    if _is_better(name, baselines["no_graph"][name], baselines["constant"][name]):
        cause = "The vertices' own columns do predict the label, so the neighbours drown them: try --model=mlp."
    else:
        cause = "Most likely neither the columns nor the edges bear on the label, or there are too few labels."
    warning = f"The model does no better than a constant. {cause}"
    logging.warning("%s", warning)
    return warning


def _is_better(name: str, score: Any, other: Any) -> bool:
    gain = other - score if name in LOWER_IS_BETTER else score - other
    return gain > _NOISE * abs(other)
