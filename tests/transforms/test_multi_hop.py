import numpy as np
import pytest
import tensorflow as tf
from support import to_numpy

import tfcurva

TREE = {"metapath": [[0], [0]], "fanouts": [3, 2]}


def label_transform(graph, **options):
    options = {**TREE, "label_name": "label", "label_dim": 3, "dense_feature_names": ["feature"], **options}
    return tfcurva.MultiHopFeatureLabelTransform(**options, graph=graph, unknown_keyword=1)


def test_fanout_functions():
    assert (tfcurva.get_fanouts_list([2, 3]), tfcurva.get_fanouts_dim([2, 3])) == ([1, 2, 6], 9)
    assert tfcurva.get_fanouts_indices([2, 2]) == [0, 1, 0, 2, 1, 3, 1, 4, 2, 5, 2, 6]


@pytest.mark.parametrize("layout", ["dense", "sparse", "blocks"])
@pytest.mark.parametrize("seeds", [[], [299], [[4, 4], [0, 299]]], ids=["empty", "isolated", "repeated"])
def test_features_and_labels_are_those_of_the_ids(graph, arrays, layout, seeds):
    (batch,) = to_numpy([label_transform(graph, layout=layout).transform(seeds)])
    features, labels = batch if layout == "blocks" else (batch["features"], batch["labels"])
    np.testing.assert_array_equal(features["dense"], arrays["feat"][features["ids"]], strict=True)
    np.testing.assert_array_equal(
        labels, np.eye(3, dtype=np.float32)[arrays["label"][np.int64(seeds).ravel()]], strict=True
    )


def test_the_sparse_layout_is_the_dense_sample_with_each_vertex_once(graph):
    dense, sparse = (
        to_numpy([tfcurva.MultiHopNeighborTransform(**TREE, layout=layout, graph=graph).transform([7, 8, 7], seed=1)])[
            0
        ]
        for layout in ("dense", "sparse")
    )
    assert sparse["ids"].tolist() == list(dict.fromkeys(dense["ids"].ravel()))
    np.testing.assert_array_equal(sparse["ids"][sparse["indices"]], dense["ids"])
    (ids,) = tfcurva.MultiHopNeighborTransform(**TREE, graph=graph).sample_multi_hop([7, 8, 7], seed=1)
    np.testing.assert_array_equal(ids, dense["ids"])


@pytest.mark.parametrize(("shape", "seeds"), [([1, 8], 8), ([None], None), (None, None)])
def test_shapes_are_known_when_tracing(graph, shape, seeds):
    def shapes(layout):
        function = tf.function(label_transform(graph, layout=layout, edge_weight=True).transform)
        outputs = function.get_concrete_function(tf.TensorSpec(shape, tf.int32)).structured_outputs
        return tf.nest.map_structure(lambda tensor: (tensor.dtype.name, tensor.shape), outputs)

    labels = ("float32", [seeds, 3])
    trees = {
        "ids": ("int64", [seeds, 10]),
        "edge_weight": ("float32", [seeds, 10]),
        "dense": ("float32", [seeds, 10, 5]),
    }
    assert shapes("dense") == {"features": trees, "labels": labels}
    blocks = {"ids": ("int64", [None]), "dense": ("float32", [None, 5])}
    blocks |= {"seed_rows": ("int32", [seeds]), "batch_ids": ("int64", [seeds])}
    for name, dtype in (("offsets", "int32"), ("neighbors", "int32"), ("weights", "float32")):
        blocks |= {f"{name}_{hop}": (dtype, [None]) for hop in range(2)}
    assert shapes("blocks") == (blocks, labels)


def test_a_key_repeats_a_draw_and_no_key_never_does(graph):
    transform = tfcurva.MultiHopNeighborTransform([[0]], [30], graph=graph).transform
    key = tf.constant([1, 2], tf.int64)
    tf.random.set_seed(0)
    compiled = tf.function(lambda **options: transform([0], **options)["ids"])
    np.testing.assert_array_equal(compiled(seed=key), transform([0], seed=key)["ids"])
    mapped = tf.data.Dataset.from_tensors([0]).repeat(3).map(transform, num_parallel_calls=3)
    draws = [compiled(), compiled(), transform([0])["ids"], *(batch["ids"] for _ in range(2) for batch in mapped)]
    assert len({draw.numpy().tobytes() for draw in draws}) == 9


