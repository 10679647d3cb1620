"""Errors, static shapes, and results that do not depend on threads."""

import re
import resource
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from scatter_reference import route
from support import run_python

import tfcurva

X, MATRIX = np.ones(3, np.float32), np.ones((3, 2), np.float32)
BAD_INPUT = [
    (lambda: tfcurva.scatter(X, [0, -1, 0]), "index[1] is -1"),
    (lambda: tfcurva.scatter(X, [0, 1, 2], dim_size=2), "index[2] is 2, but must be below 2"),
    (lambda: tfcurva.scatter_max(MATRIX, [[0, 0], [0, 0], [5, 0]], 0, dim_size=2), "index[2, 0] is 5"),
    (lambda: tfcurva.scatter_softmax(X, [0, 2**40, 0], dim_size=1), f"index[1] is {2**40}"),
    (lambda: tfcurva.scatter(X, [0, 0]), "has 2 entries"),
    (lambda: tfcurva.scatter(X, [[0, 0, 0]]), "more axes"),
    (lambda: tfcurva.scatter(X, [0, 0, 0], dim_size=-1), "`dim_size` is -1"),
    (lambda: tfcurva.scatter(X, [0, 0, 0], out=X, dim_size=2), "`out` must have shape (2,)"),
    (lambda: tfcurva.scatter(MATRIX, [0, 0, 0], 0, out=X), "`out` must have shape (3, 2)"),
    (lambda: tfcurva.segment_coo(X, [0, 2, 1]), "index[2] is 1, but the one before it is 2"),
    (lambda: tfcurva.segment_coo(MATRIX, [[1, 1], [0, 1], [1, 0]], dim_size=2), "index[2, 1] is 0"),
    (lambda: tfcurva.segment_coo([9], [2], out=[0, 0]), "index[0] is 2"),
    (lambda: tfcurva.segment_coo(X, [0]), "`index` must have shape (3,)"),
    (lambda: tfcurva.segment_csr(X, [0, 2, 1]), "indptr[2] is 1, but the one before it is 2"),
    (lambda: tfcurva.segment_csr(X, [0, 4]), "indptr[1] is 4, but must not pass the length, 3"),
    (lambda: tfcurva.segment_csr(X, [-1, 2]), "indptr[0] is -1"),
    (lambda: tfcurva.gather_coo(X, [0, 3]), "index[1] is 3"),
    (lambda: tfcurva.gather_coo(X, [1, 0]), "index[1] is 0"),
    (lambda: tfcurva.gather_csr(X, [0, 1]), "`indptr` must have shape (4,)"),
    (lambda: tfcurva.gather_csr(X, [0, 1, 2, 9], out=X), "indptr[3] is 9"),
    (lambda: tfcurva.gather_reduce(MATRIX, [0, 3], [0, 0]), "indices[1] is 3"),
    (lambda: tfcurva.gather_reduce(MATRIX, [0, 1], offsets=[0, 3]), "offsets[1] is 3"),
    (lambda: tfcurva.gather_reduce(MATRIX, [0, 1], [0]), "`segments` must have shape (2,)"),
    (lambda: tfcurva.gather_reduce(MATRIX, [0, 1], [0, 0], weights=[1]), "`weights` must have shape (2,)"),
    (lambda: tfcurva.gather_reduce(X, [0], [0]), "must be a matrix"),
]


@pytest.mark.parametrize("path", ["native", "lowered"])
@pytest.mark.parametrize(("call", "message"), BAD_INPUT, ids=[message for _, message in BAD_INPUT])
def test_bad_input_names_the_position(path, call, message):
    for run in (call, tf.function(call, autograph=False)):
        with route(path), pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(message)):
            run()


def test_lengths_that_are_unknown_when_tracing_are_checked_when_running():
    signature = [tf.TensorSpec([None]), tf.TensorSpec([None], tf.int32), tf.TensorSpec([], tf.int32)]
    function = tf.function(lambda x, index, size: tfcurva.segment_coo(x, index, dim_size=size), signature)
    assert function(X, [0, 0, 1], 2).numpy().tolist() == [2, 1]
    for index, size in (([0, 0], 2), ([0, 0, 0], -1)):
        with pytest.raises(tf.errors.InvalidArgumentError):
            function(X, index, size)


@pytest.mark.parametrize("path", ["native", "lowered"])
def test_gather_reduce_needs_a_segment_and_a_weight_for_each_edge_when_running(path):
    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)] * 2 + [tf.TensorSpec([None])], autograph=False)
    def function(indices, segments, weights):
        return tfcurva.gather_reduce(MATRIX, indices, segments, weights=weights)

    with route(path):
        assert function([0, 1], [0, 0], [1.0, 2.0]).numpy().tolist() == [[3, 3]]
        for segments, weights, name in (([0], [1.0, 2.0], "`segments`"), ([0, 0], [1.0], "`weights`")):
            with pytest.raises(tf.errors.InvalidArgumentError, match=name):
                function([0, 1], segments, weights)


@pytest.mark.parametrize("path", ["native", "lowered"])
def test_an_empty_pointer_gives_an_empty_result(path):
    def results(indptr):
        return [
            tfcurva.segment_csr(MATRIX, indptr, reduce="mean"),
            *tfcurva.segment_max_csr(MATRIX, indptr),
            tfcurva.gather_csr(MATRIX[:0], indptr),
            tfcurva.gather_reduce(MATRIX, [0, 1], offsets=indptr),
        ]

    empty, of_any_length = np.zeros(0, np.int64), tf.function(results, [tf.TensorSpec([None], tf.int64)], False)
    with route(path):
        for run in (results, of_any_length):
            assert [result.shape for result in run(empty)] == [(0, 2)] * 5
        assert tfcurva.segment_csr(MATRIX, np.zeros((3, 0), np.int32)).shape == (3, 0)


