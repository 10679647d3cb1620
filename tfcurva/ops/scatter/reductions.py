"""scatter, segment and gather, with the names, argument order and defaults of torch_scatter.

`out` is a starting value, and is never written to. An empty segment gives 0, or 1 for a product, or else its
`out`. The named min and max forms return `(values, arg)`; ties go to the lowest position, and NaN wins.
"""

from typing import Any

import tensorflow as tf

from tfcurva.ops.placement import must_lower
from tfcurva.ops.scatter import arguments, primitives
from tfcurva.ops.scatter.arguments import Problem, as_index, as_out, as_values, require_shape
from tfcurva.ops.scatter.segments import INDEX, POINTER, SORTED, Length, Segments, invalid, length_of, shape_of

WithArg = tuple[tf.Tensor, tf.Tensor]
_SEGMENT_REDUCTIONS = ("sum", "add", "mean", "min", "max")


def scatter(
    src: Any, index: Any, dim: int = -1, out: Any = None, dim_size: Any = None, reduce: str = "sum"
) -> tf.Tensor:
    """Reduces axis `dim` of `src` into the segments that `index` names, in any order.

    A vector `index` lies along `dim`. One of higher rank lines up with the leading axes of `src`, and stretches.
    The result's length on that axis is that of `out`, or `dim_size`, or `max(index) + 1`.
    `reduce` is sum, add, mul, mean, min or max.
    """
    reduction = _named(reduce, (*_SEGMENT_REDUCTIONS, "mul"))
    return _solve(arguments.scatter_problem(as_values(src), index, dim, out, dim_size), reduction)


def segment_coo(src: Any, index: Any, out: Any = None, dim_size: Any = None, reduce: str = "sum") -> tf.Tensor:
    """Like `scatter` along axis `rank(index) - 1`, and faster, for an `index` that never falls."""
    reduction = _named(reduce, _SEGMENT_REDUCTIONS)
    return _solve(arguments.segment_problem(as_values(src), index, SORTED, out, dim_size), reduction)


def segment_csr(src: Any, indptr: Any, out: Any = None, reduce: str = "sum") -> tf.Tensor:
    """Reduces `src[indptr[i]:indptr[i + 1]]` for each `i`, along axis `rank(indptr) - 1`."""
    reduction = _named(reduce, _SEGMENT_REDUCTIONS)
    return _solve(arguments.segment_problem(as_values(src), indptr, POINTER, out), reduction)


def gather_coo(src: Any, index: Any, out: Any = None) -> tf.Tensor:
    """Gives `src[index[j]]` at `j`, along axis `rank(index) - 1`, for an `index` that never falls."""
    src = as_values(src)
    given = arguments.ordered_segments(src, index, SORTED)
    length = length_of(given.values, -1)
    return _gather(src, arguments.stretched(given, src, length), length, as_out(out, src))


def gather_csr(src: Any, indptr: Any, out: Any = None) -> tf.Tensor:
    """Repeats `src[i]` over `indptr[i]:indptr[i + 1]`. Positions in no segment hold 0, or their `out`."""
    src = as_values(src)
    given = arguments.ordered_segments(src, indptr, POINTER)
    segments = arguments.stretched(given, src, length_of(given.values, -1))
    require_shape(segments.values, [*shape_of(segments.values)[:-1], length_of(src, segments.axis) + 1], "indptr")
    out = as_out(out, src)
    if out is not None:
        return _gather(src, segments, arguments.result_length(segments, out, segments.axis, None), out)
    last = primitives.largest(given)
    return _gather(src, segments, max(last, 0) if isinstance(last, int) else tf.maximum(last, 0), None)


def gather_reduce(
    rows: Any,
    indices: Any,
    segments: Any = None,
    *,
    offsets: Any = None,
    dim_size: Any = None,
    weights: Any = None,
    reduce: str = "sum",
) -> tf.Tensor:
    """`out[s] = reduce(weights[e] * rows[indices[e]] for each edge e of segment s)`, with no tensor per edge.

    Args:
        rows: `[U, D]`.
        indices: `[E]` positions in `rows`.
        segments: `[E]`, each edge's segment, in any order. `dim_size` is their number.
        offsets: Instead of `segments`, a CSR pointer into the edges. This is the faster form.
        weights: `[E]`, optional. The mean still divides by the number of edges.
        reduce: sum, mean, min or max.
    """
    return _gathered(rows, indices, segments, offsets, dim_size, weights, _named(reduce, _SEGMENT_REDUCTIONS))[0]


