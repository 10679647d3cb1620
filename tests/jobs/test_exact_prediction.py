"""Predicting every vertex, layer by layer, against the formulas on the tables that were imported."""

import math

import numpy as np
import pytest
import scipy.special
from conv_reference import Edges, convolved
from shop import BUYS, RELATIONS, SOLD_TO, degrees_of, import_shop, weights_of
from support import random_arrays
from untrained import untrained_run

import tfcurva
from tfcurva.batching.blocks import TableRows

MODELS = ["sage", "gcn", "gat", "gatv2", "relational", "mlp"]
SMALL_MEMORY = "120KB"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    arrays = random_arrays(vertices=120, edges=600)
    path = tmp_path_factory.mktemp("plain") / "store"
    tfcurva.import_graph(path, arrays=arrays)
    return path, arrays


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return import_shop(tmp_path_factory.mktemp("shop"), splits=["train"])


def model_in(folder, store, **options):
    return untrained_run(store, folder, **{"hidden": 8, "fanouts": [2, 2], **options})


def encoded(encoder, **columns):
    return encoder(TableRows(**columns)).numpy().astype(np.float64)


def flagged(complete, with_gaps):
    """`dense` and `missing` of a table with one column of each kind."""
    missing = np.c_[np.zeros_like(with_gaps), np.isnan(with_gaps)]
    return {"dense": np.c_[complete, np.nan_to_num(with_gaps)], "missing": missing}


def shop_rows(shop, encoder):
    users, items, _ = shop.vertices
    columns = [{**flagged(users["x"], users["age"]), "sparse": users["zone"][:, None]}, {"dense": items["size"]}, {}]
    by_type = []
    for number, of_type in enumerate(encoder.vertex_encoders):
        ids, relations = shop.vertices[number]["id"], of_type.table.degree_relations
        degrees = np.float32([degrees_of(shop.edges[RELATIONS.index(name)], ids) for name in relations]).T
        rows = np.ones((len(ids), 1))
        if of_type.width:
            rows = encoded(of_type, **columns[number], degrees=degrees, positions=np.arange(len(ids)))
        by_type.append(encoder.projections[number](rows).numpy())
    return np.vstack(by_type)


def shop_edges(shop, encoder):
    position_of = np.zeros(max(table["id"].max() for table in shop.vertices) + 1, int)
    ids = np.concatenate([table["id"] for table in shop.vertices])
    position_of[ids] = np.arange(len(ids))
    relations = np.repeat(np.arange(len(shop.edges)), [len(table["src"]) for table in shop.edges])
    rows = np.zeros((len(relations), encoder.edge_width))
    if encoder.edge_width:
        buys, sales = shop.edges[BUYS], shop.edges[SOLD_TO]
        of_buys = encoded(encoder.edge_encoders[BUYS], **flagged(buys["amount"], buys["rebate"]))
        rows[relations == BUYS, : of_buys.shape[1]] = of_buys
        of_sales = encoded(encoder.edge_encoders[SOLD_TO], dense=sales["price"][:, None])
        rows[relations == SOLD_TO, of_buys.shape[1] :] = of_sales
    targets, sources = (position_of[np.concatenate([table[end] for table in shop.edges])] for end in ("src", "dst"))
    return Edges(targets, sources, np.concatenate([weights_of(table) for table in shop.edges]), relations, rows)


def layers_of(model, rows, edges):
    """The rows after each layer."""
    layers = []
    for layer in model.convolutions:
        rows = convolved(layer, rows, edges)
        layers.append(rows)
    return layers


def predicted(folder, name, graph, **options):
    tfcurva.predict(folder, folder / f"{name}.npy", store=graph, **options)
    return np.load(folder / f"{name}.ids.npy"), np.load(folder / f"{name}.npy")


def plain_probabilities(model, arrays):
    count = arrays["edge_index"].shape[1]
    edges = Edges(*arrays["edge_index"], np.ones(count), np.zeros(count, int), np.zeros((count, 0)))
    degrees = np.float32(edges.degrees(len(arrays["feat"])))[:, None]
    rows = encoded(model.encoder.vertex_encoders[0], dense=arrays["feat"], degrees=degrees)
    return scipy.special.softmax(layers_of(model, rows, edges)[-1], axis=1)


@pytest.mark.parametrize("name", MODELS)
def test_on_a_plain_store(plain, tmp_path, name):
    store, arrays = plain
    model = model_in(tmp_path, store, model=name, residual=False, normalization=False)
    ids, rows = predicted(tmp_path, "all", store)
    assert ids.tolist() == list(range(120))
    np.testing.assert_allclose(rows, plain_probabilities(model, arrays), atol=1e-4)


