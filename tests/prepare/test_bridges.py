import os
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse
from support import REPOSITORY, RawStore, run_python

import tfcurva


def test_scipy_there_and_back(tmp_path):
    matrix = scipy.sparse.random_array((30, 30), density=0.1, dtype=np.float32, rng=0)
    assert tfcurva.from_scipy(tmp_path, matrix, {"feat": np.eye(30)})["features"] == {"feature": 30}
    back, ids = tfcurva.to_scipy(tmp_path)
    np.testing.assert_array_equal(back.toarray(), matrix.toarray())
    assert ids.tolist() == list(range(30))


def test_networkx_there_and_back(tmp_path):
    graph = nx.Graph([("a", "b", {"weight": 2.5}), ("b", "007")])
    graph.add_node("alone")
    for number, node in enumerate(graph):
        graph.nodes[node].update(x=np.array([number, 1.5]), label=["cat", "dog"][number % 2], split="train")
    tfcurva.from_networkx(tmp_path, graph)
    back = tfcurva.to_networkx(tmp_path)
    assert sorted(back.edges(data="weight")) == sorted(graph.to_directed().edges(data="weight", default=1))
    for node, data in graph.nodes(data=True):
        np.testing.assert_equal(back.nodes[node], {"feature": data["x"], "label": data["label"], "split": "train"})


def test_a_typed_graphs_nodes_carry_their_types(typed_store):
    back = tfcurva.to_networkx(typed_store, "knows")
    assert (len(back), list(back.edges(("item", 15), data="type"))) == (7, [(("item", 15), ("user", 10), "knows")])


def test_pandas_frames_are_tables(tmp_path):
    nodes = pd.DataFrame({"id": [7, 5], "x": [1.0, np.nan], "label": pd.Categorical(["b", "a"])}).set_index("id")
    edges = pd.DataFrame({"buyer": [5], "seller": [7]})
    tfcurva.from_pandas(tmp_path, edges, nodes)
    raw = RawStore(tmp_path)
    assert (raw.edges(), raw.feature().tolist(), raw.feature("label").tolist()) == ([(5, 7)], [[0], [1]], [[0], [1]])


def test_pygs_targets_draw_from_its_sources(tmp_path):
    data = SimpleNamespace(
        edge_index=[[0, 1], [2, 2]], x=np.eye(3), y=[0, 1, 1], val_mask=[True, False, True], edge_attr=None
    )
    assert tfcurva.from_pyg(tmp_path, data)["splits"] == {"valid": 2}
    assert RawStore(tmp_path).edges() == [(2, 0), (2, 1)]


def test_a_tfgnn_model_trains_from_the_pipeline(learnable_store):
    environment = {**os.environ, "TF_USE_LEGACY_KERAS": "1"}
    result = run_python(REPOSITORY / "examples" / "tfgnn_sage.py", f"--store={learnable_store}", env=environment)
    assert float(result.stdout.split()[-1]) > 0.85
