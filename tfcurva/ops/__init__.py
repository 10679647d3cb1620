"""Typed Python faces of the custom ops. The names here, Galileo's graph ops, are public, and the submodules are not."""

from tfcurva.ops.features import get_pod_feature
from tfcurva.ops.items import sample_edges, sample_vertices
from tfcurva.ops.neighbors import get_full_neighbors, get_topk_neighbors, sample_neighbors, sample_seq_by_multi_hop
from tfcurva.ops.walks import sample_pairs_by_random_walk, sample_seq_by_random_walk

sample_neighbor = sample_neighbors

__all__ = [
    "get_full_neighbors",
    "get_pod_feature",
    "get_topk_neighbors",
    "sample_edges",
    "sample_neighbor",
    "sample_neighbors",
    "sample_pairs_by_random_walk",
    "sample_seq_by_multi_hop",
    "sample_seq_by_random_walk",
    "sample_vertices",
]
