"""Batches of pairs, against the edge lists that their stores were made from."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ratings import import_ratings, rating_rows
from support import RawStore, assert_drawn_from, random_arrays, to_numpy, write_parquet

import tfcurva
from tfcurva.batching.loaders import BatchRequest
from tfcurva.batching.spec import BoundSpec


def ends_of(batch):
    """The ids of the sources, the targets and the negatives."""
    ids, count = batch["ids"][batch["seed_rows"]], len(batch["batch_ids"])
    return ids[:count].tolist(), ids[count : 2 * count].tolist(), ids[2 * count :].tolist()


def drawn_edges(batch, hop):
    offsets = batch[f"offsets_{hop}"]
    sources = np.repeat(batch["ids"][: len(offsets) - 1], np.diff(offsets))
    return list(zip(sources.tolist(), batch["ids"][batch[f"neighbors_{hop}"]].tolist(), strict=True))


def pairs_in(graph, split):
    if split not in graph.splits:
        return []
    batches = tfcurva.numpy_batches(graph, split=split, fanouts=[], seed=0)
    return [pair for batch, _ in batches for pair in zip(*ends_of(batch)[:2], strict=True)]


def either_way(pairs):
    return {*pairs, *((target, source) for source, target in pairs)}


@settings(max_examples=15)
@given(seed=st.integers(0, 999), fanout=st.sampled_from([-1, 2]), is_weighted=st.booleans(), undirected=st.booleans())
def test_a_batch_sees_every_edge_but_the_held_out_ones_and_its_own(
    tmp_path_factory, seed, fanout, is_weighted, undirected
):
    random, path = np.random.default_rng(seed), tmp_path_factory.mktemp("pairs") / "store"
    edges = (random.random((2, 900)) ** 3 * 40).astype(np.int64)  # With loops, copies, and lists above 64.
    arrays = {"edge_index": edges, "num_vertices": 40} | ({"weight": random.random(900) + 0.1} if is_weighted else {})
    tfcurva.import_graph(path, arrays=arrays, undirected=undirected)
    stored = Counter(map(tuple, edges.T.tolist()))
    if undirected:
        stored += Counter({(b, a): count for (a, b), count in stored.items() if (b, a) not in stored})
    graph = tfcurva.split_edges(path, links="edge", split="random:0.6,0.2,0.2")
    splits = [pairs_in(graph, name) for name in ("train", "valid", "test")]
    assert sum(map(Counter, splits), Counter()) == stored
    assert sum(len(either_way(pairs)) for pairs in splits) == len(either_way(stored))

    for batch, _ in tfcurva.numpy_batches(
        graph, split="train", fanouts=[fanout] * 2, batch_size=90, seed=seed, negatives=3
    ):
        hidden = either_way([*zip(*ends_of(batch)[:2], strict=True), *splits[1], *splits[2]])
        visible = Counter({edge: count for edge, count in stored.items() if edge not in hidden})
        degrees = Counter(source for source, _ in visible.elements())
        assert batch["degrees"][:, 0].tolist() == [degrees[vertex] for vertex in batch["ids"].tolist()]
        for hop in range(2):
            drawn, counts = Counter(drawn_edges(batch, hop)), np.diff(batch[f"offsets_{hop}"])
            wanted = batch["degrees"][: len(counts), 0]
            assert counts.tolist() == (wanted if fanout < 0 else np.minimum(wanted, fanout)).tolist()
            assert drawn.keys() <= visible.keys() if is_weighted else drawn <= visible


@pytest.mark.parametrize("weights", [None, [1, 5, 2, 9, 9, 3, 0, 4]])
def test_draws_around_a_hidden_edge_keep_their_odds(tmp_path, weights):
    targets = [1, 2, 3, 4, 4, 5, 6, 7]
    arrays = {"edge_index": [[0] * 8, targets]} | ({"weight": weights} if weights else {})
    tfcurva.import_graph(tmp_path, arrays=arrays)
    spec = BatchRequest([1], negatives=0).spec(tfcurva.split_edges(tmp_path, links="edge", split="random:1,0,0"))
    draws = [drawn_edges(spec.maker.sample(np.array([0, 3]), seed, 0), 0)[0][1] for seed in range(2000)]
    odds = dict(zip(targets, weights or [1] * 8, strict=True))
    assert_drawn_from(draws, {target: odds[target] for target in (2, 3, 5, 6, 7)})


@pytest.mark.parametrize("task", [{"links": "rates"}, {"edge_labels": "rates", "own_columns": ["stars"]}])
def test_batches_are_the_same_on_every_budget_plan_and_loader(tmp_path, task):
    store = import_ratings(tmp_path)
    tfcurva.pack(store, tmp_path / "packed", links=True)
    options = {"fanouts": [3, 2]} | ({"negatives": 5, "hard_negatives": 4} if "links" in task else {})
    order = {"split": "train", "batch_size": 50, "seed": 3}

    def opened(path, memory, plan):
        return tfcurva.split_edges(tfcurva.open_graph(path, memory, plan=plan), **task)

    def two_epochs(batches):
        return [to_numpy(batches) for _ in range(2)]

    graph = opened(store, "64MiB", "auto")
    expected = two_epochs(tfcurva.numpy_batches(graph, **options, **order))
    for path, plan in [(store, "direct"), (store, "sweep"), (tmp_path / "packed", "sweep")]:
        small = opened(path, "200KB", plan)
        np.testing.assert_equal(two_epochs(tfcurva.batches(small, **options, **order)), expected)
        assert (small.stats()["windows"] > 0) == (plan == "sweep")
    transform = tfcurva.PairTransform(graph, **options).transform
    dataset = tfcurva.dataset_pipeline(tfcurva.PairDataset, transform, repeat=False, **order)
    np.testing.assert_equal(two_epochs(dataset), expected)
    with pytest.raises(tfcurva.InputError, match="PairDataset"):
        tfcurva.dataset_pipeline(tfcurva.VertexDataset, transform, batch_size=4)


def test_negatives_are_of_the_far_type_and_hard_ones_lie_nearby(tmp_path):
    graph = tfcurva.split_edges(import_ratings(tmp_path), links="rates")
    negatives, num_near = [], []
    for batch, labels in tfcurva.numpy_batches(
        graph, split="train", batch_size=8, negatives=40, hard_negatives=8, seed=0
    ):
        sources, targets, shared = ends_of(batch)
        known = set(zip(sources, targets, strict=True))
        expected = [[1, *(np.nan if (source, item) in known else 0 for item in shared)] for source in sources]
        np.testing.assert_array_equal(labels, expected)
        negatives += graph.keys(shared[:40]).tolist()
        if len(targets) == 8:
            num_near += ((graph.keys(shared[40:]) - graph.keys(targets)) % 12 == 0).tolist()
    assert_drawn_from(negatives, dict.fromkeys(range(100, 220, 3), 1))
    assert np.mean(num_near) > 0.75  # A quarter of the uniform ones are of the pair's group.


def test_a_reverse_that_came_as_a_table_is_hidden_too(tmp_path):
    rows = rating_rows()
    forward = write_parquet(tmp_path / "a.parquet", src=rows["src"], dst=rows["dst"])
    backward = write_parquet(tmp_path / "b.parquet", src=rows["dst"], dst=rows["src"])
    tfcurva.import_graph(tmp_path / "store", edges=[f"user:rates:item={forward}", f"item:rated_by:user={backward}"])
    graph = tfcurva.split_edges(tmp_path / "store", links="all")
    assert sum(graph.splits.values()) == len(rows["src"])
    held_out = pairs_in(graph, "valid") + pairs_in(graph, "test")
    for batch, _ in tfcurva.numpy_batches(graph, split="train", fanouts=[-1], batch_size=100):
        assert not either_way([*zip(*ends_of(batch)[:2], strict=True), *held_out]) & set(drawn_edges(batch, 0))


def test_an_edge_keeps_its_split_when_the_graph_grows(tmp_path):
    def held_out(name, rows):
        graph = tfcurva.split_edges(import_ratings(tmp_path, rows, name), links="rates")
        return {tuple(map(str, graph.keys(pair))) for pair in pairs_in(graph, "test")}

    rows = rating_rows()
    more = {name: [*values, new] for (name, values), new in zip(rows.items(), ["lonely", 1, 1, "no"], strict=True)}
    assert held_out("grown", more) - {("lonely", "1")} == held_out("first", rows)


def test_the_split_column_decides_and_a_held_out_link_takes_its_copies_along(tmp_path):
    text = "src,dst,split,y\n1,2,train,a\n1,2,Test,b\n2,3,val,a\n3,4,train,b\n4,5,,a\n5,6,train,\n"
    (tmp_path / "edges.csv").write_text(text)
    tfcurva.import_graph(tmp_path / "store", edges=tmp_path / "edges.csv", edge_label_column="y")
    links, labels = (tfcurva.split_edges(tmp_path / "store", **{task: "edge"}) for task in ("links", "edge_labels"))
    assert [sorted(pairs_in(links, name)) for name in links.splits] == [[(3, 4), (5, 6)], [(2, 3)], [(1, 2)]]
    assert [sorted(pairs_in(labels, name)) for name in labels.splits] == [[(1, 2), (3, 4)], [(2, 3)], [(1, 2)]]
    assert (links.num_edges, labels.num_edges) == (3, 4)


def test_an_edges_label_and_own_columns_come_with_its_pair_alone(tmp_path):
    store = import_ratings(tmp_path)
    for own in (None, ["stars"]):
        graph = tfcurva.split_edges(store, edge_labels="rates", own_columns=own)
        batch, labels = next(iter(tfcurva.numpy_batches(graph, split="test", fanouts=[-1])))
        of_edges = {"edge_dense_0_relation0", "edge_dense_0_relation1", "pair_relations", *["pair_dense"] * bool(own)}
        assert {name for name in batch if name.startswith(("pair_", "edge_"))} == of_edges
        assert batch["edge_dense_0_relation0"].shape[1] == 1
    np.testing.assert_array_equal(labels.argmax(1), batch["pair_dense"][:, 0] > 3)


def test_the_means_of_a_packed_store_are_left_out(tmp_path):
    tfcurva.import_graph(tmp_path / "store", arrays=random_arrays())
    tfcurva.pack(tmp_path / "store", tmp_path / "means", neighbor_mean=True)
    options = {"links": "edge", "epochs": 1, "hidden": 4, "baselines": False, "progress": False}
    plain, packed = (tfcurva.train(tmp_path / name, **options) for name in ("store", "means"))
    assert packed["valid_loss"] == plain["valid_loss"]


def test_packing_for_links_puts_the_ends_of_most_edges_first(tmp_path):
    arrays = {"edge_index": [[1, 2, 4, 4], [3, 3, 3, 1]], "feat": np.eye(5), "train": [0]}
    tfcurva.import_graph(tmp_path / "store", arrays=arrays)
    assert tfcurva.pack(tmp_path / "store", tmp_path / "packed", fanouts=[1], links=True)["unreached_vertices"] == 1
    assert RawStore(tmp_path / "packed").feature().argmax(1).tolist() == [3, 1, 4, 2, 0]


def test_a_number_that_is_no_pair_is_refused(store):
    spec = BatchRequest([2]).spec(tfcurva.split_edges(store, links="edge"))
    for number in (-1, 3000):
        with pytest.raises(tfcurva.InputError, match=f"no pair {number} among 3000"):
            spec.maker.sample(np.array([number]), 0, 0)
    with pytest.raises(tfcurva.InputError, match="has no pairs"):
        BoundSpec(spec.spec, tfcurva.open_graph(store))


def test_validation_does_not_get_the_negatives_that_were_just_trained_on(tmp_path):
    graph = tfcurva.split_edges(import_ratings(tmp_path), links="rates")
    first_batches = (next(iter(tfcurva.numpy_batches(graph, split=name, seed=0))) for name in ("train", "valid"))
    trained, validated = (ends_of(batch)[2] for batch, _ in first_batches)
    assert np.mean(np.equal(trained, validated)) < 0.2
