import json
import shutil
import signal

import numpy as np
import pytest
from support import run_python

import tfcurva

SETTINGS = {
    "model": "sage",
    "fanouts": [4, 3],
    "epochs": 4,
    "batch_size": 40,
    "checkpoint_steps": 3,
    "seed": 5,
    "baselines": False,
}
KILLED = """
import json, os, signal, sys, tfcurva
from tfcurva.training.progress import Progress

steps = iter(range(1, 99))
Progress.on_train_batch_end = lambda *_, **__: next(steps) == 26 and os.kill(os.getpid(), signal.SIGKILL)
tfcurva.train(tfcurva.open_graph(sys.argv[1], "400KB", plan="sweep"), model_dir=sys.argv[2], **json.loads(sys.argv[3]))
"""


@pytest.fixture(scope="module")
def killed_run(learnable_store, tmp_path_factory):
    """It died six steps into its third epoch of ten steps."""
    folder = tmp_path_factory.mktemp("killed")
    result = run_python("-c", KILLED, learnable_store, folder, json.dumps(SETTINGS), check=False)
    assert result.returncode == -signal.SIGKILL, result.stderr
    return folder


@pytest.fixture
def killed(killed_run, tmp_path):
    return shutil.copytree(killed_run, tmp_path / "killed")


@pytest.fixture(scope="module")
def never_stopped(learnable_store, tmp_path_factory):
    return outcome(learnable_store, tmp_path_factory.mktemp("whole"))


def outcome(store, folder):
    results = tfcurva.train(store, model_dir=folder, progress=False, **SETTINGS)
    history = json.loads((folder / "ckpt-40.json").read_text())["history"]
    assert len(results.pop("epoch_seconds")) == 4
    return results, [{**logs, "seconds": 0} for logs in history], tfcurva.load_model(folder).get_weights()


@pytest.mark.parametrize("half_written", [[], ["ckpt-24"], ["ckpt-24", "ckpt-21"]], ids=len)
def test_a_killed_run_ends_with_the_same_weights(learnable_store, killed, never_stopped, caplog, half_written):
    for name in half_written:  # The last of these leaves the checkpoint at the end of the second epoch.
        (killed / f"{name}.json").unlink()
        (killed / f"{name}.index").write_bytes(b"cut")
    np.testing.assert_equal(outcome(learnable_store, killed), never_stopped)
    assert f"after {[24, 21, 20][len(half_written)]} steps" in caplog.text
    assert ("never written to its end" in caplog.text) == bool(half_written)


def test_another_model_or_graph_is_refused(learnable_store, killed, tmp_path):
    with pytest.raises(tfcurva.InputError, match="interrupted with hidden=64"):
        tfcurva.train(learnable_store, model_dir=killed, hidden=8, **SETTINGS)
    tfcurva.generate(tmp_path / "other", vertices=2000, degree=8, dim=16, classes=4, seed=1)
    with pytest.raises(tfcurva.InputError, match="another graph"):
        tfcurva.train(tmp_path / "other", model_dir=killed, **SETTINGS)


@pytest.mark.parametrize("suffix", ["json", "index", "data-00000-of-00001", "input0.data-00000-of-00001"])
def test_a_damaged_checkpoint_is_named(learnable_store, killed, suffix):
    file = killed / f"ckpt-24.{suffix}"
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(tfcurva.InputError, match=r"ckpt-24.* is damaged"):
        tfcurva.train(learnable_store, model_dir=killed, **SETTINGS)
