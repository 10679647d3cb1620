"""Tells a quantity from classes, where a table's labels are whole numbers."""

from collections.abc import Sequence

import numpy as np

_FEW_VALUES, _MANY_VALUES = 8, 20
_LEAST_ROWS_OF_A_CLASS = 5
_RARE_TAIL = 0.1
_FALLING, _SMOOTH = -0.7, 0.6  # Correlations that the sizes of classes seldom reach by chance.


def reason_for_quantity(values: Sequence[float], counts: Sequence[int], are_floats: bool) -> str | None:
    """`values` ascend, and `counts` are their numbers of rows. None if they look like classes."""
    if are_floats and len(values) > 2:
        return "they are typed as floats"
    sizes = np.log(counts)
    if len(values) < _FEW_VALUES:
        return None
    if len(values) > _MANY_VALUES and sum(counts) < _LEAST_ROWS_OF_A_CLASS * len(values):
        return "they hardly repeat"
    if counts[-1] <= _RARE_TAIL * max(counts) and _correlation(np.arange(len(values)), sizes) < _FALLING:
        return "the larger ones are rarer, as counts are"
    if len(values) <= _MANY_VALUES:
        return None
    if _correlation(sizes[1:], sizes[:-1]) > _SMOOTH:
        return "near values are about as common"
    is_numbering = values[0] in (-1, 0, 1) and values[-1] < 2 * len(values)
    return None if is_numbering else "they are many, and do not count from 0 or 1"


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.corrcoef(one, other)[0, 1]) if np.ptp(one) and np.ptp(other) else 0.0
