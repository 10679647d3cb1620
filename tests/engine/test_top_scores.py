"""The fused search, against a full sort."""

import numpy as np
import pytest
import scipy.sparse

from tfcurva.errors import InputError
from tfcurva.inference.search import as_lists
from tfcurva.kernels import _engine


@pytest.mark.parametrize("seed", range(12))
def test_the_best_targets_are_those_of_a_stable_sort(seed):
    random = np.random.default_rng(seed)
    sources, count, width, k = (int(random.integers(1, most)) for most in (300, 1500, 70, 40))
    count = 5 if seed == 0 else count
    queries, rows = (random.integers(-2, 3, (size, width)).astype(np.float32) for size in (sources, count))
    targets = np.sort(random.choice(3 * count, count, replace=False))
    is_left_out = random.random((sources, 3 * count)) < 0.2
    table = np.c_[np.where(is_left_out[:, targets], -np.inf, queries @ rows.T), np.full((sources, k), -np.inf)]
    order = np.argsort(-table, axis=1, kind="stable")[:, :k]
    for is_fused in (True, False):
        top = _engine.TopScores(as_lists(scipy.sparse.csr_array(is_left_out)), k)
        for part in np.array_split(np.arange(count), 3):
            if is_fused:
                top.add_products(queries, rows[part], targets[part])
            else:
                top.add_scores(queries @ rows[part].T, targets[part])
        scores, found = top.best()
        np.testing.assert_array_equal(scores, np.take_along_axis(table, order, 1))
        np.testing.assert_array_equal(found[np.isfinite(scores)], targets[order[np.isfinite(scores)]])


def test_arrays_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="offsets"):
        _engine.TopScores((np.array([0, 2]), np.array([1])), 1)
    top = _engine.TopScores((np.array([0, 1]), np.array([1])), 1)
    with pytest.raises(InputError, match="matrix of 1 by 3"):
        top.add_products(np.ones((2, 3), np.float32), np.ones((4, 3), np.float32), np.arange(4))
