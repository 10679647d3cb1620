"""Finds the two ways in which relu keeps an unsupervised model at chance."""

import keras
import tensorflow as tf

from tfcurva.galileo.layers.gcn import GCNLayer
from tfcurva.galileo.layers.sage import SAGELayer

# Ops that only pick or rearrange the values of their first input.
_REARRANGING = ("Cast", "EnsureShape", "ExpandDims", "GatherV2", "Identity", "Reshape", "Squeeze", "StridedSlice")


def relu_advice(model: keras.Model, encoded: tf.Tensor) -> str | None:
    """What to tell the author of `model`, whose encoder gave `encoded`. None if there is no such relu."""
    name = type(model).__name__
    if _comes_from_relu(encoded):
        return (
            f"The encoder of {name} ends in relu, so no dot product can be negative, and training may stay at chance. "
            "Leave out the last layer's `activation`. Galileo ignores one that is given by name."
        )
    layers = [layer for layer in model._flatten_layers() if isinstance(layer, (SAGELayer, GCNLayer))]
    if any(layer.activation is keras.activations.relu for layer in layers):
        return (
            f'The encoder of {name} applies activation="relu", which Galileo ignores. Without labels, its units can '
            "all die in the first steps, and the loss then stays at chance. Leave it out to train as Galileo does, or "
            "pass `tf.nn.relu` to keep it without this warning."
        )
    return None


def _comes_from_relu(tensor: tf.Tensor) -> bool:
    if not tf.is_symbolic_tensor(tensor):  # An eager tensor does not know its op.
        return False
    op = tensor.op
    while op.type in _REARRANGING:
        op = op.inputs[0].op
    return op.type == "Relu"
