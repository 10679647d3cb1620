"""Edges a second of DGL's sparse embeddings and Adagrad, under a softmax over shared negatives."""

import json
import sys
import time

import dgl
import numpy as np
import torch
from store_arrays import map_store

JOB = json.loads(sys.argv[1])
WARM_UP_STEPS = 20
torch.set_num_threads(JOB["threads"])
arrays, size = map_store(JOB["store"]), JOB["batch_size"]
sources = np.repeat(np.arange(len(arrays["offsets"]) - 1), np.diff(arrays["offsets"].astype(np.int64)))
edges = torch.from_numpy(np.stack([sources, arrays["neighbors"].astype(np.int64)]))
table = dgl.nn.NodeEmbedding(JOB["vertices"], JOB["width"], "rows", lambda rows: torch.nn.init.normal_(rows, std=0.05))
optimizer, own_targets = dgl.optim.SparseAdagrad([table], lr=0.1), torch.zeros(size, dtype=torch.int64)
for step in range(WARM_UP_STEPS + JOB["steps"]):
    if step == WARM_UP_STEPS:
        start = time.perf_counter()
    ends = edges[:, torch.randint(edges.shape[1], (size,))].reshape(-1)
    rows = table(torch.cat([ends, torch.randint(JOB["vertices"], (JOB["negatives"],))]), torch.device("cpu"))
    heads, tails, negatives = rows.split([size, size, JOB["negatives"]])
    scores = torch.cat([(heads * tails).sum(1, keepdim=True), heads @ negatives.T], 1)
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(scores, own_targets).backward()
    optimizer.step()
print(JOB["steps"] * size / (time.perf_counter() - start))
