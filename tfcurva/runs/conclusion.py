"""Ends a run whose network is trained: chooses and calibrates what is kept, and scores that beside its baselines."""

import dataclasses
from typing import NamedTuple

import keras

from tfcurva.evaluation.findings import Findings
from tfcurva.evaluation.mixtures import Mixture
from tfcurva.inference.answerer import Answerer
from tfcurva.models.blend import blended
from tfcurva.models.job_model import JobModel
from tfcurva.runs.baselines import compare_with_baselines
from tfcurva.runs.candidates import Candidates
from tfcurva.runs.fitting import Fitting
from tfcurva.runs.kept import Kept
from tfcurva.training.optimizers import LazyAdam


class Conclusion(NamedTuple):
    """What a run ends with.

    Attributes:
        added: What the answerer's model has beside the network, or the head that ranks its lists.
        chosen: The names of its parts, joined by `+`.
        found: The scores on `valid` and on `test`, where the view has them. The last has the baselines and the verdict.
    """

    answerer: Answerer
    kept: Kept | None
    added: keras.Model | None
    chosen: str
    found: list[Findings]


def conclude(fitting: Fitting, candidates: Candidates | None, with_baselines: bool) -> Conclusion:
    """`candidates` is None for a task that has none."""
    task, plan, network = fitting.task, fitting.plan, fitting.plan.model.model
    splits = [name for name in ("valid", "test") if fitting.view.splits.get(name)]
    if candidates is None or not splits:
        found = _judged(fitting, fitting.answerer, splits, with_baselines)
        if found and with_baselines:
            found[-1].verdict = task.verdict(found[-1])
        if (ranker := fitting.answerer.list_ranker) is None:
            return Conclusion(fitting.answerer, None, None, network, found)
        kept = Kept([plan.model.output_scale, plan.model.output_shift], list_ranker=ranker.to_config())
        return Conclusion(
            fitting.answerer, kept, ranker.head, f"{network}+{ranker.by}" if ranker.head else ranker.by, found
        )

    candidates.enter(network, fitting.answerer)
    tries_others = plan.is_choosing and candidates.can_validate
    mixture = candidates.mixture(list(dict.fromkeys([network, *(candidates.names if tries_others else [])])), network)
    compared = compare_with_baselines(candidates, fitting, mixture, splits[-1]) if with_baselines else None
    kept, added = _kept(candidates, network, mixture)
    model = kept.model(fitting.model, added)
    if model is not fitting.model:
        model.compile(LazyAdam(), plan.target.loss(), metrics=plan.target.metrics())
    model.known_labels = candidates.samples.labels if model.architecture.takes_labels else None
    answerer = Answerer(model, plan.batch_size)
    found = _judged(fitting, answerer, splits, with_baselines=False)
    if compared is not None:
        found[-1].baselines, found[-1].verdict, found[-1].upset = compared.scores, compared.verdict, compared.upset
        found[-1].gains, found[-1].notes = compared.gains, found[-1].notes + compared.notes
    return Conclusion(answerer, kept, added, "+".join(sorted(mixture.scales, key=lambda name: name != network)), found)


def _kept(candidates: Candidates, network: str, mixture: Mixture) -> tuple[Kept, JobModel | None]:
    """Gives each part its share, and the first the shift."""
    ranges = {
        name: candidates.model(name).architecture.range_times(scale, mixture.shift * (place == 0))
        for place, (name, scale) in enumerate(mixture.scales.items())
    }
    others = [candidates.model(name) for name in ranges if name != network]
    for model in others:
        model.architecture.output_scale, model.architecture.output_shift = ranges[model.architecture.model]
    added = blended(*others) if others else None
    return Kept(ranges.get(network), added and added.architecture.to_config()), added


def _judged(fitting: Fitting, answerer: Answerer, splits: list[str], with_baselines: bool) -> list[Findings]:
    if not splits:
        return []
    judge = fitting.task.last_judge(answerer, fitting.view, fitting.plan)
    found = [judge(split, with_baselines and split == splits[-1]) for split in splits]
    if not fitting.plan.target.wants_threshold or splits[0] != "valid" or not found[0].tally.count:
        return found
    threshold = found[0].tally.best_threshold()
    return [dataclasses.replace(findings, threshold=threshold) for findings in found]
