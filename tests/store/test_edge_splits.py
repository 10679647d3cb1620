"""What `split_edges` hides and how it splits, against the tables that the stores were made from."""

import numpy as np
import pytest
from support import write_parquet, write_text

import tfcurva
from tfcurva.notices import keeping
from tfcurva.store.pair_views import with_split_edges
from tfcurva.store.predicted_edges import PredictedEdges

COUNT, START = 1500, 1_700_000_000
_random = np.random.default_rng(0)
PAIRS = np.c_[np.divmod(_random.choice(200 * 200, 5 * COUNT, replace=False), 200)]
BUYS, OTHERS = PAIRS[:COUNT], PAIRS[COUNT:]
TIMES = START + _random.permutation(COUNT)
SPLITS = _random.choice(["train", "valid", "test"], COUNT, p=[0.8, 0.1, 0.1])


def table(path, pairs, turned=False, **columns):
    users, items = ([f"{kind}{key}" for key in keys] for kind, keys in zip("ui", pairs.T, strict=True))
    src, dst = (items, users) if turned else (users, items)
    types = ("item", "user") if turned else ("user", "item")
    return (
        f"{types[0]}:{path.name}:{types[1]}={write_parquet(path.with_suffix('.parquet'), src=src, dst=dst, **columns)}"
    )


def split(store, **options):
    with keeping([]) as notices:
        return tfcurva.split_edges(store, **options), " ".join(notices)


def keys_of(graph, sources, targets):
    return {frozenset(pair) for pair in graph.keys(np.c_[sources, targets]).tolist()}


def pairs_in(view, name):
    options = {"fanouts": [], "negatives": 0, "batch_size": 9999}
    ((batch, _),) = tfcurva.numpy_batches(view, split=name, **options)
    return keys_of(view, *batch["ids"][batch["seed_rows"]].reshape(2, -1))


def edges_in(graph, relation):
    chunks = graph.edges(graph.schema.relation_numbers(relation)[0])
    return set().union(*(keys_of(graph, graph.ids_at(one.sources), graph.ids_at(one.targets)) for one in chunks))


