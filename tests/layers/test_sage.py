import keras
import numpy as np
import pytest
import tensorflow as tf
from sage_reference import AGGREGATORS, randomise, reference, sample

import tfcurva


def two_layers(name, concat, hops):
    inner, outer = tfcurva.SAGELayer(6, name, concat, activation="relu"), tfcurva.SAGELayer(4, name, concat)
    outer(inner(hops))
    randomise(inner)
    randomise(outer)
    return inner, outer, outer(inner(hops))[-1]["src_feature"].numpy()


@pytest.mark.parametrize("name", AGGREGATORS)
@pytest.mark.parametrize(("concat", "weighted"), [(True, False), (False, True)])
def test_blocks_match_the_formulas(graph, name, concat, weighted):
    batch = sample(graph, "blocks", [5, 299, 5, 0], weighted)
    inner, outer, result = two_layers(name, concat, batch)

    def apply(layer, rows, hop):
        offsets, neighbours = batch[f"offsets_{hop}"], rows[batch[f"neighbors_{hop}"]]
        groups = np.split(neighbours * batch[f"weights_{hop}"][:, None] if weighted else neighbours, offsets[1:-1])
        return np.array([reference(layer, name, rows[row], group) for row, group in enumerate(groups)])

    expected = apply(outer, np.maximum(apply(inner, batch["dense"], 1), 0), 0)[batch["seed_rows"]]
    np.testing.assert_allclose(result, expected[:, None], atol=1e-4)


@pytest.mark.parametrize("name", AGGREGATORS)
@pytest.mark.parametrize(("concat", "weighted"), [(True, False), (False, True)])
def test_trees_match_the_formulas(graph, name, concat, weighted):
    batch = sample(graph, "dense", [5, 299, 0], weighted)
    hops = tfcurva.BipartiteTransform([3, 2]).transform({**batch, "feature": batch["dense"]})
    inner, outer, result = two_layers(name, concat, hops)
    children = {0: [1, 2, 3], 1: [4, 5], 2: [6, 7], 3: [8, 9]}
    for seed, rows in enumerate(batch["dense"]):
        weights = batch["edge_weight"][seed, :, None] if weighted else np.ones((10, 1))
        hidden = np.maximum([reference(inner, name, rows[v], (rows * weights)[children[v]]) for v in children], 0)
        expected = reference(outer, name, hidden[0], hidden[1:] * weights[1:4])
        np.testing.assert_allclose(result[seed], [expected], atol=1e-4)


@pytest.mark.parametrize("name", AGGREGATORS)
@pytest.mark.parametrize("layout", ["dense", "sparse", "blocks"])
def test_an_empty_batch_is_ordinary(graph, name, layout):
    assert tfcurva.GraphSAGE(3, [3, 2], aggregator=name)(sample(graph, layout, [], False)).shape == (0, 3)


def test_an_aggregator_takes_both_dense_forms():
    aggregator = tfcurva.get_aggregator("mean")(1)
    x, neighbours = np.float32([[1], [2]]), np.float32([[[10], [20]], [[30], [50]]])
    aggregator((x, neighbours))
    aggregator.set_weights([np.float32([[100], [1]])])
    assert aggregator((x, neighbours)).numpy().tolist() == [[115], [240]]
    assert aggregator((x[None], neighbours.reshape(1, 4, 1))).numpy().tolist() == [[[115], [240]]]
    with pytest.raises(ValueError, match=r"'lstm'.*mean, meanpool, maxpool, gcn"):
        tfcurva.get_aggregator("lstm")


def test_an_own_aggregate_is_used_or_refused_but_never_bypassed(graph):
    class Smallest(tfcurva.MeanAggregator):
        def aggregate(self, neighbours):
            return tf.reduce_min(neighbours, axis=-2)

    layer = tfcurva.SAGELayer(1, Smallest, use_concat_in_aggregator=False, bias=False)
    hop = {"src_feature": np.float32([[[1]]]), "dst_feature": np.float32([[[30], [10]]])}
    layer(hop)
    layer.set_weights([np.ones((1, 1))])
    assert layer(hop)[0]["src_feature"].numpy().item() == 11
    with pytest.raises(ValueError, match='layout="dense"'):
        tfcurva.SAGELayer(1, Smallest)(sample(graph, "blocks", [0], False))


def test_dropout_needs_training_and_normalization_comes_last(graph):
    batch = sample(graph, "blocks", [0, 1], False)
    layer = tfcurva.SAGELayer(8, dropout_rate=0.5, activation="sigmoid", normalization=keras.layers.UnitNormalization())
    plain, again, dropped = (layer(batch, training=training)[0]["feature"].numpy() for training in (None, False, True))
    np.testing.assert_array_equal(plain, again)
    np.testing.assert_allclose(np.linalg.norm(plain, axis=1), 1, rtol=1e-5)
    assert not np.allclose(plain, dropped)


def test_message_passing_shifts_results_inwards_and_leaves_its_input_alone():
    class AddNeighbours(tfcurva.BaseMessagePassing):
        def aggregate(self, hop):
            return hop.pop("src_feature") + tf.reduce_sum(hop["dst_feature"])

    hops = tfcurva.BipartiteTransform([1, 2]).transform({"feature": tf.constant([[1.0], [10], [100], [1000]])})
    (hop,) = AddNeighbours()(hops)
    assert (hop["src_feature"].numpy().item(), hop["dst_feature"].numpy().item()) == (11, 1110)
    assert all("src_feature" in hop for hop in hops)
    with pytest.raises(ValueError, match="no hop left"):
        AddNeighbours()(AddNeighbours()(hop))
