"""What a model learns of its summaries before it trains: which tell anything, and their scales. Needs no TensorFlow."""

from dataclasses import dataclass, field

import numpy as np

_MOST_DRIFTING_SHARE, _MOST_FURTHER_GAPS = 0.5, 0.2


@dataclass
class SummaryScales:
    """Of the training seeds.

    Attributes:
        measures: Each summary's median, its typical distance from that, its mean and its deviation.
        flagged: The places of those whose gaps are an input. Others have none, or the same as one of these.
        mostly_missing: The places of those that most seeds lack.
    """

    measures: list[list[float]]
    flagged: list[int]
    mostly_missing: list[int] = field(default_factory=list)


def fit_summary_scales(rows: np.ndarray) -> SummaryScales:
    scales, gaps = SummaryScales([], []), {bytes(len(rows))}
    for place, column in enumerate(rows.T):
        is_missing = np.isnan(column)
        values = np.array([0.0] if is_missing.all() else column[~is_missing], np.float64)
        distances = np.abs(values - (median := np.median(values)))
        spread = np.median(distances[distances > 0]) if distances.any() else 1.0
        scales.measures.append([float(one) for one in (median, spread, values.mean(), values.std() or 1.0)])
        scales.mostly_missing += [place] * bool(is_missing.mean() > 0.5)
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


def go_stale(rows: np.ndarray, later: np.ndarray) -> bool:
    """Whether some of these summaries of labels are missing far more often for later seeds, as new vertices come."""
    return bool(np.any(np.isnan(later).mean(axis=0) - np.isnan(rows).mean(axis=0) > _MOST_FURTHER_GAPS))