@pytest.fixture
def machine_bytes():
    """This process cannot map so much meanwhile, so a missing check fails the test and not the machine."""
    text = Path("/proc/meminfo").read_text() + Path("/proc/self/status").read_text()
    sizes = {name: 1024 * int(size) for name, size in re.findall(r"(\w+):\s+(\d+) kB", text)}
    total, limits = sizes["MemTotal"] + sizes["SwapTotal"], resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (sizes["VmSize"] + total // 2, limits[1]))
    yield total
    resource.setrlimit(resource.RLIMIT_AS, limits)


@pytest.mark.parametrize(
    "call",
    [
        lambda _: tfcurva.scatter_sum([1.0], [2**40]),
        lambda _: tfcurva.scatter_sum([1.0], [2**55]),
        lambda _: tfcurva.scatter_softmax([1.0], [0], dim_size=2**44),
        lambda _: tfcurva.gather_reduce([[1.0]], [0], [2**44]),
        lambda _: tfcurva.gather_csr(np.ones((1, 2**14)), [0, 2**30]),
        lambda _: tfcurva.scatter_mean(np.ones((1, 0)), [2**44], 0),
        # The values alone would fit, but not with their positions, their counts or their segments' bounds.
        lambda total: tfcurva.scatter_max([1.0], [total // 6]),
        lambda total: tfcurva.scatter_mean([1.0], [total // 6]),
        lambda total: tfcurva.segment_coo([1.0], [total // 6]),
    ],
)
def test_a_result_too_large_for_memory_is_an_error(call, machine_bytes):
    with pytest.raises(tf.errors.ResourceExhaustedError, match=r"but this machine has .*tf\.unique"):
        call(machine_bytes)


@pytest.mark.parametrize(
    "call",
    [
        lambda: tfcurva.scatter(X, [0, 0, 0], reduce="median"),
        lambda: tfcurva.segment_csr(X, [0], reduce="mul"),
        lambda: tfcurva.scatter(X, [0, 0, 0], dim=1),
        lambda: tfcurva.scatter(X, [0.5, 0, 0]),
        lambda: tfcurva.scatter(X.astype(bool), [0, 0, 0]),
        lambda: tfcurva.scatter_softmax([1, 2], [0, 0]),
        lambda: tfcurva.gather_reduce(MATRIX, [0]),
    ],
)
def test_what_python_can_tell_is_a_value_error(call):
    with pytest.raises(ValueError):
        call()


def test_known_lengths_appear_in_static_shapes():
    @tf.function(
        input_signature=[tf.TensorSpec([4, None, 8]), tf.TensorSpec([None], tf.int64), tf.TensorSpec([4, 6], tf.int64)]
    )
    def shapes(x, index, pointer):
        assert [part.shape for part in tfcurva.scatter_max(x, index, 1, dim_size=5)] == [(4, 5, 8)] * 2
        assert tfcurva.scatter_mean(x, index, 1).shape == (4, None, 8)
        assert tfcurva.scatter_std(x, [0, 2, 1, 1], 0).shape == (3, None, 8)
        assert tfcurva.segment_csr(x, pointer).shape == (4, 5, 8)
        assert tfcurva.gather_coo(x, pointer).shape == (4, 6, 8)
        assert tfcurva.scatter_softmax(x, index, 1).shape == x.shape

    shapes.get_concrete_function()


# Large enough for several threads, for both routes of an unsorted index, and for streamed stores.
AT_SIZE = """
import hashlib, sys, numpy as np, scipy.sparse, tensorflow as tf, tfcurva
tf.config.threading.set_intra_op_parallelism_threads(int(sys.argv[1]))
random, digest = np.random.default_rng(0), hashlib.sha256()
for width, size, count in [(1, 9000, 600_000), (8, 9000, 200_000), (67, 300, 30_000), (128, 30_000, 70_000)]:
    src = tf.constant(random.standard_normal((count, width), np.float32))
    index = (random.random(count) ** 3 * size).astype(np.int64)
    order = np.argsort(index, kind="stable")
    pointer = np.searchsorted(index[order], np.arange(size + 1))
    matrix = scipy.sparse.csr_array((np.ones(count), order, pointer))
    np.testing.assert_allclose(tfcurva.scatter_sum(src, index, 0, dim_size=size), matrix @ src.numpy(), 1e-3, 1e-2)
    for reduction in ("sum", "mean", "max"):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(src)
            results = [
                tfcurva.scatter(src, index, 0, dim_size=size, reduce=reduction),
                tfcurva.segment_coo(tf.gather(src, order), index[order], dim_size=size, reduce=reduction),
                tfcurva.segment_csr(tf.gather(src, order), pointer, reduce=reduction),
                tfcurva.gather_reduce(src, order, offsets=pointer, reduce=reduction),
                tfcurva.gather_reduce(src, np.arange(count), index, dim_size=size, reduce=reduction),
            ]
        slopes = [tf.convert_to_tensor(tape.gradient(result, src, results[0])) for result in results]
        for same in (results, slopes):
            assert all(np.array_equal(same[0], other) for other in same), (width, reduction)
            digest.update(same[0].numpy().tobytes())
print(digest.hexdigest())
"""


@pytest.mark.slow
def test_every_form_and_thread_count_gives_the_same_bits():
    assert run_python("-c", AT_SIZE, 1).stdout == run_python("-c", AT_SIZE, 5).stdout != ""
