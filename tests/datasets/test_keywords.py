"""Galileo's programs pass one config to everything, so unknown keywords pass, but none that would change an answer."""

import numpy as np
import pytest
from support import write_parquet

import tfcurva


def own_source(**config):
    return tfcurva.TensorDataset([1, 2])


def meant(typed, right):
    return pytest.raises(tfcurva.InputError, match=f"{typed!r} would be ignored. Did you mean {right!r}")


@pytest.mark.parametrize("typed", ["spilt", "splits", "SPLIT", "split_name", "subset"])
def test_every_source_and_the_pipeline_refuse_a_misspelt_split(graph, typed):
    config = {"graph": graph, "batch_size": 2, typed: "train"}
    for source in (tfcurva.VertexDataset, tfcurva.EdgeDataset, tfcurva.PairDataset):
        with meant(typed, "split"):
            source(**config)
    with meant(typed, "split"):
        tfcurva.RangeDataset(0, 9, **config)
    with meant(typed, "split"):
        tfcurva.dataset_pipeline(own_source, **config)


@pytest.mark.parametrize(
    ("name", "arguments", "typed", "right"),
    [
        ("VertexDataset", (), "vertex_types", "vertex_type"),
        ("VertexDataset", (), "seeds", "seed"),
        ("VertexDataset", (), "shufle", "shuffle"),
        ("EdgeDataset", (), "edge_type", "edge_types"),
        ("MultiHopNeighborTransform", ([[0]], [2]), "edge_weights", "edge_weight"),
        ("MultiHopFeatureLabelTransform", ([[0]], [2], "label", 3), "sparse_feature_name", "sparse_feature_names"),
        ("MultiHopFeatureTransform", ([[0]], [2], False, "feature"), "layuot", "layout"),
        ("RandomWalkNegTransform", ([0], [0], 2, 2), "repetitions", "repetition"),
    ],
)
def test_a_near_miss_of_any_other_keyword_is_refused(graph, name, arguments, typed, right):
    with meant(typed, right):
        getattr(tfcurva, name)(*arguments, graph=graph, batch_size=2, **{typed: 1})


def test_keys_for_others_and_a_near_miss_beside_the_right_key_pass(graph):
    config = {"metapath": [[0]], "fanouts": [2], "dense_feature_names": ["feature"], "sparse_feature_maxs": [9]}
    config |= {"edge_type": [0], "batch_num": 3, "max_id": 9, "model_dir": "run", "eval_batch_size": 1}
    config |= {"graph": graph, "split": "train", "splits": ["train", "test"], "repeat": False, "repeats": 3}
    transform = tfcurva.MultiHopFeatureTransform(**config).transform
    (batch,) = tfcurva.dataset_pipeline(tfcurva.VertexDataset, transform, batch_size=1000, **config)
    assert sorted(batch["ids"].numpy()[:, 0]) == sorted(graph.split("train"))


def test_what_knows_no_splits_refuses_one(graph, tmp_path):
    for source in (
        lambda **config: tfcurva.RangeDataset(0, 9, **config),
        lambda **config: tfcurva.TensorDataset([1], **config),
        lambda **config: tfcurva.TextLineDataset(tmp_path, 1, **config),
        tfcurva.EdgeDataset,
    ):
        with pytest.raises(tfcurva.InputError, match="cannot keep to split='train'"):
            tfcurva.dataset_pipeline(source, graph=graph, split="train", batch_size=2)


def test_the_edges_of_a_split_graph_are_its_training_edges(tmp_path):
    marks = ["train"] * 8 + ["valid", "test"]
    tfcurva.import_graph(
        tmp_path / "g", edges=write_parquet(tmp_path / "e.parquet", src=range(10), dst=range(1, 11), split=marks)
    )
    links = tfcurva.split_edges(tmp_path / "g", links="all")
    ((sources, _, _),) = tfcurva.EdgeDataset([0], 99, graph=links, split="train", repeat=False)
    np.testing.assert_array_equal(np.sort(sources[0]), range(8))
    with pytest.raises(tfcurva.InputError, match="split='test'"):
        tfcurva.EdgeDataset([0], 99, graph=links, split="test")


def test_a_trainer_refuses_a_near_miss_and_a_split_that_its_inputs_would_never_see(tmp_path):
    class Inputs(tfcurva.BaseInputs):
        def train_data(self):
            raise AssertionError

    trainer = tfcurva.KerasTrainer(tfcurva.VertexEmbedding(9, 2), Inputs())
    with meant("num_epoch", "num_epochs"):
        trainer.train(model_dir=tmp_path, num_epoch=5)
    with pytest.raises(tfcurva.InputError, match="no `split`"):
        trainer.evaluate(model_dir=tmp_path, split="test")
