"""Hashes of integers and of pairs of them, for whole arrays at once. Changing one changes users' splits."""

import numpy as np

_MULTIPLIERS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))
_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


def mixed(values: np.ndarray) -> np.ndarray:
    """SplitMix64's step, as uint64."""
    bits = values.astype(np.uint64) + _GOLDEN_GAMMA
    for shift, multiplier in zip((30, 27), _MULTIPLIERS, strict=True):
        bits ^= bits >> np.uint64(shift)
        bits *= multiplier
    return bits ^ bits >> np.uint64(31)


def of_arcs(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return mixed(mixed(sources) ^ targets.astype(np.uint64))


def of_unordered_pairs(ends: np.ndarray, other_ends: np.ndarray) -> np.ndarray:
    return of_arcs(np.minimum(ends, other_ends), np.maximum(ends, other_ends))


def as_fractions(hashes: np.ndarray) -> np.ndarray:
    """Uniform on [0, 1)."""
    return (hashes >> np.uint64(11)) * 2.0**-53
