"""Scores an OGB data set with ogb's own Evaluator."""

import functools
import importlib.util
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging

from tfcurva.batching.pairs import pairs_of
from tfcurva.prepare.public.ogb import ARCHIVES
from tfcurva.store.graph import Graph

_PAIRS_AT_ONCE = 1 << 16


class OgbScores:
    """Each of its scores as `ogb_NAME`, or none if the store was not imported from OGB.

    It takes a whole split at once, so this keeps each vertex's class and guess, or its labels and outputs.
    """

    def __init__(self, graph: Graph) -> None:
        source = graph.manifest.history[0].get("source", "")
        is_ogb_task = source in ARCHIVES and not graph.manifest.seeds
        self._evaluator = _evaluator(source.replace("100m", "100M"), "nodeproppred") if is_ogb_task else None
        self._has_classes = graph.manifest.label is not None and graph.manifest.label.task == "multiclass"
        self._pairs: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, labels: np.ndarray, outputs: np.ndarray) -> None:
        if self._evaluator is None:
            return
        if self._has_classes:
            labelled = labels.any(axis=1)
            labels, outputs = (rows[labelled].argmax(axis=1)[:, None].astype(np.int32) for rows in (labels, outputs))
        self._pairs.append((labels, outputs))

    def scores(self) -> dict[str, float]:
        if self._evaluator is None:
            return {}
        labels, outputs = map(np.concatenate, zip(*self._pairs, strict=True))
        scores = self._evaluator.eval({"y_true": labels, "y_pred": outputs})
        return {f"ogb_{name}": float(value) for name, value in scores.items()}


def ogb_link_scores(
    graph: Graph, split: str, paired: Callable[[int, np.ndarray, np.ndarray], np.ndarray]
) -> dict[str, float]:
    """Scores a set's own held-out edges against its own non-edges, where the store has both."""
    pairs = pairs_of(graph)
    file = (graph.manifest.edge_types[pairs.relations[0]].non_edges or {}).get(split)
    evaluator = file and _evaluator(graph.manifest.history[0]["source"], "linkproppred")
    if not file or not evaluator or evaluator.eval_metric == "mrr":
        return {}
    is_undirected = graph.schema.relations[pairs.relations[0]].reverse is not None

    def scores_of(chunks: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate([paired(0, *ends.astype(np.int64).T) for ends in chunks])

    edges = (ends[ends[:, 0] <= ends[:, 1]] if is_undirected else ends for ends in graph.seed_chunks(split, pairs.ends))
    starts = range(0, graph.manifest.files[file].rows, _PAIRS_AT_ONCE)
    non_edges = (graph.read_file(file, start, start + _PAIRS_AT_ONCE) for start in starts)
    scores = evaluator.eval({"y_pred_pos": scores_of(edges), "y_pred_neg": scores_of(non_edges)})
    return {f"ogb_{name.replace('@', '_')}": float(value) for name, value in scores.items()}


@functools.cache
def _evaluator(name: str, subpackage: str) -> Any:
    """Loaded by its path: importing the package needs torch, and checks its version online."""
    package = importlib.util.find_spec("ogb")
    if package is None or package.origin is None:
        logging.warning("For OGB's own scores, install the extra `ogb`.")
        return None
    spec: Any = importlib.util.spec_from_file_location(
        "evaluate", Path(package.origin).parent / subpackage / "evaluate.py"
    )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.Evaluator(name)
