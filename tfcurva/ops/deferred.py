"""Rows that the next layer can compute for itself, so that separate Keras layers still fuse.

A layer returns an ordinary tensor. While it is traced, that tensor also tells how it was made. A layer that takes it
may then make just what it needs from the same operands, and TensorFlow drops the tensor if nothing else reads it.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfcurva.ops.dense_relu import NO_KEY, dense_relu
from tfcurva.ops.dropout import dropout
from tfcurva.ops.placement import is_for_xla
from tfcurva.ops.pooling import Pooling


class Drop(NamedTuple):
    """One draw of dropout."""

    rate: float = 0.0
    key: Any = NO_KEY


def relu_product(parts: Sequence[tf.Tensor], kernel: tf.Tensor, training: bool) -> tf.Tensor:
    """`relu(concat(parts, 1) @ kernel)`, which `dropped` and `rows_at` compute together with their own step."""
    rows = dense_relu(parts, kernel, *Drop(), None, training)
    if tf.is_symbolic_tensor(rows):
        rows.relu_operands = (parts, kernel, training)
    return rows


def dropped(rows: tf.Tensor, drop: Drop, pooling: Pooling | None = None) -> tf.Tensor:
    """`pooling(dropout(rows))`"""
    if hasattr(rows, "relu_operands") and (drop.rate or pooling):
        parts, kernel, training = rows.relu_operands
        return dense_relu(parts, kernel, *drop, pooling, training)
    rows = dropout(rows, *drop) if drop.rate else rows
    return pooling(rows) if pooling else rows


def rows_at(rows: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """`rows[indices]`, for a vector of distinct indices."""
    if is_on_demand(rows):
        return rows.compute_rows(indices)
    if hasattr(rows, "relu_operands"):
        parts, kernel, training = rows.relu_operands
        return relu_product([tf.gather(part, indices) for part in parts], kernel, training)
    return tf.gather(rows, indices)


def on_demand(rows: tf.Tensor, count: tf.Tensor, compute_rows: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """Lets `rows_at` and `tf.gather` call `compute_rows` for the rows that they want, in place of reading `rows`."""

    def sparse_read(indices: Any, name: str | None = None) -> tf.Tensor:
        indices = tf.convert_to_tensor(indices)
        distinct, places = tf.unique(tf.reshape(indices, [-1]))
        places = tf.ensure_shape(tf.reshape(places, tf.shape(indices)), indices.shape)
        return tf.gather(compute_rows(distinct), places, name=name)

    if tf.is_symbolic_tensor(rows) and not is_for_xla():  # XLA cannot have shapes that depend on values.
        # `tf.gather` prefers this method, through which it also reads the rows of variables.
        rows.num_rows, rows.compute_rows, rows.sparse_read = count, compute_rows, sparse_read
    return rows


def count_of(rows: tf.Tensor) -> tf.Tensor:
    """`tf.shape` would have all rows computed."""
    return rows.num_rows if is_on_demand(rows) else tf.shape(rows)[0]


def is_on_demand(rows: tf.Tensor) -> bool:
    return hasattr(rows, "compute_rows")
