"""A run's learning curves as a plot, and scores as TensorBoard summaries."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

CURVES_FILE = "curves.png"
_NOT_CURVES = ("epoch", "step", "global_step", "seconds", "learning_rate")


def _scalars(logs: Mapping[str, Any]) -> dict[str, float]:
    return {name: value for name, value in logs.items() if isinstance(value, float) and name not in _NOT_CURVES}


def draw_curves(history: list[dict[str, Any]], path: Path, best_epoch: int | None = None) -> None:
    """A panel for each metric, with its training and its validation values."""
    from matplotlib.figure import Figure  # Slow to import.

    names = list(dict.fromkeys(name for logs in history for name in _scalars(logs)))
    panels = list(dict.fromkeys(name.removeprefix("valid_") for name in names))
    figure = Figure(figsize=(3.2 * len(panels), 3))
    figure.subplots_adjust(left=0.2 / len(panels), right=0.98, bottom=0.16, wspace=0.3)
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for label, name, colour in (("train", panel, "C0"), ("valid", f"valid_{panel}", "C1")):
            if points := [(logs["epoch"], logs[name]) for logs in history if logs.get(name) is not None]:
                axes.plot(*zip(*points, strict=True), ".-", color=colour, label=label)
        if best_epoch is not None:
            axes.axvline(best_epoch, color="grey", linestyle=":", label="kept")
        axes.set_xlabel("Epoch")
        axes.set_title(panel, parse_math=False)
        axes.legend()
    figure.savefig(path, dpi=100)


class Summaries:
    def __init__(self, folder: Path) -> None:
        self._writer = tf.summary.create_file_writer(str(folder))

    def write(self, logs: Mapping[str, Any], step: int) -> None:
        with self._writer.as_default(step):
            for name, value in _scalars(logs).items():
                tf.summary.scalar(name, value)
        self._writer.flush()
