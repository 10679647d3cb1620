"""`Traced`: runs a model on NumPy batches as a TensorFlow graph, which is traced once for each form of batch."""

import threading
from collections.abc import Callable
from typing import Any

import tensorflow as tf


class Traced:
    """Takes nests of arrays or tensors of any length, and gives a nest of arrays. Any thread may call it."""

    def __init__(self, function: Callable) -> None:
        self._function, self._lock = function, threading.Lock()
        self._traces: dict[tuple, Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        # Flat tensors cost far less to pass than dicts do, which counts where a call has a millisecond.
        tensors = [tf.convert_to_tensor(array) for array in tf.nest.flatten(arguments)]
        names = tuple(name for argument in arguments if isinstance(argument, dict) for name in sorted(argument))
        form = (names, *(tuple(tensor.shape)[1:] for tensor in tensors))
        if form not in self._traces:
            with self._lock:
                self._traces[form] = self._traces.get(form) or self._trace(arguments, tensors)
        return tf.nest.map_structure(_as_array, self._traces[form](*tensors))

    def _trace(self, arguments: Any, tensors: list[tf.Tensor]) -> Any:
        function, structure = self._function, tf.nest.map_structure(lambda _: 0, arguments)
        specs = [tf.TensorSpec([None, *one.shape[1:]] if one.shape.rank else [], one.dtype) for one in tensors]
        traced = tf.function(lambda *flat: function(*tf.nest.pack_sequence_as(structure, flat)), autograph=False)
        return traced.get_concrete_function(*specs)


def _as_array(tensor: tf.Tensor | None) -> Any:
    return None if tensor is None else tensor.numpy()