def test_features_are_joined_cut_and_padded_across_types(typed_store):
    def read(**options):
        transform = tfcurva.MultiHopFeatureLabelTransform([], [], "label", graph=typed_store, **options)
        return to_numpy([transform.transform([30, 15, 40])])[0]

    batch = read(
        label_dim=3, dense_feature_names=["feature"] * 2, dense_feature_dims=[2, 1], sparse_feature_names="city"
    )
    np.testing.assert_array_equal(
        batch["features"]["dense"][:, 0], np.float32([[3, 0.3, 3], [1.5, 0, 1.5], [4, 0.4, 4]])
    )
    assert batch["features"]["sparse"].tolist() == [[[2**40]], [[0]], [[9]]]
    assert batch["labels"].tolist() == [[0, 0, 1], [0, 0, 0], [0, 0, 0]]
    assert read(label_dim=1, dense_feature_names="city")["labels"].tolist() == [[2], [-1], [-1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dense_feature_names": ["colour"]}, "Unknown feature 'colour'"),
        ({"label_name": "kind"}, "Unknown feature 'kind'"),
        ({"dense_feature_dims": 6}, "width 5, but 6"),
        ({"dense_feature_dims": -1}, "-1"),
        ({"dense_feature_dims": [1, 2]}, "one entry for each"),
        ({"dense_feature_names": None}, "Give `dense_feature_names`"),
        ({"sparse_feature_names": ["feature"]}, "must be an integer"),
        ({"sparse_feature_names": ["label"], "sparse_feature_dims": 2}, "its dim is 1"),
        ({"metapath": [[0], [4]]}, "Unknown edge type 4"),
        ({"metapath": [[0]]}, "one list of edge types per hop"),
        ({"fanouts": [3, 0]}, "positive integers"),
        ({"layout": "tree"}, "'tree'"),
    ],
)
def test_bad_settings_are_named_at_once(graph, options, message):
    with pytest.raises(ValueError, match=message):
        label_transform(graph, **options)


def test_bad_input_is_named(graph):
    with pytest.raises(tf.errors.InvalidArgumentError, match="Unknown vertex id -5 at position 1"):
        label_transform(graph).transform([0, -5])
    with pytest.raises(tf.errors.InvalidArgumentError, match="class 2, but `label_dim` is 2"):
        label_transform(graph, label_dim=2).transform([2])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"`seed` must be .* \[2\]"):
        label_transform(graph).transform([0], seed=[1, 2, 3])
    with pytest.raises(ValueError, match="integers"):
        label_transform(graph).transform(tf.constant([0.5]))


def test_a_traced_function_reopens_a_graph_that_was_dropped(store, arrays):
    transform = tfcurva.MultiHopFeatureTransform([], [], False, "feature", graph=tfcurva.open_graph(store, 12_345))
    function = tf.function(transform.transform).get_concrete_function(tf.TensorSpec([None], tf.int64))
    transform._graph = None
    np.testing.assert_array_equal(function(tf.constant([3], tf.int64))["dense"][0], arrays["feat"][[3]])


def test_bipartite_lists_the_outermost_hop_first():
    columns = np.arange(9)[None]
    inputs = {"ids": columns, "feature": columns[..., None] * 10, "edge_weight": columns / 2}
    outer, inner = tfcurva.BipartiteTransform([2, 3]).transform(inputs)
    for hop, parents, children in ((outer, [1, 2], [3, 4, 5, 6, 7, 8]), (inner, [0], [1, 2])):
        assert (hop["src"].tolist(), hop["dst"].tolist()) == ([parents], [children])
        assert (hop["src_feature"][..., 0] == 10 * hop["src"]).all() and (hop["edge_weight"] == hop["dst"] / 2).all()
        assert (hop["dst_feature"][..., 0] == 10 * hop["dst"]).all()
    with pytest.raises(ValueError, match="trees of 7 vertices, but `ids` has 9"):
        tfcurva.BipartiteTransform([2, 2]).transform(inputs)
