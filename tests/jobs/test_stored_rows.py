"""Learned rows that lie in files: `train`, its jobs, and `embed`."""

import collections
import shutil

import numpy as np
import pyarrow.parquet
import pytest
import tensorflow as tf
from support import run_python, write_parquet

import tfcurva
from tfcurva.runs.record import Run

USERS, ITEMS, GROUPS = 6000, 600, 6
SETTINGS = {"links": "buys", "epochs": 3, "negatives": 64, "hidden": 128, "baselines": False, "progress": False}
SMALL = "5MiB"
KILLED = """
import os, signal, sys, tfcurva
from tfcurva.training import checkpoints
write = checkpoints.write_json
def die(path, body):
    if body["step"] == 40:
        os.kill(os.getpid(), signal.SIGKILL)
    write(path, body)
checkpoints.write_json = die
tfcurva.train(tfcurva.open_graph(sys.argv[1], {memory!r}), model_dir=sys.argv[2], checkpoint_steps=10, **{settings})
"""


def import_purchases(folder, extra=()):
    random = np.random.default_rng(0)
    users = np.repeat(np.arange(USERS), 5)
    items = random.integers(ITEMS // GROUPS, size=len(users)) * GROUPS + users % GROUPS
    pairs = [*((f"u{user}", f"i{item}") for user, item in zip(users, items, strict=True)), *extra]
    table = write_parquet(folder / "edges.parquet", src=[pair[0] for pair in pairs], dst=[pair[1] for pair in pairs])
    tfcurva.import_graph(folder / "store", edges=f"user:buys:item={table}", with_reverse=True)
    return folder / "store"


def rows_of(run, out, **options):
    tfcurva.predict(run, out, embeddings=True, **options)
    table = pyarrow.parquet.read_table(out)
    return dict(zip(table["id"].to_pylist(), np.array(table["embedding"].to_pylist()), strict=True))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    store = import_purchases(folder)
    results = tfcurva.train(tfcurva.open_graph(store, SMALL), model_dir=folder / "run", **SETTINGS)
    assert [table.is_stored for table in Run.read(folder / "run").plan.inputs.vertex_types] == [True, False]
    return store, folder / "run", results, rows_of(folder / "run", folder / "rows.parquet", memory=SMALL)


def test_the_scores_are_those_of_a_table_in_memory(trained):
    held = tfcurva.train(tfcurva.open_graph(trained[0], "1GiB"), **SETTINGS)
    assert trained[2]["test_roc_auc"] == held["test_roc_auc"]
    assert held["test_roc_auc"] > 0.7


def test_a_run_that_is_killed_within_a_checkpoint_resumes_to_the_same_table(trained, tmp_path):
    program = KILLED.format(memory=SMALL, settings=SETTINGS)
    assert run_python("-c", program, trained[0], tmp_path, check=False).returncode == -9
    tfcurva.train(tfcurva.open_graph(trained[0], "1GiB"), model_dir=tmp_path, **SETTINGS)
    np.testing.assert_equal(rows_of(tmp_path, tmp_path / "rows.parquet"), trained[3])


def test_rows_follow_their_keys_and_a_new_one_is_its_neighbours_mean(trained, tmp_path):
    _, run, _, rows = trained
    later = import_purchases(tmp_path, [("a", "i3"), ("a", "i9"), ("a", "new"), ("b", "other")])
    moved = rows_of(run, tmp_path / "rows.parquet", store=later, memory=SMALL)
    np.testing.assert_allclose(moved.pop("a"), (rows["i3"] + rows["i9"]) / 2, atol=1e-6)
    assert not any(moved.pop(key).any() for key in ("new", "b", "other"))
    np.testing.assert_equal(moved, rows)


def test_the_saved_and_the_exported_model_have_the_rows(trained, tmp_path):
    store, run, _, rows = trained
    model, links = tfcurva.load_model(run), tfcurva.split_edges(store, links="buys")
    batch, _ = next(iter(tfcurva.batches(links, model=model, batch_size=4, negatives=0)))
    ends = np.array([rows[key] for key in links.keys(batch["ids"].numpy()[batch["seed_rows"]])])
    tfcurva.export_model(run, tmp_path / "served")
    served = tf.saved_model.load(str(tmp_path / "served"))
    for scores in (model(batch), served.serve(batch)):
        np.testing.assert_allclose(scores[:, 0], np.sum(ends[:4] * ends[4:], axis=1), atol=1e-4)


def test_too_little_disk_is_refused_with_the_amount(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: collections.namedtuple("Usage", "free")(1 << 20))
    with pytest.raises(tfcurva.InputError, match=r"checkpoints need up to 23\.\d+ MiB .* which has 1 MiB free"):
        tfcurva.train(tfcurva.open_graph(trained[0], SMALL), model_dir=tmp_path, **SETTINGS)


@pytest.mark.parametrize("method", ["node2vec", "line"])
def test_embed_tells_the_groups_by_the_users_own_ids(trained, tmp_path, method):
    def embedded(name, memory):
        graph, out = tfcurva.open_graph(trained[0], memory), tmp_path / f"{name}.parquet"
        tfcurva.embed(graph, out, method=method, dim=16, epochs=2, walk_length=6, model_dir=tmp_path, progress=False)
        return pyarrow.parquet.read_table(out)

    table = embedded("small", "3MiB")
    rows, groups = np.array(table["embedding"].to_pylist()), [int(key[1:]) % GROUPS for key in table["id"].to_pylist()]
    centres = np.array([rows[np.equal(groups, group)].mean(axis=0) for group in range(GROUPS)])
    assert np.mean(np.linalg.norm(rows[:, None] - centres, axis=2).argmin(axis=1) == groups) > 0.9
    assert table.equals(embedded("large", "1GiB"))
