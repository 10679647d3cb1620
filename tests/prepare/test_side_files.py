import json

import numpy as np
import pytest
import scipy.sparse
import xxhash
from support import RawStore, write_text

import tfcurva

X = np.float32([[0, 1], [1, 0], [1, 1], [0, 0]])


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(edges="0,1\n2,3\n", **options):
        tfcurva.import_graph("store", edges=write_text(tmp_path / "edges.csv", edges), overwrite=True, **options)
        return tfcurva.open_graph("store")

    return load


def test_features_come_as_arrays_or_json(load, tmp_path):
    np.save("x.npy", X.astype(int))
    scipy.sparse.save_npz("x.npz", scipy.sparse.coo_matrix(X))
    write_text(tmp_path / "x.json", "\ufeff" + json.dumps({str(i): X[i].tolist() for i in (3, 1, 0, 2)}))
    write_text(tmp_path / "ones.json", json.dumps({"0": [1], "1": [0, 0], "2": [1, 0], "3": []}))
    load(feature_files=["x.npy", "a=x.npz", "vertex:b=x.json", "c=ones.json", "label=x.npy"], index_lists=["c"])
    for name in ("feature", "a", "b", "c", "label"):
        np.testing.assert_array_equal(RawStore("store").feature(name), X)


def test_splits_come_as_ids_masks_or_an_archive(load, tmp_path):
    np.save("train.npy", [3, 0])
    np.savez("masks.npz", val_mask=np.uint8([0, 1, 0, 0]), test_mask=np.array([False, False, True, False]))
    write_text(tmp_path / "new.csv", "name,id\nx,2\ny,1\n")
    graph = load(split_files=["train.npy", "masks.npz", "fresh=new.csv"])
    assert {s: graph.split(s).tolist() for s in graph.splits} == {
        "train": [0, 3],
        "valid": [1],
        "test": [2],
        "fresh": [1, 2],
    }


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ("2,3\n4,5\n", {"feature_files": "x.npy"}, "x.npy are for the ids from 0 on, or from 1 on"),
        ("0,1\n", {"feature_files": "x.npy"}, "It has 4 rows"),
        ("0,1\n2,3\n", {"feature_files": "x.json"}, "x.json has nothing for vertex 2"),
        ("0,1\n", {"feature_files": "x.json"}, "x.json, id '1'.*--index_lists"),
        ("0,1\n", {"feature_files": "user:a=x.json"}, "vertex type 'user'"),
        ("0,1\n", {"split_files": "ids.txt"}, "ids.txt, entry 2: there is no vertex with the id '01'"),
        ("0,1\n", {"split_fractions": [0.9, 0.2, 0]}, "three shares"),
    ],
)
def test_a_side_file_that_does_not_fit_is_named(load, tmp_path, edges, options, message):
    np.save("x.npy", X)
    write_text(tmp_path / "x.json", '{"0": [1], "1": [1, 2]}')
    write_text(tmp_path / "ids.txt", "1\n01\n")
    with pytest.raises(tfcurva.InputError, match=message):
        load(edges, **options)


def test_drawn_splits_deal_out_the_labelled_vertices(arrays, tmp_path):
    source, drawn = {"edge_index": arrays["edge_index"], "label": np.arange(300) % 3 - 1}, []
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        tfcurva.import_graph(tmp_path / name, arrays=source, split_fractions=[0.7, 0.2, 0.1], seed=seed)
        drawn.append(
            [tfcurva.open_graph(tmp_path / name).split(split).tolist() for split in ("train", "valid", "test")]
        )
    assert drawn[0] == drawn[1] != drawn[2]
    labelled = np.flatnonzero(source["label"] >= 0).tolist()
    shares = np.digitize([xxhash.xxh3_64_intdigest(str(key).encode()) / 2**64 for key in labelled], [0.7, 0.9])
    assert drawn[0] == [np.compress(shares == share, labelled).tolist() for share in range(3)]


@pytest.mark.parametrize("dtype", ["uint32", "uint64"])
def test_raw_csr_files_are_read_and_their_sizes_checked(tmp_path, dtype):
    np.uint64([0, 2, 2, 3, 4]).tofile(tmp_path / "offset.bin")
    np.array([3, 1, 0, 3], dtype).tofile(tmp_path / "edges.bin")
    X.tofile(tmp_path / "features.bin")
    for name, options in (("told", {"index_dtype": dtype, "feature_dim": 2}), ("implied", {})):
        tfcurva.import_graph(tmp_path / name, arrays=tmp_path, **options)
        assert RawStore(tmp_path / name).edges() == [(0, 1), (0, 3), (2, 0), (3, 3)]
        np.testing.assert_array_equal(RawStore(tmp_path / name).feature(), X)
    for flag, value in (("index_dtype", {"uint32": "uint64", "uint64": "uint32"}[dtype]), ("feature_dim", 4)):
        with pytest.raises(tfcurva.InputError, match=f"--{flag}"):
            tfcurva.import_graph(tmp_path / "wrong", arrays=tmp_path, **{flag: value})
