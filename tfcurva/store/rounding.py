"""Rounds a feature to 8 bits: chooses each column's scale, and tells what the rounding costs."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from absl import logging

from tfcurva.kernels import _engine
from tfcurva.store.columns import Rounding
from tfcurva.store.description import record, rounding_fields

_MOST_SAMPLED_VALUES = 1 << 22
_CODES_BELOW_ZERO, _STEPS = 128, 255
_SPARE_STEPS = 2  # So that the median can be moved onto a code.
# The scale reaches half as far again as these tails start. Values beyond that are outliers, and are clipped.
_TAIL_SHARE, _MARGIN = 0.001, 0.5
_FEWEST_FOR_TAILS = 1000
_MOST_ERROR = 0.03  # Of a column's spread.
_DEVIATIONS_PER_SPREAD = 1.4826  # This makes the spread of normal values their standard deviation.
_LARGEST_EXACT_INTEGER = 1 << 23
_SMALLEST_STEP, _LARGEST_STEP = 1e-30, 1e30


class Survey:
    """Goes over the `count` rows of a feature: a sample of them, and each column's range."""

    def __init__(self, name: str, count: int) -> None:
        self._name, self._count, self._seen = name, count, 0
        self._samples: list[np.ndarray] = []
        # The first rows tell the width, and with it these.
        self._sampled: np.ndarray
        self._low: np.ndarray
        self._high: np.ndarray
        self._are_integers: np.ndarray

    def add(self, rows: np.ndarray) -> None:
        if len(rows) == 0:
            return
        if self._seen == 0:
            self._start(rows.shape[1])
        first, last = np.searchsorted(self._sampled, [self._seen, self._seen + len(rows)])
        self._samples.append(rows[self._sampled[first:last] - self._seen])
        self._seen += len(rows)
        self._low, self._high = np.minimum(self._low, rows.min(axis=0)), np.maximum(self._high, rows.max(axis=0))
        self._are_integers &= rows[0] == np.rint(rows[0])  # This spares most columns the full test.
        candidates = rows[:, self._are_integers]
        self._are_integers[self._are_integers] = (candidates == np.rint(candidates)).all(axis=0)

    def rounding(self) -> Rounding | None:
        """None if 8 bits would save nothing."""
        if self._seen == 0:
            return None
        columns = np.concatenate(self._samples).T
        facts = zip(columns, self._low.tolist(), self._high.tolist(), self._are_integers, strict=True)
        scales = [_scale_of(*of_column) for of_column in facts]
        wide = [place for place, scale in enumerate(scales) if scale is None]
        steps, centres, spreads = map(list, zip(*(scale or _Scale(0.0, 0.0, 0.0) for scale in scales), strict=True))
        rounding = Rounding(steps, centres, spreads, wide)
        if rounding.row_bytes < len(scales) * np.dtype(np.float32).itemsize:
            return rounding
        message = "%d of the %d columns of %r would lose too much in 8 bits, so it stays float32."
        logging.warning(message, len(wide), len(scales), self._name)
        return None

    def _start(self, width: int) -> None:
        most = max(_MOST_SAMPLED_VALUES // width, 2 * _FEWEST_FOR_TAILS)
        drawn = np.random.default_rng(0).integers(self._count, size=most)
        self._sampled = np.arange(self._count) if self._count <= most else np.unique(drawn)
        self._low, self._high = np.full(width, np.inf), np.full(width, -np.inf)
        self._are_integers = np.ones(width, bool)


class _Scale(NamedTuple):
    step: float
    centre: float
    spread: float


def _scale_of(sample: np.ndarray, low: float, high: float, is_integer: bool) -> _Scale | None:
    """None if the column is to stay wide."""
    if not math.isfinite(high - low):
        return None
    if low == high:
        return _Scale(0.0, low, 0.0)
    sample = sample.astype(np.float64)
    median = float(np.quantile(sample, 0.5, method="lower"))
    others = sample[sample != median]  # Most of a sparse column is one value, which says nothing of the rest.
    spread = _spread_of(others, median) if len(others) else high - low
    if is_integer:
        return _exact_scale(low, high, spread)
    if len(others) >= _FEWEST_FOR_TAILS:
        lower, upper = np.quantile(others, [_TAIL_SHARE, 1 - _TAIL_SHARE]).tolist()
        lower, upper = min(lower, median), max(upper, median)
        margin = (upper - lower) * _MARGIN
        low, high = max(low, lower - margin), min(high, upper + margin)
    step = (high - low) / (_STEPS - _SPARE_STEPS)
    if step / math.sqrt(12) > _MOST_ERROR * spread or not _SMALLEST_STEP < step < _LARGEST_STEP:
        return None
    # In float32, as the core decodes, so that zeros stay zeros.
    narrow_step, steps_to_middle = np.float32(step), np.float32(round(((low + high) / 2 - median) / step))
    return _Scale(float(narrow_step), float(np.float32(median) + steps_to_middle * narrow_step), spread)


def _spread_of(others: np.ndarray, median: float) -> float:
    """How far these values typically lie from the column's median or, if that is less, from their own."""
    deviations = [float(np.median(np.abs(others - centre))) for centre in (median, np.median(others))]
    return _DEVIATIONS_PER_SPREAD * min(deviation for deviation in deviations if deviation > 0)


def _exact_scale(low: float, high: float, spread: float) -> _Scale | None:
    """Integers may be codes, so they are kept exactly or not rounded. A fine step also suits their means."""
    if high - low > _STEPS or max(-low, high) > _LARGEST_EXACT_INTEGER:
        return None
    step = 2.0 ** -math.floor(math.log2(_STEPS / (high - low)))
    return _Scale(step, low + _CODES_BELOW_ZERO * step, spread)


def surveyed(
    name: str, chunks: Iterable[np.ndarray], count: int, scratch: Path
) -> tuple[Rounding | None, Iterator[np.ndarray]]:
    """The rounding for a stream of float32 rows, and those rows again, which wait in a scratch file meanwhile."""
    survey, shapes = Survey(name, count), []
    file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115  `again` closes it.
    for chunk in chunks:
        survey.add(chunk)
        file.write(np.ascontiguousarray(chunk).data)
        shapes.append(chunk.shape)

    def again() -> Iterator[np.ndarray]:
        with file:
            file.seek(0)
            for shape in shapes:
                yield np.fromfile(file, np.float32, math.prod(shape)).reshape(shape)

    return survey.rounding(), again()


def encoded(chunks: Iterable[np.ndarray], rounding: Rounding | None) -> Iterator[np.ndarray]:
    """Float32 rows as they are stored. After the last, it enters in `rounding` what that has cost."""
    if rounding is None:
        yield from chunks
        return
    spreads = np.array(rounding.spreads)
    description = record("column", file="a new feature", width=len(spreads), **rounding_fields(rounding))
    count, squared_errors, rounding.clipped = 0, np.zeros(len(spreads)), 0
    for rows in chunks:
        stored, squares, clipped = _engine.encode_rounded(description, np.ascontiguousarray(rows))
        count += len(rows)
        squared_errors += squares
        rounding.clipped += int(clipped.sum())
        yield stored
    errors = np.sqrt(squared_errors / max(count, 1))
    shares = (errors[spreads > 0] / spreads[spreads > 0]).tolist() or [0.0]
    rounding.mean_error, rounding.largest_error = float(np.mean(shares)), max(shares)
