"""Resuming, evaluation, prediction and export, for each kind of model."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from shop import import_shop
from support import interrupt, write_parquet
from user_models import batches

import tfcurva

SETTINGS = {"epochs": 2, "hidden": 8, "fanouts": [2], "batch_size": 16, "baselines": False}


class TwoLayers(keras.Model):
    def __init__(self, num_classes, **kwargs):
        super().__init__(**kwargs)
        self.inner, self.outer = tfcurva.GATConv(16, activation="relu"), tfcurva.SAGEConv(num_classes)

    def call(self, features):
        blocks = tfcurva.Blocks(features)
        rows = self.inner(blocks.hop(1), blocks.vertices().dense)
        return tf.gather(self.outer(blocks.hop(0), rows), blocks.seed_rows)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return import_shop(tmp_path_factory.mktemp("shop"), splits=["train", "train", "test"]).path


def assert_exported(store, folder):
    tfcurva.export_model(folder, folder / "served")
    model, served = tfcurva.load_model(folder), tf.saved_model.load(str(folder / "served"))
    batch, _ = next(iter(tfcurva.batches(store, model=model)))
    np.testing.assert_allclose(served.serve(batch), model(batch), atol=1e-4)
    assert b"Tfcurva" not in (folder / "served" / "saved_model.pb").read_bytes()


@pytest.mark.parametrize("name", ["gcn", "gat", "gatv2", "auto"])
@pytest.mark.slow
def test_a_typed_run_resumes_and_is_scored_and_exported(shop, tmp_path, monkeypatch, caplog, name):
    interrupt(shop, tmp_path, monkeypatch, model=name, **SETTINGS)
    results = tfcurva.train(shop, model=name, model_dir=tmp_path, **SETTINGS)
    assert "after 3 steps" in caplog.text
    assert tfcurva.evaluate(tmp_path)["loss"] == results["test_loss"]
    assert_exported(shop, tmp_path)
    if name == "auto":
        assert tfcurva.load_model(tmp_path).architecture.model == "relational"
        assert tfcurva.train(shop, **SETTINGS)["test_loss"] == results["test_loss"]


def test_a_users_whole_model_goes_through_every_job(learnable_store, tmp_path, monkeypatch):
    settings = {**SETTINGS, "model": f"{__name__}:TwoLayers", "fanouts": [-1, -1], "epochs": 4, "batch_size": 100}
    interrupt(learnable_store, tmp_path, monkeypatch, **settings)
    results = tfcurva.train(learnable_store, model_dir=tmp_path, **settings)
    assert tfcurva.evaluate(tmp_path)["accuracy"] == results["test_accuracy"] > 0.8
    tfcurva.predict(tmp_path, tmp_path / "all.npy")
    model = tfcurva.load_model(tmp_path)
    batch, _ = next(iter(tfcurva.batches(learnable_store, model=model, shuffle=False, batch_size=2000)))
    np.testing.assert_allclose(np.load(tmp_path / "all.npy"), tf.nn.softmax(model(batch)), atol=1e-4)
    assert_exported(learnable_store, tmp_path)


def test_amounts_on_edges_decide_a_label(tmp_path):
    random = np.random.default_rng(0)
    (sources, targets), cents = random.integers(1000, size=(2, 6000)), random.normal(0, 1e5, 6000)
    labels = (np.bincount(sources, cents, 1000) > 0).astype(int)
    nodes = write_parquet(tmp_path / "nodes.parquet", id=range(1000), x=random.normal(size=1000), label=labels)
    edges = write_parquet(tmp_path / "edges.parquet", src=sources, dst=targets, cents=cents)
    tfcurva.import_graph(tmp_path / "store", nodes=nodes, edges=edges)
    assert tfcurva.train(tmp_path / "store", epochs=5, batch_size=100, baselines=False)["test_accuracy"] > 0.9


@keras.saving.register_keras_serializable("tests")
class Registered(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.inner, self.outer = tfcurva.SAGELayer(16, activation="relu"), tfcurva.SAGELayer(4)

    def call(self, batch):
        return self.outer(self.inner(batch))[-1]["src_feature"][:, 0]


@keras.saving.register_keras_serializable("tests")
class NeedsValues(Registered):
    def call(self, batch):
        batch["dense"].numpy()  # Shapes alone cannot build it.
        return super().call(batch)


@pytest.mark.filterwarnings("ignore:.*unbuilt state")
def test_a_saved_subclass_loads_whole_or_not_at_all(learnable_store, tmp_path):
    batch, _ = next(iter(batches(learnable_store, "blocks")))
    model = Registered()
    expected = model(batch)
    model.save(tmp_path / "whole.keras")
    np.testing.assert_array_equal(tfcurva.load_model(tmp_path / "whole.keras")(batch), expected)

    model = NeedsValues()
    model(batch)
    model.save(tmp_path / "lost.keras")
    with pytest.raises(tfcurva.InputError, match="would be lost"):
        tfcurva.load_model(tmp_path / "lost.keras")
