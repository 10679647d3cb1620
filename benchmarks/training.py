"""Training beside GraphBolt and PyG, in memory and from disk: python benchmarks/training.py --work=DIR

It makes the graphs, installs the peers, runs each case from a cold start, and prints a table and draws a plot.
"""

import contextlib
import functools
import json
import os
import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ballast
import machine
import peers
import training_report
from absl import app, flags

import tfcurva


@dataclass(frozen=True)
class Case:
    """Ours unless `peer` is set. `memory` is in stores, of float32."""

    peer: str | None = None
    graph: str = "skewed"
    dtype: str | None = "float32"  # None for the store as generated, unpacked.
    memory: float = 0.1
    job: dict[str, Any] = field(default_factory=dict)


GRAPHS = {"skewed": {}, "uniform": {"skew": 0}, "triple": {"vertices": 3}}
ATTENTION = {"model": "gat", "heads": 4}
CASES = {
    "in memory": Case(dtype=None, memory=2, job={"epochs": 4}),
    "GraphBolt in memory": Case("graphbolt", dtype=None, job={"mapped": False, "steps": 100}),
    "PyG in memory": Case("pyg", dtype=None, job={"mapped": False, "steps": 20}),
    "attention in memory": Case(dtype=None, memory=2, job={**ATTENTION, "epochs": 3}),
    "GraphBolt attention in memory": Case("graphbolt", dtype=None, job={**ATTENTION, "mapped": False, "steps": 50}),
    "sweep": Case(job={"epochs": 4}),
    "direct": Case(job={"plan": "direct", "epochs": 2, "steps": 20}),
    "GraphBolt mapped": Case("graphbolt", dtype=None, job={"mapped": True, "steps": 20}),
    # PyG holds its topology as pairs of int64, and cannot start with less.
    "PyG mapped": Case("pyg", dtype=None, job={"mapped": True, "steps": 20, "extra_bytes": 3 << 30}),
    "sweep float16": Case(dtype="float16", job={"epochs": 4}),
    "sweep with validation": Case(job={"validate": True, "epochs": 4}),
    "sweep 15-10-5": Case(memory=0.25, job={"fanouts": [15, 10, 5]}),
    "sweep uniform": Case(graph="uniform", dtype=None),
    "sweep triple": Case(graph="triple", dtype=None, job={"epochs": 1}),
}
WORK = flags.DEFINE_string("work", None, "Keeps the graphs and the results. It needs about 100 GB.", required=True)
CHOSEN = flags.DEFINE_list("cases", list(CASES), "The cases to run. Earlier results of the others are kept.")
ROUNDS = flags.DEFINE_integer("rounds", 1, "Runs the cases in turn this often, and keeps the median run of each.")
VERTICES = flags.DEFINE_integer("vertices", 10_000_000, "The size of the graph.")
PEER_MEMORY = flags.DEFINE_integer("peer_memory", 4 << 30, "Bytes left to a mapped peer, topology and torch included.")
JOB = {"model": "sage", "fanouts": [10, 10], "batch_size": 1024, "hidden": 256, "plan": "auto", "epochs": 2}


class Stores:
    """Makes each store when it is first needed, and notes how long that took."""

    def __init__(self, folder: Path, seconds: dict[str, float]) -> None:
        self._folder, self._seconds = folder, seconds

    def get(self, graph: str, dtype: str | None) -> Path:
        path = self._folder / (f"{graph}-{dtype}" if dtype else graph)
        if not path.exists():
            if dtype is None:
                options = {**GRAPHS[graph], "vertices": GRAPHS[graph].get("vertices", 1) * VERTICES.value}
                make = functools.partial(tfcurva.generate, path, dim=128, **options)
            else:
                make = functools.partial(
                    tfcurva.pack, self.get(graph, None), path, memory=self.size(graph) // 10, dtype=dtype
                )
            start = time.perf_counter()
            make()
            self._seconds[path.name] = time.perf_counter() - start
        return path

    def size(self, graph: str) -> int:
        return tfcurva.info(self.get(graph, None))["bytes"]


def device_rates(folder: Path) -> dict[str, float]:
    file, job = folder / "fio.bin", ["--size=2G", "--runtime=5", "--time_based"]
    mixed = machine.fio(file, *job, "--rw=rw", "--rwmixread=67", "--bs=1M", "--iodepth=16")
    random = machine.fio(file, *job, "--rw=randread", "--bs=4k", "--iodepth=128")
    file.unlink()
    return {
        "mixed_bytes": mixed["read"]["bw_bytes"] + mixed["write"]["bw_bytes"],
        "random_reads": random["read"]["iops"],
    }


def drop_from_page_cache(store: Path) -> None:
    for path in store.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run(case: Case, stores: Stores) -> dict[str, Any]:
    """A run of fewer steps than an epoch is scaled up to one."""
    store, size = stores.get(case.graph, case.dtype), stores.size(case.graph)
    job = {**JOB, "store": str(store), "memory": int(case.memory * size), **case.job}
    steps = -(-tfcurva.info(store)["splits"]["train"] // job["batch_size"])
    drop_from_page_cache(store)
    result = run_peer(case.peer, job, steps) if case.peer else run_ours(job)
    return {**result, "store_bytes": size, "timed_steps": job.get("steps", steps), "epoch_steps": steps}


def run_ours(job: dict[str, Any]) -> dict[str, Any]:
    result = peers.run(None, "ours", job)
    if result.get("model", "sage") != job["model"]:
        raise SystemExit(f"runners/ours.py was asked for the model {job['model']}, but did not train it.")
    first, *rest = result["epochs"]
    later = {key: statistics.median(epoch[key] for epoch in rest) for key in first} if rest else None
    return {**result, "first": first, "later": later, "memory": job["memory"]}


def run_peer(peer: str, job: dict[str, Any], steps: int) -> dict[str, Any]:
    """The first epoch is loading, the warm-up and the rest of the steps. A later one is warm steps alone."""
    cap: contextlib.AbstractContextManager = contextlib.nullcontext()
    if job["mapped"]:
        # The page cache has less room than the peer is left, so reading that much is sure to fill it.
        job = {**job, "warm_up_bytes": PEER_MEMORY.value}
        cap = ballast.leave_only(PEER_MEMORY.value + job.get("extra_bytes", 0))
    with cap:
        result = peers.run({"graphbolt": "dgl"}.get(peer, peer), peer, job, peers.TUNED_MALLOC)
    warm_up, step = result["warm_up"], result["step"]
    steps_left = max(steps - warm_up["steps"], 0)
    return {
        "first": {key: warm_up[key] + steps_left * step[key] for key in step},
        "later": {key: steps * step[key] for key in step},
        "peak_bytes": result["peak_bytes"],
    }


def epoch_seconds(result: dict[str, Any]) -> float:
    return (result["later"] or result["first"])["seconds"]


def main(_: list[str]) -> None:
    folder = Path(WORK.value)
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "results.json"
    results = json.loads(file.read_text()) if file.exists() else {"cases": {}, "preparation": {}}
    results |= {"machine": machine.describe(), "device": device_rates(folder)}
    stores = Stores(folder, results["preparation"])
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in CHOSEN.value}
    for name in CHOSEN.value * ROUNDS.value:
        runs[name].append(run(CASES[name], stores))
        runs[name].sort(key=epoch_seconds)
        results["cases"][name] = {**runs[name][len(runs[name]) // 2], "rounds": list(map(epoch_seconds, runs[name]))}
        file.write_text(json.dumps(results, indent=1))
    print(training_report.table(results))
    training_report.plot(results, folder / "training.png")


if __name__ == "__main__":
    app.run(main)
