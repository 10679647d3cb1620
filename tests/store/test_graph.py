import numpy as np
import pytest
from support import write_parquet, write_text

import tfcurva
from tfcurva.store.memory import memory_bytes


def test_a_graph_describes_itself(graph, arrays):
    assert (graph.num_vertices, graph.num_edges, graph.features, graph.num_classes) == (300, 3000, {"feature": 5}, 3)
    np.testing.assert_array_equal(graph.split("train"), arrays["train"])
    with pytest.raises(tfcurva.InputError, match=r"'dev'.*test, train, valid"):
        graph.split("dev")


def test_ids_from_0_need_no_map(store):
    assert not [path for path in store.iterdir() if "keys" in path.name]


def test_integer_ids_that_are_unique_across_types_are_kept(typed_store):
    graph = tfcurva.open_graph(typed_store)
    assert graph.ids([35, "10"]).tolist() == graph.keys([35, 10]).tolist() == [35, 10]
    assert sorted(graph.split("train")) == [10, 15, 30, 40]
    with pytest.raises(tfcurva.InputError, match="of type 'user' with the key 35"):
        graph.ids([35], type="user")
    with pytest.raises(tfcurva.InputError, match="Unknown vertex id 11"):
        graph.keys([11])


def test_text_keys_translate_both_ways(tmp_path):
    keys = ["007", "7", "0E0", "Zürich", "a b", "it's", "東京", "NA"]
    tfcurva.import_graph(tmp_path / "store", edges=write_parquet(tmp_path / "edges", src=keys, dst=keys[::-1]))
    graph = tfcurva.open_graph(tmp_path / "store")
    ids = graph.ids(keys)
    assert sorted(ids) == list(range(len(keys)))
    assert graph.keys(ids.reshape(2, 4)).tolist() == [keys[:4], keys[4:]]
    with pytest.raises(tfcurva.InputError, match="'07'"):
        graph.ids(["07"])


def test_ids_that_repeat_across_types_are_assigned(tmp_path):
    edges = write_text(tmp_path / "edges.csv", "src,dst\n0,0\n1,5\n1,9\n")
    tfcurva.import_graph(tmp_path / "store", edges=f"paper:by:author={edges}")
    graph = tfcurva.open_graph(tmp_path / "store")
    assert graph.ids([0, 1], type="paper").tolist() == [0, 1]
    assert graph.ids([0, 5, 9], type=1).tolist() == [2, 3, 4]
    assert graph.keys(range(5)).tolist() == [0, 1, 0, 5, 9]
    with pytest.raises(tfcurva.InputError, match="Pass `type=`"):
        graph.ids([0])


def test_sizes_read_as_people_write_them():
    assert [memory_bytes(size) for size in ("512MiB", "2GB", "1.5 GiB", 4096)] == [512 << 20, 2 * 10**9, 3 << 29, 4096]
    assert memory_bytes(None) > 0
    for size in ("lots", "-1GiB", 0):
        with pytest.raises(tfcurva.InputError, match="512MiB"):
            memory_bytes(size)


def test_start_service_sets_the_default_graph(store):
    with pytest.raises(tfcurva.InputError, match="start_service"):
        tfcurva.VertexDataset([0], 4)
    tfcurva.start_service(store, "127.0.0.1:2181", "/galileo", daemon=True)
    assert next(iter(tfcurva.VertexDataset([0], 4))).shape == (1, 4)
    with pytest.raises(tfcurva.InputError, match="hdfs_addr"):
        tfcurva.start_service(store, hdfs_addr="namenode")
