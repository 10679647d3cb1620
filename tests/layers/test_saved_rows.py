"""A `StoredEmbedding`'s rows go wherever Keras takes the weights of a plain model."""

import copy
import os
import pickle
import shutil
import tempfile
import tracemalloc
from unittest import mock

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
from support import REPOSITORY

import tfcurva
from tfcurva.training.checkpoints import RunState, latest_checkpoint
from tfcurva.training.cluster import Cluster
from tfcurva.training.saver import SavePolicy, Saver

IDS = np.arange(50)


def new_model(rows=50, width=4, **options):
    table = tfcurva.StoredEmbedding(rows, width, **options)
    model = keras.Sequential([keras.Input((), dtype="int64"), table, keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    return model


def rows_of(model):
    return model.layers[0].read(range(model.layers[0].input_dim))


def filled(rows=50, width=4, **options):
    """Every other row is written. The others follow from the seed, which differs from model to model."""
    model, written = new_model(rows, width, **options), np.arange(0, rows, 2)
    model.layers[0].write(written, np.random.default_rng(0).normal(size=(len(written), width)))
    return model


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)


WAYS = {
    "model.keras": lambda model, name: model.save(name),
    "model.weights.h5": lambda model, name: model.save_weights(name),
    "model.weights.json": lambda model, name: model.save_weights(name, max_shard_size=20_000 / 2**30),
}


@pytest.mark.parametrize("name", WAYS)
def test_load_weights_brings_the_rows(name):
    saved, loaded = filled(), new_model()
    WAYS[name](saved, name)
    loaded.load_weights(name)
    np.testing.assert_array_equal(rows_of(loaded), rows_of(saved))
    assert not [name for name in os.listdir() if name.startswith(".")]
    with pytest.raises(ValueError, match="50 rows of 4, but this one has 60"):
        new_model(60).load_weights(name)
    longer = filled(60)
    before = rows_of(longer)
    with pytest.warns(UserWarning, match="could not be loaded"):
        longer.load_weights(name, skip_mismatch=True)
    np.testing.assert_array_equal(rows_of(longer), before)


def test_the_other_ways_to_copy_a_model_bring_the_rows():
    model = filled()
    model.save("model.keras")
    model.save("unzipped", zipped=False)
    with mock.patch("keras.src.saving.saving_lib.is_memory_sufficient", return_value=False):
        model.save("large.keras")
    clone = keras.models.clone_model(model)
    clone.set_weights(copy.deepcopy(model.get_weights()))
    copies = [*map(keras.models.load_model, ["model.keras", "unzipped"]), tfcurva.load_model("large.keras")]
    for other in (*copies, clone, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(rows_of(other), rows_of(model))


def test_early_stopping_and_checkpoints_keep_the_rows_of_the_best_epoch():
    model, by_epoch = new_model(), []
    callbacks = [
        keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: by_epoch.append(rows_of(model))),
        keras.callbacks.EarlyStopping("loss", mode="max", patience=2, restore_best_weights=True),
        keras.callbacks.ModelCheckpoint("best.weights.h5", "loss", 0, True, save_weights_only=True, mode="max"),
    ]
    model.fit(IDS, IDS % 2, epochs=9, verbose=0, callbacks=callbacks)
    assert len(by_epoch) == 3 and not np.allclose(by_epoch[0], by_epoch[-1])
    loaded = new_model()
    loaded.load_weights("best.weights.h5")
    np.testing.assert_array_equal([rows_of(model), rows_of(loaded)], [by_epoch[0]] * 2)


@pytest.mark.parametrize("has_best_rows", [True, False])
def test_a_resumed_stopper_gets_its_best_weights_only_with_their_rows(tmp_path, has_best_rows):
    model = filled()
    saved, resumed = (keras.callbacks.EarlyStopping("loss", restore_best_weights=True) for _ in range(2))
    model.fit(IDS, IDS % 2, verbose=0, callbacks=[saved])
    best_rows, saver = rows_of(model), Saver(tmp_path, Cluster(), model, SavePolicy())
    model.fit(IDS, IDS % 2, verbose=0)
    saver.save(RunState(), None, [saved])
    if not has_best_rows:  # As an earlier release saved a plain Keras model.
        for file in list(tmp_path.glob("*.best0_rows*")):
            file.unlink()
    checkpoint = latest_checkpoint(tmp_path)
    saver.resume(checkpoint, checkpoint.state, None, [resumed])
    if has_best_rows:
        assert resumed.best == saved.best and not np.array_equal(rows_of(model), best_rows)
        model.set_weights(resumed.best_weights)
        np.testing.assert_array_equal(rows_of(model), best_rows)
    else:
        assert resumed.best is None and resumed.best_weights is None


def test_rows_pass_neither_through_the_temporary_folder_nor_through_memory(tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    sizes, rmtree = [0], shutil.rmtree

    def measure():
        open_files = [path for path in os.scandir("/proc/self/fd") if str(temporary) in os.path.realpath(path)]
        sizes.append(sum(os.stat(path).st_size for path in (*temporary.rglob("*"), *open_files)))

    monkeypatch.setattr(shutil, "rmtree", lambda *args, **kwargs: (measure(), rmtree(*args, **kwargs)))
    model, size = filled(16_000, 1024, memory=1), 8000 * 4096
    tracemalloc.start()
    try:
        model.save("model.keras")
        model.save_weights("model.weights.h5")
        loaded = tfcurva.load_model("model.keras")
        measure()
        np.testing.assert_array_equal(loaded.layers[0].read(IDS), model.layers[0].read(IDS))
        loaded.load_weights("model.weights.h5")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    measure()
    assert os.path.getsize("model.keras") > size and max(sizes) < size / 50 and peak < size * 0.75


def test_a_released_archive_gives_its_rows_to_load_weights():
    released = REPOSITORY / "tests" / "released" / "stored-rows-v1"
    model = keras.Sequential([keras.Input((), dtype="int64"), tfcurva.StoredEmbedding(1000, 2, scratch=".")])
    model.load_weights(released / "model.keras")
    np.testing.assert_array_equal(rows_of(model), np.load(released / "rows.npy"))


def test_what_cannot_hold_the_rows_is_refused():
    model = filled()
    with pytest.raises(tfcurva.InputError, match=r"legacy \.h5"):
        model.save("model.h5")
    with pytest.raises(tfcurva.InputError, match="pickle"):
        pickle.dumps(model.get_weights())
    model.save_weights("old.weights.h5")
    with h5py.File("old.weights.h5", "a") as file:
        own = file["layers/stored_embedding/vars"]
        for name in set(own) - {"0"}:
            del own[name]
    model.load_weights("old.weights.h5")
    with pytest.raises(tfcurva.InputError, match="lack its rows"):
        model(IDS)


def test_keras_leaves_xla_off_on_a_machine_with_a_gpu():
    gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
    with mock.patch.object(tf.config, "list_physical_devices", return_value=[gpu]):
        plain = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
        plain.compile("sgd", "mse")
        assert plain.jit_compile and not new_model().jit_compile
