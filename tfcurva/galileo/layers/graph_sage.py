"""A ready GraphSAGE classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.batching.signature import Signature
from tfcurva.errors import InputError
from tfcurva.galileo.layers.sage import SAGELayer
from tfcurva.galileo.transforms.bipartite import BipartiteTransform
from tfcurva.layers.labelled_model import LabelledModel, features_of


@keras.saving.register_keras_serializable(package="tfcurva")
class GraphSAGE(LabelledModel):
    """One `SAGELayer` per hop, with relu and dropout between them: from a batch to `[B, num_classes]` logits.

    It takes batches in any layout, and uses their edge weights if they have them. `compile()` defaults to softmax
    cross-entropy and accuracy, which pass over unlabelled vertices.

    Args:
        num_classes: The width of the logits.
        fanouts: Those of the transform. The blocks layout needs only their number.
        hidden: The width of every layer but the last.
        aggregator: `mean`, `meanpool`, `maxpool` or `gcn`.
        dropout: The rate on hidden rows.
        l2: Adds `l2 / 2` times the sum of the squared weights to the loss.
        output_scale, output_shift: The result is `scale * output + shift`, for regression targets in their own units.
    """

    def __init__(
        self,
        num_classes: int,
        fanouts: Sequence[int] = (10, 10),
        hidden: int = 64,
        aggregator: str = "mean",
        dropout: float = 0.5,
        l2: float = 0.0,
        *,
        output_scale: float | Sequence[float] = 1.0,
        output_shift: float | Sequence[float] = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not len(fanouts) or min(num_classes or 0, hidden) < 1 or not 0 <= dropout < 1:
            raise InputError(
                "GraphSAGE needs a fanout, a positive `num_classes` and `hidden`, and a `dropout` in [0, 1), but got "
                f"{list(fanouts)}, {num_classes}, {hidden} and {dropout}."
            )
        self.num_classes, self.fanouts, self.hidden = int(num_classes), tuple(map(int, fanouts)), int(hidden)
        self.aggregator, self.dropout, self.l2 = aggregator, dropout, l2
        self.output_scale, self.output_shift = (np.asarray(end, np.float32) for end in (output_scale, output_shift))
        self.sage_layers = [
            SAGELayer(
                self.num_classes if depth == len(fanouts) else self.hidden,
                aggregator,
                dropout_rate=dropout if depth > 1 else 0.0,
                activation=None if depth == len(fanouts) else "relu",
                dtype=self.dtype_policy,
            )
            for depth in range(1, len(fanouts) + 1)
        ]

    def get_config(self) -> dict[str, Any]:
        names = ("num_classes", "fanouts", "hidden", "aggregator", "dropout", "l2")
        ends = {"output_scale": self.output_scale.tolist(), "output_shift": self.output_shift.tolist()}
        return {**super().get_config(), **{name: getattr(self, name) for name in names}, **ends}

    def build(self, input_shape: Mapping[str, Any]) -> None:
        width = self.input_width = _features_of(input_shape)[keys.DENSE][-1]
        for layer in self.sage_layers:
            layer.build({"src_feature": (None, width)})
            width = layer.output_dim
        for weight in self.trainable_weights if self.l2 else ():
            weight.regularizer = keras.regularizers.L2(self.l2 / 2)

    def call(self, inputs: Mapping[str, Any], training: bool | None = None) -> tf.Tensor:
        hops = self._hops_of(inputs)
        for layer in self.sage_layers:
            hops = layer(hops, training=training)
        outputs = hops[0]["src_feature"][..., 0, :]
        if np.all(self.output_scale == 1) and np.all(self.output_shift == 0):
            return outputs
        return outputs * self.output_scale + self.output_shift

    def embed(self, inputs: Mapping[str, Any]) -> tf.Tensor:
        """The seeds' rows as the last layer takes them, `[B, hidden]`. With one layer, those are their features."""
        hops = self._hops_of(inputs)
        for layer in self.sage_layers[:-1]:
            hops = layer(hops, training=False)
        (hop,) = hops
        if "offsets" not in hop:
            return hop["src_feature"][..., 0, :]
        return tf.gather(hop["feature"], hop["targets"] if "targets" in hop else hop["seed_rows"])

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        return super().train_step(_as_pair(data))

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        return super().test_step(_as_pair(data))

    def batch_signature(self) -> Signature:
        """The tensors of a batch in the blocks layout that it reads. `export_model` takes them by default."""
        hops = [keys.of_hop(name, hop) for name in (keys.OFFSETS, keys.NEIGHBORS) for hop in range(len(self.fanouts))]
        indices: Signature = {name: ("int32", [None]) for name in (keys.SEED_ROWS, *hops)}
        return {keys.DENSE: ("float32", [None, self.input_width]), **indices}

    def _hops_of(self, inputs: Mapping[str, Any]) -> list[dict[str, Any]]:
        features = _features_of(inputs)
        hops = BipartiteTransform(self.fanouts).transform({**features, "feature": features[keys.DENSE]})
        if len(hops) != len(self.fanouts):
            raise InputError(f"The model has {len(self.fanouts)} layers, but the batch has {len(hops)} hops.")
        return hops


def _features_of(batch: Any) -> Mapping[str, Any]:
    features = features_of(batch)
    if keys.DENSE not in features:
        raise InputError(f"GraphSAGE needs `dense` features, but the batch has {', '.join(features)}.")
    return features


def _as_pair(data: Any) -> Any:
    return (data["features"], data["labels"]) if isinstance(data, Mapping) and "labels" in data else data
