import importlib.util

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support import REPOSITORY, RawStore, import_acm, run_example, run_python, shared_data, write_text

import tfcurva


def last_number(capsys):
    return float(capsys.readouterr().out.split()[-1])


@pytest.mark.parametrize(
    "command", ["graphsage", "supervised_sage --epochs=4", "supervised_sage --epochs=4 --sparse", "gcn --steps=30"]
)
def test_a_classifier_learns(learnable_store, tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    run_example(*command.split(), f"--store={learnable_store}")
    assert last_number(capsys) > 0.8


@pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="PyTorch is not installed. .ci/run runs this")
def test_pytorch_learns_from_numpy_batches(learnable_store):
    """In a process of its own, where PyTorch does not meet TensorFlow."""
    result = run_python(REPOSITORY / "examples" / "pytorch_sage.py", f"--store={learnable_store}")
    assert float(result.stdout.split()[-1]) > 0.8


def test_a_users_convolution_learns_and_predicts_every_vertex(learnable_store, tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(REPOSITORY / "examples")
    run_example("own_convolution", learnable_store, tmp_path)
    assert last_number(capsys) > 0.8
    tfcurva.predict(tmp_path, tmp_path / "all.npy")
    classes = np.load(tmp_path / "all.npy").argmax(axis=1)
    assert (classes == RawStore(learnable_store).feature("label")[:, 0]).mean() > 0.8


@pytest.mark.parametrize(
    "command",
    [
        "unsupervised_sage --epochs=1",
        "unsupervised_sage --epochs=1 --sparse",
        "node2vec --epochs=2 --q=2",
        "line --epochs=4 --order=1",
    ],
)
def test_embeddings_tell_the_communities(learnable_store, tmp_path, command):
    run_example(*command.split(), f"--store={learnable_store}", f"--model_dir={tmp_path}")
    ids, rows = (np.load(tmp_path / "predict_results" / f"{name}_0.npy") for name in ("ids", "embedding"))
    labels = RawStore(learnable_store).feature("label")[ids, 0]
    assert ids.tolist() == list(range(2000))
    assert LogisticRegression().fit(rows[:1000], labels[:1000]).score(rows[1000:], labels[1000:]) > 0.6


def test_attention_over_metapaths_learns_acm(tmp_path, capsys):
    import_acm(tmp_path / "acm")
    run_example("han", f"--store={tmp_path / 'acm'}", f"--model_dir={tmp_path}", "--epochs=10")
    assert last_number(capsys) >= 0.86


def test_one_program_goes_from_tables_through_every_stage(tmp_path, capsys):
    x = [i % 2 != (i % 10 in (1, 2) and i < 30) for i in range(60)]  # A plain copy of the label would be left out.
    rows = [f"{i},{int(x[i])},{i % 2},{'test' if i % 5 == 0 else 'train'}" for i in range(60)]
    nodes = write_text(tmp_path / "nodes.csv", "\n".join(["id,x,label,split", *rows]))
    edges = write_text(tmp_path / "edges.csv", "\n".join(f"{i},{i // 3}" for i in range(1, 60)))
    run_example(
        "rewire_pack_train", f"--edges={edges}", f"--nodes={nodes}", f"--out={tmp_path}", "--loops=5", "--epochs=30"
    )
    assert last_number(capsys) > 0.9
    assert [step["stage"] for step in tfcurva.info(tmp_path / "packed")["history"]] == ["import", "rewire", "pack"]
    assert (tmp_path / "rewiring.png").stat().st_size and tfcurva.load_model(tmp_path / "model")


@pytest.mark.slow
def test_formula_1_goes_from_tables_to_predictions(tmp_path, capsys):
    (tmp_path / "tables").mkdir()
    for name in ("drivers.csv.gz", "races.csv.gz", "qualifying.csv.gz"):  # All ten take minutes.
        (tmp_path / "tables" / name).symlink_to(shared_data("ergast-f1") / name)
    run_example("formula1", f"--tables={tmp_path / 'tables'}", f"--out={tmp_path}", "--epochs=5")
    assert last_number(capsys) > 0.75
    assert (tmp_path / "next.parquet").exists()
