import gc
import os
import re
import resource
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from support import to_numpy, write_parquet

import tfcurva

BATCHES = 25


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """Two types with ids that have gaps, weighted and plain edges, and features of several kinds. Plain and packed."""
    folder, random = tmp_path_factory.mktemp("sweep"), np.random.default_rng(0)
    ids = 3 * random.permutation(12_000)
    users, items = ids[:9000], ids[9000:]
    split = np.where(np.arange(9000) < 16 * BATCHES - 5, "train", "test")
    columns = {"x": list(random.random((9000, 75), np.float32)), "zone": users % 7, "label": users % 5, "split": split}
    popular = ids[(random.random(60_000) ** 4 * 11_000).astype(int)]
    sources = {
        "nodes": [
            f"user={write_parquet(folder / 'users', id=users, **columns)}",
            f"item={write_parquet(folder / 'items', id=items, x=list(random.random((3000, 9), np.float32)))}",
        ],
        "edges": [
            f"a={write_parquet(folder / 'a', src=random.choice(ids, 60_000), dst=popular)}",
            f"b={write_parquet(folder / 'b', src=popular[:9000], dst=users, weight=random.random(9000))}",
        ],
    }
    tfcurva.import_graph(folder / "plain", category_columns=["zone"], **sources)
    tfcurva.pack(folder / "plain", folder / "packed", fanouts=[3, 2], memory="1MiB")
    return folder / "plain", folder / "packed"


def pipeline(graph, layout="blocks", source=tfcurva.VertexDataset, **config):
    features = {"dense_feature_names": "feature", "sparse_feature_names": "zone", "edge_weight": True}
    transform = tfcurva.MultiHopFeatureLabelTransform(
        [[], [0]], [3, 2], "label", 5, **features, layout=layout, graph=graph
    )
    config = {"batch_size": 16, "split": "train", "repeat": False, "seed": 1, **config}
    return tfcurva.dataset_pipeline(source, transform.transform, **config)


def epochs(dataset, count):
    return [to_numpy(dataset) for _ in range(count)]


def in_memory(store):
    return tfcurva.open_graph(store, "256MiB", plan="direct")


def bits_of_two_epochs(graph, layout):
    dataset = pipeline(graph, layout, num_epochs=2)
    return tf.nest.map_structure(lambda array: (array.dtype, array.shape, array.tobytes()), epochs(dataset, 2))


@pytest.fixture(scope="module", params=["dense", "sparse", "blocks"])
def plain_epochs(request, stores):
    """A layout, and its batches from a graph in memory."""
    return request.param, bits_of_two_epochs(in_memory(stores[0]), request.param)


def test_batches_are_identical_across_budgets_plans_and_packing(stores, reader, plain_epochs):
    (layout, expected), paths = plain_epochs, set()
    for store in stores:
        for memory, plan in [
            (400_000, "direct"),
            (400_001, "sweep"),
            ("1.5MB", "auto"),
            ("2MB", "sweep"),
            ("99MB", "sweep"),
        ]:
            graph = tfcurva.open_graph(store, memory, plan=plan, reader=reader)
            before = graph.stats()
            assert bits_of_two_epochs(graph, layout) == expected
            windows, written = (graph.stats()[key] - before[key] for key in ("windows", "bytes_written"))
            paths.add((min(windows, 3), written > 0))
    # Direct; one window an epoch, in memory and in scratch; and several windows an epoch.
    assert paths >= {(0, False), (2, False), (2, True), (3, True)}


def test_an_endless_source_and_a_workers_share_are_swept_too(stores):
    for config in ({"repeat": True}, {"num_workers": 2, "task_id": 1}):
        graph = tfcurva.open_graph(stores[1], "600KB", plan="sweep")
        np.testing.assert_equal(*(epochs(pipeline(g, **config).take(40), 2) for g in (graph, in_memory(stores[0]))))
        assert graph.stats()["windows"] > 0


def fixed_ids(graph, shuffle=False):
    ids = tfcurva.TensorDataset(graph.split("train"))
    return lambda **_: ids.shuffle(500, seed=0) if shuffle else ids


@pytest.mark.parametrize("source", ["vertices", "fixed"])
def test_the_next_epoch_is_read_ahead_and_not_read_twice(stores, source):
    graph = tfcurva.open_graph(stores[1], 2_000_000 + len(source), plan="sweep")
    epochs(pipeline(graph, source=fixed_ids(graph) if source == "fixed" else tfcurva.VertexDataset, num_epochs=4), 4)
    assert graph.stats()["windows"] == 4

    dataset = pipeline(graph, source=fixed_ids(graph) if source == "fixed" else tfcurva.VertexDataset)
    to_numpy(dataset)
    to_numpy(pipeline(graph, num_epochs=1))  # Windows are built in turn, so by now the one read ahead is too.
    assert graph.stats()["windows"] == 4 + 2 + 1


def test_a_wrong_guess_at_the_next_epoch_changes_nothing(stores):
    graphs = tfcurva.open_graph(stores[1], "2.1MB", plan="sweep"), in_memory(stores[0])
    np.testing.assert_equal(*(epochs(pipeline(graph, source=fixed_ids(graph, shuffle=True)), 3) for graph in graphs))


