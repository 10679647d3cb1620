"""A SavedModel gives the Keras model's answer, or an error."""

import os
import resource
import signal

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import REPOSITORY, write_parquet
from user_models import batches

import tfcurva

RUNS = REPOSITORY / "tests" / "released" / "runs-v2"  # Typed and weighted, with missing values.
SEEDS = {
    "vertices": lambda store: store,
    "timed-edge-labels": lambda store: tfcurva.split_edges(store, edge_labels="buys", own_columns=["amount"]),
}


def exported(model, folder, **options):
    tfcurva.export_model(model, folder / "served", **options)
    return tf.saved_model.load(str(folder / "served"))


def first_batch(graph, model):
    return next(iter(tfcurva.batches(graph, model=model, seed=0)))[0]


def call_by_name(signature, batch):
    (outputs,) = signature(**{name: batch[name] for name in signature.structured_input_signature[1]}).values()
    return outputs


@pytest.mark.parametrize("run", SEEDS)
def test_a_released_model_takes_its_batches_whole_or_by_name(run, tmp_path):
    model = tfcurva.load_model(RUNS / run)
    batch = first_batch(SEEDS[run](RUNS / ("timed-store" if run.startswith("timed") else "store")), model)
    served, expected = exported(model, tmp_path), model(batch)
    np.testing.assert_allclose(served.serve(batch), expected, atol=1e-5)
    np.testing.assert_allclose(call_by_name(served.signatures["serving_default"], batch), expected, atol=1e-5)
    if run == "vertices":  # As from a store in which every other item lacks its number.
        batch["missing_type1"] = tf.cast(tf.range(len(batch["dense_type1"]))[:, None] % 2, tf.float32)
        assert not np.allclose(model(batch), expected, atol=1e-3)
        np.testing.assert_allclose(served.serve(batch), model(batch), atol=1e-5)


def plain_store(folder, has_gaps=False, has_weights=False):
    random, ids = np.random.default_rng(0), np.arange(60)
    values = [None if has_gaps and number % 3 == 0 else 5 + random.normal() for number in ids]
    nodes = {"id": ids, "x": values, "y": random.normal(size=60), "label": ids % 2, "split": ["train"] * 60}
    edges = {"src": random.integers(50, size=200), "dst": random.integers(60, size=200)}
    edges |= {"weight": random.random(200)} if has_weights else {}
    files = {
        name: write_parquet(folder / f"{name}.parquet", **table) for name, table in [("nodes", nodes), ("edges", edges)]
    }
    tfcurva.import_graph(folder / "store", **files)
    return folder / "store"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """A model of a store without gaps or weights, and its export."""
    folder = tmp_path_factory.mktemp("plain")
    tfcurva.train(plain_store(folder), model="sage", model_dir=folder / "run", epochs=1, baselines=False)
    model = tfcurva.load_model(folder / "run")
    return model, exported(model, folder)


@pytest.mark.parametrize("has_weights", [False, True])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_another_stores_gaps_and_weights_reach_the_model(plain, tmp_path, has_gaps, has_weights):
    model, served = plain
    batch = first_batch(plain_store(tmp_path, has_gaps, has_weights), model)
    assert ("missing" in batch, "shares_0" in batch) == (has_gaps, has_weights)
    np.testing.assert_allclose(served.serve(batch), model(batch), atol=1e-5)
    if has_gaps and has_weights:
        np.testing.assert_allclose(call_by_name(served.signatures["any_store"], batch), model(batch), atol=1e-5)


def test_an_export_that_fails_leaves_nothing_in_the_way_of_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # The limit would cut short that of a late import.
    model, spec = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2000)]), tf.TensorSpec([None, 3])
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError, match="served was not written"):
            exported(model, tmp_path, spec=spec)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert os.listdir(tmp_path) == []
    served = exported(model, tmp_path, spec=spec)
    np.testing.assert_allclose(served.serve(tf.eye(3)), model(tf.eye(3)), atol=1e-6)
    with pytest.raises(tfcurva.InputError, match="served exists"):
        exported(model, tmp_path, spec=spec)


def test_a_trace_for_the_spec_serves_batches_of_every_shape(plain, tmp_path):
    model, served = plain
    dataset = tfcurva.batches(plain_store(tmp_path), model=model, batch_size=25)
    served.serve.get_concrete_function(dataset.element_spec[0])
    traces = served.serve.experimental_get_tracing_count()
    for batch, _ in dataset:
        np.testing.assert_allclose(served.serve(batch), model(batch), atol=1e-5)
    assert served.serve.experimental_get_tracing_count() == traces


def test_the_keys_that_the_model_reads_are_enough_and_an_unknown_one_is_refused(plain):
    model, served = plain
    indices = {"seed_rows": [0], "offsets_0": [0, 1], "neighbors_0": [1], "offsets_1": [0, 1, 1], "neighbors_1": [1]}
    batch = {"dense": np.float32([[4, 1], [6, 0]]), "degrees": np.float32([[1], [0]])}
    batch |= {name: np.int32(values) for name, values in indices.items()}
    np.testing.assert_allclose(served.serve(batch), model(batch), atol=1e-5)
    assert set(served.signatures["serving_default"].structured_input_signature[1]) == set(batch)
    with pytest.raises(ValueError, match="matching concrete function"):
        served.serve({**batch, "weights_0": np.float32([2])})


@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_a_model_of_train_refuses_trees_and_names_the_way_out(plain, learnable_store, layout):
    with pytest.raises(tfcurva.InputError, match=r"tfcurva\.batches\(graph, model=model\)"):
        plain[0](next(iter(batches(learnable_store, layout))))


def test_graph_sage_takes_blocks_by_default_and_any_other_batch_by_its_spec(learnable_store, tmp_path):
    model, trees = tfcurva.GraphSAGE(4, [4, 3], hidden=8), batches(learnable_store, "dense")
    blocks, _ = next(iter(batches(learnable_store, "blocks")))
    expected = model(blocks)
    served = exported(model, tmp_path / "blocks")
    np.testing.assert_allclose(served.serve(blocks), expected, atol=1e-5)

    served, batch = exported(model, tmp_path / "trees", spec=trees.element_spec), next(iter(trees))
    np.testing.assert_allclose(served.serve(batch), model(batch), atol=1e-5)
    names = served.signatures["serving_default"].structured_input_signature[1]
    assert set(names) == {"features_dense", "features_ids", "labels"}
