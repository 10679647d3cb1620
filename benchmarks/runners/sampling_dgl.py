"""Times GraphBolt's neighbour sampler and DGL's walks."""

import dgl
import dgl.graphbolt as gb
import numpy as np
import torch
from sampling_common import FANOUTS, JOB, WALK_STEPS, P, Q, time_cases
from store_arrays import map_store

torch.set_num_threads(JOB["threads"])
arrays = map_store(JOB["store"])
offsets, neighbors = (torch.from_numpy(np.array(arrays[name], np.int32)) for name in ("offsets", "neighbors"))
fused = gb.fused_csc_sampling_graph(offsets, neighbors)
graph = dgl.graph(("csr", (offsets.long(), neighbors.long(), [])), num_nodes=JOB["vertices"])


def two_hops(seeds: torch.Tensor) -> None:
    seeds = seeds.int()
    for fanout in FANOUTS:
        sample = fused.sample_neighbors(seeds, torch.tensor([fanout]))
        seeds, _ = gb.unique_and_compact_csc_formats(sample.sampled_csc, seeds)


cases = {
    "two hops of neighbours": two_hops,
    "uniform walks": lambda seeds: dgl.sampling.random_walk(graph, seeds, length=WALK_STEPS),
    "node2vec walks": lambda seeds: dgl.sampling.node2vec_random_walk(graph, seeds, P, Q, WALK_STEPS),
}
time_cases(cases, torch.from_numpy)
