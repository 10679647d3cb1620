"""The kernels again, in TensorFlow's own ops, for XLA and for GPUs. Results are equal, up to the order of sums."""

import math

import tensorflow as tf

from tfcurva.ops.scatter.segments import POINTER, Length, Segments, accumulator, shape_of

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
    wide = dtype if dtype.is_integer and reduction != "mean" else accumulator(dtype)
    src = tf.cast(src if rows is None else tf.gather(src, rows), wide)
    if weights is not None:
        src *= tf.cast(weights, wide)[:, None]
    shape, axis = shape_of(src), segments.axis
    outer, length, width = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    flat = tf.reshape(src, [outer * length, width])
    ids, count = _flat_ids(segments, outer, length, size), outer * size + 1

    arg = None
    if reduction in ("min", "max"):
        positions = tf.tile(tf.range(length, dtype=tf.int64), [outer])[:, None]
        result, arg = _extreme(flat, ids, count, positions, length, reduction)
    else:
        result = _by_segment("mul" if reduction == "mul" else "sum", flat, ids, count)
    if reduction == "mean":
        counts = _by_segment("sum", tf.ones_like(ids, tf.int32), ids, count)
        divisor = tf.maximum(tf.cast(counts, wide), 1)[:, None]
        result = result // divisor if dtype.is_integer else result / divisor
    shape[axis] = size
    return tf.cast(tf.reshape(result[:-1], shape), dtype), None if arg is None else tf.reshape(arg[:-1], shape)


def spread(src: tf.Tensor, segments: Segments, length: Length) -> tf.Tensor:
    shape, axis = shape_of(src), segments.axis
    outer, size, width = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    # Through float32, so that the gradient's sums accumulate there.
    wide = tf.cast(src, tf.float32) if src.dtype in (tf.float16, tf.bfloat16) else src
    with_spare_row = tf.concat([tf.reshape(wide, [outer * size, width]), tf.zeros([1, width], wide.dtype)], 0)
    gathered = tf.gather(with_spare_row, _flat_ids(segments, outer, length, size))
    shape[axis] = length
    return tf.cast(tf.reshape(gathered, shape), src.dtype)


def _by_segment(reduction: str, values: tf.Tensor, ids: tf.Tensor, count: Length) -> tf.Tensor:
    if values.dtype != tf.int64:
        return _SEGMENT_OPS[reduction](values, ids, count)
    with tf.device("CPU"):  # A GPU has no kernel for int64. Nothing that reduces floats comes here.
        return _SEGMENT_OPS[reduction](values, ids, count)


def _flat_ids(segments: Segments, outer: Length, length: Length, size: Length) -> tf.Tensor:
    """Numbers the segments through all outer slices.

    Positions in no segment go to a spare one at the end, since XLA would clamp a negative id.
    """
    values = tf.cast(segments.values, tf.int64)
    ids = _ids_of_pointer(values, length) if segments.form == POINTER else values
    ids = tf.reshape(ids, [1 if ids.shape.rank == 1 else outer, length])
    starts = tf.range(outer, dtype=tf.int64)[:, None] * size
    return tf.reshape(tf.where(ids >= 0, ids + starts, outer * size), [-1])


def _ids_of_pointer(pointer: tf.Tensor, num_positions: Length) -> tf.Tensor:
    """The segment of each position, and -1 where there is none."""
    spare = num_positions + 1  # tf.searchsorted fails when there is nothing to search for.
    positions = tf.broadcast_to(tf.range(spare, dtype=tf.int64), [*shape_of(pointer)[:-1], spare])
    ids = tf.searchsorted(pointer, positions, "right", tf.int64) - 1
    return tf.where(positions < pointer[..., -1:], ids, -1)[..., :-1]


def _extreme(
    flat: tf.Tensor, ids: tf.Tensor, count: Length, positions: tf.Tensor, none: Length, reduction: str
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
