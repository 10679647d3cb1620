"""Tells where the native kernels cannot run, so that TensorFlow's own ops must do their work."""

import contextlib
import contextvars
from collections.abc import Iterator

import tensorflow as tf

_portable = contextvars.ContextVar("portable", default=False)


@contextlib.contextmanager
def portable_ops() -> Iterator[None]:
    """What is traced meanwhile runs without tfcurva's op library."""
    token = _portable.set(True)
    try:
        yield
    finally:
        _portable.reset(token)


def is_for_xla() -> bool:
    return tf.__internal__.get_enclosing_xla_context() is not None


def lacks_kernels() -> bool:
    """Whether what is being traced can call no native kernel at all: it is for XLA, or for plain TensorFlow."""
    return _portable.get() or is_for_xla()


def is_on_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU")) and "CPU" not in tf.identity(0.0).device


def must_lower() -> bool:
    return lacks_kernels() or is_on_gpu()


def has_float32_kernel(values: tf.Tensor) -> bool:
    """Whether a kernel that takes only float32 can run on `values`."""
    return values.dtype == tf.float32 and not must_lower()
