"""Checks the arguments of the scatter family, and brings its many shapes to the one that the kernels take."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from tfcurva.ops.scatter import primitives
from tfcurva.ops.scatter.segments import INDEX, POINTER, Length, Segments, accumulator, invalid, length_of, shape_of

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


def as_out(out: Any, src: tf.Tensor) -> tf.Tensor | None:
    return None if out is None else as_values(out, "out", like=src)


def require_static_shape(tensor: tf.Tensor, lengths: list[int | None], name: str) -> tf.Tensor:
    """Compares only the lengths that are known when tracing."""
    if not tensor.shape.is_compatible_with(lengths):
        raise invalid(f"`{name}` must have shape {tuple(lengths)}, but has shape {tensor.shape}.")
    return tensor


def require_shape(tensor: tf.Tensor, lengths: list[Length], name: str) -> tf.Tensor:
    static = _static(lengths)
    require_static_shape(tensor, static, name)
    if None not in static and tensor.shape.is_fully_defined():
        return tensor
    # With only strings and int32 to print, an assertion needs no `tf.cond`, which is slow to trace.
    fits = tf.reduce_all(tf.equal(tf.shape(tensor, tf.int64), lengths))
    with tf.control_dependencies([tf.debugging.Assert(fits, [f"`{name}` has the wrong shape.", tf.shape(tensor)])]):
        return tf.identity(tensor)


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
    original_dtype: tf.DType

    def widened(self) -> "Problem":
        """The same problem in the accumulator's type, so that its result is rounded once."""
        wide = accumulator(self.src.dtype)
        if wide == self.src.dtype:
            return self
        return replace(self, src=tf.cast(self.src, wide), out=None if self.out is None else tf.cast(self.out, wide))

    def reduce(self, values: tf.Tensor, reduction: str = "sum") -> tf.Tensor:
        return primitives.reduce(values, self.segments, self.size, reduction)[0]

    def spread(self, values: tf.Tensor) -> tf.Tensor:
        return primitives.spread(values, self.segments, length_of(self.src, self.segments.axis))

    def counts(self) -> tf.Tensor:
        """Each segment's size, in the type of `src` and shaped to broadcast against the result."""
        lengths = shape_of(self.src)[: self.segments.axis + 1]
        counts = tf.cast(self.reduce(tf.ones(lengths, tf.int32)), self.src.dtype)
        return tf.reshape(counts, shape_of(counts) + [1] * (self.src.shape.rank - len(lengths)))

    def restore(self, result: tf.Tensor) -> tf.Tensor:
        """Gives a result the user's order of axes."""
        return _move_axis(result, self.segments.axis, self.original_axis)

    def finish(self, result: tf.Tensor) -> tf.Tensor:
        """Gives the result of a widened problem the user's type and order of axes."""
        return self.restore(tf.cast(result, self.original_dtype))


def scatter_problem(src: tf.Tensor, index: Any, dim: int, out: Any, dim_size: Any) -> Problem:
    index, rank = as_index(index, "index"), src.shape.rank
    if not -rank <= dim < rank:
        raise ValueError(f"`dim` is {dim}, but `src` has rank {rank}.")
    axis, out = dim % rank, as_out(out, src)
    given = Segments(index, INDEX, axis, "index")
    size = result_length(given, out, axis, dim_size)
    out = _fit_out(out, src, axis, size)
    segments = _lined_up(given, src, size)
    out = None if out is None else _move_axis(out, axis, segments.axis)
    return Problem(_move_axis(src, axis, segments.axis), out, segments, size, axis, src.dtype)


