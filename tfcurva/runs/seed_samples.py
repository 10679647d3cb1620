"""Bounded samples of a run's splits, held in memory with their summaries. They never depend on `memory`."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs, label_reads
from tfcurva.batching.inputs import table_from
from tfcurva.batching.summaries.choice import MOST_SUMMARIES
from tfcurva.batching.summaries.figures import Summaries
from tfcurva.batching.summaries.known_labels import KnownLabels
from tfcurva.batching.summaries.seeds import SeedFinder, all_seeds, some_places, with_summaries
from tfcurva.batching.summaries.summarizer import Summarizer, as_features
from tfcurva.inference.subjects import Subjects
from tfcurva.models.summary_scales import go_stale, telling_summaries
from tfcurva.store.columns import stretches
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import LABEL
from tfcurva.store.statistics import is_labelled
from tfcurva.tasks.labelled import Labelled
from tfcurva.tasks.options import ModelOptions
from tfcurva.tasks.planning import Plan, sampled_splits

_MOST_VALUES, _MOST_OUTPUTS = 1 << 23, 1 << 18
_MOST_ROWS, _LEAST_ROWS = {"train": 1 << 16, "valid": 1 << 13, "test": 1 << 14}, 1 << 10
_ROWS_AT_ONCE = 1 << 10


class SeedSample:
    """Some labelled seeds of a split, as one batch without hops.

    Attributes:
        is_whole: Whether they are all of that split.
        positions, times: Where they are, as `[count, ends]`, and when.
    """

    def __init__(self, subjects: Subjects, most: int, size: int, plan: Plan, num_summaries: int) -> None:
        graph, self.is_whole = subjects.graph, size <= min(most, subjects.count)
        subjects = subjects.at(some_places(subjects.count, most))
        if not graph.manifest.seeds:
            stored = graph.read_field(subjects.seeds(0, subjects.count), LABEL)
            subjects = subjects.at(np.flatnonzero(is_labelled(plan.target.label, stored)))
        self.subjects = subjects
        self.count, self.seeds = subjects.count, subjects.seeds(0, subjects.count)
        own = plan.model.pairs and plan.model.pairs["own_table"]
        blocks = BlockSpecs(graph, plan.inputs, subjects.as_of).bind([], label_reads(graph))
        self.features = subjects.spec(blocks, table_from(own) if own else None).maker.sample(self.seeds, 0, 0)
        self.labels = self.features.pop(keys.LABELS)
        self.finder = SeedFinder(graph, plan.inputs, subjects.as_of)
        self.positions, self.times = self.finder.places(self.seeds)
        self.summaries = np.empty((self.count, num_summaries), np.float32)

    def batches(self) -> Iterator[tuple[dict[str, tf.Tensor], tf.Tensor]]:
        """Features and labels, in order."""
        tensors = self._tensors()
        return (self._some(tensors, tf.range(*stretch)) for stretch in stretches(0, self.count, _ROWS_AT_ONCE))

    def shuffled(self, batch_size: int, num_batches: int, seed: int) -> tf.data.Dataset:
        """So many batches, which go through one shuffle after another."""
        random, size = np.random.default_rng(seed % (1 << 64)), min(batch_size, self.count)
        passes = [random.permutation(self.count) for _ in range(math.ceil(num_batches * size / self.count))]
        rows = np.concatenate(passes)[: num_batches * size].reshape(-1, size).astype(np.int32)
        options = tf.data.Options()  # Optimising it would copy all of its tensors several times.
        options.experimental_optimization.apply_default_optimizations = options.autotune.enabled = False
        batches = tf.data.Dataset.from_tensor_slices(rows).map(functools.partial(self._some, self._tensors()))
        return batches.with_options(options)

    def _tensors(self) -> dict[str, tf.Tensor]:
        arrays = self.features | as_features(self.summaries) | {keys.LABELS: self.labels}
        return {key: tf.constant(array) for key, array in arrays.items()}

    @tf.autograph.experimental.do_not_convert
    def _some(self, tensors: dict[str, tf.Tensor], rows: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        """The vertices' rows stay whole, and are shared by all batches."""
        batch = {key: tf.gather(one, rows) if keys.is_per_seed(key) else one for key, one in tensors.items()}
        ends = tf.gather(tf.reshape(tensors[keys.SEED_ROWS], [-1, self.count]), rows, axis=1)
        labels = batch.pop(keys.LABELS)
        return batch | {keys.SEED_ROWS: tf.reshape(ends, [-1])}, labels


