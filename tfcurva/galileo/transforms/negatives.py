"""Transforms that give ids for unsupervised training: `target [P,1]`, `context [P,1]` and `negative [P,K]`.

Negatives are drawn by weight from the union of `vertex_type`, unfiltered: one may be a true neighbour.
Each takes the keyword `graph`, which is by default that of `start_service`.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.batching.requests import MetapathRequest
from tfcurva.datasets.keywords import checks_spelling
from tfcurva.errors import InputError, check_integer
from tfcurva.galileo.transforms.base import BaseTransform
from tfcurva.ops.items import draw_items
from tfcurva.ops.sampling import Tensors, flat_ids, sample_batch
from tfcurva.ops.walks import sample_pairs_by_random_walk
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.schema import TypeNames
from tfcurva.store.time_guard import refuse_timed_seeds


class _NegativeTransform(BaseTransform):
    @checks_spelling()
    def __init__(self, vertex_type: TypeNames, negative_num: int, *, graph: Graph | None = None, **kwargs: Any) -> None:
        super().__init__({"vertex_type": vertex_type, "negative_num": check_integer("negative_num", negative_num)})
        self._graph = None if graph is None else resolve_graph(graph)

    def _with_negatives(self, targets: Any, contexts: Any) -> Tensors:
        graph, targets, count = resolve_graph(self._graph), flat_ids(targets), self.config["negative_num"]
        types = graph.schema.vertex_type_numbers(self.config["vertex_type"])
        (negatives,) = draw_items(graph, "vertex", [types], tf.size(targets, tf.int64) * count, None)
        return {
            "target": targets[:, None],
            "context": flat_ids(contexts)[:, None],
            "negative": tf.ensure_shape(tf.reshape(negatives, [-1, count]), [targets.shape[0], count]),
        }


class EdgeNegTransform(_NegativeTransform):
    """Takes a batch of `EdgeDataset`. The target is the edge's source, and the context its destination."""

    def transform(self, src: Any, dst: Any = None, types: Any = None) -> Tensors:
        return self._with_negatives(*(src[:2] if dst is None else (src, dst)))


class NeighborNegTransform(_NegativeTransform):
    """The targets are the seeds, and the context is one neighbour by `edge_types`."""

    def __init__(self, vertex_type: TypeNames, edge_types: TypeNames, negative_num: int, **kwargs: Any) -> None:
        super().__init__(vertex_type, negative_num, **kwargs)
        self.config.update(edge_types=edge_types)

    def transform(self, inputs: Any) -> Tensors:
        refuse_timed_seeds(graph := resolve_graph(self._graph), learns_edges=True)
        trees = sample_batch(MetapathRequest([self.config["edge_types"]], [1], "dense").bind(graph), inputs)
        return self._with_negatives(inputs, trees[keys.IDS][:, 1])


class RandomWalkNegTransform(_NegativeTransform):
    """A row for each pair of `sample_pairs_by_random_walk`. `metapath` is by default `[edge_types] * walk_length`."""

    @checks_spelling()
    def __init__(
        self,
        vertex_type: TypeNames,
        edge_types: TypeNames,
        negative_num: int,
        context_size: int,
        repetition: int = 1,
        walk_p: float = 1.0,
        walk_q: float = 1.0,
        walk_length: int | None = None,
        metapath: Sequence[TypeNames] | None = None,
        **kwargs: Any,
    ) -> None:
        if metapath is None:
            if walk_length is None:
                raise InputError("Give `walk_length` or `metapath`.")
            metapath = [edge_types] * check_integer("walk_length", walk_length)
        walk = {"metapath": metapath, "repetition": repetition, "context_size": context_size}
        super().__init__(vertex_type, negative_num, **kwargs)
        self.config.update(edge_types=edge_types, walk_p=walk_p, walk_q=walk_q, **walk)

    def transform(self, inputs: Any) -> Tensors:
        settings = [self.config[key] for key in ("metapath", "repetition", "context_size", "walk_p", "walk_q")]
        pairs = sample_pairs_by_random_walk(inputs, *settings, graph=self._graph)
        return self._with_negatives(pairs[:, 0], pairs[:, 1])
