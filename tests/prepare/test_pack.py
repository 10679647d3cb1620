import datasketch
import numpy as np
import pytest
import scipy.sparse
from support import RawStore, random_arrays

import tfcurva
from tfcurva.prepare.pack.visits import NO_SIGNATURE, Topology, minhash_values
from tfcurva.store.manifest import read_manifest


@pytest.fixture(scope="module")
def sparse_arrays():
    return {**random_arrays(vertices=2000, edges=6000, width=75), "train": np.arange(0, 2000, 40)}


@pytest.fixture(scope="module")
def plain(sparse_arrays, tmp_path_factory):
    path = tmp_path_factory.mktemp("pack") / "plain"
    tfcurva.import_graph(path, arrays=sparse_arrays)
    return path


def adjacency(arrays):
    return scipy.sparse.csr_array((np.ones(6000), tuple(arrays["edge_index"])), (2000, 2000))


def expected_visits(arrays, fanouts):
    matrix, visits = adjacency(arrays), np.isin(np.arange(2000), arrays["train"]) * 1.0
    for fanout in fanouts:
        visits = visits + (visits * np.minimum(1, fanout / np.maximum(matrix.sum(axis=1), 1))) @ matrix
    return visits


def rows_of(store):
    raw = RawStore(store)
    return raw.array(raw.manifest["vertex_types"][0]["features"]["feature"]["row_of_vertex"])[:, 0]


@pytest.mark.parametrize("chunk_edges", [50, 10**6])
def test_visits_equal_sparse_matrix_products(plain, sparse_arrays, chunk_edges):
    visits = Topology(plain, read_manifest(plain), chunk_edges).expected_visits(sparse_arrays["train"], [3, 2])
    np.testing.assert_allclose(visits, expected_visits(sparse_arrays, [3, 2]), rtol=1e-5)


def test_visits_are_what_sampling_offline_approaches(plain, sparse_arrays):
    engine, seeds, counts = tfcurva.RingEngine(plain), sparse_arrays["train"], np.zeros(2000)
    for seed in range(2000):
        batch = engine.sample_batch(seeds, [2], seed)
        np.add.at(counts, batch["ids"][np.concatenate([batch["seed_rows"], batch["neighbors_0"]])], 1 / 2000)
    np.testing.assert_allclose(
        counts, Topology(plain, read_manifest(plain), 999).expected_visits(seeds, [2]), atol=0.06
    )


def test_signatures_equal_datasketchs(plain, sparse_arrays):
    seeds, step = sparse_arrays["train"], adjacency(sparse_arrays) + scipy.sparse.eye_array(2000)
    signatures = Topology(plain, read_manifest(plain), 100).signatures(seeds, minhash_values(seeds), hops=2)
    reaches = (step @ step).toarray()[seeds] > 0
    for vertex in range(0, 2000, 3):
        sketch = datasketch.MinHash(num_perm=1, hashfunc=int, scheme="affine32")
        for seed in seeds[reaches[:, vertex]]:
            sketch.update(seed)
        assert signatures[vertex] == sketch.hashvalues[0]
    assert 0 < np.mean(signatures == NO_SIGNATURE) < 1


@pytest.mark.parametrize("minhash", [False, True])
def test_hot_rows_come_first_and_unreached_ones_last(plain, sparse_arrays, tmp_path, minhash):
    report = tfcurva.pack(plain, tmp_path / "packed", fanouts=[3, 2], memory=700_000, minhash=minhash)
    visits = expected_visits(sparse_arrays, [3, 2])[np.argsort(rows_of(tmp_path / "packed"))]
    assert (np.diff(visits[:100]) < 1e-5).all()
    assert report["unreached_vertices"] == np.sum(visits == 0) > 0
    assert not visits[-report["unreached_vertices"] :].any()
    assert report["hit_rate"]["after"] > report["hit_rate"]["before"]
    assert report["reads_per_batch"]["after"] < report["reads_per_batch"]["before"]


def test_packing_again_keeps_every_value_and_shares_the_other_files(plain, sparse_arrays, tmp_path):
    tfcurva.pack(plain, tmp_path / "once", memory=700_000)
    tfcurva.pack(tmp_path / "once", tmp_path / "twice", fanouts=[1], split="test", dtype="float16")
    for name, dtype in (("once", np.float32), ("twice", np.float16)):
        tfcurva.verify(tmp_path / name)
        assert {path.name for path in (tmp_path / name).glob("*.bin")} == set(RawStore(tmp_path / name).checksums())
        stored = tfcurva.RingEngine(tmp_path / name).read_features(np.arange(2000))
        np.testing.assert_array_equal(stored, sparse_arrays["feat"].astype(dtype))
        assert (tmp_path / name / "edges0.neighbors.bin").samefile(plain / "edges0.neighbors.bin")
    assert [stage["stage"] for stage in tfcurva.info(tmp_path / "twice")["history"]] == ["import", "pack", "pack"]


def test_a_store_with_no_split_or_features_packs_too(tmp_path):
    tfcurva.import_graph(tmp_path / "bare", arrays={"edge_index": [[0], [1]]})
    assert tfcurva.pack(tmp_path / "bare", tmp_path / "bare", overwrite=True)["unreached_vertices"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory": "100KB"}, "needs --memory of 677.96 KiB"),
        ({"split": "dev"}, "Unknown split"),
        ({"fanouts": [0]}, "fanouts"),
    ],
)
def test_bad_settings_are_refused_at_once(plain, tmp_path, options, message):
    with pytest.raises(tfcurva.InputError, match=message):
        tfcurva.pack(plain, tmp_path / "packed", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("dtype", "memory"), [("float32", "700KiB"), ("int8", "1GiB")])
def test_packing_on_import_gives_the_files_of_importing_and_packing(sparse_arrays, tmp_path, dtype, memory):
    arrays = {**sparse_arrays, "feat_zone": np.arange(2000) % 7}
    options = {"arrays": arrays, "dtype": dtype, "with_reverse": True}
    tfcurva.import_graph(tmp_path / "plain", **options)
    tfcurva.pack(tmp_path / "plain", tmp_path / "twice", fanouts=[3, 2])
    tfcurva.import_graph(tmp_path / "once", pack=[3, 2], memory=memory, **options)
    once, twice = RawStore(tmp_path / "once"), RawStore(tmp_path / "twice")
    assert sorted(once.checksums().values()) == sorted(twice.checksums().values())
    for name in ("feature", "zone"):
        rows = [tfcurva.open_graph(tmp_path / one).read_field(np.arange(2000), name) for one in ("once", "plain")]
        np.testing.assert_array_equal(*rows)


def test_packing_on_import_follows_splits_that_are_drawn(sparse_arrays, tmp_path):
    arrays = {name: sparse_arrays[name] for name in ("edge_index", "feat", "label")}
    tfcurva.import_graph(tmp_path / "store", arrays=arrays, split_fractions=[0.01, 0.5, 0.49], pack=[2])
    visits = expected_visits({**arrays, "train": tfcurva.open_graph(tmp_path / "store").split("train")}, [2])
    assert set(rows_of(tmp_path / "store")[visits > 0]) == set(range(np.count_nonzero(visits)))


def test_tables_are_not_packed_on_import(tmp_path):
    with pytest.raises(tfcurva.InputError, match="run `tfcurva pack` next"):
        tfcurva.import_graph(tmp_path / "store", edges="edges.csv", pack=[10])
