"""The distributions of curvature and degree before and after rewiring, as a table and as a plot."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfcurva.errors import InputError
from tfcurva.kernels import _engine

_QUANTILES = {"min": 0, "1%": 0.01, "10%": 0.1, "median": 0.5, "90%": 0.9, "99%": 0.99, "max": 1}
_CURVATURE_BINS = np.linspace(-2, 1.5, 71)
_IMAGE_SUFFIXES = (".png", ".svg", ".pdf")


@dataclass
class Snapshot:
    summaries: dict[str, dict[str, float | None]]
    curvature_counts: np.ndarray
    degrees: np.ndarray

    @staticmethod
    def of(flow: _engine.Flow) -> "Snapshot":
        flow.recount_if_cheaper()
        values, degrees = flow.curvature(), flow.degrees()
        summaries = {"curvature": _summary(values), "degree": _summary(degrees)}
        return Snapshot(summaries, np.histogram(values, _CURVATURE_BINS)[0], degrees)


def _summary(values: np.ndarray) -> dict[str, float | None]:
    if len(values) == 0:
        return dict.fromkeys([*_QUANTILES, "mean"])
    quantiles = np.quantile(values, list(_QUANTILES.values()), method="lower").tolist()
    return {**dict(zip(_QUANTILES, quantiles, strict=True)), "mean": float(values.mean())}


def tables(before: Snapshot, after: Snapshot) -> dict[str, dict]:
    return {
        name: {row: {"before": value, "after": after.summaries[name][row]} for row, value in summary.items()}
        for name, summary in before.summaries.items()
    }


def check_plot_path(path: str | os.PathLike) -> None:
    if Path(path).suffix.lower() not in _IMAGE_SUFFIXES:
        raise InputError(f"The plot's name must end in one of {', '.join(_IMAGE_SUFFIXES)}, but is {path}.")


def draw(before: Snapshot, after: Snapshot, path: str | os.PathLike) -> None:
    from matplotlib.figure import Figure  # Slow to import.

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    for name, snapshot in (("before", before), ("after", after)):
        left.stairs(snapshot.curvature_counts, _CURVATURE_BINS, label=name)
        at_least = np.bincount(snapshot.degrees, minlength=2)[:0:-1].cumsum()[::-1]
        right.step(np.arange(1, len(at_least) + 1), at_least, label=name)
    left.set(xlabel="Curvature", ylabel="Edges", yscale="symlog")
    right.set(xlabel="Degree", ylabel="Vertices of at least that degree", xscale="log", yscale="symlog")
    right.legend()
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
