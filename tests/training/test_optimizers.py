import keras
import numpy as np
import pytest
import tensorflow as tf
from support import run_python

import tfcurva
from tfcurva.training.optimizers import LazyAdagrad, LazyAdam, LazySGD, state_name

RATE = 0.1
START = np.arange(12, dtype=np.float32).reshape(6, 2)
# Repeats, a row that rests and comes back, a step with no rows, and row 5, which is never used.
STEPS = [[0, 2, 2, 0, 2], [1], [], [4, 0, 3, 3], [0, 2]]
GRADIENTS = [
    np.random.default_rng(step).normal(size=(len(rows), 2)).astype("float32") for step, rows in enumerate(STEPS)
]


def adam(state, gradient, step, amsgrad=False):
    state["mean"] = 0.9 * state.get("mean", 0) + 0.1 * gradient
    state["square"] = 0.5 * state.get("square", 0) + 0.5 * gradient**2
    state["largest"] = np.maximum(state.get("largest", 0), state["square"])
    square = state["largest" if amsgrad else "square"]
    return -RATE * state["mean"] / (1 - 0.9**step) / np.sqrt(square / (1 - 0.5**step))


def adagrad(state, gradient, _):
    state["sum"] = state.get("sum", 0.1) + gradient**2
    return -RATE * gradient / np.sqrt(state["sum"])


def momentum(state, gradient, _, nesterov=False):
    state["velocity"] = 0.8 * state.get("velocity", 0) - RATE * gradient
    return 0.8 * state["velocity"] - RATE * gradient if nesterov else state["velocity"]


CASES = {
    "adam": (LazyAdam, {"beta_2": 0.5}, adam),
    "amsgrad": (LazyAdam, {"beta_2": 0.5, "amsgrad": True}, lambda *values: adam(*values, amsgrad=True)),
    "adagrad": (LazyAdagrad, {}, adagrad),
    "sgd": (LazySGD, {}, lambda _, gradient, __: -RATE * gradient),
    "momentum": (LazySGD, {"momentum": 0.8}, momentum),
    "nesterov": (LazySGD, {"momentum": 0.8, "nesterov": True}, lambda *values: momentum(*values, nesterov=True)),
}


def row_by_row(rule):
    table, states = START.astype(float), [{} for _ in START]
    for step, (rows, gradient) in enumerate(zip(STEPS, GRADIENTS, strict=True), 1):
        for row in set(rows):
            table[row] += rule(states[row], gradient[np.equal(rows, row)].sum(0), step)
    return table


def train_by_lookups(optimizer, jit_compile=False):
    table = keras.Variable(START)

    signature = [tf.TensorSpec([None], tf.int64), tf.TensorSpec([None, 2])]

    @tf.function(input_signature=signature, jit_compile=jit_compile, autograph=False)
    def step(rows, gradient):
        with tf.GradientTape() as tape:
            loss = optimizer.scale_loss(tf.reduce_sum(keras.ops.take(table, rows, axis=0) * gradient))
        optimizer.apply(tape.gradient(loss, [table]), [table])

    optimizer.build([table])
    for rows, gradient in zip(STEPS, GRADIENTS, strict=True):
        step(np.array(rows, np.int64), gradient)
    return table


@pytest.mark.parametrize("case", CASES)
def test_each_row_follows_the_formula_at_the_steps_that_use_it(case):
    kind, options, rule = CASES[case]
    np.testing.assert_allclose(train_by_lookups(kind(RATE, **options)), row_by_row(rule), atol=1e-4)


