import json

import numpy as np
import pytest
from support import RawStore
from user_models import batches

import tfcurva
from tfcurva.jobs.targets import fit_targets, score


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


def relabelled(learnable_store, out, make_labels, **options):
    raw, graph = RawStore(learnable_store), tfcurva.open_graph(learnable_store)
    arrays = {
        "edge_index": np.transpose(raw.edges()),
        "feat": raw.feature(),
        **{s: graph.split(s) for s in graph.splits},
    }
    tfcurva.import_graph(out, arrays={**arrays, "label": make_labels(raw.feature("label")[:, 0])}, **options)
    return out


QUICK = {"fanouts": [4, 3], "epochs": 6, "batch_size": 100, "progress": False}


def test_regression_is_in_the_targets_units_and_passes_over_missing_ones(learnable_store, tmp_path):
    def prices(classes):
        return np.where(np.arange(2000) % 7, 50_000.0 + 1000 * classes, np.nan)

    store = relabelled(learnable_store, tmp_path / "store", prices, task="regression")
    results = tfcurva.train(store, model_dir=tmp_path, **QUICK)
    assert (
        results["test_accuracy"] is None and results["test_mae"] <= results["test_rmse"] < 750
    )  # The mean gives 1118.
    tfcurva.predict(tmp_path, tmp_path / "all.npy")
    assert np.nanmean(abs(np.load(tmp_path / "all.npy") - RawStore(store).feature("label"))) < 500


def test_multi_label_targets_are_learned(learnable_store, tmp_path):
    store = relabelled(
        learnable_store, tmp_path / "store", lambda classes: np.c_[classes % 2, classes // 2, classes * 0]
    )
    results = tfcurva.train(store, **QUICK)
    assert min(results[f"test_{name}"] for name in ("f1", "roc_auc", "pr_auc")) > 0.85


def test_class_weights_move_the_decision_and_patience_stops(learnable_store, tmp_path):
    store = relabelled(learnable_store, tmp_path / "store", lambda classes: (classes == 0).astype(int))
    assert fit_targets(tfcurva.open_graph(store), "balanced")[0] == pytest.approx([2 / 3, 2], rel=0.2)
    results = tfcurva.train(store, class_weights="0,1", patience=2, **{**QUICK, "epochs": 50})
    assert results["test_accuracy"] < 0.35  # Every vertex is called the rare class.
    assert len(results["epoch_seconds"]) == results["best_epoch"] + 2
    with pytest.raises(tfcurva.InputError, match="2 numbers"):
        tfcurva.train(store, class_weights=[1, 2, 3])


def test_scores_equal_their_definitions():
    labels, outputs = np.array([[1, 0], [1, 0], [0, 1], [0, 1], [0, 0]]), np.c_[np.zeros(5), [-2, 1, 0.5, 3, 9]]
    expected = {"accuracy": 3 / 4, "f1": (2 / 3 + 4 / 5) / 2, "roc_auc": 3 / 4, "pr_auc": (1 + 2 / 3) / 2}
    assert score("multiclass", labels, outputs) == pytest.approx(expected)
    errors = score("regression", np.c_[[1, 2, np.nan]], np.c_[[4, -2, 0]])
    assert (errors["rmse"], errors["mae"]) == pytest.approx((12.5**0.5, 3.5))
