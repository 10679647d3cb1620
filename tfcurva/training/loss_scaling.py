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
