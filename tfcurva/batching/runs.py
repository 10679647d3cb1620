"""Streams batches of seeds that come in a given order, such as runs of vertices that each take the same room."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from tfcurva.batching.seeds import PipelineOptions
from tfcurva.batching.spec import BoundSpec
from tfcurva.errors import InputError
from tfcurva.kernels import _engine

_BATCHES_IN_A_HUB = 4
_CROWDED = 1.1  # Runs that take this many batches' room on average need a plan of their own.
_KEY = (0, 0)  # Any will do, since even hops use none.

IdsBetween = Callable[[int, int], np.ndarray]


class Runs:
    """Cuts a sequence of vertices into runs whose batches take about the same room.

    Args:
        costs: For each stretch of places, the first, and the bytes that each vertex takes in a batch.

    Attributes:
        bounds, sizes: Each run's `(start, end)`, and its bytes: about `batch_bytes`, unless one vertex has more.
    """

    def __init__(self, costs: Iterable[tuple[int, np.ndarray]], batch_bytes: int) -> None:
        bounds, sizes = [np.empty((0, 2), np.int64)], [np.empty(0)]
        for first, by_vertex in costs:
            starts = np.flatnonzero(np.diff(np.cumsum(by_vertex) // batch_bytes, prepend=-1))
            bounds.append(first + np.c_[starts, np.append(starts[1:], len(by_vertex))])
            sizes.append(np.add.reduceat(by_vertex, starts))
        self.bounds, self.sizes, self._batch_bytes = np.concatenate(bounds), np.concatenate(sizes), batch_bytes

    def batches(self, spec: BoundSpec, ids_between: IdsBetween) -> Iterator[dict[str, np.ndarray]]:
        """Yields each run's batch in order. A hub's is read alone, or every window would be sized for it."""
        are_hubs = self.sizes > _BATCHES_IN_A_HUB * self._batch_bytes
        ordinary = self._ordinary_batches(spec, ids_between, self.bounds[~are_hubs], self.sizes[~are_hubs])
        for bounds, is_hub in zip(self.bounds.tolist(), are_hubs, strict=True):
            yield spec.maker.sample(ids_between(*bounds), *_KEY) if is_hub else next(ordinary)

    def _ordinary_batches(
        self, spec: BoundSpec, ids_between: IdsBetween, bounds: np.ndarray, sizes: np.ndarray
    ) -> Iterator[dict[str, np.ndarray]]:
        # A packed order starts with its largest vertices.
        is_crowded = np.cumsum(sizes) > _CROWDED * self._batch_bytes * np.arange(1, len(sizes) + 1)
        num_crowded = int(np.flatnonzero(is_crowded).max(initial=-1)) + 1
        for part in (slice(num_crowded), slice(num_crowded, None)):
            if len(bounds[part]):
                yield from _stream(spec, ids_between, bounds[part], sizes[part])


def batches_in_order(
    spec: BoundSpec, ids_between: IdsBetween, count: int, size: int
) -> Iterator[dict[str, np.ndarray]]:
    """Batches of up to `size` of `count` seeds, and of fewer if `memory` is short. The spec's hops must be even."""
    starts = np.arange(0, count, size)
    bounds = np.c_[starts, np.append(starts[1:], count)]
    try:
        if len(bounds) > 1:
            return _stream(spec, ids_between, bounds, np.ones(len(bounds)))
    except InputError:
        if size > 1:
            return batches_in_order(spec, ids_between, count, size // 2)
    return (spec.maker.sample(ids_between(*stretch), *_KEY) for stretch in bounds.tolist())


def _stream(
    spec: BoundSpec, ids_between: IdsBetween, bounds: np.ndarray, sizes: np.ndarray
) -> Iterator[dict[str, np.ndarray]]:
    options = PipelineOptions(len(bounds), last_epoch=0).text(spec.graph)
    planner = _engine.Planner(spec.graph.description, spec.text, options)
    lengths = bounds[:, 1] - bounds[:, 0]
    # Of the runs of a usual size, the shortest has the most edges.
    usual = np.flatnonzero((sizes >= np.quantile(sizes, 0.25, method="lower")) & (sizes <= sizes.mean() * _CROWDED))
    for run in (lengths.argmax(), *usual[np.argsort(lengths[usual])[:1]]):
        planner.expect(ids_between(*bounds[run]))
    return stream_batches(planner, len(bounds), lambda run: (ids_between(*bounds[run]), *_KEY))


def stream_batches(
    planner: _engine.Planner, count: int, seeds_of: Callable[[int], tuple[np.ndarray, int, int]]
) -> Iterator[dict[str, np.ndarray]]:
    """`seeds_of` gives a batch's ids, and the two numbers of its key."""
    stream, pushed = _engine.BatchStream(planner), 0
    for _ in range(count):
        while pushed < count and stream.has_room():
            stream.push(*seeds_of(pushed))
            pushed += 1
            if pushed == count:
                stream.close()
        yield stream.pop()
