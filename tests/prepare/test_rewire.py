import json
import re

import networkx as nx
import numpy as np
import pytest
from barbells import barbells
from support import RawStore

import tfcurva
from tfcurva.cli.main import main


def pairs_of(store):
    return {frozenset(edge[:2]) for edge in RawStore(store).edges() if edge[0] != edge[1]}


@pytest.fixture
def weighted(arrays, tmp_path):
    weights = 1 + np.arange(3000) % 3
    tfcurva.import_graph(tmp_path / "in", arrays={**arrays, "weight": weights, "edge_feat": weights[:, None] / 2})
    return tmp_path / "in"


def test_the_result_is_the_old_store_with_the_recorded_edits(weighted, tmp_path, capsys):
    out = tmp_path / "out"
    main(["rewire", str(weighted), f"--out={out}", "--loops=40", "--removal_bound=0", "--max_degree=40", "--json"])
    report, old, new = json.loads(capsys.readouterr().out), RawStore(weighted), RawStore(out)
    added, removed = pairs_of(out) - pairs_of(weighted), pairs_of(weighted) - pairs_of(out)
    assert (report["edges_added"], report["edges_removed"]) == (len(added), len(removed))
    assert added and removed
    marked = list(zip(new.edges(), new.feature("added", "edge_types")[:, 0], strict=True))
    assert [edge for edge, mark in marked if not mark] == [e for e in old.edges() if frozenset(e[:2]) not in removed]
    assert {edge for edge, mark in marked if mark} == {(a, b, 2) for pair in added for a in pair for b in pair - {a}}
    assert new.feature(types="edge_types")[:, 0].tolist() == [edge[2] / 2 * (not mark) for edge, mark in marked]
    assert all((out / file).samefile(weighted / file) for file in old.checksums() if file.startswith("vertices"))
    for moment, store in (("before", weighted), ("after", out)):
        assert report["curvature"]["mean"][moment] == pytest.approx(tfcurva.curvature(store)[2].mean())
    assert (out / "rewiring.png").read_bytes().startswith(b"\x89PNG")
    tfcurva.verify(out)


def test_the_seed_decides_and_the_table_is_printed(store, tmp_path, capsys):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        tfcurva.rewire(store, tmp_path / name, loops=20, batch=4, seed=seed)
    assert pairs_of(tmp_path / "a") == pairs_of(tmp_path / "b") != pairs_of(tmp_path / "c")
    main(["rewire", str(store), f"--out={tmp_path / 'd'}", "--loops=1"])
    assert re.search(r"degree: +before +after\n +min", capsys.readouterr().out)


def test_the_cap_holds_drops_no_more_than_it_must_and_is_stable(store, tmp_path):
    report = tfcurva.rewire(store, tmp_path / "a", loops=0, max_degree=8)
    before, after = (nx.Graph(list(map(tuple, pairs_of(path)))) for path in (store, tmp_path / "a"))
    assert max(degree for _, degree in after.degree) == report["degree"]["max"]["after"] == 8
    assert report["newly_isolated"] == len(before) - len(after)
    for pair in pairs_of(store) - pairs_of(tmp_path / "a"):
        assert any(end in after and after.degree[end] == 8 for end in pair)
    assert tfcurva.rewire(tmp_path / "a", tmp_path / "b", loops=0, max_degree=8)["edges_removed"] == 0


@pytest.mark.parametrize("edges", [np.zeros((2, 0), int), [[0, 0, 1], [1, 2, 2]]], ids=["no edges", "complete"])
def test_a_graph_with_nothing_to_add_stops_at_once(tmp_path, edges):
    tfcurva.import_graph(tmp_path / "in", arrays={"edge_index": edges, "feat": np.eye(4)})
    assert tfcurva.rewire(tmp_path / "in", tmp_path / "out", loops=10**9, plot=tmp_path / "a.svg")["edges_added"] == 0


def test_one_type_of_a_typed_graph_is_rewired(typed_store, tmp_path):
    with pytest.raises(tfcurva.InputError, match="--edge_type"):
        tfcurva.rewire(typed_store, tmp_path / "out")
    assert tfcurva.rewire(typed_store, tmp_path / "out", loops=1, edge_type="knows")["edges_added"] == 1
    assert RawStore(tmp_path / "out").edges(0) == RawStore(typed_store).edges(0)


def test_too_little_memory_is_refused_with_an_amount_that_is_enough(store, tmp_path):
    with pytest.raises(tfcurva.InputError, match="up to twice") as refusal:
        tfcurva.rewire(store, tmp_path / "out", memory="20KiB")
    assert not list(tmp_path.iterdir())
    tfcurva.rewire(
        store, tmp_path / "out", memory=f"{2 * float(re.search(r'of ([0-9.]+) KiB', str(refusal.value))[1])}KiB"
    )


def test_rewiring_brings_a_barbells_far_side_into_reach(tmp_path):
    tfcurva.import_graph(tmp_path / "plain", arrays=barbells(100), undirected=True)
    tfcurva.rewire(tmp_path / "plain", tmp_path / "rewired", loops=400, batch=100)
    plain, rewired = (
        tfcurva.train(
            tmp_path / name, model="sage", hidden=32, epochs=80, validate_every=0, baselines=False, progress=False
        )["test_accuracy"]
        for name in ("plain", "rewired")
    )
    assert plain < 0.45 and rewired >= 0.9
