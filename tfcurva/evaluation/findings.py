"""`Findings`: how a model did on one split, beside its baselines, and the verdict on that. Needs no TensorFlow."""

import functools
from dataclasses import dataclass, field
from typing import Any

from tfcurva.evaluation.tallies import LOWER_IS_BETTER, Scores, Tally
from tfcurva.notices import notice

TITLES = {
    "constant": "a constant",
    "no_graph": "without the graph",
    "popularity": "popularity",
    "common_neighbors": "common neighbours",
}
_NOISE = 0.01  # A gain below this share of the baseline's score is no gain.


@dataclass
class Findings:
    """Its `scores` are those of the `tally` under the `threshold`, and then the `further` ones.

    Attributes:
        classes: The names of the rows of the tally's confusion matrix.
    """

    split: str
    further: Scores
    tally: Tally = field(default_factory=Tally)
    threshold: float = 0.0
    classes: list[Any] = field(default_factory=list)
    by_degree: dict[str, Tally] = field(default_factory=dict)
    baselines: dict[str, Scores] = field(default_factory=dict)
    verdict: str | None = None
    notes: list[str] = field(default_factory=list)

    @functools.cached_property
    def scores(self) -> Scores:
        return self.tally.scores(self.threshold) | self.further


def verdict_on_labels(findings: Findings, name: str) -> str | None:
    """Says whether the graph helped, by the score of that name. It is a notice too if the model beats no constant."""
    scores, baselines = findings.scores, findings.baselines
    if any(entry.get(name) is None for entry in (scores, *baselines.values())):
        return None
    beaten = {key for key, entry in baselines.items() if _is_better(name, scores[name], entry[name])}
    if "no_graph" in beaten and "constant" in beaten:
        return "The graph helped: the model beats the same inputs without it."
    if "constant" in beaten:
        return "The model beats a constant, but the graph did not help: the same inputs do as well without it."
    if _is_better(name, baselines["no_graph"][name], baselines["constant"][name]):
        cause = "The vertices' own columns do predict the label, so the neighbours drown them: try --model=mlp."
    else:
        cause = "Most likely neither the columns nor the edges bear on the label, or there are too few labels."
    verdict = f"The model does no better than a constant. {cause}"
    notice(verdict)
    return verdict


def verdict_on_links(findings: Findings, name: str) -> str:
    """Says which baselines the model beats, by the score of that name. It is a notice too if it beats none."""
    own = findings.scores[name] or 0
    unbeaten = [TITLES[key] for key, scores in findings.baselines.items() if own <= (scores[name] or 0)]
    if not unbeaten:
        beaten = "both popularity and common neighbours" if len(findings.baselines) > 1 else "popularity"
        return f"By {name}, the model beats {beaten}."
    verdict = f"By {name}, the model does no better than {' or '.join(unbeaten)}."
    if len(unbeaten) == len(findings.baselines):
        notice(f"{verdict} More --epochs or --negatives may help, unless the edges follow no pattern.")
    return verdict


def _is_better(name: str, score: Any, other: Any) -> bool:
    gain = other - score if name in LOWER_IS_BETTER else score - other
    return gain > _NOISE * abs(other)
