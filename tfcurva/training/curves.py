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
    """Draws a panel for each metric, with its training and its validation values."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg  # Slow to import.
    from matplotlib.figure import Figure
    from matplotlib.image import imsave

    panels = list(dict.fromkeys(name.removeprefix("valid_") for logs in history for name in _scalars(logs)))
    figure = Figure(figsize=(3.2 * len(panels), 3), dpi=100)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    # Making axes and their ticks takes longer than drawing them, so one set moves from panel to panel.
    cells = figure.add_gridspec(1, len(panels), left=0.2 / len(panels), right=0.98, bottom=0.16, wspace=0.3)
    axes = figure.add_subplot(cells[0], xlabel="Epoch")
    for number, panel in enumerate(panels):
        axes.set_subplotspec(cells[number])
        for label, name, colour in (("train", panel, "C0"), ("valid", f"valid_{panel}", "C1")):
            if points := [(logs["epoch"], logs[name]) for logs in history if logs.get(name) is not None]:
                axes.plot(*zip(*points, strict=True), ".-", color=colour, label=label)
        if best_epoch is not None:
            axes.axvline(best_epoch, color="grey", linestyle=":", label="kept")
        axes.set_title(panel, y=1, parse_math=False)  # Without `y`, matplotlib measures every tick to place it.
        axes.legend()
        figure.draw_artist(axes)
        for line in axes.get_lines():
            line.remove()
        axes.relim()
    imsave(path, canvas.buffer_rgba())


class Summaries:
    def __init__(self, folder: Path) -> None:
        self._writer = tf.summary.create_file_writer(str(folder))

    def write(self, logs: Mapping[str, Any], step: int) -> None:
        with self._writer.as_default(step):
            for name, value in _scalars(logs).items():
                tf.summary.scalar(name, value)
        self._writer.flush()
