"""Gathers rows and reduces them by segment."""

import tensorflow as tf


def gather_reduce(
    rows: tf.Tensor, indices: tf.Tensor, *, offsets: tf.Tensor, weights: tf.Tensor | None = None, reduce: str = "sum"
) -> tf.Tensor:
    """`out[s] = reduce(weights[e] * rows[indices[e]] for e in offsets[s]:offsets[s + 1])`, and 0 if there is none."""
    segments, count = tf.ragged.row_splits_to_segment_ids(offsets), tf.size(offsets) - 1
    messages = tf.gather(rows, indices) if weights is None else tf.gather(rows, indices) * weights[:, None]
    reduced = getattr(tf.math, f"unsorted_segment_{reduce}")(messages, segments, count)
    return tf.where((offsets[1:] > offsets[:-1])[:, None], reduced, tf.zeros_like(reduced))
