"""The baseline that expects of each id the mean of its own earlier labels."""

import numpy as np

from tfcurva.store.graph import Graph
from tfcurva.store.manifest import LABEL


def own_past(view: Graph, positions: np.ndarray, times: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """For each of some seeds, the sums and the counts of the labels whose horizon has ended, in any split.

    `positions` is `[count, ends]`. A pair gets the labels of earlier pairs with its source or with its target.
    """
    table, label = view.manifest.seeds, view.manifest.label
    assert table is not None and table.times is not None and label is not None
    seeds_times = np.minimum(times, table.until or times.max())
    totals = np.zeros((len(times), 2, label.width))
    for end, own in enumerate(positions.T):
        # Seeds ascend by vertex and time. A label enters at the first that may see it, and counts for the later ones.
        vertices, moments = np.unique(own), np.unique(seeds_times)
        codes = np.searchsorted(vertices, own) * (len(moments) + 1) + np.searchsorted(moments, seeds_times)
        order = np.argsort(codes)
        entering = np.zeros((len(own) + 1, 2, label.width))
        for split in table.splits:
            files = (table.ends, table.times, table.fields[LABEL].values)
            for ends, when, values in zip(*(view.seed_chunks(split, file) for file in files), strict=True):
                rows = np.flatnonzero(np.isin(ends[:, end], vertices))
                owners = np.searchsorted(vertices, ends[rows, end].astype(np.int64))
                firsts = owners * (len(moments) + 1) + np.searchsorted(moments, when[rows, 0] + max(horizon, 1))
                values = values[rows] == np.arange(label.width) if label.task == "multiclass" else values[rows]
                amounts = np.stack([np.nan_to_num(values), ~np.isnan(values)], axis=1).astype(np.float64)
                for bounds, sign in ((firsts, 1), ((owners + 1) * (len(moments) + 1), -1)):
                    np.add.at(entering, np.searchsorted(codes[order], bounds), sign * amounts)
        totals[order] += entering.cumsum(axis=0)[:-1]
    return totals[:, 0], totals[:, 1]
