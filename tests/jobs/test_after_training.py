"""`Predictor` against `predict`, and `--warm_start`."""

import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pyarrow.parquet
import pytest
from support import REPOSITORY, write_parquet
from untrained import untrained_run

import tfcurva

QUICK = {"epochs": 2, "baselines": False, "progress": False, "hidden": 8}
USERS = [f"u{number}" for number in range(60)]
NEW_USER = {"age": None, "city": "Oslo", "tags": "p|r", "joined": "2020-03-14", "about": "likes tea and old maps"}
NEW_PURCHASES = [
    {"id": 3, "amount": 2.5, "at": 900},
    {"id": 7, "amount": None, "at": 901},
    {"id": 3, "amount": 0.5, "at": 902},
]


def import_shop(folder, **options):
    random, count = np.random.default_rng(0), len(USERS)
    columns = {"age": random.normal(40, 9, count), "city": random.choice(["Oslo", "Rome", "Lima"], count)}
    columns |= {
        "tags": random.choice(["p|q", "q|r", "r", "p|r"], count),
        "about": [f"likes tea {user}" for user in USERS],
    }
    columns["joined"] = (np.datetime64("1969-12-01") + random.integers(90, size=count)).astype(str)
    users = write_parquet(folder / "users.parquet", id=USERS, **columns, label=random.choice(["stays", "goes"], count))
    items = write_parquet(folder / "items.parquet", id=range(20), price=random.random(20))
    ends = {"src": random.choice(USERS, 200), "dst": random.integers(20, size=200)}
    buys = write_parquet(folder / "buys.parquet", **ends, amount=random.normal(size=200), at=np.arange(200))
    tables = {"nodes": [f"user={users}", f"item={items}"], "edges": f"user:buys:item={buys}"}
    tfcurva.import_graph(
        folder / "store", **tables, with_reverse=True, split_by_key=True, roles={"about": "text"}, **options
    )
    return folder / "store"


def with_new_user(store, folder, purchases=NEW_PURCHASES):
    users = write_parquet(
        folder / "new_user.parquet", id=["new"], **{name: [value] for name, value in NEW_USER.items()}
    )
    columns = {"dst" if name == "id" else name: [edge[name] for edge in purchases] for name in NEW_PURCHASES[0]}
    buys = write_parquet(folder / "new_buys.parquet", src=["new"] * 3, **columns)
    tfcurva.update(store, folder / "next", nodes=f"user={users}", edges=f"buys={buys}")
    return folder / "next"


def written(run, out, column="prediction", **options):
    tfcurva.predict(run, out, **options)
    table = pyarrow.parquet.read_table(out)
    return dict(zip(table["id"].to_pylist(), np.array(table[column].to_pylist()), strict=True))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    store = import_shop(folder)
    untrained_run(store, folder / "run", fanouts=[2, 2], hidden=8)
    later = with_new_user(store, folder)
    exact = [written(folder / "run", folder / f"{one.name}.parquet", store=one) for one in (store, later)]
    return store, later, folder / "run", *exact


def test_threads_get_the_exact_answers_and_an_unknown_id_fails_alone(shop):
    predictor = tfcurva.Predictor(shop[2], memory="1MiB")

    def ask(number):
        try:
            return predictor.predict([USERS[number % 60], "nobody"][: 1 + (number % 7 == 0)])[0]
        except tfcurva.InputError as error:
            return str(error)

    with ThreadPoolExecutor(8) as pool:
        for number, answer in enumerate(pool.map(ask, range(300))):
            if number % 7:
                np.testing.assert_allclose(answer, shop[3][USERS[number % 60]], atol=1e-5)
            else:
                assert "'nobody'" in answer
    assert predictor.classes == ["goes", "stays"] and predictor.predict([]).shape == (0, 2)


