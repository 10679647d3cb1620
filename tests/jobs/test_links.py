"""Training on links, its scores against brute force, and the jobs that follow it."""

import dataclasses
import json
import sys

import numpy as np
import pyarrow.parquet
import pytest
from ratings import import_ratings, rating_rows
from support import interrupt, random_arrays, run_python, write_parquet, write_text

import tfcurva
from tfcurva.batching import pairs
from tfcurva.cli.main import main
from tfcurva.evaluation import questions, ranking
from tfcurva.evaluation.ogb import ogb_link_scores
from tfcurva.inference.rankers import Popularity
from tfcurva.inference.shortlists import Shortlists

SETTINGS = {
    "links": "rates",
    "model": "embedding",
    "hidden": 8,
    "epochs": 6,
    "batch_size": 128,
    "negatives": 16,
    "k": 5,
    "learning_rate": 0.05,
}


@pytest.fixture(scope="module")
def ratings(tmp_path_factory):
    return import_ratings(tmp_path_factory.mktemp("ratings"), rating_rows(count=500))


@pytest.fixture(scope="module")
def run(ratings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    return folder, tfcurva.train(ratings, model_dir=folder, progress=False, **SETTINGS)


@pytest.fixture(scope="module")
def rows_by_key(run):
    tfcurva.predict(run[0], run[0] / "rows.parquet", embeddings=True)
    return {row["id"]: np.array(row["embedding"]) for row in read(run[0] / "rows.parquet")}


def read(path):
    return pyarrow.parquet.read_table(path).to_pylist()


def edges_of(graph, split):
    batch, _ = next(iter(tfcurva.numpy_batches(graph, split=split, fanouts=[], negatives=0, batch_size=9999)))
    return {tuple(pair) for pair in batch["ids"][batch["seed_rows"]].reshape(2, -1).T.tolist()}


def first_epoch_auc(store, monkeypatch, hides):
    """Of fresh training batches, and of the held-out edges."""
    if not hides:
        text = pairs.PairSeeds.text
        monkeypatch.setattr(pairs.PairSeeds, "text", lambda self: text(dataclasses.replace(self, hidden_in=())))
    folder = store.with_name(f"hides_{hides}")
    options = {"model": "gcn", "fanouts": [-1], "epochs": 1, "batch_size": 200, "negatives": 32, "baselines": False}
    results = tfcurva.train(store, links="edge", model_dir=folder, progress=False, **options)
    return tfcurva.evaluate(folder, split="train")["sampled_auc"], results["test_roc_auc"]


def test_nothing_is_learned_from_random_edges_unless_the_targets_are_let_through(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    arrays = {"edge_index": random.integers(4000, size=(2, 8000)), "feat": random.standard_normal((4000, 16))}
    tfcurva.import_graph(tmp_path / "store", arrays=arrays, undirected=True)
    assert first_epoch_auc(tmp_path / "store", monkeypatch, hides=True) == pytest.approx([0.5, 0.5], abs=0.04)
    assert first_epoch_auc(tmp_path / "store", monkeypatch, hides=False)[0] > 0.75


class TableRanker:
    values_per_score = 1 << 12  # So that the candidates come in several pieces.

    def __init__(self, table):
        self.table = table

    def paired(self, place, sources, targets):
        return self.table[sources, targets]

    def against(self, place, sources):
        return lambda start, end: self.table[sources, start:end]


def brute_force(table, known, held_out, candidates, k):
    ranks, recalls, gains = [], [], []
    held_out = {(source, target) for source, target in held_out if source != target}
    for source in {source for source, _ in held_out}:
        own = [target for other, target in held_out if other == source]
        others = table[source, [item for item in candidates if (source, item) not in known and item != source]]
        own_ranks = [1 + np.sum(others > score) + np.sum(others == score) / 2 for score in table[source, own]]
        places = [rank + better for better, rank in enumerate(sorted(own_ranks)) if rank + better <= k]
        ideal = sum(1 / np.log2(2 + place) for place in range(min(k, len(own))))
        ranks += own_ranks
        recalls.append(len(places) / len(own))
        gains.append(sum(1 / np.log2(1 + place) for place in places) / ideal)
    means = map(np.mean, (1 / np.array(ranks), np.array(ranks) <= 10, recalls, gains))
    return dict(zip(("mrr", "hits_10", f"recall_{k}", f"ndcg_{k}"), means, strict=True))


@pytest.mark.parametrize("is_bipartite", [False, True])
def test_scores_and_baselines_equal_brute_force(ratings, tmp_path, is_bipartite):
    if not is_bipartite:
        tfcurva.import_graph(tmp_path, arrays=random_arrays(vertices=80, edges=600))
    graph = tfcurva.split_edges(ratings if is_bipartite else tmp_path, links=0)
    train, valid, test = (edges_of(graph, name) for name in ("train", "valid", "test"))
    batch, _ = next(iter(tfcurva.numpy_batches(graph, split="train", fanouts=[], negatives=0, batch_size=9999)))
    counts = np.zeros((graph.num_vertices,) * 2, np.float32)
    np.add.at(counts, tuple(batch["ids"][batch["seed_rows"]].reshape(2, -1)), 1)
    random = np.random.default_rng(0).integers(4, size=counts.shape).astype(np.float32)
    listed = graph.manifest.pairs
    judge, candidates = ranking.Ranking(graph, "test", 5), range(61 * is_bipartite, graph.num_vertices)
    for ranker, table in [
        (TableRanker(random), random),
        (
            Popularity(graph, lambda place: graph.edges(listed.relations[place])),
            np.tile(counts.sum(0), (len(counts), 1)),
        ),
    ]:
        scores, expected = (
            judge.scores(judge.ranks(ranker)),
            brute_force(table, train | valid | test, test, candidates, 5),
        )
        assert {name: scores[name] for name in expected} == pytest.approx(expected)
    sources = np.unique(judge.questions.ranked[:, 0])
    is_listed = np.random.default_rng(1).random((len(sources), graph.num_vertices)) < 0.5
    is_listed[:, : candidates.start] = False
    owners, targets = np.nonzero(is_listed)
    lists, table = Shortlists(sources, np.r_[0, np.cumsum(is_listed.sum(1))], targets, None), np.full_like(random, -1)
    table[sources[owners], targets] = random[sources[owners], targets]
    scores = judge.scores(
        judge.ranks_in(0, lists, table[sources[owners], targets], np.isin(range(graph.num_vertices), candidates))
    )
    assert scores == pytest.approx(brute_force(table, train | valid | test, test, candidates, 5))
    is_edge = np.zeros_like(counts)
    is_edge[tuple(np.array(list(train | valid | test)).T)] = 1
    assert [judge.areas(TableRanker(table).paired)["roc_auc"] for table in (is_edge, 0 * is_edge)] == [1, 0.5]


def test_a_large_split_is_ranked_for_a_sample_of_its_sources(store, monkeypatch):
    monkeypatch.setattr(questions, "_LEAST_SOURCES", 30)
    graph = tfcurva.split_edges(store, links="edge")
    judge = questions.Questions(graph, "test", most_sources=30)
    assert judge.num_sources == len({source for source, _ in edges_of(graph, "test")})
    assert 15 < judge.num_ranked < 45


def test_a_run_beats_popularity_and_is_scored_again_alike(run):
    folder, results = run
    assert results["test_recall_5"] > 2 * results["baselines"]["popularity"]["test_recall_5"]
    assert {f"test_{name}": value for name, value in tfcurva.evaluate(folder).items()}.items() >= {
        name: value for name, value in results.items() if name.startswith("test_") and value is not None
    }.items()
    assert "common neighbours" in (folder / "report.html").read_text()


def test_an_interrupted_run_ends_alike_from_disk_and_is_exported(ratings, run, tmp_path, monkeypatch):
    import tensorflow as tf

    interrupt(tfcurva.open_graph(ratings, "1MB", plan="sweep"), tmp_path, monkeypatch, **SETTINGS)
    with pytest.raises(tfcurva.InputError, match="interrupted with"):
        tfcurva.train(ratings, model_dir=tmp_path, split_edges="random:0.5,0.2,0.3", **SETTINGS)
    tfcurva.train(ratings, model_dir=tmp_path, baselines=False, **SETTINGS)
    model = tfcurva.load_model(tmp_path)
    np.testing.assert_equal(model.get_weights(), tfcurva.load_model(run[0]).get_weights())
    tfcurva.export_model(tmp_path, tmp_path / "served")
    loaded = tf.saved_model.load(str(tmp_path / "served"))
    served = loaded.serve
    batch, _ = next(iter(tfcurva.batches(tfcurva.split_edges(ratings, links="rates"), model=model)))
    np.testing.assert_allclose(served(batch), model(batch), atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"memory": "400KB", "k": 99}, {"approximate": True}], ids=str)
