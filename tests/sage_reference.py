"""The SAGE formulas in NumPy, and batches to try them on."""

import numpy as np
from support import to_numpy

import tfcurva

AGGREGATORS = ["mean", "meanpool", "maxpool", "gcn"]


def randomise(layer):
    random = np.random.default_rng(0)
    layer.set_weights([random.normal(0, 0.5, weight.shape) for weight in layer.weights])


def affine(dense, rows):
    return rows @ dense.kernel.numpy() + dense.bias.numpy()


def reference(layer, name, x, neighbours):
    """One vertex, straight from the formulas."""
    aggregator = layer.aggregator
    if name == "gcn":
        return affine(aggregator.dense, (x + neighbours.sum(0)) / (len(neighbours) + 1))
    if name.endswith("pool"):
        neighbours = np.maximum(affine(aggregator.pool, neighbours), 0)
    pooled = (np.max if name == "maxpool" else np.mean)(neighbours, 0) if len(neighbours) else np.zeros_like(x)
    return affine(aggregator.dense, np.concatenate([x, pooled]) if aggregator.use_concat_in_aggregator else x + pooled)


def sample(graph, layout, seeds, weighted):
    transform = tfcurva.MultiHopFeatureTransform([[0], [0]], [3, 2], weighted, "feature", layout=layout, graph=graph)
    (batch,) = to_numpy([transform.transform(seeds, seed=0)])
    random = np.random.default_rng(1)
    return {key: random.random(value.shape, np.float32) if "weight" in key else value for key, value in batch.items()}
