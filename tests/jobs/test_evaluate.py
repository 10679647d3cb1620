import gzip
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import tfcurva
from tfcurva.cli.main import main


def test_evaluate_repeats_the_trainings_score_and_keeps_the_best(trained, tmp_path, capsys):
    folder = shutil.copytree(trained[0], tmp_path / "run")
    main(["evaluate", str(folder), "--json"])
    latest, early = json.loads(capsys.readouterr().out), tfcurva.evaluate(folder, checkpoint="ckpt-4")
    assert (latest["accuracy"], latest["global_step"]) == (trained[1]["test_accuracy"], 16)
    assert early["accuracy"] < latest["accuracy"]
    assert json.loads((folder / "eval_test" / "results.json").read_text()) == [latest, early]
    assert [path.stem for path in folder.glob("export/best_test/ckpt-*.json")] == ["ckpt-16"]
    assert tfcurva.evaluate(folder, checkpoint=folder / "export" / "best_test" / "ckpt-16") == latest
    records = tf.data.TFRecordDataset(list(map(str, folder.glob("eval_test/events.*"))))
    events = [tf.compat.v1.Event.FromString(record.numpy()) for record in records]
    assert {event.step for event in events for value in event.summary.value if value.tag == "accuracy"} == {4, 16}
    assert (folder / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_watch_follows_a_training_that_starts_after_it(learnable_store, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(tfcurva.evaluate, tmp_path, watch=True, timeout=120)
        tfcurva.train(
            learnable_store, model_dir=tmp_path, model="sage", epochs=5, batch_size=100, baselines=False, progress=False
        )
    scored = json.loads((tmp_path / "eval_valid" / "results.json").read_text())
    assert scored[-1]["global_step"] == 20
    assert watching.result()["accuracy"] == max(entry["accuracy"] for entry in scored)


def test_what_cannot_be_scored_is_named(trained, store, tmp_path):
    folder = shutil.copytree(trained[0], tmp_path / "run")
    with pytest.raises(tfcurva.InputError, match=r"no checkpoint ckpt-5\. It has: ckpt-4, "):
        tfcurva.evaluate(folder, checkpoint="ckpt-5")
    with pytest.raises(tfcurva.InputError, match="feature"):
        tfcurva.evaluate(folder, store=store)
    (folder / "ckpt-16.json").unlink()
    with pytest.raises(tfcurva.InputError, match="no new checkpoint"):
        tfcurva.evaluate(folder, watch=True, timeout=0.1)
    with pytest.raises(tfcurva.InputError, match=r"no run\.json"):
        tfcurva.evaluate(tmp_path)


@pytest.mark.parametrize(("name", "own", "ogbs"), [("arxiv", "accuracy", "acc"), ("proteins", "roc_auc", "rocauc")])
def test_an_ogb_set_is_scored_by_ogbs_evaluator(tmp_path, name, own, ogbs):
    random = np.random.default_rng(0)
    files = {
        "raw/edge": random.integers(40, size=(99, 2)),
        "raw/num-node-list": [40],
        "raw/node-feat": random.integers(9, size=(40, 3)),
        "raw/node-label": random.integers(3, size=40) if name == "arxiv" else random.integers(2, size=(40, 112)),
        "split/time/train": range(20),
        "split/time/test": range(20, 40),
    }
    for file, rows in files.items():
        (path := tmp_path / name / f"{file}.csv.gz").parent.mkdir(parents=True, exist_ok=True)
        with gzip.open(path, "wt") as text:
            np.savetxt(text, rows, "%d", ",")
    tfcurva.import_graph(tmp_path / "store", dataset=f"ogbn-{name}", root=tmp_path)
    results = tfcurva.train(tmp_path / "store", model="sage", epochs=1, baselines=False, progress=False)
    assert results[f"test_ogb_{ogbs}"] == pytest.approx(results[f"test_{own}"])
    assert "ogb" not in sys.modules  # Importing it would check its version online.