def test_recommendations_equal_brute_force(run, rows_by_key, tmp_path, options):
    results = tfcurva.recommend(run[0], tmp_path / "next.parquet", **options)
    rows, rated = read(tmp_path / "next.parquet"), rating_rows(count=500)
    known, items, k = set(zip(rated["src"], rated["dst"], strict=True)), sorted(set(rated["dst"])), options.get("k", 5)
    assert (results["sources"], results["without_edges"], list(rows[0])) == (61, 1, ["id", "rank", "item", "score"])
    found = []
    for user in set(rated["src"]):
        scores = {item: rows_by_key[user] @ rows_by_key[str(item)] for item in items if (user, item) not in known}
        own, best = [row for row in rows if row["id"] == user], sorted(scores, key=scores.get, reverse=True)[:k]
        assert [row["rank"] for row in own] == list(range(1, len(best) + 1))
        assert [row["score"] for row in own] == pytest.approx([scores[row["item"]] for row in own], abs=1e-4)
        found += [row["item"] in best for row in own]
    assert np.mean(found) == pytest.approx(results.get("recall", 1), abs=1e-3)  # That has the lonely user too.
    assert np.mean(found) >= 0.95
    popular = sorted(items, key=lambda item: -rated["dst"].count(item))[:k]
    assert [row["item"] for row in rows if row["id"] == "lonely"] == popular
    if not options:
        assert [item for item, _ in tfcurva.Predictor(run[0]).recommend(["lonely"])[0]] == popular


