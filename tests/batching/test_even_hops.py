"""Hops without random numbers, and pairs that are kept apart, against lists of edges in plain Python."""

import dataclasses
import itertools
from fractions import Fraction

import numpy as np
import pytest
from history import START, History
from hypothesis import given, settings
from hypothesis import strategies as st
from ratings import import_ratings

import tfcurva
from tfcurva.batching.loaders import BatchRequest, NumpyBatches
from tfcurva.batching.seeds import PairNumbers
from tfcurva.batching.spec import (
    PAIRS,
    POOLED,
    SEEDS,
    VERTICES,
    Array,
    BatchSpec,
    BoundSpec,
    Draw,
    Hop,
    PairSeeds,
    Part,
    Read,
    SeedTimes,
)

COUNT, WIDTH = 40, 3
DEGREE = (Part("degree", relation=0),)
OUTPUTS = (
    Array("batch_ids", "seed_ids"),
    Array("seed_rows", "seed_rows"),
    Read("ids", "int64", VERTICES, (Part("id"),)),
    Read("degrees", "float32", VERTICES, DEGREE),
    Read("seed_degrees", "float32", SEEDS, DEGREE),
)


class Lists:
    """A store with loops, parallel edges, lists above 64 and weights of 0, and each vertex's (neighbour, weight)s."""

    def __init__(self, folder, seed, is_weighted):
        random, self.path, self.is_weighted = np.random.default_rng(seed), folder / "store", is_weighted
        self.edges = (random.random((2, 900)) ** 3 * (COUNT - 1)).astype(np.int64)
        weights = random.choice([0, 0.25, 1, 3], 900) if is_weighted else np.ones(900)
        self.features = random.standard_normal((COUNT, WIDTH), np.float32)
        arrays = {"edge_index": self.edges, "feat": self.features} | ({"weight": weights} if is_weighted else {})
        tfcurva.import_graph(self.path, arrays=arrays)
        self.by_vertex = [[] for _ in range(COUNT)]
        for source, target, weight in sorted(zip(*self.edges.tolist(), map(Fraction, weights), strict=True)):
            self.by_vertex[source].append((target, weight))

    def visible(self, vertex, pair=None):
        return [edge for edge in self.by_vertex[vertex] if pair not in ((vertex, edge[0]), (edge[0], vertex))]

    def drawn(self, vertex, rule, fanout, pair=None):
        edges = self.visible(vertex, pair)
        if rule == "uniform":
            return evenly([target for target, _ in edges], fanout)
        sums = list(itertools.accumulate(weight for _, weight in edges))
        if fanout < 0 or len(edges) <= fanout or not sums[-1]:
            return [target for target, weight in edges if weight]
        points = [sums[-1] * (2 * i + 1) / (2 * fanout) for i in range(fanout)]
        return [edges[sum(total <= point for total in sums)][0] for point in points]


