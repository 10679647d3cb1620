"""Scores the baselines of a run with labels on one sample of a split, and gives the verdict on its model."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfcurva.evaluation.mixtures import Mixture
from tfcurva.evaluation.own_past import own_past
from tfcurva.evaluation.tallies import Scores
from tfcurva.evaluation.verdicts import Rival, verdict_on_graph, verdict_on_rivals
from tfcurva.models.registry import BOOSTED_COLUMNS, BOOSTED_SUMMARIES, COLUMNS, SUMMARIES
from tfcurva.runs.candidates import Candidates
from tfcurva.runs.fitting import Fitting

Outputs = Callable[[str], np.ndarray]  # For the sample of a split.


class Compared(NamedTuple):
    """`upset` names the baselines that beat the model, if any does."""

    scores: dict[str, Scores]
    notes: list[str]
    verdict: str | None
    upset: str | None
    gains: dict[str, str]


def compare_with_baselines(candidates: Candidates, fitting: Fitting, kept: Mixture, split: str) -> Compared:
    target, network, sample = fitting.plan.target, fitting.plan.model, candidates.samples[split]
    if not sample.count:
        return Compared({}, [], None, None, {})

    def best_of(*names: str) -> Mixture | None:
        return candidates.mixture(tried) if (tried := [name for name in names if name in candidates.names]) else None

    def outputs_of(mixture: Mixture) -> Outputs:
        return lambda split: mixture.outputs(functools.partial(candidates.outputs, split=split))

    def constant(split: str) -> np.ndarray:
        return np.tile(np.array(target.constant, np.float32), (candidates.samples[split].count, 1))

    def scores_of(outputs: Outputs, tunes_threshold: bool = True) -> Scores:
        tally, of_valid = target.tally(), target.tally()
        tally.add(sample.labels, outputs(split))
        if not (tunes_threshold and target.wants_threshold and candidates.can_validate):
            return tally.scores()
        of_valid.add(candidates.samples["valid"].labels, outputs("valid"))
        return tally.scores(of_valid.best_threshold())

    mixtures = {
        "no_graph": best_of(COLUMNS, BOOSTED_COLUMNS),
        "boosting": best_of(BOOSTED_SUMMARIES) or best_of(BOOSTED_COLUMNS),
    }
    baselines: dict[str, Outputs] = {"constant": constant, "no_graph": constant}
    if past := _own_past(candidates, fitting, split):
        baselines["own_past"] = past
    baselines |= {key: outputs_of(mixture) for key, mixture in mixtures.items() if mixture}
    scores = {key: scores_of(outputs, outputs is not constant) for key, outputs in baselines.items()}

    comparison = target.comparison(sample.labels, sample.positions[:, 0])
    score = comparison.score

    def resampled(outputs: Outputs) -> np.ndarray:
        return comparison.resampled(outputs(split))

    def is_cut_short(mixture: Mixture | None) -> bool:
        return mixture is not None and any(candidates[name].is_cut_short for name in mixture.scales)

    own, theirs = resampled(outputs_of(kept)), {key: resampled(outputs) for key, outputs in baselines.items()}
    rivals = {key: Rival(comparison.gain(own, theirs[key]), is_cut_short(mixtures.get(key))) for key in baselines}
    upset, on_rivals = verdict_on_rivals(score, rivals)

    # The graph is judged by a model that has it, and that had the same training seeds as the one without it.
    train, notes = candidates.samples["train"], []
    with_graph = best_of(*[SUMMARIES] * (fitting.plan.is_choosing and not network.is_on_seeds), BOOSTED_SUMMARIES)
    is_left_out = set(kept.scales) <= {COLUMNS, BOOSTED_COLUMNS}
    if (train.is_whole or mixtures["no_graph"] is None) and (network.fanouts or network.summaries):
        with_graph = candidates.mixture([network.model]) if is_left_out else kept
    on_graph = None
    if with_graph is not None:
        gain = comparison.gain(own if with_graph is kept else resampled(outputs_of(with_graph)), theirs["no_graph"])
        on_graph = verdict_on_graph(
            score, Rival(gain, train.is_whole and rivals["no_graph"].is_cut_short), rivals, is_left_out
        )
    if not train.is_whole:
        notes.append(
            f"The baselines, and the model that judges the graph, trained on {train.count:,} of the training seeds."
        )
    if not sample.is_whole:
        notes.append(f"The baselines are scored on {sample.count:,} seeds, where the model's {score} is {own[0]:.4g}.")
    gains = {key: f"{score} {rival.gain}" for key, rival in rivals.items() if rival.gain}
    return Compared(scores, notes, " ".join(filter(None, [on_graph, on_rivals])) or None, upset, gains)


def _own_past(candidates: Candidates, fitting: Fitting, split: str) -> Outputs | None:
    """None unless some seed has an earlier label."""
    table = fitting.view.manifest.seeds

    @functools.cache
    def totals(split: str) -> tuple[np.ndarray, np.ndarray]:
        sample = candidates.samples[split]
        return own_past(fitting.view, sample.positions, sample.times, fitting.view.manifest.horizon or 0)  # type: ignore[arg-type]

    if table is None or table.times is None or not totals(split)[1].any():
        return None
    return lambda split: fitting.plan.target.expected(*totals(split))
