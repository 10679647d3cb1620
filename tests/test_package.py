import ast
import os
import re
import subprocess
import sys

import pytest
import tensorflow as tf
from support import REPOSITORY

import tfcurva
import tfcurva.tf
from tfcurva.ops.library import check_tensorflow_version
from tfcurva.tasks.base import TASKS

LAYERS = [
    "errors",
    "notices",
    "options",
    "migrations",
    "kernels",
    "store",
    "columns",
    "batching",
    "prepare",
    "ops",
    "datasets",
    "layers",
    "models",
    "training",
    "galileo",
    "inference",
    "evaluation",
    "explanation",
    "tasks",
    "runs",
    "jobs",
    "tf",
    "cli",
]


def imports_of(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module == "tfcurva":
            for alias in node.names:
                is_public = alias.name in tfcurva.__all__ and alias.name != "ops"
                yield getattr(tfcurva, alias.name).__module__ if is_public else f"tfcurva.{alias.name}"
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def test_an_import_from_the_top_counts_as_one_of_its_layer():
    assert list(imports_of("from tfcurva import jobs, train")) == ["tfcurva.jobs", "tfcurva.jobs.train"]


@pytest.mark.parametrize("layer", LAYERS[3:])
def test_imports_point_down(layer):
    files = (REPOSITORY / "tfcurva" / layer).rglob("*.py")
    imported = {name for file in files for name in imports_of(file.read_text())}
    used = {name.split(".")[1] for name in imported if name.startswith("tfcurva.")} - {
        "__all__",
        "__dir__",
        "__getattr__",
        "__version__",
    }
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])
    if LAYERS.index(layer) < LAYERS.index("ops"):
        assert not imported & {"tensorflow", "keras"}
    if layer == "layers":
        assert "store" not in used


def test_nothing_else_imports_from_galileo():
    files = [file for file in (REPOSITORY / "tfcurva").rglob("*.py") if "galileo" not in file.parts]
    assert [file.name for file in files if any("galileo" in name for name in imports_of(file.read_text()))] == []


def test_no_job_knows_a_task_but_its_own():
    tasks = {task.__module__ for task in TASKS.values() if task.keyword is not None}
    for file in [*(REPOSITORY / "tfcurva" / "jobs").glob("*.py"), *(REPOSITORY / "tfcurva" / "runs").glob("*.py")]:
        assert not tasks & set(imports_of(file.read_text())), file.name


def test_only_the_store_touches_a_graphs_private_members():
    files = [file for file in (REPOSITORY / "tfcurva").rglob("*.py") if file.parent.name != "store"]
    assert [file.name for file in files if re.search(r"graph\._[a-z]", file.read_text())] == []


def test_every_public_name_is_under_both_paths():
    assert all(getattr(tfcurva.tf, name) is getattr(tfcurva, name) for name in tfcurva.__all__)
    assert not hasattr(tfcurva, "StoreWriter")


def test_another_tensorflow_is_named_with_the_way_out():
    check_tensorflow_version(tf.__version__, tf.__version__ + "9")
    with pytest.raises(ImportError, match=r"(?s)TensorFlow 2\.21\.0.*TensorFlow 2\.22\.1.*--no-build-isolation"):
        check_tensorflow_version("2.21.0", "2.22.1")


@pytest.mark.parametrize(("setting", "is_on"), [({}, False), ({"TF_ENABLE_ONEDNN_OPTS": "1"}, True)])
def test_onednn_is_off_unless_the_user_turns_it_on(setting, is_on):
    """Its cache of shapes would outgrow `memory`."""
    environment = {name: value for name, value in os.environ.items() if name != "TF_ENABLE_ONEDNN_OPTS"} | setting
    code = "import tfcurva; from tensorflow.python.framework import test_util; print(test_util.IsMklEnabled())"
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == str(is_on)
