"""From a table as users have it to predictions, with no flag."""

import datetime
import html
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from support import write_parquet

import tfcurva
from tfcurva.batching.blocks import TableRows
from tfcurva.batching.inputs import Table
from tfcurva.models.statistics import fit_statistics
from tfcurva.models.table_encoder import TableEncoder
from tfcurva.store.manifest import RawColumn

COUNT = 2400
QUICK = {
    "model": "sage",
    "epochs": 12,
    "batch_size": 256,
    "fanouts": [3],
    "hidden": 32,
    "baselines": False,
    "progress": False,
}
YES, NO = "<b>stays</b>", "leaves & more"
WORDS = ["the parcel came late", "we wrote to them twice", "prices are as they were", "nobody rang the bell"]


def customers():
    """Each kind of column holds one vote, and the label is what most of the seven say."""
    random = np.random.default_rng(0)
    votes = random.random((7, COUNT)) < 0.5

    def either(vote, yes, no):
        return np.where(votes[vote], random.choice(yes, COUNT), random.choice(no, COUNT))

    days = 7 * random.integers(200, size=COUNT) + either(4, [0, 1], [3, 4])
    return {
        "id": [f"c{number}" for number in range(COUNT)],
        "cents": np.exp(random.normal(10 + 4 * votes[0], 0.7)),
        "tiny": 0.01 * votes[1],
        "age": pa.array(random.normal(40, 9, COUNT), mask=votes[2]),
        "town": either(3, ["oslo", "lima", "pune"], ["bern", "doha", "kobe"]),
        "joined": [datetime.date(2020, 1, 6) + datetime.timedelta(int(day)) for day in days],
        "likes": np.char.add(either(5, ["war|", "noir|"], ["opera|", "folk|"]), random.choice(["a", "b", "c"], COUNT)),
        "note": [
            f"{random.choice(WORDS)} and it was {word} on day {random.integers(999)}"
            for word in either(6, ["splendid"], ["dreadful"])
        ],
        "label": np.where(votes.sum(axis=0) > 3, YES, NO),
    }


def imported(folder, columns):
    folder.mkdir(exist_ok=True)
    ids = np.array(customers()["id"])
    sources, targets = np.random.default_rng(1).choice(ids, (2, COUNT))
    edges = write_parquet(folder / "edges.parquet", src=sources, dst=targets)
    tfcurva.import_graph(folder / "store", nodes=write_parquet(folder / "nodes.parquet", **columns), edges=edges)
    return folder / "store"


def predictions(model_dir, store):
    tfcurva.predict(model_dir, store.with_name("all.parquet"), store=store, overwrite=True)
    return pyarrow.parquet.read_table(store.with_name("all.parquet")).to_pydict()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("customers")
    store = imported(folder, customers())
    return store, folder / "run", tfcurva.train(store, model_dir=folder / "run", **{**QUICK, "baselines": True})


def test_every_kind_of_column_counts(run):
    assert run[2]["test_accuracy"] > 0.92  # Six of the seven votes would give 0.84.


def test_the_drawn_split_is_scored_again_by_evaluate(run):
    assert tfcurva.open_graph(run[0]).splits == {}
    assert tfcurva.evaluate(run[1])["roc_auc"] == run[2]["test_roc_auc"]


def test_predictions_name_their_classes_and_follow_the_columns_to_tomorrows_store(run, tmp_path):
    columns, today = customers(), predictions(run[1], run[0])
    labels = dict(zip(columns["id"], columns["label"], strict=True))
    assert np.mean([labels[key] == name for key, name in zip(today["id"], today["class"], strict=True)]) > 0.92

    del columns["label"]
    columns = {name: pa.array(values).to_pylist() for name, values in reversed(columns.items())}
    newcomer = {name: values[0] for name, values in columns.items()} | {"id": "a0", "town": "accra", "cents": None}
    columns = {name: [newcomer[name], *values] for name, values in columns.items()} | {"shoe": range(COUNT + 1)}
    tomorrow = predictions(run[1], imported(tmp_path, columns))
    assert tomorrow["id"] == ["a0", *today["id"]] and np.isfinite(tomorrow["prediction"]).all()
    np.testing.assert_allclose(tomorrow["prediction"][1:], today["prediction"], atol=1e-5)


