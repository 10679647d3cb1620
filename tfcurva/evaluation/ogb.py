"""Scores an OGB data set with ogb's own Evaluator."""

import functools
import importlib.util
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfcurva.batching.pairs import pairs_of
from tfcurva.notices import notice
from tfcurva.prepare.public.ogb import ARCHIVES
from tfcurva.prepare.public.ogb_links import listed_edges_of
from tfcurva.store import hashing
from tfcurva.store.columns import stretches
from tfcurva.store.edge_splits import are_among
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
    pairs, imported = pairs_of(graph), graph.manifest.history[0]
    files = graph.manifest.edge_types[pairs.relations[0]].non_edges or {}
    evaluator = _evaluator(imported["source"], "linkproppred") if split in files else None
    if not evaluator or evaluator.eval_metric == "mrr":
        return {}
    if listed_edges_of(split) not in files:
        notice(f"{graph.path} does not say how the set lists its held-out edges. For OGB's own score, import it again.")
        return {}

    def listed(name: str) -> Iterator[np.ndarray]:
        for start, stop in stretches(0, graph.manifest.files[files[name]].rows, _PAIRS_AT_ONCE):
            yield graph.read_file(files[name], start, stop)[:, :: -1 if imported["reverse"] else 1].T

    def scores_of(name: str) -> np.ndarray:
        return np.concatenate([paired(0, *ends) for ends in listed(name)])

    held_out = np.sort(np.concatenate([hashing.of_arcs(*ends.T) for ends in graph.seed_chunks(split, pairs.ends)]))
    if not all(are_among(hashing.of_arcs(*ends), held_out).all() for ends in listed(listed_edges_of(split))):
        notice(f"Some of the set's edges of `{split}` are not held out from this model, so it has no score of OGB's.")
        return {}
    scores = evaluator.eval({"y_pred_pos": scores_of(listed_edges_of(split)), "y_pred_neg": scores_of(split)})
    return {f"ogb_{name.replace('@', '_')}": float(value) for name, value in scores.items()}


def _evaluator(name: str, subpackage: str) -> Any:
    package = importlib.util.find_spec("ogb")
    if package is None or package.origin is None:
        notice("For OGB's own scores, install the extra `ogb`.")
        return None
    return _loaded_evaluator(Path(package.origin).parent / subpackage / "evaluate.py", name)


@functools.cache
def _loaded_evaluator(file: Path, name: str) -> Any:
    """Loaded by its path: importing the package needs torch, and checks its version online."""
    spec: Any = importlib.util.spec_from_file_location("evaluate", file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.Evaluator(name)