@pytest.mark.parametrize("memory", ["500KB", "2.2MB"])
def test_replayed_epochs_write_nothing(stores, memory):
    graph = tfcurva.open_graph(stores[1], memory, plan="sweep")
    dataset = pipeline(graph, reuse_samples=3, num_epochs=3)
    first = to_numpy(dataset)
    written = graph.stats()["bytes_written"]
    np.testing.assert_equal(epochs(dataset, 2), [first, first])
    assert graph.stats()["bytes_written"] == written > 0
    fresh = epochs(pipeline(in_memory(stores[0])), 2)
    np.testing.assert_equal(epochs(pipeline(graph, reuse_samples=2), 4), [fresh[0], fresh[0], fresh[1], fresh[1]])
    with pytest.raises(ValueError, match="repeat=False"):
        pipeline(graph, reuse_samples=2, repeat=True)


def test_a_checkpoint_of_a_sweep_resumes_on_either_plan(stores, tmp_path):
    graph = tfcurva.open_graph(stores[1], "700KB", plan="sweep")
    iterator = iter(pipeline(graph))
    for _ in range(4):
        next(iterator)
    path = tf.train.Checkpoint(iterator=iterator).write(str(tmp_path / "position"))
    expected = to_numpy(iterator)
    for other in (graph, in_memory(stores[0])):
        iterator = iter(pipeline(other))
        tf.train.Checkpoint(iterator=iterator).read(path)
        np.testing.assert_equal(to_numpy(iterator), expected)


def test_a_bad_id_fails_its_own_batch_and_not_its_window(stores):
    graph = tfcurva.open_graph(stores[1], "2.3MB", plan="sweep")
    iterator = iter(pipeline(graph, source=lambda **_: tfcurva.TensorDataset([0, 3, 6, 7]), batch_size=2))
    assert next(iterator)[0]["batch_ids"].numpy().tolist() == [0, 3]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Unknown vertex id 7"):
        next(iterator)


def test_too_little_memory_is_refused_with_an_amount_that_is_enough(stores):
    with pytest.raises(tf.errors.ResourceExhaustedError, match="3 batches") as refusal:
        next(iter(pipeline(tfcurva.open_graph(stores[0], "100KB"))))
    needed = re.search(r"need ([\d.]+ \w+)", refusal.value.message)[1]
    assert len(to_numpy(pipeline(tfcurva.open_graph(stores[0], needed)))) == BATCHES


def test_too_little_scratch_is_refused_with_the_amount_needed(stores):
    graph = tfcurva.open_graph(stores[0], "1MB", plan="sweep", scratch="/proc")  # It has no free blocks.
    with pytest.raises(tf.errors.ResourceExhaustedError, match=r"needs [\d.]+ .iB of scratch space, but /proc has 0"):
        next(iter(pipeline(graph)))


def scratch_files(folder, process="self"):
    links = [f"/proc/{process}/fd/{name}" for name in os.listdir(f"/proc/{process}/fd")]
    return [link for link in links if os.path.exists(link) and os.readlink(link).startswith(str(folder))]


def test_abandoned_iterators_leave_no_threads_or_files(stores, tmp_path):
    dataset = pipeline(tfcurva.open_graph(stores[1], "800KB", plan="sweep", scratch=tmp_path))
    next(iter(dataset))
    threads = len(os.listdir("/proc/self/task"))
    for _ in range(30):
        next(iter(dataset))
    assert len(os.listdir("/proc/self/task")) <= threads + 5
    assert 1 <= len(scratch_files(tmp_path)) <= 3
    del dataset
    gc.collect()
    assert not scratch_files(tmp_path)


def test_scratch_is_gone_after_a_kill(stores, tmp_path):
    code = """
import signal, sys, tfcurva
graph = tfcurva.open_graph(sys.argv[1], "1MB", plan="sweep", scratch=sys.argv[2])
iterator = iter(tfcurva.numpy_batches(graph, fanouts=[5], batch_size=16))
next(iterator); print(flush=True); signal.pause()
"""
    with subprocess.Popen([sys.executable, "-c", code, stores[1], tmp_path], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        held = scratch_files(tmp_path, child.pid)
        child.send_signal(signal.SIGKILL)
    assert held and not list(tmp_path.iterdir())


def test_scratch_that_cannot_grow_is_an_error(stores, tmp_path):
    iterator = iter(pipeline(tfcurva.open_graph(stores[1], "1MB", plan="sweep", scratch=tmp_path)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(tf.errors.OpError, match=re.escape(f"Cannot extend a scratch file in {tmp_path}")):
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
        try:
            next(iterator)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_store_that_is_cut_short_under_a_sweep_is_an_error(stores, tmp_path):
    copy = shutil.copytree(stores[0], tmp_path / "copy")
    dataset = pipeline(tfcurva.open_graph(copy, "1MB", plan="sweep"))
    os.truncate(max(copy.iterdir(), key=os.path.getsize), 1_000_000)
    with pytest.raises(tf.errors.DataLossError, match="is truncated"):
        to_numpy(dataset)
