"""What a model learns of its columns before it trains: how to scale the numbers, and which categories there are.

Every rule here commutes with a change of units, and with renaming categories. Needs no TensorFlow.
"""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfcurva.batching.blocks import TableRows
from tfcurva.batching.inputs import UNUSED, Table
from tfcurva.store.manifest import NO_CATEGORY

# A tail is heavy if it reaches this many times as far from the median as the typical value does.
_HEAVY_TAIL = 20
_KNEE_QUANTILE = 0.1
_MOST_CATEGORIES = 20_000
# Rarer values share the row for unseen ones, which is thereby trained.
_LEAST_OCCURRENCES = 2
_LEAST_CODES = 3
_AGE_QUANTILES = (0, 0.01, 0.03, 0.07, 0.15, 0.3, 0.5, 0.7, 0.9, 1)  # The recent past is cut finer.
# More integer columns than this are counts, such as of words, and no categories.
_MOST_CODE_COLUMNS = 32


@dataclass
class Scaler:
    """A place becomes `(x - centre) * scale`. A `tamed` place first becomes `asinh((x - origin) / knee)`."""

    centre: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)
    tamed: list[int] = field(default_factory=list)
    origins: list[float] = field(default_factory=list)
    knees: list[float] = field(default_factory=list)

    def add_constant(self, scale: float, width: int) -> None:
        self.centre += [0.0] * width
        self.scale += [scale] * width

    def add_fitted(self, values: np.ndarray) -> None:
        """A place that mostly holds one value, as in a bag of words, is centred on it and scaled by the rest."""
        values = values.astype(np.float64)
        if len(values) == 0:
            self.add_constant(0.0, 1)
            return
        median = float(np.median(values))
        others = values[values != median]
        if len(others) == 0:
            self.centre.append(median)
            self.scale.append(1 / max(abs(median), 1))
            return
        is_sparse = len(others) < len(values) / 2
        if taming := _taming(others, median, is_sparse):
            origin, knee = taming
            self.tamed.append(len(self.centre))
            self.origins.append(origin)
            self.knees.append(knee)
            values, others = np.arcsinh((values - origin) / knee), np.arcsinh((others - origin) / knee)
            median = float(np.arcsinh((median - origin) / knee))
        self.centre.append(median if is_sparse else float(values.mean()))
        self.scale.append(float(1 / (np.sqrt(np.mean((others - median) ** 2)) if is_sparse else values.std())))


def _taming(others: np.ndarray, median: float, is_sparse: bool) -> tuple[float, float] | None:
    """With one heavy tail, the origin is the other end, so that the result is close to a logarithm."""
    typical = float(np.median(np.abs(others - median)))
    lowest, highest = min(float(others.min()), median), max(float(others.max()), median)
    heavy_below, heavy_above = (reach > _HEAVY_TAIL * typical for reach in (median - lowest, highest - median))
    if not heavy_below and not heavy_above:
        return None
    if is_sparse or (heavy_below and heavy_above):
        return median, typical
    origin = lowest if heavy_above else highest
    return origin, float(np.quantile(np.abs(others[others != origin] - origin), _KNEE_QUANTILE))


@dataclass
class Statistics:
    """How to encode the columns of one `Table`.

    Attributes:
        vocabularies: For each category column, the values that have rows of their own, the commonest first.
        codes: The same for each integer column that may be a category, by its number among the table's numbers.
        age_knots: The logarithms of the ages that part the table's rows into equal shares.
    """

    numbers: Scaler = field(default_factory=Scaler)
    degrees: Scaler = field(default_factory=Scaler)
    vocabularies: list[list[int]] = field(default_factory=list)
    codes: list[tuple[int, list[int]]] = field(default_factory=list)
    age_knots: list[float] = field(default_factory=list)

    @staticmethod
    def from_config(config: Mapping[str, Any]) -> "Statistics":
        return Statistics(**{**config, **{name: Scaler(**config[name]) for name in ("numbers", "degrees")}})

    def to_config(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @property
    def usual_age(self) -> int:
        """About the median, or -1 if no row had a time."""
        shares = np.interp(
            np.linspace(0, 1, len(self.age_knots)), np.linspace(0, 1, len(_AGE_QUANTILES)), _AGE_QUANTILES
        )
        return int(np.exp(np.interp(0.5, shares, self.age_knots))) if self.age_knots else -1


def unscaled(table: Table) -> Statistics:
    statistics = Statistics()
    statistics.numbers.add_constant(1.0, table.dense_width)
    statistics.degrees.add_constant(1.0, len(table.degree_relations))
    statistics.vocabularies = [[] for _ in table.categories]
    return statistics


def fit_statistics(table: Table, sample: TableRows) -> Statistics:
    statistics, start = Statistics(), 0
    embeds_codes = sum(column.role == "code" for column in table.numbers) <= _MOST_CODE_COLUMNS
    for number, column in enumerate(table.numbers):
        rows = sample.dense[:, start : start + column.width]
        start += column.width
        if column.role in (UNUSED, "text"):  # Hashed text has a length of 1 already.
            statistics.numbers.add_constant(0.0 if column.role == UNUSED else 1.0, column.width)
            continue
        if sample.missing is not None:
            rows = rows[sample.missing[:, number] == 0]
        for values in np.ascontiguousarray(rows.T):
            statistics.numbers.add_fitted(values)
        if column.role == "code" and embeds_codes:
            vocabulary = _vocabulary(rows.astype(np.int64))
            if len(vocabulary) >= _LEAST_CODES:
                statistics.codes.append((number, vocabulary))
    start = 0
    for column in table.categories:
        slots = sample.sparse[:, start : start + column.width]
        start += column.width
        statistics.vocabularies.append(_vocabulary(slots if column.width == 1 else slots[slots != NO_CATEGORY]))
    for degrees in sample.degrees.T if table.degree_relations else ():
        statistics.degrees.add_fitted(np.log1p(degrees))
    if table.has_ages and (sample.ages > 0).any():
        knots = np.quantile(np.log(sample.ages[sample.ages > 0]), _AGE_QUANTILES)
        statistics.age_knots = np.unique(knots.round(2)).tolist()
    return statistics


def _vocabulary(values: np.ndarray) -> list[int]:
    """Ties go by first appearance, so that the order does not depend on what the values are called."""
    distinct, firsts, counts = np.unique(values, return_index=True, return_counts=True)
    order = np.lexsort((firsts, -counts))[:_MOST_CATEGORIES]
    return distinct[order[counts[order] >= _LEAST_OCCURRENCES]].tolist()