@pytest.mark.parametrize("hubs", [[0, 70], range(120)], ids=["some", "all"])
def test_with_hubs_whose_neighbours_do_not_fit_in_memory(plain, tmp_path, caplog, hubs):
    store, arrays = plain
    model = model_in(tmp_path, store, model="sage", fanouts=[2], residual=False, normalization=False)
    sources = np.repeat(hubs, 8000 // len(hubs) + 200)
    of_hubs = [sources, np.random.default_rng(0).integers(120, size=len(sources))]
    arrays = {**arrays, "edge_index": np.hstack([arrays["edge_index"], of_hubs])}
    tfcurva.import_graph(tmp_path / "hubs", arrays=arrays)
    _, rows = predicted(tmp_path, "all", tmp_path / "hubs", memory=SMALL_MEMORY)
    np.testing.assert_allclose(rows, plain_probabilities(model, arrays), atol=1e-4)
    assert ("more than --memory" in caplog.text) == (len(hubs) == 2)
    np.testing.assert_allclose(on_packed(tmp_path / "hubs", tmp_path), rows, atol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_on_a_typed_store_with_edge_features_and_weights_in_little_memory(shop, tmp_path, name):
    features = ["x", "age", "zone", "size", "amount", "rebate", "price"]
    model = model_in(tmp_path, shop.path, model=name, features=features, residual=True, normalization=True)
    users = shop.vertices[0]["id"]
    assert bool(model.encoder.edge_width) == (name != "mlp")
    *_, hidden, logits = layers_of(model, shop_rows(shop, model.encoder), shop_edges(shop, model.encoder))
    ids, rows = predicted(tmp_path, "users", tfcurva.open_graph(shop.path, SMALL_MEMORY, plan="sweep"))
    assert ids.tolist() == users.tolist()
    np.testing.assert_allclose(rows, scipy.special.softmax(logits[: len(users)], axis=1), atol=1e-4)
    if name == "relational":
        np.testing.assert_allclose(predicted(tmp_path, "all", shop.path, embeddings=True)[1], hidden, atol=1e-4)
        np.testing.assert_allclose(on_packed(shop.path, tmp_path, embeddings=True), hidden, atol=1e-4)
    if name in ("sage", "mlp"):
        np.testing.assert_allclose(on_packed(shop.path, tmp_path), rows, atol=1e-4)


def on_packed(store, folder, **options):
    tfcurva.pack(store, folder / "store", overwrite=True)
    return predicted(folder, "packed", tfcurva.open_graph(folder / "store", SMALL_MEMORY, plan="sweep"), **options)[1]


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_capped_neighbourhood_is_the_same_in_every_way_of_asking(plain, tmp_path, monkeypatch, is_weighted):
    arrays = plain[1] | ({"weight": np.random.default_rng(0).random(600)} if is_weighted else {})
    tfcurva.import_graph(tmp_path / "store", arrays=arrays)
    monkeypatch.setattr("tfcurva.tasks.neighborhood._MOST_ROWS_IN_MEMORY", 20)
    model = model_in(tmp_path, tmp_path / "store", model="sage")
    assert 2 < model.neighborhood[0] == model.neighborhood[1] < 10 < np.bincount(arrays["edge_index"][0]).max()
    _, rows = predicted(tmp_path, "all", tmp_path / "store")
    some = list(range(0, 120, 3))
    np.testing.assert_allclose(predicted(tmp_path, "some", None, vertices=some)[1], rows[some], atol=1e-5)
    monkeypatch.setattr("tfcurva.inference.answerer._SETUP_EDGES", -math.inf)  # Chosen ones go layer by layer too.
    np.testing.assert_allclose(predicted(tmp_path, "passed", None, vertices=some)[1], rows[some], atol=1e-5)
    predictor = tfcurva.Predictor(tmp_path)
    np.testing.assert_allclose(predictor.predict(some), rows[some], atol=1e-5)
    batch, _ = next(iter(tfcurva.numpy_batches(tmp_path / "store", model=model, shuffle=False)))
    np.testing.assert_allclose(scipy.special.softmax(model(batch), axis=1), rows, atol=1e-5)
    # Vertex 0 is the largest hub. A twin of it differs only in that no edge leads to the twin.
    weights = arrays.get("weight", np.ones(600))
    edges = [{"id": dst, "weight": weights[row]} for row, (src, dst) in enumerate(arrays["edge_index"].T) if src == 0]
    np.testing.assert_allclose(
        predictor.predict_new({"feature": arrays["feat"][0]}, {"edge": edges}), rows[0], atol=1e-5
    )