class SeedSamples:
    """Each is made when it is first wanted. `plan` is that of a model on the seeds' own columns.

    Args:
        summaries: Those that they are to have. By default, they are chosen.
    """

    def __init__(
        self, task: Labelled, view: Graph, plan: Plan, options: ModelOptions, summaries: Summaries | None
    ) -> None:
        self._task, self.view, self._plan, self._options, self._given = task, view, plan, options, summaries
        self._samples: dict[str, SeedSample] = {}

    @functools.cached_property
    def labels(self) -> KnownLabels | None:
        return self._task.known_labels(self.view, self._plan.inputs)

    @functools.cached_property
    def summaries(self) -> Summaries:
        """Without those that tell nothing about the training seeds."""
        if self._given is not None:
            return self._given
        if not (offered := self._task.offered_summaries(self.view, self._options, self._plan, self.labels)):
            return offered
        splits = sampled_splits(self.view)
        train, *valid = samples = [self._sample(split, offered) for split in splits]
        later = valid[0].summaries if valid and valid[0].count and train.times is not None else None
        own = (
            train.features[keys.DENSE][train.features[keys.SEED_ROWS]]
            if keys.DENSE in train.features
            else np.empty((0, 0))
        )
        kept = telling_summaries(train.summaries, own, later)
        of_labels = [place for place in kept if offered.figures[place].is_of_labels]
        if later is not None and go_stale(train.summaries[:, of_labels], later[:, of_labels]):
            kept = [place for place in kept if place not in of_labels]
        for split, sample in zip(splits, samples, strict=True):
            sample.summaries, self._samples[split] = sample.summaries[:, kept], sample
        return offered.only(kept)

    def __getitem__(self, split: str) -> SeedSample:
        summaries = self.summaries
        if split not in self._samples:
            self._samples[split] = self._sample(split, summaries)
        return self._samples[split]

    def view_with_summaries(self) -> Graph:
        """In which all seeds of `train` and of `valid` have theirs."""

        def rows_of(split: str) -> tuple[Any, Any]:
            seeds, sample = all_seeds(self.view, split), self[split]
            if sample.count == len(seeds):
                return seeds, [sample.summaries]
            return seeds, sample.finder.rows(self._summarizer(sample, self.summaries), seeds, split == "train")

        return with_summaries(self.view, map(rows_of, sampled_splits(self.view)), len(self.summaries))

    def _sample(self, split: str, summaries: Summaries) -> SeedSample:
        tables = self._plan.inputs.vertex_types
        # Only `train` goes by the summaries that there are, so that no calibration depends on them.
        width = len(summaries) if split == "train" else MOST_SUMMARIES
        width += sum(table.dense_width + 16 * len(table.categories) for table in tables)
        outputs = _MOST_VALUES if split == "train" else _MOST_OUTPUTS
        most = min(
            _MOST_ROWS[split], max(min(_MOST_VALUES // (width + 1), outputs // self._plan.target.width), _LEAST_ROWS)
        )
        subjects = self._task.scored(self.view, self._plan, split)
        sample = SeedSample(subjects, most, self.view.splits[split], self._plan, len(summaries))
        if summaries and sample.count:
            chunks = sample.finder.rows(self._summarizer(sample, summaries), sample.seeds, by_fold=split == "train")
            sample.summaries = np.concatenate(list(chunks))
        return sample

    def _summarizer(self, sample: SeedSample, summaries: Summaries) -> Summarizer:
        return sample.finder.summarizer(summaries, self.labels)
