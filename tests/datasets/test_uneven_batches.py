"""A sweep is planned from the first batch, and again when later ones turn out much larger."""

import numpy as np
import pytest
from support import to_numpy

import tfcurva

VERTICES, BATCH, DEGREE = 4096, 64, 12


def import_graph(path, first_source):
    """The vertices before `first_source` have no edge."""
    random = np.random.default_rng(0)
    sources = np.repeat(np.arange(first_source, VERTICES), DEGREE)
    edge_index = np.stack([sources, random.integers(BATCH, VERTICES, len(sources))])
    tfcurva.import_graph(path, arrays={"edge_index": edge_index, "feat": random.random((VERTICES, 8), np.float32)})
    return path


def epoch_and_windows(load, store, memory, plan):
    graph = tfcurva.open_graph(store, memory, plan=plan)
    batches = load(graph, fanouts=[5, 5], batch_size=BATCH, shuffle=False, seed=0)
    return to_numpy(batches), graph.stats()["windows"]


@pytest.mark.parametrize("load", [tfcurva.batches, tfcurva.numpy_batches])
def test_a_first_batch_of_isolated_vertices_does_not_make_the_windows_long(tmp_path, load):
    even, uneven = import_graph(tmp_path / "even", 0), import_graph(tmp_path / "uneven", BATCH)
    _, even_windows = epoch_and_windows(load, even, "600KB", "sweep")
    batches, windows = epoch_and_windows(load, uneven, "600KB", "sweep")
    assert len(batches[0]["neighbors_0"]) == 0
    # The last window of either may be one of the next epoch, which is read ahead.
    assert windows + 1 >= even_windows > 3
    np.testing.assert_equal(batches, epoch_and_windows(load, uneven, "64MB", "direct")[0])
