import numpy as np
import pytest
import scatter_reference as reference
import scipy.special
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from scatter_reference import DTYPES, FLOATS, assert_same, route

import tfcurva

pytestmark = pytest.mark.parametrize("path", ["native", "lowered"])
seeds = st.integers(0, 2**32)
for_each_dtype = settings(max_examples=20)
REDUCTIONS = ["sum", "mean", "min", "max"]


def values(random, shape, dtype):
    """Few distinct values, so that ties are common, and sometimes the awkward ones."""
    awkward = [np.inf, -np.inf, np.nan] if dtype in FLOATS else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    pool = np.array([-2, -1, 0, 1, 3, *(awkward if random.random() < 0.4 else [])], dtype)
    return random.choice(pool, shape)


def problem(seed, dtype, trailing_index):
    """Returns src, the axis, a number of segments, an index's shape, and perhaps an `out`."""
    random = np.random.default_rng(seed)
    shape = random.choice([0, 1, 2, 3], random.integers(1, 4), p=[0.04, 0.2, 0.46, 0.3])
    axis, size = int(random.integers(len(shape))), int(random.integers(1, 5))
    shape[axis] = random.integers(8)
    rank = random.integers(axis + 1, len(shape) + 1) if trailing_index else axis + 1
    index_shape = [n if i == axis or random.random() < 0.6 else 1 for i, n in enumerate(shape[:rank])]
    if trailing_index and random.random() < 0.4:
        index_shape = [shape[axis]]
    out = values(random, (*shape[:axis], size, *shape[axis + 1 :]), dtype) if random.random() < 0.4 else None
    return random, values(random, shape, dtype), axis, size, index_shape, out


def check(result, expected, reduction):
    if reduction in ("min", "max"):
        assert_same(result[1], expected[1])
        result = result[0]
    assert_same(result, expected[0])


@pytest.mark.parametrize("dtype", DTYPES)
@for_each_dtype
@given(seeds)
def test_scatter_equals_the_reference(path, dtype, seed):
    random, src, axis, size, index_shape, out = problem(seed, dtype, trailing_index=True)
    index = random.integers(size, size=index_shape).astype(random.choice([np.int32, np.int64]))
    dim_size = size if random.random() < 0.5 else None
    if out is None and dim_size is None:
        size = index.max(initial=-1) + 1
    for reduction in [*REDUCTIONS, "mul"]:
        with route(path):
            result = getattr(tfcurva, f"scatter_{reduction}")(src, index, axis - src.ndim * (seed % 2), out, dim_size)
        check(result, reference.scatter(src, index, axis, size, reduction, out), reduction)


@pytest.mark.parametrize("dtype", DTYPES)
@for_each_dtype
@given(seeds)
def test_segments_equal_the_reference(path, dtype, seed):
    random, src, axis, size, index_shape, out = problem(seed, dtype, trailing_index=False)
    index = np.sort(random.integers(size, size=index_shape))
    pointer = np.sort(random.integers(src.shape[axis] + 1, size=[*index_shape[:-1], size + 1], dtype=np.int32))
    for reduction in REDUCTIONS:
        with route(path):
            by_index = getattr(tfcurva, f"segment_{reduction}_coo")(src, index, out, size)
            by_pointer = getattr(tfcurva, f"segment_{reduction}_csr")(src, pointer, out)
        check(by_index, reference.scatter(src, index, axis, size, reduction, out), reduction)
        expanded = reference.index_of_pointer(pointer, src.shape[axis])
        check(by_pointer, reference.scatter(src, expanded, axis, size, reduction, out), reduction)


@pytest.mark.parametrize("dtype", DTYPES)
@for_each_dtype
@given(seeds)
def test_gathers_equal_the_reference(path, dtype, seed):
    random, out, axis, size, index_shape, _ = problem(seed, dtype, trailing_index=False)
    src = values(random, (*out.shape[:axis], size, *out.shape[axis + 1 :]), dtype)
    index = np.sort(random.integers(size, size=index_shape))
    pointer = np.sort(random.integers(out.shape[axis] + 1, size=[*index_shape[:-1], size + 1]))
    expanded = reference.full_index(reference.index_of_pointer(pointer, out.shape[axis]), out, axis)
    repeated = np.take_along_axis(src, expanded, axis)
    with route(path):
        assert_same(
            tfcurva.gather_coo(src, index, out), np.take_along_axis(src, reference.full_index(index, out, axis), axis)
        )
        assert_same(tfcurva.gather_csr(src, pointer, out), np.where(expanded < 0, out, repeated))
        if pointer.size:
            zero_filled = np.where(expanded < 0, np.zeros_like(out), repeated)
            assert_same(tfcurva.gather_csr(src, pointer), zero_filled.take(range(pointer.max()), axis))


