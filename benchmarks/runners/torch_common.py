"""What the two torch peers share: their features, and the loop that times them."""

import itertools
import json
import mmap
import resource
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import psutil
import torch
from store_arrays import map_store

JOB = json.loads(sys.argv[1])
DROPOUT, LEARNING_RATE, LABEL_SMOOTHING, WARM_UP_STEPS = 0.5, 0.01, 0.2, 3
warnings.simplefilter("ignore")
torch.set_num_threads(JOB["threads"])


def load() -> dict[str, torch.Tensor]:
    """Topology and labels are always in memory. Features are too, or else are mapped and advised as random."""
    arrays = map_store(JOB["store"])
    features = arrays.pop("feature")
    if JOB["mapped"]:
        features.base.madvise(mmap.MADV_RANDOM)
    types = {"neighbors": np.int32, "offsets": np.int64, "label": np.int64, "train": np.int64}
    tensors = {name: torch.from_numpy(np.array(array, types[name])) for name, array in arrays.items()}
    return {**tensors, "feature": torch.from_numpy(features if JOB["mapped"] else np.array(features))}


def time_steps(model: torch.nn.Module, loader: Iterable, forward: Callable[[Any], tuple], num_seeds: int) -> None:
    """`forward` maps a batch to (logits, labels). Prints the mean step, after a warm-up."""
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, weight_decay=1 / num_seeds)
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    for step in range(WARM_UP_STEPS + JOB["steps"]):
        if step == WARM_UP_STEPS:
            start, read = time.perf_counter(), psutil.Process().io_counters().read_bytes
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(*forward(next(batches)), label_smoothing=LABEL_SMOOTHING).backward()
        optimizer.step()
    result = {
        "step_seconds": (time.perf_counter() - start) / JOB["steps"],
        "step_bytes": (psutil.Process().io_counters().read_bytes - read) / JOB["steps"],
        "peak_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
    }
    print(json.dumps(result))
