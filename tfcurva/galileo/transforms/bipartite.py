"""Cuts a batch into one dict per hop, which is what message-passing layers take. Needs no graph."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from tfcurva.batching.blocks import Blocks, is_blocks
from tfcurva.errors import InputError
from tfcurva.galileo.transforms.base import BaseTransform
from tfcurva.galileo.transforms.fanouts import check_tree_size, get_fanouts_list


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
        bounds = list(itertools.accumulate(self.fanouts_list, initial=0))
        if "indices" in inputs:
            return self._split_sparse(inputs, bounds[1:])
        levels = [slice(start, end) for start, end in itertools.pairwise(bounds)]
        hops: list[dict[str, Any]] = [{} for _ in levels[1:]]
        for key, parents_key, children_key in (
            ("ids", "src", "dst"),
            ("feature", "src_feature", "dst_feature"),
            ("edge_weight", None, "edge_weight"),
        ):
            if (tensor := inputs.get(key)) is None:
                continue
            check_tree_size(self.config["fanouts"], key, tensor.shape[-2 if key == "feature" else -1])
            parts = [tensor[..., level, :] if key == "feature" else tensor[..., level] for level in levels]
            for hop, (parents, children) in zip(hops, itertools.pairwise(parts), strict=True):
                hop.update({children_key: children} | ({parents_key: parents} if parents_key else {}))
        return hops[::-1]

    def _split_sparse(self, inputs: Mapping[str, Any], tree_sizes: list[int]) -> list[dict[str, Any]]:
        """In breadth-first order a tree's children lie parent after parent, so each tree is CSR already."""
        ops = keras.ops
        check_tree_size(self.config["fanouts"], "indices", inputs["indices"].shape[-1])
        rows = ops.reshape(inputs["indices"], (-1, tree_sizes[-1]))
        degrees = np.repeat(self.config["fanouts"], self.fanouts_list[:-1]).astype(np.int32)
        hops: list[dict[str, Any]] = []
        for size, parents in itertools.pairwise(tree_sizes[::-1]):
            ones = ops.ones_like(rows[:, :parents], "int32")
            hop = {
                "targets": ops.reshape(rows[:, :parents], (-1,)),
                "neighbors": ops.reshape(rows[:, 1:size], (-1,)),
                "offsets": ops.pad(ops.cumsum(ones * degrees[:parents]), [(1, 0)]),
            }
            if inputs.get("edge_weight") is not None:
                weights = ops.reshape(inputs["edge_weight"], (-1, tree_sizes[-1]))
                hop["edge_weight"] = ops.reshape(weights[:, 1:size], (-1,))
            hops.append(hop)
            rows = ops.reshape(ops.cumsum(ones) - 1, (-1, parents))  # This hop's results are the next one's rows.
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
