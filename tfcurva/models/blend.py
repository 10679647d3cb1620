"""Makes any model from its architecture, and the sum of several."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfcurva.models.architecture import Architecture, PairHead
from tfcurva.models.job_model import JobModel
from tfcurva.models.own_model import new_vertex_model
from tfcurva.models.pair_model import EdgeLabelModel, LinkModel
from tfcurva.models.registry import DENSE_MODELS, TREE_MODELS
from tfcurva.models.seed_models import DenseModel, TreeModel


@keras.saving.register_keras_serializable(package="tfcurva")
class Blend(JobModel):
    """`first(batch) + rest(batch)`. Each has its weight in its own scale. Only `first` may draw neighbours."""

    def __init__(
        self, architecture: Mapping[str, Any], parts: tuple[JobModel, JobModel] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(architecture, **kwargs)
        plans = dataclasses.replace(self.architecture, added=None), Architecture(**self.architecture.added or {})
        self.first, self.rest = parts or map(new_model, plans)
        self.own_table, self.takes_ids = self.first.own_table, self.first.takes_ids
        self.built = True

    def call(self, inputs: Any, training: bool | None = None) -> tf.Tensor:
        return self.first(inputs, training=training) + self.rest(inputs, training=training)

    def embed(self, inputs: Any) -> tf.Tensor:
        return self.first.embed(inputs)

    def vertex_model(self) -> JobModel:
        return self.first.vertex_model()


def blended(first: JobModel, *others: JobModel) -> JobModel:
    """The sum of these very models, with their weights."""
    if not others:
        return first
    rest = blended(*others)
    return Blend(first.architecture.to_config() | {"added": rest.architecture.to_config()}, (first, rest))


def new_model(architecture: Architecture) -> JobModel:
    if architecture.added is not None:
        return Blend(architecture.to_config())
    if architecture.model in (*DENSE_MODELS, *TREE_MODELS):
        return (DenseModel if architecture.model in DENSE_MODELS else TreeModel)(architecture.to_config())
    if architecture.pairs is None:
        return new_vertex_model(architecture)
    return (LinkModel if PairHead(**architecture.pairs).scorer else EdgeLabelModel)(architecture.to_config())
