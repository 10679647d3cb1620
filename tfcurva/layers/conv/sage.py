"""GraphSAGE (Hamilton, Ying and Leskovec, 2017)."""

from typing import Any

import keras
import tensorflow as tf

from tfcurva.batching.blocks import Block
from tfcurva.errors import InputError
from tfcurva.layers.conv.base import Convolution, Prepared, drawn_counts, neighbor_mean, pooling_of, target_rows
from tfcurva.layers.conv.sage_maths import Pooled, kernel_of, pooled_messages
from tfcurva.layers.dense import RowDense
from tfcurva.ops.scatter.reductions import gather_reduce

_AGGREGATORS = ("mean", "meanpool", "maxpool", "gcn")


@keras.saving.register_keras_serializable(package="tfcurva")
class SAGEConv(Convolution):
    """`W (x | pool(neighbours)) + We mean(edge rows)`, where `|` joins two rows.

    Args:
        aggregator: `mean`; `meanpool` or `maxpool`, which first pass the neighbours through a relu layer; or `gcn`,
            which is `W` times the mean of the vertex and its neighbours together.
    """

    def __init__(self, units: int, *, aggregator: str = "mean", **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        if aggregator not in _AGGREGATORS:
            raise InputError(f"Unknown aggregator {aggregator!r}. There are: {', '.join(_AGGREGATORS)}.")
        self.aggregator = aggregator

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "aggregator": self.aggregator}

    def create_weights(self, width: int) -> None:
        self.kernel = self.add_weight((width if self.aggregator == "gcn" else 2 * width, self.units), name="kernel")
        self.pool = None
        if self.aggregator in ("meanpool", "maxpool"):
            self.pool = RowDense(width, "relu", dtype=self.dtype_policy)
            self.pool.build((None, width))

    def convolve(self, block: Block, rows: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        if self.pool is None:
            pooled = neighbor_mean(block, rows)
        else:
            reduction = self.aggregator.removesuffix("pool")
            pooled = pooled_messages(rows, kernel_of(self.pool), pooling_of(block), reduction, bool(training))
        own = target_rows(block, rows)
        joined = self._mean_with(block, own, pooled) if self.aggregator == "gcn" else tf.concat([own, pooled], 1)
        return self.add_edges(self.multiply(joined, self.kernel, training), block)

    def narrow(self, rows: tf.Tensor) -> Prepared:
        own, others = self._halves()
        messages = rows if self.pool is None else self.pool(rows)
        if self._narrows_messages:
            return Prepared(messages @ others, rows @ own)
        return Prepared(messages, None if self.pool is None else rows)

    def convolve_narrowed(self, block: Block, prepared: Prepared) -> tf.Tensor:
        own = target_rows(block, prepared.sent) if prepared.kept is None else prepared.kept
        pooled = self._pooled(block, prepared.sent)
        if self.aggregator == "gcn":
            joined = self._mean_with(block, own, pooled)
            return self.add_edges(joined if self._narrows_messages else joined @ self.kernel, block)
        if not self._narrows_messages:
            own, pooled = map(tf.matmul, (own, pooled), self._halves())
        return self.add_edges(own + pooled, block)

    @property
    def _narrows_messages(self) -> bool:
        return self.aggregator != "maxpool" and self.units < self.width

    def _halves(self) -> tuple[tf.Tensor, tf.Tensor]:
        """The weights for a vertex's own row, and for its neighbours'."""
        kernel = tf.convert_to_tensor(self.kernel)
        return kernel[: self.width], kernel[-self.width :]

    def _pooled(self, block: Block, messages: tf.Tensor) -> tf.Tensor:
        if self.aggregator == "maxpool":
            return gather_reduce(messages, block.neighbors, offsets=block.offsets, reduce="max")
        return neighbor_mean(block, messages)

    def _mean_with(self, block: Block, own: tf.Tensor, pooled: tf.Tensor) -> tf.Tensor:
        return Pooled(own, pooled, drawn_counts(block, own.dtype)).mean_of_all()
