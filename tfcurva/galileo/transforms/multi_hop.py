"""Transforms that sample each seed's neighbourhood, read its features, and add labels or negatives.

`B` is the seeds in a batch, `F` the vertices in one seed's tree, `U` the distinct vertices, `D` the feature width.
Every constructor ignores keywords that it does not know, but for near misses of its own.
"""

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.batching.blocks import with_labels_apart
from tfcurva.batching.requests import FeatureRead, MetapathRequest
from tfcurva.datasets.keywords import checks_spelling
from tfcurva.datasets.read_plan import PlannedTransform, ReadPlan
from tfcurva.errors import InputError, check_integer
from tfcurva.galileo.transforms.base import BaseTransform
from tfcurva.galileo.transforms.fanouts import get_fanouts_list
from tfcurva.ops.neighbors import sample_seq_by_multi_hop
from tfcurva.ops.sampling import Tensors
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.manifest import LABEL
from tfcurva.store.schema import TypeNames
from tfcurva.store.time_guard import refuse_timed_seeds

Names = str | Sequence[str] | None
Dims = int | Sequence[int] | None


class MultiHopNeighborTransform(PlannedTransform, BaseTransform):
    """Samples `fanouts[h]` neighbours at hop `h`, along the edge types `metapath[h]` (all, if that is empty).

    Layouts:
        `dense`: `ids [B,F]`, and `edge_weight [B,F]` on request. Draws are by weight and with replacement.
        `sparse`: the same trees as `ids [U]` and `indices [B,F]`.
        `blocks`: `ids [U]`, `seed_rows [B]`, and for each hop the CSR `offsets_h` and `neighbors_h` into those
            rows, with `weights_h` on request. Draws are uniform and without replacement, and -1 takes all.

    `graph` is by default the one of `start_service`. `transform(inputs, *, seed=None)` makes the batch of these
    seeds, of any shape. `seed` is an int64[2] key; with none, draws are fresh.
    """

    _learns_edges = False

    @checks_spelling()
    def __init__(
        self,
        metapath: Sequence[TypeNames],
        fanouts: Sequence[int],
        edge_weight: bool = False,
        *,
        layout: str = "dense",
        graph: Graph | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__({"metapath": metapath, "fanouts": fanouts, "edge_weight": edge_weight, "layout": layout})
        self._request = MetapathRequest(metapath, fanouts, layout, edge_weight)
        self._graph = None if graph is None else resolve_graph(graph)
        self.fanouts_list = get_fanouts_list(fanouts)
        self._change_request()

    def sample_multi_hop(self, inputs: Any, *, seed: Any = None) -> list[tf.Tensor]:
        """Samples in the dense layout, and returns `[ids]`, or `[ids, weights]`."""
        wanted = self._request
        return sample_seq_by_multi_hop(
            inputs, wanted.metapath, wanted.fanouts, wanted.edge_weights, graph=self._graph, seed=seed
        )

    def _change_request(self, **changes: Any) -> None:
        self._request = dataclasses.replace(self._request, **changes)
        if self._graph is not None:
            self._request.bind(self._graph)  # Reports what the graph lacks now, rather than at the first batch.

    def _read_plan(self) -> ReadPlan:
        graph = resolve_graph(self._graph)
        refuse_timed_seeds(graph, label=self.config.get("label_name", LABEL), learns_edges=self._learns_edges)
        return ReadPlan(self._request.bind(graph), self._arrange)

    def _arrange(self, outputs: dict) -> Any:
        return {name: value for name, value in outputs.items() if name != keys.SEED_IDS}


class MultiHopFeatureTransform(MultiHopNeighborTransform):
    """Adds the sampled vertices' features: `dense` `[B,F,D]` or `[U,D]`, and `sparse` with one column per name.

    Dense features are joined as float32, in the order named. A dim below the stored width cuts the feature, and
    None takes it whole. A "sparse feature" is one int64 category per vertex. A type that lacks a feature gives zeros.
    """

    @checks_spelling()
    def __init__(
        self,
        metapath: Sequence[TypeNames],
        fanouts: Sequence[int],
        edge_weight: bool = False,
        dense_feature_names: Names = None,
        dense_feature_dims: Dims = None,
        sparse_feature_names: Names = None,
        sparse_feature_dims: Dims = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(metapath, fanouts, edge_weight, **kwargs)
        dense = _reads(keys.DENSE, dense_feature_names, dense_feature_dims)
        sparse = _reads(keys.SPARSE, sparse_feature_names, 1 if sparse_feature_dims is None else sparse_feature_dims)
        if not dense and not sparse:
            raise InputError("Give `dense_feature_names`, `sparse_feature_names` or both.")
        if any(read.width != 1 for read in sparse):
            raise InputError(f"A sparse feature is one category, so its dim is 1, but got {sparse_feature_dims}.")
        self.config.update(dense_feature_names=dense_feature_names, dense_feature_dims=dense_feature_dims)
        self.config.update(sparse_feature_names=sparse_feature_names, sparse_feature_dims=sparse_feature_dims)
        self._change_request(features=(*dense, *sparse))


class MultiHopFeatureLabelTransform(MultiHopFeatureTransform):
    """Adds the seeds' float32 labels `[B,label_dim]`. A class index comes out one-hot unless `label_dim` is 1.

    A batch is `{"features": ..., "labels": ...}`, or in the blocks layout the pair `(features, labels)` that
    `model.fit` takes. There the features also hold the seeds' ids, as `batch_ids [B]`.
    The other arguments are those of `MultiHopFeatureTransform`, from `edge_weight` on.
    """

    def __init__(
        self,
        metapath: Sequence[TypeNames],
        fanouts: Sequence[int],
        label_name: str,
        label_dim: int,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(metapath, fanouts, *args, **kwargs)
        self.config.update(label_name=label_name, label_dim=label_dim)
        self._change_request(features=(*self._request.features, FeatureRead(keys.LABELS, label_name, label_dim)))

    def _arrange(self, outputs: dict) -> Any:
        features, labels = with_labels_apart(outputs)
        return (features, labels) if self._request.layout == "blocks" else {"features": features, "labels": labels}


class MultiHopFeatureSparseTransform(MultiHopFeatureTransform):
    """The sparse layout: `ids [U]`, `dense [U,D]`, `sparse [U,S]`, and int32 `indices` of shape `seeds.shape + [F]`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "layout": "sparse"})
        self._change_request(keep_seed_shape=True)


class MultiHopFeatureLabelSparseTransform(MultiHopFeatureLabelTransform):
    """`features` in the sparse layout, with `indices [B,F]`, and `labels`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "layout": "sparse"})


class MultiHopFeatureNegTransform(MultiHopFeatureTransform):
    """`target`, `context` and `negative`: dense batches whose tensors lead with `[B,1,F]`, `[B,1,F]` and `[B,K,F]`.

    The context is a neighbour by `metapath[0]`. Negatives come from the union of `vertex_type`, unfiltered.
    The engine samples all three as one batch, so it reads each row once.
    The other arguments are those of `MultiHopFeatureTransform`, from `edge_weight` on.
    """

    _layout, _learns_edges = "dense", True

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
    """Gives three separate sparse batches, with `indices` of `[B,1,F]`, `[B,1,F]` and `[B,K,F]`."""

    _layout = "sparse"

    def _cut(self, batch: Tensors, trees: slice, per_seed: int) -> Tensors:
        rows, indices = tf.unique(tf.reshape(batch["indices"][trees], [-1]))
        part: Tensors = {name: tf.gather(batch[name], rows) for name in ("ids", "dense", "sparse") if name in batch}
        part["indices"] = tf.reshape(indices, [-1, per_seed, batch["indices"].shape[1]])
        if "edge_weight" in batch:
            part["edge_weight"] = batch["edge_weight"][trees]
        return part


def _reads(output: str, names: Names, dims: Dims) -> list[FeatureRead]:
    names = [names] if isinstance(names, str) else list(names or ())
    if not names:
        return []
    widths: list[Any] = [dims] * len(names) if dims is None or isinstance(dims, numbers.Integral) else list(dims)  # type: ignore[arg-type]
    if len(widths) != len(names):
        raise InputError(f"`{output}_feature_dims` needs one entry for each of {names}, but is {dims}.")
    return [FeatureRead(output, name, width) for name, width in zip(names, widths, strict=True)]
