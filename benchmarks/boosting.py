"""Gradient boosting on a store's own columns, alone and with its neighbours' means: the usual rival of a GNN."""

import json
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier

import tfcurva

_LEAF_SIZES = (3, 20)  # Validation chooses one, since scikit-learn's 20 is too many for a few labels a class.
_MOST_TREES, _PATIENCE = 300, 10
_MOST_CATEGORIES = 64


class Tables:
    """Every vertex's columns as one matrix, in which each type has places of its own."""

    def __init__(self, store: Path) -> None:
        graph = tfcurva.open_graph(store)
        options = {"vertex_type": graph.vertex_types, "batch_size": graph.num_vertices, "shuffle": False}
        batch, self.labels = next(iter(tfcurva.numpy_batches(graph, fanouts=[-1], **options)))
        blocks, count = tfcurva.Blocks(batch), graph.num_vertices
        hop, order = blocks.hop(0), np.argsort(blocks.ids)
        self.splits = {name: order[np.searchsorted(blocks.ids[order], graph.split(name))] for name in graph.splits}
        self.is_multilabel = tfcurva.info(store)["label"]["task"] == "multilabel"
        self.adjacency = scipy.sparse.csr_array((np.ones(len(hop.neighbors)), hop.neighbors, hop.offsets), (count, count))
        if blocks.types is None:
            self.columns = _matrix(blocks.vertices(), count)
            return
        sizes = np.bincount(blocks.types)
        by_type = [_matrix(blocks.vertices(number), size) for number, size in enumerate(sizes)]
        self.columns = scipy.sparse.block_diag(by_type, "csr")[(np.cumsum(sizes) - sizes)[blocks.types] + blocks.type_rows]

    def with_neighbors(self) -> scipy.sparse.csr_array:
        """The columns, the degree, and the means of both over one hop and over two."""
        degrees = self.adjacency.sum(axis=1)
        averaging = scipy.sparse.diags_array(1 / degrees.clip(1)) @ self.adjacency
        own = scipy.sparse.hstack([self.columns, degrees[:, None]], "csr")
        one_hop = averaging @ own
        return scipy.sparse.hstack([own, one_hop, averaging @ one_hop], "csr")


def boosted_score(tables: Tables, columns: scipy.sparse.csr_array, score: str, seed: int) -> float | None:
    """On `test`, or None if there is no column."""
    parts = {name: _labelled(tables, rows) for name, rows in tables.splits.items()}
    varying = np.flatnonzero(abs(columns[parts["train"]]).sum(axis=0))
    if len(varying) == 0:
        return None
    inputs = {name: columns[rows][:, varying].toarray() for name, rows in parts.items()}
    labels = tables.labels if tables.is_multilabel else tables.labels.argmax(axis=1, keepdims=True)
    results = []
    for leaf_size in _LEAF_SIZES:
        models = [_fit(inputs, column[parts["train"]], column[parts["valid"]], leaf_size, seed) for column in labels.T]
        results.append([_score(score, models, inputs[name], labels[parts[name]]) for name in ("valid", "test")])
    return max(results, key=lambda result: result[0])[1]
