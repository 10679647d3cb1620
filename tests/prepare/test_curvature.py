import math

import networkx as nx
import numpy as np
import pytest
from curvature_reference import gains, lowest_edge, ricci
from hypothesis import given
from hypothesis import strategies as st
from support import assert_drawn_from, write_text

import tfcurva
from tfcurva.kernels import _engine

graphs = st.builds(nx.gnp_random_graph, st.integers(2, 16), st.floats(0.1, 0.9), st.integers(0, 10**6))
hubs = st.builds(nx.barabasi_albert_graph, st.integers(5, 60), st.integers(1, 4), st.integers(0, 10**6))


def flow_of(graph, threads=1):
    pairs = sorted(min(edge) << 32 | max(edge) for edge in graph.edges)
    return _engine.Flow(len(graph), np.array(pairs, np.uint64), threads)


def values_of(flow):
    return {divmod(int(pair), 1 << 32): value for pair, value in zip(flow.pairs(), flow.curvature(), strict=True)}


def by_definition(graph):
    return pytest.approx({tuple(sorted(edge)): ricci(graph, *edge) for edge in graph.edges}, abs=1e-12)


@given(graphs | hubs, st.integers(1, 3))
def test_curvature_equals_its_definition(graph, threads):
    assert values_of(flow_of(graph, threads)) == by_definition(graph)


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        *((nx.cycle_graph(n), {value}) for n, value in [(3, 1.5), (4, 1), (5, 0), (9, 0)]),
        *((nx.complete_graph(n), {value}) for n, value in [(2, 0), (4, 4 / 3), (7, 7 / 6)]),
        *((nx.grid_2d_graph(n, n, periodic=True), {value}) for n, value in [(3, 0.75), (4, 0.5), (5, 0)]),
        (nx.grid_2d_graph(5, 5), {0, 1 / 6, 1 / 3}),
        (nx.balanced_tree(3, 4), {0, 2 / 3 + 2 / 4 - 2, 4 / 4 - 2}),
        (nx.hypercube_graph(5), {2 / 5}),
        (nx.complete_bipartite_graph(3, 5), {2 / 3 + 2 / 5 - 2 + 6 / 20}),
    ],
)
def test_closed_forms(graph, expected):
    values = flow_of(nx.convert_node_labels_to_integers(graph)).curvature()
    assert np.unique(values.round(12)) == pytest.approx(sorted(expected))


def test_a_bridge_and_a_diagonal():
    assert values_of(flow_of(nx.barbell_graph(6, 0)))[5, 6] == pytest.approx(4 / 6 - 2)
    diagonal = nx.Graph([(0, 1), (0, 2), (2, 3), (1, 3), (0, 4), (1, 4), (2, 4)])
    assert values_of(flow_of(diagonal))[0, 1] == pytest.approx(1)


@given(graphs | hubs, st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99), st.booleans()), max_size=25))
def test_values_after_any_edits_equal_fresh_ones_bit_for_bit(graph, edits):
    flow = flow_of(graph)
    for a, b, look in edits:
        a, b = a % len(graph), b % len(graph)
        if a != b:
            flow.toggle(a, b)
            (graph.remove_edge if graph.has_edge(a, b) else graph.add_edge)(a, b)
        if look:
            assert values_of(flow) == values_of(flow_of(graph))
    assert values_of(flow) == by_definition(graph)


@given(hubs, st.sampled_from([None, 0.0, 0.4]))
def test_each_greedy_loop_does_what_the_algorithm_says(graph, bound):
    flow = flow_of(graph)
    for seed in range(3):
        if nx.density(graph) == 1:
            break
        offered, before = gains(graph, *lowest_edge(graph)), set(values_of(flow))
        flow.run(1, 1, math.inf, bound, seed)
        after = set(values_of(flow))
        (added,) = after - before
        assert offered[added] == pytest.approx(max(offered.values()))
        graph.add_edge(*added)
        highest = max(ricci(graph, *edge) for edge in before)
        if bound is None or abs(highest - bound) > 1e-9:
            removable = bound is not None and highest > bound
            assert [ricci(graph, *edge) for edge in before - after] == pytest.approx([highest] * removable)
        graph.remove_edges_from(before - after)


@pytest.mark.parametrize("tau", [0, 6])
@pytest.mark.parametrize("seed", range(3))
def test_the_added_edge_is_drawn_by_its_gain(seed, tau):
    graph, drawn = nx.gnp_random_graph(16, 0.3, seed), []
    for draw in range(2000):
        flow = flow_of(graph)
        flow.run(1, 1, tau, None, draw)
        drawn.append(int(flow.pairs()[-1]))
    offered = gains(graph, *lowest_edge(graph))
    assert_drawn_from(drawn, {a << 32 | b: math.exp(tau * gain) for (a, b), gain in offered.items()})


@pytest.mark.parametrize("batch", [1, 16])
def test_threads_change_nothing_and_values_stay_exact(batch):
    results = []
    for threads in (1, 3):
        flow = flow_of(nx.powerlaw_cluster_graph(300, 3, 0.3, 0), threads)
        assert flow.run(100, batch, 20, 0.2, 5) == 100
        results.append(values_of(flow))
    assert results[0] == results[1] == by_definition(nx.Graph(list(results[0])))
    assert nx.is_connected(nx.Graph(list(results[0])))


def test_directions_repeats_and_loops_count_as_stated_and_ids_are_the_users(tmp_path):
    edges = write_text(tmp_path / "edges.csv", "10,20\n20,10\n10,20\n30,20\n10,30\n30,30\n30,77\n")
    tfcurva.import_graph(tmp_path / "store", edges=edges)
    src, dst, values = tfcurva.curvature(tfcurva.open_graph(tmp_path / "store"))
    found = dict(zip(zip(src.tolist(), dst.tolist(), strict=True), values, strict=True))
    assert found == by_definition(nx.Graph([(10, 20), (20, 30), (10, 30), (30, 77)]))
