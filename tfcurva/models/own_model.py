"""A user's whole Keras model, in the place of the stack."""

import inspect
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.batching.signature import signature_of
from tfcurva.errors import InputError
from tfcurva.layers.conv.base import Convolution
from tfcurva.layers.labelled_model import features_of
from tfcurva.models.architecture import Architecture
from tfcurva.models.job_model import JobModel
from tfcurva.models.registry import model_class
from tfcurva.models.stack import ConvolutionStack

_OFFERED = ("num_classes", "fanouts", "hidden", "dropout", "l2")


@keras.saving.register_keras_serializable(package="tfcurva")
class OwnModel(JobModel):
    """The user's model gets the features of `batches`, unscaled, and the settings that its constructor names."""

    takes_ids = True

    def __init__(self, architecture: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(architecture, **kwargs)
        plan = self.architecture
        own_class = model_class(plan.model)
        parameters = inspect.signature(own_class.__init__).parameters  # type: ignore[misc]
        try:
            self.inner = own_class(
                **{name: getattr(plan, name) for name in _OFFERED if name in parameters} | plan.options
            )
        except TypeError as error:
            raise InputError(
                f"{plan.model} cannot be made from {', '.join(_OFFERED)} and its options: {error}"
            ) from None
        outputs = self.inner(_smallest_batch(signature_of(self.batch_inputs, len(plan.fanouts), with_ids=True)))
        if getattr(outputs, "shape", None) != (1, plan.num_classes):
            raise InputError(f"{plan.model} must return {plan.num_classes} logits for each seed, but gave {outputs}.")
        self.built = True

    def call(self, inputs: Any, training: bool | None = None) -> tf.Tensor:
        return self.in_target_units(self.inner(features_of(inputs), training=training))

    def embed(self, inputs: Any) -> tf.Tensor:
        if not hasattr(self.inner, "embed"):
            raise InputError(f"For embeddings, {self.architecture.model} needs a method `embed(batch)`.")
        return self.inner.embed(features_of(inputs))


def _smallest_batch(signature: Mapping[str, tuple[str, list]]) -> dict[str, tf.Tensor]:
    """One seed with one edge, to itself, on which the model makes its weights."""
    batch = {name: tf.zeros([1, *shape[1:]], dtype) for name, (dtype, shape) in signature.items()}
    return batch | {name: tf.constant([0, 1]) for name in batch if keys.is_offsets(name)}


def new_vertex_model(architecture: Architecture) -> JobModel:
    own_class = model_class(architecture.model)
    if issubclass(own_class, Convolution):
        return ConvolutionStack(architecture.to_config())
    if not issubclass(own_class, keras.layers.Layer):
        raise InputError(f"{architecture.model} must be a subclass of `tfcurva.Convolution` or of `keras.Model`.")
    return OwnModel(architecture.to_config())
