"""The figures of pairs and the shortlists, against dense matrices."""

import numpy as np
import pytest

import tfcurva
from tfcurva.inference.link_ends import Members
from tfcurva.inference.pair_evidence import History, PairEvidence
from tfcurva.kernels._engine import PAIR_FIGURES
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.manifest import EDGE_TIME

COUNT, SPAN = 50, 4096


def evidence_of(folder, sources, targets, times, span, count=COUNT, memory="256MiB"):
    if not (folder / "s").exists():
        tfcurva.import_graph(folder / "s", arrays={"edge_index": np.array([[0], [1]]), "feat": np.ones((count, 1))})
    graph = tfcurva.open_graph(folder / "s", memory)
    return graph, PairEvidence(graph, [EdgeChunk(sources, targets, None, {EDGE_TIME: times[:, None]})], span, True)


def random_edges(seed):
    random = np.random.default_rng(seed)
    sources, targets = random.integers(COUNT - 2, size=300), random.geometric(0.08, size=300) % COUNT
    return sources, targets, random.permutation(SPAN)[:300]


def all_figures(evidence, source, time, history=None):
    given = np.array([0, COUNT]), np.arange(COUNT)
    figures = evidence.figures(np.array([source]), np.array([time]), given, history=history)[2]
    return dict(zip(PAIR_FIGURES, figures.T, strict=True))


def reference(sources, targets, ages, source):
    def summed(values, join=np.add):
        table = np.zeros((COUNT, COUNT))
        join.at(table, (sources, targets), values)
        return table

    def relative(scores):
        highest = scores[own == 0].max() or scores.max()
        return scores / highest if highest else scores

    counts, latest = summed(1), summed(np.log1p(SPAN / (ages + 1)), np.maximum)
    links, own, leaving, arriving = 1.0 * (counts > 0), counts[source], counts.sum(1), counts.sum(0)
    others = links * (np.arange(COUNT) != source)[:, None]
    others *= (others @ links[source] > 0)[:, None]
    by_root = 1 / np.sqrt(arriving.clip(1))
    cosines, peers = others @ (links[source] * by_root), others[others.any(1)]
    either = 1.0 * (counts + counts.T > 0)
    middles, degrees = either[source] * (np.arange(COUNT) != source), either.sum(1).clip(2)
    penalty = peers.sum() / max(len(peers), 1) * np.eye(len(peers))
    figures = {
        "own_count": own,
        "own_latest": latest[source],
        "back_count": counts[:, source],
        "back_latest": latest[:, source],
        "common_neighbors": middles @ either,
        "adamic_adar": middles / np.log(degrees) @ either,
        "resource_allocation": middles / degrees @ either,
        "paths": others @ links[source] @ others,
        "item_knn": relative(cosines @ others * by_root),
        "rp3": relative(others @ (links[source] / arriving.clip(1)) / leaving.clip(1) @ others * by_root),
        "similar": relative((cosines / np.sqrt(leaving.clip(1))) ** 3 @ others),
        "ridge": np.linalg.solve(peers @ peers.T + penalty, peers @ links[source]) @ peers,
        "peers": others.sum(0),
        "peer_repeats": ((counts - 1) * others).sum(0) / others.sum(0).clip(1),
        "target_count": arriving,
        "target_latest": latest.max(0),
        "target_leaving": leaving,
        "source_count": own.sum(),
        "source_latest": latest[source].max(),
        "source_arriving": arriving[source],
    }
    for name, share in (("slow", 4), ("medium", 16), ("fast", 64)):
        figures[f"own_{name}"] = summed(0.5 ** (ages * share / SPAN))[source]
        figures[f"target_{name}"] = summed(ages <= SPAN / share).sum(0)
    return figures


