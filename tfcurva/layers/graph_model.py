"""The base of tfcurva's models, which suits Keras to batches of ever new shapes."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf


class GraphModel(keras.Model):
    """Compiles without XLA unless asked, because XLA compiles again for each new number of rows."""

    def __new__(cls, *args: Any, **kwargs: Any) -> "GraphModel":
        # keras.Model drops the arguments here, and a subclass would then need its own `get_config` to be saved.
        return keras.layers.Layer.__new__(cls, *args, **kwargs)

    def compile(self, *args: Any, jit_compile: Any = False, **kwargs: Any) -> None:
        super().compile(*args, jit_compile=jit_compile, **kwargs)

    def _resolve_auto_jit_compile(self) -> bool:
        # Keras asks this for a model that was never compiled, and its own answer is yes wherever there is a GPU.
        return False

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras's own declines as soon as `compile` is overridden.
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.built and self.optimizer is not None:
            self.optimizer.build(self.trainable_variables)

    def make_train_function(self, force: bool = False) -> None:
        if self.train_function is None or force:
            super().make_train_function(force)
            self.train_function: Any = self._traced_by_spec(self.train_step, self.train_function)

    def make_test_function(self, force: bool = False) -> None:
        if self.test_function is None or force:
            super().make_test_function(force)
            self.test_function: Any = self._traced_by_spec(self.test_step, self.test_function)

    def _traced_by_spec(self, step: Callable, keras_function: Callable) -> Callable:
        """Keras's function compares each new shape with up to 1,024 earlier ones, and every graph batch has one."""
        is_plain = not (self.run_eagerly or self.jit_compile or self.steps_per_execution > 1)
        if not is_plain or self.distribute_strategy.num_replicas_in_sync > 1:
            return keras_function
        traces: list[tuple[Any, Callable]] = []

        def function(iterator: Any) -> Any:
            spec = iterator.element_spec if isinstance(iterator, tf.data.Iterator) else None
            if not all(isinstance(part, tf.TensorSpec) for part in tf.nest.flatten(spec)):
                return keras_function(iterator)
            if (traced := next((trace for known, trace in traces if known == spec), None)) is None:
                traces.append((spec, traced := tf.function(step, input_signature=[spec])))
            return traced(next(iterator))

        return function
