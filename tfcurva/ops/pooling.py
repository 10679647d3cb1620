"""`Pooling`: which rows go into each segment, and with what weight."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfcurva.ops.scatter.reductions import gather_reduce, scatter_sum


class Pooling(NamedTuple):
    """Takes each segment's mean of `rows[indices]` or, with `weights`, its weighted sum.

    The edges lie segment after segment, between `offsets`. Where those are None, `segments` has that of each edge.
    """

    indices: tf.Tensor
    offsets: tf.Tensor | None
    weights: tf.Tensor | None = None
    segments: tf.Tensor | None = None
    num_segments: Any = None

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        reduce = "mean" if self.weights is None else "sum"
        grouping = {"offsets": self.offsets, "dim_size": self.num_segments}
        return gather_reduce(rows, self.indices, self.segments, **grouping, weights=self.weights, reduce=reduce)

    def sizes(self) -> tf.Tensor:
        """How many edges each segment has."""
        if self.offsets is None:
            return scatter_sum(tf.ones_like(self.segments), self.segments, dim_size=self.num_segments)
        return self.offsets[1:] - self.offsets[:-1]

    def counts(self, dtype: Any) -> tf.Tensor:
        """The `sizes` as a column, to scale the segments' rows by."""
        return tf.cast(self.sizes(), dtype)[:, None]

    def in_order(self) -> "Pooling":
        """The same pooling with `offsets`, in int32."""
        if self.offsets is not None:
            return Pooling(tf.cast(self.indices, tf.int32), tf.cast(self.offsets, tf.int32), self.weights)
        order = tf.argsort(self.segments, stable=True)
        weights = None if self.weights is None else tf.gather(self.weights, order)
        return Pooling(tf.gather(self.indices, order), tf.pad(tf.cumsum(self.sizes()), [[1, 0]]), weights).in_order()

    def after_single_rows(self, rows: tf.Tensor) -> "Pooling":
        """Puts a segment for each of these rows alone before the others."""
        count = tf.size(rows)
        indices = tf.concat([tf.cast(rows, tf.int32), tf.cast(self.indices, tf.int32)], 0)
        weights = None if self.weights is None else tf.concat([tf.ones([count], self.weights.dtype), self.weights], 0)
        bounds = self.segments if self.offsets is None else self.offsets
        bounds = tf.concat([tf.range(count), count + tf.cast(bounds, tf.int32)], 0)
        if self.offsets is None:
            return Pooling(indices, None, weights, bounds, count + self.num_segments)
        return Pooling(indices, bounds, weights)
