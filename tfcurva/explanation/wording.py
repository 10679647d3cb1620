"""Puts an input and its usual value into a sentence, such as "3 orders in the last 28 days, against 9 for most"."""

from collections.abc import Callable

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.summaries import figures
from tfcurva.batching.summaries.figures import LATEST_TIME, Summary
from tfcurva.explanation.names import COUNT, LEARNED_ROW, Names
from tfcurva.explanation.places import EDGES, Batch, Placed
from tfcurva.store.manifest import NO_CATEGORY, Label
from tfcurva.store.times import DAY, span_in_words

_OF_NUMBERS = {"sum": "total", "mean": "mean", "min": "lowest", "max": "highest", "std": "spread of"}
_RARE = "a rare value"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def of_summary(names: Names, summary: Summary, value: float, usual: float, label: Label | None) -> str:
    """`value` or `usual` is NaN where there was nothing to take the figure of."""
    is_of_edges = summary.of in (figures.EDGES, figures.EDGE_COLUMN, figures.WEIGHT)
    hops = [*map(names.far_ends, summary.path[:-1])]
    hops += [(names.table if is_of_edges else names.far_ends)(relation) for relation in summary.path[-1:]]
    when = f" in the last {span_in_words(summary.window)}" if summary.window > 0 else ""
    when = " at the latest time" if summary.window == LATEST_TIME else when
    rows = f"{' of its '.join(hops[::-1])}{when}"
    whose = f"the {rows}" if len(hops) > 1 else f"its {rows}"
    show: Callable[[float], str] = number
    if np.isnan(value):
        lacking = "known label" if summary.is_of_labels else summary.column
        return f"it has no {' with a '.join(filter(None, [rows, lacking]))}{', unlike most' * (not np.isnan(usual))}"
    if summary.figure in ("count", "times") and len(hops) == 1:
        counted = rows if summary.figure == "count" else f"separate times with {rows}"
        return f"{number(value)} {counted}, against {number(usual)} for most"
    if summary.figure == "count":
        what = f"the mean number of {rows}"
    elif summary.figure in ("last_age", "first_age"):
        what, show = f"the time since the {summary.figure.removesuffix('_age')} of {whose}", _days
    elif summary.figure == "times":
        what = f"the number of separate times among {whose}"
    elif summary.is_of_labels:
        labels = f"the known labels of {whose}" if hops else "its own earlier labels"
        what = f"the {'number' if summary.figure == 'known' else 'mean'} of {labels}"
        if summary.value is not None:
            name = label.classes[int(summary.value)] if label and label.classes else summary.value
            what, show = f"the share of {name} among {labels}", _share
    else:
        column = names.of_summary(summary)[1]
        what = f"the {_OF_NUMBERS.get(summary.figure)} {column} of {whose}"
        if summary.figure == "filled":
            what, show = f"the share of {whose} that have a {column}", _share
        elif summary.value is not None:
            is_key = summary.of == figures.FAR_ID
            name = summary.value if is_key else names.value(summary.owner, column, int(summary.value)) or _RARE
            what, show = f"the share of {whose} whose {column} is {name}", _share
    beside = "where most have none" if np.isnan(usual) else f"against {show(usual)} for most"
    return f"{what} is {show(value)}, {beside}"


def of_rows(names: Names, placed: Placed, batch: Batch, rows: np.ndarray, is_own: bool) -> str:
    """Of a subject's own row, or of these rows of its neighbours or edges."""
    (key, places, usual), column = placed.slots[0], placed.column
    values = batch[key][rows][:, places]
    if len(placed.slots) > 1 and (flags := placed.slots[1]).key in batch:
        values = values[batch[flags.key][rows][:, flags.places].reshape(-1) == 0]
    noun = placed.table if placed.scope == EDGES or placed.number is not None else "neighbours"
    whose, mean = ("", "") if is_own else (f" of the {noun} around it", "the mean ")
    if column == LEARNED_ROW:
        return f"what the model has learned about {'it' if is_own else f'the {noun} around it'}"
    if not len(values) and is_own:
        return f"{column} is missing"
    if key.startswith((keys.AGES, f"edge_{keys.AGES}")) and len(values) and min(values.min(), usual) >= 0:
        return f"{mean}{column}{whose} is {span_in_words(values.mean())} ago, against {span_in_words(usual)} for most"
    if column == COUNT:
        whose = "" if is_own else " for each of its neighbours"
        return f"{number(values.mean())} {placed.table}{whose}, against {number(usual)} for most"
    if placed.raw and placed.raw.role in ("category", "list") and len(values):
        return _of_categories(names, placed, values, usual, "" if is_own else f"the commonest {column}{whose}")
    if not len(values) or values.shape[1:] != (1,):
        return f"the {column}{whose}, beside that of most"
    return f"{mean}{column}{whose} is {number(values.mean())}, against {number(usual[0])} for most"


def _of_categories(names: Names, placed: Placed, values: np.ndarray, usual: int, commonest: str) -> str:
    def text(stored: int) -> str:
        return "missing" if stored == NO_CATEGORY else names.value(placed.owner, placed.column, stored) or _RARE

    distinct, counts = np.unique(values[values != NO_CATEGORY], return_counts=True)
    shown = distinct[np.argsort(-counts)[: 1 if commonest else None]].tolist() or [NO_CATEGORY]
    said = f"{commonest or placed.column} is {', '.join(dict.fromkeys(map(text, shown)))}"
    return said if shown == [usual] else f"{said}, against {text(usual)} for most"


def _days(days: float) -> str:
    return span_in_words(days * DAY)


def _share(share: float) -> str:
    return f"{share:.0%}"
