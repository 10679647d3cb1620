"""Loads the op library, once it is known to suit the installed TensorFlow."""

import importlib.util
import sys

import tensorflow as tf

from tfcurva.kernels import _engine
from tfcurva.ops.allocator import keep_freed_memory


def check_tensorflow_version(built: str, running: str) -> None:
    """TensorFlow's C++ symbols change with each minor release, and loading across one fails obscurely."""
    if built.split(".")[:2] != running.split(".")[:2]:
        raise ImportError(
            f"tfcurva was built against TensorFlow {built}, but this is TensorFlow {running}. Either go back with\n"
            f"    {sys.executable} -m pip install tensorflow=={built}\n"
            "or rebuild, in tfcurva's source folder, with\n"
            f"    {sys.executable} -m pip install setuptools pybind11 && "
            f"{sys.executable} -m pip install --no-build-isolation --no-deps --force-reinstall ."
        )


_spec = importlib.util.find_spec("tfcurva.kernels._ops")
if _spec is None:
    raise ImportError("tfcurva's op library is not built. In its source folder, run: pip install -e .")
check_tensorflow_version(_engine.TENSORFLOW_VERSION, tf.__version__)
kernels = tf.load_op_library(_spec.origin)
keep_freed_memory()
