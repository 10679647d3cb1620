"""A task that is defined here alone goes through every job."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from support import interrupt

import tfcurva
from tfcurva.store.label_views import SeedRows, with_seed_rows
from tfcurva.store.manifest import Label
from tfcurva.tasks.base import TASKS
from tfcurva.tasks.labelled import Labelled


@dataclasses.dataclass(frozen=True)
class FeatureValue(Labelled):
    """Predicts one place of each vertex's own feature, times `gain`."""

    name, keyword = "a feature's value", "place"

    place: int | None = None
    gain: float = 1.0

    def values(self, graph):
        return self.gain * graph.read_field(np.arange(graph.num_vertices), "feature")[:, [self.place]]

    def view(self, graph):
        rows = [SeedRows(name, ids := graph.split(name), None, self.values(graph)[ids]) for name in graph.splits]
        return with_seed_rows(graph, rows, origin=repr(self), vertex_types=[0], label=Label("regression", 1))


def test_it_trains_resumes_and_is_evaluated_predicted_exported_and_served(learnable_store, tmp_path, monkeypatch):
    monkeypatch.setitem(TASKS, FeatureValue.name, FeatureValue)
    options = {
        "model": "sage",
        "place": 3,
        "gain": 100.0,
        "fanouts": [2],
        "hidden": 32,
        "dropout": 0.0,
        "epochs": 8,
        "batch_size": 40,
    }
    with pytest.raises(tfcurva.InputError, match="--gain goes with --place, but this run predicts labels on vertices"):
        tfcurva.train(learnable_store, gain=2.0)
    interrupt(learnable_store, tmp_path, monkeypatch, **options)
    with pytest.raises(tfcurva.InputError, match="interrupted with place=3"):
        tfcurva.train(learnable_store, model_dir=tmp_path, **options | {"place": 4})
    results = tfcurva.train(learnable_store, model_dir=tmp_path, **options)
    assert results["test_rmse"] < results["baselines"]["constant"]["test_rmse"] / 3
    assert tfcurva.evaluate(tmp_path)["rmse"] == results["test_rmse"]

    tfcurva.predict(tmp_path, tmp_path / "all.npy")
    graph, predictions = tfcurva.open_graph(learnable_store), np.load(tmp_path / "all.npy")
    errors = (predictions - FeatureValue(place=3, gain=100.0).values(graph))[graph.split("test")]
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(results["test_rmse"], rel=1e-4)
    np.testing.assert_allclose(tfcurva.Predictor(tmp_path).predict([5, 7]), predictions[[5, 7]], atol=1e-3)

    tfcurva.export_model(tmp_path, tmp_path / "served")
    batch, _ = next(iter(tfcurva.batches(graph, model=tfcurva.load_model(tmp_path), batch_size=9, shuffle=False)))
    served = tf.saved_model.load(str(tmp_path / "served"))
    np.testing.assert_allclose(served.serve(batch), predictions[:9], atol=1e-3)

    monkeypatch.delitem(TASKS, FeatureValue.name)
    with pytest.raises(tfcurva.InputError, match="a feature's value, a task that this release lacks"):
        tfcurva.evaluate(tmp_path)
