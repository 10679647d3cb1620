"""Keras wraps an optimizer for `mixed_float16`, so that small gradients are not rounded to 0."""

import keras
from keras.optimizers import LossScaleOptimizer


def with_loss_scaling(optimizer: keras.Optimizer, model: keras.Model) -> keras.Optimizer:
    """What `compile` would make of `optimizer`, for when it is set without compiling this very model."""
    if model.dtype_policy.name != "mixed_float16" or isinstance(optimizer, LossScaleOptimizer):
        return optimizer
    return LossScaleOptimizer(optimizer)


def without_loss_scaling(optimizer: keras.Optimizer) -> keras.Optimizer:
    return optimizer.inner_optimizer if isinstance(optimizer, LossScaleOptimizer) else optimizer


def kind_of(optimizer: keras.Optimizer) -> str:
    """Two optimizers of one kind can take each other's state."""
    inner = without_loss_scaling(optimizer)
    return type(inner).__name__ if inner is optimizer else f"Scaled{type(inner).__name__}"
