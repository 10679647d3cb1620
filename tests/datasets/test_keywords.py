"""Galileo's programs pass one config to everything, so only a near miss of a known key is worth a warning."""

import warnings

import pytest

import tfcurva


def own_source(**config):
    return tfcurva.TensorDataset([1, 2])


def warnings_of(function, *arguments, **config):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*arguments, batch_size=2, **config)
    return [(str(warning.message), warning.filename) for warning in caught if "The keyword" in str(warning.message)]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("spilt", "split"), ("splits", "split"), ("SPLIT", "split"), ("seeds", "seed"), ("shufle", "shuffle")],
)
def test_a_near_miss_is_one_warning_at_the_callers_line(graph, typed, meant):
    expected = [(f"The keyword {typed!r} is ignored. Did you mean {meant!r}?", __file__)]
    config = {"graph": graph, typed: "train"}
    assert warnings_of(tfcurva.VertexDataset, **config) == expected
    for source in (tfcurva.VertexDataset, tfcurva.EdgeDataset, own_source):
        assert warnings_of(tfcurva.dataset_pipeline, source, **config) == expected


def test_keys_for_others_and_a_near_miss_beside_the_right_key_pass_in_silence(graph):
    config = {"label_name": "y", "fanouts": [2], "edge_type": [0], "batch_num": 3, "max_id": 9, "model_dir": "run"}
    config |= {"graph": graph, "split": "train", "splits": ["train", "test"]}
    assert warnings_of(tfcurva.dataset_pipeline, tfcurva.VertexDataset, **config) == []
