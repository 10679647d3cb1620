import keras
import numpy as np
import pytest
import tensorflow as tf
from sage_reference import AGGREGATORS, affine, randomise, reference, sample

import tfcurva


def test_relations_list_each_tree_edge_with_its_own_weight():
    indices, weights = np.array([[[5, 1, 2]], [[0, 5, 3]]]), np.float32([[1, 0.1, 0.2], [1, 0.3, 0.4]])
    for inputs in ({"indices": indices, "edge_weight": weights}, (indices, weights)):
        plain = tfcurva.RelationTransform([2]).transform(inputs)
        assert plain["relation_indices"].numpy().tolist() == [[5, 0, 5, 0], [1, 5, 2, 3]]
        np.testing.assert_allclose(plain["relation_weight"], [[0.1], [0.3], [0.2], [0.4]])
        assert plain["target_indices"].numpy().tolist() == [[5], [0]]
    ordered = tfcurva.RelationTransform([2], sort_indices=True).transform((indices, weights))
    assert ordered["relation_indices"].numpy().tolist() == [[0, 0, 5, 5], [5, 3, 1, 2]]
    np.testing.assert_allclose(ordered["relation_weight"], [[0.3], [0.4], [0.1], [0.2]])
    flat = tfcurva.RelationTransform([2]).transform(indices.ravel())
    assert (flat["relation_weight"], flat["target_indices"].numpy().tolist()) == (None, [5, 0])


def test_the_sparse_transforms_differ_in_the_shape_of_indices(graph):
    settings = {"metapath": [[0]], "fanouts": [2], "dense_feature_names": ["feature"], "graph": graph}
    transform = tfcurva.MultiHopFeatureSparseTransform(**settings, edge_weight=True).transform
    dataset = tfcurva.dataset_pipeline(tfcurva.VertexDataset, transform, batch_size=4)
    assert dataset.element_spec["indices"] == tf.TensorSpec([1, 4, 3], tf.int32)
    assert [next(iter(dataset))[key].shape for key in ("indices", "edge_weight")] == [(1, 4, 3), (4, 3)]
    labelled = tfcurva.MultiHopFeatureLabelSparseTransform(**settings, label_name="label", label_dim=3).transform(
        [[1, 2]]
    )
    assert (labelled["features"]["indices"].shape, labelled["labels"].shape) == ((2, 3), (2, 3))


@pytest.mark.parametrize("name", [*AGGREGATORS, "mean-2k"])
@pytest.mark.parametrize(("concat", "weighted"), [(True, False), (False, True)])
def test_the_sparse_layer_matches_the_formulas(graph, name, concat, weighted):
    batch = sample(graph, "sparse", [5, 299, 5, 0], weighted)
    inputs = {**tfcurva.RelationTransform([3, 2]).transform(batch), "feature": batch["dense"]}
    layer = tfcurva.SAGESparseLayer(5, name, concat)
    layer(inputs)
    randomise(layer)
    (parents, children), rows = inputs["relation_indices"].numpy(), batch["dense"]
    messages = rows[children] * (inputs["relation_weight"].numpy() if weighted else 1)
    for row, result in enumerate(layer(inputs)):
        neighbours = messages[parents == row]
        if name == "mean-2k":
            own = affine(layer.aggregator.dense, rows[row])
            pooled = affine(layer.aggregator.neighbour_dense, neighbours.sum(0) / max(len(neighbours), 1))
            expected = np.concatenate([own, pooled]) if concat else own + pooled
        else:
            expected = reference(layer, name, rows[row], neighbours)
        np.testing.assert_allclose(result, expected, atol=1e-4)
    np.testing.assert_allclose(layer.aggregator((rows, messages, parents)), layer(inputs), atol=1e-4)


@pytest.mark.parametrize("name", AGGREGATORS)
def test_the_ready_model_gives_the_same_for_sparse_and_dense_batches(graph, name):
    model = tfcurva.GraphSAGE(3, [3, 2], aggregator=name)
    dense, sparse = (sample(graph, layout, [5, 299, 5, 0], True) for layout in ("dense", "sparse"))
    np.testing.assert_allclose(model(sparse), model(dense), atol=1e-5)


@pytest.mark.parametrize("layout", ["blocks", "sparse"])
def test_layers_run_on_the_fused_op(graph, layout):
    batch, model = sample(graph, layout, [5, 0], False), tfcurva.GraphSAGE(3, [3, 2])
    operations = tf.function(model).get_concrete_function(batch).graph.get_operations()
    assert [op.get_attr("gathered") for op in operations if op.type == "TfcurvaReduce"] == [True, True]


def test_a_functional_sparse_model_saves_and_loads(graph, tmp_path):
    inputs = {"indices": keras.Input([10], dtype="int32", name="indices"), "dense": keras.Input([5], name="dense")}
    relations = tfcurva.RelationTransform([3, 2], sort_indices=True).transform(inputs)
    hidden = tfcurva.SAGESparseLayer(4, "mean-2k")({**relations, "feature": inputs["dense"]})
    model = keras.Model(inputs, keras.ops.take(hidden, relations["target_indices"], axis=0))
    model.save(tmp_path / "model.keras")
    batch = {key: sample(graph, "sparse", [5, 0], False)[key] for key in inputs}
    np.testing.assert_array_equal(tfcurva.load_model(tmp_path / "model.keras")(batch), model(batch))
