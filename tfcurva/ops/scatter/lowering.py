"""The kernels again, in TensorFlow's own ops, for XLA and for GPUs. Results are equal, up to the order of sums."""

import math

import tensorflow as tf

from tfcurva.ops.scatter.segments import POINTER, Length, Segments, as_int64, ids_of_pointer, reshape, shape_of


def reduce(
    src: tf.Tensor, segments: Segments, size: Length, reduction: str, rows: tf.Tensor | None, weights: tf.Tensor | None
) -> tuple[tf.Tensor, tf.Tensor | None]:
    dtype = src.dtype
    wide = tf.int64 if dtype.is_integer else tf.float64 if dtype == tf.float64 else tf.float32
    src = tf.cast(src if rows is None else tf.gather(src, rows), wide)
    if weights is not None:
        src *= tf.cast(weights, wide)[:, None]
    shape, axis = shape_of(src), segments.axis
    outer, length, width = _product(shape[:axis]), shape[axis], _product(shape[axis + 1 :])
    # Positions in no segment go to a spare one at the end, since XLA would clamp a negative id.
    total = as_int64(outer) * as_int64(size)
    ids = _flat_ids(segments, outer, length, size)
    flat = reshape(src, [_product([outer, length]), width])
    counts = tf.math.unsorted_segment_sum(tf.ones_like(ids), ids, total + 1)[:, None]

    arg = None
    if reduction in ("min", "max"):
        positions = reshape(
            tf.broadcast_to(tf.range(as_int64(length)), tf.stack([as_int64(outer), as_int64(length)])), [-1, 1]
        )
        result, arg = _extreme(flat, ids, total + 1, positions, as_int64(length), reduction)
    elif reduction == "mul":
        result = tf.math.unsorted_segment_prod(flat, ids, total + 1)
    else:
        result = tf.math.unsorted_segment_sum(flat, ids, total + 1)
    if reduction == "mean":
        divisor = tf.cast(tf.maximum(counts, 1), wide)
        result = result // divisor if dtype.is_integer else result / divisor
    result_shape = [*shape[:axis], size, *shape[axis + 1 :]]
    return tf.cast(reshape(result[:-1], result_shape), dtype), None if arg is None else reshape(arg[:-1], result_shape)


def spread(src: tf.Tensor, segments: Segments, length: Length) -> tf.Tensor:
    shape, axis = shape_of(src), segments.axis
    outer, size, width = _product(shape[:axis]), shape[axis], _product(shape[axis + 1 :])
    # Through float32, so that the gradient's sums accumulate there.
    wide = tf.cast(src, tf.float32) if src.dtype in (tf.float16, tf.bfloat16) else src
    padded = tf.pad(reshape(wide, [_product([outer, size]), width]), [[0, 1], [0, 0]])
    gathered = tf.gather(padded, _flat_ids(segments, outer, length, size))
    return tf.cast(reshape(gathered, [*shape[:axis], length, *shape[axis + 1 :]]), src.dtype)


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
    best = tf.gather(getattr(tf.math, f"unsorted_segment_{reduction}")(values, ids, count), ids)
    # The first NaN wins, or else the first best value. A segment with neither holds only infinities past the fill.
    rank = tf.where(tf.not_equal(values, values), 0, tf.where(tf.equal(values, best), 1, 2))
    first = tf.math.unsorted_segment_min(tf.cast(rank, tf.int64) * (none + 1) + positions, ids, count)
    arg = tf.where(first < 3 * (none + 1), first % (none + 1), none)
    chosen = tf.where(tf.equal(tf.gather(arg, ids), positions), flat, tf.zeros_like(flat))
    return tf.math.unsorted_segment_sum(chosen, ids, count), arg
