"""What the two torch peers share: their arrays, and the loop that times them."""

import copy
import functools
import itertools
import math
import mmap
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from protocol import JOB, LEARNING_RATE, Clock, held_out
from store_arrays import map_store

_SMOOTHED_LABELS = 200  # As `tfcurva train` has it.
_WARM_UP_STEPS = 3
_STEPS_IN_A_BLOCK, _STEADY_GAIN = 5, 0.05
_PIECE_VALUES = 1 << 22
_TYPES = {"neighbors": np.int32}
_models: list[torch.nn.Module] = []
_CLOCK = Clock(lambda: copy.deepcopy(_models[0].state_dict()))
warnings.simplefilter("ignore")
torch.set_num_threads(JOB["threads"])


def load() -> dict[str, torch.Tensor]:
    """Topology and labels are always in memory. Features are too, or else are mapped and advised as random."""
    arrays = map_store(JOB["store"])
    features = arrays.pop("feature")
    if JOB["mapped"]:
        features.base.madvise(mmap.MADV_RANDOM)
    else:
        features = _read_whole(features, features.dtype)
    tensors = {name: torch.from_numpy(_read_whole(array, _TYPES.get(name, np.int64))) for name, array in arrays.items()}
    return {**tensors, "feature": torch.from_numpy(features)}


def _read_whole(mapped: np.memmap, dtype: Any) -> np.ndarray:
    """Reads the file behind a map. Copying from the map would count each page twice in the peak."""
    values = np.empty(mapped.size, dtype)
    with open(mapped.filename, "rb") as file:
        for start in range(0, len(values), _PIECE_VALUES):
            piece = values[start : start + _PIECE_VALUES]
            piece[:] = np.fromfile(file, mapped.dtype, len(piece))
    return values.reshape(mapped.shape)


def time_steps(
    model: torch.nn.Module,
    data: dict[str, torch.Tensor],
    loader_of: Callable[[torch.Tensor], Iterable],
    forward: Callable[[Any], tuple],
) -> None:
    """`forward` maps a batch to (logits, labels). Epochs are scaled up from the job's `steps`, after a warm-up."""
    _models.append(model)
    num_seeds, of_links = len(data["train"]), "negatives" in JOB
    decay, smoothing = (0, 0) if of_links else (1 / num_seeds, _SMOOTHED_LABELS / num_seeds)
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, weight_decay=decay)
    batches = itertools.chain.from_iterable(itertools.repeat(loader_of(data["train"])))

    def run(steps: int) -> dict[str, float]:
        """Returns what a step cost."""
        start = _CLOCK.read()
        for _ in range(steps):
            batch = next(batches)
            if JOB.get("trains", True):
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(*forward(batch), label_smoothing=smoothing).backward()
                optimizer.step()
            _CLOCK.count_step()
        return {name: (value - start[name]) / steps for name, value in _CLOCK.read().items()}

    @functools.cache
    def batches_of(split: str) -> list:
        return list(loader_of(held_out(data[split], split)))

    @torch.no_grad()
    def accuracy(weights: Any, split: str) -> float:
        model.eval().load_state_dict(weights)
        if of_links:  # The share of negatives that score below their pair's own target.
            scores = torch.cat([forward(batch)[0] for batch in batches_of(split)])
            return float((scores[:, :1] > scores[:, 1:]).float().mean())
        hits = [logits.argmax(1) == labels for logits, labels in map(forward, batches_of(split))]
        return float(torch.cat(hits).float().mean())

    run(_WARM_UP_STEPS)
    if JOB["mapped"]:
        _warm_until_steady(run)
    epoch_steps = math.ceil(num_seeds / JOB["batch_size"])
    warm_up, steps_left = _CLOCK.read(), max(epoch_steps - _CLOCK.steps, 0)
    step = run(JOB["steps"])
    first = {name: warm_up[name] + steps_left * step[name] for name in step}
    _CLOCK.report({"first": first, "later": [{name: epoch_steps * step[name] for name in step}]}, accuracy)


def _warm_until_steady(run: Callable[[int], dict[str, float]]) -> None:
    """Until it has read enough to fill its page cache, or reads no more, and its steps have stopped getting faster."""
    before = math.inf
    while True:
        step = run(_STEPS_IN_A_BLOCK)
        is_full = _CLOCK.read()["read_bytes"] >= JOB["warm_up_bytes"] or step["read_bytes"] == 0
        if is_full and step["seconds"] > before * (1 - _STEADY_GAIN):
            return
        before = step["seconds"]
