import numpy as np
import pytest
import tensorflow as tf
from support import assert_drawn_from

from tfcurva.ops.dropout import dropout


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_elements_drop_independently_and_the_gradient_follows_the_mask(rate):
    values = tf.ones([1001, 200])
    with tf.GradientTape() as tape:
        tape.watch(values)
        result = dropout(values, rate, [1, 2])
    np.testing.assert_array_equal(tape.gradient(result, values), result)
    np.testing.assert_allclose(np.unique(result), [0, 1 / (1 - rate)], rtol=1e-6)
    kept, next_step = result.numpy() > 0, dropout(values, rate, [1, 3]).numpy() > 0
    pairs = {0: rate**2, 1: rate * (1 - rate), 2: rate * (1 - rate), 3: (1 - rate) ** 2}
    for first, second in ((kept[:, ::2], kept[:, 1::2]), (kept[:500], kept[501:]), (kept, next_step)):
        assert_drawn_from(2 * first + second, pairs)
