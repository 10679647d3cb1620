"""What training steps take in the tasks of `train`: the compiled model, and its sampled batches."""

import functools
from typing import Any

import keras
import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.batching.inputs import numbered
from tfcurva.batching.room import check_room
from tfcurva.batching.spec import BoundSpec
from tfcurva.datasets.batches import epochs_of
from tfcurva.layers.stored_embedding import stored_tables
from tfcurva.models.blend import new_model
from tfcurva.models.job_model import JobModel
from tfcurva.models.learned_rows import learned_tables
from tfcurva.tasks.planning import Plan, sampled_splits
from tfcurva.training.optimizers import LazyAdam

_BYTES_PER_HIDDEN_VALUE = 6  # A float32, and its share of the later layers' rows and gradients.
_MOST_STORED_GAIN = 10.0
_MOST_VALIDATION_BATCHES = 50


def compiled_model(plan: Plan, learning_rate: Any) -> JobModel:
    model = new_model(plan.model)
    model.compile(LazyAdam(learning_rate), plan.target.loss(), metrics=plan.target.metrics())
    for table in stored_tables(model):
        table.rate = functools.partial(_stored_rate, model.optimizer)
    return model


def sampled_batches(
    spec: BoundSpec, plan: Plan, model: JobModel, split: str, config: dict[str, Any]
) -> tf.data.Dataset:
    if plan.most_batches:
        config = {"most_batches": _MOST_VALIDATION_BATCHES if split == "valid" else plan.most_batches, **config}
    if model.takes_pooled:  # Each vertex of such a batch gets a hidden row.
        config = {**config, "model_bytes_per_vertex": _BYTES_PER_HIDDEN_VALUE * model.hidden}
    if not config.get("data_service"):  # A training's refusal must cover its validation too.
        check_room(spec, plan.batch_size, sampled_splits(spec.graph) if split == "train" else [split])
    batches = epochs_of(spec, split=split, batch_size=plan.batch_size, seed=plan.seed, **config)
    tables = learned_tables(model)
    types = enumerate(numbered(model.batch_inputs.vertex_types))
    stored = {number: tables[place] for place, (number, table) in types if table.is_stored and place in tables}
    for count, (number, table) in enumerate(stored.items(), 1):
        key = keys.of_vertices(keys.POSITIONS, number)
        batches = table.read_ahead(batches, lambda features, _, key=key: features[key], queues=count == len(stored))
    return batches


def _stored_rate(optimizer: keras.Optimizer) -> tf.Tensor:
    """Adagrad's steps shrink with the root of their number, and Adam's do not. At first this makes up for that."""
    gain = tf.minimum(tf.sqrt(tf.cast(optimizer.iterations + 1, tf.float32)), _MOST_STORED_GAIN)
    return tf.cast(optimizer.learning_rate, tf.float32) * gain
