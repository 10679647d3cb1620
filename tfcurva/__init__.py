"""Train graph neural networks in Keras on graphs far larger than memory.

The names in `__all__` are the public interface, and every submodule but `tfcurva.tf` is private. Each name
loads on first use, so a program that needs no TensorFlow does not import it.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_PUBLIC_NAMES = {
    "errors": "InputError StoreError",
    "store.graph": "Graph open_graph",
    "store.inspection": "info verify",
    "store.ring_engine": "RingEngine",
    "store.service": "start_service",
    "prepare.generate": "generate",
    "prepare.importing": "import_graph",
    "prepare.pack.stage": "pack",
    "ops.scatter.composites": "scatter_log_softmax scatter_logsumexp scatter_softmax scatter_std",
    "ops.scatter.reductions": "gather_coo gather_csr gather_reduce "
    "scatter scatter_add scatter_max scatter_mean scatter_min scatter_mul scatter_sum "
    "segment_coo segment_add_coo segment_max_coo segment_mean_coo segment_min_coo segment_sum_coo "
    "segment_csr segment_add_csr segment_max_csr segment_mean_csr segment_min_csr segment_sum_csr",
    "datasets.pipeline": "dataset_pipeline",
    "datasets.sources": "TensorDataset VertexDataset",
    "transforms.base": "BaseTransform",
    "transforms.bipartite": "BipartiteTransform",
    "transforms.buckets": "pad_to_buckets",
    "transforms.fanouts": "get_fanouts_dim get_fanouts_indices get_fanouts_list",
    "transforms.multi_hop": "MultiHopFeatureLabelTransform MultiHopFeatureTransform MultiHopNeighborTransform "
    "MultiHopFeatureLabelSparseTransform MultiHopFeatureSparseTransform",
    "transforms.relation": "RelationTransform",
    "layers.aggregators": "BaseAggregator GCNAggregator MaxPoolAggregator MeanAggregator MeanPoolAggregator "
    "PoolAggregator get_aggregator",
    "layers.graph_sage": "GraphSAGE",
    "layers.message_passing": "BaseMessagePassing",
    "layers.objectives": "get_loss get_metric",
    "layers.sage": "SAGELayer SAGESparseLayer",
    "layers.sparse_aggregators": "BaseAggregatorSparse GCNAggregatorSparse MaxPoolAggregatorSparse "
    "Mean2kAggregatorSparse MeanAggregatorSparse MeanPoolAggregatorSparse PoolAggregatorSparse get_aggregator_sparse",
    "layers.supervised": "BaseSupervised Supervised",
    "training.base": "BaseInputs BaseTrainer",
    "training.callbacks": "get_callbacks",
    "training.export": "load_model save_embedding",
    "training.keras_trainer": "KerasTrainer",
    "training.node_classification": "train",
}
_MODULE_OF = {name: module for module, names in _PUBLIC_NAMES.items() for name in names.split()}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'tfcurva' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"tfcurva.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
