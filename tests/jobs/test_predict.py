import tracemalloc

import numpy as np
import pyarrow.parquet
import pytest
import tensorflow as tf
from support import run_python, write_parquet, write_text
from user_models import batches

import tfcurva
from tfcurva.cli.main import main
from tfcurva.runs.record import Run
from tfcurva.store.views import with_rows


def test_all_vertices_are_predicted_with_their_ids(trained, learnable_store, tmp_path):
    main(["predict", str(trained[0]), f"--out={tmp_path}", "--memory=1MiB"])
    model = tfcurva.load_model(trained[0])
    whole, _ = next(
        iter(tfcurva.batches(learnable_store, model=model, fanouts=[-1, -1], batch_size=2000, shuffle=False))
    )
    np.testing.assert_allclose(np.load(tmp_path / "predictions.npy"), tf.nn.softmax(model(whole)), atol=1e-4)
    assert np.load(tmp_path / "ids.npy").tolist() == list(range(2000))
    with pytest.raises(tfcurva.InputError, match="--overwrite"):
        tfcurva.predict(trained[0], tmp_path)
    with pytest.raises(tfcurva.InputError, match="needs --memory"):
        tfcurva.predict(trained[0], tmp_path / "small", memory=5000)


def test_a_jobs_budget_does_not_pass_to_the_next_caller(trained, learnable_store):
    lingering = Run.read(trained[0]).open(None, 12_345_678)
    assert tfcurva.open_graph(learnable_store).memory != lingering.memory


def test_a_graph_that_only_a_cycle_holds_lends_no_budget(learnable_store):
    cycle = [tfcurva.open_graph(learnable_store, 12_345_678)]
    cycle.append(cycle)
    assert tfcurva.open_graph(learnable_store).memory == 12_345_678
    del cycle
    assert tfcurva.open_graph(learnable_store).memory != 12_345_678


@pytest.mark.parametrize("embeddings", [False, True])
def test_another_graphs_vertices_come_with_their_own_keys_chosen_or_all(trained, tmp_path, embeddings):
    x = np.random.default_rng(0).random((5, 16), np.float32)
    nodes = write_parquet(tmp_path / "nodes", id=["007", "1", "2", "née", "z"], x=list(x))
    edges = write_parquet(tmp_path / "edges", src=["007", "007", "1", "z"], dst=["1", "née", "2", "007"])
    tfcurva.import_graph(tmp_path / "tomorrow", nodes=nodes, edges=edges)
    options = {"store": tmp_path / "tomorrow", "embeddings": embeddings}
    tfcurva.predict(trained[0], tmp_path / "all.parquet", **options)
    tfcurva.predict(
        trained[0], tmp_path / "some.npy", vertices=write_text(tmp_path / "ids.txt", "z\n1\n007\n"), **options
    )
    table = pyarrow.parquet.read_table(tmp_path / "all.parquet").to_pydict()
    assert table["id"] == ["007", "1", "2", "née", "z"]
    assert np.load(tmp_path / "some.ids.npy").tolist() == ["z", "1", "007"]
    rows = np.array(table["embedding" if embeddings else "prediction"])
    # No vertex has more neighbours than the fanouts, so a sample is the whole neighbourhood.
    np.testing.assert_allclose(np.load(tmp_path / "some.npy"), rows[[4, 1, 0]], atol=1e-5)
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


def test_a_second_prediction_never_replaces_the_first_ones_ids(trained, tmp_path):
    tfcurva.predict(trained[0], tmp_path, split="test")
    ids = np.load(tmp_path / "ids.npy")
    with pytest.raises(tfcurva.InputError, match=r"belongs to .*predictions\.npy"):
        tfcurva.predict(trained[0], tmp_path, split="valid", embeddings=True, overwrite=True)
    tfcurva.predict(trained[0], tmp_path, split="test", embeddings=True)
    assert np.load(tmp_path / "ids.npy").tolist() == ids.tolist()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["embeddings.npy", "ids.npy", "predictions.npy"]


def test_one_long_id_does_not_widen_all_the_others_in_memory(trained, tmp_path, caplog):
    keys = ["x" * 2000, *(f"v{number}" for number in range(8000))]
    nodes = write_parquet(tmp_path / "nodes", id=keys, x=list(np.zeros((len(keys), 16), np.float32)))
    tfcurva.import_graph(tmp_path / "store", nodes=nodes, edges=write_text(tmp_path / "edges.csv", "src,dst\nv0,v1\n"))
    tracemalloc.start()
    tfcurva.predict(trained[0], tmp_path / "all.npy", store=tmp_path / "store")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "all.ids.npy").stat().st_size / 2
    assert sorted(np.load(tmp_path / "all.ids.npy")) == sorted(keys)
    assert "Parquet takes far less" in caplog.text


def test_an_open_graph_lends_its_memory_to_the_passes(trained, learnable_store, tmp_path, monkeypatch):
    graph = tfcurva.open_graph(learnable_store, "256KiB")
    tfcurva.RingEngine(graph).read_features(range(2000))
    pinned, totals = graph.stats()["pinned_bytes"], []

    def watched(*arguments):
        view = with_rows(*arguments)
        totals.append(graph.stats()["pinned_bytes"] + view.memory)
        return view

    monkeypatch.setattr("tfcurva.inference.layerwise.with_rows", watched)
    tfcurva.predict(trained[0], tmp_path / "all.npy", store=graph)
    assert totals and max(totals) <= graph.memory < pinned + min(totals)