def _lined_up(given: Segments, src: tf.Tensor, size: Length) -> Segments:
    """Stretches a scatter's index over `src`. If it varies after the reduced axis, that axis moves last."""
    index, axis, rank = given.values, given.axis, src.shape.rank
    if index.shape.rank == 1:
        return stretched(given, src, length_of(src, axis))
    _require_no_more_axes(index, src, "index")
    # Checked before it is reshaped, so that an error names the user's position.
    index = primitives.checked(given, length_of(src, axis), size).values
    index = tf.reshape(index, shape_of(index) + [1] * (rank - index.shape.rank))
    if all(length == 1 for length in index.shape[axis + 1 :]):
        index = tf.reshape(index, shape_of(index)[: axis + 1])
        return stretched(replace(given, values=index), src, length_of(src, axis))
    return Segments(_move_axis(_stretch(index, shape_of(src), src), axis, rank - 1), INDEX, rank - 1, "index")


def ordered_segments(src: tf.Tensor, index: Any, form: str) -> Segments:
    """The segments of the `segment_*` and `gather_*` functions, which lie along the index's last axis.

    Take their largest entry before `stretched`, since an index that is stretched over an empty axis loses them all.
    """
    name = "indptr" if form == POINTER else "index"
    index = as_index(index, name)
    _require_no_more_axes(index, src, name)
    return Segments(with_first_bound(index) if form == POINTER else index, form, index.shape.rank - 1, name)


def stretched(segments: Segments, src: tf.Tensor, length: Length) -> Segments:
    """One list of `length` for all of `src`'s outer slices if that is what the index holds, or else one for each."""
    index, outer = segments.values, []
    if any(has != 1 for has in index.shape[:-1]):
        outer = shape_of(src)[: index.shape.rank - 1]
    elif index.shape.rank > 1:
        index = tf.reshape(index, [-1])
    return replace(segments, values=_stretch(index, [*outer, length], src))


def with_first_bound(pointer: tf.Tensor) -> tf.Tensor:
    """An empty pointer means no segments, as `[0]` does."""
    if pointer.shape[-1]:
        return pointer
    missing = 1 if pointer.shape[-1] == 0 else tf.maximum(1 - length_of(pointer, -1), 0)
    return tf.concat([pointer, tf.zeros([*shape_of(pointer)[:-1], missing], pointer.dtype)], -1)


def segment_problem(src: tf.Tensor, index: Any, form: str, out: Any, dim_size: Any = None) -> Problem:
    given = ordered_segments(src, index, form)
    axis, length = given.axis, length_of(given.values, -1)
    segments, out = stretched(given, src, length), as_out(out, src)
    if form == POINTER:
        size = length - 1
    else:
        require_shape(segments.values, [*shape_of(segments.values)[:-1], length_of(src, axis)], "index")
        size = result_length(given, out, axis, dim_size)
    return Problem(src, _fit_out(out, src, axis, size), segments, size, axis, src.dtype)


def _require_no_more_axes(index: tf.Tensor, src: tf.Tensor, name: str) -> None:
    if index.shape.rank > src.shape.rank:
        raise invalid(f"`{name}` of shape {index.shape} has more axes than `src` of shape {src.shape}.")


def _fit_out(out: tf.Tensor | None, src: tf.Tensor, axis: int, size: Length) -> tf.Tensor | None:
    if out is None:
        return None
    lengths = shape_of(src)
    lengths[axis] = size
    return require_shape(out, lengths, "out")


def _static(lengths: list[Length]) -> list[int | None]:
    return [length if isinstance(length, int) else None for length in lengths]


def _stretch(index: tf.Tensor, lengths: list[Length], src: tf.Tensor) -> tf.Tensor:
    static = _static(lengths)
    for axis, (has, needs) in enumerate(zip(index.shape, static, strict=True)):
        if None not in (has, needs) and has not in (1, needs):
            raise invalid(
                f"The index has {has} entries on its axis {axis}, but `src` of shape {src.shape} needs {needs}."
            )
    if None not in static and index.shape.as_list() == static:
        return index
    return tf.broadcast_to(index, lengths)


def _move_axis(tensor: tf.Tensor, source: int, destination: int) -> tf.Tensor:
    order = [axis for axis in range(tensor.shape.rank) if axis != source]
    order.insert(destination, source)
    return tensor if source == destination else tf.transpose(tensor, order)
