"""Finds the int64[2] key of each call of a sampling op: the caller's, the pipeline's, or a fresh one."""

import contextlib
import contextvars
import itertools
import numbers
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from tfcurva.notices import notice
from tfcurva.ops.library import kernels

# Far from any difference between two seeds that a person would choose. The core hashes the result.
_CALL_SITE_STRIDE = 0x2545F4914F6CDD1D
_scope: contextvars.ContextVar[tuple[tf.Tensor, Iterator[int]] | None] = contextvars.ContextVar("key", default=None)


def as_int64(number: int) -> int:
    """Wraps `number` into the range of int64."""
    return (int(number) + (1 << 63)) % (1 << 64) - (1 << 63)


@contextlib.contextmanager
def key_scope(key: tf.Tensor) -> Iterator[None]:
    """While a pipeline traces a function, gives each sampling op in it a key of its own. The first gets `key`."""
    token = _scope.set((key, itertools.count()))
    try:
        yield
    finally:
        _scope.reset(token)


def resolve_key(seed: Any) -> tf.Tensor:
    if isinstance(seed, numbers.Integral):
        return tf.constant([as_int64(int(seed)), 0], tf.int64)
    if seed is not None:
        return tf.cast(tf.convert_to_tensor(seed, dtype_hint=tf.int64), tf.int64)
    if scope := _scope.get():
        key, call_sites = scope
        if _is_tracing(key.graph):
            return key + tf.constant([as_int64(next(call_sites) * _CALL_SITE_STRIDE), 0], tf.int64)
        notice("A sampling op in a nested tf.function draws afresh, whatever the pipeline's seed. Drop the decorator.")
    return kernels.tfcurva_fresh_key()


def _is_tracing(graph: tf.Graph) -> bool:
    # A nested tf.function is cached beyond this pipeline, so it must not capture the key. A branch or a loop may.
    current = tf.compat.v1.get_default_graph()
    while current is not graph and getattr(current, "is_control_flow_graph", False):
        current = current.outer_graph
    return current is graph
