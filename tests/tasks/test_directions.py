"""A model follows edges backwards where their direction would hide its neighbours."""

import numpy as np
import pytest
import scipy.special
import tensorflow as tf
from support import interrupt, write_parquet

import tfcurva
from tfcurva.store import turned_views
from tfcurva.tasks.directions import in_both_directions
from tfcurva.tasks.options import ModelOptions
from tfcurva.tasks.vertices import Vertices

QUICK = {"fanouts": [3], "hidden": 8, "epochs": 3, "batch_size": 32, "baselines": False}


def import_shop(out, with_shelves=False, **options):
    """A product's buyers are all old or all young, which is its label."""
    random = np.random.default_rng(0)
    labels, bought = random.integers(2, size=400), np.repeat(np.arange(400), 3)
    products = write_parquet(out.with_name("products.parquet"), id=range(400), price=random.random(400), label=labels)
    ages = 20 + 40 * (np.arange(100) % 2) + random.normal(size=100)
    users = write_parquet(out.with_name("users.parquet"), id=range(100), age=ages)
    ends = {"src": 2 * random.integers(50, size=1200) + labels[bought], "dst": bought}
    columns = {"weight": 1 + random.random(1200), "amount": random.normal(size=1200), "at": random.permutation(1200)}
    edges = [f"user:buys:product={write_parquet(out.with_name('buys.parquet'), **ends, **columns)}"]
    if with_shelves:
        edges.append(f"product:on:shelf={write_parquet(out.with_name('on.parquet'), src=range(400), dst=[0] * 400)}")
    tfcurva.import_graph(out, nodes=[f"user={users}", f"product={products}"], edges=edges, **options)
    return out


def relations_drawn(store, may_turn=True, **options):
    view = Vertices().view(tfcurva.open_graph(store))
    return in_both_directions(view, ModelOptions(**options), may_turn).edge_types


@pytest.mark.parametrize("times", [{}, {"time_column": "at"}], ids=["timeless", "timed"])
def test_a_turned_view_gives_the_batches_of_a_store_with_reverses(tmp_path, monkeypatch, times):
    monkeypatch.setattr(turned_views, "_LEAST_SORTING_BYTES", 0)
    monkeypatch.setattr(turned_views, "_SORTING_SHARE", 0.001)  # Several passes.
    view = turned_views.with_turned(tfcurva.open_graph(import_shop(tmp_path / "one", **times), "16MiB"), [0])
    stored = import_shop(tmp_path / "both", with_reverse=True, **times)
    options = {"fanouts": [2, 3], "seed": 1} | ({"as_of": 700} if times else {})
    found, expected = (list(tfcurva.numpy_batches(graph, **options)) for graph in (view, stored))
    assert expected[0][0]["offsets_1"][-1] > 100
    np.testing.assert_equal(found, expected)


def test_edges_that_only_arrive_are_used_by_every_job(tmp_path, monkeypatch):
    store, run = import_shop(tmp_path / "store"), tmp_path / "run"
    interrupt(store, run, monkeypatch, **QUICK)
    results = tfcurva.train(store, model_dir=run, progress=False, **QUICK)
    assert results["test_roc_auc"] > 0.95 and "also draws along their reverses" in str(results["notices"])
    assert tfcurva.evaluate(run)["loss"] == results["test_loss"]
    tfcurva.predict(run, tmp_path / "all.npy", store=import_shop(tmp_path / "both", with_reverse=True))
    expected, predictor = np.load(tmp_path / "all.npy"), tfcurva.Predictor(run)
    np.testing.assert_allclose(predictor.predict([3, 9]), expected[[3, 9]], atol=1e-5)
    buyers = ({"rev_buys": [{"id": user, "amount": 0, "at": 5}]} for user in (0, 1))
    young, old = (predictor.predict_new({"price": 0.5}, edges)[1] for edges in buyers)
    assert young < 0.5 < old
    tfcurva.export_model(run, tmp_path / "served")
    batch, _ = next(iter(tfcurva.batches(store, model=tfcurva.load_model(run), batch_size=9, shuffle=False)))
    served = tf.saved_model.load(str(tmp_path / "served"))
    np.testing.assert_allclose(scipy.special.softmax(served.serve(batch), axis=1), expected[:9], atol=1e-5)


def test_only_the_relations_that_need_it_are_turned(tmp_path, learnable_store):
    store, shelved = import_shop(tmp_path / "store"), import_shop(tmp_path / "shelved", with_shelves=True)
    assert relations_drawn(learnable_store) == ["edge"]
    assert relations_drawn(store, model="gat") == ["user:buys:product", "product:rev_buys:user"]
    assert relations_drawn(store, model="mlp") == ["user:buys:product"]
    assert relations_drawn(shelved)[2:] == ["product:rev_buys:user", "shelf:rev_on:product"]
    assert relations_drawn(shelved, model="gat")[2:] == relations_drawn(shelved, may_turn=False)[2:] == []
    to_most, ring_of_few = [np.arange(60) % 5 + 90, np.arange(60)], [np.arange(9), np.arange(1, 10) % 9]
    for name, edges, expected in [("arriving", to_most, ["edge", "rev_edge"]), ("isolated", ring_of_few, ["edge"])]:
        tfcurva.import_graph(tmp_path / name, arrays={"edge_index": np.array(edges), "label": np.arange(99) % 2})
        assert relations_drawn(tmp_path / name) == expected


def test_many_edges_are_not_sorted_for_each_job(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(turned_views, "_MOST_BYTES", 1000)
    with pytest.raises(tfcurva.InputError, match=r"too many to turn round.*--with_reverse or --undirected"):
        tfcurva.train(import_shop(tmp_path / "store"))
    assert len(relations_drawn(import_shop(tmp_path / "shelved", with_shelves=True))) == 2
    assert "only from their sources" in caplog.text
