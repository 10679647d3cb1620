import collections
import itertools
import tempfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TINY_MEMORY, assert_drawn_from, write_parquet

import tfcurva


def open_uncached(store, reader):
    return tfcurva.open_graph(store, TINY_MEMORY, reader=reader)


def trees(graph, seeds, fanouts, metapath=None, seed=0, **options):
    transform = tfcurva.MultiHopNeighborTransform(metapath or [[]] * len(fanouts), fanouts, graph=graph, **options)
    return {name: tensor.numpy() for name, tensor in transform.transform(seeds, seed=seed).items()}


def star_store(folder, hubs, degree, **arrays):
    """Each of the first `hubs` vertices has an edge to each of the next `degree`."""
    edges = np.stack([np.repeat(np.arange(hubs), degree), hubs + np.tile(np.arange(degree), hubs)])
    tfcurva.import_graph(folder / "store", arrays={"edge_index": edges, **arrays})
    return folder / "store"


def check_blocks(batch, seeds, fanouts, edges):
    ids, known = batch["ids"].tolist(), list(dict.fromkeys(seeds))
    assert [ids[row] for row in batch["seed_rows"]] == list(seeds)
    for hop, fanout in enumerate(fanouts):
        offsets, drawn = batch[f"offsets_{hop}"], [ids[row] for row in batch[f"neighbors_{hop}"]]
        assert (len(offsets), offsets[0], offsets[-1]) == (len(known) + 1, 0, len(drawn))
        for row, vertex in enumerate(known):
            neighbours = collections.Counter(target for source, target in edges if source == vertex)
            picked = collections.Counter(drawn[offsets[row] : offsets[row + 1]])
            assert picked <= neighbours
            assert picked.total() == min(fanout, neighbours.total())
        known = list(dict.fromkeys(known + drawn))
    assert ids == known


vertex = st.integers(0, 11)


@given(
    st.lists(st.tuples(vertex, vertex), max_size=60),
    st.lists(vertex, max_size=8),
    st.lists(st.integers(1, 5), max_size=3),
    st.integers(0, 2**63 - 1),
)
def test_blocks_hold_distinct_edges_and_each_vertex_once(edges, seeds, fanouts, seed):
    with tempfile.TemporaryDirectory() as store:
        tfcurva.import_graph(store, arrays={"edge_index": np.array(edges, int).reshape(-1, 2).T, "feat": np.ones(12)})
        batch = tfcurva.RingEngine(store, memory=TINY_MEMORY).sample_batch(seeds, fanouts, seed)
        check_blocks(batch, seeds, fanouts, edges)


def test_blocks_do_not_depend_on_budget_reader_or_binding(store, graph, arrays, reader):
    seeds, fanouts = [5, 0, 299, 5, *range(100, 140)], [4, 3]
    batch = tfcurva.RingEngine(open_uncached(store, reader)).sample_batch(seeds, fanouts, 7)
    check_blocks(batch, seeds, fanouts, arrays["edge_index"].T.tolist())
    np.testing.assert_equal(batch, tfcurva.RingEngine(graph).sample_batch(seeds, fanouts, [7, 0]))
    np.testing.assert_equal(batch, trees(graph, seeds, fanouts, seed=[7, 0], layout="blocks"))
    assert not np.array_equal(batch["ids"], tfcurva.RingEngine(graph).sample_batch(seeds, fanouts, 8)["ids"])


def test_each_pair_in_a_tree_is_an_edge_or_a_stand_in(store, arrays, reader):
    edges = set(map(tuple, arrays["edge_index"].T.tolist()))
    has_edges = {source for source, _ in edges}
    batch = trees(open_uncached(store, reader), np.arange(300), [3, 2], edge_weight=True)
    assert batch["ids"][:, 0].tolist() == list(range(300))
    assert (batch["edge_weight"][:, 0] == 1).all()
    for ids, weights in zip(batch["ids"].tolist(), batch["edge_weight"], strict=True):
        for parent, child in [(0, 1), (0, 2), (0, 3), (1, 4), (1, 5), (2, 6), (2, 7), (3, 8), (3, 9)]:
            if ids[parent] in has_edges:
                assert (ids[parent], ids[child]) in edges and weights[child] == 1
            else:
                assert (ids[child], weights[child]) == (ids[parent], 0)


