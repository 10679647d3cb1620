"""Distinct pairs of ids."""

from typing import Any

import tensorflow as tf

from tfcurva.ops.sampling import as_id_tensor, flat_ids


def unique_pair(pair: Any) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Takes `(x, y)` or `[N, 2]`. Returns int64 `(x, y, first positions)` of the distinct pairs, as they appear."""
    is_two_lists = isinstance(pair, (tuple, list)) and len(pair) == 2
    x, y = map(flat_ids, pair if is_two_lists else tf.unstack(tf.reshape(as_id_tensor(pair), [-1, 2]), axis=1))
    # Ranks, unlike the ids themselves, can be packed into one number without overflow.
    count = tf.size(x, tf.int64)
    distinct, numbers = tf.unique(tf.unique(x, tf.int64).idx * count + tf.unique(y, tf.int64).idx)
    first = tf.math.unsorted_segment_min(tf.range(count), numbers, tf.size(distinct))
    return tf.gather(x, first), tf.gather(y, first), first