def test_an_index_that_is_stretched_over_an_empty_axis_still_gives_the_length(path):
    src = np.zeros((2, 0, 2), np.float32)
    with route(path):
        assert tfcurva.gather_csr(src, [[[0, 1, 3]], [[0, 2, 2]]]).shape == (2, 0, 3)
        assert tfcurva.segment_sum_coo(src, [[[0, 4]], [[1, 2]]]).shape == (2, 0, 5)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("width", [1, 2, 3, 4, 8, 16, 37])
def test_gather_reduce_equals_the_reference_at_every_specialised_width(path, dtype, width):
    random = np.random.default_rng(width)
    rows, indices = values(random, (6, width), dtype), random.integers(6, size=14)
    segments, offsets = random.integers(5, size=14), np.array([1, 4, 4, 5, 13])
    for reduction in REDUCTIONS:
        for weights in (None, random.integers(-2, 3, 14).astype(dtype)):
            if weights is not None and dtype not in FLOATS:
                rows = rows % 100  # The reference would wrap each product, where the kernel wraps the result.
            with np.errstate(invalid="ignore"):
                messages = rows[indices] if weights is None else rows[indices] * weights[:, None]
            with route(path):
                by_index = tfcurva.gather_reduce(rows, indices, segments, dim_size=6, weights=weights, reduce=reduction)
                by_pointer = tfcurva.gather_reduce(rows, indices, offsets=offsets, weights=weights, reduce=reduction)
            assert_same(by_index, reference.scatter(messages, segments, 0, 6, reduction)[0])
            assert_same(
                by_pointer, reference.scatter(messages, reference.index_of_pointer(offsets, 14), 0, 4, reduction)[0]
            )


@pytest.mark.parametrize("width", [1, 2, 4, 8, 16])
def test_short_float_rows_in_long_and_short_segments_equal_the_reference(path, width):
    random = np.random.default_rng(width)
    for index in (np.repeat([0, 1, 3], [130, 64, 129]), np.sort(random.integers(40, size=60))):
        src = random.integers(-9, 9, (len(index), width)).astype(np.float32)
        src[random.integers(len(index), size=3), 0] = [np.nan, np.inf, -np.inf]
        for reduction in REDUCTIONS:
            with route(path):
                result = getattr(tfcurva, f"segment_{reduction}_coo")(src, index)
            check(result, reference.scatter(src, index, 0, index.max() + 1, reduction), reduction)


@pytest.mark.parametrize("dtype", FLOATS)
@for_each_dtype
@given(seeds)
def test_softmax_logsumexp_and_std_equal_scipy(path, dtype, seed):
    random, src, axis, size, index_shape, _ = problem(seed, dtype, trailing_index=True)
    src, index = random.normal(0, 2, src.shape).astype(dtype), random.integers(size, size=index_shape)
    with route(path):
        softmax, log_softmax, logsumexp, std = (
            getattr(tfcurva, f"scatter_{name}")(src, index, axis, dim_size=size).numpy()
            for name in ("softmax", "log_softmax", "logsumexp", "std")
        )
        biased = tfcurva.scatter_std(src, index, axis, dim_size=size, unbiased=False).numpy()
    assert softmax.dtype == log_softmax.dtype == logsumexp.dtype == std.dtype == dtype
    for at in np.ndindex(std.shape):
        line = (*at[:axis], slice(None), *at[axis + 1 :])
        chosen = reference.full_index(index, src, axis)[line] == at[axis]
        x, actual, expected = src[line][chosen].astype(np.float64), [logsumexp[at], biased[at], std[at]], [0, 0, 0]
        if len(x):
            actual += [*softmax[line][chosen], *log_softmax[line][chosen]]
            expected = [scipy.special.logsumexp(x), x.std(), x.std(ddof=1) if len(x) > 1 else 0]
            expected += [*scipy.special.softmax(x), *scipy.special.log_softmax(x)]
        tolerance = {np.float64: 1e-12, np.float32: 1e-5}.get(dtype, 1e-2)
        np.testing.assert_allclose(np.array(actual, np.float64), expected, tolerance, tolerance)


