"""What orders a shortlist: a trained head, or a simple rule."""

from typing import Any

import numpy as np

from tfcurva.inference.forward import Traced
from tfcurva.inference.shortlists import FIGURES, ROWS, Shortlists
from tfcurva.models.list_head import MEMBERS, ListHead

HEAD, POPULARITY, ITEM_KNN, OWN_HISTORY = "ranker", "popularity", "item_knn", "own_history"
_FIGURES_OF_RULES = {ROWS: ROWS, POPULARITY: "target_count", ITEM_KNN: "item_knn", OWN_HISTORY: "own_slow"}
KINDS_OF_FIGURES = {
    "(own history)": ("own_",),
    "(edges the other way)": ("back_",),
    "(common neighbours)": ("common_neighbors", "adamic_adar", "resource_allocation"),
    "(similar sources)": ("paths", "item_knn", "rp3", "similar", "ridge", "recent_walk", "peer"),
    "(popularity)": ("target_",),
    "(activity)": ("source_",),
    "(network)": (ROWS,),
}


class ListRanker:
    """A run that has one makes its lists with it, in place of the model's rows alone.

    Attributes:
        by: `HEAD`, or the name of a rule.
        span: The length of time by which ages are measured, if edges have times.
        importance: For each kind of figures, how much worse the lists of `valid` were with those shuffled.
    """

    def __init__(self, by: str, span: int | None, seed: int = 0, importance: dict[str, float] | None = None) -> None:
        self.by, self.span, self.importance = by, span, importance or {}
        self.head: Any = ListHead(len(FIGURES), seed) if by == HEAD else None
        self._members = None if self.head is None else Traced(self.head.call)

    def to_config(self) -> dict[str, Any]:
        return {"by": self.by, "span": self.span, "importance": self.importance}

    def scores(self, lists: Shortlists, has_trained_on: bool = False) -> np.ndarray:
        """A source without edges has nothing but its row to go by.

        Args:
            has_trained_on: Whether these are the lists of `valid`. Then each gets the member that has not seen it.
        """
        if self._members is None:
            scores = by_rule(lists, self.by)
        elif has_trained_on:
            scores = self._members(lists.figures)[np.arange(len(lists.targets)), fold_of(lists.sources)[lists.owners]]
        else:
            scores = self._members(lists.figures).mean(axis=1)
        return np.where(has_edges(lists), scores, lists.column(ROWS))


def with_figures(lists: Shortlists, kind: str, rows: np.ndarray) -> Shortlists:
    """The same lists, with the figures of one kind from these rows."""
    is_of_kind = [name.startswith(KINDS_OF_FIGURES[kind]) for name in FIGURES]
    return lists._replace(figures=np.where(is_of_kind, rows, lists.figures))


def by_rule(lists: Shortlists, rule: str) -> np.ndarray:
    """The targets of which a walk or a history says nothing come last, the more popular first."""
    values = lists.column(_FIGURES_OF_RULES[rule])
    return values if rule == ROWS else np.where(values > 0, values, -1 / (1 + lists.column("target_count")))


def has_edges(lists: Shortlists) -> np.ndarray:
    """For each pair, whether its source has any."""
    return lists.column("source_count") + lists.column("source_arriving") > 0


def fold_of(sources: np.ndarray) -> np.ndarray:
    return sources % MEMBERS
