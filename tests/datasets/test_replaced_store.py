"""A path may come to hold another store, here after `overwrite` or on a worker's host. The two are never mixed."""

import gc
import os
import shutil

import numpy as np
import pytest
import tensorflow as tf
from history import History
from support import to_numpy, write_parquet, write_text

import tfcurva
from tfcurva.store.views import ROWS_FIELD, ScratchColumn, with_rows, with_spare_memory


def import_letters(folder, letters, train):
    rows = [f"{letter},{ord(letter)}.5,{'train' if letter in train else 'test'}" for letter in letters]
    nodes = write_text(folder / "nodes.csv", "\n".join(["id,x,split", *rows]))
    edges = write_text(folder / "edges.csv", "src,dst\nb,c\n")
    tfcurva.import_graph(folder / "store", edges=edges, nodes=nodes, overwrite=True)
    return folder / "store"


@pytest.mark.parametrize("load", [tfcurva.batches, tfcurva.numpy_batches])
def test_an_open_graph_keeps_to_its_store_after_an_overwrite(tmp_path, load):
    old = tfcurva.open_graph(import_letters(tmp_path, "bcd", train="b"), "1MB", plan="sweep")
    new = tfcurva.open_graph(import_letters(tmp_path, "abcd", train="cd"), "1MB", plan="sweep")
    for graph, train, reached in ((old, "b", "bc"), (new, "cd", "cd")):
        (batch,) = to_numpy(load(graph, split="train", fanouts=[1], shuffle=False))
        assert graph.keys(graph.split("train")).tolist() == list(train)
        np.testing.assert_array_equal(batch["ids"], graph.ids(list(reached)))
        assert batch["dense"].tolist() == [[ord(letter) + 0.5] for letter in reached]


@pytest.mark.parametrize("fate", ["replaced", "deleted"])
def test_views_and_reads_need_no_path(tmp_path, fate):
    history = History(tmp_path, seed=0)
    twin = tfcurva.open_graph(shutil.copytree(history.store, tmp_path / "twin"), "4MB", plan="sweep")
    graph = tfcurva.open_graph(history.store, "4MB", plan="sweep")
    shutil.rmtree(history.store)
    if fate == "replaced":
        import_letters(tmp_path, "abcd", train="b")

    def views_of(graph):
        yield from (graph.reopened("3MB"), with_spare_memory(graph, 1_000_000))
        yield tfcurva.with_labels(graph, history.labels)
        for split in ("time:0.8,0.1,0.1", "latest:0.5,0,0.5", "random:0.8,0.1,0.1"):
            yield tfcurva.split_edges(graph, links="edge", split=split)

    for view, expected in zip(views_of(graph), views_of(twin), strict=True):
        options = {"fanouts": [2], "seed": 0, "split": "train" if view.splits else None}
        np.testing.assert_equal(
            to_numpy(tfcurva.batches(view, **options)), list(tfcurva.numpy_batches(expected, **options))
        )

    sources, targets = np.array(sorted(zip(history.sources, history.targets, strict=True))).T
    (chunk,) = graph.edges(0, only=())
    np.testing.assert_equal((chunk.sources, chunk.targets), (sources, targets))
    np.testing.assert_array_equal(graph.sources_of(0, np.arange(len(sources))), sources)
    np.testing.assert_array_equal(graph.read_file(graph.manifest.edge_types[0].neighbors, 0, 9)[:, 0], targets[:9])
    rows = ScratchColumn(tmp_path, "float32", 1)
    rows.append(np.arange(30) / 2)
    assert with_rows(graph, rows).read_field(np.array([7]), ROWS_FIELD).tolist() == [[3.5]]


def test_rows_that_an_update_shares_with_the_older_store_need_no_path(tmp_path):
    values = np.arange(3001 * 8, dtype=np.float32).reshape(-1, 8)
    old = write_parquet(tmp_path / "old.parquet", id=range(3000), x=list(values[:-1]))
    tfcurva.import_graph(tmp_path / "store", nodes=old, edges=write_text(tmp_path / "edges.csv", "src,dst\n0,1\n"))
    new = write_parquet(tmp_path / "new.parquet", id=[3000], x=list(values[-1:]))
    tfcurva.update(tmp_path / "store", tmp_path / "store", nodes=new, overwrite=True)
    graph = tfcurva.open_graph(tmp_path / "store")
    shutil.rmtree(graph.path)
    file = graph.manifest.vertex_types[0].features["feature"].values
    assert graph.manifest.files[file].head
    np.testing.assert_array_equal(graph.read_file(file, 0, 3000), values[:-1])
    np.testing.assert_array_equal(graph.reopened().read_field(np.arange(3001), "feature"), values)


def test_a_reopened_graph_shares_the_files_and_nothing_else(tmp_path):
    graph = tfcurva.open_graph(import_letters(tmp_path, "bcd", train="b"), "1MB")
    gc.collect()
    num_open = len(os.listdir("/proc/self/fd"))
    others = [graph.reopened(), graph.reopened("2MB")]
    assert len(os.listdir("/proc/self/fd")) <= num_open
    shutil.rmtree(graph.path)
    assert others[0].read_field(others[0].ids(["c"]), "feature").tolist() == [[ord("c") + 0.5]]
    assert [(one.memory, one.stats()["feature_rows"]) for one in (graph, *others)] == [
        (10**6, 0),
        (10**6, 1),
        (2 * 10**6, 0),
    ]


def test_a_worker_with_another_store_at_the_path_refuses_to_make_batches(tmp_path):
    """A worker gets the pipeline as a serialised graph, and opens the store that the graph describes."""
    store = import_letters(tmp_path, "bcd", train="b")
    dataset = tfcurva.batches(store, split="train", fanouts=[1], seed=0)
    sent, element_spec = dataset._as_serialized_graph(), dataset.element_spec
    del dataset
    gc.collect()

    def batches_of_a_worker():
        return to_numpy(tf.data.experimental.from_variant(tf.raw_ops.DatasetFromGraph(graph_def=sent), element_spec))

    import_letters(tmp_path, "abcd", train="b")
    with pytest.raises(tf.errors.OpError, match="not the store that the program opened"):
        batches_of_a_worker()
    import_letters(tmp_path, "bcd", train="b")
    assert batches_of_a_worker()[0]["dense"].tolist() == [[ord("b") + 0.5], [ord("c") + 0.5]]
