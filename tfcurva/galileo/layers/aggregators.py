"""GraphSAGE's aggregators (Hamilton, Ying and Leskovec, 2017): from a vertex `x` and its neighbours `n_j` to a row.

`x | a` is concatenation, or a sum when `use_concat_in_aggregator` is False. `W` and `P` are Glorot-uniform
`Dense` layers, with a bias if `bias` is set. The `Sparse` classes take a list of edges, for `SAGESparseLayer`.
"""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfcurva.errors import InputError
from tfcurva.layers.dense import RowDense
from tfcurva.ops.scatter.reductions import gather_reduce, scatter_sum

_DENSE_REDUCTIONS = {"mean": tf.reduce_mean, "max": tf.reduce_max, "sum": tf.reduce_sum}
_register = keras.saving.register_keras_serializable(package="tfcurva")


class BaseAggregator(keras.layers.Layer):
    """`W(x | aggregate(n_j))`. A subclass overrides `aggregate`, which takes `[..., m, D]` to `[..., D]`.

    Call it on `(x, n)`: `[..., D]` with `[..., m, D]`, or `[..., s, D]` with `[..., s * m, D]` in groups of `m`.
    It also takes a dict of `x [T, D]`, `rows [U, D]` and the other arguments of `gather_reduce`, and passes those
    to `aggregate_edges`. A vertex with no neighbours then pools zeros.

    Output shape: that of `x`, with `units` in the last axis.
    """

    _reduction: str | None = None

    def __init__(self, units: int, use_concat_in_aggregator: bool = True, bias: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.use_concat_in_aggregator, self.bias = units, use_concat_in_aggregator, bias

    def get_config(self) -> dict[str, Any]:
        settings = {"units": self.units, "use_concat_in_aggregator": self.use_concat_in_aggregator, "bias": self.bias}
        return {**super().get_config(), **settings}

    def build(self, input_shape: Any) -> None:
        self._build_for_width(input_shape["x" if isinstance(input_shape, Mapping) else 0][-1])

    def aggregate(self, neighbours: tf.Tensor) -> tf.Tensor:
        if self._reduction is None:
            raise NotImplementedError(f"{type(self).__name__} must override `aggregate(neighbours)`.")
        return _DENSE_REDUCTIONS[self._reduction](self._project(neighbours), axis=-2)

    def aggregate_edges(self, rows: tf.Tensor, **edges: tf.Tensor) -> tf.Tensor:
        if self._reduction is None or type(self).aggregate is not BaseAggregator.aggregate:
            raise ValueError(f'{type(self).__name__} needs layout="dense", or must override `aggregate_edges` too.')
        return gather_reduce(self._project(rows), **edges, reduce=self._reduction)

    def call(self, inputs: Any) -> tf.Tensor:
        if isinstance(inputs, Mapping):
            edges = dict(inputs)
            x = edges.pop("x")
            if "segments" in edges:
                edges["dim_size"] = tf.shape(x)[0]
            return self._combine(x, self.aggregate_edges(**edges), edges)
        x, neighbours = inputs
        if neighbours.shape.rank == x.shape.rank:
            neighbours = _group(neighbours, x)
        return self._combine(x, self.aggregate(neighbours), neighbours)

    def _build_for_width(self, width: int) -> None:
        self.dense = self._new_dense(self.units, 2 * width if self.use_concat_in_aggregator else width)

    def _new_dense(self, units: int, width: int, activation: str | None = None) -> RowDense:
        dense = RowDense(units, activation, use_bias=self.bias, dtype=self.dtype_policy)
        dense.build((None, width))
        return dense

    def _project(self, neighbours: tf.Tensor) -> tf.Tensor:
        return neighbours

    def _combine(self, x: tf.Tensor, pooled: tf.Tensor, neighbours: Any) -> tf.Tensor:
        return self.dense(self._join(x, pooled))

    def _join(self, x: tf.Tensor, pooled: tf.Tensor) -> tf.Tensor:
        return tf.concat([x, pooled], axis=-1) if self.use_concat_in_aggregator else x + pooled


@_register
class MeanAggregator(BaseAggregator):
    """`W(x | mean n_j)`"""

    _reduction = "mean"


@_register
class MeanPoolAggregator(BaseAggregator):
    """`W(x | mean relu(P n_j))`, where `P` keeps the width."""

    _reduction = "mean"

    def _build_for_width(self, width: int) -> None:
        super()._build_for_width(width)
        self.pool = self._new_dense(width, width, "relu")

    def _project(self, neighbours: tf.Tensor) -> tf.Tensor:
        return self.pool(neighbours)

    def aggregate_edges(self, rows: tf.Tensor, **edges: tf.Tensor) -> tf.Tensor:
        if "weights" in edges:  # They apply before P's bias and relu, so each edge needs a row of its own.
            rows = tf.gather(rows, edges["indices"]) * edges.pop("weights")[:, None]
            edges["indices"] = tf.range(tf.shape(rows)[0])
        return super().aggregate_edges(rows, **edges)


@_register
class MaxPoolAggregator(MeanPoolAggregator):
    """`W(x | max relu(P n_j))`, where `P` keeps the width."""

    _reduction = "max"


@_register
class GCNAggregator(BaseAggregator):
    """`W((x + sum n_j) / (count + 1))`. It ignores `use_concat_in_aggregator`."""

    _reduction = "sum"

    def _build_for_width(self, width: int) -> None:
        self.dense = self._new_dense(self.units, width)

    def _combine(self, x: tf.Tensor, pooled: tf.Tensor, neighbours: Any) -> tf.Tensor:
        return self.dense((x + pooled) / (tf.cast(_count(neighbours), x.dtype) + 1))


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

    def _combine(self, x: tf.Tensor, pooled: tf.Tensor, neighbours: Any) -> tf.Tensor:
        return self._join(self.dense(x), self.neighbour_dense(pooled))


PoolAggregator, PoolAggregatorSparse = MeanPoolAggregator, MeanPoolAggregatorSparse
_DENSE = {"mean": MeanAggregator, "meanpool": MeanPoolAggregator, "maxpool": MaxPoolAggregator, "gcn": GCNAggregator}
_SPARSE = {
    "mean": MeanAggregatorSparse,
    "mean-1k": MeanAggregatorSparse,
    "mean-2k": Mean2kAggregatorSparse,
    "meanpool": MeanPoolAggregatorSparse,
    "maxpool": MaxPoolAggregatorSparse,
    "gcn": GCNAggregatorSparse,
}


def get_aggregator(name: str) -> type[BaseAggregator]:
    """The class of the aggregator `mean`, `meanpool`, `maxpool` or `gcn`."""
    return _named(name, _DENSE)


def get_aggregator_sparse(name: str) -> type[BaseAggregatorSparse]:
    """The class of the aggregator `mean`, `mean-1k`, `mean-2k`, `meanpool`, `maxpool` or `gcn`."""
    return _named(name, _SPARSE)


def _named(name: str, classes: Mapping[str, Any]) -> Any:
    if name not in classes:
        raise InputError(f"Unknown aggregator {name!r}. There are: {', '.join(classes)}.")
    return classes[name]


def _group(neighbours: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    """Reshapes `[..., s * m, D]` to `[..., s, m, D]`. It uses no -1, which fails on an empty batch."""
    shape, parents = keras.ops.shape(neighbours), keras.ops.shape(x)[-2]
    group = shape[-2] // (parents if isinstance(parents, int) and parents else tf.maximum(parents, 1))
    return tf.reshape(neighbours, [*shape[:-2], parents, group, shape[-1]])


def _count(neighbours: Any) -> tf.Tensor:
    """Counts each vertex's neighbours, in a tensor `[..., m, D]` or in a dict of edges."""
    if not isinstance(neighbours, Mapping):
        return tf.shape(neighbours)[-2]
    if (segments := neighbours.get("segments")) is not None:
        return scatter_sum(tf.ones_like(segments), segments, dim_size=neighbours["dim_size"])[:, None]
    return (neighbours["offsets"][1:] - neighbours["offsets"][:-1])[:, None]
