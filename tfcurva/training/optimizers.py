"""Keras's optimizers, made to update only the rows of an embedding table that a step used.

The gradient of a lookup is a `tf.IndexedSlices`: some rows, and their indices. Keras's own optimizers go over the
whole table for it, so their steps slow down as the table grows. These sum the gradients of repeated indices, and
apply the same formula to those rows alone. The other rows, and their state in the optimizer, stay as they are. Any
other gradient takes Keras's formula, and the state has the same variables in the same order.

Whatever makes every row take part still costs the whole table: a regularizer or a constraint on it, `use_ema`,
`gradient_accumulation_steps`, and `weight_decay` unless the table is excluded from it.
"""

from typing import Any

import keras
import tensorflow as tf

from tfcurva.ops.placement import is_for_xla

_register = keras.saving.register_keras_serializable(package="tfcurva")
_MANY_VARIABLES = 64  # Fewer take Keras's own ops, and get its results to the last bit.
_ADAM_SCALARS = ("beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon")


class _LazyRows(keras.optimizers.Optimizer):
    """Comes before a Keras optimizer among the bases. The subclass writes that optimizer's formula for some rows."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if not isinstance(gradient, tf.IndexedSlices):
            super().update_step(gradient, variable, learning_rate)
            return
        indices, positions = tf.unique(gradient.indices)
        rows = tf.math.unsorted_segment_sum(tf.cast(gradient.values, variable.dtype), positions, tf.size(indices))
        rate = tf.cast(learning_rate, variable.dtype)
        change = self._row_change(self._get_variable_index(variable), indices, rows, rate)
        self.assign_add(variable, tf.IndexedSlices(change, indices))
        if not is_for_xla():
            # After a write by rows, TensorFlow copies a variable at each whole read, which is how `Embedding` looks up.
            tf.raw_ops.DisableCopyOnRead(resource=variable.handle)

    def _row_change(self, number: int, indices: tf.Tensor, gradient: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
        """Advances the state of the distinct rows `indices` of variable `number`, and returns what to add to them."""
        raise NotImplementedError

    def _write_rows(self, state: keras.Variable, indices: tf.Tensor, rows: tf.Tensor) -> None:
        self.assign(state, tf.IndexedSlices(rows, indices))


@_register
class LazyAdam(_LazyRows, keras.optimizers.Adam):
    """`keras.optimizers.Adam`, in which a row that a step did not use neither moves nor loses its moments.

    The bias correction counts all steps, as in PyTorch's `SparseAdam`.
    """

    _shared_inputs: list[tf.Tensor] | None = None  # During a step, those of TensorFlow's one op for Adam.

    def _backend_update_step(self, gradients: Any, variables: Any, learning_rate: Any) -> None:
        """Keras traces dozens of ops for each variable. With hundreds of relations, those take hundreds of MiB."""
        if len(variables) >= _MANY_VARIABLES and not (self.amsgrad or tf.distribute.has_strategy()):
            step = tf.cast(self.iterations + 1, tf.float32)
            scalars = (self.beta_1**step, self.beta_2**step, learning_rate, self.beta_1, self.beta_2, self.epsilon)
            self._shared_inputs = [tf.cast(scalar, tf.float32) for scalar in scalars]
        try:
            super()._backend_update_step(gradients, variables, learning_rate)
        finally:
            self._shared_inputs = None

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if self._shared_inputs is None or isinstance(gradient, tf.IndexedSlices) or variable.dtype != tf.float32:
            super().update_step(gradient, variable, learning_rate)
            return
        number = self._get_variable_index(variable)
        inputs = dict(zip(_ADAM_SCALARS, self._shared_inputs, strict=True))
        state = {"m": self._momentums[number].handle, "v": self._velocities[number].handle}
        tf.raw_ops.ResourceApplyAdam(var=variable.handle, grad=tf.cast(gradient, tf.float32), **state, **inputs)

    def _row_change(self, number: int, indices: tf.Tensor, gradient: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
        momentum = _read_rows(self._momentums[number], indices)
        momentum += (gradient - momentum) * (1 - self.beta_1)
        self._write_rows(self._momentums[number], indices, momentum)

        velocity = _read_rows(self._velocities[number], indices)
        velocity += (tf.square(gradient) - velocity) * (1 - self.beta_2)
        self._write_rows(self._velocities[number], indices, velocity)
        if self.amsgrad:
            velocity = tf.maximum(_read_rows(self._velocity_hats[number], indices), velocity)
            self._write_rows(self._velocity_hats[number], indices, velocity)

        step = tf.cast(self.iterations + 1, rate.dtype)
        corrected_rate = rate * tf.sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)
        return -corrected_rate * momentum / (tf.sqrt(velocity) + self.epsilon)


@_register
class LazyAdagrad(_LazyRows, keras.optimizers.Adagrad):
    """`keras.optimizers.Adagrad`, with the same results: a row without a gradient never moves there either."""

    def _row_change(self, number: int, indices: tf.Tensor, gradient: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
        squares = _read_rows(self._accumulators[number], indices) + tf.square(gradient)
        self._write_rows(self._accumulators[number], indices, squares)
        return -rate * gradient / tf.sqrt(squares + self.epsilon)


@_register
class LazySGD(_LazyRows, keras.optimizers.SGD):
    """`keras.optimizers.SGD`, in which a row that a step did not use neither moves nor loses its momentum."""

    def _row_change(self, number: int, indices: tf.Tensor, gradient: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
        descent = -rate * gradient
        if self.momentum == 0:
            return descent
        velocity = _read_rows(self.momentums[number], indices) * self.momentum + descent
        self._write_rows(self.momentums[number], indices, velocity)
        return velocity * self.momentum + descent if self.nesterov else velocity


_SAME_STATE_AS: dict[type, str] = {LazyAdam: "Adam", LazyAdagrad: "Adagrad", LazySGD: "SGD"}


def state_name(optimizer: keras.Optimizer) -> str:
    """Names an optimizer's state in a checkpoint, so that a lazy one and Keras's own go on from each other's."""
    inner = getattr(optimizer, "inner_optimizer", optimizer)  # Loss scaling wraps it.
    name = _SAME_STATE_AS.get(type(inner), type(inner).__name__)
    return name if inner is optimizer else f"Scaled{name}"


def _read_rows(state: keras.Variable, indices: tf.Tensor) -> tf.Tensor:
    return tf.gather(state.value, indices)  # On the Keras variable, this would first copy the whole of it.
