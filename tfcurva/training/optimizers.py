"""Keras's optimizers, made to update only the rows of an embedding table that a step used.

The gradient of a lookup is a `tf.IndexedSlices`: some rows, and their indices. Keras's own optimizers go over the
whole table for it, so their steps slow down as the table grows. These sum the gradients of repeated indices, and
apply the same formula to those rows alone. The other rows, and their state in the optimizer, stay as they are. Any
other gradient is left to Keras, and the state has the same variables in the same order.

Whatever makes every row take part still costs the whole table: a regularizer or a constraint on it, `use_ema`,
`gradient_accumulation_steps`, and `weight_decay` unless the table is excluded from it.
"""

from typing import Any

import keras
import tensorflow as tf

from tfcurva.kernels import _engine
from tfcurva.layers.stored_embedding import LEARNED_ROWS
from tfcurva.ops.placement import is_for_xla
from tfcurva.training.loss_scaling import without_loss_scaling

_register = keras.saving.register_keras_serializable(package="tfcurva")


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


@_register
class AdamWithRows(LazyAdam):
    """That of `train`. Learned rows take the steps of a `StoredEmbedding`, at `row_gain` times the rate."""

    def __init__(self, learning_rate: Any = 0.001, row_gain: float = 1.0, **kwargs: Any) -> None:
        super().__init__(learning_rate, **kwargs)
        self.row_gain = row_gain

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "row_gain": self.row_gain}

    def add_variable_from_reference(self, reference_variable: Any, name: Any = None, initializer: Any = "zeros") -> Any:
        if reference_variable.name != LEARNED_ROWS:
            return super().add_variable_from_reference(reference_variable, name, initializer)
        return self.add_variable((reference_variable.shape[0], 1), name=f"{LEARNED_ROWS}_{name}")

    def _row_change(self, number: int, indices: tf.Tensor, gradient: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
        if self._trainable_variables[number].name != LEARNED_ROWS:
            return super()._row_change(number, indices, gradient, rate)
        squares = _read_rows(self._velocities[number], indices) + tf.reduce_mean(tf.square(gradient), 1, keepdims=True)
        self._write_rows(self._velocities[number], indices, squares)
        return -(rate * self.row_gain) / (tf.sqrt(squares) + _engine.ADAGRAD_EPSILON) * gradient


_SAME_STATE_AS: dict[type, str] = {LazyAdam: "Adam", AdamWithRows: "Adam", LazyAdagrad: "Adagrad", LazySGD: "SGD"}


def state_name(optimizer: keras.Optimizer) -> str:
    """Names an optimizer's state in a checkpoint, so that a lazy one and Keras's own go on from each other's."""
    inner = without_loss_scaling(optimizer)
    name = _SAME_STATE_AS.get(type(inner), type(inner).__name__)
    return name if inner is optimizer else f"Scaled{name}"


def _read_rows(state: keras.Variable, indices: tf.Tensor) -> tf.Tensor:
    return tf.gather(state.value, indices)  # On the Keras variable, this would first copy the whole of it.