def test_chosen_sources_and_pairs_go_by_their_own_ids(run, rows_by_key, tmp_path, monkeypatch):
    users, pairs_file = write_text(tmp_path / "users.txt", "u7\nu3\n"), tmp_path / "pairs.csv"
    main(["recommend", str(run[0]), f"--vertices={users}", "--k=2", f"--out={tmp_path}/next.parquet"])
    assert [row["id"] for row in read(tmp_path / "next.parquet")] == ["u7", "u7", "u3", "u3"]
    tfcurva.predict(run[0], tmp_path / "scores.parquet", pairs=write_text(pairs_file, "u7,103\nu3,100.0\nu7,103\n"))
    assert read(tmp_path / "scores.parquet") == [
        {"src": user, "dst": item, "score": pytest.approx(rows_by_key[user] @ rows_by_key[str(item)], abs=1e-4)}
        for user, item in [("u7", 103), ("u3", 100), ("u7", 103)]
    ]
    monkeypatch.setattr("tfcurva.inference.answerer._SETUP_EDGES", -np.inf)  # So many pairs go layer by layer.
    tfcurva.predict(run[0], tmp_path / "passed.parquet", pairs=pairs_file)
    by_batch, by_layer = ([row["score"] for row in read(tmp_path / f"{name}.parquet")] for name in ("scores", "passed"))
    assert by_layer == pytest.approx(by_batch, abs=1e-5)
    with pytest.raises(tfcurva.InputError, match=r"pairs.csv, (row|line) 3: .* no item with the id '101'"):
        tfcurva.predict(run[0], tmp_path / "bad.parquet", pairs=write_text(pairs_file, "src,dst\nu1,100\nu2,101\n"))
    assert not (tmp_path / "bad.parquet").exists()


