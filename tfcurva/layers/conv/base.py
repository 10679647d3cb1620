"""The base of every convolution. It adds dropout before, and a bias, a residual, normalisation and activation after."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfcurva.batching.blocks import Block
from tfcurva.errors import InputError, check_integer
from tfcurva.layers.dropout import Dropout
from tfcurva.ops.dense import matmul_before_relu
from tfcurva.ops.pooling import Pooling


class Prepared(NamedTuple):
    """A vertex's rows before any edge is read: `sent` to its neighbours, `kept` for itself, `skipped` as a residual."""

    sent: Any
    kept: Any = None
    skipped: Any = None


class Convolution(keras.layers.Layer):
    """`activation(normalization(convolve(block, dropout(rows)) + bias + residual(rows)))`.

    A subclass makes its weights in `create_weights` and writes `convolve`. It must compute each target from that
    target's own edges alone, so that it gives the same result in any batch.

    Args:
        units: The width of the result.
        activation: A Keras activation, or its name.
        dropout: The rate on the input rows.
        residual: Adds each target's own row, through a matrix if the widths differ.
        normalization: Whether to apply layer normalisation.
        num_relations: How many relations the blocks have.

    Call arguments:
        block: A `Block` of `T` targets.
        rows: `(U, width)`, the sources. The targets are the first `T` of them.

    Output shape: `(T, units)`.
    """

    needs_degrees = False  # Whether its blocks must hold `degrees`.
    uses_neighbors = True  # If not, it takes no hop, and its block is None.

    def __init__(
        self,
        units: int,
        *,
        activation: str | Callable | None = None,
        dropout: float = 0.0,
        residual: bool = False,
        normalization: bool = False,
        num_relations: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not 0 <= dropout < 1:
            raise InputError(f"`dropout` must be at least 0 and below 1, but is {dropout}.")
        self.units, self.num_relations = check_integer("units", units), num_relations
        self.activation = keras.activations.get(activation)
        self.dropout = Dropout(dropout, dtype=self.dtype_policy)
        self.residual = residual
        self.normalization = keras.layers.LayerNormalization(dtype=self.dtype_policy) if normalization else None

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "units": self.units,
            "activation": keras.activations.serialize(self.activation),
            "dropout": self.dropout.rate,
            "residual": self.residual,
            "normalization": self.normalization is not None,
            "num_relations": self.num_relations,
        }

    def create_weights(self, width: int) -> None:
        """Makes the weights for input rows of this width. `self.edge_width` is the width of the edges' rows, or 0."""

    def convolve(self, block: Block, rows: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define `convolve(block, rows, training)`.")

    def narrow(self, rows: tf.Tensor) -> Prepared:
        """Optional: the part of `convolve` that needs no edge, if it leaves less to move from layer to layer."""
        return Prepared(rows)

    def convolve_narrowed(self, block: Block, prepared: Prepared) -> tf.Tensor:
        """The rest of `convolve`, after `narrow`."""
        return self.convolve(block, prepared.sent, training=False)

    def build(self, block_shape: Any, rows_shape: Any) -> None:
        edge_shape = None if block_shape is None else Block(*block_shape).edge_rows
        width, edge_width = rows_shape[-1], edge_shape[-1] if edge_shape and self.uses_neighbors else 0
        self.width, self.edge_width = width, edge_width
        self.create_weights(width)
        self.bias = self.add_weight((self.units,), "zeros", name="bias")
        self.edge_kernel = self.add_weight((edge_width, self.units), name="edge_kernel") if edge_width else None
        changes_width = self.residual and width != self.units
        self.residual_kernel = self.add_weight((width, self.units), name="residual_kernel") if changes_width else None
        if self.normalization is not None:
            self.normalization.build((None, self.units))

    def call(self, block: Block, rows: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        convolved = self.convolve(block, self.dropout(rows, training=training), training)
        return self._finish(convolved, self._skip(target_rows(block, rows)))

    def prepare(self, rows: tf.Tensor) -> Prepared:
        """The part of `call` that needs no edge. `combine` does the rest, with the targets' `kept` and `skipped`."""
        return self.narrow(rows)._replace(skipped=self._skip(rows))

    def combine(self, block: Block, prepared: Prepared) -> tf.Tensor:
        return self._finish(self.convolve_narrowed(block, prepared), prepared.skipped)

    def multiply(self, rows: tf.Tensor, kernel: Any, training: bool | None) -> tf.Tensor:
        """`rows @ kernel`, for a product that goes into the result. It trains faster where a relu follows."""
        if training and ends_in_relu(self):
            return matmul_before_relu(rows, tf.convert_to_tensor(kernel))
        return tf.matmul(rows, kernel)

    def add_edges(self, outputs: tf.Tensor, block: Block) -> tf.Tensor:
        """Adds the mean of each target's edge rows, through a matrix, if the edges have rows."""
        if self.edge_kernel is None:
            return outputs
        each_edge = block._replace(neighbors=tf.range(tf.size(block.neighbors)))
        return outputs + tf.matmul(neighbor_mean(each_edge, block.edge_rows), self.edge_kernel)

    def _skip(self, rows: tf.Tensor) -> tf.Tensor | None:
        if not self.residual:
            return None
        return rows if self.residual_kernel is None else tf.matmul(rows, self.residual_kernel)

    def _finish(self, convolved: tf.Tensor, skipped: tf.Tensor | None) -> tf.Tensor:
        outputs = tf.nn.bias_add(convolved, self.bias)
        if skipped is not None:
            outputs += skipped
        return self.activate(outputs)

    def activate(self, outputs: tf.Tensor) -> tf.Tensor:
        if self.normalization is not None:
            outputs = self.normalization(outputs)
        return self.activation(outputs)


def ends_in_relu(layer: Convolution) -> bool:
    return layer.activation is keras.activations.relu and layer.normalization is None


def target_rows(block: Block | None, rows: tf.Tensor) -> tf.Tensor:
    if block is None:
        return rows
    whole_axes = [-1] * (rows.shape.rank - 1)
    # The gradient of `tf.slice` is three times as fast as that of `rows[:count]`.
    return tf.slice(rows, [0] * rows.shape.rank, [tf.size(block.offsets) - 1, *whole_axes])


def neighbor_mean(block: Block, rows: tf.Tensor) -> tf.Tensor:
    """Averages each target's neighbours, weighted by the edges' shares. A target without any gets zeros."""
    return pooling_of(block)(rows)


def pooling_of(block: Block) -> Pooling:
    return Pooling(block.neighbors, block.offsets, block.shares)


def drawn_counts(block: Block, dtype: Any) -> tf.Tensor:
    """`(T, 1)`: how many edges each target has in the block."""
    return pooling_of(block).counts(dtype)


def scaled_mean(block: Block, rows: tf.Tensor, source_scales: tf.Tensor, target_scales: tf.Tensor) -> tf.Tensor:
    """`target_scales * neighbor_mean(source_scales * rows)`, for `source_scales (U,)`, `target_scales (T, 1)`."""
    edge_scales = tf.gather(source_scales, block.neighbors)
    if block.shares is None:
        target_scales /= tf.maximum(drawn_counts(block, rows.dtype), 1)
    else:
        edge_scales *= block.shares
    return target_scales * neighbor_mean(block._replace(shares=edge_scales), rows)
