import inspect
import io
import json
import os
import shutil

import pytest
from support import run_python, write_text

import tfcurva
from tfcurva.cli.main import COMMANDS, main


def run(capsys, *words):
    main([str(word) for word in words])
    return capsys.readouterr().out


def test_import_info_and_verify_agree(capsys, tmp_path):
    edges = write_text(tmp_path / "edges.csv", "u,v\na,b\nb,c\n")
    nodes = write_text(tmp_path / "nodes.csv", "id,x,y,z,split\na,1,2,3,train\nb,4,5,6,train\nc,7,8,9,test\n")
    flags = [f"--edges={edges}", f"--nodes={nodes}", f"--out={tmp_path / 'store'}", "--undirected", "--memory=512MiB"]
    imported = json.loads(run(capsys, "import", *flags, "--feature=place=x,y", "--json"))
    assert imported == json.loads(run(capsys, "info", "--json", tmp_path / "store"))
    expected = {"num_vertices": 3, "num_edges": 4, "features": {"place": 2}, "splits": {"train": 2, "test": 1}}
    assert expected.items() <= imported.items()
    assert "num_edges: 4\n" in run(capsys, "info", tmp_path / "store")
    assert json.loads(run(capsys, "verify", tmp_path / "store", "--json")) == {"ok": True}


def test_a_name_that_the_locale_lacks_is_escaped(tmp_path, monkeypatch):
    edges = write_text(tmp_path / "edges.csv", "src,dst\na,b\n")
    nodes = write_text(tmp_path / "nodes.csv", "id,label\na,Köln\nb,Bonn\n")
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    main(["import", f"--edges={edges}", f"--nodes={nodes}", f"--out={tmp_path / 'store'}"])
    assert rb"K\xf6ln" in terminal.buffer.getvalue()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("frobnicate", "Unknown command 'frobnicate'"),
        ("info", "Usage: tfcurva info STORE"),
        ("info absent", "absent is not a tfcurva store"),
        ("generate", "--out"),
        ("generate --out=x --vertices=many", "many"),
        ("generate --out=x --colour=red", "colour"),
        ("import --out=x", "exactly one source"),
        ("import --out=x --edges=absent.csv", "absent.csv is not a file"),
        ("import --out=x --dataset=karate", "Unknown data set 'karate'"),
        ("train --fanouts=ten", "--fanouts must be integers"),
        ("train --memory=lots", "512MiB"),
        ("train --aggregator=lstm", "Unknown aggregator 'lstm'"),
        ("train --batch_size=0", "batch_size"),
    ],
)
def test_a_mistake_exits_with_a_message(capsys, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as exit:
        main(words.split())
    captured = capsys.readouterr()
    assert exit.value.code and message in captured.err + str(exit.value.code)
    assert not captured.out


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(capsys, name):
    assert name in run(capsys, "--help")
    assert "--json" in run(capsys, name, "--help")


def test_an_error_inside_an_op_is_a_message_too(learnable_store, tmp_path):
    copy = shutil.copytree(learnable_store, tmp_path / "copy")
    (copy / "edges0.neighbors.bin").write_bytes(b"\xff" * (copy / "edges0.neighbors.bin").stat().st_size)
    with pytest.raises(SystemExit, match=r"^tfcurva: The store of .*neighbors\.bin is corrupt.*again\.$"):
        main(["train", str(copy)])


def test_commands_for_stores_do_not_import_tensorflow(tmp_path):
    code = """
import sys, tfcurva
from tfcurva.cli.main import main
for line in ("generate --out=store --vertices=50", "import --out=other --edges=edges.csv", "info store"):
    main(line.split())
tfcurva.RingEngine("store").sample_batch([0], [2])
print({"tensorflow", "keras"} & set(sys.modules))
"""
    write_text(tmp_path / "edges.csv", "0,1\n")
    assert run_python("-c", code, cwd=tmp_path).stdout.endswith("set()\n")


def test_train_needs_no_store_and_says_only_what_matters():
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    result = run_python("-m", "tfcurva", "train", "--epochs=8", "--json", env=environment)
    results = json.loads(result.stdout)
    assert min(results["valid_accuracy"], results["test_accuracy"]) > 0.85
    assert len(results["epoch_seconds"]) == 8
    expected = (
        "No store was given",
        "epoch ",
        "test ",
        "sage",
        "boosting ",
        "a constant ",
        "without the graph ",
        "The graph helped",
    )
    assert [
        line for line in result.stderr.splitlines() if not line.lower().startswith(tuple(map(str.lower, expected)))
    ] == []


def test_a_mistake_in_training_is_caught_before_tensorflow_loads(learnable_store):
    code = """
import sys
from tfcurva.cli.main import main
for flag in ("--model=gta", "--features=colour", "--fanouts=sells=3", "--dropout=2"):
    try:
        main(["train", sys.argv[1], flag])
    except SystemExit as error:
        print(error.code)
print("tensorflow" in sys.modules)
"""
    model, feature, relation, dropout, is_loaded = run_python("-c", code, learnable_store).stdout.splitlines()
    assert "gat, gatv2" in model and "feature" in feature and "sells" in relation and "below 1" in dropout
    assert is_loaded == "False"


def test_help_leads_with_an_example_and_the_main_flags(capsys):
    text = run(capsys, "train", "--help")
    assert text.index("Example: tfcurva train") < text.index("--model_dir:") < text.index("--aggregator:")


@pytest.mark.parametrize(
    ("command", "function"),
    [("import", "import_graph"), ("export", "export_model"), ("cluster", "run_cluster")]
    + [(name, name) for name in COMMANDS if name in tfcurva.__all__],
)
def test_each_keyword_is_a_flag_whose_help_has_its_true_default(capsys, command, function):
    entries = run(capsys, command, "--help").split("\n  --")[1:]
    helps = {entry.split(":")[0]: " ".join(entry.split()) for entry in entries}
    positional = COMMANDS[command].arguments.split()[:1]
    for parameter in list(inspect.signature(getattr(tfcurva, function)).parameters.values())[len(positional) :]:
        if parameter.name in ("progress", "spec"):
            continue
        text = helps.get(parameter.name) or helps[parameter.name.removesuffix("s")]
        is_plain = isinstance(parameter.default, (int, float, str, tuple)) and parameter.default not in ((), "")
        assert ("Default:" in text) == (is_plain and parameter.default is not False), text
        if isinstance(parameter.default, (int, float, str)) and "Default:" in text:
            assert f"Default: {str(parameter.default).lower()}." in text
