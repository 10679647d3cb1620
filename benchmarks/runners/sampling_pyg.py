"""Times pyg-lib's sampler and walks, below PyG's loaders. It has no biased walks."""

import numpy as np
import pyg_lib
import torch
from sampling_common import FANOUTS, JOB, WALK_STEPS, time_cases
from store_arrays import map_store

torch.set_num_threads(JOB["threads"])
arrays = map_store(JOB["store"])
csr = [torch.from_numpy(np.array(arrays[name], np.int64)) for name in ("offsets", "neighbors")]
cases = {
    "two hops of neighbours": lambda seeds: pyg_lib.sampler.neighbor_sample(*csr, seeds, FANOUTS, return_edge_id=False),
    "uniform walks": lambda seeds: pyg_lib.sampler.random_walk(*csr, seeds, WALK_STEPS),
}
time_cases(cases, torch.from_numpy)
