"""What must hold for every registered task, with and without times: one answer, no future, one reading, no skill.

Labels and edges are random, and every vertex has far more neighbours than the training draws. One model is trained
for each task, and all tests share it. It keeps every candidate that `auto` tries.
"""

import csv
import datetime
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pyarrow.parquet
import pytest
import scipy.special
import tensorflow as tf
from sklearn.metrics import roc_auc_score

import tfcurva
from tfcurva.evaluation.mixtures import Mixture
from tfcurva.tasks.base import TASKS

USERS, ITEMS, PURCHASES = 900, 150, 10
FORM, START = "%d/%m/%Y %H:%M:%S", datetime.datetime(2024, 1, 1)
LATER = START + datetime.timedelta(days=63)  # The 4th of March, which would be in April if read month first.
CUT = START + datetime.timedelta(days=30)
QUICK = {"hidden": 16, "epochs": 3, "l2": 0.0, "dropout": 0.0, "progress": False}
# A task that is registered but not listed here fails every test.
OPTIONS = {
    "labels on vertices": {"fanouts": [3, 2], "batch_size": 128},
    "labels in a file": {
        "labels": "labels.csv",
        "vertex_type": "user",
        "horizon": 0,
        "fanouts": [3],
        "batch_size": 256,
    },
    "labels on edges": {"edge_labels": "buys", "fanouts": [3, 2], "batch_size": 1024},
    "links": {"links": "buys", "fanouts": [3], "negatives": 16, "k": 5, "batch_size": 1024, "baselines": False},
    "rows alone": None,
}
CASES = [(name, is_timed) for name in TASKS for is_timed in (False, True) if OPTIONS[name] is not None]


class Shop(NamedTuple):
    """Its tables have decimal commas, a mark of their own for a missing value, and dates with the day first."""

    folder: Path
    users: list
    buys: list
    is_timed: bool

    def purchases_of(self, user):
        return [{**row, "id": row["dst"]} for row in self.buys if row["src"] == user]

    def time(self, moment):
        return {"as_of": moment} if self.is_timed else {}


def write(path, rows):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    return path


def make_shop(folder, is_timed):
    random = np.random.default_rng(0)

    def number():
        return "-999" if random.random() < 0.1 else f"{random.normal():.3f}".replace(".", ",")

    def moment(seconds):
        return {"time": (START + datetime.timedelta(seconds=int(seconds))).strftime(FORM)} if is_timed else {}

    def label():
        return random.choice(["no", "yes"])

    tags = ["a|b", "b, c", "c|b, c", ""]
    users = [
        {"id": f"u{user}", "age": number(), "tags": random.choice(tags), "label": label()} for user in range(USERS)
    ]
    items = [{"id": f"i{item}", "price": number()} for item in range(ITEMS)]
    seconds = iter(600 * random.permutation(USERS * PURCHASES))
    buys = [
        {"src": f"u{user}", "dst": f"i{item}", "amount": number(), "liked": label(), **moment(next(seconds))}
        for user in range(USERS)
        for item in random.choice(ITEMS, PURCHASES, replace=False)
    ]
    asked = [{"id": user["id"], **moment(random.integers(600 * len(buys))), "label": label()} for user in users]
    splits = ["test", "valid", "train", "train", "test"]
    write(folder / "labels.csv", [{**row, "split": splits[place % 5]} for place, row in enumerate(asked)])
    listings = {"store": buys}
    if is_timed:
        listings["cut"] = [row for row in buys if datetime.datetime.strptime(row["time"], FORM) < CUT]
    for name, listed in listings.items():
        tfcurva.import_graph(
            folder / name,
            nodes=[f"user={write(folder / 'users.csv', users)}", f"item={write(folder / 'items.csv', items)}"],
            edges=f"user:buys:item={write(folder / 'buys.csv', listed)}",
            edge_label_column="liked",
            with_reverse=True,
            split_fractions=(0.4, 0.2, 0.4),
            decimal_comma=True,
            missing=["-999"],
            time_column="time" if is_timed else None,
        )
    shop, (first, *_) = Shop(folder, users, buys, is_timed), users
    tfcurva.update(folder / "store", folder / "before", remove_nodes=f"user={write(folder / 'a.csv', [{'id': 'u0'}])}")
    nodes, edges = write(folder / "b.csv", [first]), write(folder / "c.csv", buys[:PURCHASES])
    tfcurva.update(folder / "before", folder / "after", nodes=f"user={nodes}", edges=f"buys={edges}")
    return shop


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    return {is_timed: make_shop(tmp_path_factory.mktemp("shop"), is_timed) for is_timed in (False, True)}


