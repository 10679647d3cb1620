"""A model gives the same result whether its last hop comes as rows, pooled by the engine, or folded into the store."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from support import random_arrays

import tfcurva
from tfcurva.batching.blocks import Blocks
from tfcurva.batching.last_hop import LastHop
from tfcurva.jobs.options import checked_options
from tfcurva.models.blend import new_model

SEEDS = np.arange(0, 300, 7)


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    """Weighted, with vertices that have no neighbours, and with columns that need scaling. Plain and with means."""
    folder, arrays = tmp_path_factory.mktemp("hops"), random_arrays()
    arrays |= {"feat": 3 * arrays["feat"] + 5, "weight": np.random.default_rng(0).random(3000) + 0.1}
    tfcurva.import_graph(folder / "plain", arrays=arrays)
    tfcurva.pack(folder / "plain", folder / "folded", neighbor_mean=True)
    return tfcurva.open_graph(folder / "plain"), tfcurva.open_graph(folder / "folded")


def model_of(graph, dense_layers=0, **options):
    task, settings = checked_options(graph, {"hidden": 70, "residual": False, **options})
    planned = task.plan(graph, settings, task.target(graph)).model
    model = new_model(dataclasses.replace(planned, dense_layers=dense_layers))
    random = np.random.default_rng(0)
    model.set_weights([one + 0.1 * random.standard_normal(one.shape) for one in model.get_weights()])
    return model


def batch_for(model, graph, fanouts, short):
    return LastHop(graph, model.batch_inputs, fanouts, short).bind([]).maker.sample(SEEDS, 0, 0)


def layer_by_layer(model, batch, training):
    """The layers' own `call`, on scaled rows."""
    blocks = Blocks(batch)
    rows = model.encoder.vertex_rows(blocks)
    for depth, layer in enumerate(model.convolutions):
        hop = len(model.fanouts) - 1 - depth
        rows = layer(model.encoder.block(blocks, hop) if hop >= 0 else None, rows, training=training)
    return tf.gather(rows, blocks.seed_rows)


def outputs_and_gradients(model, forward):
    for layer in model.convolutions:
        if layer.dropout.rate:
            layer.dropout.seed_generator.state.assign([5, 0])
    with tf.GradientTape() as tape:
        outputs = forward()
        loss = tf.reduce_sum(tf.sin(outputs))
    return [outputs, *map(tf.convert_to_tensor, tape.gradient(loss, model.trainable_weights))]


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"fanouts": [3, 2, 4]},
        {"fanouts": [4]},
        {"fanouts": [3, 4], "aggregator": "gcn", "dense_layers": 1},
        {"fanouts": [3, 4], "residual": True},
        {"fanouts": [3, 2, 4], "residual": True, "dropout": 0.0},
        {"fanouts": [3, 4], "normalization": True},
    ],
    ids=str,
)
def test_outputs_and_gradients_equal_the_plain_layers(graphs, options, training):
    (plain, folded), model = graphs, model_of(graphs[0], **options)
    drawn, whole_last = model.fanouts, [*model.fanouts[:-1], -1]
    assert model.takes_pooled
    # The fanouts of the reference, and the batch. The means stand for a last hop of all neighbours.
    for fanouts, batch in [
        (drawn, batch_for(model, plain, drawn, short=False)),
        (drawn, batch_for(model, plain, drawn, short=True)),
        (whole_last, batch_for(model, folded, drawn, short=True)),
    ]:
        rows = batch_for(model, plain, fanouts, short=False)
        expected = outputs_and_gradients(model, lambda rows=rows: layer_by_layer(model, rows, training))
        found = outputs_and_gradients(model, lambda batch=batch: model(batch, training=training))
        for one, reference in zip(found, expected, strict=True):
            np.testing.assert_allclose(one, reference, atol=1e-4 * np.abs(reference).max())


@pytest.mark.parametrize("options", [{"model": "gat"}, {"model": "gcn"}, {"aggregator": "maxpool"}], ids=str)
def test_a_model_that_needs_each_row_ignores_the_means(graphs, options):
    model = model_of(graphs[0], fanouts=[3, 2], **options)
    np.testing.assert_equal(*(batch_for(model, graph, model.fanouts, model.takes_pooled) for graph in graphs))
    with pytest.raises(tfcurva.InputError, match="only their mean"):
        model(batch_for(model, graphs[0], model.fanouts, short=True))


def test_means_of_other_edges_or_weights_are_not_used(graphs):
    inputs = model_of(graphs[0]).batch_inputs
    assert LastHop(graphs[1], inputs, [3, 2], True).is_folded
    assert not LastHop(graphs[1], dataclasses.replace(inputs, by_weight=False), [3, 2], True).is_folded
    assert not LastHop(graphs[1], inputs, [3, {"edge": 2}], True).is_folded


def test_a_folded_run_says_so_and_serves_every_job(learnable_store, tmp_path, caplog):
    tfcurva.pack(learnable_store, tmp_path / "store", dtype="int8", neighbor_mean=True)
    graph = tfcurva.open_graph(tmp_path / "store", "200KB", plan="sweep")
    options = {"model": "sage", "fanouts": [-1, 2], "batch_size": 32, "epochs": 3, "baselines": False}
    results = tfcurva.train(graph, model_dir=tmp_path / "run", **options)
    assert "last hop is not sampled" in caplog.text and results["test_accuracy"] > 0.8
    assert graph.stats()["bytes_written"] > 0
    tfcurva.predict(tmp_path / "run", tmp_path / "exact.npy", memory="1MiB")
    tfcurva.predict(tmp_path / "run", tmp_path / "folded.npy", split="test")
    test = graph.split("test")
    np.testing.assert_allclose(np.load(tmp_path / "folded.npy"), np.load(tmp_path / "exact.npy")[test], atol=0.05)
    tfcurva.export_model(tmp_path / "run", tmp_path / "saved")
    batch, _ = next(iter(tfcurva.numpy_batches(graph.path, fanouts=[-1, -1], batch_size=8, shuffle=False)))
    loaded = tf.saved_model.load(str(tmp_path / "saved"))
    served = loaded.serve({key: batch[key] for key in batch if "ids" not in key})
    np.testing.assert_allclose(tf.nn.softmax(served), np.load(tmp_path / "exact.npy")[:8], atol=1e-4)
