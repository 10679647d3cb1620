"""What differs on a machine with a GPU, under stand-ins."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from history import History
from support import random_arrays
from untrained import untrained_run
from user_models import batches

import tfcurva
from tfcurva.ops import placement
from tfcurva.training import devices
from tfcurva.training.cluster import Cluster
from tfcurva.training.session import Session

VALUES = tf.data.Dataset.from_tensor_slices({"x": np.arange(1, 7, dtype=np.float32)}).batch(1)
TINY = 2.0**-30  # float16 rounds such a gradient to 0, unless the loss is scaled.


class Scale(keras.Model):
    """Its gradient is `size * x`, by way of the model's compute type."""

    def __init__(self, size=1.0, **kwargs):
        super().__init__(**kwargs)
        self.size, self.scale = size, self.add_weight((), "zeros")

    def call(self, inputs):
        products = tf.cast(self.scale * inputs["x"], tf.float32)
        return {"loss": self.size * tf.reduce_sum(products)}


class Crash(keras.callbacks.Callback):
    def on_train_batch_begin(self, batch, logs=None):
        if batch == 4:
            raise KeyboardInterrupt


def train(folder, trainer=None, model_args=None, **options):
    trainer = trainer or tfcurva.KerasTrainer(Scale, model_args=model_args, seed=0)
    options = {"optimizer": "sgd", "learning_rate": 1.0, "train_verbose": 0, **options}
    trainer.train(model_dir=folder, inputs_fn=lambda **_: VALUES, **options)
    return trainer


def scale_of(trainer):
    return float(trainer.model.get_weights()[0])


def train_with_a_crash(folder, **options):
    with pytest.raises(KeyboardInterrupt):
        train(folder, callbacks=[Crash()], save_checkpoint_steps=3, **options)
    return train(folder, **options)


@pytest.fixture
def mixed_float16():
    keras.config.set_dtype_policy("mixed_float16")
    yield
    keras.config.set_dtype_policy("float32")


def test_a_run_on_a_gpu_resumes_at_the_step_where_it_was_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "first_gpu", lambda: "/CPU:0")
    assert scale_of(train_with_a_crash(tmp_path)) == -21


def test_mixed_float16_keeps_its_loss_scaling_when_it_resumes_and_trains_again(tmp_path, mixed_float16):
    trainer = train_with_a_crash(tmp_path, model_args={"size": TINY})
    assert scale_of(trainer) == -21 * TINY
    assert scale_of(train(tmp_path, trainer, learning_rate=2.0)) == -63 * TINY


def test_a_model_with_its_own_mixed_policy_gets_loss_scaling(tmp_path):
    assert scale_of(train(tmp_path, model_args={"size": TINY, "dtype": "mixed_float16"})) == -21 * TINY


def test_under_loss_scaling_an_optimizer_of_another_kind_starts_afresh(tmp_path, mixed_float16):
    before = scale_of(train(tmp_path, model_args={"size": TINY}, optimizer="adagrad"))
    after = scale_of(train(tmp_path, model_args={"size": TINY}, optimizer="momentum", momentum=0.5))
    velocity, expected = 0, before
    for gradient in TINY * np.arange(1, 7):
        velocity = 0.5 * velocity - gradient
        expected += 0.5 * velocity - gradient
    assert after == pytest.approx(expected, rel=1e-5, abs=0)


def test_the_ready_model_learns_in_mixed_float16(learnable_store, tmp_path, mixed_float16):
    trainer = tfcurva.KerasTrainer(tfcurva.GraphSAGE, model_args={"num_classes": 4, "hidden": 16}, seed=0)
    run = {"model_dir": tmp_path, "inputs_fn": lambda **_: batches(learnable_store, "blocks")}
    trainer.train(**run, num_epochs=4, learning_rate=0.02, train_verbose=0, save_checkpoint_epochs=0)
    assert trainer.evaluate(**run)[1] > 0.8


def test_a_model_that_was_never_compiled_predicts_without_xla(monkeypatch):
    gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda *_: [gpu])
    assert Scale().jit_compile  # The stand-in is enough for Keras.
    assert not tfcurva.GraphSAGE(4).jit_compile and not tfcurva.VertexEmbedding(9, 4).jit_compile


def to_ten_bits(factor):
    bits = tf.bitcast(tf.convert_to_tensor(factor, tf.float32), tf.int32)
    return tf.bitcast(tf.bitwise.bitwise_and(bits + (1 << 12), -(1 << 13)), tf.float32)


@pytest.fixture(scope="module", params=[12, 4000], ids="{} spreads from zero".format)
def off_centre(request, tmp_path_factory):
    arrays, store = random_arrays(), tmp_path_factory.mktemp("far") / "store"
    tfcurva.import_graph(store, arrays=arrays | {"feat": arrays["feat"] + np.float32(request.param)})
    return store


@pytest.mark.parametrize("options", [{}, {"fanouts": [3]}, {"aggregator": "gcn", "residual": True}], ids=str)
def test_tensor_float_32_hardly_moves_an_answer(off_centre, options, tmp_path, monkeypatch):
    model = untrained_run(off_centre, tmp_path, model="sage", **options)
    batch, _ = next(iter(tfcurva.numpy_batches(off_centre, model=model)))
    exact, product = model(batch).numpy(), tf.matmul

    def rounded_product(left, right):
        return product(to_ten_bits(left), to_ten_bits(right))

    monkeypatch.setattr(placement, "is_on_gpu", lambda: True)
    monkeypatch.setattr(tf, "matmul", rounded_product)
    monkeypatch.setattr(tf.Tensor, "__matmul__", rounded_product)
    assert model.takes_pooled and 0 < np.std(model(batch) - exact) < 3 * 2**-11 * exact.std()  # Three roundings.


def test_training_turns_tensor_float_32_off():
    tf.config.experimental.enable_tensor_float_32_execution(True)
    Session(Cluster(), None)
    assert not tf.config.experimental.tensor_float_32_execution_enabled()


def test_a_model_whose_shapes_follow_from_values_tells_keras_that_it_cannot_use_xla(tmp_path):
    model = untrained_run(History(tmp_path, 0).store, tmp_path / "run", links="all", model="mlp")
    timed = untrained_run(tmp_path / "store", tmp_path / "timed", links="all")
    model.compile(jit_compile=True)
    with pytest.warns(UserWarning, match="jit_compile"):
        timed.compile(jit_compile=True)
    assert model.jit_compile and not timed.jit_compile


def test_an_evaluator_takes_a_gpus_memory_as_it_needs_it(monkeypatch):
    gpus, grown = [tf.config.PhysicalDevice(f"/physical_device:GPU:{number}", "GPU") for number in range(2)], {}
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda *_: gpus)
    devices.share_gpus()  # TensorFlow refuses these stand-ins, as it does a GPU that is in use already.
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", grown.__setitem__)
    monkeypatch.setenv("TF_CONFIG", '{"cluster": {"evaluator": ["localhost:1"]}, "task": {"type": "evaluator"}}')
    tfcurva.KerasTrainer(Scale)
    assert grown == dict.fromkeys(gpus, True)