@pytest.mark.parametrize("seed", range(4))
def test_figures_are_those_of_the_edges_before_each_time(tmp_path, seed):
    sources, targets, times = random_edges(seed)
    _, evidence = evidence_of(tmp_path, sources, targets, times, SPAN)
    for source, time in zip(range(seed, COUNT, 4), np.random.default_rng(seed).choice(times, COUNT), strict=False):
        found, past = all_figures(evidence, source, time), times < time
        for name, expected in reference(sources[past], targets[past], time - times[past], source).items():
            assert found[name] == pytest.approx(expected, abs=0.01 if name == "ridge" else 1e-4, rel=1e-4), name
        assert set(evidence.known(np.array([source]), np.array([time])).indices) == set(
            targets[past & (sources == source)]
        )


def test_later_edges_change_no_figure(tmp_path):
    sources, targets, times = random_edges(0)
    whole, cut = (
        evidence_of(tmp_path, sources[kept], targets[kept], times[kept], SPAN)[1] for kept in (times >= 0, times < 3000)
    )
    for source in range(COUNT):
        np.testing.assert_equal(all_figures(whole, source, 3000), all_figures(cut, source, 3000))
    assert any(all_figures(whole, 3, SPAN)["paths"] != all_figures(cut, 3, SPAN)["paths"])


def test_a_new_source_has_the_walks_that_it_would_have_in_the_store(tmp_path):
    sources, targets, times = random_edges(1)
    sources, targets, times = np.r_[sources, [49] * 3], np.r_[targets % 49, 1, 4, 9], np.r_[times, 5, 6, 7]
    stored = all_figures(evidence_of(tmp_path, sources, targets, times, SPAN)[1], 49, SPAN)
    _, without = evidence_of(tmp_path, sources[:-3], targets[:-3], times[:-3], SPAN)
    new = all_figures(without, -1, SPAN, History([(5, 1), (6, 4), (7, 9)]))
    is_compared = ~np.isin(np.arange(COUNT), [1, 4, 9, 49])
    for name in PAIR_FIGURES:
        assert new[name][is_compared] == pytest.approx(stored[name][is_compared], abs=0.02), name


def test_a_shortlist_has_the_best_open_targets_by_each_figure(tmp_path):
    graph, evidence = evidence_of(tmp_path, *random_edges(2), None)
    is_closed, left_out = np.arange(COUNT) % 3 == 0, np.array([1, 2, 5])
    candidates = Members(graph, graph.vertex_types, is_closed)
    nominating = (np.array([0, 3]), left_out), evidence.popular(0, candidates, COUNT), candidates.mask(), 3
    listed = evidence.figures(np.array([7]), np.array([0]), (np.array([0, 1]), np.array([49])), nominating)[1]
    is_closed[left_out] = True
    assert not is_closed[listed].any() and 49 in listed and len(listed) < 20
    for name in ("own_slow", "adamic_adar", "item_knn", "rp3", "ridge", "target_count"):
        scores = np.where(is_closed, 0, all_figures(evidence, 7, 0)[name])
        assert {one for one in np.argsort(-scores, kind="stable")[:3] if scores[one] > 0} <= set(listed), name


@pytest.mark.parametrize("span", [None, 200_000])
def test_hubs_are_cut_and_memory_changes_nothing(tmp_path, span):
    count = 100_000
    everyone, hub = np.arange(count), np.zeros(count, np.int64)
    edges = np.r_[hub, everyone], np.r_[everyone, hub + 1], np.arange(2 * count)
    given = np.array([0, count, 2 * count]), np.r_[everyone, everyone]
    found = []
    for memory in ("256MiB", "4MiB"):
        _, evidence = evidence_of(tmp_path, *edges, span, count, memory)
        found.append(evidence.figures(np.array([0, 5]), np.full(2, 2 * count), given)[2])
    np.testing.assert_array_equal(*found)
    figures = dict(zip(PAIR_FIGURES, found[0].T, strict=True))
    assert figures["own_count"][:count].sum() == 4096 and figures["source_count"][0] == count + 1
    assert 100 < figures["peers"][count + 1] <= 160 and figures["target_count"][1] == count + 1
