import functools
import gzip
import http.server
import pickle
import shutil
import threading

import numpy as np
import pytest
from support import RawStore, shared_data

import tfcurva
from tfcurva.prepare.public import ogb

PAIRS = np.array([[0, 1], [2, 0], [3, 2]])
FEATURES = np.arange(8, dtype=np.float32).reshape(4, 2) / 3
LABELS = np.array([[1], [np.nan], [0], [2]])
SPLITS = {"train": [3, 0], "valid": [2], "test": [1]}


@pytest.mark.parametrize(
    ("name", "vertices", "edges", "width", "train", "class_sizes"),
    [
        ("cora", 2708, 10_556, 1433, 140, [351, 217, 418, 818, 426, 298, 180]),
        ("citeseer", 3327, 9228, 3703, 120, [249, 590, 668, 701, 596, 508]),
        ("pubmed", 19_717, 88_651, 500, 60, [4103, 7739, 7875]),
    ],
)
def test_planetoid_matches_its_published_counts(tmp_path, name, vertices, edges, width, train, class_sizes):
    summary = tfcurva.import_graph(tmp_path / name, dataset=name, root=shared_data("planetoid"))
    assert (summary["num_vertices"], summary["num_edges"], summary["features"]) == (vertices, edges, {"feature": width})
    assert summary["splits"] == {"train": train, "valid": 500, "test": 1000}
    raw = RawStore(tmp_path / name)
    labels = raw.feature("label")[:, 0]
    assert np.bincount(labels[labels >= 0]).tolist() == class_sizes
    # Test rows are stored out of order. Misplaced, they would not agree with their neighbours.
    sources, targets = np.array(raw.edges()).T
    in_test = np.isin(sources, tfcurva.open_graph(raw.path).split("test"))
    assert np.mean(labels[sources] == labels[targets], where=in_test) > 0.7


def test_a_planetoid_pickle_cannot_call_anything_else(tmp_path):
    (tmp_path / "ind.cora.y").write_bytes(pickle.dumps(print))
    with pytest.raises(tfcurva.InputError, match=r"ind\.cora\.y is not a Planetoid file.*print"):
        tfcurva.import_graph(tmp_path / "store", dataset="cora", root=tmp_path)


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(f"{path}.csv.gz", "wt") as file:
        file.writelines(",".join(map(str, np.atleast_1d(row))) + "\n" for row in rows)


def write_ogb(folder, layout):
    """Four papers. The typed layouts add two authors."""
    raw, typed = folder / "raw", layout.startswith("typed")
    raw.mkdir(parents=True)
    for name, ids in SPLITS.items():
        write_csv(folder / "split" / "time" / ("paper" if typed else "") / name, ids)
    relations = {"paper___cites___paper": PAIRS, "author___writes___paper": np.array([[1, 3], [0, 3]])}
    if layout == "csv":
        files = {"edge": PAIRS, "num-node-list": [4], "num-edge-list": [3], "node-feat": FEATURES, "node-label": LABELS}
        for name, rows in {**files, "node_year": [2001, 2002, 2003, 2004], "edge-feat": [[0.5], [1.5], [2.5]]}.items():
            write_csv(raw / name, rows)
    elif layout == "npz":
        np.savez_compressed(
            raw / "data", edge_index=PAIRS.T, num_nodes_list=[4], num_edges_list=[3], node_feat=FEATURES
        )
        np.savez_compressed(raw / "node-label", node_label=LABELS)
    elif layout == "typed csv":
        write_csv(raw / "num-node-dict", [["paper", "author"], [4, 2]])
        write_csv(raw / "triplet-type-list", [name.split("___") for name in relations])
        write_csv(raw / "node-feat" / "paper" / "node-feat", FEATURES)
        write_csv(raw / "node-label" / "paper" / "node-label", LABELS)
        for name, pairs in relations.items():
            write_csv(raw / "relations" / name / "edge", pairs)
            write_csv(raw / "relations" / name / "edge_reltype", [0] * len(pairs))
    else:
        np.savez_compressed(raw / "num_nodes_dict", paper=[4], author=[2])
        np.savez_compressed(raw / "edge_index_dict", **{name: pairs.T.copy() for name, pairs in relations.items()})
        np.savez_compressed(raw / "node_feat", paper=FEATURES)
        np.savez_compressed(raw / "node-label", paper=LABELS)


@pytest.mark.parametrize("layout", ["csv", "npz", "typed csv", "typed npz"])
def test_each_ogb_layout_is_read(tmp_path, layout):
    write_ogb(tmp_path / "ogbn_arxiv", layout)
    tfcurva.import_graph(tmp_path / "store", dataset="ogbn-arxiv", root=tmp_path)
    raw, graph = RawStore(tmp_path / "store"), tfcurva.open_graph(tmp_path / "store")
    assert raw.edges() == [(0, 1), (2, 0), (3, 2)]
    np.testing.assert_array_equal(raw.feature(), FEATURES)
    assert raw.feature("label")[:, 0].tolist() == [1, -1, 0, 2]
    assert {name: graph.split(name).tolist() for name in graph.splits} == SPLITS
    if layout.startswith("typed"):
        assert raw.edges(1) == [(author, 3) for author in graph.ids([0, 1], type="author")]
    if layout == "csv":
        assert raw.feature("year")[:, 0].tolist() == [2001, 2002, 2003, 2004]
        assert raw.feature(types="edge_types").tolist() == [[0.5], [1.5], [2.5]]


def test_a_bad_ogb_row_is_named(tmp_path):
    write_ogb(tmp_path / "arxiv", "csv")
    write_csv(tmp_path / "arxiv" / "raw" / "edge", [[0, 1], [2], [3, 2]])
    with pytest.raises(tfcurva.InputError, match=r"edge\.csv\.gz.*Row #2"):
        tfcurva.import_graph(tmp_path / "store", dataset="ogbn-arxiv", root=tmp_path)


def test_a_data_set_is_downloaded_only_if_absent(tmp_path, monkeypatch):
    write_ogb(tmp_path / "source" / "products", "csv")
    shutil.make_archive(tmp_path / "served" / "products", "zip", tmp_path / "source")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(ogb, "_URL", f"http://127.0.0.1:{server.server_port}")
        first = tfcurva.import_graph(tmp_path / "first", dataset="ogbn-products", root=tmp_path / "root")
        with pytest.raises(tfcurva.InputError, match=r"arxiv\.zip.*404.*--root"):
            tfcurva.import_graph(tmp_path / "absent", dataset="ogbn-arxiv", root=tmp_path / "root")
        server.shutdown()
    assert first["num_edges"] == 2 * len(PAIRS)  # This set stores each edge one way.
    assert tfcurva.import_graph(tmp_path / "second", dataset="ogbn-products", root=tmp_path / "root") == first
