"""Softmax, logsumexp and standard deviation by segment. They take floats, and compute 16-bit ones in float32."""

import math
from typing import Any

import tensorflow as tf

from tfcurva.ops.scatter.arguments import Problem, as_values, scatter_problem


def scatter_softmax(src: Any, index: Any, dim: int = -1, dim_size: Any = None) -> tf.Tensor:
    """The softmax within each segment, in the shape of `src`. `-inf` masks an element, even a whole segment."""
    groups = _in_wide_floats(src, index, dim, None, dim_size)
    weights = tf.exp(_below_peak(groups))
    return groups.finish(weights * groups.spread(tf.math.reciprocal(_replace(groups.reduce(weights), 0, 1))))


def scatter_log_softmax(src: Any, index: Any, dim: int = -1, eps: float = 1e-12, dim_size: Any = None) -> tf.Tensor:
    """The logarithm of `scatter_softmax`. `eps` has no effect."""
    groups = _in_wide_floats(src, index, dim, None, dim_size)
    shifted = _below_peak(groups)
    return groups.finish(shifted - groups.spread(tf.math.log(_replace(groups.reduce(tf.exp(shifted)), 0, 1))))


def scatter_logsumexp(
    src: Any, index: Any, dim: int = -1, out: Any = None, dim_size: Any = None, eps: float = 1e-12
) -> tf.Tensor:
    """`log(exp(out) + sum(exp(src)))` for each segment. An empty one gives 0, or its `out`. `eps` has no effect."""
    groups = _in_wide_floats(src, index, dim, out, dim_size)
    peaks = _peaks(groups)
    if groups.out is not None:
        peaks = tf.maximum(peaks, tf.stop_gradient(groups.out))
    is_empty = groups.counts() == 0
    shift = tf.where(tf.math.is_finite(peaks), peaks, tf.zeros_like(peaks))
    totals = groups.reduce(tf.exp(groups.src - groups.spread(shift)))
    if groups.out is not None:
        totals += tf.exp(tf.where(is_empty, shift, groups.out) - shift)
    result = tf.where(totals == 0, tf.cast(-math.inf, totals.dtype), tf.math.log(_replace(totals, 0, 1)) + shift)
    return groups.finish(tf.where(is_empty, tf.zeros_like(result) if groups.out is None else groups.out, result))


def scatter_std(
    src: Any, index: Any, dim: int = -1, out: Any = None, dim_size: Any = None, unbiased: bool = True
) -> tf.Tensor:
    """`sqrt((out + squared deviations) / d)`, where `d` is the count, less 1 if `unbiased`, and at least 1."""
    groups = _in_wide_floats(src, index, dim, out, dim_size)
    # From the maximum first, so that a large offset loses nothing and equal values deviate by exactly 0.
    shifted = groups.src - groups.spread(_peaks(groups))
    squares = groups.reduce(tf.square(shifted - groups.spread(groups.reduce(shifted, "mean"))))
    counts = groups.counts()
    if groups.out is not None:
        squares += tf.where(counts == 0, tf.zeros_like(groups.out), groups.out)
    variances = squares / tf.maximum(counts - int(unbiased), 1)
    result = tf.where(variances == 0, tf.zeros_like(variances), tf.sqrt(_replace(variances, 0, 1)))
    return groups.finish(result if groups.out is None else tf.where(counts == 0, groups.out, result))


def _in_wide_floats(src: Any, index: Any, dim: int, out: Any, dim_size: Any) -> Problem:
    return scatter_problem(as_values(src, floats_only=True), index, dim, out, dim_size).widened()


def _peaks(groups: Problem) -> tf.Tensor:
    """Each segment's maximum, as a shift that does not change the result and so has no gradient."""
    return groups.reduce(tf.stop_gradient(groups.src), "max")


def _below_peak(groups: Problem) -> tf.Tensor:
    return groups.src - groups.spread(_replace(_peaks(groups), -math.inf, 0))


def _replace(values: tf.Tensor, old: float, new: float) -> tf.Tensor:
    return tf.where(values == old, tf.cast(new, values.dtype), values)
