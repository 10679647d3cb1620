"""Turns the sparse layout's trees into a list of edges, which is what `SAGESparseLayer` takes. Needs no graph."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from tfcurva.galileo.transforms.base import BaseTransform
from tfcurva.galileo.transforms.fanouts import check_tree_size, get_fanouts_dim, get_fanouts_indices


class RelationTransform(BaseTransform):
    """Takes a dict of `indices` and optionally `edge_weight`, or that pair, or `indices` alone: `R` trees of `F`.

    Returns, with `E = R * (F - 1)`:
        `relation_indices [2, E]`: parents, and children. Column `j * R + r` is edge `j` of tree `r`, unless
            `sort_indices` sorts the columns stably by parent.
        `relation_weight [E, 1]`: each column's weight, or None.
        `target_indices`: the seeds' indices, in the shape of `indices` less its last axis.
    """

    def __init__(self, fanouts: Sequence[int], sort_indices: bool = False, **kwargs: Any) -> None:
        super().__init__({"fanouts": fanouts, "sort_indices": sort_indices})
        self._tree_size = get_fanouts_dim(fanouts)
        self._parents = np.array(get_fanouts_indices(fanouts)[::2], np.int32)

    def transform(self, inputs: Any) -> dict[str, Any]:
        ops = keras.ops
        if isinstance(inputs, Mapping):
            indices, weights = inputs["indices"], inputs.get("edge_weight")
        else:
            is_pair = isinstance(inputs, (tuple, list)) and len(inputs) == 2 and hasattr(inputs[0], "shape")
            indices, weights = inputs if is_pair else (inputs, None)
        indices = indices if hasattr(indices, "shape") else np.asarray(indices)
        if len(indices.shape) > 1:
            check_tree_size(self.config["fanouts"], "indices", indices.shape[-1])
        levels = self._by_column(indices)
        parents, children = ops.take(levels, self._parents, axis=0), levels[1:, :]
        edges = ops.stack([ops.reshape(parents, (-1,)), ops.reshape(children, (-1,))])
        if weights is not None:
            weights = ops.reshape(self._by_column(weights)[1:, :], (-1, 1))
        if self.config["sort_indices"]:
            order = _stable_order(edges[0, :])
            edges = ops.take(edges, order, axis=1)
            weights = None if weights is None else ops.take(weights, order, axis=0)
        targets = levels[0, :] if len(indices.shape) == 1 else ops.take(indices, 0, axis=-1)
        return {"relation_indices": edges, "relation_weight": weights, "target_indices": targets}

    def _by_column(self, trees: Any) -> Any:
        return keras.ops.transpose(keras.ops.reshape(trees, (-1, self._tree_size)))


def _stable_order(keys: Any) -> Any:
    """Keras's argsort does not promise to be stable, so each key takes its position as a tie-break."""
    ops = keras.ops
    positions = ops.cumsum(ops.ones_like(keys, "int32"))
    return ops.argsort(ops.cast(keys, "int64") * (1 << 31) + ops.cast(positions, "int64"))
