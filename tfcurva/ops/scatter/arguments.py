"""Checks the arguments of the scatter family, and brings its many shapes to the one that the kernels take."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from tfcurva.ops.scatter import primitives
from tfcurva.ops.scatter.segments import INDEX, POINTER, Length, Segments, invalid, length_of, shape_of, shape_tensor

_DTYPES = (tf.float16, tf.bfloat16, tf.float32, tf.float64, tf.int32, tf.int64)


def as_values(values: Any, name: str = "src", *, floats_only: bool = False, like: tf.Tensor | None = None) -> tf.Tensor:
    tensor = tf.convert_to_tensor(values, dtype_hint=None if like is None else like.dtype)
    allowed = [like.dtype] if like is not None else _DTYPES[:4] if floats_only else _DTYPES
    if tensor.dtype not in allowed:
        raise ValueError(
            f"`{name}` must be {' or '.join(dtype.name for dtype in allowed)}, but is {tensor.dtype.name}."
        )
    if not tensor.shape.rank:
        raise ValueError(
            f"`{name}` needs a known rank of 1 or more, but has shape {tensor.shape}. Use tf.ensure_shape."
        )
    return tensor


def as_index(index: Any, name: str) -> tf.Tensor:
    tensor = tf.convert_to_tensor(index, dtype_hint=None if isinstance(index, np.ndarray) else tf.int64)
    if tensor.dtype not in (tf.int32, tf.int64) or not tensor.shape.rank:
        raise ValueError(
            f"`{name}` must be int32 or int64, of rank 1 or more, but is {tensor.dtype.name}{tensor.shape}."
        )
    return tensor


def require_shape(tensor: tf.Tensor, lengths: list[Length], name: str) -> tf.Tensor:
    static = [length if isinstance(length, int) else None for length in lengths]
    if not tensor.shape.is_compatible_with(static):
        raise invalid(f"`{name}` must have shape {tuple(static)}, but has shape {tensor.shape}.")
    if None in static or not tensor.shape.is_fully_defined():
        expected = tf.cast(shape_tensor(lengths), tf.int64)
        check = tf.debugging.assert_equal(tf.shape(tensor, tf.int64), expected, f"`{name}` has the wrong shape.")
        with tf.control_dependencies([check]):
            return tf.identity(tensor)
    return tensor


def result_length(segments: Segments, out: tf.Tensor | None, axis: int, dim_size: Any) -> Length:
    """`dim_size`, or else that of `out`, or else what the index needs. An `out` that differs is refused later."""
    if dim_size is None:
        if out is not None and out.shape.rank <= axis:
            raise invalid(f"`out` has shape {out.shape}, which lacks axis {axis}.")
        return primitives.largest(segments) + 1 if out is None else length_of(out, axis)
    known = tf.get_static_value(dim_size) if tf.is_tensor(dim_size) else np.asarray(dim_size)
    if known is None:
        return tf.cast(tf.ensure_shape(dim_size, []), tf.int64)
    if np.ndim(known) or not np.issubdtype(known.dtype, np.integer):
        raise ValueError(f"`dim_size` must be one integer, but is {dim_size!r}.")
    if known < 0:
        raise invalid(f"`dim_size` is {known}, but must not be negative.")
    return int(known)


@dataclass(frozen=True)
class Problem:
    """A reduction in the kernels' shape. Where the index varies after the reduced axis, that axis has moved last."""

    src: tf.Tensor
    out: tf.Tensor | None
    segments: Segments
    size: Length
    original_axis: int

    def restore(self, tensor: tf.Tensor) -> tf.Tensor:
        return _move_axis(tensor, self.segments.axis, self.original_axis)


