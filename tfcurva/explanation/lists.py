"""The reasons for a source's first recommendation."""

from typing import Any

import numpy as np

from tfcurva.explanation.names import Names
from tfcurva.explanation.reasons import Explainer, Reason, reason
from tfcurva.explanation.wording import number
from tfcurva.inference.list_ranker import KINDS_OF_FIGURES, ListRanker, with_figures
from tfcurva.inference.recommender import Wanted
from tfcurva.inference.shortlists import Shortlists
from tfcurva.inference.single import SingleAnswers

# For each kind of figures, the one that stands for it, and its sentence.
_SENTENCES = {
    "(own history)": ("own_count", "it has {} {table} with {item} already"),
    "(edges the other way)": ("back_count", "{item} has {} {table} with it"),
    "(common neighbours)": ("common_neighbors", "it shares {} neighbours with {item}"),
    "(similar sources)": ("paths", "{} paths lead to {item} through those who chose as it did"),
    "(popularity)": ("target_count", "{item} has {} {table} in all"),
    "(activity)": ("source_count", "it has {} {table} in all"),
    "(network)": ("rows", "the network scores {item} at {}"),
}


def reasons_for_source(
    single: SingleAnswers, explainer: Explainer, wanted: Wanted, source: int, count: int
) -> list[Reason]:
    """`source` is a position. Each reason also has the `item`."""
    graph, recommender, sources = single.graph, single.recommender(wanted, None), np.array([source])
    ((_, best, is_unknown),) = recommender.best(sources)
    if not np.isfinite(best.scores[0, 0]):
        return []
    ends = graph.ids_at(np.array([source, best.targets[0, 0]]))
    (item,), table = graph.keys(ends[1:]).tolist(), Names(graph).table(recommender.relation.name)
    if is_unknown:
        text = f"nothing is known of it, and {item} is the most popular"
        reasons = [reason(1, table, "(popularity)", text, float(best.scores[0, 0]), [])]
    elif (ranker := single.answerer.list_ranker) is None:
        batch = single.pair_batch(ends.tolist(), wanted.relations[wanted.place], wanted.place, {}, wanted.as_of)
        reasons = explainer.of_batch(batch, wanted.as_of, count)
    else:
        reasons = _by_figures(ranker, recommender.shortlist(source), best.targets[0, 0], table, item)[:count]
    return [one | {"item": item} for one in reasons]


def _by_figures(ranker: ListRanker, lists: Shortlists, target: int, table: str, item: Any) -> list[Reason]:
    """What is usual is the median of the source's other candidates."""
    place, usual = np.searchsorted(lists.targets, target), np.median(lists.figures, axis=0)
    score = ranker.scores(lists)[place]
    shifts = {kind: score - ranker.scores(with_figures(lists, kind, usual[None]))[place] for kind in KINDS_OF_FIGURES}
    reasons = []
    for rank, kind in enumerate(sorted(filter(shifts.get, shifts), key=lambda kind: -abs(shifts[kind])), 1):
        values, sentence = lists.column(_SENTENCES[kind][0]), _SENTENCES[kind][1]
        said = sentence.format(number(values[place]), table=table, item=item)
        text = f"{said}, against {number(np.median(values))} for most of its candidates"
        reasons.append(reason(rank, table, kind, text, float(shifts[kind]), []))
    return reasons
