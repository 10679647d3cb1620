import numpy as np
import pytest
import tensorflow as tf

import tfcurva
from tfcurva.tf import ops


@pytest.mark.parametrize("types", [[0], [1, 0], []])
def test_full_neighbours_equal_a_scan(typed, types):
    asked = [*typed.ids.tolist(), int(typed.ids[0])]
    ids, weights, index = (part.numpy() for part in ops.get_full_neighbors(asked, types, True))
    assert index.dtype == np.int32
    for vertex, (start, count) in zip(asked, index, strict=True):
        assert list(zip(ids, weights, strict=True))[start : start + count] == typed.leaving(vertex, types)


@pytest.mark.parametrize("k", [1, 4, 30])
@pytest.mark.parametrize("types", [[0], [0, 1]])
def test_top_k_equals_a_sort(typed, types, k):
    ids, weights = (part.numpy() for part in ops.get_topk_neighbors(typed.ids, types, k, True))
    for vertex, *row in zip(typed.ids.tolist(), ids, weights, strict=True):
        best = sorted(typed.leaving(vertex, types), key=lambda edge: (-edge[1], edge[0]))[:k]
        assert list(zip(*row, strict=True)) == [(vertex, 0)] * (k - len(best)) + best[::-1]


def test_vertex_features_are_cut_cast_and_zero_where_a_type_lacks_them(typed):
    names, types = ["feature", "feature", "zone"], [tf.float32, tf.float64, tf.int32]
    whole, cut, zone = ops.get_pod_feature([typed.ids], names, [9, 2, 0], types)
    expected = np.array([typed.x.get(vertex, np.zeros(3)) for vertex in typed.ids])
    np.testing.assert_array_equal(whole, expected)
    np.testing.assert_array_equal(cut, expected[:, :2])
    np.testing.assert_array_equal(zone[:, 0], np.r_[np.zeros(14), typed.of_type[1] % 5])
    assert [part.dtype for part in (whole, cut, zone)] == types


def test_edge_features_belong_to_their_edges(typed):
    src, dst, types, _ = map(np.array, zip(*typed.edges, strict=True))
    (stars,) = ops.get_pod_feature([src, dst, types.astype(np.uint8)], ["feature"], [1], [tf.float32])
    np.testing.assert_array_equal(stars[:, 0], np.float32((src + dst / 1000) * (types == 0)))
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{typed.ids[-1]}.*{src[0]}"):
        ops.get_pod_feature([typed.ids[-1:], src[:1], [0]], ["feature"], [1], [tf.float32])


@pytest.mark.parametrize(("name", "message"), [("size", "Unknown vertex feature 'size'"), ("feature", "as floats")])
def test_a_feature_that_cannot_be_read_is_named(typed, name, message):
    with pytest.raises(tfcurva.InputError, match=message):
        ops.get_pod_feature([typed.ids], [name], [1], [tf.int64])


def test_ops_take_no_vertices_and_know_their_shapes_in_a_map(typed):
    def everything(ids):
        return (
            *ops.sample_neighbors(ids, [0], 3),
            *ops.get_topk_neighbors(ids, [0], 2),
            ops.get_full_neighbors(ids, [0])[1],
            *ops.get_pod_feature([ids], ["feature"], [0], [tf.float32]),
            ops.sample_pairs_by_random_walk(ids, [[0]], 1, 1),
        )

    widths = [3, 2, 2, 3, 2]
    mapped = tf.data.Dataset.from_tensor_slices(typed.ids).batch(5).map(everything)
    assert [spec.shape.as_list() for spec in mapped.element_spec] == [[None, width] for width in widths]
    assert len(list(mapped)) == 5
    assert [part.shape for part in everything([])] == [(0, width) for width in widths]


def test_unique_pair_is_exact_on_large_ids():
    x, y = [2**62, 1, 2**62, 1, 0], [5, 2**62, 5, 3, 5]
    expected = [[2**62, 1, 1, 0], [5, 2**62, 3, 5], [0, 1, 3, 4]]
    for pair in ((x, y), np.column_stack([x, y])):
        assert [part.numpy().tolist() for part in tfcurva.unique_pair(pair)] == expected
