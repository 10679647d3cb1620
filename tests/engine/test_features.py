import concurrent.futures

import ml_dtypes
import numpy as np
import pytest
from support import TINY_MEMORY, random_arrays, write_parquet

import tfcurva


def bits(array):
    return np.ascontiguousarray(array).view(np.uint32)


def read_through_ops(graph, ids):
    transform = tfcurva.MultiHopFeatureTransform([], [], dense_feature_names="feature", graph=graph)
    return transform.transform(ids)["dense"].numpy()[:, 0]


@pytest.fixture(scope="module", params=[1, 3, 127, 128, 513, 602, 1024, 1433, 9001])
def store_of_width(request, tmp_path_factory):
    path, arrays = tmp_path_factory.mktemp("width") / "store", random_arrays(vertices=257, width=request.param)
    arrays["feat"][0, 0], arrays["feat"][-1, -1] = -0.0, 1e-45
    tfcurva.import_graph(path, arrays=arrays)
    return path, arrays


def test_features_equal_the_source_bit_for_bit(store_of_width, reader):
    path, arrays = store_of_width
    random = np.random.default_rng(arrays["feat"].shape[1])
    # Nothing cached, part of it, and all.
    for memory in (TINY_MEMORY, 40_000 + arrays["feat"].nbytes // 2, "64MiB"):
        graph = tfcurva.open_graph(path, memory, reader=reader)
        for ids in ([256], np.arange(257), random.integers(257, size=20), random.integers(257, size=600)):
            expected = bits(arrays["feat"][ids])
            assert np.array_equal(bits(tfcurva.RingEngine(graph).read_features(ids)), expected)
            assert np.array_equal(bits(read_through_ops(graph, ids)), expected)
        assert (graph.stats()["feature_rows_cached"] == 0) == (memory == TINY_MEMORY)


@pytest.mark.parametrize("q_depth", [1, 3, 128])
def test_reads_of_every_length_survive_a_small_staging_buffer(tmp_path, reader, q_depth):
    arrays = random_arrays(vertices=20_000, width=75)
    tfcurva.import_graph(tmp_path / "store", arrays=arrays)
    engine = tfcurva.RingEngine(tmp_path / "store", q_depth, memory="2MiB", reader=reader)
    random = np.random.default_rng(0)
    for count in (30, 300, 1000, 3000, 30_000):
        ids = random.integers(20_000, size=count)
        np.testing.assert_array_equal(engine.read_features(ids), arrays["feat"][ids])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("width", [7, 16])  # Below and above the width that the processor converts at once.
def test_every_finite_half_float_widens_exactly(tmp_path, dtype, width):
    values = np.arange(1 << 16, dtype=np.uint16).view(dtype).astype(np.float32)
    features = np.resize(values[np.isfinite(values)], (10_000, width))
    arrays = {"edge_index": np.zeros((2, 0), int), "feat": features}
    tfcurva.import_graph(tmp_path / "store", arrays=arrays, dtype=np.dtype(dtype).name)
    read = tfcurva.RingEngine(tmp_path / "store").read_features(np.arange(10_000))
    np.testing.assert_array_equal(bits(read), bits(features))


def test_a_repeated_row_is_read_once(tmp_path, reader):
    tfcurva.import_graph(tmp_path / "store", arrays=random_arrays(vertices=100, width=1024))
    engine = tfcurva.RingEngine(tmp_path / "store", memory=TINY_MEMORY, reader=reader)
    engine.read_features([50, 10, 50, 90, 10, 50])
    assert (engine.graph.stats()["reads"], engine.graph.stats()["bytes_read"]) == (3, 3 * 4096)


def test_a_store_that_fits_is_read_once(tmp_path):
    tfcurva.generate(tmp_path / "store")
    engine = tfcurva.RingEngine(tmp_path / "store", memory="16MiB")
    engine.read_features([0])
    loaded = engine.graph.stats()["bytes_read"]
    engine.read_features(np.arange(10_000))
    assert engine.graph.stats()["bytes_read"] == loaded > 0


def test_the_engine_and_the_ops_share_one_graph(tmp_path):
    tfcurva.generate(tmp_path / "store", vertices=100)
    graph = tfcurva.open_graph(tmp_path / "store", TINY_MEMORY)
    tfcurva.RingEngine(tmp_path / "store").read_features([1, 2])
    read_through_ops(graph, [3, 4, 5])
    assert graph.stats()["feature_rows"] == 5


def test_results_adopt_the_engines_memory_and_outlive_it(store, arrays):
    rows = tfcurva.RingEngine(store, memory=TINY_MEMORY + 1).read_features([4, 2])
    assert not rows.flags.owndata
    np.testing.assert_array_equal(rows, arrays["feat"][[4, 2]])


def test_threads_may_share_an_engine(store, arrays, reader):
    engine = tfcurva.RingEngine(store, memory=TINY_MEMORY, reader=reader)
    wanted = np.random.default_rng(0).integers(300, size=(200, 50))
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(list(pool.map(engine.read_features, wanted)), arrays["feat"][wanted])


def test_ids_with_gaps_are_found_on_disk(tmp_path, reader):
    random = np.random.default_rng(0)
    ids = np.unique([-(2**63), 2**63 - 1, *random.integers(-(2**62), 2**62, 5000)])
    nodes = write_parquet(tmp_path / "nodes", id=ids, x=np.arange(len(ids), dtype=np.float32))
    tfcurva.import_graph(
        tmp_path / "store", nodes=nodes, edges=write_parquet(tmp_path / "edges", src=ids, dst=ids[::-1])
    )
    engine = tfcurva.RingEngine(tmp_path / "store", memory=TINY_MEMORY, reader=reader)
    rows = random.permutation(len(ids))
    np.testing.assert_array_equal(engine.read_features(ids[rows])[:, 0], rows)
    assert engine.sample_batch(ids[:2], [1])["ids"].tolist() == [ids[0], ids[1], ids[-1], ids[-2]]
    with pytest.raises(tfcurva.InputError, match=f"Unknown vertex id {ids[77] + 1} at position 1"):
        engine.read_features([ids[3], ids[77] + 1])


def test_integer_features_stay_exact(typed_store):
    assert tfcurva.RingEngine(typed_store).read_features([30, 15, 10], "city").tolist() == [[2**40], [0], [7]]


def test_bad_input_is_named_and_no_input_is_ordinary(graph):
    engine = tfcurva.RingEngine(graph)
    assert engine.read_features([]).shape == (0, 5)
    for ids, message in (([300], "vertex id 300"), ([-1], "vertex id -1"), ([1.5], "integers"), (["a"], "integers")):
        with pytest.raises(tfcurva.InputError, match=message):
            engine.read_features(ids)
    with pytest.raises(tfcurva.InputError, match="Unknown feature 'colour'"):
        engine.read_features([0], "colour")
    for setting, message in (({"q_depth": 0}, "q_depth"), ({"reader": "mmap"}, "'mmap'")):
        with pytest.raises(tfcurva.InputError, match=message):
            tfcurva.RingEngine(graph.path, **setting)
