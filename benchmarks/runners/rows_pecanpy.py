"""Writes node2vec's rows by PecanPy's walks and gensim's skip-gram, and prints the seconds of each."""

import json
import sys
import time

import gensim
import numba
import numpy as np
from pecanpy import pecanpy

JOB = json.loads(sys.argv[1])
numba.set_num_threads(JOB["threads"])
start = time.perf_counter()
graph = pecanpy.FirstOrderUnweighted(workers=JOB["threads"])  # The mode that it advises where p and q are 1.
graph.read_edg(JOB["edges"], weighted=False, directed=False)
walks = graph.simulate_walks(JOB["walks"], JOB["walk_length"])
walked = time.perf_counter()
vectors = gensim.models.Word2Vec(
    walks, vector_size=JOB["width"], window=JOB["window"], sg=1, min_count=0, workers=JOB["threads"], epochs=1
).wv
np.save(JOB["out"], vectors[sorted(graph.nodes, key=int)])
print(json.dumps([walked - start, time.perf_counter() - walked]))
