"""What a release wrote must open, whole, in every later one. Nothing under released/ is ever written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
import tensorflow as tf
from support import run_python

import tfcurva

RELEASED = Path(__file__).parent / "released"
USERS, ITEMS = np.arange(20) * 3, np.arange(10) * 3 + 1


def test_a_store_of_format_1_opens_whole():
    tfcurva.verify(RELEASED / "store-v1")
    graph = tfcurva.start_service(RELEASED / "store-v1")
    assert (graph.vertex_types, graph.edge_types) == (["user", "item"], ["buys", "knows"])
    assert (graph.split("train").tolist(), graph.split("test").tolist()) == (USERS[:12].tolist(), USERS[12:].tolist())
    types = [tf.float32, tf.int64, tf.int64]
    rows, zones, labels = tfcurva.ops.get_pod_feature([USERS], ["feature", "zone", "label"], [0] * 3, types)
    np.testing.assert_array_equal(
        np.hstack([rows, zones, labels]), np.c_[USERS, -USERS, USERS / 2, USERS % 7, USERS % 2]
    )
    np.testing.assert_array_equal(tfcurva.RingEngine(graph).read_features(ITEMS), np.outer(ITEMS, [1, 0, 0]))
    bought, weights, _ = tfcurva.ops.get_full_neighbors(USERS, "buys", True)
    np.testing.assert_array_equal([bought, weights], [np.repeat(ITEMS, 2), USERS + 1])
    (stars,) = tfcurva.ops.get_pod_feature([USERS, bought, [0] * 20], ["feature"], [1], [tf.float32])
    np.testing.assert_array_equal(stars[:, 0], USERS % 5)
    assert tfcurva.ops.get_full_neighbors([0], "knows")[0].numpy().tolist() == [3, 57]
    assert tfcurva.ops.sample_vertices("user", 99)[0].numpy().min() > 0  # User 0 weighs nothing.


def test_a_store_of_format_1_keeps_its_text_keys():
    graph = tfcurva.open_graph(RELEASED / "text-store-v1")
    assert graph.keys([0, 1, 2]).tolist() == ["007", "7", "zoë"]
    assert tfcurva.to_networkx(graph).nodes["zoë"]["label"] == "dog"


def test_a_store_of_format_2_opens_whole():
    """A ring, in which each vertex's neighbours are the next two."""
    tfcurva.verify(RELEASED / "store-v2")
    numbers = np.arange(40)
    rows = np.c_[numbers, np.sin(numbers), numbers * 1000, numbers % 2, -numbers]
    store = tfcurva.open_graph(RELEASED / "store-v2")
    np.testing.assert_allclose(store.read_field(numbers, "feature"), rows, atol=0.005)
    means = (np.roll(rows, -1, 0) + np.roll(rows, -2, 0)) / 2
    np.testing.assert_allclose(store.read_field(numbers, "#mean:feature"), means, atol=0.01)


def test_a_checkpoint_and_a_saved_model_give_the_released_predictions(tmp_path):
    folder, store = shutil.copytree(RELEASED / "run-v1", tmp_path / "run"), RELEASED / "store-v1"
    tfcurva.predict(folder, tmp_path / "again.npy", store=store)
    expected = np.load(folder / "predictions.npy")
    np.testing.assert_allclose(np.load(tmp_path / "again.npy"), expected, atol=1e-5)
    transform = tfcurva.MultiHopFeatureTransform(
        [[], []], [9, 9], False, ["feature", "zone"], layout="blocks", graph=store
    )
    np.testing.assert_allclose(
        tf.nn.softmax(tfcurva.load_model(folder)(transform.transform(USERS))), expected[:20], atol=1e-5
    )


def test_an_interrupted_run_goes_on_as_the_release_would_have(tmp_path):
    folder = shutil.copytree(RELEASED / "interrupted-run-v1", tmp_path / "run")
    settings = json.loads((folder / "arguments.json").read_text())
    results = tfcurva.train(RELEASED / "store-v1", model_dir=folder, baselines=False, **settings)
    assert len(results["epoch_seconds"]) == settings["epochs"]
    with np.load(folder / "final_weights.npz") as expected:
        for weight, values in zip(tfcurva.load_model(folder).get_weights(), expected.values(), strict=True):
            np.testing.assert_allclose(weight, values, atol=1e-4)


