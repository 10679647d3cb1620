"""What a run says of its own worth, and how it treats rare classes and missing inputs."""

import json

import numpy as np
import pyarrow.parquet
import pytest
from support import RawStore, write_parquet

import tfcurva

QUICK = {"model": "sage", "epochs": 5, "batch_size": 100, "fanouts": [4], "hidden": 16, "progress": False}


def random_graph(path, features, labels):
    edges = np.random.default_rng(1).integers(len(labels), size=(2, 4 * len(labels)))
    arrays = {"edge_index": edges, "feat": np.float32(features), "label": labels}
    tfcurva.import_graph(path, arrays=arrays, split_by_key=True, split_fractions=[0.5, 0.25, 0.25])
    return path


def test_a_model_that_beats_nothing_gets_a_warning(tmp_path, caplog):
    random = np.random.default_rng(0)
    labels = random.choice(3, 2000, p=[0.6, 0.2, 0.2])
    tfcurva.train(
        random_graph(tmp_path / "store", random.normal(size=(2000, 3)), labels),
        model_dir=tmp_path / "run",
        **QUICK,
    )
    assert "test_accuracy" in json.loads((tmp_path / "run" / "run.json").read_text())
    assert "no better than a constant. Most likely neither the columns nor the edges" in caplog.text


def test_a_rare_class_gets_a_threshold_that_every_job_uses(tmp_path):
    random = np.random.default_rng(0)
    labels = (random.random(4000) < 0.04).astype(int)
    store = random_graph(tmp_path / "store", random.normal(1.2 * labels)[:, None], labels)
    results = tfcurva.train(store, model_dir=tmp_path / "run", baselines=False, **QUICK)
    assert json.loads((tmp_path / "run" / "run.json").read_text())["target"]["main_score"] == "roc_auc"
    assert results["test_roc_auc"] > 0.7 and results["test_f1"] > 0.53  # Never saying yes gives 0.49.
    assert tfcurva.evaluate(tmp_path / "run")["f1"] == results["test_f1"]
    threshold = tfcurva.predict(tmp_path / "run", tmp_path / "all.parquet")["threshold"]
    table = pyarrow.parquet.read_table(tmp_path / "all.parquet").to_pydict()
    assert threshold < 0.4 and table["class"] == [int(row[1] > threshold) for row in table["prediction"]]


def test_vertices_without_features_get_rows_that_follow_their_keys(learnable_store, tmp_path):
    raw = RawStore(learnable_store)
    sources, targets = np.transpose(raw.edges())
    edges = write_parquet(tmp_path / "edges.parquet", src=sources + 1, dst=targets + 1)
    labels = raw.feature("label")[:, 0].tolist()
    for name, ids in (("today", range(1, 2001)), ("tomorrow", range(2001))):
        nodes = write_parquet(tmp_path / "nodes.parquet", id=ids, label=[0, *labels][-len(ids) :])
        tfcurva.import_graph(tmp_path / name, nodes=nodes, edges=edges)
    results = tfcurva.train(tmp_path / "today", model_dir=tmp_path / "run", **{**QUICK, "fanouts": [8, 8]})
    assert results["test_accuracy"] > results["baselines"]["no_graph"]["test_accuracy"] + 0.3
    assert "The graph helped" in (tmp_path / "run" / "report.html").read_text()
    for name in ("today", "tomorrow"):
        tfcurva.predict(tmp_path / "run", tmp_path / f"{name}.npy", store=tmp_path / name)
    np.testing.assert_allclose(np.load(tmp_path / "tomorrow.npy")[1:], np.load(tmp_path / "today.npy"), atol=1e-5)


@pytest.mark.parametrize("amount", [100.5, 1], ids=["numbers", "classes"])
def test_a_type_without_labels_is_neither_trained_on_nor_predicted(tmp_path, caplog, amount):
    splits, ids = ["train", "train", "valid", "test"] * 10, np.arange(40)
    shops = write_parquet(tmp_path / "a.parquet", id=ids, x=ids % 3 / 7, label=amount + ids % 3, split=splits)
    towns = write_parquet(tmp_path / "b.parquet", id=ids + 40, x=ids / 7, split=splits)
    edges = write_parquet(tmp_path / "e.parquet", src=ids + 40, dst=ids)
    tfcurva.import_graph(tmp_path / "store", nodes=[f"shop={shops}", f"town={towns}"], edges=f"town:has:shop={edges}")
    results = tfcurva.train(
        tmp_path / "store",
        model_dir=tmp_path,
        baselines=False,
        **{**QUICK, "model": "auto", "epochs": 30, "summaries": False},
    )
    assert results["test_accuracy"] == 1 if amount == 1 else results["test_rmse"] < 0.5
    assert "also draws along their reverses" in caplog.text
    assert tfcurva.predict(tmp_path, tmp_path / "all.npy")["vertices"] == 40
    with pytest.raises(tfcurva.InputError, match="type shop, but 41 is of another"):
        tfcurva.predict(tmp_path, tmp_path / "some.npy", vertices=[1, 41])
