"""The jobs on seeds with times. Above all, a label that only the future tells must stay unknown."""

import datetime

import numpy as np
import pyarrow.parquet
import pytest
from support import interrupt, write_parquet, write_text

import tfcurva

QUICK = {
    "model": "temporal",
    "baselines": False,
    "progress": False,
    "fanouts": [3],
    "hidden": 16,
    "learning_rate": 0.03,
    "epochs": 3,
}
SECOND, START = 10**6, 1_700_000_000 * 10**6


def signed_history(folder, shift, rows=3000):
    """Each label is the sign of an edge that comes `shift` microseconds after it."""
    random = np.random.default_rng(0)
    ids, times, signs = random.integers(50, size=rows), START + SECOND * np.arange(rows), random.integers(2, size=rows)
    columns = {"src": ids, "dst": random.integers(50, size=rows), "at": times + shift, "sign": 2.0 * signs - 1}
    edges = write_parquet(folder / "edges.parquet", **columns, is_good=signs)
    tfcurva.import_graph(
        folder / "store", edges=edges, time_column="at", edge_label_column="is_good", with_reverse=True
    )
    return folder / "store", write_parquet(folder / "labels.parquet", id=ids, time=times, label=signs)


@pytest.mark.parametrize("shift", [1, 0])
def test_an_edge_at_or_just_after_the_seed_tells_nothing(tmp_path, shift):
    store, labels = signed_history(tmp_path, shift)
    assert abs(tfcurva.train(store, labels=labels, horizon=0, degrees=True, **QUICK)["test_roc_auc"] - 0.5) < 0.1


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    folder = tmp_path_factory.mktemp("told")
    store, labels = signed_history(folder, -1)
    return (
        store,
        labels,
        folder / "run",
        tfcurva.train(store, labels=labels, horizon=0, model_dir=folder / "run", **QUICK),
    )


def test_an_edge_just_before_the_seed_tells_all(told):
    _, _, run, results = told
    assert results["test_roc_auc"] > 0.95
    assert tfcurva.evaluate(run)["roc_auc"] == pytest.approx(results["test_roc_auc"])


def test_a_timed_edge_does_not_see_its_own_label(told, tmp_path):
    results = tfcurva.train(told[0], edge_labels="edge", model_dir=tmp_path / "run", **QUICK)
    assert abs(results["test_roc_auc"] - 0.5) < 0.1
    assert tfcurva.predict(tmp_path / "run", tmp_path / "all.parquet")["pairs"] == 3000


def test_predictions_are_for_each_rows_time_or_for_now(told, tmp_path):
    _, labels, run, _ = told
    asked = pyarrow.parquet.read_table(labels)
    tfcurva.predict(run, tmp_path / "rows.parquet", labels=labels)
    rows = pyarrow.parquet.read_table(tmp_path / "rows.parquet")
    assert rows["id"].equals(asked["id"]) and rows["time"].cast("int64").equals(asked["time"])
    assert np.mean(np.array(rows["class"], int) == np.array(asked["label"])) > 0.95

    vertex, time = (asked[name][-1].as_py() for name in ("id", "time"))
    for name, options in {"now": {}, "then": {"as_of": time}, "one": {"vertices": [vertex]}}.items():
        tfcurva.predict(run, tmp_path / f"{name}.npy", **options)
        row = np.load(tmp_path / f"{name}.npy")[0 if name == "one" else vertex]
        np.testing.assert_allclose(row, rows["prediction"][-1].as_py(), atol=1e-5)

    tfcurva.predict(run, tmp_path / "test", split="test")
    assert np.load(tmp_path / "test" / "times.npy").astype(int).tolist() == asked["time"].to_pylist()[2700:]


def test_a_run_goes_on_from_disk_as_if_never_stopped(told, tmp_path, monkeypatch):
    store, labels, _, results = told
    settings = QUICK | {"labels": labels, "horizon": 0, "progress": True}
    interrupt(store, tmp_path, monkeypatch, **settings)
    resumed = tfcurva.train(tfcurva.open_graph(store, "4MiB", plan="sweep"), model_dir=tmp_path, **settings)
    assert resumed["test_loss"] == pytest.approx(results["test_loss"], rel=1e-4)


def test_links_are_forecast_from_who_was_active(tmp_path):
    """At any time, a few of the vertices receive all edges."""
    random, steps = np.random.default_rng(0), np.arange(4000)
    targets = (steps // 40 * 7 + random.integers(3, size=len(steps))) % 200
    edges = write_parquet(tmp_path / "e.parquet", src=random.integers(200, size=len(steps)), dst=targets, at=steps)
    tfcurva.import_graph(tmp_path / "store", edges=edges, time_column="at", with_reverse=True)
    run = tmp_path / "run"
    results = tfcurva.train(tmp_path / "store", links="edge", model_dir=run, **QUICK | {"baselines": True})
    assert results["test_pr_auc"] > 0.85 > results["baselines"]["popularity"]["test_pr_auc"]

    pairs = write_text(tmp_path / "pairs.csv", f"src,dst,time\n5,{targets[430]},431\n5,{targets[430]},400\n")
    tfcurva.predict(run, tmp_path / "scores.parquet", pairs=pairs)
    during, before = pyarrow.parquet.read_table(tmp_path / "scores.parquet")["score"].to_pylist()
    assert during > before
    tfcurva.recommend(run, tmp_path / "next.parquet", k=1)
    items = pyarrow.parquet.read_table(tmp_path / "next.parquet")["item"].to_numpy()
    assert np.isin(items, targets[-80:]).mean() > 0.8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,time,label\n1,1700000009,1\n77,1700000009,0\n", "row 3: .* has no vertex with the id '77'"),
        ("id,time,label\n1,1700000009,1\n2,,0\n", "row 3: the time in column 'time' is empty"),
        ("id,time,label,split\n1,1700000009,1,train\n2,1700000009,0,later\n", "row 3: the split is 'later'"),
        ("id,time,label,split\n1,1700000009,1,test\n2,1700000009,0,test\n", "no labelled row to train on"),
        ("id,time,a,b\n1,1700000009,1,0\n", "needs the columns id, time and label"),
    ],
)
def test_bad_labels_are_refused(told, tmp_path, text, message):
    with pytest.raises(tfcurva.InputError, match=message):
        tfcurva.with_labels(told[0], write_text(tmp_path / "labels.csv", text))


def test_labels_before_every_edge_get_a_notice(told, tmp_path, caplog):
    day = datetime.date(2001, 1, 1)
    tfcurva.with_labels(told[0], write_parquet(tmp_path / "l.parquet", id=[1, 2], time=[day, day], label=[0, 1]))
    assert "dated before every edge" in caplog.text


def test_times_need_a_store_with_times(store, told):
    with pytest.raises(tfcurva.InputError, match="would see its future"):
        tfcurva.train(store, labels=told[1])
    with pytest.raises(tfcurva.InputError, match="--time_column"):
        tfcurva.train(store, window="3d")
