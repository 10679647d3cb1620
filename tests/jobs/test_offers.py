"""What `recommend` can offer at a time, and that the ranking scores count just that."""

import numpy as np
import pyarrow.parquet
import pytest
from support import write_parquet

import tfcurva
from tfcurva.evaluation.ranking import Ranking

START, STEPS, USERS, ITEMS = 1_700_000_000, 1200, 80, 60
QUICK = {"hidden": 8, "epochs": 1, "negatives": 8, "k": 5, "progress": False}
_random = np.random.default_rng(0)
# Users and items keep arriving, and many purchases are repeats.
TIMES = np.arange(STEPS)
SOURCES, TARGETS = (_random.integers(10 + (count - 10) * TIMES // STEPS) for count in (USERS, ITEMS))
LISTED_AT = np.maximum((np.arange(ITEMS) - 12) * STEPS // (ITEMS - 10), -1)


def import_shop(folder, end=STEPS, lists_items=True):
    """The tables as they were just before `end`. Users have no table."""
    folder.mkdir()
    past, items = slice(end), np.flatnonzero(end > LISTED_AT)
    edges = write_parquet(folder / "e.parquet", src=SOURCES[past], dst=TARGETS[past], at=START + TIMES[past])
    nodes = write_parquet(folder / "n.parquet", id=items, price=np.sin(items), since=START + LISTED_AT[items])
    options = {"nodes": f"item={nodes}", "vertex_time_column": "since"} if lists_items else {}
    tfcurva.import_graph(folder / "s", edges=f"user:buys:item={edges}", time_column="at", with_reverse=True, **options)
    return folder / "s"


def recommended(run, **options):
    tfcurva.recommend(run, run / "next.parquet", overwrite=True, **options)
    return pyarrow.parquet.read_table(run / "next.parquet").to_pydict()


def pairs_in(view, split):
    ((batch, _),) = tfcurva.numpy_batches(view, split=split, fanouts=[], negatives=0, batch_size=9999)
    ends = view.positions_of(batch["ids"][batch["seed_rows"]]).reshape(2, -1)
    return list(zip(*ends.tolist(), batch["pair_relations"].tolist(), strict=True))


class TableRanker:
    values_per_score = 1 << 10  # So that the candidates come in several pieces.

    def __init__(self, tables):
        self.tables = tables

    def paired(self, place, sources, targets):
        return self.tables[place, sources, targets]

    def against(self, place, sources):
        return lambda start, end: self.tables[place, sources, start:end]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("offers")
    store = import_shop(folder / "whole")
    tfcurva.train(store, links="buys", model_dir=folder / "run", fanouts=[3], baselines=False, **QUICK)
    return folder / "run"


def test_recommendations_as_of_a_time_are_those_of_a_store_that_ends_then(run, tmp_path):
    expected = recommended(run, store=import_shop(tmp_path / "past", 500), k=99)
    bought = set(zip(SOURCES[:500], TARGETS[:500], strict=True))
    offers = {(user, item) for user in set(SOURCES[:500]) for item in np.flatnonzero(LISTED_AT < 500)} - bought
    for approximate in (False, True):
        found = recommended(run, k=99, as_of=START + 499.000001, approximate=approximate, memory="8MiB")
        assert set(zip(found["id"], found["item"], strict=True)) == offers
        assert found["id"] == expected["id"] and found["score"] == pytest.approx(expected["score"], abs=1e-4)


def test_a_source_that_comes_later_gets_what_was_popular_then(run):
    predictor, counts = tfcurva.Predictor(run), np.bincount(TARGETS[:500])
    newcomer, regular = predictor.recommend([SOURCES.max(), 0], k=3, as_of=START + 500)
    best = np.argsort(-counts, kind="stable")[:3]
    assert newcomer == [(item, pytest.approx(counts[item] / 500)) for item in best]
    assert [item for item, _ in regular] == recommended(run, vertices=[0], k=3, as_of=START + 500)["item"]
    with pytest.raises(tfcurva.InputError, match="no edge of user:buys:item before"):
        predictor.recommend([0], as_of=START)


@pytest.mark.parametrize("lists_items", [True, False])
def test_a_forecast_is_ranked_among_what_existed_and_was_new_to_the_source(tmp_path, lists_items):
    view = tfcurva.split_edges(import_shop(tmp_path / "shop", lists_items=lists_items), links=0, split="time:.5,0,.5")
    table, ranks = np.random.default_rng(1).random((1, *[view.num_vertices] * 2)), []
    items = np.arange(ITEMS) if lists_items else np.unique(TARGETS)
    place_of = dict(zip(items, view.positions_of(view.ids(items, "item")), strict=True))
    for user in np.unique(SOURCES[600:]):
        is_own, scores = user == SOURCES, table[0, view.positions_of(view.ids([user], "user"))[0]]
        time = TIMES[600:][is_own[600:]].min()
        existing = set(np.flatnonzero(time > LISTED_AT) if lists_items else TARGETS[:time])
        new = set(TARGETS[time:][is_own[time:]]) & existing - set(TARGETS[:time][is_own[:time]])
        rivals = scores[[place_of[item] for item in existing - set(TARGETS[is_own])]]
        ranks += [[1 + np.sum(rivals > scores[place_of[item]]) for item in sorted(new)]] * bool(new)
    ranking = Ranking(view, "test", 5)
    assert [own.tolist() for own in ranking.ranks(TableRanker(table))] == ranks
    assert ranking.questions.num_left_out == len(set(zip(SOURCES[600:], TARGETS[600:], strict=True))) - sum(
        map(len, ranks)
    )


def test_repeats_alone_give_no_ranking_score_and_no_verdict(tmp_path):
    edges = write_parquet(tmp_path / "e.parquet", src=TIMES % 30, dst=TIMES % 30 // 2, at=START + TIMES)
    tfcurva.import_graph(tmp_path / "s", edges=f"user:buys:item={edges}", time_column="at", with_reverse=True)
    options = QUICK | {"fanouts": [2], "split_edges": "time:0.9,0,0.1", "model_dir": tmp_path / "run"}
    results = tfcurva.train(tmp_path / "s", links="buys", **options)
    assert results["test_roc_auc"] is not None and results.get("test_recall_5") is None
    assert "no better" not in (tmp_path / "run" / "report.html").read_text()


def test_a_source_without_a_past_is_scored_by_the_popular_items_that_it_would_get(run, tmp_path):
    edges = write_parquet(tmp_path / "e.parquet", src=1000 + TIMES, dst=TARGETS % 12, at=START + TIMES)
    items = write_parquet(tmp_path / "n.parquet", id=range(12), price=np.sin(range(12)), since=[START - 1] * 12)
    options = {"nodes": f"item={items}", "time_column": "at", "vertex_time_column": "since", "with_reverse": True}
    tfcurva.import_graph(tmp_path / "s", edges=f"user:buys:item={edges}", **options)
    counts, tested = np.bincount(TARGETS[:1080] % 12), TARGETS[1080:] % 12
    ranks = [np.sum(counts > counts[item]) + (1 + np.sum(counts == counts[item])) / 2 for item in tested]
    assert tfcurva.evaluate(run, store=tmp_path / "s")["mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))


def test_the_mrr_of_facts_is_that_of_both_ends(tmp_path):
    random = np.random.default_rng(0)
    facts = np.unique(np.c_[random.integers(50, size=900), random.integers(8, size=900), TIMES[:900] % 3], axis=0)
    facts = facts[(facts[:, 0] != 20) | (facts[:, 2] != 0)]
    edges = write_parquet(tmp_path / "e.parquet", src=facts[:, 0], dst=facts[:, 1], type=facts[:, 2].astype(str))
    tfcurva.import_graph(tmp_path / "s", edges=edges)
    results = tfcurva.train(tmp_path / "s", links="all", model_dir=tmp_path / "run", **QUICK)
    tfcurva.predict(tmp_path / "run", tmp_path / "rows.npy", embeddings=True)
    rows, (weights,) = np.load(tmp_path / "rows.npy"), tfcurva.load_model(tmp_path / "run").scorer.get_weights()
    view, known = tfcurva.split_edges(tmp_path / "s", links="all"), np.zeros((3, 50, 50), bool)
    known[facts[:, 2], facts[:, 0], facts[:, 1]] = known[:, range(50), range(50)] = True
    trained = np.zeros(known.shape)
    for source, target, place in pairs_in(view, "train"):
        trained[place, source, target] = 1

    def mrr(of_targets, of_sources):
        ranks = []
        for source, target, place in (fact for fact in pairs_in(view, "test") if fact[0] != fact[1]):
            for table, line in ((of_targets, (place, source)), (of_sources, (place, slice(None), target))):
                rivals, own = table[line][~known[line]], table[place, source, target]
                ranks.append(1 + np.sum(rivals > own) + np.sum(rivals == own) / 2)
        return np.mean(1 / np.array(ranks))

    rows, weights = (np.split(one, 2, axis=1)[0] + 1j * np.split(one, 2, axis=1)[1] for one in (rows, weights))
    scores = np.einsum("sd,rd,td->rst", rows, weights, rows.conj()).real
    assert results["test_mrr"] == pytest.approx(mrr(scores[:3], scores[3:].transpose(0, 2, 1)))
    degrees = (np.broadcast_to(trained.sum(axis, keepdims=True), known.shape) for axis in (1, 2))
    assert results["baselines"]["popularity"]["test_mrr"] == pytest.approx(mrr(*degrees))
    offered = recommended(tmp_path / "run", vertices=[20], relation="0")  # The model knows it from other relations.
    assert offered["score"] == pytest.approx(scores[0, 20, offered["item"]], abs=1e-5)


def test_readers_and_books_of_one_type_are_ranked_and_recommended_as_two_kinds(tmp_path):
    edges = write_parquet(tmp_path / "e.parquet", src=SOURCES, dst=100 + TARGETS)
    tfcurva.import_graph(tmp_path / "s", edges=edges, with_reverse=True)
    view = tfcurva.split_edges(tmp_path / "s", links="edge")
    is_book = view.keys(view.ids_at(np.arange(view.num_vertices))) >= 100
    knows_kinds = np.float32(~is_book[:, None] & is_book)[None]
    ranking = Ranking(view, "test", 5)
    rankers = [TableRanker(knows_kinds), TableRanker(0 * knows_kinds)]
    knowing, blind = (ranking.areas(one.paired) | ranking.scores(ranking.ranks(one)) for one in rankers)
    assert knowing == blind
    tfcurva.train(tmp_path / "s", links="edge", model="embedding", model_dir=tmp_path / "run", baselines=False, **QUICK)
    found = recommended(tmp_path / "run", k=999)
    assert (set(found["id"]), set(found["item"])) == (set(SOURCES), set(100 + TARGETS))