def test_tomorrows_store_gets_recommendations_for_its_new_user(run, tmp_path):
    rows = rating_rows(count=500)
    more = {
        name: [*values, *new]
        for (name, values), new in zip(rows.items(), [["lonely"] * 2, [100, 112], [1, 1], ["no"] * 2], strict=True)
    }
    results = tfcurva.recommend(
        run[0], tmp_path / "next.parquet", store=import_ratings(tmp_path, more), vertices=["lonely"]
    )
    assert results["without_edges"] == 0
    assert not {row["item"] for row in read(tmp_path / "next.parquet")} & {100, 112}


@pytest.mark.parametrize("name", ["dot", "distmult", "complex", "mlp"])
def test_a_scorer_follows_its_formula_for_pairs_and_for_all_candidates(name):
    from tfcurva.layers.link_scorers import SCORERS

    scorer, relations = SCORERS[name](6, 3), np.array([2, 0, 1, 2], np.int32)
    sources, targets = np.random.default_rng(0).standard_normal((2, 4, 6), np.float32)
    weights = scorer.get_weights()
    by = weights[0][relations] if weights else 1
    expected = np.sum(sources * by * targets, 1)
    if name == "complex":
        source, relation, target = (rows[:, :3] + 1j * rows[:, 3:] for rows in (sources, by, targets))
        expected = np.sum(source * relation * target.conj(), 1).real
    elif name == "mlp":
        expected += np.maximum(weights[1][relations] + sources @ weights[2] + targets @ weights[3], 0) @ weights[4]
    np.testing.assert_allclose(scorer.paired(sources, relations, targets), expected, atol=1e-5)
    np.testing.assert_allclose(np.diag(scorer.against(sources, relations, targets)), expected, atol=1e-5)


def test_rows_alone_predict_several_relations_without_reverses(tmp_path):
    rows = rating_rows()
    edges = []
    for half, name in enumerate(["yes", "no"]):
        file = write_parquet(tmp_path / f"{name}.parquet", src=rows["src"][half::2], dst=rows["dst"][half::2])
        edges.append(f"user:{name}:item={file}")
    tfcurva.import_graph(tmp_path / "store", edges=edges)
    settings = {**SETTINGS, "links": "all", "model": "embedding", "scorer": "mlp", "baselines": False, "epochs": 15}
    assert tfcurva.train(tmp_path / "store", model_dir=tmp_path / "run", **settings)["test_roc_auc"] > 0.8
    with pytest.raises(tfcurva.InputError, match="Name one of them as --relation"):
        tfcurva.recommend(tmp_path / "run", tmp_path / "next.parquet")
    with pytest.raises(tfcurva.InputError, match="no inner product"):
        tfcurva.recommend(tmp_path / "run", tmp_path / "next.parquet", relation="yes", approximate=True)


def test_the_relations_of_a_knowledge_graph_are_told_apart(tmp_path):
    """One relation joins equal remainders of 6, and the other equal blocks."""
    pairs = [(a, b) for a in range(60) for b in range(a)]
    facts = [(a, "remainder", b) for a, b in pairs if a % 6 == b % 6]
    facts += [(a, "block", b) for a, b in pairs if a // 10 == b // 10]
    edges = write_parquet(
        tmp_path / "facts.parquet", **dict(zip(("src", "type", "dst"), zip(*facts, strict=True), strict=True))
    )
    tfcurva.import_graph(tmp_path / "store", edges=edges, undirected=True)
    settings = {**SETTINGS, "links": "all", "hidden": 32, "baselines": False, "epochs": 20}
    assert tfcurva.train(tmp_path / "store", **settings)["test_mrr"] > 0.8


@pytest.mark.slow
def test_two_workers_share_the_links(ratings):
    flags = [f"--{name}={value}" for name, value in {**SETTINGS, "batch_size": 60}.items()]
    command = [sys.executable, "-m", "tfcurva", "train", ratings, *flags, "--json"]
    results = json.loads(run_python("-m", "tfcurva", "cluster", "--workers=2", "--", *command, timeout=240).stdout)
    assert results["test_roc_auc"] > 0.75


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"links": "buys"}, "Unknown edge type 'buys'"),
        ({"links": "rates", "edge_labels": "rates"}, "one of --links and --edge_labels"),
        ({"links": "rates", "split_edges": "random:0.9,0.2,0"}, "sum to at most 1"),
        ({"links": "rates", "split_edges": "time:0.8,0.1,0.1"}, "needs times"),
        ({"links": "rates", "split_edges": "column"}, "no `split` column"),
        ({"links": "rates", "split_edges": "random:0.9,1e-9,0"}, "too few edges to split: none falls in `valid`"),
        ({"links": "rates", "scorer": "cosine"}, "There are: dot, distmult"),
        ({"links": "rates", "own_columns": ["stars"]}, "goes with --edge_labels"),
        ({"edge_labels": "rates", "own_columns": ["liked"]}, "the inputs of user:rates:item are: stars"),
        ({"edge_labels": "rates", "negatives": 3}, "goes with --links"),
        ({}, "pass --links"),
    ],
)
def test_a_mistake_names_the_way_out(ratings, options, message):
    with pytest.raises(tfcurva.InputError, match=message):
        tfcurva.train(ratings, **options)


