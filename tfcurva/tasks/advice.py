"""What `train` can tell from a sample before it starts: edges that point the wrong way, and labels that leak."""

from collections.abc import Iterator

import numpy as np
from absl import logging

from tfcurva.batching.inputs import UNUSED
from tfcurva.store.graph import Graph
from tfcurva.tasks.samples import TrainingSample

_MOST_ISOLATED_SHARE = 0.5
_LEAST_ROWS, _MOST_COLUMNS = 40, 256
# The share of a constant's error that a column must remove, on vertices that its rule was not fitted to.
_GIVES_AWAY = 0.98


def warn_of_isolated_seeds(graph: Graph, sample: TrainingSample) -> None:
    share = float(np.mean(sample.degrees == 0))
    if share > _MOST_ISOLATED_SHARE and graph.num_edges:
        logging.warning(
            "%.0f%% of the training vertices have no neighbour to draw: a vertex draws along the edges that leave it. "
            "If your edges point the other way, import them with --with_reverse, --undirected or --reverse.",
            100 * share,
        )


def warn_of_leaks(sample: TrainingSample) -> None:
    if len(sample.labels) < _LEAST_ROWS:
        return
    for name, values in _single_columns(sample):
        if _share_explained(values, sample.labels) > _GIVES_AWAY:
            logging.warning(
                "The column %r alone gives the label away. If it is not known when you predict, leave it out with "
                "`import --ignore_columns` or `train --features`.",
                name,
            )


def _single_columns(sample: TrainingSample) -> Iterator[tuple[str, np.ndarray]]:
    for columns, rows in ((sample.table.numbers, sample.rows.dense), (sample.table.categories, sample.rows.sparse)):
        start = 0
        for column in columns[:_MOST_COLUMNS]:
            if (column.width == 1 or column.role == "date") and column.role != UNUSED:
                yield column.name, rows[:, start]
            start += column.width


def _share_explained(values: np.ndarray, labels: np.ndarray) -> float:
    """By the rule that gives each vertex the label of the next one in the column's order. Ties are in random order."""
    shuffled = np.random.default_rng(0).permutation(len(values))
    ordered = labels[shuffled[np.argsort(values[shuffled], kind="stable")]].astype(np.float64)
    steps = np.sum(np.diff(ordered, axis=0) ** 2, axis=1)
    # Even a perfect column changes the label once between any two classes.
    unavoidable = min(len(np.unique(ordered, axis=0)) - 1, len(steps) // _LEAST_ROWS + 1)
    error = np.sort(steps)[: len(steps) - unavoidable].mean()
    spread = 2 * ordered.var(axis=0).sum()
    is_common = np.count_nonzero((ordered != np.median(ordered, axis=0)).any(axis=1)) >= _LEAST_ROWS // 4
    return 1 - error / spread if spread > 0 and is_common else 0.0
