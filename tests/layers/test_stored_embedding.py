"""Embedding tables in files, against the same steps on a NumPy array."""

import os
import resource
import signal

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfcurva
from tfcurva.kernels import _engine

ROWS, WIDTH = 9000, 5  # With the least memory, the cache holds 1,024 of them.


def step(layer, rows, gradients):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(layer(tf.constant(rows)) * gradients)
    tape.gradient(loss, layer.trainable_weights)


def adagrad(values, squares, rows, gradients, rate):
    sums = np.zeros_like(values)
    np.add.at(sums, rows, gradients)
    squares += np.mean(sums**2, axis=1)
    values -= rate * sums / (np.sqrt(squares) + 1e-10)[:, None]


@settings(max_examples=12)
@given(seed=st.integers(0, 999), memory=st.sampled_from([1, 2_250_000, "1GiB"]))
def test_steps_writes_and_snapshots_match_an_array(tmp_path_factory, seed, memory):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("table")
    layer = tfcurva.StoredEmbedding(ROWS, WIDTH, memory=memory, scratch=folder, learning_rate=0.3, seed=seed)
    values, squares, saved = tfcurva.StoredEmbedding(ROWS, WIDTH, seed=seed).read(range(ROWS)), np.zeros(ROWS), []
    for action in random.choice(["step", "write", "save", "restore"], 60, p=[0.6, 0.1, 0.25, 0.05]):
        rows = (random.random(random.integers(4000)) ** random.choice([1, 4]) * ROWS).astype(np.int64)
        numbers = random.standard_normal((len(rows), WIDTH), np.float32)
        if action == "step":
            step(layer, rows, numbers)
            adagrad(values, squares, rows, numbers, 0.3)
        elif action == "write":
            rows = np.unique(rows)
            layer.write(rows, numbers[: len(rows)])
            values[rows], squares[rows] = numbers[: len(rows)], 0
        elif action == "save":
            saved.append((os.fsencode(folder / f"saved{len(saved)}"), values.copy(), squares.copy()))
            layer.table.snapshot().save(saved[-1][0])
        elif saved:
            prefix, *state = saved[random.integers(len(saved))]
            layer.table.restore(_engine.Snapshot(prefix))
            values, squares = (part.copy() for part in state)
        np.testing.assert_allclose(layer.read(rows), values[rows], atol=1e-4)
    np.testing.assert_allclose(layer.read(np.arange(ROWS)), values, atol=1e-4)


def written_bytes(folder):
    return sum({path.stat().st_ino: path.stat().st_size for path in folder.iterdir()}.values())


def test_a_snapshot_adds_only_what_changed_and_old_rows_do_not_pile_up(tmp_path):
    layer, rows = tfcurva.StoredEmbedding(ROWS, 200, memory=1, scratch=tmp_path), np.arange(ROWS)
    random, size = np.random.default_rng(0), ROWS * 202 * 4
    for _ in range(30):
        layer.write(random.permutation(rows)[:2000], np.ones((2000, 200)))
    layer.table.snapshot().save(os.fsencode(tmp_path / "first"))
    before = written_bytes(tmp_path)
    layer.write(rows[:10], np.zeros((10, 200)))
    layer.table.snapshot().save(os.fsencode(tmp_path / "second"))
    assert before < 1.9 * size and written_bytes(tmp_path) - before < 0.2 * size


def test_a_failed_write_is_an_error_and_leaves_the_snapshot_whole(tmp_path):
    layer, rows = tfcurva.StoredEmbedding(ROWS, WIDTH, memory=1, scratch=tmp_path), np.arange(ROWS)
    layer.write(rows, np.ones((ROWS, WIDTH)))
    layer.table.snapshot().save(os.fsencode(tmp_path / "whole"))
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError, match="Cannot write"):
            layer.write(rows, np.zeros((ROWS, WIDTH)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    with pytest.raises(OSError, match="Cannot write"):
        layer.table.snapshot()
    layer.table.restore(_engine.Snapshot(os.fsencode(tmp_path / "whole")))
    assert (layer.read(rows) == 1).all()

    next(tmp_path.glob("whole.[0-9]*")).unlink()
    with pytest.raises(tfcurva.StoreError, match="missing or cut short"):
        layer.table.restore(_engine.Snapshot(os.fsencode(tmp_path / "whole")))


def test_a_keras_model_fits_saves_and_loads_with_any_memory(tmp_path):
    def fitted(memory):
        table = tfcurva.StoredEmbedding(ROWS, 1, memory=memory, scratch=tmp_path, learning_rate=0.5, seed=0)
        model = keras.Sequential([keras.Input((), dtype="int64"), table])
        model.compile("sgd", "mse", jit_compile=False)
        batches = tf.data.Dataset.range(ROWS).batch(100).map(lambda rows: (rows, tf.cast(rows[:, None] % 2, "float32")))
        model.fit(table.read_ahead(batches, lambda rows, _: rows), epochs=8, shuffle=False, verbose=0)
        return model

    small, rows = fitted(1), np.arange(ROWS)
    small.save(tmp_path / "model.keras")
    outputs = tfcurva.load_model(tmp_path / "model.keras")(rows).numpy()
    assert np.abs(outputs[:, 0] - rows % 2).mean() < 0.1
    assert (outputs == fitted("1GiB")(rows).numpy()).all()
    with pytest.raises(tf.errors.InvalidArgumentError, match="rows 0 to 8999, but not -1"):
        small(np.array([-1]))