def scatter_problem(src: tf.Tensor, index: Any, dim: int, out: Any, dim_size: Any) -> Problem:
    index, rank = as_index(index, "index"), src.shape.rank
    if not -rank <= dim < rank:
        raise ValueError(f"`dim` is {dim}, but `src` has rank {rank}.")
    axis = dim % rank
    given = Segments(index, INDEX, axis, "index")
    out = None if out is None else as_values(out, "out", like=src)
    size = result_length(given, out, axis, dim_size)
    out = _fit_out(out, src, axis, size)
    if index.shape.rank == 1:
        return Problem(
            src, out, Segments(_stretch(index, [length_of(src, axis)], src), INDEX, axis, "index"), size, axis
        )

    if index.shape.rank > rank:
        raise invalid(f"`index` of shape {index.shape} has more axes than `src` of shape {src.shape}.")
    # Checked before it is reshaped, so that an error names the user's position.
    index = primitives.checked(given, length_of(src, axis), size).values
    index = tf.reshape(index, shape_tensor(shape_of(index) + [1] * (rank - index.shape.rank)))
    if all(length == 1 for length in index.shape[axis + 1 :]):
        index = tf.reshape(index, shape_tensor(shape_of(index)[: axis + 1]))
        return Problem(src, out, Segments(_lists(index, src, length_of(src, axis)), INDEX, axis, "index"), size, axis)
    last = rank - 1
    index = _move_axis(_stretch(index, shape_of(src), src), axis, last)
    out = None if out is None else _move_axis(out, axis, last)
    return Problem(_move_axis(src, axis, last), out, Segments(index, INDEX, last, "index"), size, axis)


def ordered_segments(src: tf.Tensor, index: Any, form: str) -> Segments:
    """The segments of the `segment_*` and `gather_*` functions, which lie along the index's last axis."""
    name = "indptr" if form == POINTER else "index"
    index = as_index(index, name)
    if index.shape.rank > src.shape.rank:
        raise invalid(f"`{name}` of shape {index.shape} has more axes than `src` of shape {src.shape}.")
    if form == POINTER:
        index = with_first_bound(index)
    return Segments(_lists(index, src, length_of(index, -1)), form, index.shape.rank - 1, name)


def as_given(segments: Segments, index: Any) -> Segments:
    """For finding its largest entry, since an index that is stretched over an empty axis loses them all."""
    index = as_index(index, segments.argument)
    return replace(segments, values=with_first_bound(index) if segments.form == POINTER else index)


def with_first_bound(pointer: tf.Tensor) -> tf.Tensor:
    """An empty pointer means no segments, as `[0]` does."""
    if pointer.shape[-1]:
        return pointer
    missing = 1 if pointer.shape[-1] == 0 else tf.maximum(1 - length_of(pointer, -1), 0)
    return tf.concat([pointer, tf.zeros(shape_tensor([*shape_of(pointer)[:-1], missing]), pointer.dtype)], -1)


def segment_problem(src: tf.Tensor, index: Any, form: str, out: Any, dim_size: Any = None) -> Problem:
    segments = ordered_segments(src, index, form)
    out = None if out is None else as_values(out, "out", like=src)
    if form == POINTER:
        size = length_of(segments.values, -1) - 1
    else:
        require_shape(segments.values, [*shape_of(segments.values)[:-1], length_of(src, segments.axis)], "index")
        size = result_length(as_given(segments, index), out, segments.axis, dim_size)
    return Problem(src, _fit_out(out, src, segments.axis, size), segments, size, segments.axis)


def _fit_out(out: tf.Tensor | None, src: tf.Tensor, axis: int, size: Length) -> tf.Tensor | None:
    if out is None:
        return None
    lengths = shape_of(src)
    lengths[axis] = size
    return require_shape(out, lengths, "out")


def _lists(index: tf.Tensor, src: tf.Tensor, length: Length) -> tf.Tensor:
    """One list for all of `src`'s outer slices if that is what the index holds, and otherwise one for each."""
    if all(outer == 1 for outer in index.shape[:-1]):
        return _stretch(index if index.shape.rank == 1 else tf.reshape(index, [-1]), [length], src)
    return _stretch(index, [*shape_of(src)[: index.shape.rank - 1], length], src)


def _stretch(index: tf.Tensor, lengths: list[Length], src: tf.Tensor) -> tf.Tensor:
    static = [length if isinstance(length, int) else None for length in lengths]
    for axis, (has, needs) in enumerate(zip(index.shape, static, strict=True)):
        if None not in (has, needs) and has not in (1, needs):
            raise invalid(
                f"The index has {has} entries on its axis {axis}, but `src` of shape {src.shape} needs {needs}."
            )
    if None not in static and index.shape.as_list() == static:
        return index
    return tf.broadcast_to(index, shape_tensor(lengths))


def _move_axis(tensor: tf.Tensor, source: int, destination: int) -> tf.Tensor:
    order = [axis for axis in range(tensor.shape.rank) if axis != source]
    order.insert(destination, source)
    return tensor if source == destination else tf.transpose(tensor, order)
