"""Batches as TF-GNN's `GraphTensor`."""

from typing import Any

import tensorflow as tf

from tfcurva.batching.blocks import Blocks, is_blocks
from tfcurva.errors import InputError


def to_graph_tensor(blocks: dict[str, tf.Tensor], labels: tf.Tensor | None = None) -> Any:
    """For `dataset.map`: a batch in the blocks layout as a graph of one component, with its labels if it has them.

    The node set `vertex` has `hidden_state` and `id`. Edge set `hop_H` runs from each neighbour to the vertex that
    drew it, with `weight` if the batch has weights. `tfgnn.keras.layers.StructuredReadout("seed")` gives the seeds.
    """
    try:
        import tensorflow_gnn as tfgnn
    except (ImportError, ValueError) as error:
        raise ImportError(
            f"Install the extra `tfgnn`, and set TF_USE_LEGACY_KERAS=1 before Python starts: {error}"
        ) from None
    if not is_blocks(blocks) or Blocks(blocks).vertices().dense is None:
        raise InputError('`to_graph_tensor` takes batches with dense features and layout="blocks".')

    def edge_set(sources: tf.Tensor, target_set: str, targets: tf.Tensor, **features: tf.Tensor) -> Any:
        adjacency = tfgnn.Adjacency.from_indices(("vertex", sources), (target_set, targets))
        return tfgnn.EdgeSet.from_fields(features=features, sizes=tf.shape(sources), adjacency=adjacency)

    batch = Blocks(blocks)
    seeds, rows = batch.seed_rows, {tfgnn.HIDDEN_STATE: batch.vertices().dense, "id": batch.ids}
    edge_sets = {"_readout/seed": edge_set(seeds, "_readout", tf.range(tf.size(seeds)))}
    for number in range(batch.num_hops):
        hop = batch.hop(number)
        drawers = tf.ragged.row_splits_to_segment_ids(hop.offsets, out_type=tf.int32)
        weights = {} if batch.weights(number) is None else {"weight": batch.weights(number)}
        edge_sets[f"hop_{number}"] = edge_set(hop.neighbors, "vertex", drawers, **weights)
    node_sets = {
        "vertex": tfgnn.NodeSet.from_fields(features=rows, sizes=tf.shape(batch.ids)),
        "_readout": tfgnn.NodeSet.from_fields(sizes=tf.shape(seeds)),
    }
    graph = tfgnn.GraphTensor.from_pieces(node_sets=node_sets, edge_sets=edge_sets)
    return graph if labels is None else (graph, labels)
