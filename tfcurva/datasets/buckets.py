"""Pads batches to a few sizes, because XLA compiles a model again for each new shape."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.batching.blocks import is_blocks

_SMALLEST_BUCKET = 64


def pad_to_buckets(*batch: Any) -> Any:
    """For `dataset.map`: pads the rows and edges of the blocks and sparse layouts by up to a half.

    Nothing refers to the padding, so a seed's result stays the same, unless a layer takes statistics over all rows.
    """
    return _pad_structure(batch[0] if len(batch) == 1 else batch)


def _pad_structure(structure: Any) -> Any:
    if isinstance(structure, tuple):
        return tuple(map(_pad_structure, structure))
    if not isinstance(structure, Mapping):
        return structure
    if is_blocks(structure) or (keys.TREE_ROWS in structure and keys.IDS in structure):
        return {name: _pad_tensor(name, tensor) for name, tensor in structure.items()}
    return {name: _pad_structure(value) for name, value in structure.items()}


def _pad_tensor(name: str, tensor: tf.Tensor) -> tf.Tensor:
    if keys.is_offsets(name):  # More empty segments: as many as the next hop has rows.
        return tf.concat([tensor, tf.repeat(tensor[-1], _shortfall(tf.size(tensor) - 1))], 0)
    if keys.is_per_row_or_edge(name):
        return tf.pad(tensor, [[0, _shortfall(tf.shape(tensor)[0])]] + [[0, 0]] * (tensor.shape.rank - 1))
    return tensor


def _shortfall(length: tf.Tensor) -> tf.Tensor:
    """The distance to the next of 64, 96, 128, 192, ..."""
    buckets = tf.constant(
        [size << shift for shift in range(24) for size in (_SMALLEST_BUCKET, _SMALLEST_BUCKET * 3 // 2)]
    )
    return tf.reduce_min(tf.boolean_mask(buckets, buckets >= length)) - length
