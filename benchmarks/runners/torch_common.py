"""What the two torch peers share: their features, and the loop that times them."""

import itertools
import json
import math
import mmap
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from store_arrays import map_store

JOB = json.loads(sys.argv[1])
DROPOUT, LEARNING_RATE, LABEL_SMOOTHING = 0.5, 0.01, 0.2
_WARM_UP_STEPS = 3
_PIECE_VALUES = 1 << 22
_TYPES = {"neighbors": np.int32, "offsets": np.int64, "label": np.int64, "train": np.int64}
# A first epoch counts from here: after the imports, and before the graph is loaded.
_STARTED = time.perf_counter()
_BYTES_AT_START = psutil.Process().io_counters().read_bytes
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
    tensors = {name: torch.from_numpy(_read_whole(array, _TYPES[name])) for name, array in arrays.items()}
    return {**tensors, "feature": torch.from_numpy(features)}


def _read_whole(mapped: np.memmap, dtype: Any) -> np.ndarray:
    """Reads the file behind a map. Copying from the map would count each page twice in the peak."""
    values = np.empty(mapped.size, dtype)
    with open(mapped.filename, "rb") as file:
        for start in range(0, len(values), _PIECE_VALUES):
            piece = values[start : start + _PIECE_VALUES]
            piece[:] = np.fromfile(file, mapped.dtype, len(piece))
    return values.reshape(mapped.shape)


def time_steps(model: torch.nn.Module, loader: Iterable, forward: Callable[[Any], tuple], num_seeds: int) -> None:
    """`forward` maps a batch to (logits, labels). Prints the cost of loading and warming up, and the mean step after.

    The warm-up lasts until it has read the job's `warm_up_bytes`, which fills the page cache, or for one epoch.
    """
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, weight_decay=1 / num_seeds)
    batches = itertools.chain.from_iterable(itertools.repeat(loader))

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(*forward(next(batches)), label_smoothing=LABEL_SMOOTHING).backward()
        optimizer.step()

    warm_at_bytes = _bytes_read() + JOB.get("warm_up_bytes", 0)
    epoch_steps = math.ceil(num_seeds / JOB["batch_size"])
    warm_up_steps = 0
    while warm_up_steps < _WARM_UP_STEPS or (_bytes_read() < warm_at_bytes and warm_up_steps < epoch_steps):
        step()
        warm_up_steps += 1

    start, read = time.perf_counter(), _bytes_read()
    for _ in range(JOB["steps"]):
        step()
    result = {
        "warm_up": {"steps": warm_up_steps, "seconds": start - _STARTED, "bytes": read - _BYTES_AT_START},
        "step": {
            "seconds": (time.perf_counter() - start) / JOB["steps"],
            "bytes": (_bytes_read() - read) / JOB["steps"],
        },
        "peak_bytes": _peak_bytes(),
    }
    print(json.dumps(result))


def _bytes_read() -> int:
    return psutil.Process().io_counters().read_bytes


def _peak_bytes() -> int:
    # ru_maxrss would start from the peak of the process that started this one.
    return 1024 * int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])
