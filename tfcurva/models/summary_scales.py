"""What a model learns of its summaries before it trains: which tell anything, and their scales. Needs no TensorFlow."""

from dataclasses import dataclass

import numpy as np

_KNOTS = 9
_MOST_DRIFTING_SHARE = 0.5


@dataclass
class SummaryScales:
    """For each summary.

    Attributes:
        knots: The values that part the training seeds into equal shares.
        centres, scales: Its mean, and the inverse of its deviation.
        flagged: The places of those whose gaps are an input. Others have none, or the same as one of these.
    """

    knots: list[list[float]]
    centres: list[float]
    scales: list[float]
    flagged: list[int]


def fit_summary_scales(rows: np.ndarray) -> SummaryScales:
    scales, gaps = SummaryScales([], [], [], []), {bytes(len(rows))}
    for place, column in enumerate(rows.T):
        is_missing = np.isnan(column)
        values = np.array([0.0] if is_missing.all() else column[~is_missing], np.float64)
        scales.knots.append(np.quantile(values, np.linspace(0, 1, _KNOTS)).astype(np.float32).tolist())
        scales.centres.append(float(values.mean()))
        scales.scales.append(float(1 / (values.std() or 1)))
        if is_missing.tobytes() not in gaps:
            gaps.add(is_missing.tobytes())
            scales.flagged.append(place)
    return scales


def telling_summaries(rows: np.ndarray, own_columns: np.ndarray, later: np.ndarray | None) -> list[int]:
    """The places of those that vary among the training seeds, and copy neither an earlier one nor an own column.

    `later` has the rows of later seeds. A summary that mostly leaves its range there, as a date does, is left out too.
    """
    seen, kept = {hash(column.tobytes()) for column in own_columns.T}, []
    for place, column in enumerate(rows.T):
        values, mark = column[~np.isnan(column)], hash(np.where(np.isnan(column), np.inf, column).tobytes())
        if not len(values) or mark in seen or (len(values) == len(column) and not np.ptp(values)):
            continue
        seen.add(mark)
        drifts = later is not None and ((later[:, place] < values.min()) | (later[:, place] > values.max()))
        if np.sum(drifts) <= _MOST_DRIFTING_SHARE * np.size(drifts):
            kept.append(place)
    return kept
