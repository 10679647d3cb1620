"""Layers that turn a batch's raw features into rows for a model."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcurva.errors import InputError
from tfcurva.layers.dense import RowDense

Dense, Embedding = keras.layers.Dense, keras.layers.Embedding
Sizes = int | Sequence[int]
_register = keras.saving.register_keras_serializable(package="tfcurva")


@_register
class DenseFeatureEncoder(keras.layers.Layer):
    """Joins a list of `[..., dim]` tensors, or takes one, and projects it without bias to `[..., output_dim]`."""

    def __init__(self, dense_feature_dims: Sizes, output_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.projection = RowDense(output_dim, use_bias=False, dtype=self.dtype_policy)

    def build(self, input_shape: Any) -> None:
        self.projection.build((None, sum(_widths(input_shape))))

    def call(self, inputs: Any) -> tf.Tensor:
        return self.projection(_joined(inputs))


@_register
class SparseFeatureEncoder(keras.layers.Layer):
    """A table of `max + 1` rows a feature: from `[..., S]`, or a list of `[..., 1]`, to a list of `[..., dim]`."""

    def __init__(self, sparse_feature_maxs: Sizes, sparse_feature_embedding_dims: Sizes, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        maxs, dims = np.atleast_1d(sparse_feature_maxs), np.atleast_1d(sparse_feature_embedding_dims)
        if len(maxs) != len(dims) and 1 not in (len(maxs), len(dims)):
            raise InputError(f"There are {len(maxs)} sparse features, but {len(dims)} embedding dims.")
        self.tables = [
            Embedding(int(most) + 1, int(dim), dtype=self.dtype_policy) for most, dim in np.broadcast(maxs, dims)
        ]

    def build(self, input_shape: Any) -> None:
        for table in self.tables:
            table.build()

    def call(self, inputs: Any) -> list[tf.Tensor]:
        categories = _joined(inputs)
        if categories.shape[-1] != len(self.tables):
            raise InputError(f"There are {len(self.tables)} tables, but the input has {categories.shape[-1]} features.")
        return [table(categories[..., i]) for i, table in enumerate(self.tables)]


@_register
class FeatureCombiner(keras.layers.Layer):
    """One row from a dict of `dense` and `sparse`, from that pair, or from the dense features alone.

    Either kind may be one tensor, or a list with a tensor for each feature.

    `concat` joins the dense features and the categories' embeddings, and projects them without bias if `hidden_dim`
    is set. `add` brings each to `hidden_dim`, and sums them.
    """

    def __init__(
        self,
        dense_feature_dims: Sizes | None = None,
        sparse_feature_maxs: Sizes | None = None,
        sparse_feature_embedding_dims: Sizes | None = None,
        hidden_dim: int | None = None,
        feature_combiner: str = "concat",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if feature_combiner not in ("concat", "add"):
            raise InputError(f"`feature_combiner` must be 'concat' or 'add', but is {feature_combiner!r}.")
        self._adds, self._has_dense = feature_combiner == "add", bool(dense_feature_dims)
        self._dense_dims = tuple(np.atleast_1d(dense_feature_dims or ()).tolist())
        has_sparse = sparse_feature_maxs not in (None, [], ())
        if not self._has_dense and not has_sparse:
            raise InputError("Give `dense_feature_dims`, `sparse_feature_maxs` or both.")
        if self._adds and not hidden_dim:
            raise InputError("feature_combiner='add' needs `hidden_dim`.")
        self.sparse_encoder = self.projection = None
        if has_sparse:
            if not (dims := hidden_dim if self._adds else sparse_feature_embedding_dims):
                raise InputError("Sparse features need `sparse_feature_embedding_dims`.")
            self.sparse_encoder = SparseFeatureEncoder(sparse_feature_maxs or 0, dims, dtype=self.dtype_policy)
        if hidden_dim and (self._has_dense or not self._adds):
            self.projection = RowDense(hidden_dim, use_bias=False, dtype=self.dtype_policy)

    def build(self, input_shape: Any) -> None:
        if self.sparse_encoder:
            self.sparse_encoder.build(None)
        if self.projection:
            tables = self.sparse_encoder.tables if self.sparse_encoder and not self._adds else []
            width = sum(_widths(self._dense_and_sparse(input_shape)[0])) if self._has_dense else 0
            self.projection.build((None, width + sum(table.output_dim for table in tables)))

    def call(self, inputs: Any) -> tf.Tensor:
        dense, sparse = self._dense_and_sparse(inputs)
        parts = [_joined(dense)] if self._has_dense else []
        if self._adds and self.projection:
            parts = [self.projection(parts[0])]
        parts += self.sparse_encoder(sparse) if self.sparse_encoder else []
        if self._adds:
            return tf.add_n(parts)
        return self.projection(tf.concat(parts, -1)) if self.projection else tf.concat(parts, -1)

    def _dense_and_sparse(self, inputs: Any) -> tuple[Any, Any]:
        """Takes any form of the input, as tensors or as their shapes."""
        if isinstance(inputs, Mapping):
            dense, sparse = inputs.get("dense"), inputs.get("sparse")
        elif not _is_list(inputs) or self._lists_dense_features(inputs):
            dense, sparse = inputs, None
        elif len(inputs) == 2:
            dense, sparse = inputs
        else:
            raise InputError(
                f"The input is a list of {len(inputs)}, but must be the pair (dense, sparse), or dense features of "
                f"the widths {list(self._dense_dims)}."
            )
        if self._has_dense and dense is None:
            raise InputError("The input lacks its dense features.")
        if self.sparse_encoder and sparse is None:
            raise InputError("The input lacks its sparse features.")
        return dense, sparse

    def _lists_dense_features(self, inputs: Sequence[Any]) -> bool:
        """Their widths tell two dense features from the pair (dense, sparse)."""
        if self.sparse_encoder or any(part is None or _is_list(part) for part in inputs):
            return False
        return tuple(_widths(inputs)) == self._dense_dims


def _is_list(features: Any) -> bool:
    """Whether this is several tensors or shapes. One shape is a sequence too, which ends in a width."""
    return isinstance(features, (list, tuple)) and not isinstance(features[-1], int)


def _widths(features: Any) -> list[int]:
    """Of one tensor or shape, or of each in a list."""
    parts = features if _is_list(features) else [features]
    return [getattr(part, "shape", part)[-1] for part in parts]


def _joined(features: Any) -> tf.Tensor:
    return tf.concat(features, -1) if isinstance(features, (list, tuple)) else features
