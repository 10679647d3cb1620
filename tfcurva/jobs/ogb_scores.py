"""Scores an OGB data set with ogb's own Evaluator."""

import functools
import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging

from tfcurva.prepare.public.ogb import ARCHIVES
from tfcurva.store.graph import Graph, store_of


def ogb_scores(graph: Graph, task: str, labels: np.ndarray, outputs: np.ndarray) -> dict[str, float]:
    """Each of its scores as `ogb_NAME`, or none if the store was not imported from OGB."""
    source = store_of(graph).manifest.history[0].get("source")
    if source not in ARCHIVES or (evaluator := _evaluator(source.replace("100m", "100M"))) is None:
        return {}
    if task == "multiclass":
        labels, outputs = (rows[labels.any(axis=1)].argmax(axis=1)[:, None] for rows in (labels, outputs))
    return {
        f"ogb_{name}": float(value) for name, value in evaluator.eval({"y_true": labels, "y_pred": outputs}).items()
    }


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
