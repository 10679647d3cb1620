"""Train graph neural networks in Keras on graphs far larger than memory.

The names in `__all__` are the public interface, and every submodule but `tf` and `ops` is private. Each name
loads on first use, so a program that needs no TensorFlow does not import it.
"""

import importlib
import os
import sys
from typing import Any

__version__ = "0.1.0"

# oneDNN keeps a compiled product for each shape, and every batch has shapes of its own. That takes a gigabyte beyond
# `memory`, and is no faster. TensorFlow reads this setting once, as it is imported.
if "tensorflow" not in sys.modules:
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

_PUBLIC_NAMES = {
    "errors": "InputError StoreError",
    "store.graph": "Graph open_graph",
    "store.inspection": "info verify",
    "store.pair_views": "split_edges",
    "batching.ring_engine": "RingEngine",
    "batching.loaders": "numpy_batches",
    "batching.blocks": "Block Blocks",
    "galileo.service": "create_client get_graph_meta print_version start_service",
    "galileo.data.convert": "convert",
    "galileo.data.data_source": "DataSource download_url",
    "galileo.data.public_sources": "get_data_source get_evaluate_vertex_ids get_test_vertex_ids",
    "galileo.service_args": "define_service_args start_service_from_args",
    "prepare.rewire.stage": "rewire",
    "prepare.rewire.topology": "curvature",
    "galileo.pairs": "unique_pair",
    "prepare.bridges": "from_networkx from_pandas from_pyg from_scipy to_networkx to_scipy",
    "prepare.doctor": "doctor",
    "datasets.graph_tensor": "to_graph_tensor",
    "prepare.generate": "generate",
    "prepare.label_files": "with_labels",
    "prepare.importing": "import_graph",
    "prepare.update.stage": "update",
    "prepare.pack.stage": "pack",
    "ops.scatter.composites": "scatter_log_softmax scatter_logsumexp scatter_softmax scatter_std",
    "ops.scatter.reductions": "gather_coo gather_csr gather_reduce "
    "scatter scatter_add scatter_max scatter_mean scatter_min scatter_mul scatter_sum "
    "segment_coo segment_add_coo segment_max_coo segment_mean_coo segment_min_coo segment_sum_coo "
    "segment_csr segment_add_csr segment_max_csr segment_mean_csr segment_min_csr segment_sum_csr",
    "datasets.pipeline": "dataset_pipeline",
    "datasets.batches": "batches",
    "datasets.sources": "EdgeDataset PairDataset VertexDataset",
    "galileo.sources": "RangeDataset TensorDataset TextLineDataset",
    "galileo.transforms.base": "BaseTransform",
    "galileo.transforms.bipartite": "BipartiteTransform",
    "datasets.buckets": "pad_to_buckets",
    "galileo.transforms.fanouts": "get_fanouts_dim get_fanouts_indices get_fanouts_list",
    "galileo.transforms.multi_hop": "MultiHopFeatureLabelTransform MultiHopFeatureTransform MultiHopNeighborTransform "
    "MultiHopFeatureLabelSparseTransform MultiHopFeatureSparseTransform "
    "MultiHopFeatureNegSparseTransform MultiHopFeatureNegTransform",
    "galileo.transforms.negatives": "EdgeNegTransform NeighborNegTransform RandomWalkNegTransform",
    "datasets.pair_transform": "PairTransform",
    "galileo.transforms.relation": "RelationTransform",
    "galileo.layers.aggregators": "BaseAggregator GCNAggregator MaxPoolAggregator MeanAggregator MeanPoolAggregator "
    "PoolAggregator get_aggregator BaseAggregatorSparse GCNAggregatorSparse MaxPoolAggregatorSparse "
    "Mean2kAggregatorSparse MeanAggregatorSparse MeanPoolAggregatorSparse PoolAggregatorSparse get_aggregator_sparse",
    "galileo.layers.encoders": "Dense DenseFeatureEncoder Embedding FeatureCombiner SparseFeatureEncoder",
    "galileo.layers.partitioned_embedding": "PartitionedEmbedding",
    "layers.stored_embedding": "StoredEmbedding",
    "galileo.layers.gcn": "GCNLayer",
    "layers.conv.base": "Convolution",
    "layers.conv.sage": "SAGEConv",
    "layers.conv.gcn": "GCNConv",
    "layers.conv.gat": "GATConv GATv2Conv",
    "layers.conv.light": "LightConv",
    "layers.conv.relational": "RelationalConv",
    "layers.conv.temporal": "TemporalConv",
    "galileo.layers.module": "BaseModule",
    "galileo.layers.unsupervised": "BaseUnsupervised Unsupervised VertexEmbedding",
    "galileo.layers.graph_sage": "GraphSAGE",
    "galileo.layers.message_passing": "BaseMessagePassing",
    "galileo.layers.objectives": "get_loss get_metric",
    "galileo.layers.sage": "SAGELayer SAGESparseLayer",
    "galileo.layers.supervised": "BaseSupervised Supervised",
    "galileo.trainers.base": "BaseInputs BaseTrainer",
    "galileo.trainers.callbacks": "get_callbacks",
    "training.optimizers": "LazyAdagrad LazyAdam LazySGD",
    "training.export": "export export_model",
    "galileo.trainers.predictions": "save_embedding",
    "training.loading": "load_model",
    "galileo.trainers.keras_trainer": "KerasTrainer",
    "galileo.trainers.estimator_trainer": "EstimatorTrainer Trainer",
    "training.best_checkpoints": "BestCheckpointsExporter",
    "training.local_cluster": "cluster run_cluster",
    "datasets.data_service": "serve",
    "jobs.labels": "labels",
    "jobs.explain": "explain",
    "jobs.train": "train",
    "jobs.embed": "embed",
    "jobs.evaluate": "evaluate",
    "jobs.predict": "predict",
    "jobs.predictor": "Predictor",
    "jobs.summarize": "summarize",
    "jobs.recommend": "recommend",
}
_MODULE_OF = {name: module for module, names in _PUBLIC_NAMES.items() for name in names.split()}
__all__ = sorted([*_MODULE_OF, "ops"])


def __getattr__(name: str) -> Any:
    if name == "ops":
        return importlib.import_module("tfcurva.ops")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'tfcurva' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"tfcurva.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
