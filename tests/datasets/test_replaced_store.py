"""A path may come to hold another store, here after `overwrite` or on a worker's host. The two are never mixed."""

import gc

import numpy as np
import pytest
import tensorflow as tf
from support import to_numpy, write_text

import tfcurva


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
