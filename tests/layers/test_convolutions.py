import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
from conv_reference import Edges, convolved, slope_along, values_of, weights_of

import tfcurva
from tfcurva.layers.conv.base import Prepared
from tfcurva.ops.placement import portable_ops

VERTICES, TARGETS, WIDTH, RELATIONS = 12, 8, 5, 4
LAYERS = {
    **{name: functools.partial(tfcurva.SAGEConv, aggregator=name) for name in ("mean", "meanpool", "maxpool")},
    "sage_gcn": functools.partial(tfcurva.SAGEConv, aggregator="gcn"),
    "gcn": tfcurva.GCNConv,
    "gat": functools.partial(tfcurva.GATConv, heads=2),
    "gatv2": functools.partial(tfcurva.GATv2Conv, heads=2),
    "relational": tfcurva.RelationalConv,
}
ALL_OPTIONS = {"activation": "relu", "residual": True, "normalization": True, "num_relations": RELATIONS}
# What the edges have, and the layer's arguments. The units are fewer than, as many as and more than the width.
CASES = {
    "plain": ((), {"units": 4, "activation": "relu"}),
    "shares": (("shares",), {"units": WIDTH, "residual": True}),
    "rows_and_relations": (("rows", "relations"), {"units": 3, "num_relations": RELATIONS}),
    "everything": (("shares", "rows", "relations"), {"units": 6, **ALL_OPTIONS}),
}


def example(has, width=WIDTH, count=40):
    """A graph's rows and edges, and the block of its first vertices. Vertex 2 and the last relation have no edge."""
    random = np.random.default_rng(0)
    edges = Edges(
        targets=random.choice(np.delete(np.arange(VERTICES), 2), count),
        sources=random.integers(VERTICES, size=count),
        weights=random.uniform(0.1, 3, count) if "shares" in has else np.ones(count),
        relations=random.integers(RELATIONS - 1 if "relations" in has else 1, size=count),
        rows=random.standard_normal((count, 3 if "rows" in has else 0), np.float32),
    )
    drawn = edges.where(np.lexsort((edges.relations, edges.targets)))
    drawn = drawn.where(drawn.targets < TARGETS)
    shares = drawn.weights / np.bincount(drawn.targets, drawn.weights)[drawn.targets]
    block = tfcurva.Block(
        offsets=tf.constant(np.cumsum([0, *drawn.degrees(TARGETS)]), tf.int32),
        neighbors=tf.constant(drawn.sources, tf.int32),
        shares=tf.constant(shares, tf.float32) if "shares" in has else None,
        relations=tf.constant(drawn.relations, tf.int32) if "relations" in has else None,
        edge_rows=tf.constant(drawn.rows) if "rows" in has else None,
        degrees=tf.constant(edges.degrees(VERTICES), tf.float32),
    )
    return tf.constant(random.standard_normal((VERTICES, width), np.float32)), edges, block


def with_padding(block):
    per_edge = {key: getattr(block, key) for key in ("neighbors", "shares", "relations", "edge_rows")}
    return block._replace(**{key: tf.concat([values, 0 * values], 0) for key, values in per_edge.items()})


