"""Which segment each position belongs to, in the one shape that the kernels and their lowering take."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import tensorflow as tf

INDEX, SORTED, POINTER = "index", "sorted", "pointer"
Length: TypeAlias = int | tf.Tensor


@dataclass(frozen=True)
class Segments:
    """Segments along `axis` of a tensor. `values` is one list, or has that tensor's axes before `axis` in front."""

    values: tf.Tensor
    form: str
    axis: int
    argument: str  # The user's name for `values`.

    @property
    def attributes(self) -> dict[str, Any]:
        return {"form": self.form, "argument": self.argument}


def length_of(tensor: tf.Tensor, axis: int) -> Length:
    length = tensor.shape[axis]
    return tf.shape(tensor, tf.int64)[axis] if length is None else length


def shape_of(tensor: tf.Tensor) -> list[Length]:
    return [length_of(tensor, axis) for axis in range(tensor.shape.rank)]


def as_int64(length: Length) -> tf.Tensor:
    return tf.cast(length, tf.int64) if tf.is_tensor(length) else tf.constant(length, tf.int64)


def shape_tensor(lengths: list[Length]) -> Any:
    return lengths if all(isinstance(n, int) for n in lengths) else tf.stack([as_int64(n) for n in lengths])


def reshape(tensor: tf.Tensor, lengths: list[Length]) -> tf.Tensor:
    return tf.reshape(tensor, shape_tensor(lengths))


def ids_of_pointer(pointer: tf.Tensor, num_positions: Length) -> tf.Tensor:
    """The segment of each position, and -1 where there is none. Made of TensorFlow's own ops, which XLA compiles."""
    pointer = tf.cast(pointer, tf.int64)
    spare = num_positions + 1  # tf.searchsorted fails when there is nothing to search for.
    positions = tf.broadcast_to(tf.range(as_int64(spare)), shape_tensor([*shape_of(pointer)[:-1], spare]))
    ids = tf.searchsorted(pointer, positions, "right", tf.int64) - 1
    return tf.where(positions < pointer[..., -1:], ids, -1)[..., :-1]


def invalid(message: str) -> tf.errors.InvalidArgumentError:
    return tf.errors.InvalidArgumentError(None, None, message)
