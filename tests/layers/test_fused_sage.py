"""Traced, Galileo's layers fuse with each other. Layers that override a hook do not, and serve as the reference."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from sage_reference import AGGREGATORS, randomise

import tfcurva

FANOUTS, TREE, WIDTH, ROWS = [2, 3, 2], 21, 70, 60


class PlainLayer(tfcurva.SAGELayer):
    def update(self, inputs):
        return super().update(inputs)


class PlainSparseLayer(tfcurva.SAGESparseLayer):
    def update(self, inputs):
        return super().update(inputs)


def random_batch(seeds=5):
    random = np.random.default_rng(0)
    arrays = {
        "rows": random.standard_normal((ROWS, WIDTH), np.float32),
        "indices": random.integers(ROWS, size=(seeds, TREE), dtype=np.int32),
        "edge_weight": random.random((seeds, TREE), np.float32),
    }
    return {name: tf.constant(array) for name, array in arrays.items()}


def stack(layout, is_plain, name="mean", concat=True, **options):
    kinds = (tfcurva.SAGESparseLayer, PlainSparseLayer) if layout == "edges" else (tfcurva.SAGELayer, PlainLayer)
    layers = []
    for inputs, units, activation in [(WIDTH, 8, "relu"), (8, 6, "relu"), (6, 3, "tanh")]:
        layers.append(kinds[is_plain](units, name, concat, **{"activation": activation} | options))
        layers[-1].build({"feature": (None, inputs)})
        randomise(layers[-1])
        layers[-1].set_weights([weight / 2 for weight in layers[-1].get_weights()])
    return layers


def encode(layers, layout, batch, weighted=False, training=True):
    weights = {"edge_weight": batch["edge_weight"]} if weighted else {}
    if layout == "edges":
        edges, rows = (
            tfcurva.RelationTransform(FANOUTS).transform({"indices": batch["indices"], **weights}),
            batch["rows"],
        )
        for layer in layers:
            rows = layer({**edges, "feature": rows}, training=training)
        return tf.gather(rows, edges["target_indices"])
    if layout == "dense":
        inputs = {"feature": tf.gather(batch["rows"], batch["indices"])}
    else:
        inputs = {"feature": batch["rows"], "indices": batch["indices"]}
    hops = tfcurva.BipartiteTransform(FANOUTS).transform(inputs | weights)
    for layer in layers:
        hops = layer(hops, training=training)
    return hops[-1]["src_feature"][:, 0]


def derivatives(layers, layout, weighted, order, batch):
    wanted = [batch["rows"], *[batch["edge_weight"]] * weighted, *(w.value for one in layers for w in one.weights)]
    with tf.GradientTape() as outer:
        outer.watch(wanted)
        with tf.GradientTape() as inner:
            inner.watch(wanted)
            outputs = encode(layers, layout, batch, weighted)
            loss = tf.reduce_sum(outputs**2)
        found = list(map(tf.convert_to_tensor, inner.gradient(loss, wanted)))
        penalty = sum(tf.reduce_sum(one**2) for one in found)
    return [outputs, *(found if order == 1 else map(tf.convert_to_tensor, outer.gradient(penalty, wanted)))]


def traced(function, *arguments):
    def of_any_size(batch):
        return function(*arguments, batch)

    spec = {name: tf.TensorSpec([None, one.shape[1]], one.dtype) for name, one in random_batch().items()}
    return tf.function(of_any_size, autograph=False).get_concrete_function(spec)


@pytest.mark.parametrize("name", AGGREGATORS)
@pytest.mark.parametrize(
    ("layout", "weighted", "order"),
    [("dense", False, 1), ("dense", True, 2), ("sparse", True, 1), ("edges", False, 2), ("edges", True, 1)],
)
def test_results_and_derivatives_are_those_of_the_plain_layers(name, layout, weighted, order):
    fused = traced(derivatives, stack(layout, False, name, not weighted), layout, weighted, order)
    expected = derivatives(stack(layout, True, name, not weighted), layout, weighted, order, random_batch())
    for found, wanted in zip(fused(random_batch()), expected, strict=True):
        assert np.abs(wanted).max() > 1e-3
        np.testing.assert_allclose(found, wanted, atol=1e-4 * np.abs(wanted).max())
    assert fused(random_batch(seeds=0))[0].shape == (0, 3)


def ops_that_run(function):
    needed, waiting = set(), [output.op for output in function.outputs]
    while waiting:
        if (op := waiting.pop()) not in needed:
            needed.add(op)
            waiting += [tensor.op for tensor in op.inputs]
    return needed


@pytest.mark.parametrize("layout", ["dense", "sparse", "edges"])
def test_each_hidden_layer_is_one_product_and_no_level_is_copied(layout):
    ops = ops_that_run(traced(encode, stack(layout, False), layout))
    assert sum(op.type == "TfcurvaDenseRelu" for op in ops) == 2
    assert sum(op.type == "Unique" for op in ops) == 3 * (layout == "edges")  # Each layer lists the rows it needs.
    assert not any(op.type == "StridedSlice" and op.outputs[0].shape[-1:] == [WIDTH] for op in ops)


@pytest.mark.parametrize("layout", ["dense", "edges"])
def test_a_normalization_sees_the_same_rows_as_in_the_plain_layers(layout):
    def centred(rows):
        return rows - keras.ops.mean(rows)

    fused, plain = (stack(layout, is_plain, normalization=centred) for is_plain in (False, True))
    expected = encode(plain, layout, random_batch())
    np.testing.assert_allclose(traced(encode, fused, layout)(random_batch()), expected, atol=1e-5)


def test_a_level_that_the_user_replaces_is_the_one_that_counts():
    def encode_changed(layer, batch):
        hops = tfcurva.BipartiteTransform(FANOUTS).transform({"feature": tf.gather(batch["rows"], batch["indices"])})
        hops[1]["src_feature"] *= 2
        return layer(hops)[0]["src_feature"]

    layer = stack("dense", False)[0]
    expected = encode_changed(layer, random_batch())
    np.testing.assert_allclose(traced(encode_changed, layer)(random_batch()), expected, atol=1e-5)


@pytest.mark.parametrize(("layout", "drops_own"), [("dense", True), ("sparse", True), ("edges", False)])
def test_dropout_falls_where_it_should_and_keeps_the_mean(layout, drops_own):
    def outputs(own_share, training):
        layers = stack(layout, False, activation="relu")
        layers[-1] = type(layers[-1])(3, dropout_rate=0.5)
        layers[-1].build({"feature": (None, 6)})
        layers[-1].set_weights([np.repeat([[own_share] * 3, [1 - own_share] * 3], 6, 0), np.zeros(3)])
        function = traced(lambda batch: encode(layers, layout, batch, training=training))
        return np.array([function(random_batch()) for _ in range(300 if training else 1)])

    for own_share, is_dropped in ((1, drops_own), (0, True)):
        drawn, (plain,) = outputs(own_share, True), outputs(own_share, False)
        assert (drawn.std(axis=0).max() > 1e-3) == is_dropped
        np.testing.assert_allclose(drawn.mean(axis=0), plain, rtol=0.2, atol=1e-5)
