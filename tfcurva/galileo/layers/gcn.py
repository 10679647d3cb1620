"""The graph convolution of Kipf and Welling (2017)."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf

from tfcurva.layers.dropout import Dropout
from tfcurva.ops.scatter.reductions import gather_reduce, scatter_sum


@keras.saving.register_keras_serializable(package="tfcurva")
class GCNLayer(keras.layers.Layer):
    """`out[s] = normalization(activation(b + sum w(s, d) * dropout(x[d]) W / sqrt(deg s * deg d)))`.

    `deg` counts a row's appearances in `edge_srcs`, and is at least 1. No self-loops are added.

    Call it on a dict of `edge_srcs [E]`, `edge_dsts [E]`, `features [U, D]` and optionally `edge_weights [E]`.
    Output shape: `[U, output_dim]`.
    """

    def __init__(
        self,
        output_dim: int,
        bias: bool = True,
        dropout_rate: float = 0.0,
        activation: str | Callable | None = None,
        normalization: Callable | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.output_dim, self.use_bias, self.normalization = output_dim, bias, normalization
        self.dropout = Dropout(dropout_rate, dtype=self.dtype_policy)
        self.activation = keras.activations.get(activation)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "output_dim": self.output_dim,
            "bias": self.use_bias,
            "dropout_rate": self.dropout.rate,
            "activation": keras.activations.serialize(self.activation),
            "normalization": keras.saving.serialize_keras_object(self.normalization),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "GCNLayer":
        return cls(**{**config, "normalization": keras.saving.deserialize_keras_object(config["normalization"])})

    def build(self, input_shape: Mapping[str, Any]) -> None:
        self.kernel = self.add_weight((input_shape["features"][-1], self.output_dim), "glorot_normal", name="kernel")
        self.bias = self.add_weight((self.output_dim,), "zeros", name="bias") if self.use_bias else None

    def call(self, inputs: Mapping[str, Any], training: bool | None = None) -> tf.Tensor:
        sources, targets = (tf.reshape(inputs[key], [-1]) for key in ("edge_srcs", "edge_dsts"))
        rows = tf.matmul(self.dropout(inputs["features"], training=training), self.kernel)
        size, weights = tf.shape(rows)[0], inputs.get("edge_weights")
        degrees = tf.maximum(scatter_sum(tf.ones_like(sources), sources, dim_size=size), 1)
        scales = tf.cast(tf.math.rsqrt(tf.cast(degrees, tf.float32)), rows.dtype)[:, None]
        weights = None if weights is None else tf.reshape(weights, [-1])
        outputs = scales * gather_reduce(scales * rows, targets, sources, dim_size=size, weights=weights)
        outputs = self.activation(outputs if self.bias is None else outputs + self.bias)
        return outputs if self.normalization is None else self.normalization(outputs)