@pytest.mark.parametrize("name", ["cents", "town", "note"])
def test_a_column_that_tomorrows_store_lacks_is_named(run, tmp_path, name):
    store = imported(tmp_path, {other: values for other, values in customers().items() if other != name})
    with pytest.raises(tfcurva.InputError, match=name):
        predictions(run[1], store)


def test_an_export_takes_the_raw_columns(run, tmp_path):
    tfcurva.export_model(run[1], tmp_path / "served")
    model, served = tfcurva.load_model(run[1]), tf.saved_model.load(str(tmp_path / "served"))
    batch, _ = next(iter(tfcurva.batches(run[0], model=model)))
    np.testing.assert_allclose(served.serve(batch), model(batch), atol=1e-4)


def test_the_report_stands_alone_and_keeps_users_text_as_text(run):
    page = (run[1] / "report.html").read_text()
    assert html.escape(YES) in page and html.escape(NO) in page and YES not in page
    assert page.count("src=") == page.count('src="data:image/png') == 1 and "href=" not in page
    assert f"{run[2]['baselines']['no_graph']['test_roc_auc']:.3f}" in page
    assert all(title in page for title in ("a constant", "The threshold", "By degree", "whether the graph helps"))


def test_units_and_names_do_not_move_the_score(run, tmp_path):
    columns = customers()
    columns["cents"] *= 1e-6
    columns["tiny"] = 1e9 * (columns["tiny"] + 1000 * columns["tiny"].std())
    columns["age"] = pa.compute.multiply(pa.compute.add(columns["age"], -9000.0), 1e4)
    columns["town"] = [name[::-1].upper() for name in columns["town"]]
    results = tfcurva.train(imported(tmp_path, columns), **QUICK)
    assert results["test_accuracy"] == pytest.approx(run[2]["test_accuracy"], abs=0.02)
    assert results["test_roc_auc"] == pytest.approx(run[2]["test_roc_auc"], abs=0.02)


SHAPES = {
    "bell": lambda random: random.normal(size=500),
    "heavy": lambda random: random.lognormal(0, 1.5, 500),
    "two-sided": lambda random: random.standard_t(2, 500),
    "rare": lambda random: random.exponential(size=500) * (random.random(500) < 0.1),
    "flag": lambda random: 1.0 * (random.random(500) < 0.3),
}


@given(st.sampled_from(sorted(SHAPES)), st.integers(0, 99), st.floats(-6, 9), st.floats(-1000, 1000))
def test_a_model_sees_the_same_numbers_in_any_units(shape, seed, exponent, shift):
    def seen(values):
        table, rows = Table("vertex", [RawColumn("x", "number", "x", 0, 1)]), TableRows(np.float32(values)[:, None])
        return TableEncoder(table, fit_statistics(table, rows), 0, 0)(rows).numpy()

    values = SHAPES[shape](np.random.default_rng(seed))
    np.testing.assert_allclose(seen(10**exponent * (values + shift * values.std())), seen(values), atol=0.01)


def test_features_chooses_columns_and_a_column_that_gives_the_label_away_is_named(tmp_path, caplog):
    columns = customers()
    store = imported(tmp_path, {**columns, "refund": 25.5 * (columns["label"] == NO)})
    tfcurva.train(store, features=["tiny", "refund"], model_dir=tmp_path / "run", **{**QUICK, "epochs": 1})
    assert "'refund' merely copies the label, and is an input" in caplog.text and "'tiny'" not in caplog.text
    assert "drawn by each vertex's key" in caplog.text
    assert "town" not in json.dumps(json.loads((tmp_path / "run" / "run.json").read_text())["model"]["inputs"])
