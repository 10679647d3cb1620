"""Edges a second of PyTorch-BigGraph, with one partition in memory and a Hogwild worker on each core."""

import json
import logging
import re
import sys
import tempfile

import h5py
import numpy as np
from store_arrays import map_store
from torchbiggraph.config import parse_config
from torchbiggraph.train import train

JOB = json.loads(sys.argv[1])


class Rates(logging.Handler):
    """Takes its own figure, which leaves out loading and saving."""

    latest = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if found := re.search(r"Processed (\d+) edges in ([\d.]+) s", record.getMessage()):
            self.latest = int(found[1]) / float(found[2])


def main(folder: str) -> None:
    arrays = map_store(JOB["store"])
    sources = np.repeat(np.arange(len(arrays["offsets"]) - 1), np.diff(arrays["offsets"].astype(np.int64)))
    chosen = np.random.default_rng(0).permutation(len(sources))[: JOB["steps"] * JOB["batch_size"]]
    with h5py.File(f"{folder}/edges_0_0.h5", "w") as file:
        file.attrs["format_version"] = 1
        file["lhs"], file["rhs"] = sources[chosen], arrays["neighbors"][chosen].astype(np.int64)
        file["rel"] = np.zeros(len(chosen), np.int64)
    with open(f"{folder}/entity_count_vertex_0.txt", "w") as file:
        file.write(str(JOB["vertices"]))
    config = {
        "entities": {"vertex": {"num_partitions": 1}},
        "relations": [{"name": "edge", "lhs": "vertex", "rhs": "vertex", "operator": "none"}],
        **{"entity_path": folder, "edge_paths": [folder], "checkpoint_path": f"{folder}/model"},
        **{"dimension": JOB["width"], "global_emb": False, "comparator": "dot", "loss_fn": "softmax", "lr": 0.1},
        # It draws that many for each end of an edge.
        **{"batch_size": JOB["batch_size"], "num_batch_negs": 0, "num_uniform_negs": JOB["negatives"] // 2},
        **{"num_epochs": 2, "eval_fraction": 0.0, "workers": JOB["threads"], "hogwild_delay": 0.0},
    }
    logger, rates = logging.getLogger("torchbiggraph"), Rates()
    logger.setLevel(logging.INFO)
    logger.addHandler(rates)
    train(parse_config(config))
    print(rates.latest)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