def every_candidate(target, labels, outputs, favourite=""):
    return Mixture(dict.fromkeys(outputs, 0.5), np.zeros(target.width))


class Case:
    """A trained run. Its `subjects` are those of the `test` split, each as its keys and then its time or None."""

    def __init__(self, shop, options, folder):
        self.shop, self.folder, self.store = shop, folder / "run", shop.folder / "store"
        self.options = options = options | ({"labels": shop.folder / "labels.csv"} if "labels" in options else {})
        self.view, self.is_links = tfcurva.open_graph(self.store), "links" in options
        if self.is_links or "edge_labels" in options:
            options["split_edges"] = (
                f"{'time' if shop.is_timed else 'random'}:{'0.8,0' if self.is_links else '0.6,0.2'},0.2"
            )
            relations = {name: options.get(name) for name in ("links", "edge_labels")}
            self.view = tfcurva.split_edges(self.store, **relations, split=options["split_edges"])
        elif "labels" in options:
            self.view = tfcurva.with_labels(self.store, options["labels"], vertex_type="user")
        with mock.patch("tfcurva.runs.candidates.best_mixture", every_candidate):
            self.results = tfcurva.train(self.store, model_dir=self.folder, **QUICK | options)
        self.model, self.predictor = tfcurva.load_model(self.folder), tfcurva.Predictor(self.folder)
        self.has_pairs = "split_edges" in options
        self.subjects, self.truth = self.listed("test")

    def listed(self, split):
        plain = {"fanouts": [], "batch_size": 9999, "shuffle": False} | ({"negatives": 0} if self.has_pairs else {})
        ((batch, labels),) = tfcurva.numpy_batches(self.view, split=split, **plain)
        rows = batch["seed_rows"].reshape(1 + self.has_pairs, -1)
        has_own_times = self.shop.is_timed and bool(self.view.manifest.seeds)
        times = batch["times"][rows[0]].astype("datetime64[us]").tolist() if has_own_times else [None] * len(labels)
        return list(zip(*self.view.keys(batch["ids"][rows]), times, strict=True)), labels[:, -1]

    def predict(self, subjects, spell=datetime.datetime.isoformat, **options):
        names = ["src", "dst"] if self.has_pairs else ["id"]
        rows = [
            dict(zip(names, keys, strict=True)) | ({"time": spell(time)} if time else {}) for *keys, time in subjects
        ]
        flag = "pairs" if self.has_pairs else "labels" if subjects[0][-1] else "vertices"
        return self.written(**{flag: write(self.folder / "asked.csv", rows)}, **options)[1]

    def written(self, **options):
        tfcurva.predict(self.folder, self.folder / "out.parquet", overwrite=True, **options)
        table = pyarrow.parquet.read_table(self.folder / "out.parquet").to_pydict()
        return table, np.array(table["score" if self.is_links else "prediction"])

    def serve(self, subjects, spell=lambda time: time):
        ask = self.predictor.predict_pairs if self.has_pairs else self.predictor.predict
        return np.array([ask(*([key] for key in keys), as_of=time and spell(time))[0] for *keys, time in subjects])


@pytest.fixture(scope="module", params=CASES, ids=lambda case: f"{case[0]}{', timed' * case[1]}")
def case(request, shops, tmp_path_factory):
    name, is_timed = request.param
    case = Case(shops[is_timed], dict(OPTIONS[name]), tmp_path_factory.mktemp("case"))
    case.answers = case.predict(case.subjects)
    return case


def some_places(case, count=12):
    return np.random.default_rng(1).choice(len(case.subjects), count, replace=False)


def assert_same(found, expected):
    assert np.ptp(expected, axis=0).max() > 1e-3  # Equal answers to all would agree for nothing.
    np.testing.assert_allclose(found, expected, atol=2e-5)


def test_an_answer_is_the_same_whatever_else_is_asked_and_through_the_predictor(case):
    places = some_places(case)
    some = [case.subjects[place] for place in places]
    assert_same(case.predict(some, memory="8MiB"), case.answers[places])
    assert_same(case.serve(some), case.answers[places])


