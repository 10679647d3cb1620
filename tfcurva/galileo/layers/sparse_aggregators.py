"""The aggregators of `SAGESparseLayer`: the same formulas, over a list of edges."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfcurva.errors import InputError
from tfcurva.galileo.layers.aggregators import (
    BaseAggregator,
    GCNAggregator,
    MaxPoolAggregator,
    MeanAggregator,
    MeanPoolAggregator,
)

_register = keras.saving.register_keras_serializable(package="tfcurva")


class BaseAggregatorSparse(BaseAggregator):
    """Call it on `(x [U, D], n [E, D], parent [E])`, where `n[e]` is a neighbour of row `parent[e]`.

    `parent` may be a Python list. A subclass overrides `aggregate_edges`. Output shape: `[U, output_dim]`.
    """

    def __init__(
        self, output_dim: int, use_concat_in_aggregator: bool = True, bias: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(output_dim, use_concat_in_aggregator, bias, **kwargs)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        return {"output_dim": config.pop("units"), **config}

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> tf.Tensor:
        # Keras refuses Python numbers among tensors before `call` can see them.
        if isinstance(inputs, (list, tuple)) and isinstance(inputs[-1], (list, tuple, range)):
            inputs = (*inputs[:-1], tf.constant(list(inputs[-1]), tf.int64))
        return super().__call__(inputs, *args, **kwargs)

    def call(self, inputs: Any) -> tf.Tensor:
        if not isinstance(inputs, Mapping):
            x, neighbours, parents = inputs
            inputs = {"x": x, "rows": neighbours, "indices": tf.range(tf.shape(neighbours)[0]), "segments": parents}
        return super().call(inputs)


@_register
class MeanAggregatorSparse(BaseAggregatorSparse, MeanAggregator):
    """`W(x | mean n_j)`"""


@_register
class MeanPoolAggregatorSparse(BaseAggregatorSparse, MeanPoolAggregator):
    """`W(x | mean relu(P n_j))`"""


@_register
class MaxPoolAggregatorSparse(BaseAggregatorSparse, MaxPoolAggregator):
    """`W(x | max relu(P n_j))`"""


@_register
class GCNAggregatorSparse(BaseAggregatorSparse, GCNAggregator):
    """`W((x + sum n_j) / (count + 1))`"""


@_register
class Mean2kAggregatorSparse(BaseAggregatorSparse, MeanAggregator):
    """`W1 x | W2 mean n_j`. Joined, the two have the widths `output_dim // 2` and the rest."""

    def _build_for_width(self, width: int) -> None:
        own = self.units // 2 if self.use_concat_in_aggregator else self.units
        self.dense = self._new_dense(own, width)
        self.neighbour_dense = self._new_dense(self.units - own if self.use_concat_in_aggregator else self.units, width)

    def _combine(self, x: tf.Tensor, pooled: tf.Tensor, count_neighbours: Any) -> tf.Tensor:
        return self._join(self.dense(x), self.neighbour_dense(pooled))


PoolAggregatorSparse = MeanPoolAggregatorSparse
_AGGREGATORS: dict[str, type[BaseAggregatorSparse]] = {
    "mean": MeanAggregatorSparse,
    "mean-1k": MeanAggregatorSparse,
    "mean-2k": Mean2kAggregatorSparse,
    "meanpool": MeanPoolAggregatorSparse,
    "maxpool": MaxPoolAggregatorSparse,
    "gcn": GCNAggregatorSparse,
}


def get_aggregator_sparse(name: str) -> type[BaseAggregatorSparse]:
    """The class of the aggregator `mean`, `mean-1k`, `mean-2k`, `meanpool`, `maxpool` or `gcn`."""
    if name not in _AGGREGATORS:
        raise InputError(f"Unknown aggregator {name!r}. There are: {', '.join(_AGGREGATORS)}.")
    return _AGGREGATORS[name]
