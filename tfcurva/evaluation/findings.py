"""`Findings`: how a model did on one split, beside its baselines, and the verdict on that. Needs no TensorFlow."""

import functools
from dataclasses import dataclass, field
from typing import Any

from tfcurva.evaluation.tallies import Scores, Tally
from tfcurva.notices import notice

TITLES = {
    "constant": "a constant",
    "no_graph": "without the graph",
    "own_past": "own past",
    "boosting": "boosting",
    "popularity": "popularity",
    "common_neighbors": "common neighbours",
    "item_knn": "item-kNN",
    "own_history": "own history",
}


@dataclass
class Findings:
    """Its `scores` are those of the `tally` under the `threshold`, and then the `further` ones.

    Attributes:
        classes: The names of the rows of the tally's confusion matrix.
        upset: Says which baselines beat the model, if any does. It is shown before all else.
        gains: For each baseline, the model's gain over it in one score, with its interval.
    """

    split: str
    further: Scores
    tally: Tally = field(default_factory=Tally)
    threshold: float = 0.0
    classes: list[Any] = field(default_factory=list)
    by_degree: dict[str, Tally] = field(default_factory=dict)
    baselines: dict[str, Scores] = field(default_factory=dict)
    gains: dict[str, str] = field(default_factory=dict)
    verdict: str | None = None
    upset: str | None = None
    notes: list[str] = field(default_factory=list)

    @functools.cached_property
    def scores(self) -> Scores:
        return self.tally.scores(self.threshold) | self.further


def verdict_on_links(findings: Findings, name: str) -> str:
    """Says which baselines the model beats, by the score of that name. It is a notice too if it beats none."""
    own = findings.scores[name] or 0
    unbeaten = [TITLES[key] for key, scores in findings.baselines.items() if own <= (scores[name] or 0)]
    if not unbeaten:
        *others, last = (TITLES[key] for key in findings.baselines)
        return f"By {name}, the model beats {' and '.join(filter(None, [', '.join(others), last]))}."
    verdict = f"By {name}, the model does no better than {' or '.join(unbeaten)}."
    if len(unbeaten) == len(findings.baselines):
        notice(f"{verdict} More --epochs or --negatives may help, unless the edges follow no pattern.")
    return verdict