def test_predicting_everything_gives_the_same_answers(case):
    if case.is_links:
        users = sorted({subject[0] for subject in case.subjects})[:20]
        tfcurva.recommend(case.folder, case.folder / "next.parquet", vertices=users, **case.shop.time(LATER))
        table = pyarrow.parquet.read_table(case.folder / "next.parquet")
        served = [pair for best in case.predictor.recommend(users, **case.shop.time(LATER)) for pair in best]
        assert [item for item, _ in served] == table["item"].to_pylist()
        assert_same([score for _, score in served], table["score"].to_numpy())
        return
    has_own_times = case.subjects[0][-1] and not case.has_pairs
    table, rows = case.written(**({"split": "test"} if has_own_times else {}))
    keys = zip(*(table[name] for name in ("src", "dst", "id") if name in table), strict=True)
    by_keys = dict(zip(keys, rows, strict=True))
    assert_same([by_keys[subject[:-1]] for subject in case.subjects], case.answers)


def test_the_reported_score_is_that_of_the_answers(case, tmp_path):
    evaluated = tfcurva.evaluate(case.folder)
    assert {name: value for name, value in case.results.items() if name.startswith("test_")}.items() <= {
        f"test_{name}": value for name, value in evaluated.items()
    }.items()
    if not case.is_links:
        assert roc_auc_score(case.truth, case.answers[:, 1]) == pytest.approx(case.results["test_roc_auc"], abs=1e-3)
    elif not case.shop.is_timed:  # Links are scored as `recommend` ranks them on a store without the held-out ones.
        tfcurva.recommend(case.folder, tmp_path / "next.parquet", store=without_held_out(case, tmp_path))
        table = pyarrow.parquet.read_table(tmp_path / "next.parquet").to_pydict()
        offered, hits = set(zip(table["id"], table["item"], strict=True)), {}
        for source, target, _ in case.subjects:
            hits.setdefault(source, []).append((source, target) in offered)
        assert np.mean([np.mean(own) for own in hits.values()]) == pytest.approx(
            case.results["test_recall_5"], abs=2e-3
        )


def without_held_out(case, folder):
    pairs = [pair for split in ("valid", "test") if split in case.view.splits for pair in case.listed(split)[0]]
    held_out = write(folder / "gone.csv", [{"src": source, "dst": target} for source, target, _ in pairs])
    tfcurva.update(case.store, folder / "trained on", remove_edges=f"buys={held_out}")
    return folder / "trained on"


def test_the_exported_model_gives_the_same_answers(case, tmp_path):
    tfcurva.export_model(case.folder, tmp_path / "served")
    served = tf.saved_model.load(str(tmp_path / "served"))
    count, options = 30, {"model": case.model, "split": "test", "shuffle": False}
    batch, _ = next(iter(tfcurva.batches(case.view, batch_size=count, **options)))
    outputs, expected = served.serve(batch).numpy(), case.answers[:count]
    by_name = served.signatures["serving_default"]
    (named,) = by_name(**{name: batch[name] for name in by_name.structured_input_signature[1]}).values()
    np.testing.assert_allclose(named, outputs, atol=1e-5)
    if case.has_pairs and not case.shop.is_timed:  # The graph of these batches lacks the held-out edges.
        expected = case.predict(case.subjects[:count], store=without_held_out(case, tmp_path))
    assert_same(outputs[:, 0] if case.is_links else scipy.special.softmax(outputs, axis=1), expected)


def test_raw_values_and_updates_give_the_answer_of_the_imported_row(case):
    shop, day_first = case.shop, lambda time: time.strftime(FORM)
    time = LATER if shop.is_timed else None
    asked = [("u0", "i1", time), ("u1", "i2", time)] if case.has_pairs else [(f"u{n}", time) for n in range(4)]
    expected = case.serve(asked)
    assert_same(case.predict(asked, spell=day_first, store=shop.folder / "after"), expected)
    assert_same(case.serve(asked, spell=day_first), expected)
    if not case.has_pairs:
        case.predictor.move_to(shop.folder / "before")
        edges = {"buys": shop.purchases_of("u0")}
        found = case.predictor.predict_new(shop.users[0], edges, **shop.time(day_first(LATER)))
        case.predictor.move_to(case.store)
        np.testing.assert_allclose(found, expected[0], atol=2e-5)


