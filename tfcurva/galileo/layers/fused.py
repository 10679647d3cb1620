"""Galileo's own aggregators on the fused ops, without the tensors that their hooks pass to each other."""

from typing import Any

import tensorflow as tf

from tfcurva.galileo.layers.aggregators import BaseAggregator, get_aggregator, get_aggregator_sparse
from tfcurva.layers.conv.sage_maths import Pooled, kernel_of, own_and_means, pooled_messages, product
from tfcurva.ops.deferred import Drop, dropped, is_on_demand, rows_at
from tfcurva.ops.pooling import Pooling

_NAMES = {
    get(name): name
    for get in (get_aggregator, get_aggregator_sparse)
    for name in ("mean", "gcn", "meanpool", "maxpool")
}


def can_fuse(aggregator: BaseAggregator) -> bool:
    """Not a subclass, which may compute something else."""
    return type(aggregator) in _NAMES and aggregator.dense.dtype_policy.name == "float32"


class FusedSage:
    """One call of a layer. It reads the weights at once, so rows that it computes later are of the same weights."""

    def __init__(self, aggregator: Any, drop: Drop, drops_targets: bool, with_relu: bool, training: bool) -> None:
        self._name, self._joins = _NAMES[type(aggregator)], aggregator.use_concat_in_aggregator
        self._kernel = kernel_of(aggregator.dense)
        self._pool_kernel = kernel_of(aggregator.pool) if self._name.endswith("pool") else None
        self._drop, self._with_relu, self._training = drop, with_relu, training
        self._drops_targets = drops_targets or not drop.rate

    def __call__(self, rows: tf.Tensor, targets: tf.Tensor, edges: Pooling) -> tf.Tensor:
        """`edges` has a segment for each of the `targets`. Its weights scale the neighbours' rows."""
        if self._pool_kernel is None:
            pooled = self._means(rows, targets, edges)
        else:
            pooled = self._messages(rows, targets, edges)
        if self._name == "gcn":
            parts = [pooled.mean_of_all()]
        else:
            parts = [pooled.own, pooled.others] if self._joins else [pooled.own + pooled.others]
        return product(parts, self._kernel, self._with_relu, self._training)

    def at(self, rows: tf.Tensor, targets: tf.Tensor, edges: Pooling) -> tf.Tensor:
        """The results for some distinct `targets`, where `edges` has a segment for each of the `rows`."""
        count, targets = tf.size(targets), tf.cast(targets, tf.int32)
        places = tf.gather(tf.scatter_nd(targets[:, None], 1 + tf.range(count), [edges.num_segments]), edges.segments)
        kept = tf.where(places > 0)[:, 0]
        sources = tf.cast(tf.gather(edges.indices, kept), tf.int32)
        if is_on_demand(rows):
            needed, numbers = tf.unique(tf.concat([targets, sources], 0))
            rows, targets, sources = rows_at(rows, needed), numbers[:count], numbers[count:]
        weights = None if edges.weights is None else tf.gather(edges.weights, kept)
        return self(rows, targets, Pooling(sources, None, weights, tf.gather(places, kept) - 1, count))

    def _means(self, rows: tf.Tensor, targets: tf.Tensor, edges: Pooling) -> Pooled:
        if self._drops_targets:
            pooled = own_and_means(rows, targets, edges, self._drop)
        else:
            pooled = Pooled(rows_at(rows, targets), dropped(rows, self._drop, edges), edges.counts(rows.dtype))
        return pooled if edges.weights is None else pooled._replace(others=pooled.others / tf.maximum(pooled.counts, 1))

    def _messages(self, rows: tf.Tensor, targets: tf.Tensor, edges: Pooling) -> Pooled:
        sent = dropped(rows, self._drop)
        own = tf.gather(sent, targets) if self._drops_targets else rows_at(rows, targets)
        if edges.weights is not None:  # They apply before the bias and the relu, so each edge needs a row of its own.
            sent = tf.gather(sent, edges.indices) * edges.weights[:, None]
            edges = edges._replace(indices=tf.range(tf.shape(sent)[0]), weights=None)
        others = pooled_messages(sent, self._pool_kernel, edges, self._name.removesuffix("pool"), self._training)
        return Pooled(own, others, edges.counts(rows.dtype))