LOAD_AND_CALL = """
import sys, numpy as np, tfcurva
for name in sys.argv[1:]:
    inputs = dict(np.load(f"{name}.npz"))
    expected, outputs = inputs.pop("outputs"), tfcurva.load_model(f"{name}.keras")(inputs)
    np.testing.assert_allclose(outputs["embeddings"] if isinstance(outputs, dict) else outputs, expected, atol=1e-5)
    print(name)
"""


def test_models_of_galileos_layers_open_in_a_process_that_has_imported_none_of_them():
    """`own-model` is a functional model of both SAGE layers, `GCNLayer`, the encoders and `PartitionedEmbedding`."""
    names = ["graph-sage", "vertex-embedding", "own-model"]
    assert run_python("-c", LOAD_AND_CALL, *names, cwd=RELEASED / "galileo-v2").stdout.split() == names


def test_an_updated_store_with_times_opens_whole():
    """Vertex i has the row `[i] * 128` and an edge to i + 1 at second i. The update negated row 7 and added 40."""
    tfcurva.verify(RELEASED / "updated-store-v2")
    numbers = np.arange(41)
    rows = tfcurva.RingEngine(RELEASED / "updated-store-v2").read_features(numbers)
    np.testing.assert_array_equal(rows, np.outer(np.where(numbers == 7, -7, numbers), np.ones(128)))
    (batch,) = tfcurva.numpy_batches(RELEASED / "updated-store-v2", fanouts=[-1], shuffle=False, as_of=10)
    assert np.diff(batch["offsets_0"]).tolist() == [1] * 10 + [0] * 31


def test_a_stored_embedding_keeps_its_rows():
    """Rows 3 and 900 were written. The others follow from the seed."""
    table = tfcurva.load_model(RELEASED / "stored-rows-v1" / "model.keras").layers[0]
    np.testing.assert_array_equal(table.read(range(1000)), np.load(RELEASED / "stored-rows-v1" / "rows.npy"))
    assert table.read([3, 900]).tolist() == [[1, 2], [3, 4]]


QUESTIONS = {
    "vertices": {},
    "timed-vertices": {},
    "labels": {},
    "timed-labels": {"labels": "timed-labels.csv"},
    "edge-labels": {"pairs": "pairs.csv"},
    "timed-edge-labels": {},
    "links": {"pairs": "pairs.csv"},
    "timed-links": {"pairs": "pairs.csv"},
}


@pytest.fixture
def runs_of_version_2(tmp_path, monkeypatch):
    """Their records name their stores and labels by paths that are relative to this folder."""
    monkeypatch.chdir(shutil.copytree(RELEASED / "runs-v2", tmp_path / "runs"))


def assert_same_tables(file, released):
    found, expected = pyarrow.parquet.read_table(file), pyarrow.parquet.read_table(released)
    assert found.select(expected.column_names).schema.equals(expected.schema, check_metadata=True)
    for name, values in expected.to_pydict().items():
        if name in ("prediction", "score"):
            np.testing.assert_allclose(found[name].to_pylist(), values, atol=1e-5)
        else:
            assert found[name].to_pylist() == values


@pytest.mark.parametrize("run", QUESTIONS)
def test_a_run_of_version_2_predicts_as_it_did(run, runs_of_version_2):
    tfcurva.predict(run, "again.parquet", **QUESTIONS[run])
    assert_same_tables("again.parquet", f"{run}/predictions.parquet")
    if run.endswith("links"):
        tfcurva.recommend(run, "next.parquet", k=3)
        assert_same_tables("next.parquet", f"{run}/recommendations.parquet")


@pytest.mark.parametrize(("run", "store"), [("vertices", "store"), ("links", "store"), ("timed-labels", "timed-store")])
def test_an_interrupted_run_of_version_2_finishes(run, store, runs_of_version_2):
    folder = Path(f"interrupted-{run}")
    (first_epoch,) = json.loads((folder / "ckpt-1.json").read_text())["history"]
    results = tfcurva.train(
        store, model_dir=folder, baselines=False, **json.loads((folder / "arguments.json").read_text())
    )
    assert len(results["epoch_seconds"]) == 3 and results["epoch_seconds"][0] == first_epoch["seconds"]


def test_an_interrupted_embed_of_version_2_finishes(runs_of_version_2):
    (saved,) = Path("interrupted-embed").glob("ckpt-*.json")
    (first_epoch,) = json.loads(saved.read_text())["history"]
    results = tfcurva.embed("store", "rows.npy", model_dir="interrupted-embed", dim=4, epochs=3)
    assert len(results["loss"]) == 3 and results["loss"][0] == first_epoch["loss"]
