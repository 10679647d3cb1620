import keras
import numpy as np
import pytest
import tensorflow as tf

import tfcurva as g
import tfcurva.tf as gt

RANDOM = np.random.default_rng(0)
DENSE, SPARSE = RANDOM.random((4, 2, 3), np.float32), RANDOM.integers(0, [3, 6], (4, 2, 2))


def test_dense_features_are_joined_and_projected():
    encoder = gt.DenseFeatureEncoder([3, 3], 5)
    result = encoder([DENSE, 2 * DENSE])
    (kernel,) = encoder.get_weights()
    np.testing.assert_allclose(result, np.concatenate([DENSE, 2 * DENSE], -1) @ kernel, atol=1e-5)


def test_each_sparse_feature_has_a_table():
    encoder = gt.SparseFeatureEncoder([2, 5], [4, 7])
    results = encoder(SPARSE)
    assert [table.shape for table in encoder.get_weights()] == [(3, 4), (6, 7)]
    for i, (result, table) in enumerate(zip(results, encoder.get_weights(), strict=True)):
        np.testing.assert_array_equal(result, table[SPARSE[..., i]])


@pytest.mark.parametrize("mode", ["concat", "add"])
def test_the_combiner_follows_its_formula(mode):
    combiner = gt.FeatureCombiner(3, [2, 5], 4, hidden_dim=8, feature_combiner=mode)
    result = combiner({"dense": DENSE, "sparse": SPARSE, "ids": SPARSE[..., 0]})
    (kernel,) = combiner.projection.get_weights()
    rows = [table[SPARSE[..., i]] for i, table in enumerate(combiner.sparse_encoder.get_weights())]
    expected = DENSE @ kernel + sum(rows) if mode == "add" else np.concatenate([DENSE, *rows], -1) @ kernel
    np.testing.assert_allclose(result, expected, atol=1e-5)
    np.testing.assert_array_equal(combiner((DENSE, SPARSE)), result)


@pytest.mark.parametrize("arguments", [(), (3, None, None, None, "add"), (3, None, None, 4, "sum")])
def test_a_combiner_that_cannot_work_is_refused(arguments):
    with pytest.raises(ValueError, match=r"feature_combiner|dense_feature_dims"):
        gt.FeatureCombiner(*arguments)


def test_gcn_equals_its_dense_formula():
    src, dst, weights = RANDOM.integers(5, size=20), RANDOM.integers(6, size=20), RANDOM.random(20, np.float32)
    x, layer = RANDOM.random((6, 3), np.float32), gt.GCNLayer(4, activation="tanh")
    result = layer({"edge_srcs": src, "edge_dsts": dst, "edge_weights": weights, "features": x, "other": x})
    adjacency, degrees = np.zeros((6, 6)), np.bincount(src, minlength=6).clip(1)
    np.add.at(adjacency, (src, dst), weights / np.sqrt(degrees[src] * degrees[dst]))
    np.testing.assert_allclose(result, np.tanh(adjacency @ x @ layer.get_weights()[0]), atol=1e-5)


def test_an_embedding_reports_nce_and_mrr_and_survives_saving(tmp_path):
    model = gt.VertexEmbedding(9, 4, shared_embeddings=False, unknown=1)
    batch = {"target": np.c_[[1, 2, 3]], "context": np.c_[[4, 5, 6]], "negative": np.array([[4, 0], [7, 8], [0, 1]])}
    outputs, (targets, contexts) = model(batch), model.get_weights()
    scores = np.einsum("bh,bkh->bk", targets[1:4], contexts[np.hstack([batch["context"], batch["negative"]])])
    assert float(outputs["loss"]) == pytest.approx(np.logaddexp(0, scores * [-1, 1, 1]).sum(1).mean(), abs=1e-5)
    assert float(outputs["mrr"]) == pytest.approx(np.mean(1 / (scores >= scores[:, :1]).sum(1)))
    model.save(tmp_path / "model.keras")
    prediction = g.load_model(tmp_path / "model.keras")({"target": np.array([8, 0])})
    np.testing.assert_array_equal(prediction["embeddings"], targets[[8, 0]])
    with pytest.raises(ValueError, match="negative"):
        model({"target": batch["target"], "context": batch["context"]})


def test_a_layer_may_have_galileos_two_bases():
    class Sum(keras.layers.Layer, g.BaseMessagePassing):
        def aggregate(self, inputs):
            return tf.reduce_sum(inputs["dst_feature"], -2, keepdims=True)

    hops = Sum()(gt.BipartiteTransform([1]).transform({"feature": DENSE}))
    np.testing.assert_array_equal(hops[0]["src_feature"], DENSE[:, 1:])
