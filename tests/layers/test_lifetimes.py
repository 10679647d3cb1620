"""A trace keeps a model's weights and files alive only while something refers to that trace."""

import gc
import os
import weakref

import numpy as np
import tensorflow as tf

import tfcurva
from tfcurva.ops.dense import matmul_before_relu
from tfcurva.ops.dense_relu import dense_relu

ROWS = tf.constant([[1.0, 2.0]])
# Each op that brings its own gradient, and the gradient of its sum for a kernel that is all 3.
OPS = {
    "matmul": (lambda kernel: matmul_before_relu(ROWS, kernel), [[1], [2]]),
    "dense_relu": (lambda kernel: dense_relu([ROWS], kernel, 0.0, [0, 0], None, True), [[1], [2]]),
    "product": (lambda kernel: tfcurva.scatter_mul(kernel, [0, 0], dim=0), [[3], [3]]),
}


def open_files_in(folder):
    links = [os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")]
    return [link for link in links if link.startswith(str(folder))]


def test_a_stored_embedding_closes_its_files_after_a_traced_step(tmp_path):
    def train():
        layer = tfcurva.StoredEmbedding(9000, 5, memory=1, scratch=tmp_path)
        layer.write(np.arange(9000), np.zeros((9000, 5)))
        look_up = tf.function(lambda rows: tf.reduce_sum(layer(rows)))
        for rows in layer.read_ahead(tf.data.Dataset.range(4).batch(4), lambda rows: rows):
            with tf.GradientTape() as tape:
                loss = look_up(rows)
            tape.gradient(loss, layer.trainable_weights)
        assert (layer.read([0, 3]) < 0).all() and open_files_in(tmp_path)

    train()
    gc.collect()
    assert open_files_in(tmp_path) == []


def test_a_graph_keeps_its_gradients_while_it_lives_and_no_longer():
    def trace(op):
        kernel = tf.Variable([[3.0], [3.0]])
        return kernel, tf.function(lambda: op(tf.convert_to_tensor(kernel)), autograph=False).get_concrete_function()

    traces = {name: trace(op) for name, (op, _) in OPS.items()}
    gc.collect()
    handles = {}
    for name, (kernel, function) in traces.items():
        with tf.GradientTape() as tape:
            result = function()
        assert tape.gradient(result, kernel).numpy().tolist() == OPS[name][1]
        handles[name] = weakref.ref(kernel.handle)
    del traces, kernel, function, tape, result
    gc.collect()
    assert [name for name, handle in handles.items() if handle() is not None] == []
