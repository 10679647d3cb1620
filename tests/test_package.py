import ast

import pytest
import tensorflow as tf
from support import REPOSITORY

import tfcurva
import tfcurva.tf
from tfcurva.ops.library import check_tensorflow_version

LAYERS = [
    "errors",
    "kernels",
    "store",
    "prepare",
    "ops",
    "datasets",
    "transforms",
    "layers",
    "training",
    "jobs",
    "tf",
    "cli",
]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_imports_point_down(layer):
    imported = {name for path in (REPOSITORY / "tfcurva" / layer).rglob("*.py") for name in imports_of(path)}
    used = {name.split(".")[1] for name in imported if name.startswith("tfcurva.")}
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])
    if LAYERS.index(layer) < LAYERS.index("ops"):
        assert not imported & {"tensorflow", "keras"}
    if layer == "layers":
        assert "store" not in used


def test_every_public_name_is_under_both_paths():
    assert all(getattr(tfcurva.tf, name) is getattr(tfcurva, name) for name in tfcurva.__all__)
    assert not hasattr(tfcurva, "StoreWriter")


def test_another_tensorflow_is_named_with_the_way_out():
    check_tensorflow_version(tf.__version__, tf.__version__ + "9")
    with pytest.raises(ImportError, match=r"(?s)TensorFlow 2\.21\.0.*TensorFlow 2\.22\.1.*--no-build-isolation"):
        check_tensorflow_version("2.21.0", "2.22.1")
