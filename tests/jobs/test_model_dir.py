"""The jobs guard their files, and work in any folder and with any streams."""

import errno
import shutil
import subprocess
import sys

import pytest

import tfcurva
from tfcurva.training.cluster import Cluster
from tfcurva.training.session import Session


def test_a_second_training_cannot_enter_a_model_dir(learnable_store, tmp_path):
    with Session(Cluster(), tmp_path), pytest.raises(tfcurva.InputError, match="Another training is using"):
        tfcurva.train(learnable_store, model_dir=tmp_path, overwrite=True)
    with Session(Cluster(), tmp_path):
        assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["run[10,10]", "what?*", "a\\b:c"])
def test_a_checkpoint_is_sound_whatever_its_folder_is_called(trained, tmp_path, name):
    folder = shutil.copytree(trained[0], tmp_path / name)
    assert tfcurva.evaluate(folder)["accuracy"] == trained[1]["test_accuracy"]


def test_a_read_only_model_dir_is_scored_but_not_trained_into(trained, learnable_store, monkeypatch, caplog):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    # Permissions would not hold back root.
    monkeypatch.setattr("tfcurva.jobs.evaluate.write_json", refuse)
    monkeypatch.setattr("os.access", lambda *_: False)
    assert tfcurva.evaluate(trained[0])["accuracy"] == trained[1]["test_accuracy"]
    assert "not recorded" in caplog.text
    with pytest.raises(tfcurva.InputError, match="read-only"):
        tfcurva.train(learnable_store, model_dir=trained[0])


def test_training_goes_on_with_stderr_closed(learnable_store, tmp_path):
    command = '"$0" -m tfcurva train "$1" --epochs=1 --nobaselines --model_dir="$2" 2>&-'
    result = subprocess.run(["sh", "-c", command, sys.executable, learnable_store, tmp_path], capture_output=True)
    assert result.returncode == 0 and b"test_accuracy" in result.stdout
    assert (tmp_path / "model.keras").is_file()


def test_a_run_of_a_newer_release_is_refused(trained, tmp_path):
    folder = shutil.copytree(trained[0], tmp_path / "run")
    (folder / "run.json").write_text('{"version": 99}')
    with pytest.raises(tfcurva.InputError, match="Upgrade tfcurva"):
        tfcurva.evaluate(folder)
