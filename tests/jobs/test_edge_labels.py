"""Labels on edges, from their import to their prediction."""

import numpy as np
import pyarrow.parquet
import pytest
from ratings import import_ratings, rating_rows
from support import RawStore, write_parquet, write_text

import tfcurva

SETTINGS = {"edge_labels": "all", "hidden": 16, "fanouts": [-1], "batch_size": 100, "progress": False}


def test_a_label_reaches_the_model_by_no_path_but_the_columns_that_were_asked_for(tmp_path):
    """Each pair has one rating, whose reverse has the same `stars`, and nothing else tells the label."""
    random = np.random.default_rng(0)
    stars = random.integers(1, 6, size=2000)
    edges = write_parquet(
        tmp_path / "edges.parquet", src=np.arange(2000), dst=np.arange(2000), stars=stars, liked=stars > 3
    )
    store = tmp_path / "store"
    tfcurva.import_graph(store, edges=f"user:rates:item={edges}", edge_label_column="liked", with_reverse=True)
    settings = {**SETTINGS, "epochs": 3, "split_edges": "random:0.5,0.1,0.4"}
    tfcurva.train(store, model_dir=tmp_path / "blind", baselines=False, **{**settings, "epochs": 1})
    assert tfcurva.evaluate(tmp_path / "blind")["roc_auc"] == pytest.approx(0.5, abs=0.06)
    results = tfcurva.train(store, model_dir=tmp_path / "told", own_columns=["stars"], **settings)
    assert min(results["test_roc_auc"], results["baselines"]["no_graph"]["test_roc_auc"]) > 0.99
    assert 'itself</td><td class="words">stars' in (tmp_path / "told" / "report.html").read_text()

    tfcurva.predict(tmp_path / "told", tmp_path / "all.parquet")
    table = pyarrow.parquet.read_table(tmp_path / "all.parquet")
    assert table["src"].to_pylist() == list(range(2000))
    assert np.mean((table["class"].to_numpy() == "true") == (stars > 3)) > 0.99
    tfcurva.predict(tmp_path / "told", tmp_path / "some.parquet", pairs=write_text(tmp_path / "a.csv", "9,9\n4,4\n"))
    assert (
        pyarrow.parquet.read_table(tmp_path / "some.parquet")["class"].to_pylist()
        == table["class"].take([9, 4]).to_pylist()
    )
    with pytest.raises(tfcurva.InputError, match="has 0 edges from 9 to 4"):
        tfcurva.predict(tmp_path / "told", tmp_path / "none.parquet", pairs=write_text(tmp_path / "a.csv", "9,4\n"))
    tfcurva.export_model(tmp_path / "told", tmp_path / "served")


def test_a_number_is_learned_from_the_other_edges_of_both_ends(tmp_path):
    rows, random = rating_rows(count=3000), np.random.default_rng(1)
    mood = {name: random.normal() for name in [*rows["src"], *rows["dst"]]}
    rows["stars"] = np.array([50 + 10 * (mood[a] + mood[b]) for a, b in zip(rows["src"], rows["dst"], strict=True)])
    store = import_ratings(tmp_path, {**rows, "liked": rows["stars"]})
    results = tfcurva.train(store, epochs=4, **SETTINGS)
    assert results["test_rmse"] < results["baselines"]["constant"]["test_rmse"] / 2


@pytest.mark.parametrize(
    ("labels", "options", "task", "classes", "stored"),
    [
        ("ok,fraud,,ok", {}, "multiclass", ["fraud", "ok"], [1, 0, np.nan, 1]),
        ("0,1,NA,-1", {}, "multiclass", ["-1", "0", "1"], [1, 2, np.nan, 0]),
        ("0,1,NA,-1", {"missing": ["-1"]}, "multiclass", None, [0, 1, np.nan, np.nan]),
        ("-1,1,1,\\N", {}, "multiclass", ["-1", "1"], [0, 1, 1, np.nan]),
        ("0.5,2,NaN,3", {}, "regression", None, [0.5, 2, np.nan, 3]),
        ("1,2,5,5", {"task": "regression"}, "regression", None, [1, 2, 5, 5]),
    ],
)
def test_import_finds_what_the_labels_are(tmp_path, labels, options, task, classes, stored):
    text = "src,dst,y\n" + "".join(f"{row},9,{label}\n" for row, label in enumerate(labels.split(",")))
    edges = write_text(tmp_path / "edges.csv", text)
    summary = tfcurva.import_graph(tmp_path / "store", edges=edges, edge_label_column="y", **options)
    assert (summary["edge_label"]["task"], summary["edge_label"]["classes"], summary["edge_features"]) == (
        task,
        classes,
        {},
    )
    raw = RawStore(tmp_path / "store")
    np.testing.assert_array_equal(raw.array(raw.manifest["edge_types"][0]["fields"]["#label"]["values"])[:, 0], stored)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("src,dst,y\n1,2,3\n2,3,high\n", {"task": "regression"}, "3: the label 'high' is no number"),
        ("src,dst,y\n1,2,0.5\n2,3,1e99\n", {}, "3: the label '1e99' is too large"),
        ("src,dst,y\n1,2,\n", {}, "holds no label"),
        ("src,dst,z\n1,2,3\n", {}, "No column 'y' for --edge_label_column"),
        ("src,dst,y,split\n1,2,1,train\n2,3,0,tset\n", {}, "3: the split is 'tset'"),
    ],
)
def test_a_bad_label_or_split_names_its_row(tmp_path, text, options, message):
    with pytest.raises(tfcurva.InputError, match=message):
        tfcurva.import_graph(
            tmp_path / "store", edges=write_text(tmp_path / "e.csv", text), edge_label_column="y", **options
        )
