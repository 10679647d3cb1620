"""What boosting gets on a graph without times: a vertex's columns, and its neighbours' columns and training labels."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from boosting import Problem
from scipy.sparse import csr_array
from sklearn.decomposition import TruncatedSVD
from sklearn.preprocessing import OneHotEncoder, normalize

import tfcurva

_MOST_CATEGORIES = 64
_BEST_COLUMNS, _COMPONENTS = 100, 24  # What stands in for a wide matrix.
_SPREAD_COLUMNS = 12
_FOLDS, _HOPS = 10, 10


def vertex_problem(store: Path) -> Problem:
    """The views are the own columns, then also the neighbours' columns, then also the neighbours' labels."""
    graph, task = tfcurva.open_graph(store), tfcurva.info(store)["label"]["task"]
    options = {"vertex_type": graph.vertex_types, "batch_size": graph.num_vertices, "shuffle": False}
    batch, labels = next(iter(tfcurva.numpy_batches(graph, fanouts=[-1], **options)))
    blocks, has_classes = tfcurva.Blocks(batch), task not in ("multilabel", "regression")
    is_labelled = labels.any(axis=1) if has_classes else ~np.isnan(labels).any(axis=1)
    order = np.argsort(blocks.ids)
    splits = {name: order[np.searchsorted(blocks.ids[order], graph.split(name))] for name in graph.splits}
    splits = {name: rows[is_labelled[rows]] for name, rows in splits.items()}
    train = splits["train"]

    columns, adjacency = _columns(blocks), _adjacency(blocks)
    averaging = normalize(adjacency, "l1")
    one_hop = averaging @ columns
    own, *means = (_narrowed(matrix, train, labels[train]) for matrix in (columns, one_hop, averaging @ one_hop))
    degrees = np.column_stack([adjacency.sum(axis=1), adjacency.sum(axis=0)])
    few = np.hstack([degrees[:, :1], own[:, :_SPREAD_COLUMNS]])
    near = [own, *means, degrees, averaging @ degrees, averaging @ (averaging @ degrees), _spreads(averaging, few)]
    views = [own, np.hstack(near), np.hstack([*near, _labels_nearby(averaging, train, labels)])]
    return Problem(views, labels.argmax(axis=1, keepdims=True) if has_classes else labels, splits)


def _adjacency(blocks: tfcurva.Blocks) -> csr_array:
    hop, count = blocks.hop(0), len(blocks.ids)
    adjacency = csr_array((np.ones(len(hop.neighbors)), hop.neighbors, hop.offsets), (count, count))
    # `train` turns a relation between two types round, so the peer may too.
    return adjacency if blocks.types is None else adjacency.maximum(adjacency.T)


def _columns(blocks: tfcurva.Blocks) -> csr_array:
    """Every vertex's columns as one matrix, in which each type has places of its own."""
    if blocks.types is None:
        return _matrix(blocks.vertices(), len(blocks.ids))
    sizes = np.bincount(blocks.types)
    by_type = [_matrix(blocks.vertices(number), size) for number, size in enumerate(sizes)]
    return scipy.sparse.block_diag(by_type, "csr")[(np.cumsum(sizes) - sizes)[blocks.types] + blocks.type_rows]


def _matrix(rows: Any, count: int) -> csr_array:
    """The numbers, the missing flags, and the categories one-hot."""
    parts = [csr_array(part) for part in (rows.dense, rows.missing) if part is not None]
    if rows.sparse is not None:
        parts.append(OneHotEncoder(max_categories=_MOST_CATEGORIES, dtype=np.float32).fit_transform(rows.sparse))
    return csr_array(scipy.sparse.hstack(parts) if parts else (count, 1), dtype=np.float32)


def _narrowed(matrix: csr_array, train: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The columns that correlate most with the training `labels`, best first, and an SVD if that leaves some out."""
    known = matrix[train].astype(np.float64)
    variances = known.power(2).mean(axis=0) - known.mean(axis=0) ** 2
    covariances = known.T @ normalize(labels - labels.mean(axis=0), axis=0)
    best = np.argsort(-(covariances**2).sum(axis=1) / variances.clip(1e-12), kind="stable")[:_BEST_COLUMNS]
    if len(best) == matrix.shape[1]:
        return matrix[:, best].toarray()
    components = TruncatedSVD(_COMPONENTS, random_state=0).fit_transform(normalize(matrix))
    return np.hstack([matrix[:, best].toarray(), components])


def _spreads(averaging: csr_array, values: np.ndarray) -> np.ndarray:
    """The least, the greatest and the standard deviation of each column over the neighbours, or NaN without any."""
    linked = np.flatnonzero(np.diff(averaging.indptr))
    by_edge, starts = values[averaging.indices], averaging.indptr[linked]
    deviations = np.sqrt((averaging @ values**2 - (averaging @ values) ** 2).clip(0))
    spreads = np.full((len(values), 3 * values.shape[1]), np.nan)
    extremes = [extreme.reduceat(by_edge, starts) for extreme in (np.minimum, np.maximum)]
    spreads[linked] = np.hstack([*extremes, deviations[linked]])
    return spreads


def _labels_nearby(averaging: csr_array, train: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A training row gets only the labels of other folds, since its own would come back to it over two hops."""
    nearby = _propagated(averaging, train, labels)
    for fold in np.array_split(np.random.default_rng(0).permutation(train), _FOLDS):
        nearby[fold] = _propagated(averaging, np.setdiff1d(train, fold), labels)[fold]
    return nearby


def _propagated(averaging: csr_array, known: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The mean label of the `known` rows, and their share: at one hop, at two, and over all hops up to `_HOPS`."""
    hops = [np.zeros((len(labels), labels.shape[1] + 1))]
    hops[0][known] = np.column_stack([labels[known], np.ones(len(known))])
    for _ in range(_HOPS):
        hops.append(averaging @ hops[-1])
    with np.errstate(invalid="ignore"):  # Boosting takes NaN, where no label is in reach, for a missing value.
        parts = [(sums[:, :-1] / sums[:, -1:], sums[:, -1:]) for sums in (hops[1], hops[2], sum(hops[1:]))]
    return np.hstack([column for part in parts for column in part])