def take_rows(rows: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """`tf.gather(rows, indices)` for a vector of indices, with a gradient that is several times as fast."""
    if must_lower():
        return tf.gather(rows, indices)
    return primitives.spread(rows, Segments(indices, INDEX, 0, "indices"), length_of(indices, 0))


def gather_max(rows: Any, indices: Any, segments: Any, offsets: Any, dim_size: Any) -> tuple[tf.Tensor, Any]:
    """`gather_reduce` by `max`, and the edge that won each value, or else the number of edges."""
    return _gathered(rows, indices, segments, offsets, dim_size, None, "max")


def _gathered(
    rows: Any, indices: Any, segments: Any, offsets: Any, dim_size: Any, weights: Any, reduction: str
) -> tuple[tf.Tensor, tf.Tensor | None]:
    rows, indices = as_values(rows, "rows"), as_index(indices, "indices")
    if (segments is None) == (offsets is None):
        raise ValueError("Give either `segments` or `offsets`.")
    name = "segments" if offsets is None else "offsets"
    groups = as_index(segments if offsets is None else offsets, name)
    if (rows.shape.rank, indices.shape.rank, groups.shape.rank) != (2, 1, 1):
        shapes = f"{rows.shape}, {indices.shape} and {groups.shape}"
        raise invalid(f"`rows` must be a matrix, and `indices` and `{name}` vectors, but they have shapes {shapes}.")
    if offsets is None:
        grouping = Segments(_one_per_edge(groups, indices, name), INDEX, 0, name)
        size = arguments.result_length(grouping, None, 0, dim_size)
    else:
        grouping = Segments(arguments.with_first_bound(groups), POINTER, 0, name)
        size = length_of(grouping.values, 0) - 1
    if weights is not None:
        weights = _one_per_edge(as_values(weights, "weights", like=rows), indices, "weights")
    return primitives.reduce(rows, grouping, size, reduction, indices, weights)


def scatter_sum(src: Any, index: Any, dim: int = -1, out: Any = None, dim_size: Any = None) -> tf.Tensor:
    return scatter(src, index, dim, out, dim_size, "sum")


def scatter_mul(src: Any, index: Any, dim: int = -1, out: Any = None, dim_size: Any = None) -> tf.Tensor:
    return scatter(src, index, dim, out, dim_size, "mul")


def scatter_mean(src: Any, index: Any, dim: int = -1, out: Any = None, dim_size: Any = None) -> tf.Tensor:
    return scatter(src, index, dim, out, dim_size, "mean")


def scatter_min(src: Any, index: Any, dim: int = -1, out: Any = None, dim_size: Any = None) -> WithArg:
    return _with_arg(arguments.scatter_problem(as_values(src), index, dim, out, dim_size), "min")


def scatter_max(src: Any, index: Any, dim: int = -1, out: Any = None, dim_size: Any = None) -> WithArg:
    return _with_arg(arguments.scatter_problem(as_values(src), index, dim, out, dim_size), "max")


def segment_sum_coo(src: Any, index: Any, out: Any = None, dim_size: Any = None) -> tf.Tensor:
    return segment_coo(src, index, out, dim_size, "sum")


def segment_mean_coo(src: Any, index: Any, out: Any = None, dim_size: Any = None) -> tf.Tensor:
    return segment_coo(src, index, out, dim_size, "mean")


def segment_min_coo(src: Any, index: Any, out: Any = None, dim_size: Any = None) -> WithArg:
    return _with_arg(arguments.segment_problem(as_values(src), index, SORTED, out, dim_size), "min")


def segment_max_coo(src: Any, index: Any, out: Any = None, dim_size: Any = None) -> WithArg:
    return _with_arg(arguments.segment_problem(as_values(src), index, SORTED, out, dim_size), "max")


def segment_sum_csr(src: Any, indptr: Any, out: Any = None) -> tf.Tensor:
    return segment_csr(src, indptr, out, "sum")


def segment_mean_csr(src: Any, indptr: Any, out: Any = None) -> tf.Tensor:
    return segment_csr(src, indptr, out, "mean")


def segment_min_csr(src: Any, indptr: Any, out: Any = None) -> WithArg:
    return _with_arg(arguments.segment_problem(as_values(src), indptr, POINTER, out), "min")


def segment_max_csr(src: Any, indptr: Any, out: Any = None) -> WithArg:
    return _with_arg(arguments.segment_problem(as_values(src), indptr, POINTER, out), "max")


scatter_add, segment_add_coo, segment_add_csr = scatter_sum, segment_sum_coo, segment_sum_csr


def _named(reduce: str, allowed: tuple[str, ...]) -> str:
    if reduce not in allowed:
        raise ValueError(f"`reduce` must be one of {', '.join(allowed)}, but is {reduce!r}.")
    return "sum" if reduce == "add" else reduce


def _one_per_edge(values: tf.Tensor, indices: tf.Tensor, name: str) -> tf.Tensor:
    """The kernel compares the two lengths as it runs, so only its lowering needs an assertion."""
    if must_lower():
        return require_shape(values, shape_of(indices), name)
    return arguments.require_static_shape(values, indices.shape.as_list(), name)


def _with_arg(problem: Problem, reduction: str) -> WithArg:
    values, arg = _extremes(problem, reduction)
    return problem.restore(values), problem.restore(tf.cast(arg, tf.int64))


def _extremes(problem: Problem, reduction: str) -> WithArg:
    result, arg = primitives.reduce(problem.src, problem.segments, problem.size, reduction)
    out = problem.out
    if out is None:
        return result, arg
    arg, none = tf.cast(arg, tf.int64), length_of(problem.src, problem.segments.axis)
    out_wins = (out >= result if reduction == "max" else out <= result) | (out != out) | (arg == none)
    return tf.where(out_wins, out, result), tf.where(~out_wins, arg, none)


def _solve(problem: Problem, reduction: str) -> tf.Tensor:
    if reduction in ("min", "max"):
        return problem.restore(_extremes(problem, reduction)[0])
    if problem.out is None:
        return problem.restore(problem.reduce(problem.src, reduction))
    wide = problem.widened()
    result = wide.reduce(wide.src, "mul") * wide.out if reduction == "mul" else wide.reduce(wide.src) + wide.out
    if reduction == "mean":
        counts = tf.maximum(wide.counts(), 1)
        result = result // counts if result.dtype.is_integer else result / counts
    return wide.finish(result)


def _gather(src: tf.Tensor, segments: Segments, length: Length, out: tf.Tensor | None) -> tf.Tensor:
    result = primitives.spread(src, segments, length)
    if out is None:
        return result
    is_copied = primitives.spread(tf.ones_like(src, tf.int32), segments, length) > 0
    return tf.where(is_copied, result, require_shape(out, shape_of(result), "out"))
