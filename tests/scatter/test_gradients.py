import numpy as np
import pytest
import tensorflow as tf
from scatter_reference import FLOATS, route

import tfcurva

INDEX, SORTED, POINTER = [0, 3, 0, 0, 3, 1], [0, 0, 0, 1, 3, 3], [1, 3, 3, 4, 5]
ROWS, GRID = [4, 0, 4, 2, 1, 4], [[0, 1], [3, 1], [0, 0], [0, 1], [3, 0], [1, 3]]
SRC, OUT, WEIGHTS = (6, 2), (4, 2), (6,)


def cases():
    """Name to (function, the shapes of its inputs)."""
    for name in ("sum", "mean", "mul", "min", "max"):
        yield f"scatter {name}", (lambda x, r=name: tfcurva.scatter(x, INDEX, 0, reduce=r), [SRC])
        yield f"scatter {name} out", (lambda x, out, r=name: tfcurva.scatter(x, GRID, 0, out, reduce=r), [SRC, OUT])
        if name == "mul":
            continue
        yield (
            f"coo {name}",
            (lambda x, r=name: tfcurva.segment_coo(x, [SORTED, [*SORTED[1:], 3]], reduce=r), [(2, 6, 2)]),
        )
        yield f"csr {name}", (lambda x, out, r=name: tfcurva.segment_csr(x, POINTER, out, r), [SRC, OUT])
        for form, where in (("index", {"segments": INDEX}), ("pointer", {"offsets": POINTER})):
            fused = lambda x, w=None, r=name, where=where: tfcurva.gather_reduce(x, ROWS, weights=w, reduce=r, **where)  # noqa: E731
            yield f"fused {form} {name}", (fused, [SRC])
            yield f"fused {form} {name} weighted", (fused, [SRC, WEIGHTS])
    yield "gather_coo", (lambda x, out: tfcurva.gather_coo(x, SORTED, out), [OUT, SRC])
    yield "gather_csr", (lambda x, out: tfcurva.gather_csr(x, POINTER, out), [OUT, SRC])
    for function in (
        tfcurva.scatter_softmax,
        tfcurva.scatter_log_softmax,
        tfcurva.scatter_logsumexp,
        tfcurva.scatter_std,
    ):
        yield function.__name__, (lambda x, f=function: f(x, INDEX, 0), [SRC])
    for function in (tfcurva.scatter_logsumexp, tfcurva.scatter_std):
        yield f"{function.__name__} out", (lambda x, out, f=function: f(x, GRID, 0, out), [SRC, OUT])


CASES = dict(cases())


def inputs_for(shapes, dtype=np.float64):
    """Distinct, exact in every type, and positive after the first input, as the `out` of std must be."""
    random = np.random.default_rng(0)
    pool = iter(random.permutation(np.arange(8, 60)) / 32)
    arrays = [np.reshape([next(pool) for _ in range(np.prod(shape))], shape) for shape in shapes]
    arrays[0] *= random.choice([-1, 1], shapes[0])
    return [tf.constant(array.astype(dtype)) for array in arrays]


def probe(result):
    """A scalar that depends on each element differently, and not linearly."""
    result = tf.cast(result, tf.float64)
    if tf.executing_eagerly():  # Each eager op costs more than all that NumPy does here.
        slopes = np.arange(1, result.shape.num_elements() + 1).reshape(result.shape) / 8
    else:
        slopes = tf.reshape(tf.range(1, tf.size(result) + 1, dtype=tf.float64) / 8, tf.shape(result))
    return tf.reduce_sum(result * (result / 4 + slopes))


def gradients(function, inputs):
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        loss = function(*inputs)
    return [tf.convert_to_tensor(gradient) for gradient in tape.gradient(loss, inputs)]