def evenly(values, fanout):
    if fanout < 0 or len(values) <= fanout:
        return values
    return [values[(2 * i + 1) * len(values) // (2 * fanout)] for i in range(fanout)]


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    return [Lists(tmp_path_factory.mktemp("lists"), seed, is_weighted=seed % 2) for seed in range(4)]


def even_spec(rule, fanouts, is_pooled=False, arrays=(), **fields):
    hops = [Hop(rule, (Draw(fanout, (0,)),), is_even=True) for fanout in fanouts]
    names = ("offsets", "neighbors", *arrays)
    outputs = [Array(f"{name}_{hop}", name, hop) for hop in range(len(hops) - is_pooled) for name in names]
    if is_pooled:
        hops[-1] = dataclasses.replace(hops[-1], is_pooled=True)
        outputs.append(Read("pooled", "float32", POOLED, (Part("values", WIDTH, "feature"),)))
    return BatchSpec(tuple(hops), (*OUTPUTS, *outputs), **fields)


def rows_drawn(batch, hop):
    return np.split(batch[f"neighbors_{hop}"], batch[f"offsets_{hop}"][1:-1])


def pair_of_each_row(batch, num_hops):
    """By following the edges from each pair's ends. No row may be reached from two pairs."""
    num_pairs, places = len(batch["seed_rows"]) // 2, {}
    for seed, row in enumerate(batch["seed_rows"].tolist()):
        assert places.setdefault(row, seed % num_pairs) == seed % num_pairs
    for hop in range(num_hops):
        for row, neighbors in enumerate(rows_drawn(batch, hop)):
            assert all(places.setdefault(neighbor, places[row]) == places[row] for neighbor in neighbors.tolist())
    return [places[row] for row in range(len(batch["ids"]))]


RULES, FANOUTS = st.sampled_from(["uniform", "by_weight"]), st.sampled_from([-1, 1, 2, 3, 7, 70])
VERTEX = st.integers(0, COUNT - 1)


@given(st.integers(0, 3), RULES, st.lists(FANOUTS, min_size=1, max_size=3), st.lists(VERTEX, min_size=1), VERTEX)
def test_a_vertex_takes_evenly_spaced_edges_in_any_batch_and_hop(stores, number, rule, fanouts, seeds, key):
    lists = stores[number]
    spec = BoundSpec(even_spec(rule, fanouts, arrays=["shares", "totals"]), tfcurva.open_graph(lists.path, "8MiB"))
    batch = spec.maker.sample(np.array(seeds), key, key)
    for hop, fanout in enumerate(fanouts):
        for row, neighbors in enumerate(rows_drawn(batch, hop)):
            vertex, edges = batch["ids"][row], slice(*batch[f"offsets_{hop}"][row : row + 2])
            assert batch["ids"][neighbors].tolist() == lists.drawn(vertex, rule, fanout)
            assert batch[f"shares_{hop}"][edges].sum() == pytest.approx(min(len(neighbors), 1), rel=1e-4)
            if rule == "uniform":
                assert batch[f"totals_{hop}"][edges].tolist() == [len(lists.visible(vertex))] * len(neighbors)


@settings(max_examples=20)
@given(st.sampled_from(["uniform", "latest"]), FANOUTS, st.sampled_from([None, 6]), st.integers(0, 22))
def test_with_times_they_are_spaced_over_the_window(history, rule, fanout, window, time):
    hop = Hop(rule, (Draw(fanout, (0,), window),), is_even=True)
    spec = dataclasses.replace(even_spec(rule, [fanout]), hops=(hop,), time=SeedTimes(START + time, False, None))
    batch = BoundSpec(spec, tfcurva.open_graph(history.store, "8MiB")).maker.sample(np.arange(30), 0, time)
    for vertex, neighbors in enumerate(rows_drawn(batch, 0)):
        edges = history.visible(vertex, time, window)
        in_order = [target for _, target in sorted(zip(history.seen_from[edges], history.targets[edges], strict=True))]
        expected = in_order[-fanout:] if rule == "latest" and fanout > 0 else evenly(in_order, fanout)
        assert batch["ids"][neighbors].tolist() == expected


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    return History(tmp_path_factory.mktemp("history"), seed=0)


def test_latest_is_even_where_a_relation_has_no_times(stores):
    spec = even_spec("latest", [3], time=SeedTimes(0, False, None))
    batch = BoundSpec(spec, tfcurva.open_graph(stores[0].path, "8MiB")).maker.sample(np.arange(COUNT), 1, 2)
    expected = [stores[0].drawn(vertex, "uniform", 3) for vertex in range(COUNT)]
    assert [batch["ids"][rows].tolist() for rows in rows_drawn(batch, 0)] == expected


def assert_each_pair_is_alone(batch, lists, rule, fanouts, is_pooled):
    ids, ends = batch["ids"].tolist(), batch["ids"][batch["seed_rows"]].reshape(2, -1)
    places = pair_of_each_row(batch, len(fanouts) - is_pooled)
    pairs = [tuple(ends[:, place].tolist()) for place in places]
    assert len(set(zip(ids, places, strict=True))) == len(ids)
    assert batch["degrees"][:, 0].tolist() == [len(lists.visible(*one)) for one in zip(ids, pairs, strict=True)]
    np.testing.assert_array_equal(batch["seed_degrees"], batch["degrees"][batch["seed_rows"]])
    for hop in range(len(fanouts) - is_pooled):
        for row, neighbors in enumerate(rows_drawn(batch, hop)):
            assert batch["ids"][neighbors].tolist() == lists.drawn(ids[row], rule, fanouts[hop], pairs[row])
    for row in range(len(ids)) if is_pooled else ():
        edges = [(target, 1) for target in lists.drawn(ids[row], rule, fanouts[-1], pairs[row])]
        if rule == "by_weight" and not 0 < fanouts[-1] < len(lists.visible(ids[row], pairs[row])):
            edges = lists.visible(ids[row], pairs[row])  # Edges that are all taken count by their weights.
        total = sum(weight for _, weight in edges)
        mean = sum((lists.features[target] * float(weight / total) for target, weight in edges if weight), 0)
        np.testing.assert_allclose(batch["pooled"][row], mean, atol=1e-5)


@given(st.integers(0, 3), RULES, st.lists(FANOUTS, min_size=1, max_size=2), st.booleans(), st.data())
def test_a_pair_given_by_ids_hides_its_own_edges_and_no_others(stores, number, rule, fanouts, is_pooled, data):
    lists = stores[number]
    a_pair = st.sampled_from(lists.edges.T.tolist()) | st.tuples(VERTEX, VERTEX)
    seeds = np.array(data.draw(st.lists(a_pair, min_size=1, max_size=6))).T.reshape(-1)
    spec = even_spec(rule, fanouts, is_pooled, pairs=PairSeeds(0, 0, ((0,),), is_apart=True, by_ids=True))
    batch = BoundSpec(spec, tfcurva.open_graph(lists.path, "8MiB")).maker.sample(seeds, 0, 0)
    assert batch["ids"][batch["seed_rows"]].tolist() == batch["batch_ids"].tolist() == seeds.tolist()
    assert_each_pair_is_alone(batch, lists, rule, fanouts, is_pooled)


def epoch(spec, batch_size=50):
    return list(NumpyBatches(spec, PairNumbers(spec.graph, "train", batch_size, False, True), 1, 0))


@pytest.mark.parametrize(("number", "is_pooled"), [(0, False), (1, True)])
def test_pairs_of_a_table_are_apart_on_every_plan(stores, number, is_pooled):
    lists, spec = (
        stores[number],
        even_spec("by_weight", [3, 2], is_pooled, pairs=PairSeeds(0, 0, ((0,),), is_apart=True)),
    )
    epochs = []
    for memory, plan in [("8MiB", "direct"), ("400KB", "direct"), ("400KB", "sweep")]:
        graph = tfcurva.split_edges(
            tfcurva.open_graph(lists.path, memory, plan=plan), links="edge", split="random:1,0,0"
        )
        epochs.append(epoch(BoundSpec(spec, graph)))
        assert (graph.stats()["windows"] > 0) == (plan == "sweep")
    np.testing.assert_equal(epochs[1:], epochs[:1] * 2)
    for batch in epochs[0][:3]:
        assert_each_pair_is_alone(batch, lists, "by_weight", [3, 2], is_pooled)


def tree_of(blocks, row, hops):
    """All that a model can know of a row, in a form that has no row numbers."""
    vertices = blocks.vertices(int(blocks.types[row]))
    own = [int(blocks.ids[row]), None if vertices.degrees is None else vertices.degrees[blocks.type_rows[row]].tolist()]
    for hop in hops:
        block = blocks.hop(hop)
        for edge in range(*block.offsets[row : row + 2]):
            columns = blocks.edges(hop, int(block.relations[edge])).dense[blocks.relation_rows(hop)[edge]].tolist()
            own.append((columns, tree_of(blocks, block.neighbors[edge], range(hop + 1, hops.stop))))
    return own


def test_a_typed_pair_with_edge_columns_is_as_in_a_batch_of_its_own(tmp_path):
    graph = tfcurva.split_edges(import_ratings(tmp_path), edge_labels="rates")
    shared = BatchRequest([3, 2]).spec(graph).spec
    shared = dataclasses.replace(shared, hops=tuple(dataclasses.replace(hop, is_even=True) for hop in shared.hops))
    apart = dataclasses.replace(shared, pairs=dataclasses.replace(shared.pairs, is_apart=True))

    def trees(spec, numbers):
        blocks = tfcurva.Blocks(BoundSpec(spec, graph).maker.sample(np.array(numbers), 0, 0))
        ends = blocks.seed_rows.reshape(2, -1).T
        return [[tree_of(blocks, row, range(2)) for row in pair] for pair in ends]

    numbers = [*range(40), 0]
    alone = [trees(shared, [number])[0] for number in numbers]
    assert trees(apart, numbers) == alone != trees(shared, numbers)


def test_with_times_keeping_pairs_apart_changes_nothing(history):
    graph = tfcurva.split_edges(history.store, links="edge")
    plain = BatchRequest([3, 2], negatives=4).spec(graph)
    apart = dataclasses.replace(plain.spec, pairs=dataclasses.replace(plain.spec.pairs, is_apart=True))
    np.testing.assert_equal(epoch(BoundSpec(apart, graph)), epoch(plain))


BY_IDS = PairSeeds(0, 0, ((0,),), by_ids=True)


@pytest.mark.parametrize(
    ("fields", "seeds", "message"),
    [
        ({"pairs": PairSeeds(1, 0, (), is_apart=True)}, [0], "share no negatives"),
        ({"pairs": PairSeeds(1, 0, (), by_ids=True)}, [0, 1], "no negatives"),
        ({"pairs": PairSeeds(0, 0, ((0,), (0,)), by_ids=True)}, [0, 1], "one relation"),
        ({"pairs": BY_IDS, "outputs": (Read("x", "float32", PAIRS, (Part("zeros"),)),)}, [0, 1], "no fields"),
        ({"pairs": BY_IDS}, [0, 1, 2], "there are 3 ids"),
        ({"pairs": BY_IDS}, [0, COUNT], f"Unknown vertex id {COUNT}"),
        (
            {"layout": "dense", "hops": (Hop("with_replacement", (Draw(2),), is_even=True),)},
            [0],
            "Only blocks can draw",
        ),
    ],
)
def test_what_makes_no_sense_is_refused(stores, fields, seeds, message):
    spec = dataclasses.replace(even_spec("uniform", [2]), **fields)
    with pytest.raises(tfcurva.InputError, match=message):
        BoundSpec(spec, tfcurva.open_graph(stores[0].path, "8MiB")).maker.sample(np.array(seeds), 0, 0)
