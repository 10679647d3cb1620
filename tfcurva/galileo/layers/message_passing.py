"""The base of layers that pass messages one hop inwards."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfcurva.batching.blocks import is_blocks
from tfcurva.galileo.transforms.bipartite import split_blocks

Hop = dict[str, Any]


def as_hops(inputs: Any) -> list[Hop]:
    """Takes a list of hops, one hop, or a batch in the blocks layout; of tensors, or of their shapes."""
    if is_blocks(inputs):
        return split_blocks(inputs)
    return [dict(hop) for hop in ([inputs] if isinstance(inputs, Mapping) else inputs)]


def one_hop_fewer(hops: list[Hop], levels: list[Any]) -> list[Hop]:
    """`levels` has the new rows of each dense hop's parents."""
    if len(hops) == 1:
        return [{"src_feature": levels[0]}]
    return [{**hop, "src_feature": levels[i + 1], "dst_feature": levels[i]} for i, hop in enumerate(hops[1:])]


class _AlreadyALayer(type(keras.layers.Layer)):  # type: ignore[misc]
    """Galileo's layers have the bases `(Layer, BaseMessagePassing)`, an order that Python would refuse here."""

    def __new__(cls, name: str, bases: tuple[type, ...], *args: Any, **kwargs: Any) -> Any:
        kept = bases if len(bases) == 1 else tuple(base for base in bases if base is not keras.layers.Layer)
        return super().__new__(cls, name, kept, *args, **kwargs)


@keras.saving.register_keras_serializable(package="tfcurva")
class BaseMessagePassing(keras.layers.Layer, metaclass=_AlreadyALayer):
    """Computes `h = update(aggregate(message(hop)))` for each hop of `BipartiteTransform`, with shared weights.

    It takes `n` hops and returns `n - 1`, ready for the next layer. For `n = 1` it returns `[{"src_feature": h}]`,
    so after as many layers as hops, `out[-1]["src_feature"]` is the seeds' `[..., 1, width]` in any layout.

    Every hook is the identity by default. Override `message_and_aggregate` to do those two steps as one.
    In the blocks and sparse layouts only the outermost hop is computed: its targets include all later hops' rows.
    """

    def __init__(self, config: dict[str, Any] | None = None, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        object.__setattr__(self, "config", {} if config is None else config)  # Settings, not state to track.

    def message(self, inputs: Any, training: bool | None = None) -> Any:
        return inputs

    def aggregate(self, inputs: Any) -> Any:
        return inputs

    def message_and_aggregate(self, inputs: Any, training: bool | None = None) -> Any:
        return inputs

    def update(self, inputs: Any) -> Any:
        return inputs

    def call(self, inputs: Any, training: bool | None = None) -> list[Hop]:
        hops = as_hops(inputs)
        if not hops or hops[0].keys() == {"src_feature"}:
            raise ValueError(f"Layer {self.name!r} has no hop left. A model needs as many fanouts as it has layers.")
        if "offsets" in hops[0]:
            hidden = self._propagate(hops[0], training)
            if len(hops) == 1:
                return [{"src_feature": tf.gather(hidden, hops[0]["seed_rows"])[:, None]}]
            return [{**hops[1], "feature": hidden}, *hops[2:]]
        return one_hop_fewer(hops, [self._propagate(dict(hop), training) for hop in hops])

    def _propagate(self, hop: Hop, training: bool | None) -> Any:
        if type(self).message_and_aggregate is not BaseMessagePassing.message_and_aggregate:
            return self.update(self.message_and_aggregate(hop, training=training))
        return self.update(self.aggregate(self.message(hop, training=training)))
