"""Scores an OGB data set with ogb's own Evaluator."""

import functools
import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging

from tfcurva.prepare.public.ogb import ARCHIVES
from tfcurva.store.graph import Graph, store_of


class OgbScores:
    """Each of its scores as `ogb_NAME`, or none if the store was not imported from OGB.

    It takes a whole split at once, so this keeps each vertex's class and guess, or its labels and outputs.
    """

    def __init__(self, graph: Graph, task: str) -> None:
        source = store_of(graph).manifest.history[0].get("source")
        self._evaluator = _evaluator(source.replace("100m", "100M")) if source in ARCHIVES else None
        self._task = task
        self._pairs: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, labels: np.ndarray, outputs: np.ndarray) -> None:
        if self._evaluator is None:
            return
        if self._task == "multiclass":
            labelled = labels.any(axis=1)
            labels, outputs = (rows[labelled].argmax(axis=1)[:, None].astype(np.int32) for rows in (labels, outputs))
        self._pairs.append((labels, outputs))

    def scores(self) -> dict[str, float]:
        if self._evaluator is None:
            return {}
        labels, outputs = map(np.concatenate, zip(*self._pairs, strict=True))
        scores = self._evaluator.eval({"y_true": labels, "y_pred": outputs})
        return {f"ogb_{name}": float(value) for name, value in scores.items()}


@functools.cache
def _evaluator(name: str) -> Any:
    """Loaded by its path: importing the package needs torch, and checks its version online."""
    package = importlib.util.find_spec("ogb")
    if package is None or package.origin is None:
        logging.warning("For OGB's own scores, install the extra `ogb`.")
        return None
    spec: Any = importlib.util.spec_from_file_location(
        "evaluate", Path(package.origin).parent / "nodeproppred/evaluate.py"
    )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.Evaluator(name)