def test_a_new_vertex_gets_the_answer_that_it_has_after_the_update(shop):
    store, later, run, _, expected = shop
    predictor = tfcurva.Predictor(run)
    np.testing.assert_allclose(predictor.predict_new(NEW_USER, {"buys": NEW_PURCHASES}), expected["new"], atol=1e-5)
    assert predictor.predict_new(NEW_USER).sum() == pytest.approx(1)
    with pytest.raises(tfcurva.InputError, match="'age' must be a finite number"):
        predictor.predict_new(NEW_USER | {"age": "old"})
    with pytest.raises(tfcurva.StoreError):
        predictor.move_to(store / "nowhere")
    predictor.move_to(later)
    np.testing.assert_allclose(predictor.predict(["new", "u3"]), [expected["new"], expected["u3"]], atol=1e-5)


@pytest.mark.parametrize(("model", "is_weighted"), [("sage", False), ("sage", True), ("gcn", False)])
def test_so_it_does_on_an_undirected_graph_of_plain_features(tmp_path, model, is_weighted):
    random = np.random.default_rng(0)
    arrays = {
        "edge_index": random.integers(50, size=(2, 90)),
        "feat": random.normal(size=(50, 3)),
        "label": np.arange(50) % 3,
    }
    weights = {"weight": [3.0, 0.5]} if is_weighted else {}
    arrays |= {"weight": random.random(90)} if is_weighted else {}
    tfcurva.import_graph(tmp_path / "store", arrays=arrays, undirected=True)
    untrained_run(tmp_path / "store", tmp_path / "run", model=model, fanouts=[2, 2], hidden=8)
    nodes = write_parquet(tmp_path / "n.parquet", id=[50], feature=[[0.5, 1.0, -2.0]])
    tfcurva.update(
        tmp_path / "store",
        tmp_path / "next",
        nodes=nodes,
        edges=write_parquet(tmp_path / "e.parquet", src=[50, 50], dst=[1, 2], **weights),
    )
    answer = tfcurva.Predictor(tmp_path / "run").predict_new(
        {"feature": [0.5, 1, -2]},
        {"edge": [{"id": 1, "weight": 3.0}, {"id": 2, "weight": 0.5}] if is_weighted else [1, 2]},
    )
    np.testing.assert_allclose(
        answer, written(tmp_path / "run", tmp_path / "p.parquet", store=tmp_path / "next")[50], atol=1e-5
    )


def test_with_times_a_sampled_answer_depends_on_no_other_id(tmp_path):
    store = import_shop(tmp_path, time_column="at")
    untrained_run(store, tmp_path / "run", fanouts=[2, 2], draws="uniform", hidden=8)
    predictor = tfcurva.Predictor(tmp_path / "run")
    assert (predictor.predict(USERS, as_of=150)[7] == predictor.predict([USERS[7]], as_of=150)[0]).all()
    assert (predictor.predict(USERS, as_of=150) != predictor.predict(USERS, as_of=50)).any()
    recent, early = ([{**edge, "time": edge["at"] - shift} for edge in NEW_PURCHASES] for shift in (0, 800))
    answers = [predictor.predict_new(NEW_USER, {"buys": edges}, as_of=903) for edges in (recent, early)]
    assert (answers[0] != answers[1]).all()


@pytest.mark.parametrize(
    ("options", "times"),
    [
        ({"window": 100}, {}),
        ({"fanouts": [{"buys": 2}, 3, 2]}, {}),
        ({"draws": "uniform", "fanouts": [2, -1], "model": "gcn"}, {}),
        ({}, {"vertex_time_column": ["joined", ""]}),
    ],
    ids=str,
)
def test_with_times_a_new_vertex_draws_as_it_will_after_the_update(tmp_path, options, times):
    store = import_shop(tmp_path, time_column="at", **times)
    untrained_run(store, tmp_path / "run", **{"fanouts": [2, 2], "hidden": 8, **options})
    edges = [{**edge, "at": time, "time": time} for edge, time in zip(NEW_PURCHASES, (197.5, 60.5, 198.5), strict=True)]
    predictor, moment = tfcurva.Predictor(tmp_path / "run"), NEW_USER["joined"] if times else 201
    before = predictor.predict_new(NEW_USER, {"buys": edges}, as_of=moment)
    predictor.move_to(with_new_user(store, tmp_path, edges))
    np.testing.assert_allclose(before, predictor.predict(["new"], as_of=moment)[0], atol=1e-5)


