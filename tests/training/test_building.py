import keras
import pytest

import tfcurva
from tfcurva.models.stack import ConvolutionStack


class LateConv(tfcurva.Convolution):
    """Leaves its dense layer to make its weights at the first call."""

    def create_weights(self, width):
        self.dense = keras.layers.Dense(self.units)

    def convolve(self, block, rows, training=None):
        return self.dense(tfcurva.gather_reduce(rows, block.neighbors, offsets=block.offsets, reduce="mean"))


@pytest.mark.parametrize(("model", "is_traced"), [("sage", False), (f"{__name__}:LateConv", True)])
def test_train_traces_a_step_to_build_its_model_only_if_weights_are_missing(
    learnable_store, monkeypatch, model, is_traced
):
    traced, step = [], ConvolutionStack.test_step

    def test_step(self, data):
        traced.append(self)
        return step(self, data)

    monkeypatch.setattr(ConvolutionStack, "test_step", test_step)
    tfcurva.train(learnable_store, model=model, fanouts=[3], epochs=1, baselines=False, progress=False)
    assert bool(traced) == is_traced
