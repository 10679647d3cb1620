"""What `auto` tries and keeps, and that a model on summaries goes through every job."""

import numpy as np
import pytest
import scipy.special
from support import interrupt, write_parquet

import tfcurva
from tfcurva.jobs.options import checked_options
from tfcurva.models import boosting
from tfcurva.runs import candidates, seed_samples

QUIET = {"progress": False}


def import_counts(folder, count=900, first=0):
    """A vertex's label is the sum of its many edges' amounts, which a few sampled edges cannot tell."""
    random = np.random.default_rng(0)
    sources, amounts = random.integers(count, size=40 * count), random.normal(size=40 * count)
    labels = np.bincount(sources, amounts)
    nodes = {"id": np.arange(first, count), "x": np.cos(np.arange(first, count)), "label": np.r_[[0] * -first, labels]}
    edges = {"src": sources, "dst": random.integers(count, size=len(sources)), "amount": amounts}
    files = {
        name: write_parquet(folder / f"{name}.parquet", **rows) for name, rows in (("nodes", nodes), ("edges", edges))
    }
    tfcurva.import_graph(folder / f"store{first}", **files, split_by_key=True, split_fractions=[0.6, 0.2, 0.2])
    return folder / f"store{first}"


@pytest.fixture
def large(monkeypatch):
    """Makes a small graph count as a large one."""
    monkeypatch.setattr(candidates, "_MOST_ROWS_WITHOUT_TRIAL", 0)
    monkeypatch.setattr(seed_samples, "_MOST_ROWS", {"train": 400, "valid": 150, "test": 150})


def test_summaries_take_the_place_of_convolutions_that_add_nothing(tmp_path, monkeypatch, large):
    store, run, settings = import_counts(tmp_path), tmp_path / "run", {"epochs": 30, "validate_every": 10}
    interrupt(store, run, monkeypatch, **settings)
    early = tfcurva.evaluate(run)["r2"]
    results = tfcurva.train(tfcurva.open_graph(store, "8MiB"), model_dir=run, **settings, **QUIET)
    assert "summaries" in results["chosen"] and "sage" not in results["chosen"]
    assert early < 0.8 < results["test_r2"] == tfcurva.evaluate(run)["r2"]
    report = (run / "report.html").read_text()
    assert "The graph helped" in report and "trained on 400 of the training seeds" in report
    assert "beats a constant and gradient boosting" not in report and "In a short trial" in report

    # Tomorrow's store numbers its vertices otherwise.
    tfcurva.predict(run, tmp_path / "today.npy")
    tomorrow, today = import_counts(tmp_path, first=-5), np.load(tmp_path / "today.npy")
    np.testing.assert_allclose(tfcurva.Predictor(run, tomorrow).predict(range(40)), today[:40], atol=1e-4)
    tfcurva.export_model(run, tmp_path / "model.keras")
    model = tfcurva.load_model(tmp_path / "model.keras")
    batch, _ = next(iter(tfcurva.batches(tomorrow, model=model, shuffle=False, batch_size=45)))
    np.testing.assert_allclose(model(batch)[5:], today[:40], atol=1e-4)
    assert tfcurva.predict(run, tmp_path / "rows.npy", embeddings=True)["vertices"] == 900

    again = tfcurva.train(tomorrow, warm_start=run, epochs=1, learning_rate=1e-4, baselines=False, **QUIET)
    assert again["test_r2"] > 0.8
    (run / "kept_labels.parquet").unlink()
    with pytest.raises(tfcurva.InputError, match=r"kept_labels\.parquet is missing"):
        tfcurva.Predictor(run)


def test_a_named_model_is_kept_though_a_baseline_wins_and_the_run_says_that_first(tmp_path, capsys):
    results = tfcurva.train(import_counts(tmp_path), model="sage", fanouts=[2], epochs=2, model_dir=tmp_path / "run")
    assert results["chosen"] == "sage" and results["baselines"]["boosting"]["test_r2"] > results["test_r2"] + 0.5
    graph = tfcurva.open_graph(tmp_path / "store0")
    train, test = (graph.read_field(graph.split(split), "label") for split in ("train", "test"))
    assert results["baselines"]["constant"]["test_mae"] == pytest.approx(np.abs(test - train.mean()).mean())
    printed = capsys.readouterr().err
    assert printed.index("A baseline wins. The model is behind") < printed.index("without the graph  ")
    assert tfcurva.load_model(tmp_path / "run").architecture.taken_summaries is None


