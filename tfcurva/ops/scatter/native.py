"""The native kernels and their gradients. Each gradient is made of the same kernels, so it has one too."""

from typing import Any

import tensorflow as tf

from tfcurva.ops.library import kernels
from tfcurva.ops.scatter.segments import INDEX, POINTER, Length, Segments, accumulator, length_of, shape_of

_ToRowsAndWeights = tuple[Any, Any]  # Gradients. One that is not wanted is None.


def reduce(
    src: tf.Tensor,
    segments: Segments,
    size: Length,
    reduction: str = "sum",
    rows: tf.Tensor | None = None,
    weights: tf.Tensor | None = None,
) -> tuple[tf.Tensor, tf.Tensor | None]:
    # An input that is not used still needs a tensor, and one at hand costs nothing.
    result, arg, _ = kernels.tfcurva_reduce(
        src,
        segments.values,
        size,
        segments.values if rows is None else rows,
        src if weights is None else weights,
        axis=segments.axis,
        reduce=reduction,
        gathered=rows is not None,
        weighted=weights is not None,
        **segments.attributes,
    )
    if reduction not in ("min", "max"):
        return result, None
    arg.set_shape(result.shape)
    return result, arg


def spread(src: tf.Tensor, segments: Segments, length: Length, arg: tf.Tensor | None = None) -> tf.Tensor:
    """With `arg`, each element goes only to the position that it names."""
    return kernels.tfcurva_spread(
        src,
        segments.values,
        length,
        0 if arg is None else arg,
        axis=segments.axis,
        masked=arg is not None,
        **segments.attributes,
    )


def _segments_of(op: tf.Operation) -> Segments:
    return Segments(op.inputs[1], op.get_attr("form").decode(), op.get_attr("axis"), op.get_attr("argument").decode())


def by_index(index: tf.Tensor) -> Segments:
    return Segments(index, INDEX, 0, "indices")


def _dense(gradient: Any, like: tf.Tensor) -> tf.Tensor:
    """A gradient that comes from `tf.gather` is IndexedSlices, and may have lost its static shape."""
    gradient = tf.convert_to_tensor(gradient)
    return gradient if gradient.shape == like.shape else tf.ensure_shape(gradient, like.shape)


def _is_wanted(op: tf.Operation, input_number: int) -> bool:
    """In eager mode, a tape says which inputs it does not watch. In a graph, what is not used is pruned."""
    return input_number not in (getattr(op, "skip_input_indices", None) or ())


@tf.RegisterGradient("TfcurvaSpread")
def _spread_gradient(op: tf.Operation, gradient: Any) -> list[tf.Tensor | None]:
    src, _, length, arg = op.inputs
    segments, gradient = _segments_of(op), _dense(gradient, op.outputs[0])
    if op.get_attr("masked"):
        is_chosen = spread(tf.ones_like(arg), segments, length, arg) > 0
        gradient = tf.where(is_chosen, gradient, tf.zeros_like(gradient))
    return [reduce(gradient, segments, length_of(src, segments.axis))[0], None, None, None]


@tf.RegisterGradient("TfcurvaReduce")
def _reduce_gradient(op: tf.Operation, gradient: Any, *_: Any) -> list[tf.Tensor | None]:
    """`mul` never comes here: its gradient is built from other reductions."""
    src, (result, arg, counts) = op.inputs[0], op.outputs
    segments, reduction, gradient = _segments_of(op), op.get_attr("reduce").decode(), _dense(gradient, result)
    if reduction == "mean":  # A count can be too large for a 16-bit float.
        wide = accumulator(src.dtype)
        gradient = _dense(tf.cast(tf.cast(gradient, wide) / tf.cast(tf.maximum(counts, 1), wide), src.dtype), result)
    arg = arg if reduction in ("min", "max") else None
    if not op.get_attr("gathered"):
        return [spread(gradient, segments, length_of(src, segments.axis), arg), None, None, None, None]
    weights = op.inputs[4] if op.get_attr("weighted") else None
    to_src, to_weights = (_gathered_sum_gradient if arg is None else _gathered_extreme_gradient)(op, gradient, weights)
    return [to_src, None, None, None, to_weights]


def _gathered_sum_gradient(op: tf.Operation, gradient: tf.Tensor, weights: tf.Tensor | None) -> _ToRowsAndWeights:
    """The gradient of a gathered sum is a gathered sum over the reversed edges."""
    src, rows, segments = op.inputs[0], op.inputs[3], _segments_of(op)
    ids, padding = segments.values, None
    if segments.form == POINTER:
        first, last = tf.cast(ids[0], tf.int64), tf.cast(ids[-1], tf.int64)
        padding = [[first, length_of(rows, 0) - last]]
        ids = spread(tf.range(tf.size(ids) - 1), segments, last)[first:]
        rows, weights = rows[first:last], None if weights is None else weights[first:last]
    to_src = reduce(gradient, by_index(rows), length_of(src, 0), "sum", ids, weights)[0] if _is_wanted(op, 0) else None
    if weights is None or not _is_wanted(op, 4):
        return to_src, None
    to_weights = kernels.tfcurva_dot_rows(gradient, ids, src, rows)
    return to_src, to_weights if padding is None else tf.pad(to_weights, padding)


def _gathered_extreme_gradient(op: tf.Operation, gradient: tf.Tensor, weights: tf.Tensor | None) -> _ToRowsAndWeights:
    """Each element's gradient goes to the row that won. An empty segment's goes to a spare row past the last."""
    src, rows, arg = op.inputs[0], op.inputs[3], op.outputs[1]
    num_rows, width = shape_of(src)
    by_edge, gradient = by_index(tf.reshape(arg, [-1])), tf.reshape(gradient, [-1])
    num_elements, stride = length_of(gradient, 0), tf.cast(tf.maximum(width, 1), tf.int64)
    row_starts = tf.concat([tf.cast(rows, tf.int64), [num_rows]], 0) * width
    starts = tf.reshape(spread(row_starts, by_edge, num_elements), [-1, stride])
    by_element = by_index(tf.reshape(starts + tf.range(stride), [-1]))
    to_src = to_weights = None
    if _is_wanted(op, 0):
        scaled = gradient if weights is None else gradient * spread(tf.pad(weights, [[0, 1]]), by_edge, num_elements)
        to_src = tf.reshape(reduce(scaled, by_element, (num_rows + 1) * width)[0], [num_rows + 1, width])[:-1]
    if weights is not None and _is_wanted(op, 4):
        chosen = spread(tf.reshape(tf.pad(src, [[0, 1], [0, 0]]), [-1]), by_element, num_elements)
        to_weights = reduce(gradient * chosen, by_edge, length_of(rows, 0) + 1)[0][:-1]
    return to_src, to_weights


@tf.RegisterGradient("TfcurvaDotRows")
def _dot_rows_gradient(op: tf.Operation, gradient: Any) -> list[tf.Tensor | None]:
    left, left_rows, right, right_rows = op.inputs
    gradient = tf.convert_to_tensor(gradient)
    to_left = reduce(right, by_index(left_rows), length_of(left, 0), "sum", right_rows, gradient)[0]
    to_right = reduce(left, by_index(right_rows), length_of(right, 0), "sum", left_rows, gradient)[0]
    return [to_left, None, to_right, None]


tf.no_gradient("TfcurvaLargestSegment")
