"""Each real data set imports with one command, and has the counts that its publishers give."""

import json

import numpy as np
import pytest
from support import RawStore, shared_data

import tfcurva
from tfcurva.cli.main import main

WEBKB = "--edges=out1_graph_edges.txt --nodes=out1_node_feature_label.txt --split_file={}_split_0.6_0.2_0.npz"
COMMANDS = {
    "linqs-cora": "--edges=cora.cites --nodes=cora.content.gz --label_column=-1 --split_fractions=0.6,0.2,0.2",
    **{f"webkb/{name}": WEBKB.format(name) for name in ("cornell", "texas", "wisconsin")},
    "twitch-engb": "--edges=ENGB_edges.csv --nodes=ENGB_target.csv --id_column=new_id --label_column=mature "
    "--feature=stats=days,views --feature_file=ENGB.json --index_lists=feature",
    "snap-wiki-vote": "--edges=Wiki-Vote.txt",
    "acm": "--nodes=paper=p_label.txt --label_column=1 --edges=paper:by:author=pa.txt --edges=paper:on:subject=ps.txt "
    "--feature_file=p_feat.npz --split_file=train=train_60.npy --split_file=val=val_60.npy "
    "--split_file=test=test_60.npy",
    "us-flights": "--edges=flights-airport.csv --nodes=airports.csv --weight_column=count",
    "tolokers": "--edges=tolokers.npz --nodes=nodes.tsv.gz --label_column=banned --split_file=tolokers.npz",
    "ogb/ogbg_molbace": "--dataset=ogbg-molbace --root=.",
    "ogb/ogbl_ddi": "--dataset=ogbl-ddi --root=.",
}
# Vertices, rows, distinct undirected pairs, features, and the classes' sizes in order.
COUNTS = {
    "linqs-cora": (2708, 5429, 5278, 1433, [298, 418, 818, 426, 217, 180, 351]),
    "webkb/cornell": (183, 298, 277, 1703, [38, 16, 30, 82, 17]),
    "webkb/texas": (183, 325, 279, 1703, [33, 1, 18, 101, 30]),
    "webkb/wisconsin": (251, 515, 450, 1703, [10, 70, 118, 32, 21]),
    "twitch-engb": (7126, 35_324, 35_324, 3170, [3238, 3888]),
    "snap-wiki-vote": (7115, 103_689, 100_762, None, None),
    "acm": (11_246, 17_426, 17_426, 1902, [1993, 965, 1061]),
    "us-flights": (3376, 5366, 2834, 2, None),
    "tolokers": (11_758, 519_000, 519_000, 6, [9192, 2566]),
    "ogb/ogbg_molbace": (51_577, 55_768, 55_768, 9, None),
    "ogb/ogbl_ddi": (4267, 1_067_911, 1_067_911, None, None),
}
SPLITS = {"webkb/cornell": [87, 59, 37], "webkb/wisconsin": [120, 80, 51], "acm": [180, 1000, 1000]}
SPLITS["tolokers"] = [5879, 2939, 2940]


@pytest.mark.parametrize("name", COMMANDS)
def test_one_command_gives_the_published_counts(tmp_path, monkeypatch, capsys, name):
    monkeypatch.chdir(shared_data(name))
    main(["import", *COMMANDS[name].split(), f"--out={tmp_path}", "--json"])
    summary, raw, graph = json.loads(capsys.readouterr().out), RawStore(tmp_path), tfcurva.open_graph(tmp_path)
    matrix = tfcurva.to_scipy(graph)[0]
    pairs = ((matrix + matrix.T).count_nonzero() - np.count_nonzero(matrix.diagonal())) // 2
    assert (summary["num_vertices"], summary["num_edges"], pairs, summary["features"].get("feature")) == COUNTS[name][
        :4
    ]
    if COUNTS[name][4]:
        assert np.bincount(raw.feature("label")[:, 0]).tolist() == COUNTS[name][4]
    if name in SPLITS:
        assert [summary["splits"][split] for split in ("train", "valid", "test")] == SPLITS[name]
    if name == "tolokers":
        assert summary["columns"]["vertex"]["education"] == "category"
    if name == "us-flights":
        assert (matrix.sum(), len(set(graph.ids(["0E0", "0E8"])))) == (7_009_728, 2)
    if name == "twitch-engb":
        assert np.flatnonzero(raw.feature()[7]).tolist() == sorted(
            set(json.loads((shared_data(name) / "ENGB.json").read_text())["7"])
        )
    if name == "ogb/ogbg_molbace":
        assert summary["columns"] == {"vertex": {"graph": "side"}}
        molecules, (sources, targets) = raw.feature("graph")[:, 0], matrix.nonzero()
        assert np.array_equal(molecules[sources], molecules[targets])
        assert [len(set(molecules[graph.split(split)])) for split in ("train", "valid", "test")] == [1210, 151, 152]
        assert np.bincount(raw.feature("label")[np.unique(molecules, return_index=True)[1], 0]).tolist() == [822, 691]
