import numpy as np
import pytest
import scipy.sparse
from support import RawStore, random_arrays

import tfcurva

COUNT, EDGES = 3000, 30_000


def exact_means(arrays, rows):
    weights = arrays.get("weight", np.ones(EDGES))
    matrix = scipy.sparse.csr_array((weights.astype(np.float64), tuple(arrays["edge_index"])), (COUNT, COUNT))
    totals = matrix.sum(axis=1)
    return (matrix @ rows)[totals > 0] / totals[totals > 0, None], totals > 0


def read(store, name):
    return tfcurva.open_graph(store).read_field(np.arange(COUNT), name)


@pytest.mark.parametrize(
    ("dtype", "weighted", "tolerance"),
    [(None, False, 1e-5), (None, True, 1e-5), ("float16", False, 2e-3), ("int8", True, 0.02)],
)
def test_means_equal_a_sparse_product_whatever_the_memory(tmp_path, dtype, weighted, tolerance):
    arrays = random_arrays(vertices=COUNT, edges=EDGES, width=75)
    if weighted:
        arrays["weight"] = np.random.default_rng(0).integers(4, size=EDGES).astype(np.float32)
    tfcurva.import_graph(tmp_path / "plain", arrays=arrays)
    for name, memory in (("tight", 720_000), ("ample", "1GB")):
        report = tfcurva.pack(tmp_path / "plain", tmp_path / name, dtype=dtype, neighbor_mean=True, memory=memory)
        assert report["neighbor_mean"] == ["feature"]
    assert RawStore(tmp_path / "tight").checksums() == RawStore(tmp_path / "ample").checksums()
    expected, has_neighbors = exact_means(arrays, read(tmp_path / "tight", "feature"))
    np.testing.assert_allclose(read(tmp_path / "tight", "#mean:feature")[has_neighbors], expected, atol=tolerance)
    assert not has_neighbors.all() and tfcurva.open_graph(tmp_path / "tight").features == {"feature": 75}


def test_means_follow_another_packing_and_do_not_outlive_their_edges(tmp_path, caplog):
    arrays = random_arrays(vertices=COUNT, edges=EDGES)
    tfcurva.import_graph(tmp_path / "plain", arrays=arrays)
    tfcurva.pack(tmp_path / "plain", tmp_path / "once", neighbor_mean=True)
    assert RawStore(tmp_path / "once").manifest["version"] == 1
    for dtype in (None, "bfloat16"):
        tfcurva.pack(tmp_path / "once", tmp_path / "twice", fanouts=[2], dtype=dtype, overwrite=True)
        expected, has_neighbors = exact_means(arrays, read(tmp_path / "twice", "feature"))
        found = read(tmp_path / "twice", "#mean:feature")[has_neighbors]
        np.testing.assert_allclose(found, expected, atol=0.02 if dtype else 1e-5)
    tfcurva.rewire(tmp_path / "once", tmp_path / "rewired", loops=1)
    assert "neighbor_mean" not in tfcurva.info(tmp_path / "rewired") and "old edges" in caplog.text
    assert {path.name for path in (tmp_path / "rewired").glob("*.bin")} == set(
        RawStore(tmp_path / "rewired").checksums()
    )


def test_a_store_that_can_have_no_means_is_refused_at_once(typed_store, tmp_path):
    tfcurva.import_graph(tmp_path / "bare", arrays={"edge_index": [[0], [1]], "label": [0.5, 1.5]})
    for store, message in ((typed_store, "one vertex type"), (tmp_path / "bare", "numbers to average")):
        with pytest.raises(tfcurva.InputError, match=message):
            tfcurva.pack(store, tmp_path / "packed", neighbor_mean=True)
    assert not (tmp_path / "packed").exists()
