"""Sampled trees for unsupervised training: of each seed, of one of its neighbours, and of `K` random vertices.

The engine samples and reads all three as one batch, so each row is read once and the sweep serves them.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfcurva.datasets.read_plan import ReadPlan
from tfcurva.errors import check_integer
from tfcurva.galileo.transforms.multi_hop import MultiHopFeatureTransform
from tfcurva.ops.sampling import Tensors
from tfcurva.store.schema import TypeNames


class MultiHopFeatureNegTransform(MultiHopFeatureTransform):
    """`target`, `context` and `negative`: dense batches whose tensors lead with `[B,1,F]`, `[B,1,F]` and `[B,K,F]`.

    The context is a neighbour by `metapath[0]`. Negatives come from the union of `vertex_type`, unfiltered.
    The other arguments are those of `MultiHopFeatureTransform`, from `edge_weight` on.
    """

    _layout = "dense"

    def __init__(
        self,
        metapath: Sequence[TypeNames],
        fanouts: Sequence[int],
        vertex_type: TypeNames,
        negative_num: int,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(metapath, fanouts, *args, **{**kwargs, "layout": self._layout})
        self.config.update(vertex_type=vertex_type, negative_num=check_integer("negative_num", negative_num))
        self._change_request(negative_types=vertex_type, negative_num=negative_num)

    def _read_plan(self) -> ReadPlan:
        return dataclasses.replace(super()._read_plan(), finish=self._split)

    def _split(self, batch: Tensors) -> dict[str, Tensors]:
        count, per_tree = self.config["negative_num"], batch.get("indices", batch["ids"])
        trees = per_tree.shape[0]
        seeds = (tf.shape(per_tree)[0] if trees is None else trees) // (2 + count)
        parts = {"target": (0, 1), "context": (1, 1), "negative": (2, count)}
        return {
            name: self._cut(batch, slice(start * seeds, (start + each) * seeds), each)
            for name, (start, each) in parts.items()
        }

    def _cut(self, batch: Tensors, trees: slice, per_seed: int) -> Tensors:
        return {name: tf.reshape(tensor[trees], [-1, per_seed, *tensor.shape[1:]]) for name, tensor in batch.items()}


class MultiHopFeatureNegSparseTransform(MultiHopFeatureNegTransform):
    """The three as separate sparse batches, with `indices` of `[B,1,F]`, `[B,1,F]` and `[B,K,F]`."""

    _layout = "sparse"

    def _cut(self, batch: Tensors, trees: slice, per_seed: int) -> Tensors:
        rows, indices = tf.unique(tf.reshape(batch["indices"][trees], [-1]))
        part: Tensors = {name: tf.gather(batch[name], rows) for name in ("ids", "dense", "sparse") if name in batch}
        part["indices"] = tf.reshape(indices, [-1, per_seed, batch["indices"].shape[1]])
        if "edge_weight" in batch:
            part["edge_weight"] = batch["edge_weight"][trees]
        return part
