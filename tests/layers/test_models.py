import pickle

import keras
import numpy as np
import pytest
import scipy.special
import tensorflow as tf
from support import REPOSITORY, run_python, to_numpy
from untrained import untrained_run
from user_models import Classifier, batches, functional_model

import tfcurva

LOAD_AND_CALL = """
import pickle, sys, keras, numpy as np, tfcurva, user_models
for path, batch, expected in pickle.load(open(sys.argv[1], "rb")):
    outputs = keras.tree.flatten(tfcurva.load_model(path)(batch))
    for output, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(output, wanted, atol=1e-5)
    print("equal")
"""


def graph_sage(aggregator):
    model = tfcurva.GraphSAGE(4, [4, 3], hidden=16, aggregator=aggregator)
    model.compile(keras.optimizers.Adam(0.03))
    return model


def supervised():
    model = Classifier([4, 3], 4)
    model.compile(keras.optimizers.Adam(0.03))
    return model


@pytest.mark.slow
def test_models_learn_with_plain_fit_and_reload_in_a_new_process_at_any_batch_size(learnable_store, tmp_path):
    cases = []
    for layout, build in [
        ("blocks", lambda spec: graph_sage("maxpool")),
        ("dense", lambda spec: graph_sage("mean")),
        ("blocks", lambda spec: supervised()),
        ("dense", lambda spec: supervised()),
        ("blocks", functional_model),
    ]:
        data = batches(learnable_store, layout)
        model = build(data.element_spec)
        model.fit(data, epochs=5, verbose=0, shuffle=False)
        assert max(v for k, v in model.evaluate(data, verbose=0, return_dict=True).items() if "accuracy" in k) > 0.8
        model.save(path := tmp_path / f"{len(cases)}.keras")
        for batch_size in (1, 7):
            (batch,) = to_numpy(batches(learnable_store, layout, batch_size).take(1))
            features = batch[0] if layout == "blocks" else batch["features"]
            inputs = (
                {"features": features, "target": np.arange(batch_size)} if isinstance(model, Classifier) else features
            )
            cases.append((path, inputs, to_numpy(keras.tree.flatten(model(inputs)))))
    (tmp_path / "cases").write_bytes(pickle.dumps(cases))
    result = run_python("-c", LOAD_AND_CALL, tmp_path / "cases", cwd=REPOSITORY / "tests")
    assert result.stdout.split() == ["equal"] * 10


@pytest.mark.parametrize("kind", ["ready", "functional", "supervised"])
def test_the_reported_loss_weighs_each_seed_alike(learnable_store, kind):
    data = batches(learnable_store, "blocks", batch_size=390).cache()  # 390 seeds, and then 10.
    model = {"ready": lambda _: graph_sage("gcn"), "functional": functional_model, "supervised": lambda _: supervised()}
    model = model[kind](data.element_spec)
    encode = model.encoder if kind == "supervised" else model
    logits, labels = (np.concatenate(parts) for parts in zip(*((encode(x), y) for x, y in data), strict=True))
    if kind == "supervised":
        loss = np.mean(np.logaddexp(0, logits) - labels * logits)
    else:
        loss = -np.mean((labels * scipy.special.log_softmax(logits, axis=1)).sum(1))
    accuracy = np.mean(logits.argmax(1) == labels.argmax(1))
    scores = model.evaluate(data, verbose=0, return_dict=True)
    np.testing.assert_allclose([scores.pop("loss"), *scores.values()], [loss, accuracy], rtol=1e-4)


@pytest.mark.parametrize("task", [{}, {"links": "all"}], ids=["labels", "links"])
def test_l2_is_half_the_sum_of_the_squared_weights_of_the_convolutions(learnable_store, tmp_path, task):
    model = untrained_run(learnable_store, tmp_path, l2=0.3, normalization=True, **task)
    weights = [weight.numpy() for weight in model.vertex_model().trainable_weights if weight.name != "gamma"]
    assert float(sum(model.losses)) == pytest.approx(0.15 * sum(np.square(one).sum() for one in weights), rel=1e-5)


def test_unlabelled_vertices_do_not_count_as_class_0():
    (metric,) = graph_sage("mean")._compile_metrics._user_metrics
    metric.update_state(np.float32([[0, 1], [0, 0], [1, 0]]), np.float32([[0, 1], [1, 0], [0, 1]]))
    assert metric.result() == 0.5


class Identity(tfcurva.Supervised):
    def encoder(self, features):
        return tf.squeeze(features)


def test_supervised_scores_each_batch_and_predicts_when_given_a_target():
    model = Identity(label_dim=1, num_classes=2, metric_names=["categorical_accuracy", "f1_score"], unknown_keyword=1)
    model({"features": np.float32([[9, 9]]), "labels": np.float32([[1]])})
    outputs = model({"features": np.float32([[2, -1], [1, 0.5]]), "labels": np.float32([[0], [1]])})
    loss = np.logaddexp(0, [-2, -1, 1, -0.5]).mean()
    assert {k: float(v) for k, v in outputs.items()} == pytest.approx(
        {"loss": loss, "categorical_accuracy": 0.5, "f1_score": 0.8}
    )
    predicted = model({"features": np.float32([[2, -1]]), "labels": np.float32([[0]]), "target": np.array([[7]])})
    assert (predicted["ids"].numpy().tolist(), predicted["embeddings"].numpy().tolist()) == ([7], [[2, -1]])
    with pytest.raises(ValueError, match="`labels` to train"):
        model({"features": np.float32([[2, -1]])})


def test_supervised_adds_a_classifier_and_checks_its_settings():
    model = Identity(dense_input_dim=3, label_dim=2)
    model({"features": np.ones((4, 1, 3), np.float32), "labels": np.eye(2)[[0, 1, 1, 0]]})
    assert [weight.shape for weight in model.trainable_weights] == [(3, 2)]
    for options in ({"label_dim": 1}, {"label_dim": 3, "num_classes": 4}):
        with pytest.raises(ValueError, match="num_classes"):
            Identity(**options)
    with pytest.raises(ValueError, match="loss_name"):
        model.compile("adam", "mse")