def randomised(layer, block, rows):
    layer(block, rows)
    random = np.random.default_rng(1)
    for weight in layer.trainable_weights:
        weight.assign(random.normal(0, rows.shape[1] ** -0.5, weight.shape))
    return layer


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("name", LAYERS)
def test_values_and_gradients_are_those_of_the_formula_in_one_step_or_two(name, case):
    has, options = CASES[case]
    rows, edges, block = example(has)
    layer, random = randomised(LAYERS[name](**options), block, rows), np.random.default_rng(2)
    expected = convolved(layer, rows.numpy(), edges)[:TARGETS]
    with tf.GradientTape() as tape:
        tape.watch(rows)
        actual = layer(block, rows, training=True)
    assert_close(actual, expected)

    sent, *own = layer.prepare(rows)
    assert_close(layer.combine(block, Prepared(sent, *(None if x is None else x[:TARGETS] for x in own))), expected)

    def loss(moved_rows, *moved):
        return (convolved(layer, moved_rows, edges, dict(zip(values, moved, strict=True)))[:TARGETS] * upstream).sum()

    values, upstream = values_of(layer), random.standard_normal(expected.shape, np.float32)
    gradients = tape.gradient(actual, [rows, *weights_of(layer).values()], tf.constant(upstream))
    point = [rows.numpy(), *values.values()]
    direction = [random.standard_normal(one.shape) for one in point]
    slope = sum((tf.convert_to_tensor(one).numpy() * way).sum() for one, way in zip(gradients, direction, strict=True))
    assert slope == pytest.approx(slope_along(loss, point, direction), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("name", LAYERS)
def test_a_copy_from_its_config_gives_the_same_on_padded_and_empty_blocks_and_without_kernels(name):
    has, options = CASES["everything"]
    rows, edges, block = example(has)
    layer = randomised(LAYERS[name](**options, dropout=0.5), block, rows)
    copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
    copy.set_weights(layer.get_weights())
    assert copy.get_config() == layer.get_config()
    assert not np.allclose(copy(block, rows, training=True), layer(block, rows))

    padded, expected = with_padding(block), convolved(layer, rows.numpy(), edges)[:TARGETS]
    assert_close(copy(padded, rows), expected)
    with portable_ops():
        assert_close(copy(padded, rows), expected)

    rows, edges, block = example(has, count=0)
    assert_close(copy(block, rows), convolved(layer, rows.numpy(), edges)[:TARGETS])
    assert copy(block._replace(offsets=block.offsets[:1]), rows).shape == (0, options["units"])


@pytest.mark.parametrize("name", ["mean", "gcn", "gat", "gatv2", "relational"])
def test_mixed_precision_gives_nearly_the_same(name):
    has, options = CASES["everything"]
    rows, edges, block = example(has)
    layer = randomised(LAYERS[name](**options, dtype="mixed_float16"), block, rows)
    assert layer(block, rows).dtype == tf.float16
    np.testing.assert_allclose(layer(block, rows), convolved(layer, rows.numpy(), edges)[:TARGETS], atol=0.02)


@pytest.mark.parametrize("name", ["gcn", "gatv2", "relational"])
def test_xla_gives_the_same_on_a_padded_block(name):
    has, options = CASES["everything"]
    rows, edges, block = example(has)
    layer = randomised(LAYERS[name](**options), block, rows)
    compiled = tf.function(layer, jit_compile=True, autograph=False)
    assert_close(compiled(with_padding(block), rows), convolved(layer, rows.numpy(), edges)[:TARGETS])


def test_gcn_in_mixed_precision_stays_finite_at_a_hub():
    rows, _, block = example(())
    outputs = tfcurva.GCNConv(3, dtype="mixed_float16")(block._replace(degrees=block.degrees * 100_000), rows)
    assert np.isfinite(outputs).all()


def test_attention_on_wide_rows_multiplies_before_it_pools_to_the_same_result():
    has, options = CASES["everything"]
    rows, edges, block = example(has, width=600)
    layer = randomised(tfcurva.GATConv(**options, heads=3), block, rows)
    assert_close(layer(block, rows), convolved(layer, rows.numpy(), edges)[:TARGETS])


def test_gcn_is_kipf_and_wellings_matrix_and_without_degrees_a_mean():
    rows, edges, block = example(())
    layer = randomised(tfcurva.GCNConv(3), block, rows)
    adjacency = np.eye(VERTICES)
    np.add.at(adjacency, (edges.targets, edges.sources), 1)
    sums, (kernel, bias) = adjacency.sum(axis=1), layer.get_weights()
    for given, matrix in (
        (block, adjacency / np.sqrt(np.outer(sums, sums))),
        (block._replace(degrees=None), adjacency / sums[:, None]),
    ):
        assert_close(layer(given, rows), (matrix @ rows.numpy() @ kernel + bias)[:TARGETS])


class OwnModel(keras.Model):
    def __init__(self, classes):
        super().__init__()
        self.inner = tfcurva.GATConv(16, heads=2, activation="relu")
        self.outer = tfcurva.SAGEConv(classes)

    def call(self, batch):
        blocks = tfcurva.Blocks(batch)
        rows = self.inner(blocks.hop(1), blocks.vertices().dense)
        return tf.gather(self.outer(blocks.hop(0), rows), blocks.seed_rows)


def test_a_users_keras_model_learns_from_batches_with_fit(learnable_store):
    keras.utils.set_random_seed(0)
    train, test = (
        tfcurva.batches(learnable_store, split=split, fanouts=[4, 3], batch_size=100) for split in ("train", "test")
    )
    model = OwnModel(4)
    model.compile(keras.optimizers.Adam(0.02), keras.losses.CategoricalCrossentropy(from_logits=True))
    model.fit(train, epochs=5, shuffle=False, verbose=0)
    hits = [np.argmax(model(features), axis=1) == np.argmax(labels, axis=1) for features, labels in test]
    assert np.concatenate(hits).mean() > 0.8
