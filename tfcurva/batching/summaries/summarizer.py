"""`Summarizer`: computes summaries on one store, for one seed within milliseconds or for many in passes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.room import too_little_memory
from tfcurva.batching.summaries.figures import Summaries
from tfcurva.batching.summaries.known_labels import KnownLabels
from tfcurva.batching.summaries.steps import Steps
from tfcurva.errors import InputError
from tfcurva.kernels import _engine
from tfcurva.store.columns import stretches
from tfcurva.store.graph import Graph
from tfcurva.store.views import ScratchColumn

# Of `memory`: for the passes, and for the seeds that share them. More than so many bytes gain nothing.
_SHARE_FOR_PASSES, _SHARE_FOR_SEEDS, _MOST_BYTES = 0.375, 0.375, 1 << 30
_BYTES_PER_SEED, _BYTES_TO_SORT_SEED, _ROWS_AT_ONCE = 128, 32, 1 << 10
_NOTHING = -1

# The positions of some seeds' vertices, as `[count, ends]`, and their times if they have any.
Places = tuple[np.ndarray, np.ndarray | None]


class Summarizer:
    """Its rows have NaN where there is nothing to take a figure of. Any thread may call it.

    Args:
        is_forecast: None where seeds have no times.

    Attributes:
        steps: Those from each end of a seed.
    """

    def __init__(
        self, graph: Graph, summaries: Summaries, labels: KnownLabels | None, is_forecast: bool | None
    ) -> None:
        if summaries.takes_labels and labels is None:
            raise InputError(
                "The model takes summaries of training labels, but has none. Load it with `tfcurva.load_model` or, "
                "for a warm start on a file of labels, pass --horizon."
            )
        self._graph, self._summaries, self._placed = graph, summaries, None
        if summaries.takes_labels and labels is not None:
            # Labels without times describe the present, so no forecast sees them.
            self._placed = labels.on(graph, summaries.horizon, shows_none=bool(is_forecast) and not labels.has_times)
        num_ends = 1 + max((one.end for one in summaries.figures), default=0)
        self.steps = [Steps(graph, summaries, end, labels, is_forecast) for end in range(num_ends)]
        native_labels = self._placed.graph.native if self._placed else None
        self._engines = [_engine.Summarizer(graph.native, native_labels, steps.text()) for steps in self.steps]
        self._pass_bytes = min(int(graph.memory * _SHARE_FOR_PASSES), _MOST_BYTES)
        if (least := max(engine.least_bytes() for engine in self._engines)) > self._pass_bytes:
            raise too_little_memory(graph, 1.01 * least / _SHARE_FOR_PASSES, "the summaries", ", or pass --nosummaries")

    def of_few(self, places: Places, given: Sequence[Any] = ()) -> np.ndarray:
        """`given` are edges that the store lacks: each one's step, source, target, time and values by input."""
        return next(self._rows(places, False, list(given), len(places[0])))

    def chunks(
        self, places_between: Callable[[int, int], Places], count: int, by_fold: bool, size: int = _ROWS_AT_ONCE
    ) -> Iterator[np.ndarray]:
        """The rows of `count` seeds in order, up to `size` at a time. With `by_fold`, they are fit to train on."""
        seed_bytes = _BYTES_PER_SEED + np.dtype(np.float32).itemsize * len(self._summaries)
        at_once = max(min(int(self._graph.memory * _SHARE_FOR_SEEDS), _MOST_BYTES) // seed_bytes, 1)
        _reservation = self._graph.native.reserve(self._pass_bytes + min(count, at_once) * seed_bytes)
        # Seeds in no order would make each pass read all lists, so they are sorted where their places fit in memory.
        if at_once < count <= at_once * seed_bytes // _BYTES_TO_SORT_SEED // 2:
            yield from self._by_way_of_order(places_between(0, count), at_once // 2, by_fold, size)
            return
        for stretch in stretches(0, count, at_once):
            yield from self._rows(places_between(*stretch), by_fold, [], size)

    def _by_way_of_order(self, places: Places, at_once: int, by_fold: bool, size: int) -> Iterator[np.ndarray]:
        """Each pass takes a range of vertices, and deals its rows to a file for each stretch of the seeds."""
        (positions, times), count = places, len(places[0])
        order, bounds = np.argsort(positions[:, 0], kind="stable"), list(stretches(0, count, at_once))
        files = [ScratchColumn(self._graph.scratch, "float32", len(self._summaries)) for _ in bounds]
        for start, stop in bounds:
            order[start:stop].sort()
            seeds, end = order[start:stop], 0
            for rows in self._rows((positions[seeds], None if times is None else times[seeds]), by_fold, [], size):
                first, end = end, end + len(rows)
                cuts = np.searchsorted(seeds[first:end], [later for later, _ in bounds[1:]])
                for file, part in zip(files, np.split(rows, cuts), strict=True):
                    file.append(part)
        for file, (start, stop) in zip(files, bounds, strict=True):
            rows, arrived = file.read(0, stop - start), np.argsort(order[(order >= start) & (order < stop)])
            yield from (rows[arrived[first:end]] for first, end in stretches(0, len(rows), size))

    def _rows(self, places: Places, by_fold: bool, given: list[Any], size: int) -> Iterator[np.ndarray]:
        positions, times = places
        times = np.zeros(len(positions), np.int64) if times is None else times
        by_end = [
            engine.run(positions[:, end].copy(), times, self._hidden(positions, end), by_fold, self._pass_bytes, given)
            for end, engine in enumerate(self._engines)
        ]
        for start, stop in stretches(0, len(positions), size):
            rows = np.empty((stop - start, len(self._summaries)), np.float32)
            for steps, (distinct, row_of_seed) in zip(self.steps, by_end, strict=True):
                if steps.places:
                    rows[:, steps.places] = distinct[row_of_seed[start:stop]]
            yield rows.clip(np.finfo(np.float32).min, np.finfo(np.float32).max, rows)

    def _hidden(self, positions: np.ndarray, end: int) -> np.ndarray:
        if self._summaries.hidden_relations:
            return positions[:, 1 - end].copy()
        labelled = self._placed.positions if self._placed else positions[:0, 0]
        places = np.searchsorted(labelled, positions[:, 0])
        has_label = np.searchsorted(labelled, positions[:, 0], "right") > places
        return np.where(has_label, positions[:, 0], _NOTHING)


def as_features(rows: np.ndarray) -> dict[str, np.ndarray]:
    """As a batch has them: like any column, a missing value is 0 and a flag."""
    is_missing = np.isnan(rows)
    return {
        keys.SUMMARIES: np.where(is_missing, np.float32(0), rows),
        keys.SUMMARY_MISSING: is_missing.astype(np.float32),
    }