def test_an_answer_as_of_a_time_is_that_of_the_tables_cut_there(case):
    if not case.shop.is_timed:
        with pytest.raises(tfcurva.InputError, match="trained with times"):
            case.written(as_of=CUT, embeddings=True)
        return
    asked, cut = [(*case.subjects[place][:-1], CUT) for place in some_places(case)], case.shop.folder / "cut"
    expected = case.predict(asked, store=cut)
    assert_same(case.serve(asked), expected)
    assert np.abs(case.serve([(*keys, LATER) for *keys, _ in asked]) - expected).max() > 1e-3
    if case.is_links:
        users, out = [subject[0] for subject in asked], case.folder / "then.parquet"
        tfcurva.recommend(case.folder, out, vertices=users, store=cut, as_of=CUT)
        served = [item for best in case.predictor.recommend(users, as_of=CUT) for item, _ in best]
        assert served == pyarrow.parquet.read_table(out)["item"].to_pylist()


def test_nothing_is_learned_from_random_labels_or_links(case):
    assert case.results["test_roc_auc"] == pytest.approx(0.5, abs=0.08)
    if not case.is_links:
        report = (case.folder / "report.html").read_text()
        assert "boosted_summaries" in case.results["chosen"] and case.model.architecture.takes_labels
        assert "no better than a constant" in report or "behind a constant" in report
        assert "helped" not in report and "beats" not in report


@pytest.mark.parametrize("is_timed", [False, True])
def test_rows_alone_know_their_own_edges_and_no_others(shops, tmp_path, is_timed):
    shop = shops[is_timed]
    held_out = write(tmp_path / "gone.csv", [{"src": row["src"], "dst": row["dst"]} for row in shop.buys[::PURCHASES]])
    tfcurva.update(shop.folder / "store", tmp_path / "store", remove_edges=f"buys={held_out}")
    tfcurva.embed(
        tmp_path / "store", tmp_path / "rows.parquet", dim=32, epochs=4, walk_length=3, window=1, progress=False
    )
    table = pyarrow.parquet.read_table(tmp_path / "rows.parquet").to_pydict()
    rows = dict(zip(table["id"], map(np.array, table["embedding"]), strict=True))
    strangers = [
        rows[f"u{user}"] @ rows[f"i{item}"] for user, item in np.random.default_rng(2).integers(ITEMS, size=(900, 2))
    ]

    def auc(edges):
        scores = [rows[edge["src"]] @ rows[edge["dst"]] for edge in edges]
        return roc_auc_score([1] * len(scores) + [0] * len(strangers), scores + strangers)

    assert auc(shop.buys[::PURCHASES]) < 0.55 < 0.65 < auc(shop.buys[1::PURCHASES])


def test_every_task_explains_its_answers_alike_in_the_job_and_in_the_predictor(case):
    *keys, time = case.subjects[0]
    names, flag = (["src", "dst"], "pairs") if case.has_pairs else (["id"], "vertices")
    asked, out = write(case.folder / "asked.csv", [dict(zip(names, keys, strict=True))]), case.folder / "why.parquet"
    result = tfcurva.explain(case.folder, out, as_of=time, reasons=99, **{flag: asked})
    values = [one["value"] for one in result["importance"]]
    assert values == sorted(values, reverse=True)
    assert {"age", "(network)"} & {one["column"] for one in result["importance"]}  # A ranker weighs a network whole.
    explain = case.predictor.explain_pairs if case.has_pairs else case.predictor.explain
    (served,), written = explain(*([key] for key in keys), 99, as_of=time), pyarrow.parquet.read_table(out).to_pylist()
    assert len(served) > 2 and all(one["reason"] and "None" not in one["reason"] for one in served)
    assert {one["reason"]: one["contribution"] for one in served} == pytest.approx(
        {one["reason"]: one["contribution"] for one in written}, abs=1e-5
    )
    if case.is_links:
        (((item, _),),) = case.predictor.recommend(keys[:1], 1, as_of=time)
        tfcurva.explain(case.folder, out, vertices=keys[:1], as_of=time, overwrite=True)
        assert set(pyarrow.parquet.read_table(out)["item"].to_pylist()) == {item}
