import json

import pytest
from support import shared_data
from user_models import batches

import tfcurva


def test_the_defaults_learn_cora(tmp_path):
    tfcurva.import_graph(tmp_path / "cora", dataset="cora", root=shared_data("planetoid"))
    assert tfcurva.train(tmp_path / "cora", progress=False)["test_accuracy"] > 0.78


def test_a_run_is_repeatable_and_keeps_its_best_model(learnable_store, tmp_path):
    settings = {"fanouts": [4, 3], "epochs": 4, "batch_size": 100, "seed": 3, "progress": False}
    first = tfcurva.train(learnable_store, model_dir=tmp_path, **settings)
    again = tfcurva.train(tfcurva.open_graph(learnable_store, "1MiB"), **settings)
    assert len(first.pop("epoch_seconds")) == len(again.pop("epoch_seconds")) == 4
    assert first == again
    assert first.items() <= json.loads((tmp_path / "run.json").read_text()).items()
    assert tfcurva.load_model(tmp_path).evaluate(batches(learnable_store, "blocks"), verbose=0)[1] > 0.85
    with pytest.raises(tfcurva.InputError, match="--overwrite"):
        tfcurva.train(learnable_store, model_dir=tmp_path)


def test_validating_only_at_the_end_keeps_the_last_epoch(learnable_store):
    results = tfcurva.train(learnable_store, epochs=3, batch_size=100, validate_every=0, progress=False)
    assert results["best_epoch"] == 3
    assert results["valid_accuracy"] > 0.8


@pytest.mark.parametrize(
    ("dropped", "message"), [("label", "no labels"), ("feat", "no features"), ("train", "`train` split")]
)
def test_what_a_store_lacks_is_named(arrays, tmp_path, dropped, message):
    tfcurva.import_graph(tmp_path / "store", arrays={name: array for name, array in arrays.items() if name != dropped})
    with pytest.raises(tfcurva.InputError, match=message):
        tfcurva.train(tmp_path / "store")
