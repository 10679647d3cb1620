"""Rounds a feature to 8 bits: chooses each column's scale, and tells what the rounding costs."""

import dataclasses
import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfcurva.kernels import _engine
from tfcurva.notices import notice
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


def fit_rounding(name: str, chunks: Iterable[np.ndarray], count: int) -> Rounding | None:
    """Chooses scales from a sample of the `count` rows, and each column's range. None if 8 bits would save nothing."""
    samples, seen = [], 0
    for rows in filter(len, chunks):
        if seen == 0:
            width = rows.shape[1]
            most = max(_MOST_SAMPLED_VALUES // width, 2 * _FEWEST_FOR_TAILS)
            drawn = np.random.default_rng(0).integers(count, size=most)
            sampled = np.arange(count) if count <= most else np.unique(drawn)
            low, high, are_integers = np.full(width, np.inf), np.full(width, -np.inf), np.ones(width, bool)
        first, last = np.searchsorted(sampled, [seen, seen + len(rows)])
        samples.append(rows[sampled[first:last] - seen])
        seen += len(rows)
        low, high = np.minimum(low, rows.min(axis=0)), np.maximum(high, rows.max(axis=0))
        are_integers &= rows[0] == np.rint(rows[0])  # This spares most columns the full test.
        candidates = rows[:, are_integers]
        are_integers[are_integers] = (candidates == np.rint(candidates)).all(axis=0)
    if seen == 0:
        return None
    scales = list(map(_scale_of, np.concatenate(samples).T, low.tolist(), high.tolist(), map(bool, are_integers)))
    wide = [place for place, scale in enumerate(scales) if scale is None]
    steps, centres, spreads = map(list, zip(*(scale or _Scale(0.0, 0.0, 0.0) for scale in scales), strict=True))
    rounding = Rounding(steps, centres, spreads, wide)
    if saves_room(rounding):
        return rounding
    notice(f"{len(wide)} of the {width} columns of {name!r} would lose too much in 8 bits, so it stays float32.")
    return None


def saves_room(rounding: Rounding) -> bool:
    return rounding.row_bytes < len(rounding.steps) * np.dtype(np.float32).itemsize


def widened_for(rounding: Rounding, rows: np.ndarray) -> Rounding:
    """A copy in which each column is wide whose scale does not reach all of these rows.

    A wider scale would round the stored values a second time, and again with each later update.
    """
    steps, centres = np.array([rounding.steps, rounding.centres], np.float32)
    lowest, highest = centres - (_CODES_BELOW_ZERO + 0.5) * steps, centres + (_STEPS - _CODES_BELOW_ZERO + 0.5) * steps
    is_wide = (rows.min(axis=0) < lowest) | (rows.max(axis=0) > highest)
    is_wide[rounding.wide] = True
    scales = {name: np.where(is_wide, 0, getattr(rounding, name)).tolist() for name in ("steps", "centres", "spreads")}
    return dataclasses.replace(rounding, wide=np.flatnonzero(is_wide).tolist(), **scales)


def recoded(old: Rounding, new: Rounding | None, stored: np.ndarray) -> np.ndarray:
    """The same values as they are stored with more wide columns, or as float32."""
    values = old.decode(stored)
    if new is None:
        return values
    return np.hstack([stored[:, : len(old.steps)], np.ascontiguousarray(values[:, new.wide]).view(np.uint8)])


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
    file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115  `again` closes it.
    shapes = []

    def parked(chunk: np.ndarray) -> np.ndarray:
        file.write(np.ascontiguousarray(chunk).data)
        shapes.append(chunk.shape)
        return chunk

    def again() -> Iterator[np.ndarray]:
        with file:
            file.seek(0)
            for shape in shapes:
                yield np.fromfile(file, np.float32, math.prod(shape)).reshape(shape)

    return fit_rounding(name, map(parked, chunks), count), again()


def encoded(chunks: Iterable[np.ndarray], rounding: Rounding | None) -> Iterator[np.ndarray]:
    """Rounds float32 rows for storing. After the last chunk, it records the errors in `rounding`."""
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
