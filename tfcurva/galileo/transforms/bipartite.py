"""Cuts a batch into one dict per hop, which is what message-passing layers take. Needs no graph."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfcurva.batching.blocks import Blocks, is_blocks
from tfcurva.errors import InputError
from tfcurva.galileo.transforms.base import BaseTransform
from tfcurva.galileo.transforms.fanouts import check_tree_size, get_fanouts_dim, get_fanouts_list
from tfcurva.galileo.transforms.trees import Trees, levels_of, outermost_hop


class BipartiteTransform(BaseTransform):
    """Returns a list with one dict per hop, outermost hop first.

    From the dense layout's `ids [...,F]`, `feature [...,F,D]` and `edge_weight [...,F]`, any of which may be
    absent, a hop has `src` and `src_feature` (the parents' level), and `dst`, `dst_feature` and `edge_weight`
    (the children's). Messages flow from `dst` to `src`.

    From the blocks layout, a hop has `offsets`, `neighbors` and `edge_weight`. The first hop also has `feature`,
    for all rows, and the last has `seed_rows`. The sparse layout's `indices`, with `feature [U,D]`, gives such hops
    too. They hold its trees exactly, and name their own rows in `targets`.
    """

    def __init__(self, fanouts: Sequence[int], **kwargs: Any) -> None:
        super().__init__({"fanouts": fanouts})
        self.fanouts_list = get_fanouts_list(fanouts)

    def transform(self, inputs: Mapping[str, Any]) -> list[dict[str, Any]]:
        if is_blocks(inputs):
            return split_blocks(inputs)
        if "indices" in inputs:
            return self._split_sparse(inputs)
        levels = levels_of(self.config["fanouts"])
        hops: list[dict[str, Any]] = [{} for _ in levels[1:]]
        for key, parents_key, children_key in (
            ("ids", "src", "dst"),
            ("feature", "src_feature", "dst_feature"),
            ("edge_weight", None, "edge_weight"),
        ):
            if (tensor := inputs.get(key)) is None:
                continue
            check_tree_size(self.config["fanouts"], key, tensor.shape[-2 if key == "feature" else -1])
            parts = self._feature_levels(tensor) if key == "feature" else [tensor[..., level] for level in levels]
            for hop, (parents, children) in zip(hops, itertools.pairwise(parts), strict=True):
                hop.update({children_key: children} | ({parents_key: parents} if parents_key else {}))
        return hops[::-1]

    def _feature_levels(self, feature: Any) -> list[Any]:
        fanouts = self.config["fanouts"]
        if not (tf.is_symbolic_tensor(feature) and feature.shape[-1]):
            return [feature[..., level, :] for level in levels_of(fanouts)]
        shape = keras.ops.shape(feature)
        return Trees(tf.reshape(feature, [-1, shape[-1]]), shape[:-2], fanouts).levels

    def _split_sparse(self, inputs: Mapping[str, Any]) -> list[dict[str, Any]]:
        ops, fanouts = keras.ops, self.config["fanouts"]
        check_tree_size(fanouts, "indices", inputs["indices"].shape[-1])
        rows = ops.reshape(inputs["indices"], (-1, get_fanouts_dim(fanouts)))
        hops: list[dict[str, Any]] = []
        for depth in range(len(fanouts), 0, -1):
            hops.append(outermost_hop(rows, fanouts[:depth]))
            if inputs.get("edge_weight") is not None:
                weights = ops.reshape(inputs["edge_weight"], (-1, get_fanouts_dim(fanouts)))
                hops[-1]["edge_weight"] = ops.reshape(weights[:, 1 : rows.shape[1]], (-1,))
            parents = get_fanouts_dim(fanouts[: depth - 1])
            # This hop's results are the next one's rows.
            rows = ops.reshape(ops.cumsum(ops.ones_like(rows[:, :parents], "int32")) - 1, (-1, parents))
        hops[0]["feature"] = inputs["feature"]
        hops[-1]["seed_rows"] = rows[:, 0]
        return hops


def split_blocks(batch: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Also splits a dict of the tensors' shapes. The rows' features are `feature`, or else `dense`."""
    blocks = Blocks(batch)
    feature = batch.get("feature", blocks.vertices().dense)
    if feature is None or not blocks.num_hops:
        raise InputError(f"Blocks need a hop, and `dense` or `feature`, but have {', '.join(batch)}.")
    hops: list[dict[str, Any]] = []
    for number in range(blocks.num_hops):
        block, weights = blocks.hop(number), blocks.weights(number)
        hops.append({"offsets": block.offsets, "neighbors": block.neighbors})
        if weights is not None:
            hops[-1]["edge_weight"] = weights
    hops[0]["seed_rows"] = blocks.seed_rows
    hops[-1]["feature"] = feature
    return hops[::-1]
