import json
import tracemalloc

import numpy as np
import pytest
from sklearn import metrics
from support import RawStore

import tfcurva
from tfcurva.evaluation import tallies
from tfcurva.tasks.targets import Target, fit_target


def test_a_run_is_repeatable_and_keeps_its_best_model(learnable_store, tmp_path):
    settings = {"fanouts": [4, 3], "epochs": 4, "batch_size": 100, "seed": 3, "baselines": False, "progress": False}
    first = tfcurva.train(learnable_store, model_dir=tmp_path, **settings)
    again = tfcurva.train(tfcurva.open_graph(learnable_store, "1MiB"), **settings)
    assert len(first.pop("epoch_seconds")) == len(again.pop("epoch_seconds")) == 4
    assert first == again
    assert first.items() <= json.loads((tmp_path / "run.json").read_text()).items()
    model = tfcurva.load_model(tmp_path)
    assert model.evaluate(tfcurva.batches(learnable_store, split="test", model=model), verbose=0)[1] > 0.85
    with pytest.raises(tfcurva.InputError, match="--overwrite"):
        tfcurva.train(learnable_store, model_dir=tmp_path)


def test_validating_only_at_the_end_keeps_the_last_epoch(learnable_store):
    results = tfcurva.train(
        learnable_store, epochs=3, batch_size=100, validate_every=0, baselines=False, progress=False
    )
    assert results["best_epoch"] == 3
    assert results["valid_accuracy"] > 0.8


@pytest.mark.parametrize(("dropped", "message"), [("label", "no labels"), ("train", "`train` split")])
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


QUICK = {"model": "sage", "fanouts": [4, 3], "epochs": 6, "batch_size": 100, "baselines": False, "progress": False}


def test_regression_is_in_the_targets_units_and_passes_over_missing_ones(learnable_store, tmp_path):
    def prices(classes):
        return np.where(np.arange(2000) % 7, 50_000.0 + 1000 * classes, np.nan)

    store = relabelled(learnable_store, tmp_path / "store", prices, task="regression")
    results = tfcurva.train(store, model_dir=tmp_path, **QUICK)
    assert "test_accuracy" not in results and results["test_mae"] <= results["test_rmse"] < 750  # The mean gives 1118.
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
    assert fit_target(tfcurva.open_graph(store), "balanced").loss_weights == pytest.approx([2 / 3, 2], rel=0.2)
    results = tfcurva.train(store, class_weights="0,1", patience=2, **{**QUICK, "epochs": 50})
    assert results["test_accuracy"] < 0.35  # Every vertex is called the rare class.
    assert len(results["epoch_seconds"]) == results["best_epoch"] + 2
    with pytest.raises(tfcurva.InputError, match="2 numbers"):
        tfcurva.train(store, class_weights=[1, 2, 3])


def test_an_unknown_model_or_keyword_lists_the_right_ones(learnable_store):
    with pytest.raises(tfcurva.InputError, match="sage, gcn, gat"):
        tfcurva.train(learnable_store, model="gta")
    with pytest.raises(TypeError, match=r"no keyword 'epocs'.*epochs"):
        tfcurva.train(learnable_store, epocs=1)


def score(task, labels, outputs, batch_size=2):
    tally = Target.from_config({"kind": task, "width": labels.shape[1]}).tally()
    for start in range(0, len(labels), batch_size):
        tally.add(labels[start : start + batch_size], outputs[start : start + batch_size])
    return tally.scores()


def test_a_long_split_is_scored_in_bounded_memory_and_nearly_exactly(monkeypatch):
    monkeypatch.setattr(tallies, "_MOST_EXACT_VALUES", 1000)
    random = np.random.default_rng(0)
    truth = random.random(200_000) < 0.1
    logits = random.normal(2.0 * truth - 2)
    labels, outputs = np.eye(2)[truth.astype(int)], np.c_[np.zeros(len(truth)), logits]
    score("multiclass", labels[:99], outputs[:99])  # Imports what scoring needs.
    tracemalloc.start()
    found = score("multiclass", labels, outputs, batch_size=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < logits.nbytes / 2
    assert found["accuracy"] == np.mean(truth == (logits > 0))
    assert found["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth, logits), abs=1e-4)
    assert found["pr_auc"] == pytest.approx(metrics.average_precision_score(truth, logits), abs=3e-3)


def test_many_classes_are_scored_as_scikit_learn_scores_them():
    random = np.random.default_rng(0)
    truth, outputs = random.integers(5, size=300), random.normal(size=(300, 6))
    guesses = outputs.argmax(axis=1)
    expected = {"accuracy": np.mean(truth == guesses), "f1": metrics.f1_score(truth, guesses, average="macro")}
    assert score("multiclass", np.eye(6)[truth], outputs, batch_size=64) == pytest.approx(expected)


def test_scores_equal_their_definitions():
    labels, outputs = np.array([[1, 0], [1, 0], [0, 1], [0, 1], [0, 0]]), np.c_[np.zeros(5), [-2, 1, 0.5, 3, 9]]
    expected = {"accuracy": 3 / 4, "f1": (2 / 3 + 4 / 5) / 2, "roc_auc": 3 / 4, "pr_auc": (1 + 2 / 3) / 2}
    assert score("multiclass", labels, outputs) == pytest.approx(expected)
    errors = score("regression", np.c_[[1, 2, np.nan]], np.c_[[4, -2, 0]])
    assert (errors["rmse"], errors["mae"]) == pytest.approx((12.5**0.5, 3.5))


def test_of_epochs_with_equal_scores_the_one_with_the_least_loss_is_kept(tmp_path):
    labels = np.arange(400) % 2
    arrays = {"edge_index": np.random.default_rng(0).integers(400, size=(2, 400)), "feat": labels[:, None] * 1.0}
    tfcurva.import_graph(tmp_path / "store", arrays={**arrays, "label": labels})
    results = tfcurva.train(tmp_path / "store", model_dir=tmp_path, **QUICK | {"fanouts": [2], "batch_size": 400})
    history = json.loads((tmp_path / "ckpt-6.json").read_text())["history"]
    perfect = [logs for logs in history if logs["valid_roc_auc"] == 1]
    assert len(perfect) > 2
    assert results["best_epoch"] == min(perfect, key=lambda logs: logs["valid_loss"])["epoch"] > perfect[0]["epoch"]
    assert results["valid_loss"] < 0.1  # That of the calibrated probabilities, against labels that are not smoothed.