MIRRORS = {
    "one row fewer": BUYS[1:],
    "partly others": np.r_[BUYS[: COUNT * 6 // 10], OTHERS[: COUNT * 6 // 10]],
    "a few of them": BUYS[::10],
    "them and many more": PAIRS,
}


@pytest.mark.parametrize(
    ("mirror", "turned", "task", "how"),
    [
        ("one row fewer", True, "links", "random"),
        ("partly others", False, "links", "column"),
        ("a few of them", False, "edge_labels", "column"),
        ("them and many more", True, "edge_labels", "random"),
    ],
)
def test_a_mirror_shows_neither_held_out_pairs_nor_those_of_the_batch(tmp_path, mirror, turned, task, how):
    pairs = MIRRORS[mirror]
    edges = [
        table(tmp_path / "buys", BUYS, split=SPLITS, y=np.arange(COUNT) % 2),
        table(tmp_path / "mirror", pairs, turned, split=["train"] * len(pairs)),
        table(tmp_path / "sees", np.r_[BUYS[::4], OTHERS[-COUNT:]]),
    ]
    tfcurva.import_graph(tmp_path / "store", edges=edges, edge_label_column="y", with_reverse=True)
    view, notices = split(tfcurva.open_graph(tmp_path / "store", "2MiB"), **{task: "buys"}, split=how)
    held_out, whole = pairs_in(view, "valid") | pairs_in(view, "test"), tfcurva.open_graph(tmp_path / "store")
    for name in ("mirror", "rev_mirror"):
        assert edges_in(whole, name) & held_out and not edges_in(view, name) & held_out
        assert edges_in(whole, name) & pairs_in(view, "train") <= edges_in(view, name)
    assert edges_in(view, "sees") == edges_in(whole, "sees")
    assert ":mirror:" in notices and "sees" not in notices
    fanouts = [{name: -1 for name in ("buys", "rev_buys", "mirror", "rev_mirror")}]
    batch, _ = next(iter(tfcurva.numpy_batches(view, split="train", fanouts=fanouts, batch_size=300)))
    ids, offsets = batch["ids"], batch["offsets_0"]
    drawn = keys_of(view, np.repeat(ids[: len(offsets) - 1], np.diff(offsets)), ids[batch["neighbors_0"]])
    assert drawn and not drawn & keys_of(view, *ids[batch["seed_rows"]][:600].reshape(2, -1))


def test_the_latest_edges_leave_a_mirror_whose_clock_differs(tmp_path):
    edges = [table(tmp_path / "buys", BUYS, at=10 * TIMES), table(tmp_path / "paid", BUYS[9:], at=10 * TIMES[9:] + 1)]
    tfcurva.import_graph(tmp_path / "store", edges=edges, time_column="at")
    view, _ = split(tmp_path / "store", links="buys", split="latest:0.5,0,0.5")
    assert edges_in(view, "paid") == edges_in(view.base, "paid") - pairs_in(view, "test") != edges_in(view.base, "paid")


def test_the_latest_edges_take_along_reverses_that_the_table_lists_itself(tmp_path):
    ends = np.r_[BUYS, BUYS[:, ::-1]]
    edges = write_parquet(tmp_path / "e.parquet", src=ends[:, 0], dst=ends[:, 1], at=np.r_[TIMES, TIMES])
    tfcurva.import_graph(tmp_path / "store", edges=edges, time_column="at")
    view, _ = split(tmp_path / "store", links="edge", split="latest:0.5,0,0.5")
    met_twice = {frozenset(pair) for pair in set(map(tuple, BUYS.tolist())) & set(map(tuple, BUYS[:, ::-1].tolist()))}
    assert (pairs_in(view, "train") | edges_in(view, "edge")) & pairs_in(view, "test") <= met_twice


@pytest.fixture(scope="module")
def partly_timed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("partly")
    edges = [table(folder / "buys", BUYS, at=TIMES), table(folder / "back", BUYS[1:], True)]
    edges.append(table(folder / "likes", OTHERS[:COUNT]))
    tfcurva.import_graph(folder / "store", edges=edges, time_column="at")
    return folder / "store"


def test_a_mirror_without_times_is_left_out_of_a_forecast(partly_timed):
    view, notices = split(partly_timed, links="buys")
    assert view.edge_types == ["user:buys:item", "user:likes:item"] and "item:back:user" in notices
    assert pairs_in(view, "test") == {frozenset([f"u{u}", f"i{i}"]) for u, i in BUYS[TIMES >= START + 0.9 * COUNT]}


def test_edges_with_times_are_not_predicted_with_others_unless_times_are_to_be_ignored(partly_timed):
    view, notices = split(partly_timed, links="all")
    assert (sum(view.splits.values()), view.manifest.split.how) == (COUNT, "time") and "likes" in notices
    with pytest.raises(tfcurva.InputError, match=r"would see their future.*--split_edges=random"):
        split(partly_timed, links=["buys", "likes"])
    for options in ({"links": ["buys", "likes"], "split": "random"}, {"links": "likes"}):
        view, notices = split(partly_timed, **options)
        assert view.manifest.time_range is None and "not of a forecast" in notices


def test_the_references_of_dated_rows_are_not_split_at_random_unasked(tmp_path):
    (tmp_path / "shop").mkdir()
    write_text(tmp_path / "shop" / "customers.csv", "customer_id\n" + "".join(f"c{one}\n" for one in range(20)))
    rows = "".join(f"o{one},c{one % 20},{np.datetime64('2025-01-01') + one}\n" for one in range(200))
    write_text(tmp_path / "shop" / "orders.csv", "order_id,customer_id,ordered_at\n" + rows)
    tfcurva.import_graph(tmp_path / "store", tables=tmp_path / "shop")
    for name in ("customer_id", "rev_customer_id"):
        with pytest.raises(tfcurva.InputError, match="belongs to a row that has a time"):
            split(tmp_path / "store", links=name)
    assert sum(split(tmp_path / "store", links="customer_id", split="random")[0].splits.values()) == 200


@pytest.mark.parametrize("how", [None, "time:0.8,0.1,0.1", "latest"])
def test_edges_of_one_time_are_split_as_edges_without_times(tmp_path, how):
    tfcurva.import_graph(tmp_path / "plain", edges=table(tmp_path / "buys", BUYS))
    tfcurva.import_graph(tmp_path / "timed", edges=table(tmp_path / "buys", BUYS, at=[START] * COUNT), time_column="at")
    (view, notices), (plain, _) = split(tmp_path / "timed", links="buys", split=how), split(tmp_path / "plain", links=0)
    assert pairs_in(view, "test") == pairs_in(plain, "test") and "at random" in notices
    assert view.manifest.time_range is None  # Or no pair would see any edge.


def test_edges_of_one_time_still_see_nothing_later(tmp_path):
    edges = [table(tmp_path / "buys", BUYS, at=[START] * COUNT), table(tmp_path / "sees", OTHERS[:COUNT], at=TIMES)]
    tfcurva.import_graph(tmp_path / "store", edges=edges, time_column="at")
    view, _ = split(tmp_path / "store", links="buys")
    batch, _ = next(iter(tfcurva.numpy_batches(view, split="test", fanouts=[-1], negatives=0)))
    assert view.manifest.split.how == "random" and not len(batch["neighbors_0"])


def test_edges_of_two_times_train_on_the_first_and_test_on_the_second(tmp_path):
    edges = table(tmp_path / "buys", BUYS, at=START + (np.arange(COUNT) >= 1000))
    tfcurva.import_graph(tmp_path / "store", edges=edges, time_column="at")
    assert split(tmp_path / "store", links="buys")[0].splits == {"train": 1000, "test": 500}
    with pytest.raises(tfcurva.InputError, match="Edges of one time stay together"):
        split(tmp_path / "store", links="buys", split="time:0.8,0.1,0.1")


def test_a_split_that_trains_on_later_edges_says_how_many(tmp_path):
    in_order = np.where(TIMES < START + 1000, "train", "test")
    for name, column in {"mixed": SPLITS, "in_order": in_order}.items():
        edges = table(tmp_path / "buys", BUYS, at=TIMES, split=column)
        tfcurva.import_graph(tmp_path / name, edges=edges, time_column="at")
    later = np.count_nonzero(TIMES[SPLITS == "train"] > TIMES[SPLITS == "test"].min())
    assert split(tmp_path / "mixed", links="buys")[1].startswith(f"{later:,} of the ")
    assert not split(tmp_path / "in_order", links="buys")[1]


def arcs_in(view, relation):
    (chunk,) = view.edges(view.schema.relation_numbers(relation)[0])
    return sorted(zip(*(view.keys(view.ids_at(end)).tolist() for end in (chunk.sources, chunk.targets)), strict=True))


def test_a_column_is_taken_as_given_but_for_copies_of_a_held_out_edge(tmp_path):
    rows = [
        "src,type,dst,split",
        "1,knows,2,test",
        "2,knows,1,train",
        "1,knows,2,train",
        "1,likes,2,train",
        "3,knows,4,train",
    ]
    tfcurva.import_graph(tmp_path / "s", edges=write_text(tmp_path / "e.csv", "\n".join(rows)))
    view, said = split(tmp_path / "s", links="all")
    assert (arcs_in(view, "knows"), arcs_in(view, "likes")) == ([(2, 1), (3, 4)], [(1, 2)])
    assert view.splits["train"] == 3 and "runs the other way" in said


@pytest.mark.parametrize("how", ["column:0.9,0.1,0", "random:0.6,0.2,0.2"])
@pytest.mark.parametrize("repeats", [False, True])
def test_a_reverse_keeps_just_the_edges_that_its_relation_keeps(tmp_path, how, repeats):
    tfcurva.import_graph(tmp_path / "s", edges=table(tmp_path / "buys", BUYS // 8, split=SPLITS), with_reverse=True)
    view = with_split_edges(
        tfcurva.open_graph(tmp_path / "s"), PredictedEdges(["user:buys:item"], False, how, [], repeats)
    )
    kept = arcs_in(view, "buys")
    assert kept == sorted(arc[::-1] for arc in arcs_in(view, "rev_buys")) and len(kept) == view.splits["train"]
    for name in ("valid", "test"):
        assert bool(pairs_in(view, name) & edges_in(view, "buys")) == repeats
    assert how.startswith("random") or view.splits["test"] == np.count_nonzero(SPLITS == "test")