SRC, INDEX = [2.0, -1, 5, 5, -4, 3], [0, 3, 0, 0, 3, 1]
INF, NAN = np.inf, np.nan
# Each is (function, arguments, keywords, result). The later ones are faults that other libraries have had.
EXAMPLES = [
    ("scatter_std", (SRC, INDEX), {}, [1.7321, 0, 0, 2.1213]),
    ("scatter_std", (SRC, INDEX), {"out": [10] * 4}, [2.8284, 3.1623, 10, 3.8079]),
    ("scatter_logsumexp", (SRC, INDEX), {}, [5.7177, 3, 0, -0.9514]),
    ("scatter_logsumexp", (SRC, INDEX), {"out": [10] * 4}, [10.0137, 10.0009, 10, 10]),
    ("scatter_logsumexp", (SRC, INDEX), {"out": [-INF] * 4}, [5.7177, 3, -INF, -0.9514]),
    ("scatter", (SRC, INDEX), {"out": [10] * 4, "reduce": "mean"}, [7.3333, 13, 10, 2.5]),
    ("scatter", (SRC, INDEX), {"reduce": "add"}, [12, 3, 0, -5]),
    ("gather_csr", ([7, 8, 9], [1, 3, 3, 5]), {}, [0, 7, 7, 9, 9]),
    ("scatter", ([-0.1, -0.2, -0.3], [0, 1, 0]), {"reduce": "max"}, [-0.1, -0.2]),
    ("scatter_logsumexp", ([-INF, -INF, NAN, INF, 1], [0, 0, 1, 2, 2]), {}, [-INF, NAN, INF]),
    ("scatter_logsumexp", ([-1.0, -50], [0, 0]), {"out": [-10, -10]}, [-0.9999, -10]),
    ("scatter_logsumexp", ([-500.0, -500], [0, 0]), {}, [-499.3069]),
    ("scatter_softmax", ([-INF, -INF, -INF, 0, INF, 1], [0, 0, 1, 1, 2, 2]), {}, [0, 0, 0, 1, NAN, NAN]),
    ("scatter_log_softmax", ([-INF, -INF, 0.0], [0, 1, 1]), {}, [-INF, -INF, 0]),
    ("scatter_mean", (np.full(10_000, 100, np.float16), np.zeros(10_000, int)), {}, [100]),
    ("segment_csr", (np.arange(10), [0]), {}, np.zeros(0)),
    ("scatter_mul", (np.zeros(0), []), {"dim_size": 2}, [1, 1]),
    ("scatter_std", (np.zeros(0), []), {"dim_size": 2}, [0, 0]),
    ("scatter_max", (np.zeros(0), []), {"dim_size": 2}, [[0, 0], [0, 0]]),
    ("scatter_max", ([-INF], [0]), {}, [[-INF], [0]]),
    ("scatter_max", ([-(2**31)], [0]), {}, [[-(2**31)], [0]]),
    ("segment_coo", ([1], [1]), {"out": [10, 20]}, [10, 21]),
    ("segment_csr", ([1], [0, 0, 1]), {"out": [10, 20]}, [10, 21]),
    ("scatter_mean", ([-1, -4], [0, 0]), {}, [-3]),
    ("segment_mean_csr", ([-1, -4], [0, 2]), {}, [-3]),
    ("scatter_std", ([1e6 + 1, 1e6 + 3, 0.1, 0.1, 0.1], [0, 0, 1, 1, 1]), {}, [1.4142136, 0]),
]


@pytest.mark.parametrize(("name", "arguments", "keywords", "expected"), EXAMPLES)
def test_worked_examples(path, name, arguments, keywords, expected):
    with route(path):
        result = getattr(tfcurva, name)(*arguments, **keywords)
    np.testing.assert_allclose(np.array(result, np.float64), np.array(expected, np.float64), atol=1e-4, strict=True)


def test_out_is_never_written_to(path):
    out = tf.Variable([10.0, 20.0])
    with route(path):
        assert tfcurva.scatter_add([1.0], [1], out=out).numpy().tolist() == [10, 21]
    assert out.numpy().tolist() == [10, 20]


@pytest.mark.parametrize("dtype", FLOATS[:2])
def test_half_floats_round_once_to_even(path, dtype):
    every = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    pairs = np.stack([np.tile(every, 2), np.concatenate([np.roll(every, 1), np.roll(every, 1500)])])
    with route(path), np.errstate(all="ignore"):
        result, expected = (
            tfcurva.segment_sum_csr(pairs, [0, 2])[0].numpy(),
            pairs.astype(np.float32).sum(0).astype(dtype),
        )
    # TensorFlow's threads flush float32 denormals, which is the range of the smallest bfloat16 values.
    np.testing.assert_allclose(result.astype(np.float32), expected.astype(np.float32), rtol=0, atol=1e-35)
