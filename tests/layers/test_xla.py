import keras
import numpy as np
import pytest
import tensorflow as tf
from sage_reference import AGGREGATORS, sample
from user_models import batches

import tfcurva
from tfcurva.training import devices


def outputs_and_gradients(model, inputs):
    with tf.GradientTape() as tape:
        outputs = model(inputs)
        loss = tf.reduce_sum(outputs**2)
    return [outputs, *tape.gradient(loss, model.trainable_weights)]


@pytest.mark.parametrize("name", AGGREGATORS)
@pytest.mark.parametrize("layout", ["blocks", "sparse", "relations"])
def test_xla_on_padded_batches_gives_the_same_results_and_gradients(graph, name, layout):
    batch = sample(graph, layout.replace("relations", "sparse"), [5, 299, 5, 0], True)
    batch = tf.nest.map_structure(tf.constant, batch)
    model = tfcurva.GraphSAGE(3, [3, 2], hidden=8, aggregator=name)
    if layout == "relations":
        inputs = {key: keras.Input(value.shape[1:], dtype=value.dtype.name, name=key) for key, value in batch.items()}
        relations = tfcurva.RelationTransform([3, 2]).transform(inputs)
        hidden = tfcurva.SAGESparseLayer(4, name)({**relations, "feature": inputs["dense"]})
        model = keras.Model(inputs, keras.ops.take(hidden, relations["target_indices"], axis=0))
    expected = outputs_and_gradients(model, batch)
    compiled = tf.function(lambda inputs: outputs_and_gradients(model, inputs), jit_compile=True, autograph=False)
    for actual, wanted in zip(compiled(tfcurva.pad_to_buckets(batch)), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-4, 1e-4)


def test_padding_leaves_few_shapes(learnable_store):
    data = batches(learnable_store, "blocks", batch_size=50).repeat(4)
    plain, padded = ({tuple(map(len, x.values())) for x, _ in d} for d in (data, data.map(tfcurva.pad_to_buckets)))
    assert len(padded) <= 4 < 20 <= len(plain)


@pytest.mark.slow
def test_the_trainer_learns_the_same_weights_with_xla_and_when_prefetching_to_a_device(
    learnable_store, tmp_path, monkeypatch
):
    def train(name, **options):
        trainer = tfcurva.KerasTrainer(tfcurva.GraphSAGE, model_args={"num_classes": 4, "dropout": 0}, seed=0)
        run = {
            "model_dir": tmp_path / name,
            "inputs_fn": lambda **_: batches(learnable_store, "blocks", 200),
            **options,
        }
        trainer.train(**run, optimizer="sgd", learning_rate=0.1, num_epochs=2, train_verbose=0)
        assert trainer.model.jit_compile == bool(options)
        return [*trainer.model.get_weights(), trainer.evaluate(**run), trainer.predict(**run)[0]["embeddings"]]

    expected, compiled = train("plain"), train("compiled", jit_compile=True)
    monkeypatch.setattr(devices, "first_gpu", lambda: "/CPU:0")
    for other in (compiled, train("prefetched")):
        for actual, wanted in zip(other, expected, strict=True):
            np.testing.assert_allclose(actual, wanted, 1e-4, 1e-4)
