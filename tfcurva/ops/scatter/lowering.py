"""The kernels again, in TensorFlow's own ops, for XLA and for GPUs. Results are equal, up to the order of sums."""

import math

import tensorflow as tf

from tfcurva.ops.scatter.segments import (
    POINTER,
    Length,
    Segments,
    as_int64,
    ids_of_pointer,
    reshape,
    shape_of,
    shape_tensor,
)

_SEGMENT_OPS = {
    "sum": tf.math.unsorted_segment_sum,
    "mul": tf.math.unsorted_segment_prod,
    "min": tf.math.unsorted_segment_min,
    "max": tf.math.unsorted_segment_max,
}


def reduce(
    src: tf.Tensor, segments: Segments, size: Length, reduction: str, rows: tf.Tensor | None, weights: tf.Tensor | None
) -> tuple[tf.Tensor, tf.Tensor | None]:
    dtype = src.dtype
    wide = _accumulator(dtype, reduction)
    src = tf.cast(src if rows is None else tf.gather(src, rows), wide)
    if weights is not None:
        src *= tf.cast(weights, wide)[:, None]
    shape, axis = shape_of(src), segments.axis
    outer, length, width = _product(shape[:axis]), shape[axis], _product(shape[axis + 1 :])
    # Positions in no segment go to a spare one at the end, since XLA would clamp a negative id.
    total = as_int64(outer) * as_int64(size)
    ids = _flat_ids(segments, outer, length, size)
    flat = reshape(src, [_product([outer, length]), width])

    arg = None
    if reduction in ("min", "max"):
        positions = reshape(
            tf.broadcast_to(tf.range(as_int64(length)), tf.stack([as_int64(outer), as_int64(length)])), [-1, 1]
        )
        result, arg = _extreme(flat, ids, total + 1, positions, as_int64(length), reduction)
    else:
        result = _by_segment("mul" if reduction == "mul" else "sum", flat, ids, total + 1)
    if reduction == "mean":
        counts = _by_segment("sum", tf.ones_like(ids, tf.int32), ids, total + 1)
        divisor = tf.maximum(tf.cast(counts, wide), 1)[:, None]
        result = result // divisor if dtype.is_integer else result / divisor
    result_shape = [*shape[:axis], size, *shape[axis + 1 :]]
    return tf.cast(reshape(result[:-1], result_shape), dtype), None if arg is None else reshape(arg[:-1], result_shape)


def spread(src: tf.Tensor, segments: Segments, length: Length) -> tf.Tensor:
    shape, axis = shape_of(src), segments.axis
    outer, size, width = _product(shape[:axis]), shape[axis], _product(shape[axis + 1 :])
    # Through float32, so that the gradient's sums accumulate there.
    wide = tf.cast(src, tf.float32) if src.dtype in (tf.float16, tf.bfloat16) else src
    spare_row = tf.zeros(shape_tensor([1, width]), wide.dtype)
    padded = tf.concat([reshape(wide, [_product([outer, size]), width]), spare_row], 0)
    gathered = tf.gather(padded, _flat_ids(segments, outer, length, size))
    return tf.cast(reshape(gathered, [*shape[:axis], length, *shape[axis + 1 :]]), src.dtype)


def _accumulator(dtype: tf.DType, reduction: str) -> tf.DType:
    if dtype.is_integer:
        return tf.int64 if reduction == "mean" else dtype
    return tf.float64 if dtype == tf.float64 else tf.float32


def _by_segment(reduction: str, values: tf.Tensor, ids: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    if values.dtype != tf.int64:
        return _SEGMENT_OPS[reduction](values, ids, count)
    with tf.device("CPU"):  # A GPU has no kernel for int64. Nothing that reduces floats comes here.
        return _SEGMENT_OPS[reduction](values, ids, count)


def _product(lengths: list[Length]) -> Length:
    return math.prod(lengths if all(isinstance(n, int) for n in lengths) else map(as_int64, lengths))


def _flat_ids(segments: Segments, outer: Length, length: Length, size: Length) -> tf.Tensor:
    """Numbers the segments through all outer slices."""
    ids = ids_of_pointer(segments.values, length) if segments.form == POINTER else tf.cast(segments.values, tf.int64)
    ids = reshape(ids, [1 if ids.shape.rank == 1 else outer, length])
    starts = tf.range(as_int64(outer))[:, None] * as_int64(size)
    return tf.reshape(tf.where(ids < 0, as_int64(outer) * as_int64(size), ids + starts), [-1])


def _extreme(
    flat: tf.Tensor, ids: tf.Tensor, count: tf.Tensor, positions: tf.Tensor, none: tf.Tensor, reduction: str
) -> tuple[tf.Tensor, tf.Tensor]:
    """TensorFlow's own max skips NaN, shares a gradient among ties, and fills with the lowest finite float."""
    values = tf.stop_gradient(flat)
    best = tf.gather(_by_segment(reduction, values, ids, count), ids)
    # The first NaN wins, or else the first best value. A segment with neither holds only infinities past the fill.
    rank = tf.where(tf.not_equal(values, values), 0, tf.where(tf.equal(values, best), 1, 2))
    keys = tf.cast(rank, tf.int64) * (none + 1) + positions
    key_of_none = 2 * (none + 1) + none
    # float64 holds each key exactly, and a GPU can reduce it.
    first = _by_segment("min", tf.cast(keys, tf.float64), ids, count)
    arg = tf.cast(tf.minimum(first, tf.cast(key_of_none, tf.float64)), tf.int64) % (none + 1)
    chosen = tf.where(tf.equal(tf.gather(arg, ids), positions), flat, tf.zeros_like(flat))
    return _by_segment("sum", chosen, ids, count), arg
