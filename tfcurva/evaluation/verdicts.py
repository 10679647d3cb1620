"""The verdict on a model of labels, in words. "Better" means beyond the interval of a paired comparison."""

from collections.abc import Mapping
from typing import NamedTuple

from tfcurva.evaluation.comparison import Gain
from tfcurva.notices import notice

_NAMES = {
    "constant": "a constant",
    "no_graph": "the best model without the graph",
    "own_past": "each id's own past",
    "boosting": "gradient boosting",
}


class Rival(NamedTuple):
    """`gain` is the model's over it, or None if the score is undefined. One that `is_cut_short` can only win."""

    gain: Gain | None
    is_cut_short: bool

    @property
    def is_beaten(self) -> bool:
        return self.gain is not None and self.gain.low > 0 and not self.is_cut_short

    @property
    def wins(self) -> bool:
        return self.gain is not None and self.gain.high < 0


def verdict_on_rivals(score: str, rivals: Mapping[str, Rival]) -> tuple[str | None, str]:
    """What is to be said first, if a baseline wins, and then how the model stands with the others.

    A loss is a notice too, and so is a model that beats no constant.
    """
    wins = [f"{_NAMES[key]}, with a gain in {score} of {one.gain}" for key, one in rivals.items() if one.wins]
    upset = f"A baseline wins. The model is behind {'; and behind '.join(wins)}." if wins else None
    if upset:
        notice(upset)
    others = {key: one for key, one in rivals.items() if one.gain is not None and not one.wins and key != "no_graph"}
    sentences = []
    if "constant" in others and not others["constant"].is_beaten:
        del others["constant"]
        sentences.append(
            "The model does no better than a constant. Most likely neither the columns nor the edges bear on the "
            "label, or there are too few labels."
        )
        notice(sentences[0])
    close = [key for key, one in others.items() if one.gain and one.gain.low <= 0]
    groups = {
        "The model beats {}.": [key for key, one in others.items() if one.is_beaten],
        "Against {}, it is too close to tell.": close,
        "It is ahead of {}, but that was cut short, so it is no verdict.": [
            key for key, one in others.items() if key not in close and not one.is_beaten
        ],
    }
    sentences += [text.format(" and ".join(_NAMES[key] for key in keys)) for text, keys in groups.items() if keys]
    return upset, " ".join(sentences)


def verdict_on_graph(score: str, no_graph: Rival, rivals: Mapping[str, Rival], is_left_out: bool) -> str | None:
    """`no_graph` is as a model with the graph sees it. `is_left_out` says whether the run kept none that has it."""
    if no_graph.gain is None:
        return None
    gain = f"the gain in {score} over the same inputs without it is {no_graph.gain}."
    kept = " The model that was kept does without it." * is_left_out
    if no_graph.is_beaten and rivals["constant"].is_beaten:
        return f"The graph helped: {gain}{kept}"
    if no_graph.wins:
        return f"The graph did harm: {gain}{kept}"
    if no_graph.is_cut_short and no_graph.gain.low > 0:
        return "The model without the graph was cut short, so there is no verdict on the graph."
    return f"It is too close to tell whether the graph helps: {gain}{kept}"
