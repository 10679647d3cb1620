"""Gradient boosting on a store's own columns, alone and with its neighbours' means: the usual rival of a GNN."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.preprocessing import OneHotEncoder

import tfcurva

_LEAF_SIZES = (3, 20)  # Validation chooses one, since scikit-learn's 20 is too many for a few labels a class.
_MOST_TREES, _PATIENCE = 300, 10
_MOST_CATEGORIES = 64
_WIDE = 200  # With more columns than this, each split looks at a random tenth, as random forests do.

Parts = dict[str, np.ndarray]  # By split.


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
        self.adjacency = scipy.sparse.csr_array(
            (np.ones(len(hop.neighbors)), hop.neighbors, hop.offsets), (count, count)
        )
        if blocks.types is None:
            self.columns = _matrix(blocks.vertices(), count)
            return
        sizes = np.bincount(blocks.types)
        by_type = [_matrix(blocks.vertices(number), size) for number, size in enumerate(sizes)]
        self.columns = scipy.sparse.block_diag(by_type, "csr")[
            (np.cumsum(sizes) - sizes)[blocks.types] + blocks.type_rows
        ]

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
        models = [_fit(inputs, _by_split(column, parts), leaf_size, seed) for column in labels.T]
        results.append([_score(score, models, inputs[name], labels[parts[name]]) for name in ("valid", "test")])
    return max(results, key=lambda result: result[0])[1]


def _matrix(rows: Any, count: int) -> scipy.sparse.csr_array:
    """The numbers, the missing flags, and the categories one-hot."""
    parts = [scipy.sparse.csr_array(part) for part in (rows.dense, rows.missing) if part is not None]
    if rows.sparse is not None:
        parts.append(OneHotEncoder(max_categories=_MOST_CATEGORIES, dtype=np.float32).fit_transform(rows.sparse))
    return scipy.sparse.csr_array(scipy.sparse.hstack(parts) if parts else (count, 1), dtype=np.float32)


def _labelled(tables: Tables, rows: np.ndarray) -> np.ndarray:
    labels = tables.labels[rows]
    return rows[~np.isnan(labels).any(axis=1) if tables.is_multilabel else labels.any(axis=1)]


def _by_split(values: np.ndarray, parts: Parts) -> Parts:
    return {name: values[rows] for name, rows in parts.items()}


def _fit(inputs: Parts, labels: Parts, leaf_size: int, seed: int) -> HistGradientBoostingClassifier:
    model = HistGradientBoostingClassifier(
        max_iter=_MOST_TREES,
        min_samples_leaf=leaf_size,
        max_features=0.1 if inputs["train"].shape[1] > _WIDE else 1.0,
        early_stopping=True,
        n_iter_no_change=_PATIENCE,
        random_state=seed,
    )
    is_known = np.isin(labels["valid"], labels["train"])
    return model.fit(inputs["train"], labels["train"], X_val=inputs["valid"][is_known], y_val=labels["valid"][is_known])


def _score(score: str, models: list[HistGradientBoostingClassifier], inputs: np.ndarray, labels: np.ndarray) -> float:
    """There is a model for each column of `labels`."""
    if score == "roc_auc":
        return metrics.roc_auc_score(labels, np.column_stack([model.predict_proba(inputs)[:, 1] for model in models]))
    guesses = np.column_stack([model.predict(inputs) for model in models])
    return metrics.f1_score(labels, guesses, average="micro") if score == "f1" else float(np.mean(guesses == labels))
