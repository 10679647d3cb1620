import numpy as np
import pytest
import tensorflow as tf

from tfcurva.ops.dense import matmul_before_relu


@pytest.mark.parametrize(("rows", "inputs", "units"), [(0, 3, 2), (1, 1, 1), (65, 70, 5), (2500, 129, 33)])
def test_the_gradients_equal_numpys(rows, inputs, units):
    random = np.random.default_rng(0)
    x, kernel = random.standard_normal((rows, inputs), np.float32), random.standard_normal((inputs, units), np.float32)
    upstream = random.standard_normal((rows, units), np.float32) * (random.random((rows, units)) < 0.3)
    tensors = [tf.constant(x), tf.constant(kernel)]
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        product = matmul_before_relu(*tensors)
    to_x, to_kernel = tape.gradient(product, tensors, tf.constant(upstream))
    np.testing.assert_allclose(product, x @ kernel, atol=1e-4)
    np.testing.assert_allclose(to_x, upstream @ kernel.T, atol=1e-4)
    np.testing.assert_allclose(to_kernel, x.T.astype(np.float64) @ upstream, atol=1e-3)
