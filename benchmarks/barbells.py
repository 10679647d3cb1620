"""A task that a bottleneck decides: one clique of each barbell must tell the class that only the other carries."""

import itertools

import numpy as np

_CLIQUE, _CLASSES = 6, 4


def barbells(count: int, seed: int = 0) -> dict[str, np.ndarray]:
    """Arrays to import as undirected. Vertices 5 and 6 of each barbell are its gates. Half of the barbells test."""
    size, classes = 2 * _CLIQUE, np.random.default_rng(seed).integers(_CLASSES, size=count)
    clique = np.array(list(itertools.combinations(range(_CLIQUE), 2)))
    one = np.concatenate([clique, clique + _CLIQUE, [[_CLIQUE - 1, _CLIQUE]]])
    ids = np.arange(count * size).reshape(count, size)
    features = np.zeros((count, size, _CLASSES + 1), np.float32)
    features[:, _CLIQUE + 1 :, :-1], features[..., -1] = np.eye(_CLASSES)[classes, None], 1
    asked = ids[:, : _CLIQUE - 1]
    return {
        "edge_index": ids[:, one].reshape(-1, 2).T,
        "feat": features.reshape(count * size, -1),
        "label": classes.repeat(size),
        "train": asked[: count // 2].reshape(-1),
        "test": asked[count // 2 :].reshape(-1),
    }
