"""Times pyg-lib's temporal sampler, below PyG's loaders, on lists that are sorted by time as it needs them."""

import functools

import numpy as np
import pyg_lib
import torch
from sampling_common import FANOUTS, JOB, time_cases
from store_arrays import map_store

torch.set_num_threads(JOB["threads"])
arrays, rows = map_store(JOB["store"]), dict(np.load(f"{JOB['labels']}.npz"))
offsets, neighbors, times = (
    torch.from_numpy(np.array(arrays[name], np.int64)) for name in ("offsets", "neighbors_by_time", "times")
)


def sample(strategy: str, seeds: tuple[torch.Tensor, torch.Tensor]) -> object:
    options = {"disjoint": True, "temporal_strategy": strategy, "return_edge_id": False}
    return pyg_lib.sampler.neighbor_sample(
        offsets, neighbors, seeds[0], FANOUTS, edge_time=times, seed_time=seeds[1], **options
    )


def as_seeds(numbers: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    """It keeps ties, so its seeds are a microsecond earlier."""
    return torch.from_numpy(rows["ids"][numbers]), torch.from_numpy(rows["times"][numbers] - 1)


strategies = {"uniform": "uniform", "latest": "last"}
time_cases(
    {f"two hops of {name} neighbours": functools.partial(sample, how) for name, how in strategies.items()}, as_seeds
)
