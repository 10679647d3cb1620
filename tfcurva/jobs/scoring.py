"""Runs a run's model over a split, and tallies its outputs."""

import dataclasses
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs, label_reads
from tfcurva.batching.blocks import Blocks
from tfcurva.batching.inputs import numbered
from tfcurva.batching.last_hop import LastHop
from tfcurva.batching.pairs import around_pairs, around_rows, pairs_sharing_negative
from tfcurva.batching.spec import SEEDS
from tfcurva.datasets.batches import epochs_of
from tfcurva.errors import InputError
from tfcurva.jobs.ogb_scores import OgbScores
from tfcurva.jobs.run import Run
from tfcurva.jobs.scores import Scores, Tally, new_tally
from tfcurva.jobs.targets import label_of
from tfcurva.layers.objectives import LinkLoss, TargetLoss
from tfcurva.models.job_model import JobModel
from tfcurva.models.learned_rows import learned_tables
from tfcurva.models.pair_model import PairModel
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import LINKS
from tfcurva.training.devices import feed

_BYTES_PER_HIDDEN_VALUE = 6  # A float32, and its share of the later layers' rows and gradients.

Observer = Callable[[np.ndarray, np.ndarray, np.ndarray], None]  # Takes a batch's labels, outputs and degrees.


def loss_of(run: Run) -> keras.losses.Loss:
    if run.label["task"] == LINKS:
        return LinkLoss()
    return TargetLoss(run.label["task"], run.loss_weights or [1.0] * run.label["width"], run.label_smoothing)


class Outcome:
    """One pass over a split."""

    def __init__(self, run: Run, graph: Graph) -> None:
        self.tally: Tally = new_tally(run.label["task"], run.label["width"])
        self._ogb, self._loss = OgbScores(graph, run.label["task"]), 0.0

    def add(self, labels: np.ndarray, outputs: np.ndarray, loss: float) -> None:
        self.tally.add(labels, outputs)
        self._ogb.add(labels, outputs)
        self._loss += loss

    def scores(self, threshold: float = 0.0) -> Scores:
        loss = self._loss / self.tally.count if self.tally.count else None
        return {**self.tally.scores(threshold), **self._ogb.scores(), "loss": loss}


class Scorer:
    """Makes a model's labelled batches on one graph, and scores it on them."""

    def __init__(self, run: Run, graph: Graph, model: JobModel) -> None:
        label = dataclasses.asdict(label_of(graph))
        if label != run.label:
            raise InputError(f"The model's labels are {run.label}, but those of {graph.path} are {label}.")
        self._run, self._graph, self._model = run, graph, model
        self._specs, self._loss = BlockSpecs(graph, model.batch_inputs, run.as_of), loss_of(run)
        self.last_hop = LastHop(graph, model.batch_inputs, run.model.fanouts, model.takes_pooled, run.as_of)
        self._forward: Any = None

    def training_batches(self, **config: Any) -> tf.data.Dataset:
        return self._batches("train", [], config)

    def batches(self, split: str, **config: Any) -> tf.data.Dataset:
        return self._batches(split, [self._specs.degree_read(keys.SEED_DEGREES, SEEDS)], {"num_epochs": 1, **config})

    def __call__(self, dataset: tf.data.Dataset, observe: Observer | None = None) -> Outcome:
        if self._forward is None:
            self._forward = tf.function(self._step, dataset.element_spec, autograph=False)
        outcome = Outcome(self._run, self._graph)
        for batch in feed(dataset, jit_compile=False):
            labels, outputs, degrees, loss = (tensor.numpy() for tensor in self._forward(*batch))
            if not np.isfinite(outputs).all():
                raise InputError(
                    "The model's output is not finite. Look for infinite features, or lower --learning_rate."
                )
            outcome.add(labels, outputs, float(loss))
            if observe is not None:
                observe(labels, outputs, degrees)
        return outcome

    def _batches(self, split: str, extras: list, config: dict[str, Any]) -> tf.data.Dataset:
        spec = self.last_hop.bind([*label_reads(self._graph), *extras])
        if isinstance(self._model, PairModel):
            head, sharing = self._model.head, pairs_sharing_negative(self._run.batch_size)
            spec = around_pairs(spec, head.negatives, head.hard_negatives, self._model.own_table, sharing)
            config = {"most_batches": self._run.most_batches(split), **config}
        elif self._run.labels:
            spec = around_rows(spec)
        if self._model.takes_pooled:  # Each vertex of such a batch gets a hidden row.
            config = {**config, "model_bytes_per_vertex": _BYTES_PER_HIDDEN_VALUE * self._model.hidden}
        batches = epochs_of(spec, split=split, batch_size=self._run.batch_size, seed=self._run.seed, **config)
        tables = learned_tables(self._model)
        for place, (number, table) in enumerate(numbered(self._model.batch_inputs.vertex_types)):
            if table.is_stored and place in tables:
                key = keys.of_vertices(keys.POSITIONS, number)
                batches = tables[place].read_ahead(batches, lambda features, _, key=key: features[key])
        return batches

    def _step(self, features: dict[str, tf.Tensor], labels: tf.Tensor) -> tuple[tf.Tensor, ...]:
        outputs = self._model(features, training=False)
        degrees = tf.reduce_sum(Blocks(features).seed_degrees, 1)[: tf.shape(labels)[0]]  # Of pairs, the sources'.
        return labels, outputs, degrees, tf.reduce_sum(self._loss.call(labels, outputs))
