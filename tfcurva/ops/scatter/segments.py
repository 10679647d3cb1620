"""Which segment each position belongs to, in the one shape that the kernels and their lowering take."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import tensorflow as tf

INDEX, SORTED, POINTER = "index", "sorted", "pointer"
Length: TypeAlias = int | tf.Tensor  # A scalar of int64 where tracing cannot tell the length.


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
    if tensor.shape[axis] is not None:
        return tensor.shape[axis]
    # A vector's size is one node of a graph, where an entry of its shape is five.
    return tf.size(tensor, tf.int64) if tensor.shape.rank == 1 else tf.shape(tensor, tf.int64)[axis]


def shape_of(tensor: tf.Tensor) -> list[Length]:
    return [length_of(tensor, axis) for axis in range(tensor.shape.rank)]


def accumulator(dtype: tf.DType) -> tf.DType:
    """The type in which values of `dtype` are added up."""
    return tf.int64 if dtype.is_integer else tf.float64 if dtype == tf.float64 else tf.float32


def invalid(message: str) -> tf.errors.InvalidArgumentError:
    return tf.errors.InvalidArgumentError(None, None, message)
