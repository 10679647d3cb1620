import numpy as np
import pytest
import scipy.sparse
from support import RawStore, random_arrays

import tfcurva
from tfcurva.prepare import database


@pytest.fixture
def load(tmp_path):
    def load(arrays, **options):
        tfcurva.import_graph(tmp_path / "store", arrays=arrays, overwrite=True, **options)
        return RawStore(tmp_path / "store")

    return load


def test_arrays_are_stored_as_given(store, arrays):
    raw = RawStore(store)
    assert raw.edges() == sorted(map(tuple, arrays["edge_index"].T.tolist()))
    np.testing.assert_array_equal(raw.feature(), arrays["feat"])
    np.testing.assert_array_equal(raw.feature("label")[:, 0], arrays["label"])


def test_csr_files_in_small_chunks_give_the_same_store(load, store, arrays, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_CHUNK_BYTES", 1000)
    sources, targets = arrays["edge_index"][:, np.argsort(arrays["edge_index"][0])]
    files = {**arrays, "indptr": np.searchsorted(sources, np.arange(301)), "indices": targets.astype(np.uint32)}
    del files["edge_index"]
    scipy.sparse.save_npz(tmp_path / "feat.npz", scipy.sparse.coo_matrix(files.pop("feat")))
    for name, array in files.items():
        np.save(tmp_path / name, array)
    assert load(tmp_path).checksums() == RawStore(store).checksums()


def test_a_sparse_adjacency_brings_its_weights(load):
    assert load({"adjacency": scipy.sparse.csc_array([[0, 2.5], [1, 0]])}).edges() == [(0, 1, 2.5), (1, 0, 1)]
    assert load({"adjacency": scipy.sparse.csr_array([[0, 1], [0, 0]])}, undirected=True).edges() == [(0, 1), (1, 0)]


def test_edge_features_follow_their_edges(load):
    raw = load({"edge_index": [[1, 0], [0, 2]], "edge_feat": [[1.0, 10], [0, 2]], "feat_zone": [5, 6, 7]}, reverse=True)
    assert raw.edges() == [(0, 1), (2, 0)]
    assert raw.feature(types="edge_types").tolist() == [[1, 10], [0, 2]]
    assert (raw.feature("zone").dtype, raw.feature("zone").tolist()) == (np.int64, [[5], [6], [7]])


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_a_mask_is_not_taken_for_ids(load, dtype):
    raw = load({"edge_index": [[0], [3]], "train": np.array([0, 0, 1, 1], dtype)})
    assert tfcurva.open_graph(raw.path).split("train").tolist() == [2, 3]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"edge_index": [[0, 5], [1, 1]], "feat": np.ones((3, 2))}, r"`edge_index`\[0\], row 1 .* holds 5"),
        ({"edge_index": [[0], [-1]]}, "holds -1"),
        ({"edge_index": [[0.5], [1.0]]}, "integer vertex ids"),
        ({"edge_index": [[0, 1], [1, 2], [2, 0]]}, r"shape \(2, edges\)"),
        ({"indptr": [0, 2, 1, 2], "indices": [0, 1]}, "never fall, but does at row 2"),
        ({"indptr": [0, 1], "indices": [0, 0]}, "must run from 0 to 2"),
        ({"indptr": [0, 1], "indices": [0], "feat": np.ones((2, 2))}, "`feat` has 2 rows, but there are 1"),
        ({"edge_index": [[0], [1]], "feat": [[1.0], [np.inf]]}, r"`feat`, row 1 .* holds inf"),
        ({"edge_index": [[0], [1]], "weight": [np.nan]}, "`weight`, row 0"),
        ({"edge_index": [[0], [1]], "weight": [1, 2]}, "`weight` has 2 rows"),
        ({"edge_index": [[0], [1]], "train": [2]}, "`train`, row 0"),
        ({"edge_index": [[0], [1]], "label": ["a", "b"]}, "`label` must be an array of numbers"),
        ({"edge_index": [[0], [1]], "features": [1, 2]}, "Unknown array 'features'"),
        ({"feat": np.ones((2, 2))}, "exactly one form"),
    ],
)
def test_bad_arrays_are_named(load, arrays, message):
    with pytest.raises(tfcurva.InputError, match=message):
        load(arrays)


def test_a_truncated_file_is_named(load, tmp_path):
    np.save(tmp_path / "edge_index.npy", np.zeros((2, 100), int))
    (tmp_path / "edge_index.npy").write_bytes((tmp_path / "edge_index.npy").read_bytes()[:-9])
    with pytest.raises(tfcurva.InputError, match=r"Cannot read .*edge_index\.npy"):
        load(tmp_path)


def test_edges_that_need_no_sorting_give_the_same_store(tmp_path, monkeypatch):
    monkeypatch.setattr("tfcurva.prepare.database._CHUNK_BYTES", 640)  # Lists then span chunks.
    sources, targets = random_arrays(edges=500)["edge_index"]
    order = np.lexsort((targets, sources))
    indptr = np.searchsorted(sources[order], np.arange(301))
    turned_once = np.roll(order, 10)  # Only the seam between two chunks is out of order.
    forms = {
        "shuffled": {"edge_index": [sources, targets]},
        "seam": {"edge_index": [sources[turned_once], targets[turned_once]]},
        "sorted": {"indptr": indptr.astype(np.uint64), "indices": targets[order]},
    }
    for name, arrays in forms.items():
        tfcurva.import_graph(tmp_path / name, arrays={**arrays, "num_vertices": 300})
        assert RawStore(tmp_path / name).edges() == list(zip(sources[order], targets[order], strict=True))
        assert RawStore(tmp_path / name).checksums() == RawStore(tmp_path / "shuffled").checksums()


def test_a_bad_edge_ends_the_writing_of_features(load, monkeypatch):
    def endless(rows, options):
        while True:
            yield np.ones((1, 2), np.float32)

    monkeypatch.setattr("tfcurva.prepare.arrays.graph.checked_features", endless)
    with pytest.raises(tfcurva.InputError, match="holds 5"):
        load({"edge_index": [[0], [5]], "feat": np.ones((3, 2))})
