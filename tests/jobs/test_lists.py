"""The lists of a run that chooses how to rank them: with repeats, among candidates, for new sources and of events."""

import json

import numpy as np
import pyarrow.parquet
import pytest
from support import write_parquet, write_text

import tfcurva
from tfcurva.cli.main import main
from tfcurva.evaluation import links
from tfcurva.runs.kept import ADDED_FILE
from tfcurva.store.arrivals import positive_edges

USERS, ITEMS, COUNT, START = 150, 200, 6000, 1_700_000_000
QUICK = {"hidden": 8, "epochs": 1, "batch_size": 512, "negatives": 16, "k": 5, "progress": False}


def purchases():
    """Each user has four staples, which make half of the purchases, and buys the rest within a group."""
    random = np.random.default_rng(0)
    users, staples = random.integers(USERS, size=COUNT), random.integers(ITEMS, size=(USERS, 4))
    in_group = random.integers(ITEMS // 10, size=COUNT) * 10 + users % 10
    items = np.where(random.random(COUNT) < 0.5, staples[users, random.integers(4, size=COUNT)], in_group)
    return users, items, START + np.arange(COUNT) * 600, staples


USER_OF, ITEM_OF, TIME_OF, STAPLES = purchases()


def import_shop(store, with_times=False, **columns):
    columns = {"src": USER_OF, "dst": ITEM_OF, **({"at": TIME_OF} if with_times else {}), **columns}
    edges = write_parquet(store.with_suffix(".parquet"), **columns)
    tfcurva.import_graph(
        store, edges=f"user:buys:item={edges}", with_reverse=True, time_column="at" if with_times else None
    )
    return store


def lists_of(run, **options):
    tfcurva.recommend(run, run / "lists.parquet", overwrite=True, **options)
    lists = {}
    for row in pyarrow.parquet.read_table(run / "lists.parquet").to_pylist():
        lists.setdefault(row["id"], []).append((row["item"], pytest.approx(row["score"], abs=1e-4)))
    return lists


@pytest.fixture(scope="module")
def grocer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grocer")
    store = import_shop(folder / "store", with_times=True)
    return folder / "run", tfcurva.train(
        store, links="buys", repeats=True, fanouts=[2], model_dir=folder / "run", **QUICK
    )


@pytest.fixture(scope="module")
def novel(tmp_path_factory):
    """Its split has no `valid`, and it keeps its head."""
    folder = tmp_path_factory.mktemp("novel")
    store = import_shop(folder / "store", split=np.where((USER_OF * 7 + ITEM_OF * 3) % 11 < 2, "test", "train"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(links, "best_of", lambda rankers, *_: rankers[-1])
        return folder / "run", tfcurva.train(store, links="buys", model_dir=folder / "run", **QUICK)


def test_with_repeats_staples_are_offered_and_count(grocer):
    run, results = grocer
    assert results["test_recall_5"] >= 0.95 * results["baselines"]["own_history"]["test_recall_5"] > 0.3
    assert not any("--repeats" in text for text in results["notices"])
    offered = [{item for item, _ in items} >= set(STAPLES[user]) for user, items in lists_of(run, k=10).items()]
    assert len(offered) == USERS and np.mean(offered) > 0.8


def test_without_repeats_the_run_says_so_and_offers_only_what_is_new(novel):
    run, results = novel
    assert any("pass --repeats" in text for text in results["notices"])
    assert results["chosen"] == "embedding+ranker" and results["valid_ranked_sources"] > 100
    assert results["test_recall_5"] > 2 * results["baselines"]["popularity"]["test_recall_5"]
    for user, items in lists_of(run).items():
        assert len(items) == 5 and not {item for item, _ in items} & set(ITEM_OF[user == USER_OF])


@pytest.mark.parametrize("name", ["grocer", "novel"])
def test_the_kept_ranker_is_scored_again_alike_and_served_alike(request, name):
    run, results = request.getfixturevalue(name)
    for split in ("valid", "test"):
        assert tfcurva.evaluate(run, split=split)["ndcg_5"] == pytest.approx(results[f"{split}_ndcg_5"], abs=1e-3)
    lists, predictor = lists_of(run), tfcurva.Predictor(run, memory="256MiB")
    assert predictor.recommend([3, 77]) == [lists[3], lists[77]]
    assert lists_of(run, memory="8MiB") == lists


def test_a_source_in_no_store_gets_the_list_that_it_would_get_in_one(novel, tmp_path):
    bought = [3, 13, 23, 33, 43, 53]
    store = import_shop(tmp_path / "s", src=np.r_[USER_OF, [999] * 6], dst=np.r_[ITEM_OF, bought])
    predictor = tfcurva.Predictor(novel[0], memory="256MiB")
    new, stored = predictor.recommend_new(edges={"buys": bought}), lists_of(novel[0], store=store, vertices=[999])[999]
    assert new == [(item, pytest.approx(score.expected, abs=0.05)) for item, score in stored]
    assert [item for item, _ in predictor.recommend_new()] == np.argsort(-np.bincount(ITEM_OF), kind="stable")[
        :5
    ].tolist()


def test_candidates_limit_the_items_and_change_no_score(grocer, tmp_path):
    run, allowed = grocer[0], list(range(0, ITEMS, 7))
    file = write_text(tmp_path / "stock.csv", "\n".join(["id", *map(str, allowed)]))
    whole, limited = lists_of(run, k=ITEMS), lists_of(run, candidates=file)
    assert limited == {
        user: [(item, one.expected) for item, one in items if item in allowed][:5] for user, items in whole.items()
    }
    assert tfcurva.Predictor(run, memory="256MiB").recommend([4], candidates=allowed) == [limited[4]]
    write_text(file, "id\n7\n12345\n")
    with pytest.raises(SystemExit, match=r"stock.csv, row 3: .* no item with the id '12345'"):
        main(["recommend", str(run), f"--out={tmp_path}/o.parquet", f"--candidates={file}"])
    assert not (tmp_path / "o.parquet").exists()


def test_a_lost_head_is_named(novel, tmp_path):
    (novel[0] / ADDED_FILE).rename(tmp_path / "aside")
    with pytest.raises(tfcurva.InputError, match=ADDED_FILE):
        lists_of(novel[0])
    (tmp_path / "aside").rename(novel[0] / ADDED_FILE)


def test_a_rule_is_kept_where_it_validates_best(tmp_path, monkeypatch):
    monkeypatch.setattr(links, "trained_head", lambda *_: None)
    options = {"links": "buys", "repeats": True, "split_edges": "random:0.8,0.2,0", "model_dir": tmp_path / "run"}
    results = tfcurva.train(import_shop(tmp_path / "s"), **options, **QUICK)
    assert results["chosen"] == json.loads((tmp_path / "run" / "run.json").read_text())["kept"]["list_ranker"]["by"]
    assert results["valid_recall_5"] == max(one["valid_recall_5"] for one in results["baselines"].values())
    item, score = lists_of(tmp_path / "run")[0][0]
    assert (item, score) == (np.bincount(ITEM_OF[USER_OF == 0]).argmax(), np.bincount(ITEM_OF[USER_OF == 0]).max())


@pytest.mark.parametrize("hides", [True, False])
def test_no_ranker_learns_random_edges_unless_the_held_out_ones_are_let_through(tmp_path, monkeypatch, hides):
    pairs = np.unique(np.random.default_rng(0).integers(400, size=(4000, 2)), axis=0)
    if not hides:
        monkeypatch.setattr(
            links.SplitLists, "edges", lambda self, place, before=None: positive_edges(self._view.base, 0)
        )
    store = import_shop(tmp_path / "s", src=pairs[:, 0], dst=pairs[:, 1])
    results = tfcurva.train(store, links="buys", repeats=True, baselines=False, **QUICK)
    assert results["test_recall_5"] < 0.05 if hides else results["test_recall_5"] > 0.3


def test_an_edge_of_weight_0_is_no_link_and_makes_nothing_popular(tmp_path):
    store = import_shop(tmp_path / "s", dst=np.where(TIME_OF % 7 < 3, 500, ITEM_OF), weight=1.0 * (TIME_OF % 7 >= 3))
    assert sum(tfcurva.split_edges(store, links="buys").splits.values()) == np.count_nonzero(TIME_OF % 7 >= 3)
    tfcurva.train(store, links="buys", repeats=True, model_dir=tmp_path / "run", baselines=False, **QUICK)
    assert 500 not in {item for items in lists_of(tmp_path / "run").values() for item, _ in items}
    assert 500 not in dict(tfcurva.Predictor(tmp_path / "run", memory="256MiB").recommend_new())


def test_a_table_of_events_gives_the_links_and_the_products_columns(tmp_path):
    (tables := tmp_path / "tables").mkdir()
    write_parquet(tables / "users.parquet", user_id=np.arange(USERS), age=np.arange(USERS) % 50 + 0.5)
    write_parquet(tables / "products.parquet", product_id=1000 + np.arange(ITEMS), price=np.sin(np.arange(ITEMS)))
    write_parquet(tables / "shops.parquet", shop_id=["a", "b", "c"], size=[1.5, 2.5, 4.5])
    columns = {"user_id": USER_OF, "shop_id": np.array(list("abc"))[USER_OF % 3], "product_id": 1000 + ITEM_OF}
    write_parquet(tables / "sales.parquet", **columns, sold_at=TIME_OF.astype("datetime64[s]"))
    tfcurva.import_graph(tmp_path / "s", tables=tables)
    with pytest.raises(tfcurva.InputError, match="--links=user_id:sales:product_id"):
        tfcurva.train(tmp_path / "s", links="sales")
    options = {"links": "users:sales:products", "repeats": True, "fanouts": [2], "model_dir": tmp_path / "run"}
    results = tfcurva.train(tmp_path / "s", **options, **QUICK)
    assert results["test_recall_5"] == pytest.approx(tfcurva.evaluate(tmp_path / "run")["recall_5"])
    assert results["test_recall_5"] > 0.4 and "price" in (tmp_path / "run" / "report.html").read_text()
    lists = lists_of(tmp_path / "run")
    assert len({item for item, _ in lists[9]} & set(1000 + STAPLES[9])) >= 3
    assert tfcurva.Predictor(tmp_path / "run", memory="256MiB").recommend([9]) == [lists[9]]


def test_the_first_of_a_list_is_explained_by_the_figures_that_ranked_it(grocer, tmp_path):
    run, _ = grocer
    result = tfcurva.explain(run, tmp_path / "why.parquet", reasons=1)
    assert result["importance"][0]["column"] == "(own history)"
    firsts, reasons = lists_of(run), pyarrow.parquet.read_table(tmp_path / "why.parquet").to_pylist()
    assert all(firsts[one["id"]][0][0] == one["item"] for one in reasons) and len(reasons) == len(firsts)
    (served,) = tfcurva.Predictor(run).explain([reasons[0]["id"]], 1)
    assert served[0]["reason"] == reasons[0]["reason"] and f"with {reasons[0]['item']} already" in served[0]["reason"]
