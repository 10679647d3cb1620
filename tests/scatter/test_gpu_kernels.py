"""TensorFlow's wheel lists its GPU kernels even where there is no GPU, so the lowering is checked against that list."""

import functools

import pytest
import tensorflow as tf
from scatter_reference import route
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

import tfcurva

pytestmark = pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this TensorFlow has no GPU kernels")


@functools.cache
def gpu_kernels(op_type):
    return [one for one in get_registered_kernels_for_op(op_type).kernel if one.device_type in ("GPU", "DEFAULT")]


def has_gpu_kernel(op):
    def fits(kernel):
        return all(op.get_attr(rule.name) in rule.allowed_values.list.type for rule in kernel.constraint)

    return any(map(fits, gpu_kernels(op.type)))


def each_kind_of_op(src, index):
    results = [tfcurva.scatter_max(src, index, 0)[0], tfcurva.gather_coo(src, index)]
    results.append(tfcurva.gather_reduce(src, index, offsets=index, reduce="mean"))
    if src.dtype.is_floating:
        results += map(tf.convert_to_tensor, tf.gradients(results, src))
    return [*results, tfcurva.scatter_mul(src, index, 0)]


@pytest.mark.parametrize("dtype", [tf.float32, tf.int32, tf.int64], ids=lambda dtype: dtype.name)
def test_the_lowering_asks_a_gpu_only_for_kernels_that_it_has(dtype):
    with route("lowered"):
        function = tf.function(each_kind_of_op, autograph=False)
        graph = function.get_concrete_function(tf.TensorSpec([7, 4], dtype), tf.TensorSpec([7], tf.int64)).graph
    on_host = {op.type for op in graph.get_operations() if "CPU" in op.device}
    missing = {op.name for op in graph.get_operations() if "CPU" not in op.device and not has_gpu_kernel(op)}
    assert missing == set()
    if dtype.is_floating:  # Only the checks on the indices.
        assert not any("Unsorted" in name for name in on_host)
