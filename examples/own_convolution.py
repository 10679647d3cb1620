"""A new convolution as one small class, trained by `train`: python examples/own_convolution.py STORE MODEL_DIR

With this folder on PYTHONPATH, `evaluate`, exact `predict` and `export` then work on MODEL_DIR as on any other.
A built-in convolution is the same class as one file in tfcurva/layers/conv, plus one line in models/registry.py.
"""

import tensorflow as tf
from absl import app

import tfcurva


class MeanMaxConv(tfcurva.Convolution):
    """`W (x | mean(neighbours) | max(neighbours))`. The base class adds dropout, the bias and the activation."""

    def create_weights(self, width: int) -> None:
        self.kernel = self.add_weight((3 * width, self.units), name="kernel")

    def convolve(self, block: tfcurva.Block, rows: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        own = rows[: tf.size(block.offsets) - 1]
        mean = tfcurva.gather_reduce(rows, block.neighbors, offsets=block.offsets, reduce="mean")
        largest = tfcurva.gather_reduce(rows, block.neighbors, offsets=block.offsets, reduce="max")
        return self.add_edges(tf.concat([own, mean, largest], 1) @ self.kernel, block)


def main(arguments: list[str]) -> None:
    # `train` imports this file again by its name, which would define any flag twice.
    if len(arguments) != 3:
        raise app.UsageError("Give a store with labels, and a directory for the model.")
    _, store, model_dir = arguments
    settings = {"epochs": 5, "batch_size": 128, "baselines": False}
    results = tfcurva.train(store, model="own_convolution:MeanMaxConv", model_dir=model_dir, **settings)
    print("test accuracy:", results["test_accuracy"])


if __name__ == "__main__":
    app.run(main)