def test_blocks_draw_every_subset_equally_often(tmp_path, reader):
    engine = tfcurva.RingEngine(open_uncached(star_store(tmp_path, 6000, 7), reader))
    batch = engine.sample_batch(np.arange(6000), [3], 1)
    subsets = (1 << (batch["ids"][batch["neighbors_0"]] - 6000)).reshape(-1, 3).sum(axis=1)
    assert_drawn_from(subsets, {sum(1 << i for i in subset): 1 for subset in itertools.combinations(range(7), 3)})


def test_a_large_fanout_draws_distinct_neighbours_evenly(tmp_path, reader):
    engine = tfcurva.RingEngine(open_uncached(star_store(tmp_path, 100, 1000), reader))
    batch = engine.sample_batch(np.arange(100), [200], 1)
    drawn = batch["ids"][batch["neighbors_0"]].reshape(100, 200)
    assert all(len(set(row)) == 200 for row in drawn)
    assert_drawn_from(drawn, dict.fromkeys(range(100, 1100), 1))


def test_tree_draws_are_uniform_and_independent(tmp_path, reader):
    drawn = trees(open_uncached(star_store(tmp_path, 1, 6), reader), [0] * 8000, [2])["ids"]
    pairs = {10 * first + second: 1 for first in range(1, 7) for second in range(1, 7)}
    assert_drawn_from(10 * drawn[:, 1] + drawn[:, 2], pairs)
    assert_drawn_from(10 * drawn[::2, 1] + drawn[1::2, 1], pairs)


def test_tree_draws_follow_the_weights_at_a_hub(tmp_path, reader):
    weights = np.random.default_rng(0).choice([0, 1, 2, 5], 500).astype(np.float32)
    weights[[0, -1]] = 0
    batch = trees(open_uncached(star_store(tmp_path, 1, 500, weight=weights), reader), [0], [50_000], edge_weight=True)
    assert_drawn_from(batch["ids"][0, 1:], dict(enumerate(weights, 1)))
    np.testing.assert_array_equal(batch["edge_weight"][0, 1:], weights[batch["ids"][0, 1:] - 1])


@pytest.mark.parametrize(
    ("vertex", "types", "weights"),
    [
        (10, [0], {15: 0.5, 35: 3.5}),
        (10, ["knows"], {20: 1, 30: 1}),
        (10, [], {15: 0.5, 35: 3.5, 20: 1, 30: 1}),
        (10, [1, 0, 1], {15: 0.5, 35: 3.5, 20: 1, 30: 1}),
        (20, [0, 1], {15: 1, 25: 1}),  # All weigh 0, so the draw is uniform.
    ],
)
def test_several_edge_types_make_one_draw_over_their_union(typed_store, reader, vertex, types, weights):
    assert_drawn_from(trees(open_uncached(typed_store, reader), [vertex], [8000], [types])["ids"][0, 1:], weights)


def test_blocks_follow_the_metapath_and_report_weights(typed_store, reader):
    engine = tfcurva.RingEngine(open_uncached(typed_store, reader))
    batch = engine.sample_batch([15, 40], [9, 9], 0, metapath=[["knows"], []], edge_weight=True)
    assert batch["ids"].tolist() == [15, 40, 10, 25, 35, 20, 30]
    assert (batch["offsets_0"].tolist(), batch["offsets_1"].tolist()) == ([0, 1, 1], [0, 1, 1, 6])
    assert batch["weights_1"].tolist() == [1, 0.5, 0, 3.5, 1, 1]


def test_sampling_reads_only_the_entries_that_it_picked(tmp_path, reader):
    edges = write_parquet(tmp_path / "edges", src=np.zeros(1_000_000, int), dst=np.arange(1_000_000) % 10)
    tfcurva.import_graph(tmp_path / "store", edges=edges)
    graph = open_uncached(tmp_path / "store", reader)
    tfcurva.RingEngine(graph).sample_batch([0], [5], 0)
    assert 0 < graph.stats()["bytes_read"] <= 6 * 4096


def test_a_batch_past_the_limit_is_refused(graph):
    with pytest.raises(tfcurva.InputError, match="smaller fanouts"):
        trees(graph, [0], [10**6, 10**6, 10**6, 10**6])
    with pytest.raises(Exception, match="limit is 67108864"):
        trees(graph, np.zeros(1000, int), [1000, 1000])
