"""`reduce` and `spread`, on the native kernels where they can run and on TensorFlow's own ops elsewhere."""

import dataclasses
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfcurva.ops.gradients import with_own_gradient
from tfcurva.ops.library import kernels
from tfcurva.ops.placement import lacks_kernels, must_lower
from tfcurva.ops.scatter import lowering, native
from tfcurva.ops.scatter.segments import POINTER, Length, Segments, length_of

_NO_LIMIT = (1 << 62) - 1


def largest(segments: Segments) -> Length:
    """The segments' largest value, or -1 if they have none."""
    if tf.executing_eagerly():
        return int(_check(segments, _NO_LIMIT).largest)
    # Where the segments are constants, this makes the result's length known when tracing.
    known = tf.get_static_value(segments.values)
    if known is not None:
        return int(known.max(initial=-1))
    if lacks_kernels():
        return tf.maximum(tf.reduce_max(tf.cast(segments.values, tf.int64)), -1)
    return _check(segments, _NO_LIMIT).largest


def checked(segments: Segments, num_positions: Length, num_segments: Length) -> Segments:
    """Checks the segments' bounds on the host. Under XLA, which cannot, it returns them unchecked."""
    if lacks_kernels():
        return segments
    most = num_positions if segments.form == POINTER else num_segments - 1
    return dataclasses.replace(segments, values=_check(segments, most).checked)


def reduce(
    src: tf.Tensor,
    segments: Segments,
    size: Length,
    reduction: str = "sum",
    rows: tf.Tensor | None = None,
    weights: tf.Tensor | None = None,
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """Returns the result and, for min and max, the position of each of its elements."""
    if reduction == "mul" and src.dtype.is_floating:
        return _product(src, segments, size), None
    return _reduce(src, segments, size, reduction, rows, weights)


def spread(src: tf.Tensor, segments: Segments, length: Length) -> tf.Tensor:
    """Copies each segment's row to its positions."""
    if not must_lower():
        return native.spread(src, segments, length)
    return lowering.spread(src, checked(segments, length, length_of(src, segments.axis)), length)


def _reduce(
    src: tf.Tensor, segments: Segments, size: Length, reduction: str, rows: tf.Tensor | None, weights: tf.Tensor | None
) -> tuple[tf.Tensor, tf.Tensor | None]:
    if not must_lower():
        return native.reduce(src, segments, size, reduction, rows, weights)
    length = length_of(src, segments.axis)
    if rows is not None:
        rows, length = checked(native.by_index(rows), length_of(rows, 0), length).values, length_of(rows, 0)
    return lowering.reduce(src, checked(segments, length, size), size, reduction, rows, weights)


def _check(segments: Segments, most: Length) -> Any:
    with tf.device("CPU"):
        return kernels.tfcurva_largest_segment(segments.values, most, **segments.attributes)


def _product(src: tf.Tensor, segments: Segments, size: Length) -> tf.Tensor:
    def product(factors: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            length = length_of(factors, segments.axis)
            others = _product_of_others(tf.cast(factors, tf.float64), segments, size)
            return spread(tf.convert_to_tensor(upstream), segments, length) * tf.cast(others, factors.dtype)

        return _reduce(tf.stop_gradient(factors), segments, size, "mul", None, None)[0], gradient

    return with_own_gradient(product, src)


def _product_of_others(factors: tf.Tensor, segments: Segments, size: Length) -> tf.Tensor:
    """Divides the product by each ordinary factor. Zeros, infinities and NaN do not divide, so they are counted."""

    def over_segment(values: tf.Tensor, reduction: str) -> tf.Tensor:
        return spread(reduce(values, segments, size, reduction)[0], segments, length_of(factors, segments.axis))

    def count_others(mask: tf.Tensor) -> tf.Tensor:
        return over_segment(tf.cast(mask, tf.int32), "sum") - tf.cast(mask, tf.int32)

    one = tf.ones_like(factors)
    is_zero, is_infinite, is_nan = tf.equal(factors, 0), tf.math.is_inf(factors), tf.math.is_nan(factors)
    ordinary = tf.where(is_zero | is_nan, one, tf.where(is_infinite, tf.sign(factors), factors))
    others = over_segment(ordinary, "mul") / ordinary
    # A single other zero enters as itself, and not as a constant, so that the second derivative is right.
    zeros, other_zeros = tf.where(is_zero, factors, 0 * one), count_others(is_zero)
    others *= tf.where(other_zeros == 1, over_segment(zeros, "sum") - zeros, tf.cast(other_zeros == 0, tf.float64))
    others *= tf.where(count_others(is_infinite) > 0, float("inf") * one, one)
    return others * tf.where(count_others(is_nan) > 0, float("nan") * one, one)