def assert_matches_differences(losses_of, inputs):
    """For each of several losses, along a few random directions. That is quicker than each element, and misses none."""
    random, step = np.random.default_rng(1), 1e-6
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        losses = losses_of(*inputs)
    slopes = [[tf.convert_to_tensor(one).numpy() for one in tape.gradient(loss, inputs)] for loss in losses]
    for _ in range(3):
        moves = [random.normal(size=x.shape) for x in inputs]
        ahead, behind = (
            np.array(losses_of(*(tf.constant(x.numpy() + sign * step * m) for x, m in zip(inputs, moves, strict=True))))
            for sign in (1, -1)
        )
        exact = [sum(map(np.vdot, of_loss, moves)) for of_loss in slopes]
        np.testing.assert_allclose(exact, (ahead - behind) / (2 * step), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("path", ["native", "lowered"])
@pytest.mark.parametrize("case", CASES)
def test_first_and_second_derivatives_match_finite_differences(case, path):
    function, shapes = CASES[case]

    def loss_and_loss_of_its_gradients(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            loss = probe(function(*inputs))
        return loss, sum(probe(tf.convert_to_tensor(gradient)) for gradient in tape.gradient(loss, inputs))

    with route(path):
        assert_matches_differences(loss_and_loss_of_its_gradients, inputs_for(shapes))


@pytest.mark.parametrize("case", CASES)
def test_gradients_in_narrower_types_match_float64(case):
    function, shapes = CASES[case]
    expected = gradients(lambda *inputs: probe(function(*inputs)), inputs_for(shapes))
    for dtype, tolerance in zip(FLOATS, (1e-2, 8e-2, 1e-5), strict=False):
        actual = gradients(lambda *inputs: probe(function(*inputs)), inputs_for(shapes, dtype))
        for narrow, wide in zip(actual, expected, strict=True):
            assert narrow.dtype == dtype
            np.testing.assert_allclose(tf.cast(narrow, tf.float64), wide, tolerance, tolerance)


@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.slow
def test_traced_and_compiled_functions_equal_eager_ones(jit_compile):
    inputs = {case: inputs_for(shapes, np.float32) for case, (_, shapes) in CASES.items()}

    def run_all(inputs):
        return {
            case: [function(*inputs[case]), *gradients(lambda *x, f=function: probe(f(*x)), inputs[case])]
            for case, (function, _) in CASES.items()
        }

    # Without XLA, only the ranks are known when tracing.
    specs = tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape if jit_compile else [None] * x.ndim), inputs)
    traced = tf.function(run_all, [specs], autograph=False, jit_compile=jit_compile)(inputs)
    for case, expected in run_all(inputs).items():
        for actual, wanted in zip(traced[case], expected, strict=True):
            np.testing.assert_allclose(actual, wanted, 1e-4, 1e-5, err_msg=case)


INF = np.inf


@pytest.mark.parametrize("path", ["native", "lowered"])
@pytest.mark.parametrize(
    ("name", "src", "expected"),
    [
        ("mul", [0, 2, 3], [6, 0, 0]),
        ("mul", [0, 0, 3], [0, 0, 0]),
        ("mul", [-INF, 2], [2, -INF]),
        ("mul", [1e-30, 1e-30, 1e30], [1, 1, 0]),
        ("max", [5, 1, 5], [1, 0, 0]),
        ("min", [np.nan, 1, np.nan], [1, 0, 0]),
        ("std", [5, 5], [0, 0]),
        ("std", [0.1] * 7, [0] * 7),
        ("logsumexp", [-INF, -INF], [0, 0]),
        ("logsumexp", [-INF, 1], [0, 1]),
        ("softmax", [-INF, -INF], [0, 0]),
        ("log_softmax", [-INF, 0], [1, -1]),
        ("log_softmax", [-INF, -INF], [1, 1]),
    ],
)
def test_gradients_at_awkward_values(path, name, src, expected):
    function = getattr(tfcurva, f"scatter_{name}")
    with route(path):
        (gradient,) = gradients(
            lambda x: tf.nest.flatten(function(x, [0] * len(src)))[0], [tf.constant(src, tf.float32)]
        )
    np.testing.assert_allclose(gradient, expected, atol=1e-6)


def test_the_product_has_a_second_derivative_at_zero():
    def slope(x):
        return [probe(gradients(lambda x: tfcurva.scatter_mul(x, [0, 0, 0, 1, 1, 1]), [x])[0])]

    assert_matches_differences(slope, [tf.constant([0, 2, 3, 0, 0, 5], tf.float64)])


def test_a_gather_may_follow():
    (gradient,) = gradients(lambda x: tf.gather(tfcurva.segment_mean_csr(x, [0, 2, 3]), [0, 0]), [tf.ones([3, 1])])
    assert gradient.numpy().tolist() == [[1], [1], [0]]
