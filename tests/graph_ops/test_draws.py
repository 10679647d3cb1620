import collections

import numpy as np
import pytest
import tensorflow as tf
from support import assert_drawn_from

import tfcurva
from tfcurva.tf import ops

DRAWS = 20_000


def test_vertices_are_drawn_by_weight_a_row_for_each_type(typed):
    (rows,) = ops.sample_vertices([1, 0], tf.constant(DRAWS), seed=1)
    for row, ids in zip(rows, typed.of_type[::-1], strict=True):
        assert_drawn_from(row, {vertex: typed.vertex_weight[vertex] for vertex in ids.tolist()})
    (union,) = ops.sample_vertices([], DRAWS, seed=2)
    assert union.shape == (1, DRAWS)
    assert_drawn_from(union, typed.vertex_weight)
    assert ops.sample_vertices([0], 0)[0].shape == (1, 0)


@pytest.mark.parametrize("types", [[0], [1], []])
def test_edges_are_drawn_by_weight(typed, types):
    src, dst, numbers = (part.numpy()[0] for part in ops.sample_edges(types, DRAWS, seed=3))
    chances = collections.Counter()
    for s, d, t, weight in typed.edges:
        chances[s * 10_000 + d * 10 + t] += weight * (t in types or not types)
    assert numbers.dtype == np.uint8
    assert_drawn_from(src * 10_000 + dst * 10 + numbers, chances)


@pytest.mark.parametrize("types", [[0], [1], [1, 0]])
def test_neighbours_are_drawn_by_weight_from_the_union_of_types(typed, types):
    ids, weights = (part.numpy() for part in ops.sample_neighbor(typed.ids, types, 2000, True, seed=4))
    for vertex, drawn, drawn_weights in zip(typed.ids.tolist(), ids, weights, strict=True):
        assert_drawn_from(drawn, typed.chances(vertex, types))
        assert set(zip(drawn, drawn_weights, strict=True)) <= set(typed.leaving(vertex, types) or [(vertex, 0)])


def test_a_multi_hop_tree_follows_its_metapath(typed):
    start = int(typed.ids[0])
    (trees,) = ops.sample_seq_by_multi_hop([start] * DRAWS, [[0], [1]], counts=[2, 2], seed=5)
    chances = {
        a * 1000 + b: first * second
        for a, first in typed.chances(start, [0]).items()
        for b, second in typed.chances(a, [1]).items()
    }
    assert_drawn_from(trees[:, 2] * 1000 + trees[:, 5], chances)


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 4), (3, 0.3), (0.001, 900)])
@pytest.mark.parametrize("metapath", [[[0], [0], [0]], [[1], [0, 1], [1]]])
def test_walks_have_node2vecs_probabilities(typed, metapath, p, q):
    start = int(typed.ids[1])
    paths = {(start,): 1.0}
    for step, types in enumerate(metapath):
        longer = {}
        for path, chance in paths.items():
            near = {neighbour for neighbour, _ in typed.leaving(path[-2], metapath[step - 1])} if step else None

            def bias(to, path=path, near=near):
                return 1 if near is None else 1 / p if to == path[-2] else 1 if to in near else 1 / q

            longer |= {(*path, to): chance * more for to, more in typed.chances(path[-1], types, bias).items()}
        paths = longer
    walks = ops.sample_seq_by_random_walk([start], metapath, DRAWS, p, q, seed=6).numpy()
    places = 1000 ** np.arange(4)
    assert_drawn_from(walks @ places, {int(np.dot(path, places)): chance for path, chance in paths.items()})


def test_walks_lie_repetition_after_repetition_and_stay_put_at_a_dead_end(typed):
    starts = [int(typed.ids[0]), int(typed.ids[-1])]
    walks = tf.function(lambda: ops.sample_seq_by_random_walk(starts, [[0]] * 4, 3, 2.0, 0.5))()
    assert walks.shape == (6, 5)
    assert walks[:, 0].numpy().tolist() == starts * 3
    assert np.all(walks[1::2] == starts[1])


@pytest.mark.parametrize(("context", "order"), [(1, "ab bc ba cb"), (2, "ab ac bc ba cb ca"), (9, "ab ac bc ba cb ca")])
def test_pairs_come_right_then_left(typed, context, order):
    walks = ops.sample_seq_by_random_walk(typed.ids, [[0], [1]], 2, seed=7).numpy()
    expected = [[walk["abc".index(end)] for end in pair] for walk in walks for pair in order.split()]
    np.testing.assert_array_equal(ops.sample_pairs_by_random_walk(typed.ids, [[0], [1]], 2, context, seed=7), expected)


def test_a_draw_at_a_hub_reads_a_small_part_of_its_edges(tmp_path):
    count = 1_000_000
    arrays = {"indptr": np.r_[0, np.full(count, count)], "indices": np.arange(count), "weight": np.arange(count) % 3}
    tfcurva.import_graph(tmp_path / "star", arrays=arrays)
    graph = tfcurva.open_graph(tmp_path / "star", 20_000)
    (drawn,) = ops.sample_neighbors([0], [0], 4, graph=graph)
    assert np.all(drawn % 3 > 0)
    assert graph.stats()["bytes_read"] < 4 * 24 * 4096  # A page for each step of each search, against 16 MB.


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ids: ops.sample_vertices([9], 1), "Unknown vertex type 9"),
        (lambda ids: ops.sample_edges(["likes"], 1), "Unknown edge type 'likes'"),
        (lambda ids: ops.sample_vertices([0], -1), "count"),
        (lambda ids: ops.sample_vertices([0], tf.constant(-1)), "not negative"),
        (lambda ids: ops.sample_vertices([0], 2**40), "the limit is"),
        (lambda ids: ops.sample_neighbors([2], [0], 1), "Unknown vertex id 2"),
        (lambda ids: ops.sample_neighbors(ids, [0], 2**25), "the limit is"),
        (lambda ids: ops.get_topk_neighbors(ids, [0], 2**40), "the limit is"),
        (lambda ids: ops.get_full_neighbors([2], [0]), "Unknown vertex id 2"),
        (lambda ids: ops.sample_seq_by_random_walk(ids, [[0]], 2**40), "the limit is"),
        (lambda ids: ops.sample_seq_by_random_walk(ids, [[0]], 1, p=0), "positive"),
    ],
)
def test_bad_input_is_named(typed, call, message):
    with pytest.raises((tfcurva.InputError, tf.errors.InvalidArgumentError), match=message):
        call(typed.ids)
