"""The scatter family, one element at a time, and the ways to run the real one."""

import contextlib
import math
from unittest import mock

import ml_dtypes
import numpy as np

from tfcurva.ops import placement

FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
DTYPES = [*FLOATS, np.int32, np.int64]


def route(name):
    """`lowered` takes the path of a GPU, on the CPU."""
    return mock.patch.object(placement, "is_on_gpu", lambda: True) if name == "lowered" else contextlib.nullcontext()


def wrap(number, bits):
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def fold(members, reduction, start, dtype):
    """Reduces a list of (position, value). Returns the result, and for min and max its position or None."""
    values, is_integer = [value for _, value in members], np.issubdtype(dtype, np.integer)
    if not members:
        return (reduction == "mul" if start is None else start), None
    if reduction in ("min", "max"):
        candidates = members if start is None else [(None, start), *members]
        nans = [(position, value) for position, value in candidates if value != value]
        position, value = (
            nans[0] if nans else (min if reduction == "min" else max)(candidates, key=lambda pair: pair[1])
        )
        return value, position
    values += [] if start is None else [start]
    result = math.prod(values) if reduction == "mul" else sum(values)
    if reduction == "mean":
        result = wrap(result, 64) // len(members) if is_integer else result / len(members)
    return (wrap(result, 8 * np.dtype(dtype).itemsize) if is_integer else result), None


def full_index(index, src, axis):
    index = np.asarray(index)
    if index.ndim == 1:
        index = index.reshape((1,) * axis + (-1,))
    return np.broadcast_to(index.reshape(index.shape + (1,) * (src.ndim - index.ndim)), src.shape)


def scatter(src, index, axis, size, reduction, out=None):
    """Returns `(values, arg)`. An index of -1 belongs to no segment."""
    index, shape = full_index(index, src, axis), (*src.shape[:axis], size, *src.shape[axis + 1 :])
    values, arg = np.zeros(shape, src.dtype), np.full(shape, src.shape[axis])
    for at in np.ndindex(shape):
        line = (*at[:axis], slice(None), *at[axis + 1 :])
        members = [(j, src[line][j].item()) for j in range(src.shape[axis]) if index[line][j] == at[axis]]
        values[at], position = fold(members, reduction, None if out is None else out[at].item(), src.dtype)
        arg[at] = src.shape[axis] if position is None else position
    return values, arg


def index_of_pointer(pointer, length):
    index = np.full((*pointer.shape[:-1], length), -1)
    for *outer, segment in np.ndindex((*pointer.shape[:-1], pointer.shape[-1] - 1)):
        index[(*outer, slice(pointer[(*outer, segment)], pointer[(*outer, segment + 1)]))] = segment
    return index


def assert_same(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if np.issubdtype(expected.dtype, np.integer):
        np.testing.assert_array_equal(actual, expected)
    else:
        tolerance = 2 * float(ml_dtypes.finfo(expected.dtype).eps) + 1e-12
        np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), tolerance, tolerance)
