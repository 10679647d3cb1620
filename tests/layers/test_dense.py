import numpy as np
import pytest
import tensorflow as tf

import tfcurva
from tfcurva.ops.dense import matmul_before_relu


@pytest.mark.parametrize(
    ("rows", "inputs", "units"), [(0, 3, 2), (1, 1, 1), (65, 70, 5), (2500, 129, 33), (130, 68, 9), (130, 69, 9)]
)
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


def test_negative_trees_of_several_shapes_get_the_gradient_of_one_matrix():
    """With oneDNN on, TensorFlow's own product of these shapes corrupts memory."""
    encoder, random = tfcurva.DenseFeatureEncoder(16, 64), np.random.default_rng(0)
    trees = [random.standard_normal((64, k, size, 16), np.float32) for k in (1, 1, 5) for size in (5, 1)]
    encoder.build(trees[0].shape)

    @tf.function
    def gradient(*trees):
        with tf.GradientTape() as tape:
            loss = sum(tf.reduce_sum(encoder(tree) ** 2) for tree in trees)
        return tape.gradient(loss, encoder.weights[0])

    rows = np.concatenate([tree.reshape(-1, 16) for tree in trees])
    np.testing.assert_allclose(gradient(*trees), 2 * rows.T @ rows @ encoder.get_weights()[0], atol=0.02)