def test_a_store_that_cannot_serve_is_refused(store, tmp_path):
    with pytest.raises(tfcurva.InputError, match="--with_reverse, or pass --model=embedding"):
        tfcurva.train(import_ratings(tmp_path, with_reverse=False), links="rates")
    tfcurva.import_graph(tmp_path / "untyped", edges=tmp_path / "rates.parquet")
    with pytest.raises(tfcurva.InputError, match=r"cannot hear each other.*SOURCE_TYPE:edge:TARGET_TYPE"):
        tfcurva.train(tmp_path / "untyped", links="edge")
    with pytest.raises(tfcurva.InputError, match="--edge_label_column"):
        tfcurva.train(store, edge_labels="all")
    tfcurva.rewire(store, tmp_path / "rewired", loops=2)
    with pytest.raises(tfcurva.InputError, match="were rewired"):
        tfcurva.train(tmp_path / "rewired", links="edge")


@pytest.mark.parametrize("direction", ["undirected", "with_reverse", "reverse"])
def test_a_set_of_ogb_brings_its_splits_and_gets_its_own_score(tmp_path, direction):
    """Some test edges are training edges turned round, some are listed twice, and some both ways."""
    pytest.importorskip("pandas")
    pairs_ = np.random.default_rng(0).permutation(np.argwhere(np.triu(np.ones((60, 60)), 1)))
    test, others = np.r_[pairs_[330:370], pairs_[:21, ::-1], pairs_[330:335], pairs_[335:342, ::-1]], pairs_[370:470]
    files = {"raw/edge": pairs_[:300], "raw/num-node-list": [[60]], "split/target/valid": pairs_[300:330]}
    for name, rows in (files | {"split/target/test": test, "split/target/test_neg": others}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(tmp_path / f"{name}.csv.gz", rows, "%d", ",")
    tfcurva.import_graph(tmp_path / "store", dataset="ogbl-ddi", root=tmp_path, **{direction: True})
    view = tfcurva.split_edges(tmp_path / "store", links="all")
    copies = 2 if direction == "undirected" else 1
    assert (view.splits["train"], view.splits["valid"]) == (2 * (300 - 21) if copies == 2 else 300, copies * 30)
    table = np.random.default_rng(1).random((60, 60))
    seen = table.T if direction == "reverse" else table
    expected = np.mean(seen[tuple(test.T)] > np.sort(seen[tuple(others.T)])[-20])
    assert ogb_link_scores(view, "test", TableRanker(table).paired) == {"ogb_hits_20": expected}
    if direction == "undirected":
        options = {"model": "embedding", "epochs": 1, "model_dir": tmp_path / "run", "baselines": False}
        results = tfcurva.train(tmp_path / "store", links="all", **options)
        tfcurva.predict(tmp_path / "run", tmp_path / "rows.npy", embeddings=True)
        rows = np.load(tmp_path / "rows.npy")
        of_edges, of_others = (np.sum(rows[ends[:, 0]] * rows[ends[:, 1]], 1) for ends in (test, others))
        assert results["test_ogb_hits_20"] == np.mean(of_edges > np.sort(of_others)[-20])
