"""Real processes on localhost. The 400 training vertices make 7 batches, so two workers' shares are uneven."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from support import run_python, shared_data, to_numpy

import tfcurva

PROGRAM = Path(__file__).with_name("cluster_program.py")


def run_cluster(*words):
    return run_python("-m", "tfcurva", "cluster", *words, timeout=240).stdout


def check_reports(folder, store, tasks):
    reports = [json.loads((folder / f"task-{task}.json").read_text()) for task in range(tasks)]
    shares = [report.pop("share") for report in reports]
    assert sorted(np.concatenate(shares)) == sorted(tfcurva.open_graph(store).split("train"))
    assert reports[0] == reports[-1]
    _, accuracy, seen = reports[0]["scores"]
    assert seen == 200 and accuracy > 0.8
    return reports[0]


def test_mirrored_replicas_see_each_vertex_once_an_epoch(learnable_store, tmp_path):
    run_python(PROGRAM, "mirrored", learnable_store, tmp_path, timeout=240)
    assert check_reports(tmp_path, learnable_store, 1)["seen"] == [400] * 5


@pytest.mark.slow
def test_a_lost_worker_is_an_error_and_the_restarted_cluster_sees_each_vertex_once(learnable_store, tmp_path):
    program = [PROGRAM, "multi_worker_mirrored", learnable_store, tmp_path]
    with socket.create_server(("localhost", 0)) as a, socket.create_server(("localhost", 0)) as b:
        cluster = {"worker": [f"localhost:{server.getsockname()[1]}" for server in (a, b)]}
    workers = [
        subprocess.Popen(
            [sys.executable, *program, "7"],
            env={
                **os.environ,
                "TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}),
            },
            stderr=subprocess.PIPE,
            text=True,
        )
        for index in range(2)
    ]
    try:
        errors = workers[0].communicate(timeout=200)[1]
    finally:
        for worker in workers:
            worker.kill()
    assert workers[0].returncode and "Lost contact with" in errors, errors
    run_cluster("--", sys.executable, *program)
    assert check_reports(tmp_path, learnable_store, 2)["seen"] == [400] * 4  # It went on within the second epoch.


@pytest.mark.slow
def test_parameter_servers_train(learnable_store, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_NUM_INTEROP_THREADS", "2")  # With only one, these tasks wait for each other forever.
    run_cluster("--workers=1", "--ps=1", "--", sys.executable, PROGRAM, "parameter_server", learnable_store, tmp_path)
    report = check_reports(tmp_path, learnable_store, 1)
    assert report["seen"] == [400] * 5 and report["shards"] == [667, 667, 666]
    shapes = [shape for _, shape in tf.train.list_variables(tf.train.latest_checkpoint(tmp_path))]
    assert shapes.count([2000, 4]) == 3  # The table and Adam's two moments, each saved whole.


@pytest.mark.slow
def test_two_workers_reach_one_workers_accuracy_on_cora(tmp_path):
    tfcurva.import_graph(tmp_path / "cora", dataset="cora", root=shared_data("planetoid"))
    command = ["train", tmp_path / "cora", "--batch_size=70", "--epochs=60", "--validate_every=5", "--json"]
    two = json.loads(run_cluster("--workers=2", "--", sys.executable, "-m", "tfcurva", *command))
    one = tfcurva.train(tmp_path / "cora", epochs=60, validate_every=5, progress=False)
    assert one["test_accuracy"] > 0.78
    assert two["test_accuracy"] == pytest.approx(one["test_accuracy"], abs=0.02)


def test_a_failed_task_stops_the_others():
    code = "import os, time; time.sleep(999 * ('\"index\": 0' in os.environ['TF_CONFIG'])); exit(3)"
    with pytest.raises(tfcurva.InputError, match="Task 1 of `worker` ended with status 3"):
        tfcurva.run_cluster([sys.executable, "-c", code])


@pytest.mark.slow
def test_the_data_service_makes_each_epochs_batches_once_in_another_process(learnable_store):
    transform = tfcurva.MultiHopFeatureLabelTransform(
        [[0]], [3], "label", 4, False, "feature", layout="blocks", graph=learnable_store
    ).transform

    def two_epochs(**config):
        config |= {"split": "train", "repeat": False, "batch_size": 60, "seed": 1}
        dataset = tfcurva.dataset_pipeline(tfcurva.VertexDataset, transform, **config)
        return [sorted(to_numpy(dataset), key=lambda batch: batch[0]["batch_ids"][0]) for _ in range(2)]

    command = [sys.executable, "-m", "tfcurva", "serve", "--workers=2", "--host=localhost"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            address = service.stdout.readline().strip()
            for share in ({}, {"num_workers": 2, "task_id": 1}):
                np.testing.assert_equal(two_epochs(data_service=address, **share), two_epochs(**share))
            results = tfcurva.train(learnable_store, data_service=address, epochs=4, batch_size=100, progress=False)
            assert results["test_accuracy"] > 0.8
            with pytest.raises(tfcurva.InputError, match="VertexDataset"):
                tfcurva.dataset_pipeline(
                    lambda **_: tf.data.Dataset.range(3), transform, batch_size=1, data_service=address
                )
        finally:
            service.kill()
