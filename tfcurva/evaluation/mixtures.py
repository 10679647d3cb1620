"""Chooses on `valid` which candidates' outputs to average, and calibrates the result. Needs no TensorFlow."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize
import scipy.special

_MOST_PICKS = 4
_LEAST_SCALE, _MOST_SCALE = 0.1, 10.0

Calibration = tuple[float, np.ndarray]  # Outputs become `scale * outputs + shift`.


class Mixture(NamedTuple):
    """The sum of some candidates' outputs, each times its scale, and of `shift`."""

    scales: dict[str, float]
    shift: np.ndarray

    def outputs(self, outputs_of: Callable[[str], np.ndarray]) -> np.ndarray:
        return (sum(scale * outputs_of(name) for name, scale in self.scales.items()) + self.shift).astype(np.float32)


def best_mixture(
    target: Any, labels: np.ndarray, outputs: Mapping[str, np.ndarray], favourite: str = "", errors: float = 1.0
) -> Mixture:
    """Starts from the candidate with the least loss, and adds the one that helps most while one does.

    The `favourite` stays alone, unless the others gain more than so many standard `errors`.
    """
    calibrations = {name: target.calibration(labels, own) for name, own in outputs.items()}

    def averaged(picks: list[str]) -> Mixture:
        scales = {name: calibrations[name][0] * count / len(picks) for name, count in Counter(picks).items()}
        return Mixture(scales, np.mean([calibrations[name][1] for name in picks], axis=0))

    def losses(picks: list[str]) -> np.ndarray:
        return target.row_losses(labels, averaged(picks).outputs(outputs.__getitem__))

    picks: list[str] = []
    while len(picks) < _MOST_PICKS:
        trials = [[*picks, name] for name in outputs] + [picks] * bool(picks)
        if (best := min(reversed(trials), key=lambda trial: losses(trial).mean())) == picks or set(best) == set(
            picks[:1]
        ):
            break
        picks = best
    if favourite:
        gains = losses([favourite]) - losses(picks)
        picks = picks if gains.mean() > errors * gains.std() / np.sqrt(len(gains)) else [favourite]
    mixture = averaged(picks)
    if len(mixture.scales) == 1:
        return mixture
    scale, shift = target.calibration(labels, mixture.outputs(outputs.__getitem__))
    return Mixture({name: scale * own for name, own in mixture.scales.items()}, scale * mixture.shift + shift)


def calibration(labels: np.ndarray, logits: np.ndarray, are_classes: bool) -> Calibration:
    """One scale for all logits and a shift for each. A standard normal prior keeps few labels from moving them far."""
    is_known, truth, logits = ~np.isnan(labels), np.nan_to_num(labels), logits.astype(np.float64)

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = np.exp(parameters[0]) * logits
        shifted = scaled + parameters[1:]
        if are_classes:
            logs = scipy.special.log_softmax(shifted, axis=1)
            loss, errors = -np.sum(truth * logs), np.exp(logs) - truth
        else:
            loss = np.sum((np.logaddexp(0, shifted) - truth * shifted) * is_known)
            errors = (scipy.special.expit(shifted) - truth) * is_known
        return loss + parameters @ parameters / 2, np.r_[np.sum(errors * scaled), errors.sum(axis=0)] + parameters

    bounds = [(np.log(_LEAST_SCALE), np.log(_MOST_SCALE)), *[(None, None)] * logits.shape[1]]
    best = scipy.optimize.minimize(loss_and_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return float(np.exp(best[0])), best[1:]