def test_the_example_answers_over_http(shop):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = subprocess.Popen(
        [sys.executable, REPOSITORY / "examples" / "serve.py", f"--model_dir={shop[2]}", f"--port={port}"]
    )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            assert client.get("/vertices/nobody").status_code == 400
            np.testing.assert_allclose(client.get("/vertices/u3").json()["prediction"], shop[3]["u3"], atol=1e-5)
            answer = client.post("/vertices", json={"columns": NEW_USER, "edges": {"buys": NEW_PURCHASES}})
            np.testing.assert_allclose(answer.json()["prediction"], shop[4]["new"], atol=1e-5)
    finally:
        server.kill()


def test_a_warm_start_begins_where_the_earlier_run_ended(shop, tmp_path):
    _, later, run, *_ = shop
    settings = {"model": "relational", "epochs": 1, "learning_rate": 1e-9, "baselines": False, "progress": False}
    tfcurva.train(later, warm_start=run, model_dir=tmp_path / "run", **settings)
    old, new = (  # The probabilities are calibrated anew.
        written(folder, tmp_path / f"{number}.parquet", "embedding", embeddings=True, store=later)["new"]
        for number, folder in enumerate((run, tmp_path / "run"))
    )
    np.testing.assert_allclose(new, old, atol=1e-5)
    with pytest.raises(tfcurva.InputError, match="Leave out --hidden"):
        tfcurva.train(later, warm_start=run, hidden=9)


def test_a_warm_start_of_links_keeps_the_learned_rows(shop, tmp_path):
    store, later, *_ = shop
    untrained_run(store, tmp_path / "a", links="buys", model="embedding", hidden=8)
    tfcurva.train(later, warm_start=tmp_path / "a", model_dir=tmp_path / "b", **QUICK | {"learning_rate": 1e-9})
    old, new = (written(tmp_path / name, tmp_path / f"{name}.parquet", "embedding", embeddings=True) for name in "ab")
    np.testing.assert_allclose(new["u9"], old["u9"], atol=1e-5)
    assert np.abs(new["new"]).max() > 1e-3


def test_vertices_that_were_trained_on_are_left_out_of_another_stores_scores(shop, tmp_path, caplog):
    store, later, run, exact, _ = shop
    tfcurva.evaluate(run, store=later)
    assert "trained on" not in caplog.text
    first, other = map(tfcurva.open_graph, (store, import_shop(tmp_path, seed=1, split_fractions=(0.1, 0.1, 0.8))))
    ids = np.setdiff1d(other.split("test"), first.split("train"))
    guesses = [exact[key].argmax() for key in other.keys(ids)]
    assert tfcurva.evaluate(run, store=other)["accuracy"] == np.mean(guesses == other.read_field(ids, "label")[:, 0])
    assert "so the scores leave those out" in caplog.text
    (tmp_path / "none").mkdir()
    with pytest.raises(tfcurva.InputError, match=r"trained on 2 of the 2 vertices .* none is left to score"):
        tfcurva.evaluate(run, store=import_shop(tmp_path / "none", seed=1))


def test_a_predictor_keeps_its_model_and_its_store_when_both_are_replaced(tmp_path):
    store = import_shop(tmp_path)
    untrained_run(store, tmp_path / "run", links="buys", model="embedding", hidden=8)
    later = with_new_user(store, tmp_path)
    moved, serving = (tfcurva.Predictor(tmp_path / "run", store=one) for one in (later, store))
    tfcurva.recommend(tmp_path / "run", tmp_path / "best.parquet", k=3, vertices=["u1"])
    shutil.rmtree(tmp_path / "run")
    shutil.rmtree(store)
    best = pyarrow.parquet.read_table(tmp_path / "best.parquet")["item"].to_pylist()
    assert [item for item, _ in serving.recommend(["u1"], 3)[0]] == best
    serving.move_to(later)
    assert serving.recommend(["new"], 3) == moved.recommend(["new"], 3)
