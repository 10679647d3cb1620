"""Walks a second of PyG's sparse Node2Vec, on walks and windows as long as those of `tfcurva embed`."""

import itertools
import json
import sys
import time

import numpy as np
import torch
from store_arrays import map_store
from torch_geometric.nn import Node2Vec

JOB = json.loads(sys.argv[1])
WARM_UP_STEPS, WALKS = 10, 256
torch.set_num_threads(JOB["threads"])
arrays = map_store(JOB["store"])
sources = np.repeat(np.arange(len(arrays["offsets"]) - 1), np.diff(arrays["offsets"].astype(np.int64)))
edges = torch.from_numpy(np.stack([sources, arrays["neighbors"].astype(np.int64)]))
model = Node2Vec(edges, JOB["width"], walk_length=21, context_size=11, num_nodes=JOB["vertices"], sparse=True)
optimizer = torch.optim.SparseAdam(list(model.parameters()), lr=0.01)
batches = model.loader(batch_size=WALKS, shuffle=True)
for step, (near, far) in enumerate(itertools.islice(batches, WARM_UP_STEPS + JOB["steps"])):
    if step == WARM_UP_STEPS:
        start = time.perf_counter()
    optimizer.zero_grad()
    model.loss(near, far).backward()
    optimizer.step()
print(JOB["steps"] * WALKS / (time.perf_counter() - start))
