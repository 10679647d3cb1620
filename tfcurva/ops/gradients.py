"""`tf.custom_gradient`, without its leak."""

import weakref
from collections.abc import Callable

import tensorflow as tf
from tensorflow.python.framework.ops import gradient_registry


def with_own_gradient(function: Callable[..., tuple[tf.Tensor, Callable]], *inputs: tf.Tensor) -> tf.Tensor:
    """Calls a function that returns one tensor and its gradient function, as `tf.custom_gradient` would.

    While it traces, TensorFlow puts that gradient function in a registry for the life of the process. Through it, the
    graph stays alive, with its model's weights and stored tables. Here the op owns the function instead.
    """
    result = tf.custom_gradient(function)(*inputs)
    if tf.is_symbolic_tensor(result):
        name, entries = result.op.get_attr("_gradient_op_type").decode(), gradient_registry._registry
        gradient = result.op.own_gradient = entries[name]["type"]
        entries[name]["type"] = weakref.proxy(gradient, lambda _: entries.pop(name))
    return result
