"""The dense layout's trees as one matrix of rows, so that a layer need not copy each level out of them."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcurva.galileo.transforms.fanouts import get_fanouts_dim, get_fanouts_list


def levels_of(fanouts: Sequence[int]) -> list[slice]:
    bounds = itertools.accumulate(get_fanouts_list(fanouts), initial=0)
    return [slice(start, end) for start, end in itertools.pairwise(bounds)]


def outermost_hop(rows: Any, fanouts: Sequence[int]) -> dict[str, Any]:
    """All edges of the trees `rows [R, F]`. In breadth-first order children lie parent after parent, which is CSR."""
    ops = keras.ops
    degrees = np.repeat(fanouts, get_fanouts_list(fanouts)[:-1]).astype(np.int32)
    parents = rows[:, : len(degrees)]
    return {
        "targets": ops.reshape(parents, (-1,)),
        "neighbors": ops.reshape(rows[:, 1:], (-1,)),
        "offsets": ops.pad(ops.cumsum(ops.ones_like(parents, "int32") * degrees), [(1, 0)]),
    }


class Trees:
    """`rows [R * F, D]` are those of `R` trees, whose own axes are `shape`. The outermost level leads back here.

    Attributes:
        levels: `[*shape, size, D]` for each level, the roots first.
    """

    def __init__(self, rows: tf.Tensor, shape: Sequence[Any], fanouts: Sequence[int]) -> None:
        self._rows, self._shape, self._fanouts = rows, shape, fanouts
        whole = tf.reshape(rows, [*shape, get_fanouts_dim(fanouts), rows.shape[-1]])
        self.levels = [whole[..., level, :] for level in levels_of(fanouts)]
        self.levels[-1].trees = self

    @staticmethod
    def behind(hops: Sequence[dict[str, Any]]) -> "Trees | None":
        """None unless these hops still hold the very levels that were cut from some trees."""
        trees = getattr(hops[0].get("dst_feature"), "trees", None) if hops else None
        if trees is None or len(hops) != len(trees.levels) - 1:
            return None
        pairs = zip(hops[::-1], itertools.pairwise(trees.levels), strict=True)
        are_same = all(hop.get("src_feature") is src and hop.get("dst_feature") is dst for hop, (src, dst) in pairs)
        return trees if are_same and len({hop.get("edge_weight") is None for hop in hops}) == 1 else None

    def as_one_hop(self, hops: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """The edges of all these hops, as the blocks layout has them."""
        size = get_fanouts_dim(self._fanouts)
        # The shape of the rows themselves would keep them from being left out.
        numbers = tf.reshape(tf.range(math.prod(self._shape) * size), [-1, size])
        hop = {**outermost_hop(numbers, self._fanouts), "feature": self._rows}
        if hops[0].get("edge_weight") is not None:
            by_level = zip(hops[::-1], get_fanouts_list(self._fanouts)[1:], strict=True)
            weights = [tf.reshape(one["edge_weight"], [-1, size]) for one, size in by_level]
            hop["edge_weight"] = tf.reshape(tf.concat(weights, 1), [-1])
        return hop

    def shorter(self, rows: tf.Tensor) -> "Trees":
        """Without the outermost level. `rows` are those of the targets of `as_one_hop`."""
        return Trees(rows, self._shape, self._fanouts[:-1])