def test_rows_rest_under_xla_and_under_loss_scaling_too():
    compiled = train_by_lookups(LazyAdam(RATE, beta_2=0.5), jit_compile=True)
    scaled = train_by_lookups(keras.optimizers.LossScaleOptimizer(LazyAdam(RATE, beta_2=0.5)))
    np.testing.assert_allclose([compiled, scaled], [row_by_row(adam)] * 2, atol=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_dense_gradients_and_the_state_are_those_of_keras(case):
    kind, options, _ = CASES[case]
    lazy = kind(RATE, **options)
    states = []
    for optimizer in (lazy, getattr(keras.optimizers, state_name(lazy))(RATE, **options)):
        table = keras.Variable(START)
        for gradient in (tf.sin(START), tf.zeros_like(START)):
            optimizer.apply([gradient], [table])
        states.append([variable.numpy() for variable in (table, *optimizer.variables)])
    np.testing.assert_equal(*states)


def test_adam_on_many_variables_follows_its_formula():
    variables, optimizer = [keras.Variable(START) for _ in range(70)], LazyAdam(RATE, beta_2=0.5)
    expected, state = np.array([START] * 70, float), {}
    for step, gradients in enumerate(np.random.default_rng(0).uniform(1, 2, (3, 70, 6, 2)).astype("float32"), 1):
        optimizer.apply(list(map(tf.constant, gradients)), variables)
        expected += adam(state, gradients, step)
    np.testing.assert_allclose([variable.numpy() for variable in variables], expected, atol=1e-5)


@pytest.mark.parametrize("kind", [LazyAdam, LazyAdagrad, LazySGD])
def test_no_tensor_of_a_step_has_the_size_of_the_table(kind):
    model = tfcurva.VertexEmbedding(1009, 4)
    model.compile(kind())
    model.optimizer.build(model.trainable_weights)
    batch = {name: tf.constant([[1], [7]], tf.int64) for name in ("target", "context", "negative")}
    graph = tf.function(model.train_step, autograph=False).get_concrete_function(batch).graph
    assert [op.type for op in graph.get_operations() for output in op.outputs if output.shape == (1009, 4)] == []


def test_an_embedding_layer_reads_its_table_without_a_copy_after_a_step():
    table = train_by_lookups(LazyAdam())
    first, second = (np.from_dlpack(tf.convert_to_tensor(table)) for _ in range(2))
    assert np.shares_memory(first, second)


def test_a_saved_model_comes_back_with_its_lazy_optimizer(tmp_path):
    model = tfcurva.VertexEmbedding(9, 4)
    model.compile(LazyAdam(0.5))
    batch = {name: tf.constant([[row]], tf.int64) for row, name in enumerate(("target", "context", "negative"))}
    model.fit(tf.data.Dataset.from_tensors(batch), shuffle=False, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras").optimizer
    assert type(loaded) is LazyAdam
    np.testing.assert_equal(*([one.numpy() for one in saved.variables] for saved in (loaded, model.optimizer)))


MIRRORED = """
import sys
import numpy as np, tensorflow as tf, tfcurva
from tfcurva.training.optimizers import LazyAdam

cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
ids = np.random.default_rng(0).integers(40, size=(3, 24, 1))
pairs = tf.data.Dataset.from_tensor_slices(dict(zip(("target", "context", "negative"), ids)))
tables = []
for strategy, batch_size in ((None, 8), ("mirrored", 4)):
    trainer = tfcurva.KerasTrainer(
        tfcurva.VertexEmbedding, None, None, {"embedding_size": 40, "embedding_dim": 4}, strategy, seed=0
    )
    trainer.get_optimizer = lambda: LazyAdam(0.1)
    trainer.train(model_dir=f"{sys.argv[1]}/{strategy}", inputs_fn=lambda **_: pairs.batch(batch_size), train_verbose=0)
    table = trainer.model.weights[0].value
    tables += [copy.numpy() for copy in getattr(table, "values", [table])]
assert len(tables) == 3 and np.abs(tables[0]).max() > 0.2
np.testing.assert_allclose(tables[1:], [tables[0]] * 2, atol=1e-5)
"""


@pytest.mark.slow
def test_two_replicas_make_the_step_of_one_batch_twice_the_size(tmp_path):
    run_python("-c", MIRRORED, tmp_path, timeout=240)
