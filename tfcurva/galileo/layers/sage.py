"""The GraphSAGE layers."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tfcurva.galileo.layers.aggregators import BaseAggregator, get_aggregator, get_aggregator_sparse
from tfcurva.galileo.layers.fused import FusedSage, can_fuse
from tfcurva.galileo.layers.message_passing import BaseMessagePassing, Hop, as_hops, one_hop_fewer
from tfcurva.galileo.transforms.trees import Trees
from tfcurva.layers.dropout import Dropout
from tfcurva.ops.deferred import count_of, on_demand
from tfcurva.ops.pooling import Pooling

_HOOKS = ("message", "aggregate", "message_and_aggregate", "update")


@keras.saving.register_keras_serializable(package="tfcurva")
class SAGELayer(BaseMessagePassing):
    """`normalization(activation(aggregator(dropout(x), dropout(w_j * n_j))))`, with `w_j` the edge weight if given.

    It maps the hops of `BipartiteTransform`, in any layout, as `BaseMessagePassing` describes.
    A batch in the blocks layout can also be passed as it is.

    Args:
        output_dim: The width of the result.
        aggregator_name: `mean`, `meanpool`, `maxpool` or `gcn`, or a subclass of `BaseAggregator`.
        use_concat_in_aggregator: Whether a vertex is joined to its pooled neighbours, or added to them.
        bias: Whether the aggregator's dense layers have a bias.
        dropout_rate: Falls on the inputs: the vertices and their neighbours.
        activation: A Keras activation, or its name.
        normalization: A callable, such as a Keras layer.
    """

    _get_aggregator = staticmethod(get_aggregator)

    def __init__(
        self,
        output_dim: int,
        aggregator_name: str | type[BaseAggregator] = "mean",
        use_concat_in_aggregator: bool = True,
        bias: bool = True,
        dropout_rate: float = 0.0,
        activation: str | Callable | None = None,
        normalization: Callable | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.output_dim, self.aggregator_name = output_dim, aggregator_name
        aggregator = aggregator_name if isinstance(aggregator_name, type) else self._get_aggregator(aggregator_name)
        self.aggregator = aggregator(output_dim, use_concat_in_aggregator, bias, dtype=self.dtype_policy)
        self.dropout = Dropout(dropout_rate, dtype=self.dtype_policy)
        self.activation = keras.activations.get(activation)
        self.normalization = normalization

    def get_config(self) -> dict[str, Any]:
        name = self.aggregator_name
        return {
            **super().get_config(),
            "output_dim": self.output_dim,
            "aggregator_name": name if isinstance(name, str) else keras.saving.get_registered_name(name),
            "use_concat_in_aggregator": self.aggregator.use_concat_in_aggregator,
            "bias": self.aggregator.bias,
            "dropout_rate": self.dropout.rate,
            "activation": keras.activations.serialize(self.activation),
            "normalization": keras.saving.serialize_keras_object(self.normalization),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "SAGELayer":
        name, normalization = config["aggregator_name"], config["normalization"]
        restored = {
            "aggregator_name": keras.saving.get_registered_object(name) or name,
            "normalization": keras.saving.deserialize_keras_object(normalization),
        }
        return cls(**{**config, **restored})

    def build(self, input_shape: Any) -> None:
        hop = as_hops(input_shape)[0]
        if (shape := hop.get("feature", hop.get("src_feature"))) is None or shape[-1] is None:
            raise ValueError(
                f"SAGELayer needs features of a known width, but its first hop has the shapes {hop}. "
                'For the dense layout, pass it `BipartiteTransform(fanouts).transform({"feature": batch["dense"]})`.'
            )
        self.aggregator.build([(None, shape[-1]), (None, None, shape[-1])])
        if hasattr(self.aggregator, "dense"):
            self.aggregator.dense.precedes_relu = self.activation is keras.activations.relu

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        hops = as_hops(inputs)
        if not self._is_plain(SAGELayer) or (trees := Trees.behind(hops)) is None:
            return super().call(inputs, training)
        levels = trees.shorter(self._fused_hop(trees.as_one_hop(hops), training)).levels[::-1]
        return one_hop_fewer(hops, [self._finished(level) for level in levels])

    def message(self, inputs: Hop, training: bool | None = None) -> Any:
        weights = inputs.get("edge_weight")
        if "offsets" in inputs:
            rows = self.dropout(inputs["feature"], training=training)
            edges = {"rows": rows, "indices": inputs["neighbors"], "offsets": inputs["offsets"]}
            if weights is not None:
                edges["weights"] = weights
            x = tf.gather(rows, inputs["targets"]) if "targets" in inputs else rows[: tf.size(inputs["offsets"]) - 1]
            return {"x": x, **edges}
        neighbours = inputs["dst_feature"]
        if weights is not None:
            neighbours *= weights if weights.shape.rank == neighbours.shape.rank else weights[..., None]
        return self.dropout(inputs["src_feature"], training=training), self.dropout(neighbours, training=training)

    def aggregate(self, inputs: Any) -> tf.Tensor:
        return self.aggregator(inputs)

    def update(self, inputs: tf.Tensor) -> tf.Tensor:
        outputs = self.activation(inputs)
        return outputs if self.normalization is None else self.normalization(outputs)

    def _propagate(self, hop: Hop, training: bool | None) -> Any:
        if "offsets" in hop and self._is_plain(SAGELayer):
            return self._finished(self._fused_hop(hop, training))
        return super()._propagate(hop, training)

    def _is_plain(self, base: type) -> bool:
        """Whether the fused ops compute just what the hooks would."""
        return can_fuse(self.aggregator) and all(getattr(type(self), hook) is getattr(base, hook) for hook in _HOOKS)

    def _fused(self, training: bool | None, drops_targets: bool) -> FusedSage:
        with_relu = self.activation is keras.activations.relu
        return FusedSage(self.aggregator, self.dropout.draw(training), drops_targets, with_relu, bool(training))

    def _fused_hop(self, hop: Hop, training: bool | None) -> tf.Tensor:
        edges = Pooling(hop["neighbors"], hop["offsets"], hop.get("edge_weight"))
        targets = hop["targets"] if "targets" in hop else tf.range(tf.size(hop["offsets"]) - 1)
        return self._fused(training, drops_targets=True)(hop["feature"], targets, edges)

    def _finished(self, fused: tf.Tensor) -> tf.Tensor:
        is_done = self.normalization is None and self.activation in (keras.activations.relu, keras.activations.linear)
        return fused if is_done else self.update(fused)


@keras.saving.register_keras_serializable(package="tfcurva")
class SAGESparseLayer(SAGELayer):
    """`SAGELayer` over a list of edges, in which every vertex pools all of its edges in the batch.

    It maps `{relation_indices [2, E], feature [U, D], relation_weight [E, 1] or None}`, as `RelationTransform`
    makes them, to `[U, output_dim]`. Put that back as `feature` for the next layer, and at the end gather
    `target_indices`. Dropout falls on neighbours only. The aggregators are also `mean-1k` and `mean-2k`.

    In a traced model without `normalization`, each layer computes only the rows that the final gather needs.
    """

    _get_aggregator = staticmethod(get_aggregator_sparse)

    def build(self, input_shape: Any) -> None:
        super().build({"feature": input_shape["feature"]})

    def call(self, inputs: Hop, training: bool | None = None) -> tf.Tensor:
        if not self._is_plain(SAGESparseLayer):
            return self._propagate(inputs, training)
        rows, fused = inputs["feature"], self._fused(training, drops_targets=False)
        parents, children = inputs["relation_indices"][0], inputs["relation_indices"][1]
        weights = inputs.get("relation_weight")
        weights = None if weights is None else tf.reshape(weights, [-1])
        edges = Pooling(children, None, weights, parents, count_of(rows))
        whole = tf.identity(rows)  # All its rows are read, so none is to be computed again.
        outputs = self._finished(fused(whole, tf.range(edges.num_segments), edges))
        if self.normalization is not None or not getattr(self.activation, "__module__", "").startswith("keras."):
            return outputs  # A row may depend on the others.
        return on_demand(outputs, edges.num_segments, lambda targets: self._finished(fused.at(rows, targets, edges)))

    def message(self, inputs: Hop, training: bool | None = None) -> Any:
        parents, children = inputs["relation_indices"][0], inputs["relation_indices"][1]
        edges = {"rows": self.dropout(inputs["feature"], training=training), "indices": children, "segments": parents}
        if inputs.get("relation_weight") is not None:
            edges["weights"] = tf.reshape(inputs["relation_weight"], [-1])
        return {"x": inputs["feature"], **edges}
