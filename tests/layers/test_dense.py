import numpy as np
import pytest
import tensorflow as tf

import tfcurva
from tfcurva.ops.dense import matmul_before_relu
from tfcurva.ops.dense_relu import dense_relu
from tfcurva.ops.dropout import dropout
from tfcurva.ops.library import kernels
from tfcurva.ops.pooling import Pooling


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


@pytest.mark.parametrize("pooled", [None, "mean", "weights"])
@pytest.mark.parametrize(("rows", "widths", "units"), [(1, [1], 1), (67, [70, 1, 5], 130), (2100, [128, 64], 64)])
def test_the_fused_layer_equals_numpys(rows, widths, units, pooled):
    random = np.random.default_rng(0)
    # Quarters add up exactly, so no sum lands on the other side of 0 in another order.
    x, kernel = (np.float32(random.integers(-8, 9, shape) / 4) for shape in ((rows, sum(widths)), (sum(widths), units)))
    offsets, indices = (
        np.int32([0, 0, *np.sort(random.integers(90, size=20))]),
        np.int32(random.integers(rows, size=95)),
    )
    counts, weights = np.diff(offsets), np.float32(random.random(95))
    matrix, pooling = np.eye(rows), None
    if pooled:
        pooling = Pooling(
            tf.constant(indices), tf.constant(offsets), None if pooled == "mean" else tf.constant(weights)
        )
        shares = 1 / np.repeat(counts, counts) if pooled == "mean" else weights[: offsets[-1]]
        matrix = np.zeros((21, rows))
        np.add.at(matrix, (np.repeat(np.arange(21), counts), indices[: offsets[-1]]), shares)
    gates = dropout(tf.ones([rows, units]), 0.5, [1, 2]).numpy() * (x @ kernel > 0)
    upstream = random.standard_normal((len(matrix), units), np.float32)
    gated = gates * (matrix.T @ upstream)
    for training in (False, True):
        tensors = [tf.constant(kernel), *map(tf.constant, np.split(x, np.cumsum(widths)[:-1], 1))]
        with tf.GradientTape() as tape:
            tape.watch(tensors)
            result = dense_relu(tensors[1:], tensors[0], 0.5, [1, 2], pooling, training)
        to_kernel, *to_parts = tape.gradient(result, tensors, tf.constant(upstream))
        np.testing.assert_allclose(result, matrix @ (gates * (x @ kernel)), atol=1e-3)
        np.testing.assert_allclose(to_kernel, x.T @ gated, atol=2e-3)
        np.testing.assert_allclose(np.hstack(to_parts), gated @ kernel.T, atol=1e-3)


def test_the_fused_layer_takes_no_rows_and_refuses_bad_ones():
    kernel, rows = tf.ones([2, 3]), tf.ones([4, 2])
    with tf.GradientTape() as tape:
        tape.watch(kernel)
        result = dense_relu([rows[:0]], kernel, 0.5, [0, 0], None, True)
    np.testing.assert_array_equal(tape.gradient(result, kernel), np.zeros((2, 3)))
    assert np.isnan(dense_relu([rows * np.nan], kernel, 0.0, [0, 0], None, True)).all()
    with pytest.raises(tf.errors.InvalidArgumentError, match="as many rows"):
        dense_relu([rows[:, :1], rows[:3, :1]], kernel, 0.0, [0, 0], None, True)
    with pytest.raises(tf.errors.InvalidArgumentError, match="no row 4"):
        kernels.tfcurva_dense_relu_kernel_gradient([rows], tf.ones([1, 3]), tf.ones([4, 3]), [4], [0, 1], [], rate=0)


@pytest.mark.parametrize("width", [1, 7, 16, 130])
def test_the_loss_of_links_and_its_gradient_match_scipy(width):
    import scipy.special

    from tfcurva.ops.link_loss import link_entropies

    random = np.random.default_rng(width)
    values, (first, second) = 30 * random.standard_normal((40, width), np.float32), random.random((2, 40), np.float32)
    labels = np.where((random.random((40, width)) < 0.3) & (np.arange(width) > 0), np.nan, 0).astype(np.float32)
    scores, kept = tf.Variable(values), np.where(np.isnan(labels), -np.inf, values).astype(np.float64)
    with tf.GradientTape() as tape:
        entropies, log_sums = link_entropies(tf.convert_to_tensor(scores), labels)
        loss = tf.reduce_sum(first * entropies + second * log_sums)
    np.testing.assert_allclose(entropies, -scipy.special.log_softmax(kept, 1)[:, 0], atol=1e-4)
    expected = (first + second)[:, None] * scipy.special.softmax(kept, 1) - first[:, None] * (np.arange(width) == 0)
    np.testing.assert_allclose(tape.gradient(loss, scores), expected, atol=1e-4)


@pytest.mark.parametrize(("rows", "count", "width"), [(0, 0, 3), (5, 0, 4), (1, 1, 1), (31, 70, 17), (300, 260, 70)])
@pytest.mark.parametrize("has_labels", [False, True])
def test_the_softmax_of_products_is_that_of_their_scores(rows, count, width, has_labels):
    from tfcurva.ops.link_loss import link_entropies, product_scores

    random = np.random.default_rng(0)
    operands = [tf.constant(random.normal(size=shape), tf.float32) for shape in ([rows], [rows, width], [count, width])]
    is_left_out = np.c_[np.zeros(rows, bool), random.random((rows, count)) < 0.3 * has_labels]
    weights = random.normal(size=(2, rows)).astype(np.float32)

    def plain(scores):
        log_sums = tf.reduce_logsumexp(tf.where(is_left_out, -1e9, scores), 1)
        return log_sums - scores[:, 0], log_sums

    def results(entropies_of):
        with tf.GradientTape() as tape:
            tape.watch(operands)
            both = tf.stack(entropies_of(product_scores(*operands)))
            total = tf.reduce_sum(both * weights)
        return [both, *tape.gradient(total, operands)]

    labels = tf.constant(np.where(is_left_out, np.nan, 0), tf.float32) if has_labels else None
    fused = tf.function(lambda: results(lambda scores: link_entropies(scores, labels))).get_concrete_function()
    assert "TfcurvaLinkLogSums" in {op.type for op in fused.graph.get_operations()}
    for found, expected in zip(fused(), results(plain), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-4, rtol=1e-4)
