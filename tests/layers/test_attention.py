import contextlib
import itertools

import numpy as np
import pytest
import scipy.special
import tensorflow as tf
from conv_reference import SLOPE, leaky_relu, slope_along

from tfcurva.ops import attention
from tfcurva.ops.placement import portable_ops

SOURCES, HEADS, WIDTH = 7, 3, 11  # The width is more than one vector, and no whole number of them.


def lists_of(offsets):
    return [slice(*bounds) for bounds in itertools.pairwise(offsets)]


def softmax_reference(offsets, neighbors, scores):
    weights = np.zeros(scores.shape)
    for edges in lists_of(offsets):
        if edges.start < edges.stop:
            weights[edges] = scipy.special.softmax(scores[edges], axis=0)
    return weights


def pool_reference(offsets, neighbors, rows, weights):
    pooled = np.zeros((HEADS, len(offsets) - 1, WIDTH))
    for target, edges in enumerate(lists_of(offsets)):
        pooled[:, target] = (weights[edges, :, None] * rows[neighbors[edges]]).sum(axis=0)
    return pooled


def pair_reference(offsets, neighbors, sources, targets, vectors):
    scores = np.zeros((len(neighbors), HEADS))
    for target, edges in enumerate(lists_of(offsets)):
        scores[edges] = (vectors * leaky_relu(sources[neighbors[edges]] + targets[target])).sum(axis=2)
    return scores


def pair_scores(*arguments):
    return attention.pair_scores(*arguments, SLOPE)


# Each op, its reference, and the shapes of its floats for so many targets and edges.
OPS = {
    "softmax": (attention.edge_softmax, softmax_reference, lambda _, edges: [(edges, HEADS)]),
    "pool": (attention.pool_heads, pool_reference, lambda _, edges: [(SOURCES, HEADS, WIDTH), (edges, HEADS)]),
    "pool_shared": (attention.pool_heads, pool_reference, lambda _, edges: [(SOURCES, 1, WIDTH), (edges, HEADS)]),
    "pair": (
        pair_scores,
        pair_reference,
        lambda targets, _: [(SOURCES, HEADS, WIDTH), (targets, HEADS, WIDTH), (HEADS, WIDTH)],
    ),
}


def arguments_of(name, degrees, padding=0):
    random, offsets = np.random.default_rng(0), np.cumsum([0, *degrees], dtype=np.int32)
    neighbors = random.integers(SOURCES - 1, size=offsets[-1] + padding, dtype=np.int32)  # The last has no edge.
    floats = [random.standard_normal(shape, np.float32) for shape in OPS[name][2](len(degrees), len(neighbors))]
    return offsets, neighbors, floats


@pytest.mark.parametrize("path", [contextlib.nullcontext, portable_ops], ids=["kernel", "lowered"])
@pytest.mark.parametrize(
    ("degrees", "padding"),
    [([0, 3, 1, 0, 0, 12, 0], 0), ([2, 0, 3], 4), ([0, 0], 0), ([0], 2), ([], 0), ([25] * 200, 0)],
    ids=["uneven", "padded", "no_edges", "only_padding", "no_targets", "several_threads"],
)
@pytest.mark.parametrize("name", OPS)
def test_values_and_gradients_are_those_of_the_formula(name, degrees, padding, path):
    op, reference, _ = OPS[name]
    offsets, neighbors, floats = arguments_of(name, degrees, padding)
    expected, random = reference(offsets, neighbors, *floats), np.random.default_rng(1)
    # What padding gets is left open, so it counts for nothing.
    counts = expected != 0 if name in ("softmax", "pair") else np.ones(expected.shape)
    upstream = np.float32(counts * random.standard_normal(expected.shape))
    tensors = [tf.constant(values) for values in floats]
    with path(), tf.GradientTape() as tape:
        tape.watch(tensors)
        actual = op(tf.constant(offsets), tf.constant(neighbors), *tensors)
    np.testing.assert_allclose(actual.numpy() * counts, expected, rtol=1e-4, atol=1e-5)

    def loss(*point):
        return (reference(offsets, neighbors, *point) * upstream).sum()

    for number, gradient in enumerate(tape.gradient(actual, tensors, tf.constant(upstream))):
        direction = [np.zeros(values.shape) for values in floats]
        direction[number] = random.standard_normal(floats[number].shape)
        slope = (tf.convert_to_tensor(gradient).numpy() * direction[number]).sum()
        assert slope == pytest.approx(slope_along(loss, floats, direction), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("path", [contextlib.nullcontext, portable_ops], ids=["kernel", "lowered"])
def test_the_softmax_of_huge_scores_is_finite(path):
    scores = tf.constant([[1e30], [1e30], [-1e30], [-1e30]])
    with path():
        weights = attention.edge_softmax(tf.constant([0, 3, 4]), tf.zeros([4], tf.int32), scores)
    assert weights.numpy().tolist() == [[0.5], [0.5], [0], [1]]


@pytest.mark.parametrize("name", OPS)
def test_the_kernels_run_unless_the_graph_must_be_portable(name):
    offsets, neighbors, floats = arguments_of(name, [2, 1])
    for path, is_native in ((contextlib.nullcontext, True), (portable_ops, False)):
        with path(), tf.Graph().as_default() as graph:
            OPS[name][0](*map(tf.constant, (offsets, neighbors, *floats)))
        assert any(op.type.startswith("Tfcurva") for op in graph.get_operations()) == is_native


@pytest.mark.parametrize("offsets", [[0, 2, 4], [0, 3, 2], [-1, 2, 3], [0, 2**31 - 1, 3], [], [[0, 2, 3]]])
@pytest.mark.parametrize("name", OPS)
def test_bad_offsets_are_an_error(name, offsets):
    _, neighbors, floats = arguments_of(name, [2, 1])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"offsets|Input 0"):
        OPS[name][0](tf.constant(offsets, tf.int32), tf.constant(neighbors), *map(tf.constant, floats))


@pytest.mark.parametrize("neighbor", [-1, SOURCES, 2**31 - 1])
@pytest.mark.parametrize("name", ["pool", "pool_shared", "pair"])
def test_a_neighbour_outside_the_rows_is_an_error(name, neighbor):
    offsets, _, floats = arguments_of(name, [2, 1])
    with pytest.raises(tf.errors.InvalidArgumentError, match="neighbors"):
        OPS[name][0](tf.constant(offsets), tf.constant([0, neighbor, 1]), *map(tf.constant, floats))


@pytest.mark.parametrize(
    ("name", "number", "axis"), [("softmax", 0, 0), ("pool", 0, 1), ("pool", 1, 0), ("pair", 1, 0), ("pair", 2, 1)]
)
def test_shapes_that_disagree_are_an_error(name, number, axis):
    offsets, neighbors, floats = arguments_of(name, [2, 1])
    floats[number] = np.delete(floats[number], 0, axis)
    with pytest.raises(tf.errors.InvalidArgumentError, match="must have shape"):
        OPS[name][0](*map(tf.constant, (offsets, neighbors, *floats)))
