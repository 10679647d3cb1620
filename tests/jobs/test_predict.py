import numpy as np
import pyarrow.parquet
import pytest
import scipy.sparse
import scipy.special
from support import RawStore, run_python, write_parquet, write_text
from user_models import batches

import tfcurva
from tfcurva.cli.main import main
from tfcurva.jobs.layerwise import infer_all


def full_graph_layers(model, adjacency, x):
    """Each layer's rows. `adjacency` counts parallel edges."""
    layers, degrees = [], adjacency.sum(axis=1)[:, None]
    for layer in model.sage_layers:
        kernel, bias, *pool = layer.get_weights()
        sent = np.maximum(x @ pool[0] + pool[1], 0) if pool else x
        if model.aggregator == "gcn":
            joined = (x + adjacency @ x) / (degrees + 1)
        elif model.aggregator == "maxpool":
            rows = np.split(adjacency.indices, adjacency.indptr[1:-1])
            joined = np.hstack([x, [sent[row].max(axis=0, initial=0) for row in rows]])
        else:
            joined = np.hstack([x, adjacency @ sent / degrees.clip(1)])
        layers.append(joined @ kernel + bias)
        x = np.maximum(layers[-1], 0)
    return layers


def adjacency_of(edges, count):
    return scipy.sparse.csr_array((np.ones(len(edges[0])), tuple(edges)), shape=(count, count))


@pytest.mark.parametrize("memory", [24_000, 1 << 24])
@pytest.mark.parametrize("aggregator", ["mean", "meanpool", "maxpool", "gcn"])
def test_layer_by_layer_equals_a_full_graph_pass(arrays, store, tmp_path, aggregator, memory):
    model, random = tfcurva.GraphSAGE(3, [2, 2, 2], 8, aggregator), np.random.default_rng(0)
    model.build({"dense": (None, 5)})
    model.set_weights([random.normal(0, 0.4, weight.shape) for weight in model.weights])
    tfcurva.pack(store, tmp_path / "packed")
    expected = full_graph_layers(model, adjacency_of(arrays["edge_index"], 300), arrays["feat"])
    for path, embeddings in ((store, False), (tmp_path / "packed", True)):
        rows = np.concatenate(
            list(infer_all(tfcurva.open_graph(path, memory // 10), model, ["feature"], memory, embeddings))
        )
        np.testing.assert_allclose(rows, np.maximum(expected[-2], 0) if embeddings else expected[-1], atol=1e-4)


def test_all_vertices_are_predicted_with_their_ids(trained, learnable_store, tmp_path):
    main(["predict", str(trained[0]), f"--out={tmp_path}", "--memory=1MiB"])
    raw = RawStore(learnable_store)
    logits = full_graph_layers(
        tfcurva.load_model(trained[0]), adjacency_of(np.transpose(raw.edges()), 2000), raw.feature()
    )
    np.testing.assert_allclose(np.load(tmp_path / "predictions.npy"), scipy.special.softmax(logits[-1], 1), atol=1e-4)
    assert np.load(tmp_path / "ids.npy").tolist() == list(range(2000))
    with pytest.raises(tfcurva.InputError, match="--overwrite"):
        tfcurva.predict(trained[0], tmp_path)
    with pytest.raises(tfcurva.InputError, match="needs --memory"):
        tfcurva.predict(trained[0], tmp_path / "small", memory=5000)


@pytest.mark.parametrize("embeddings", [False, True])
def test_another_graphs_vertices_come_with_their_own_keys_chosen_or_all(trained, tmp_path, embeddings):
    x = np.random.default_rng(0).random((5, 16), np.float32)
    nodes = [f"a={write_parquet(tmp_path / 'a', id=['007', 'née', 'z'], x=list(x[:3]))}"]
    nodes += [f"b={write_parquet(tmp_path / 'b', id=[1, 2], x=list(x[3:]))}"]
    edges = write_parquet(tmp_path / "edges", src=["007", "007", "1", "z"], dst=["1", "née", "2", "007"])
    tfcurva.import_graph(tmp_path / "tomorrow", nodes=nodes, edges=edges)
    options = {"store": tmp_path / "tomorrow", "embeddings": embeddings}
    tfcurva.predict(trained[0], tmp_path / "all.parquet", **options)
    tfcurva.predict(
        trained[0], tmp_path / "some.npy", vertices=write_text(tmp_path / "ids.txt", "z\n1\n007\n"), **options
    )
    table = pyarrow.parquet.read_table(tmp_path / "all.parquet").to_pydict()
    assert (table["id"], table["type"]) == (["007", "née", "z", "1", "2"], list("aaabb"))
    assert (np.load(tmp_path / "some.ids.npy").tolist(), np.load(tmp_path / "some.types.npy").tolist()) == (
        ["z", "1", "007"],
        [0, 1, 0],
    )
    rows = np.array(table["embedding" if embeddings else "prediction"])
    # No vertex has more neighbours than the fanouts, so a sample is the whole neighbourhood.
    np.testing.assert_allclose(np.load(tmp_path / "some.npy"), rows[[2, 3, 0]], atol=1e-5)
    assert rows.shape[1] == 8 if embeddings else table["class"] == rows.argmax(axis=1).tolist()


def test_an_export_runs_in_plain_tensorflow(trained, learnable_store, tmp_path):
    main(["export", str(trained[0]), f"--out={tmp_path / 'saved'}"])
    tfcurva.export_model(trained[0], tmp_path / "copy.keras")
    blocks = next(iter(batches(learnable_store, "blocks")))[0]
    np.savez(tmp_path / "batch.npz", **{name: blocks[name] for name in blocks if "ids" not in name})
    code = """
import sys, numpy as np, tensorflow as tf
model = tf.saved_model.load("saved")
np.save("logits.npy", model.serve(dict(np.load("batch.npz"))))
assert "tfcurva" not in sys.modules
"""
    run_python("-c", code, cwd=tmp_path)
    np.testing.assert_allclose(
        np.load(tmp_path / "logits.npy"), tfcurva.load_model(tmp_path / "copy.keras")(blocks), atol=1e-5
    )


def test_a_graph_with_its_columns_in_another_order_is_refused(tmp_path):
    edges = write_text(tmp_path / "edges.csv", "0,1\n")
    for columns in ("a,b", "b,a"):
        nodes = write_text(tmp_path / "nodes.csv", f"id,{columns},label,split\n0,1,2,0,train\n1,3,4,1,train\n")
        tfcurva.import_graph(tmp_path / columns, edges=edges, nodes=nodes)
    tfcurva.train(tmp_path / "a,b", epochs=1, model_dir=tmp_path / "run", progress=False)
    with pytest.raises(tfcurva.InputError, match="--feature=feature=a,b"):
        tfcurva.predict(tmp_path / "run", tmp_path / "out.npy", store=tmp_path / "b,a")
