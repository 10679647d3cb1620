"""`train --overwrite` leaves a whole model at every moment, and a run keeps its notices."""

import html
import json
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import interrupt, run_python, write_parquet

import tfcurva
from tfcurva.notices import notice
from tfcurva.runs import replacement
from tfcurva.runs.record import NEXT_FOLDER, Run
from tfcurva.runs.trained import Trained
from tfcurva.store.manifest import read_manifest
from tfcurva.store.writer import write_store
from tfcurva.training.progress import Progress

# As many steps as the old run has, so that their checkpoints have the same names.
NEW = {
    "model": "sage",
    "fanouts": [2],
    "hidden": 4,
    "epochs": 4,
    "batch_size": 100,
    "baselines": False,
    "overwrite": True,
}
OWN_FILES = ["notes.txt", "ckpt-16.notes", "eval_test/mine.csv", "eval_mine/results.json", "learned_keys_x.parquet"]


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def weights(folder):
    return Trained.open(folder).answerer.model.get_weights()


@pytest.fixture(scope="module")
def old_run(trained, tmp_path_factory):
    folder = shutil.copytree(trained[0], tmp_path_factory.mktemp("old") / "run")
    tfcurva.evaluate(folder)
    for name in OWN_FILES:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("{}")
    return folder


@pytest.fixture(scope="module")
def interrupted(old_run, learnable_store, tmp_path_factory):
    folder = shutil.copytree(old_run, tmp_path_factory.mktemp("interrupted") / "run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Progress, "on_train_begin", lambda *_: notice("Said only once."))
        interrupt(learnable_store, folder, patch, **NEW)
    return folder


@pytest.mark.parametrize("mistake", [{"class_weights": [1, 2]}, {"model_options": {"unknown": 1}}], ids=str)
def test_a_refused_run_changes_nothing(old_run, learnable_store, mistake):
    before = contents(old_run)
    with pytest.raises(tfcurva.InputError):
        tfcurva.train(learnable_store, model_dir=old_run, **NEW | mistake)
    assert contents(old_run) == before and not (old_run / NEXT_FOLDER).exists()


def test_an_interrupted_run_leaves_the_old_one_and_goes_on_under_watch(old_run, interrupted, learnable_store, tmp_path):
    folder = shutil.copytree(interrupted, tmp_path / "run")
    assert contents(old_run).items() <= contents(folder).items()
    np.testing.assert_equal(weights(folder), weights(old_run))
    (first_epoch,) = json.loads((folder / NEXT_FOLDER / "ckpt-4.json").read_text())["history"]
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(tfcurva.evaluate, folder, watch=True, timeout=120)
        while not (folder / NEXT_FOLDER / "export/best_valid/results.json").exists() and not watching.done():
            time.sleep(0.05)
        results = tfcurva.train(learnable_store, model_dir=folder, progress=False, **NEW)
    assert results["epoch_seconds"][0] == first_epoch["seconds"] and results["notices"] == ["Said only once."]
    scored = json.loads((folder / "eval_valid" / "results.json").read_text())
    assert (scored[0]["global_step"], scored[-1]["loss"]) == (4, results["valid_loss"])
    assert watching.result()["accuracy"] == max(entry["accuracy"] for entry in scored)
    np.testing.assert_equal(weights(folder), tfcurva.load_model(folder).get_weights())
    assert Run.read(folder).plan.model.hidden == 4 and not list(folder.glob(".*"))
    assert set(OWN_FILES) <= set(contents(folder))
    assert not (folder / "eval_test/results.json").exists() and not (folder / "export/best_test").exists()


def test_another_request_starts_again_and_no_kill_at_its_end_leaves_a_mixture(
    old_run, interrupted, learnable_store, tmp_path, monkeypatch
):
    folder, states = shutil.copytree(interrupted, tmp_path / "run"), []

    def after_a_copy(change):
        def changed(path, *arguments, **options):
            if ".partial-" not in str(path) or change.__name__ == "replace":
                states.append(shutil.copytree(folder, tmp_path / str(len(states)), copy_function=os.link))
            return change(path, *arguments, **options)

        return changed

    def replace_in_view(model_dir, replace=replacement._replace):
        with monkeypatch.context() as patch:
            for name in ("touch", "unlink", "replace", "rename"):
                patch.setattr(Path, name, after_a_copy(getattr(Path, name)))
            replace(model_dir)

    with monkeypatch.context() as patch:
        patch.setattr(replacement, "_replace", replace_in_view)
        tfcurva.train(learnable_store, model_dir=folder, progress=False, **NEW | {"hidden": 5})
    assert Run.read(folder).plan.model.hidden == 5 and len(states) > 20

    def run_in(state):
        found, _ = Run.find(state)
        return {name: data for name, data in contents(found).items() if name.startswith(("ckpt-16.i", "run.", "tra"))}

    assert [run_in(state) for state in states] == [run_in(old_run)] + [run_in(folder)] * (len(states) - 1)
    for state in states[::7]:
        with pytest.raises(tfcurva.InputError, match="already holds a model"):
            tfcurva.train(learnable_store, model_dir=state)
        assert contents(state) == contents(folder)


def test_a_reader_that_is_overtaken_by_a_new_run_does_not_mix_the_two(old_run, tmp_path):
    folder = shutil.copytree(old_run, tmp_path / "run")
    run = Run.read(folder)
    (folder / "run.json").write_text(json.dumps(json.loads((folder / "run.json").read_text()) | {"token": "other"}))
    with pytest.raises(tfcurva.InputError, match="Another run took the place"):
        run.as_recorded(folder)


def test_the_notices_of_the_store_and_of_the_run_are_kept(tmp_path):
    ids = np.arange(200)
    nodes = write_parquet(tmp_path / "n.parquet", id=ids, x=ids / 7, outcome=ids % 2 / 2, label=ids % 2)
    edges = write_parquet(tmp_path / "e.parquet", src=ids, dst=ids // 2)
    tfcurva.import_graph(tmp_path / "first", nodes=nodes, edges=edges)
    with write_store(tmp_path / "store", made_by={"stage": "test"}) as writer:
        writer.carry_over(tmp_path / "first", read_manifest(tmp_path / "first"), ())
        notice("Of the <store>.")
    results = tfcurva.train(tmp_path / "store", model_dir=tmp_path / "run", progress=False, **NEW | {"epochs": 1})
    notices, report = results["notices"], (tmp_path / "run" / "report.html").read_text()
    assert "Of the <store>." in notices and "'outcome' merely copies the label, so it is left out" in str(notices)
    assert json.loads((tmp_path / "run" / "run.json").read_text())["notices"] == notices
    assert all(html.escape(text) in report for text in notices)
    embedded = tfcurva.embed(tmp_path / "store", tmp_path / "rows.npy", dim=2, epochs=1, progress=False)
    assert "Of the <store>." in embedded["notices"]


@pytest.mark.slow
def test_a_cluster_overwrites_and_its_evaluator_scores_the_new_run(old_run, learnable_store, tmp_path):
    folder = shutil.copytree(old_run, tmp_path / "run")
    flags = ["--overwrite", "--epochs=2", "--hidden=4", "--fanouts=2", "--nobaselines", f"--model_dir={folder}"]
    command = [sys.executable, "-m", "tfcurva", "train", learnable_store, *flags]
    run_python("-m", "tfcurva", "cluster", "--workers=2", "--evaluator", "--", *command, timeout=400)
    recorded = json.loads((folder / "run.json").read_text())
    scored = json.loads((folder / "eval_valid" / "results.json").read_text())
    assert recorded["model"]["hidden"] == 4 and scored[-1]["loss"] == pytest.approx(recorded["valid_loss"])