def test_a_graph_that_does_harm_is_left_out(tmp_path):
    random, count = np.random.default_rng(0), 1500
    labels = random.integers(4, size=count)
    features = random.normal(size=(count, 100)) + 0.25 * random.normal(size=(4, 100))[labels]
    splits = dict(zip(("train", "valid", "test"), np.split(np.arange(count), [100, 600]), strict=True))
    edges = np.stack([np.arange(count), random.integers(count, size=count)])
    tfcurva.import_graph(tmp_path / "store", arrays={"edge_index": edges, "feat": features, "label": labels, **splits})
    results = tfcurva.train(tmp_path / "store", model_dir=tmp_path / "run", summaries=False, epochs=30, **QUIET)
    assert results["chosen"].startswith("columns") and "sage" not in results["chosen"]
    assert "The graph did harm" in (tmp_path / "run" / "report.html").read_text()


def test_many_labels_do_not_leave_learned_rows_at_chance(tmp_path):
    random, count = np.random.default_rng(0), 1000
    groups = random.integers(20, size=count)
    members = np.argsort(groups, kind="stable")
    sources = np.repeat(np.arange(count), 8)
    firsts, sizes = np.searchsorted(groups[members], groups), np.bincount(groups)[groups]
    targets = members[firsts[sources] + random.integers(sizes[sources])]
    targets = np.where(random.random(len(sources)) < 0.5, targets, random.integers(count, size=len(sources)))
    nodes = write_parquet(
        tmp_path / "n.parquet", id=range(count), **{f"g{one}": 1 * (groups == one) for one in range(20)}
    )
    edges = write_parquet(tmp_path / "e.parquet", src=sources, dst=targets)
    tfcurva.import_graph(
        tmp_path / "store", nodes=nodes, edges=edges, label_column="g*", task="multilabel", undirected=True
    )
    assert (
        tfcurva.train(tmp_path / "store", model="sage", validate_every=50, baselines=False, **QUIET)["test_roc_auc"]
        > 0.9
    )


@pytest.mark.parametrize("kind", ["two classes", "classes", "flags", "numbers"])
def test_the_trees_in_keras_answer_as_those_of_scikit_learn(tmp_path, monkeypatch, kind):
    random, count = np.random.default_rng(0), 600
    values = random.normal(size=(count, 3))
    noisy = values + 0.3 * random.normal(size=values.shape)
    labels = {
        "two classes": 1 * (noisy[:, 0] > 0),
        "classes": noisy.argmax(axis=1),
        "flags": 1 * (noisy > 0),
        "numbers": noisy,
    }
    edges = (
        np.stack([np.flatnonzero(noisy[:, 0] > -0.5)] * 2) + np.array([[0], [-1]]) % count
    )  # So gaps tell something.
    arrays = {"edge_index": edges % count, "feat": values, "label": labels[kind]}
    tfcurva.import_graph(tmp_path / "store", arrays=arrays, split_by_key=True)
    graph, fitted, fit = tfcurva.open_graph(tmp_path / "store"), [], boosting._fitted

    def recorded(kind, columns, values, valid, *others):
        fitted.append((fit(kind, columns, values, valid, *others), valid[0]))
        return fitted[-1][0]

    monkeypatch.setattr(boosting, "_fitted", recorded)
    task, options = checked_options(graph, {})
    plan = task.plan(graph, options, task.target(graph))
    outputs = candidates.Candidates(task, graph, plan, options, False).outputs("boosted_summaries", "valid")
    stages = [
        list((model.staged_predict if kind == "numbers" else model.staged_predict_proba)(rows))
        for model, rows in fitted
    ]
    expected = [own[np.argmax(model.validation_score_) - 1] for own, (model, _) in zip(stages, fitted, strict=True)]
    expected = (
        expected[0] if "classes" in kind else np.stack([one if one.ndim == 1 else one[:, 1] for one in expected], 1)
    )
    assert np.isnan(fitted[0][1]).any()
    np.testing.assert_allclose(plan.target.predictions(outputs), expected, atol=1e-5)


def test_the_probabilities_of_a_rare_class_are_calibrated_in_every_job(tmp_path):
    random, count = np.random.default_rng(0), 1200
    values = random.normal(size=(count, 2))
    labels = 1 * (values[:, 0] + 0.5 * random.normal(size=count) > 1.9)
    arrays = {"edge_index": random.integers(count, size=(2, 2000)), "feat": values, "label": labels}
    tfcurva.import_graph(tmp_path / "store", arrays=arrays, split_by_key=True, split_fractions=[0.5, 0.4, 0.1])
    tfcurva.train(
        tmp_path / "store", model="sage", epochs=40, validate_every=20, model_dir=tmp_path, baselines=False, **QUIET
    )
    tfcurva.predict(tmp_path, tmp_path / "all.npy")
    chances, model = np.load(tmp_path / "all.npy"), tfcurva.load_model(tmp_path)
    assert chances[:, 1].mean() == pytest.approx(labels.mean(), rel=0.3)
    batch, _ = next(iter(tfcurva.batches(tmp_path / "store", model=model, shuffle=False, batch_size=20)))
    np.testing.assert_allclose(scipy.special.softmax(model(batch), axis=1), chances[:20], atol=1e-5)
