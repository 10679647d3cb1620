"""Scores a model's answers against their subjects' labels: overall, and by degree."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs, label_reads
from tfcurva.batching.spec import SEEDS, BoundSpec
from tfcurva.evaluation.findings import Findings
from tfcurva.evaluation.ogb import OgbScores
from tfcurva.evaluation.tallies import Scores, Tally
from tfcurva.inference.answerer import Answerer, finite
from tfcurva.inference.subjects import Subjects

_DEGREE_FACTOR = 4


class Outcome:
    """A tally, and the mean of a Keras loss over the same rows."""

    def __init__(self, tally: Tally, loss: Any) -> None:
        self.tally, self._loss, self._total = tally, loss, 0.0

    def add(self, labels: np.ndarray, outputs: np.ndarray) -> None:
        self.tally.add(labels, outputs)
        self._total += float(np.sum(self._loss.call(*map(keras.ops.convert_to_tensor, (labels, outputs))), dtype=float))

    def loss(self) -> Scores:
        return {"loss": self._total / self.tally.count if self.tally.count else None}


def score_batches(answerer: Answerer, batches: Iterable[Any], outcome: Outcome) -> Scores:
    """For batches that are sampled as in training, which is cheap enough to do after every epoch."""
    for features, labels in batches:
        outcome.add(labels.numpy(), finite(answerer.forward(features)))
    return outcome.tally.scores() | outcome.loss()


def judge_labels(
    answerer: Answerer, subjects: Subjects, split: str, new_tally: Callable[[], Tally], loss: Any
) -> Findings:
    graph, specs = subjects.graph, BlockSpecs(subjects.graph, answerer.model.batch_inputs, subjects.as_of)
    facts = subjects.spec(
        BoundSpec(specs.spec([], [*label_reads(graph), specs.degree_read(keys.SEED_DEGREES, SEEDS)]), graph)
    )
    outcome, ogb = Outcome(new_tally(), loss), OgbScores(graph)
    by_bucket: dict[int, Tally] = defaultdict(new_tally)
    end = 0
    for outputs in answerer.outputs(subjects):
        start, end = end, end + len(outputs)
        batch = facts.maker.sample(subjects.seeds(start, end), 0, 0)
        labels = batch[keys.LABELS]
        outcome.add(labels, outputs)
        ogb.add(labels, outputs)
        degrees = batch[keys.SEED_DEGREES].sum(axis=1)[: len(labels)]  # Of pairs, the sources'.
        buckets = np.searchsorted(_DEGREE_FACTOR ** np.arange(24), degrees, "right")
        for bucket in np.unique(buckets).tolist():
            by_bucket[bucket].add(labels[buckets == bucket], outputs[buckets == bucket])
    findings = Findings(split, {**ogb.scores(), **outcome.loss()}, outcome.tally)
    findings.by_degree = {_degrees_in(bucket): tally for bucket, tally in sorted(by_bucket.items()) if tally.count}
    return findings


def _degrees_in(bucket: int) -> str:
    return f"{_DEGREE_FACTOR ** (bucket - 1):,} to {_DEGREE_FACTOR**bucket - 1:,}" if bucket else "0"
